"""The two ways to an upper bound without enumeration, which share one prover and one sample."""

from itertools import takewhile

from exactfd.facts import Prover, UpperBound
from exactfd.rank.bounds import Route, race
from exactfd.rank.evidence import KernelVectors
from exactfd.rank.question import Question
from exactfd.rank.refinement import Refinement, turn
from exactfd.rank.span import MAX_WHOLE, dense_seconds
from exactfd.rank.walls import WallSearch


class FromAbove:
    """Sparse kernel vectors are quick to find and explain most of a gap; the dense kernel explains all."""

    def __init__(self, question: Question, walls: WallSearch) -> None:
        self.question, self.walls, net = question, walls, question.net
        prover = Prover(net, question.domain)
        self.sparse = UpperBound(net, question.domain, prover)
        self.dense = Refinement(question, walls, prover)
        self._steps = self.dense.route()

    def route(self) -> Route:
        """Ends when nothing more can be done with the walls' present sample."""
        net = self.question.net
        handicap = dense_seconds(net, net.parameters) * min(1, MAX_WHOLE / net.parameters) ** 3
        whole = takewhile(lambda _: not self.dense.waiting, self._steps)
        return race([(0, self._by_sparse_vectors()), (handicap, whole)])

    def _by_sparse_vectors(self) -> Route:
        sparse, bounds = self.sparse, self.question.bounds
        while True:
            try:
                points = sparse.advance(self.walls.gates, turn(self.question.budget))
            finally:
                bounds.at_most(sparse.upper, lambda: KernelVectors(*sparse.evidence()))
            if len(points):
                self.walls.add(points)
            bounds.report("proving facts about gates")
            yield
            if sparse.exhausted:
                return
