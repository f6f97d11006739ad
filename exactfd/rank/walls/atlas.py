"""The regions met so far. Only what is proved gets in: each has an exact point with certain signs."""

from fractions import Fraction

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.numbers import fractions, nearest_floats
from exactfd.geometry.points import on_walls, signs_at
from exactfd.geometry.smoothness import nonsmooth
from exactfd.rank.walls.guide import Guide
from exactfd.rank.walls.lines import Pieces

_PRODUCTS = 1 << 29  # of the forward passes between two looks at the clock


class Atlas:
    """Region r has its point at (1 - step) * bases[i] + step * bases[j], with (i, j) its ends.

    The arrays may run past the last region: a region exists once `_numbers` has it, so that an interrupt
    leaves no half of one.
    """

    def __init__(self, guide: Guide, domain: Box, smooth_only: bool) -> None:
        self.guide, self.net, self.domain, self.smooth_only = guide, guide.net, domain, smooth_only
        self.cost = self.net.parameters + 64 * self.net.gates  # of proving one point, in products
        self.fault = -1  # a gate that made some region non-smooth
        self._numbers: dict[bytes, int] = {}
        self._gates = np.zeros((0, self.net.gates), np.bool_)
        self._ends, self._steps = np.zeros((0, 2), np.int64), np.zeros(0)
        self._bases, self._base_count = np.zeros((0, self.net.inputs)), 0
        self._exact: dict[int, np.ndarray] = {}  # the bases that floats only approximate
        self._shared: tuple[Pieces | None, np.ndarray] = None, np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def gates(self) -> np.ndarray:
        return self._gates[: len(self)]

    def floats(self, regions: np.ndarray) -> np.ndarray:
        ends, steps = self._ends[regions], self._steps[regions, None]
        return (1 - steps) * self._bases[ends[:, 0]] + steps * self._bases[ends[:, 1]]

    def point(self, region: int) -> np.ndarray:
        region = range(len(self))[region]
        exact = self._exact.get(int(self._ends[region, 0]))
        return self.floats(np.array([region]))[0] if exact is None else exact

    def witnesses(self, regions: list[int]) -> tuple[np.ndarray, tuple[tuple[int, int, Fraction], ...]]:
        """The `bases` and `points` of `WallEvidence`."""
        used, ends = np.unique(self._ends[regions], return_inverse=True)
        bases = self._bases[used]
        if exact := [row for row, base in enumerate(used.tolist()) if base in self._exact]:
            bases = fractions(bases)
            bases[exact] = [self._exact[used[row]] for row in exact]
        pairs = zip(ends.reshape(-1, 2).tolist(), self._steps[regions].tolist(), strict=True)
        return bases, tuple((i, j, Fraction(step)) for (i, j), step in pairs)

    def add_points(self, points: np.ndarray) -> np.ndarray:
        """The region of each exact point, or -1 if it is not inside one that counts."""
        inside = [
            all(
                (low is None or low < x) and (high is None or x < high)
                for x, (low, high) in zip(point, self.domain.sides, strict=True)
            )
            for point in points.tolist()
        ]
        regions, fresh, gates, new = self._prove(points, np.array(inside, np.bool_), None)
        bases = self._add_bases(np.nan_to_num(nearest_floats(points[fresh])))
        if points.dtype == object:
            self._exact.update(zip(bases.tolist(), fractions(points[fresh]), strict=True))
        self._store(new, gates, np.column_stack([bases, bases]), np.zeros(len(bases)))
        return regions

    def add_pieces(self, pieces: Pieces, chosen: np.ndarray, budget: Budget) -> np.ndarray:
        """The region at the middle of each chosen piece, or -1. Floats may have foretold another."""
        regions = np.array([self._numbers.get(key, -1) for key in _keys(pieces.gates[chosen])], np.int64)
        unknown, size = np.flatnonzero(regions < 0), _PRODUCTS // self.cost + 1
        for start in range(0, len(unknown), size):
            budget.check()
            part = unknown[start : start + size]
            points = pieces.points(chosen[part])
            regions[part], fresh, gates, new = self._prove(points, self.guide.inside(points), budget)
            if self.guide.shares_lines:
                kept = chosen[part[fresh]]
                starts, steps = self._share(pieces, pieces.segment[kept]), pieces.step[kept]
                self._store(new, gates, np.column_stack([starts, starts + 1]), steps)
            else:
                bases = self._add_bases(points[fresh])
                self._store(new, gates, np.column_stack([bases, bases]), np.zeros(len(bases)))
        return regions

    def _prove(
        self, points: np.ndarray, inside: np.ndarray, budget: Budget | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[bytes, int]]:
        """Each point's region; and for the new regions their points' places, gates and numbers."""
        signs = signs_at(self.net, points, budget)
        valid = inside & (on_walls(self.net, points, signs) < 0)
        faults = nonsmooth(self.net, signs)
        self.fault = max(self.fault, int(faults[valid].max(initial=-1)))
        if self.smooth_only:
            valid &= faults < 0
        gates, places = signs > 0, np.flatnonzero(valid)
        regions, fresh = np.full(len(points), -1), []
        new: dict[bytes, int] = {}
        for place, key in zip(places.tolist(), _keys(gates[places]), strict=True):
            number = self._numbers.get(key, new.get(key))
            if number is None:
                number = new[key] = len(self._numbers) + len(new)
                fresh.append(place)
            regions[place] = number
        return regions, np.array(fresh, np.int64), gates[fresh], new

    def _share(self, pieces: Pieces, segments: np.ndarray) -> np.ndarray:
        """The base at which each segment starts. It stops at the next."""
        if self._shared[0] is not pieces:
            self._shared = pieces, np.full(pieces.ends.shape[1], -1)
        starts = self._shared[1]
        missing = np.unique(segments[starts[segments] < 0])
        ends = pieces.ends[:, missing].swapaxes(0, 1).reshape(-1, self.net.inputs)
        starts[missing] = self._add_bases(ends)[::2]
        return starts[segments]

    def _add_bases(self, rows: np.ndarray) -> np.ndarray:
        self._bases = _written(self._bases, self._base_count, rows)
        self._base_count += len(rows)
        return np.arange(self._base_count - len(rows), self._base_count)

    def _store(self, new: dict[bytes, int], gates: np.ndarray, ends: np.ndarray, steps: np.ndarray) -> None:
        self._gates = _written(self._gates, len(self), gates)
        self._ends = _written(self._ends, len(self), ends)
        self._steps = _written(self._steps, len(self), steps)
        self._numbers.update(new)


def _keys(gates: np.ndarray) -> list[bytes]:
    packed = np.packbits(gates, axis=1)
    data, size = packed.tobytes(), packed.shape[1]
    return [data[i * size : (i + 1) * size] for i in range(len(gates))]


def _written(array: np.ndarray, at: int, rows: np.ndarray) -> np.ndarray:
    """The array with these rows from `at` on, doubled in length if they do not fit."""
    if at + len(rows) > len(array):
        array, old = np.empty((2 * (at + len(rows)), *array.shape[1:]), array.dtype), array
        array[:at] = old[:at]
    array[at : at + len(rows)] = rows
    return array
