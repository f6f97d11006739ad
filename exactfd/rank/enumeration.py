"""The route that visits every region."""

import math
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from exactfd.core.algebra import primes
from exactfd.geometry import Block, TooLarge, nonsmooth, stream
from exactfd.jacobian import RowSpace
from exactfd.network import Network
from exactfd.rank.bounds import Route
from exactfd.rank.evidence import IndependentRows
from exactfd.rank.question import Question
from exactfd.rank.span import MAX_COLUMNS, MAX_ROWS, MAX_WHOLE, Span, Support

MAX_GATES_HELD = 1 << 29  # regions times gates: a byte each, and twice that at the end
_NEAR = 0.97  # of the architecture bound: if the walls stopped further off, it will not be reached
_SECONDS_PER_STEP = 1.5e-7  # it only orders the routes


def expected_seconds(net: Network) -> float:
    """A guess from Zaslavsky's count for as many hyperplanes as gates, which random networks come near."""
    first = next((depth for depth, layer in enumerate(net.layers) if layer.relu), 0)
    freedom = min(*net.architecture[: first + 2], 30)
    regions = sum(math.comb(net.gates, k) for k in range(freedom + 1))
    return regions * (freedom**2 + net.parameters / 100) * _SECONDS_PER_STEP


class _Visited:
    """The patterns of the regions that count, and the way back to their points."""

    def __init__(self) -> None:
        self.gates: list[np.ndarray] = []
        self.count = 0
        self._starts: list[int] = []
        self._blocks: list[tuple[Block, np.ndarray]] = []

    def add(self, block: Block, gates: np.ndarray, counted: np.ndarray) -> None:
        self._starts.append(self.count)
        self._blocks.append((block, counted))
        self.gates.append(gates if counted.all() else gates[counted])
        self.count += len(self.gates[-1])

    def point(self, index: int) -> Any:
        number = bisect_right(self._starts, index) - 1
        block, counted = self._blocks[number]
        return block.point(int(np.flatnonzero(counted)[index - self._starts[number]]))


def by_enumeration(question: Question) -> Route:
    net, bounds = question.net, question.bounds
    visited, space = _Visited(), None
    regions = faulty = fed = 0
    each = net.outputs * (net.inputs + 1)
    narrow = net.parameters > MAX_WHOLE and _can_close(net)
    hopeful = not narrow and net.parameters <= MAX_COLUMNS
    hopeful &= not 0 < bounds.lower[0] < _NEAR * net.architecture_bound
    try:
        for block in stream(net, question.domain, question.budget):
            signs = block.signs
            faults = nonsmooth(net, signs)
            regions, faulty = regions + len(block), faulty + int((faults >= 0).sum())
            visited.add(block, signs > 0, question.counted(faults))
            too_wide = net.parameters > MAX_COLUMNS and not narrow
            if visited.count * net.gates > MAX_GATES_HELD or (too_wide and visited.count * each > MAX_ROWS):
                return
            # Reduce rows on the way only if that may end the work early. Otherwise `Span` has cheaper ways.
            if hopeful and visited.count * each >= net.architecture_bound:
                space = space or RowSpace(net, next(primes(net.denominator)))
                for gates in visited.gates[fed:]:
                    yield from _feed(question, space, gates, visited.point)
                fed = len(visited.gates)
            bounds.report(f"{regions:,} regions visited")
            yield
    except TooLarge:
        return
    question.regions, question.nonsmooth = regions, faulty
    question.undefined = not visited.count
    gates, visited.gates = np.concatenate(visited.gates), []
    question.visited = gates, space
    support = _support(question, gates, visited.point) if narrow else None
    yield from Span(net, bounds, gates, witness=visited.point).route(question.prove, space, support)


def _can_close(net: Network) -> bool:
    from exactfd.rank.walls.closing import capacity  # small networks start sooner without it

    return capacity(net) > 0


def _support(question: Question, gates: np.ndarray, witness: Callable[[int], Any]) -> Support:
    """The walls give the rank of all these regions, and show which parameters the kernel moves."""
    while True:
        with question.searching() as walls:
            if walls.sift(gates, witness, question.budget):
                break
            walls.advance(question.budget)
        yield
    yield
    return walls.kernel_support()


def _feed(question: Question, space: RowSpace, gates: np.ndarray, witness: Callable[[int], Any]) -> Route:
    for _ in space.adding(gates, question.budget):
        rows = partial(IndependentRows, space.p, space.basis, witness)
        question.bounds.at_least(space.rank, rows)
        question.bounds.report("reducing rows")
        yield
