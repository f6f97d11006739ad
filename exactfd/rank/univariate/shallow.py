"""The regions and the functional dimension of a (1, n, 1) network, in exact rationals and n log n steps."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from flint import fmpq

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.network import Network
from exactfd.rank.univariate.jumps import CONSTANTS, PLANE, ZERO, JumpRank, join
from exactfd.rank.univariate.line import End, exact, nearest

_BATCH = 10_000  # neurons between looks at the budget: a few hundredths of a second


def applies(net: Network) -> bool:
    """Whether `net` is (1, n, 1) with a ReLU on its hidden layer."""
    return net.is_relu_chain and len(net.layers) == 2 and net.inputs == net.outputs == 1 and not net.softmax


@dataclass(frozen=True)
class ShallowDimension:
    """`value` counts a neuron at 0 as off. `smooth_value` is over the smooth regions: None if there are none.

    `nonsmooth` of the `regions` are not smooth, and `gate` is at fault in the first of them, or is -1.
    """

    value: int
    regions: int
    nonsmooth: int
    gate: int
    smooth_value: int | None


def shallow_dimension(net: Network, domain: Box, budget: Budget | None = None) -> ShallowDimension:
    """The proved dimension of a network to which `applies`, on an interval in inner coordinates.

    The rule, which needs no witness: sort the distinct breakpoints -b/w. A cell between them counts if
    it meets the inside of the domain and, with an output ReLU, the output is positive somewhere there.
    The rank over those cells is the formula of `exactfd.rank.univariate.jumps`.

    >>> net = Network.random((1, 11, 1), seed=0)
    >>> found = shallow_dimension(net, net.inner_box())
    >>> found.value, found.regions
    (23, 12)
    """
    shallow = Shallow(net, domain, budget)
    value = shallow.rank(range(len(shallow)))
    faults = [gate for gate in shallow.faults if gate >= 0]
    if not faults:
        return ShallowDimension(value, len(shallow), 0, -1, value)
    smooth = [region for region, gate in enumerate(shallow.faults) if gate < 0]
    smooth_value = shallow.rank(smooth) if smooth else None
    return ShallowDimension(value, len(shallow), len(faults), faults[0], smooth_value)


class Shallow:
    """The regions in `domain`, from left to right: region i runs from `ends[i]` to `ends[i + 1]`.

    `faults[i]` is a gate that makes region i non-smooth, or -1.
    """

    def __init__(self, net: Network, domain: Box, budget: Budget | None = None) -> None:
        self._net = net
        self._budget = budget
        hidden, output = net.chain()
        weights, biases = hidden.matrix.T.tolist()
        self._w = self._exact(weights)
        self._b = self._exact(biases)
        self._outgoing = output.weights[0].tolist()
        self._order_breakpoints()
        low, high = map(exact, domain.sides[0])
        first = 0 if low is None else bisect_right(self._roots, low)
        last = len(self._roots) if high is None else bisect_left(self._roots, high)
        self.ends: list[End] = [low, *self._roots[first:last], high]
        self._cells = list(range(first, last + 1))  # of each region; -1 where the output is off
        self.faults = [self._zero_gate] * len(self._cells)
        if net.output_relu:
            self._cut_by_output()

    def __len__(self) -> int:
        return len(self._cells)

    def rank(self, regions: Iterable[int]) -> int:
        """The dimension over some of the regions."""
        return self._jumps(regions).rank

    def batch_rank(self, regions: Iterable[int], singles: Iterable[int]) -> int | None:
        """The rank of a batch with one point in each of `singles`, and more in the rest of `regions`.

        None where that takes linear algebra: with single points, and no biases or an outgoing weight of 0.
        """
        cells = [self._cells[region] for region in singles if self._cells[region] >= 0]
        if cells and not (self._net.chain()[0].has_bias and all(self._outgoing)):
            return None
        return self._jumps(regions).batch_rank(cells)

    def profile(self, regions: Sequence[int]) -> list[int]:
        """The dimension after each of these distinct regions in turn."""
        jumps = self._jumps(regions)
        ranks = []
        for region in reversed(regions):
            ranks.append(jumps.rank)
            if self._cells[region] >= 0:
                jumps.drop(self._cells[region])
        return ranks[::-1]

    def _paced(self, items: list[Any]) -> Iterator[Any]:
        """The items, with a look at the budget between batches."""
        for start in range(0, len(items), _BATCH):
            if start and self._budget is not None:
                self._budget.check()
            yield from items[start : start + _BATCH]

    def _exact(self, entries: list[Any]) -> list[fmpq]:
        return [exact(entry) for entry in self._paced(entries)]

    def _jumps(self, regions: Iterable[int]) -> JumpRank:
        kept = {self._cells[region] for region in regions}
        jumps = JumpRank(self._always, self._rising, self._falling)
        for cell in range(len(self._rising)):
            if cell not in kept:
                jumps.drop(cell)
        return jumps

    def _order_breakpoints(self) -> None:
        hidden, output = self._net.chain()
        self._always = CONSTANTS if output.has_bias else ZERO
        self._zero_gate = -1
        whole = [hidden.has_bias and v != 0 for v in self._outgoing]
        bends = []
        for neuron, (w, b) in enumerate(zip(self._paced(self._w), self._b, strict=True)):
            if w:
                root = -b / w
                bends.append((nearest(root), root, neuron))  # the float only spares exact comparisons
            elif b > 0:
                self._always = join(self._always, PLANE if whole[neuron] else CONSTANTS)
            elif not b and self._zero_gate < 0:
                self._zero_gate = neuron
        self._roots: list[fmpq] = []
        self._switching: list[list[int]] = []
        self._rising = [ZERO]
        self._falling = [ZERO]
        for _, root, neuron in self._paced(sorted(bends)):
            if not self._roots or root != self._roots[-1]:
                self._roots.append(root)
                self._switching.append([])
                self._rising.append(ZERO)
                self._falling.append(ZERO)
            self._switching[-1].append(neuron)
            side = self._rising if self._w[neuron] > 0 else self._falling
            side[-1] = join(side[-1], PLANE if whole[neuron] else len(self._roots))

    def _pieces(self) -> Iterator[tuple[fmpq, fmpq, int]]:
        """For each cell, the output's slope and intercept, and how many hidden neurons are on."""
        w = self._w
        b = self._b
        v = self._exact(self._outgoing)
        on = [i for i in range(len(w)) if w[i] < 0 or (not w[i] and b[i] > 0)]
        slope = sum((v[i] * w[i] for i in on), fmpq(0))
        intercept = sum((v[i] * b[i] for i in on), exact(self._net.chain()[1].matrix[0, -1]))
        active = len(on)
        yield slope, intercept, active
        for neurons in self._paced(self._switching):
            for i in neurons:
                change = 1 if w[i] > 0 else -1
                weight = change * v[i]
                slope += weight * w[i]
                intercept += weight * b[i]
                active += change
            yield slope, intercept, active

    def _cut_by_output(self) -> None:
        pieces = list(self._pieces())
        cells = self._cells
        sides = pairwise(self.ends)
        self.ends = self.ends[:1]
        self._cells = []
        self.faults = []
        for cell, (low, high) in zip(self._paced(cells), sides, strict=True):
            slope, intercept, active = pieces[cell]
            for end, sign in _signs(slope, intercept, low, high):
                self.ends.append(end)
                self._cells.append(cell if sign > 0 else -1)
                fault = -1 if sign < 0 else self._zero_gate
                if fault < 0 and sign == 0 and (active or self._net.chain()[1].has_bias):
                    fault = len(self._w)
                self.faults.append(fault)


def _signs(slope: fmpq, intercept: fmpq, low: End, high: End) -> list[tuple[End, int]]:
    """The right end and the sign of each part of an interval on which an affine function keeps its sign."""
    if not slope:
        return [(high, (intercept > 0) - (intercept < 0))]
    root = -intercept / slope
    after = 1 if slope > 0 else -1
    if low is not None and root <= low:
        return [(high, after)]
    if high is not None and root >= high:
        return [(high, -after)]
    return [(root, -after), (high, after)]
