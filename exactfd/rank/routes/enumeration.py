"""The route that visits every region."""

from bisect import bisect_right
from functools import partial

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.budget import Budget
from exactfd.geometry import Block, TooLarge, stream
from exactfd.jacobian import RowSpace
from exactfd.rank.evidence import IndependentRows
from exactfd.rank.question import Question
from exactfd.rank.reports import AtLeast, Census, Doing, Fault, Route


class Enumeration:
    """Once it is complete, `gates` has every pattern that counts, and `space` their rows if reduced."""

    def __init__(self, question: Question, budget: Budget) -> None:
        self.question = question
        self.budget = budget
        self.gates: np.ndarray | None = None
        self.space: RowSpace | None = None
        self._starts: list[int] = []
        self._blocks: list[tuple[Block, np.ndarray]] = []

    def point(self, index: int) -> np.ndarray:
        """An inner point of the region with the pattern `gates[index]`."""
        number = bisect_right(self._starts, index) - 1
        block, counted = self._blocks[number]
        return block.point(int(np.flatnonzero(counted)[index - self._starts[number]]))

    def route(self, most: float, reduce_from: float) -> Route:
        """It gives up past `most` regions. Once it has `reduce_from`, it reduces their rows as it goes."""
        net = self.question.net
        parts: list[np.ndarray] = []
        regions = faulty = count = reduced = 0
        try:
            for block in stream(net, self.question.domain, self.budget):
                faults = block.faults()
                counted = self.question.counts(faults)
                gates = block.signs > 0
                self._starts.append(count)
                self._blocks.append((block, counted))
                parts.append(gates if counted.all() else gates[counted])
                regions += len(block)
                faulty += int((faults >= 0).sum())
                count += len(parts[-1])
                yield Fault(int(faults.max(initial=-1)))
                if count > most:
                    self._blocks = []
                    return
                if count and count >= reduce_from:
                    for part in parts[reduced:]:
                        yield from self._reduce(part)
                    reduced = len(parts)
                yield Doing(f"{regions:,} regions visited")
        except TooLarge:
            return
        self.gates = np.concatenate(parts)
        yield Census(regions, faulty, count)

    def _reduce(self, gates: np.ndarray) -> Route:
        net = self.question.net
        if self.space is None:
            self.space = RowSpace(net, next(primes(net.denominator)))
        space = self.space
        for _ in space.adding(gates, self.budget):
            yield AtLeast(space.rank, partial(IndependentRows, space.p, space.basis, self.point))
            yield Doing("reducing rows")
