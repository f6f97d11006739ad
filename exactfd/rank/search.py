"""The route that lists no regions: walls for the lower bound, facts about gates for the upper."""

from exactfd.core.budget import Clock
from exactfd.rank.bounds import Route, for_seconds
from exactfd.rank.question import Question

_PATIENCE = 8  # the upper bound gets up to so many times the time of a round of the walls
_CLOSING = 4  # rounds in which the walls, at their present pace, must close the gap to keep half of the time
_LEAD = 50  # or else they must gain so many dimensions in a round, and faster than the upper bound has


def by_search(question: Question) -> Route:
    net, bounds = question.net, question.bounds
    above, waited = None, 0.0
    while True:
        start, before = Clock.now(), bounds.lower[0]
        with question.searching() as walls:
            walls.advance(question.budget)
        seconds, gain = Clock.now() - start, bounds.lower[0] - before
        yield
        gap = bounds.upper[0] - bounds.lower[0]
        # Without a region in hand, an upper bound of 0 could pass for the value of an undefined dimension.
        if len(walls.gates) and gain < gap:
            # The prover and its LP solver are slow to import, and most large networks never need them.
            from exactfd.rank.above import FromAbove

            above = above or FromAbove(question, walls)
            leading = gain >= _LEAD and gain * waited >= (net.architecture_bound - bounds.upper[0]) * seconds
            start, share = Clock.now(), 1 if leading or _CLOSING * gain >= gap else _PATIENCE
            yield from for_seconds(above.route(), seconds * share)
            waited += Clock.now() - start
