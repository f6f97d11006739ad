"""The route that lists no regions: walls for the lower bound, facts about gates for the upper."""

from exactfd.budget import Clock
from exactfd.rank.bounds import Route, for_seconds
from exactfd.rank.question import Question
from exactfd.walls import WallSearch

MAX_DENSE = 6_000  # parameters: the dense echelon form of so many takes some ten seconds
_PATIENCE = 4  # once the walls have stalled, the upper bound gets so many times their time


def by_search(question: Question) -> Route:
    net, bounds = question.net, question.bounds
    walls = WallSearch(net, question.domain, question.zeros == "exclude")
    upper = _from_above(question, walls)
    while True:
        start, before = Clock.now(), walls.lower
        try:
            walls.advance(question.budget)
        finally:
            bounds.at_least(walls.lower, walls.evidence)
        bounds.report("searching for walls")
        yield
        # Without a region in hand, an upper bound of 0 could pass for the value of an undefined dimension.
        if len(walls.gates) and walls.lower - before < bounds.upper[0] - walls.lower:
            yield from for_seconds(upper, (Clock.now() - start) * (_PATIENCE if walls.stalled else 0.5))


def _from_above(question: Question, walls: WallSearch) -> Route:
    # The prover and its LP solver are slow to import, and most large networks never need them.
    from exactfd.rank.refinement import Refinement

    if question.net.parameters <= MAX_DENSE:
        yield from Refinement(question, walls).route()
