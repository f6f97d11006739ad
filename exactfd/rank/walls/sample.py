"""The regions met so far. Only what is proved gets in: each has an exact point with certain signs."""

from fractions import Fraction
from itertools import count, repeat
from typing import NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.numbers import fractions, nearest_floats
from exactfd.geometry.points import first_wall, signs_at
from exactfd.geometry.smoothness import kinks, nonsmooth, region_patterns
from exactfd.rank.walls.pieces import LinePieces
from exactfd.rank.walls.standardised import StandardisedNetwork
from exactfd.rank.walls.work import CALL, pass_work

NO_REGION = -1
_KINK_WORK = 200  # operations for each entry, in telling whether a gate at 0 is a wall or a fault
_KINKED_AT_ONCE = 512  # points between two looks at the budget, where they may need that
_PRODUCTS = 1 << 28  # of the forward passes between two looks at the clock
_COST_OF_A_GATE = 64  # in products: bounding its error, comparing and storing it


class _Proved(NamedTuple):
    """The region of each of some points. For the regions that are new: a point's place, gates and number."""

    regions: np.ndarray
    places: np.ndarray
    gates: np.ndarray
    numbers: dict[bytes, int]


class RegionSample:
    """Region r has its point at (1 - step) * bases[i] + step * bases[j], with (i, j) its ends.

    The arrays may run past the last region: a region exists once `_numbers` has it, so that an interrupt
    leaves no half of one.
    """

    def __init__(self, standardised: StandardisedNetwork, domain: Box, smooth_only: bool) -> None:
        self.standardised = standardised
        self.net = standardised.net
        self.domain = domain
        self.smooth_only = smooth_only
        self.cost = self.net.products + _COST_OF_A_GATE * self.net.gates + 1
        """Of proving one point."""
        self._point_work = 2 * pass_work(self.net.layers) + 10 * self.net.inputs + 1000
        self.fault = -1
        """A gate that made some region non-smooth."""
        self._numbers: dict[bytes, int] = {}
        self._gates = np.zeros((0, self.net.gates), np.bool_)
        self._ends = np.zeros((0, 2), np.int64)
        self._steps = np.zeros(0)
        self._bases = np.zeros((0, self.net.inputs))
        self._base_count = 0
        self._exact: dict[int, np.ndarray] = {}  # the bases that floats only approximate
        self._shared: tuple[LinePieces | None, np.ndarray] = None, np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def gates(self) -> np.ndarray:
        return self._gates[: len(self)]

    def has_new_state(self, gates: np.ndarray) -> np.ndarray:
        """Which of some patterns have a gate in a state that no region of the sample has."""
        return ((gates & ~self.gates.any(axis=0)) | (~gates & self.gates.all(axis=0))).any(axis=1)

    def floats(self, regions: np.ndarray) -> np.ndarray:
        start, stop = self._ends[regions].T
        steps = self._steps[regions, None]
        return (1 - steps) * self._bases[start] + steps * self._bases[stop]

    def point(self, region: int) -> np.ndarray:
        region = range(len(self))[region]
        exact = self._exact.get(int(self._ends[region, 0]))
        return self.floats(np.array([region]))[0] if exact is None else exact

    def mixtures(self, regions: list[int]) -> tuple[np.ndarray, tuple[tuple[int, int, Fraction], ...]]:
        """The `bases` and `points` of `WallEvidence`."""
        used, ends = np.unique(self._ends[regions], return_inverse=True)
        bases = self._bases[used]
        if exact := [row for row, base in enumerate(used.tolist()) if base in self._exact]:
            bases = fractions(bases)
            bases[exact] = [self._exact[used[row]] for row in exact]
        pairs = zip(ends.reshape(-1, 2).tolist(), self._steps[regions].tolist(), strict=True)
        return bases, tuple((i, j, Fraction(step)) for (i, j), step in pairs)

    def add_points(self, points: np.ndarray) -> np.ndarray:
        """The region of each exact point, or `NO_REGION` if it is not inside one that counts."""
        inside = np.array([_is_inside(point, self.domain) for point in points.tolist()], np.bool_)
        proved = self._prove(points, inside, None)
        bases = self._add_bases(np.nan_to_num(nearest_floats(points[proved.places])))
        if points.dtype == object:
            self._exact.update(zip(bases.tolist(), fractions(points[proved.places]), strict=True))
        self._store(proved, bases, bases, np.zeros(len(bases)))
        return proved.regions

    def add_pieces(self, pieces: LinePieces, chosen: np.ndarray, budget: Budget) -> np.ndarray:
        """The region at each chosen piece's point, or `NO_REGION`. Floats may have foretold another."""
        chosen, repeats = np.unique(chosen, return_inverse=True)
        known = list(map(self._numbers.get, _keys(pieces.gates[chosen]), repeat(NO_REGION)))
        regions = np.array(known, np.int64)
        unknown = np.flatnonzero(regions == NO_REGION)
        step = _PRODUCTS // self.cost + 1
        if not self.net.is_chain:
            step = min(step, _KINKED_AT_ONCE)
        for start in range(0, len(unknown), step):
            part = unknown[start : start + step]
            budget.spend(CALL + len(part) * self._point_work)
            points = pieces.points(chosen[part])
            proved = self._prove(points, self.standardised.inside(points), budget)
            regions[part] = proved.regions
            if self.standardised.shares_lines:
                kept = chosen[part[proved.places]]
                starts = self._share(pieces, pieces.segment[kept])
                self._store(proved, starts, starts + 1, pieces.step[kept])
            else:
                bases = self._add_bases(points[proved.places])
                self._store(proved, bases, bases, np.zeros(len(bases)))
        return regions[repeats]

    def _prove(self, points: np.ndarray, inside: np.ndarray, budget: Budget | None) -> _Proved:
        signs = signs_at(self.net, points, budget)
        valid = self._counting(signs, inside, budget)
        gates = signs > 0
        places = np.flatnonzero(valid)
        keys = _keys(gates[places])
        place_of = dict(zip(keys, places.tolist(), strict=True))
        new = [key for key in place_of if key not in self._numbers]
        numbers = dict(zip(new, count(len(self))))
        regions = np.full(len(points), NO_REGION)
        regions[places] = list(map(numbers.get, keys, map(self._numbers.get, keys)))
        places = np.array(list(map(place_of.get, new)), np.int64)
        return _Proved(regions, places, gates[places], numbers)

    def _counting(self, signs: np.ndarray, inside: np.ndarray, budget: Budget | None) -> np.ndarray:
        """Which of the points that are `inside` the domain lie inside a region that counts."""
        valid = inside.copy()
        if signs.all():
            return valid
        patterns = region_patterns(self.net, signs)
        suspects = kinks(self.net, patterns, None)
        kinked = np.flatnonzero(valid & suspects.any(axis=1))
        if budget is not None and not self.net.is_chain:
            budget.count(len(kinked) * self.net.products * _KINK_WORK)
        walls: dict[bytes, int] = {}
        for i in kinked:
            key = signs[i].tobytes()
            if key not in walls:
                walls[key] = first_wall(self.net, patterns[i], suspects[i])
            valid[i] = walls[key] < 0
        kinked = kinked[valid[kinked]]
        faults = nonsmooth(self.net, signs[kinked])
        self.fault = max(self.fault, int(faults.max(initial=-1)))
        if self.smooth_only:
            valid[kinked] = faults < 0
        return valid

    def _share(self, pieces: LinePieces, segments: np.ndarray) -> np.ndarray:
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

    def _store(self, proved: _Proved, starts: np.ndarray, stops: np.ndarray, steps: np.ndarray) -> None:
        self._gates = _written(self._gates, len(self), proved.gates)
        self._ends = _written(self._ends, len(self), np.column_stack([starts, stops]))
        self._steps = _written(self._steps, len(self), steps)
        self._numbers.update(proved.numbers)


def _is_inside(point: list[Fraction], domain: Box) -> bool:
    for x, (low, high) in zip(point, domain.sides, strict=True):
        if (low is not None and x <= low) or (high is not None and x >= high):
            return False
    return True


def _keys(gates: np.ndarray) -> list[bytes]:
    packed = np.packbits(gates, axis=1)
    if not packed.size:
        return [b""] * len(gates)
    return np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel().tolist()


def _written(array: np.ndarray, at: int, rows: np.ndarray) -> np.ndarray:
    """The array with these rows from `at` on, doubled in length if they do not fit."""
    if at + len(rows) > len(array):
        longer = np.empty((2 * (at + len(rows)), *array.shape[1:]), array.dtype)
        longer[:at] = array[:at]
        array = longer
    array[at : at + len(rows)] = rows
    return array
