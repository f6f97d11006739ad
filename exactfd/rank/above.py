"""The two ways to an upper bound without enumeration, which share one prover and one sample."""

from exactfd.facts import Prover, UpperBound
from exactfd.rank.bounds import Route, race
from exactfd.rank.evidence import KernelVectors
from exactfd.rank.question import Question
from exactfd.rank.refinement import Refinement, turn
from exactfd.rank.span import dense_seconds
from exactfd.walls import WallSearch

MAX_DENSE = 6_000  # parameters: the dense echelon form of so many takes some ten seconds


class FromAbove:
    """Sparse kernel vectors are quick to find and explain most of a gap; the dense kernel explains all."""

    def __init__(self, question: Question, walls: WallSearch) -> None:
        self.question, self.walls, net = question, walls, question.net
        prover = Prover(net, question.domain)
        self.sparse = UpperBound(net, question.domain, prover)
        self.dense = Refinement(question, walls, prover).route() if net.parameters <= MAX_DENSE else iter(())

    def route(self) -> Route:
        """Ends when nothing more can be done with the walls' present sample."""
        net = self.question.net
        return race([(0, self._by_sparse_vectors()), (dense_seconds(net, net.parameters), self.dense)])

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
