"""The routes that list no regions: walls for the lower bound, and facts about gates for the upper."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from exactfd.core.budget import Budget
from exactfd.rank.evidence import KernelVectors
from exactfd.rank.question import Question
from exactfd.rank.reports import AtLeast, AtMost, Doing, Fault, Route
from exactfd.rank.routes.span import Support
from exactfd.rank.walls import WallSearch

if TYPE_CHECKING:
    from exactfd.facts import Prover, UpperBound


class Sampling:
    """The walls' sample of the regions, and the one prover that both upper bounds share."""

    def __init__(self, question: Question, budget: Budget) -> None:
        self.question = question
        self.budget = budget
        self.walls = WallSearch(question.net, question.domain, question.zeros == "exclude")

    @cached_property
    def prover(self) -> "Prover":
        from exactfd.facts import Prover  # it is slow to import, and most large networks never need it

        return Prover(self.question.net, self.question.domain)

    def round_of_walls(self, most: float = math.inf) -> Route:
        """It is cut short after `most` operations."""
        self.walls.advance(self.budget.turn(most))
        yield from self._walls_so_far()

    def by_sparse_vectors(self, turn: Callable[[], Budget]) -> Route:
        """They are quick to find, and explain most of a gap. It ends when the sample suggests no more."""
        sparse = self._sparse
        while True:
            points = sparse.advance(self.walls.gates, turn())
            if len(points):
                self.walls.add(points)
            yield AtMost(sparse.upper, lambda: KernelVectors(**sparse.evidence()._asdict()))
            yield Doing("proving facts about gates")
            if sparse.exhausted:
                return

    def kernel_support(self, gates: np.ndarray, witness: Callable[[int], np.ndarray]) -> Support:
        """The walls give the rank of all these regions, and show which parameters the kernel moves."""
        while not self.walls.sift(gates, witness, self.budget):
            yield from self.round_of_walls()
        yield from self._walls_so_far()
        return self.walls.kernel_support()

    @cached_property
    def _sparse(self) -> "UpperBound":
        from exactfd.facts import UpperBound

        return UpperBound(self.question.net, self.question.domain, self.prover)

    def _walls_so_far(self) -> Route:
        yield Fault(self.walls.fault)
        yield AtLeast(self.walls.lower, self.walls.evidence)
        yield Doing("searching for walls")
