"""The steepest regions met so far, which give the lower bound and, in the end, the exact constant."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.passes.floats import ROUNDOFF
from exactfd.facts.lipschitz import norms
from exactfd.geometry.affine import affine_map, in_user_units, pulled_back
from exactfd.network import Network

_MAX_CONTENDERS = 256  # with more, they are compared exactly, and ties are dropped
_BLOCK_ENTRIES = 1 << 18  # numbers of one layer that are held at once
_EXACT_COST = 150  # operations for a product of integers


class Contender(NamedTuple):
    """A region that floats cannot tell from the steepest. `point` gives an inner point inside it."""

    upper: float
    pattern: np.ndarray
    point: Callable[[], np.ndarray]


class Exact(NamedTuple):
    """The ends of an enclosure of a region's norm, and its matrix."""

    low: Fraction
    high: Fraction
    matrix: np.ndarray
    point: Callable[[], np.ndarray]


class Steepest:
    """`lower` is at most the norm at `point()`. Each region offered is a contender, or not the steepest."""

    def __init__(self, net: Network, norm: float, budget: Budget) -> None:
        self.net = net
        self.norm = norm
        self.budget = budget
        self.best: tuple[float, Callable[[], np.ndarray] | None] = (0.0, None)
        self._circuit = in_user_units(net)
        self._contenders: dict[bytes, Contender] = {}
        self._exact: list[Exact] = []

    @property
    def lower(self) -> float:
        return self.best[0]

    @property
    def upper(self) -> float | Fraction:
        """Of all the regions that were offered."""
        uppers: list[float | Fraction] = [self.lower]
        uppers += [own.upper for own in self._contenders.values()]
        uppers += [own.high for own in self._exact]
        return max(uppers)

    def estimates(self, patterns: np.ndarray) -> np.ndarray:
        """About the norm for each pattern, which need not be a region's."""
        return np.concatenate(
            [norms.upper_bounds(part, self.norm) for _, part, _ in self._matrices(patterns)]
        )

    def offer(self, patterns: np.ndarray, point: Callable[[int], np.ndarray]) -> None:
        """Take in some regions. `point(i)` is an inner point inside that of patterns[i]."""
        for start, matrices, errors in self._matrices(patterns):
            error_norms = norms.upper_bounds(errors, self.norm, squarings=0)
            uppers = (norms.upper_bounds(matrices, self.norm) + error_norms) * (1 + ROUNDOFF)
            top = int(uppers.argmax())
            if uppers[top] > self.lower or self.best[1] is None:
                lower = norms.lower_bound(matrices[top], error_norms[top], self.norm)
                if lower > self.lower or self.best[1] is None:
                    self.best = lower, partial(point, start + top)
            for i in np.flatnonzero(uppers > self.lower).tolist():
                pattern = patterns[start + i].copy()
                contender = Contender(float(uppers[i]), pattern, partial(point, start + i))
                self._contenders.setdefault(pattern.tobytes(), contender)
            self._contenders = {key: own for key, own in self._contenders.items() if own.upper > self.lower}
            if len(self._contenders) > _MAX_CONTENDERS:
                self.settle()

    def settle(self) -> list[Exact]:
        """The exact matrices that may have the greatest norm, the likeliest first. If none, it is 0."""
        for key, contender in sorted(self._contenders.items(), key=lambda item: -item[1].upper):
            if not self._exact or contender.upper > self._exact[0].low:
                self.budget.spend(_EXACT_COST * self.net.outputs * self.net.products)
                matrix = affine_map(self.net, contender.pattern)[:, :-1]
                self._add(Exact(*norms.enclosure(matrix, self.norm), matrix, contender.point))
            del self._contenders[key]
        return self._exact

    def _add(self, new: Exact) -> None:
        if any(new.high == old.high and np.array_equal(new.matrix, old.matrix) for old in self._exact):
            return
        first, *others = sorted([*self._exact, new], key=lambda own: -own.low)
        self._exact = [first, *(own for own in others if own.high > first.low)]

    def _matrices(self, patterns: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For blocks of patterns: the place of the first, the float matrices, and bounds on their errors."""
        net = self.net
        step = max(1, _BLOCK_ENTRIES // (net.outputs * max(net.architecture)))
        top = len(self._circuit.layers) - 1
        for start in range(0, len(patterns), step):
            block = patterns[start : start + step]
            each = net.outputs * (net.products / 4 + 10 * net.hidden + 20 * net.inputs)
            self.budget.spend(30_000 * len(net.layers) + len(block) * each)
            forms = np.tile(np.eye(net.outputs, net.outputs + 1), (len(block), 1))
            on = np.repeat(block, net.outputs, axis=0)
            forms[:, : self._circuit.layers[top].gates] *= on[:, self._circuit.gates_of(top)]
            *_, (maps, errors) = pulled_back(self._circuit, on, forms, top)
            shape = len(block), net.outputs, net.inputs + 1
            yield start, maps.reshape(shape)[..., :-1], errors.reshape(shape)[..., :-1]
