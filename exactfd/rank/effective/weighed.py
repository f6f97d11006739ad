"""A network's regions with their masses: intervals for one input, else those that a data set reaches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.core.numbers import nearest_floats
from exactfd.errors import InputError
from exactfd.geometry import nonsmooth, stream
from exactfd.geometry.maxima import region_patterns
from exactfd.geometry.points import first_wall, signs_at
from exactfd.network import Network
from exactfd.rank import subsets, univariate
from exactfd.rank.effective.masses import Counts, IntervalMasses
from exactfd.rank.effective.measures import Data, Law, Measure, check_one_input, read_measure
from exactfd.rank.effective.prefixes import Rank, prefix_ranks
from exactfd.rank.evidence import Evidence
from exactfd.rank.question import Question
from exactfd.rank.result import Dimension
from exactfd.rank.univariate.line import PLACES, End, exact, fraction, inside, slices


def pose(net: Network, measure: Any, box: Any, zeros: str | None) -> tuple[Measure, Box]:
    """Check a user's arguments, and return the measure and the domain."""
    domain = Question.pose(net, box, zeros=zeros).box
    if domain.fixed:
        raise InputError("a measure of regions needs a box with an interior: give each input a range")
    return read_measure(measure, net, domain), domain


def weigh(net: Network, measure: Measure, domain: Box, budget: Budget) -> "Weighed":
    """`domain` is in the user's units. A mass is that of the region's part within it."""
    check_one_input(measure, net)
    if univariate.applies(net):
        return ShallowLine(net, measure, domain, budget)
    if isinstance(measure, Law):
        return Line(net, measure, domain, budget)
    return Reached(net, measure, domain, budget)


class Weighed(ABC):
    """Regions are known by number, and points are in inner coordinates.

    `faults` holds for each region a gate that makes it non-smooth, or -1. `complete` says whether these
    are all the regions of the domain.
    """

    masses: Counts | IntervalMasses
    faults: Sequence[int]
    complete: bool

    def __init__(self, net: Network, domain: Box, budget: Budget) -> None:
        self.net = net
        self.domain = domain
        self.budget = budget

    @abstractmethod
    def gates(self, regions: Sequence[int]) -> np.ndarray: ...

    @abstractmethod
    def witness(self, region: int) -> np.ndarray: ...

    @abstractmethod
    def group(self, points: np.ndarray) -> tuple[list[np.ndarray], int]:
        """Of points in the domain: those in each region, and how many lie on walls and so in none."""

    def smooth(self, regions: Sequence[int]) -> list[int]:
        return [region for region in regions if self.faults[region] < 0]

    def faulty_gates(self, regions: Sequence[int] | None = None) -> list[int]:
        """One for each of these regions, by default all, that is not smooth."""
        faults = self.faults if regions is None else [self.faults[region] for region in regions]
        return [gate for gate in faults if gate >= 0]

    def fault_everywhere(self) -> str | None:
        """Why no region of the domain is smooth, if none is. Regions of no mass count too."""
        if min(self.faults, default=0) < 0:
            return None
        gate = -1
        for faults in self._faults_in_domain():
            if (faults < 0).any():
                return None
            if gate < 0 and len(faults):
                gate = int(faults[0])
        return f"no region is parametrically smooth: {self.net.gate_name(gate)} is exactly 0"

    def _faults_in_domain(self) -> Iterator[np.ndarray]:
        if self.complete:
            yield np.array(self.faults)
            return
        for block in stream(self.net, self.net.inner_box(self.domain), self.budget):
            yield block.faults()

    def dimension(self, regions: Sequence[int]) -> Dimension:
        return subsets.span_dimension(
            self.net, self.gates(regions), None, self.budget, lambda i: self.witness(regions[i])
        )

    def batch_dimension(self, groups: dict[int, np.ndarray]) -> Dimension:
        """The rank at the points of some regions."""
        if not groups:
            return Weighed.dimension(self, [])
        gates = self.gates(list(groups)).repeat([len(points) for points in groups.values()], axis=0)
        return subsets.span_dimension(self.net, gates, np.concatenate(list(groups.values())), self.budget)

    def ranks(self, regions: Sequence[int], cuts: Sequence[int]) -> list[Rank]:
        """The dimension over `regions[:cut]` for each of the rising `cuts`."""
        return prefix_ranks(self.net, self.gates(regions), None, cuts, self.budget)


def within(points: np.ndarray, box: Box) -> np.ndarray:
    """Which rows of an exact array lie in the closed box."""
    kept = np.ones(len(points), bool)
    for column, (low, high) in zip(points.T, box.sides, strict=True):
        for sign, end in ((1, low), (-1, high)):
            if end is not None:
                (bound,) = nearest_floats(np.array([sign * end]))
                rounded = sign * nearest_floats(column)
                kept &= rounded >= bound
                for row in np.flatnonzero(kept & (rounded == bound)):
                    kept[row] = sign * Fraction(column[row]) >= sign * end
    return kept


def in_regions(net: Network, signs: np.ndarray) -> np.ndarray:
    """For the signs at some points, whether each lies strictly inside a region."""
    patterns = region_patterns(net, signs)
    inside = np.ones(len(patterns), bool)
    known: dict[bytes, bool] = {}
    for row in np.flatnonzero((patterns == 0).any(axis=1)):
        key = patterns[row].tobytes()
        if key not in known:
            known[key] = first_wall(net, patterns[row], patterns[row] == 0) < 0
        inside[row] = known[key]
    return inside


def inner_points(net: Network, points: np.ndarray, domain: Box) -> np.ndarray:
    """Those of the user's points that lie in the domain, in inner coordinates."""
    points = points if domain.is_whole else points[within(points, domain)]
    return points if net.input_map is None else net.input_map(points)


class Reached(Weighed):
    """The regions that hold a point of a data set. No others have any mass, so none is enumerated."""

    complete = False

    def __init__(self, net: Network, data: Data, domain: Box, budget: Budget) -> None:
        super().__init__(net, domain, budget)
        self._points = inner_points(net, data.points, domain)
        self._signs, self._members = self._sort(self._points)
        self.masses = Counts(np.array([len(rows) for rows in self._members], int), len(data.points))
        self.faults = nonsmooth(net, self._signs).tolist()

    def _sort(self, points: np.ndarray) -> tuple[np.ndarray, list[list[int]]]:
        signs = signs_at(self.net, points, self.budget)
        patterns = region_patterns(self.net, signs)
        members: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(in_regions(self.net, signs)).tolist():
            members.setdefault(patterns[row].tobytes(), []).append(row)
        return signs[[rows[0] for rows in members.values()]], list(members.values())

    def gates(self, regions: Sequence[int]) -> np.ndarray:
        return self._signs[list(regions)] > 0

    def witness(self, region: int) -> np.ndarray:
        return self._points[self._members[region][0]]

    def group(self, points: np.ndarray) -> tuple[list[np.ndarray], int]:
        signs, rows = self._sort(points)
        members = dict(zip(map(bytes, region_patterns(self.net, signs)), rows, strict=True))
        groups = [points[members.get(bytes(own), [])] for own in region_patterns(self.net, self._signs)]
        return groups, len(points) - sum(map(len, members.values()))


class Line(Weighed):
    """All the regions of a network of one input: region i runs from `ends[i]` to `ends[i + 1]`."""

    complete = True
    ends: list[End]
    _data: tuple[np.ndarray, tuple[list[np.ndarray], int]] | None = None

    def __init__(self, net: Network, measure: Measure, domain: Box, budget: Budget) -> None:
        super().__init__(net, domain, budget)
        self._cut(domain if net.input_map is None else net.input_map.image(domain))
        if isinstance(measure, Law):
            self.masses = IntervalMasses(measure.inner(net), self.ends, budget)
        else:
            points = inner_points(net, measure.points, domain)
            self._data = points, self.group(points)
            groups, _ = self._data[1]
            self.masses = Counts(np.array([len(points) for points in groups]), len(measure.points))

    def _cut(self, domain: Box) -> None:
        vertices: set[Fraction] = set()
        for block in stream(self.net, domain, self.budget):
            for i in range(len(block)):
                self.budget.check()
                polyhedron = block.polyhedron(i)
                if len(polyhedron.rays()) < 2:  # the whole line has a vertex that is no end
                    vertices.update(polyhedron.vertices()[:, 0])
        low, high = domain.sides[0]
        self.ends = [exact(end) for end in (low, *sorted(vertices - {low, high}), high)]
        self.faults = nonsmooth(self.net, self._signs(range(len(self.ends) - 1))).tolist()

    def _signs(self, regions: Sequence[int]) -> np.ndarray:
        points = np.array([self.witness(region) for region in regions], object).reshape(-1, 1)
        return signs_at(self.net, points, self.budget)

    def gates(self, regions: Sequence[int]) -> np.ndarray:
        return self._signs(regions) > 0

    def witness(self, region: int, place: int = PLACES // 2) -> np.ndarray:
        return np.array([fraction(inside(self.ends[region], self.ends[region + 1], place))])

    def group(self, points: np.ndarray) -> tuple[list[np.ndarray], int]:
        if self._data is not None and np.array_equal(points, self._data[0]):
            return self._data[1]  # a batch is often its own measure
        ordered = np.sort(points[:, 0])
        parts = slices(self.ends, ordered, (self._is_closed(self.ends[0]), self._is_closed(self.ends[-1])))
        return [ordered[part.start : part.stop, None] for part in parts], len(points) - sum(map(len, parts))

    def _is_closed(self, end: End) -> bool:
        """An end of the domain belongs to the region beside it, unless a wall lies there too."""
        if end is None:
            return False
        point = np.array([[fraction(end)]])
        return bool(in_regions(self.net, signs_at(self.net, point))[0])


class ShallowLine(Line):
    """The same for (1, n, 1), in n log n steps."""

    def _cut(self, domain: Box) -> None:
        self._shallow = univariate.Shallow(self.net, domain, self.budget)
        self.ends = self._shallow.ends
        self.faults = self._shallow.faults

    def dimension(self, regions: Sequence[int]) -> Dimension:
        value = self._shallow.rank(regions)
        found = univariate.ShallowDimension(value, len(regions), 0, -1, value)
        return self._proved(value, lambda: Evidence(self.net, self.domain, None, "off", found, found))

    def batch_dimension(self, groups: dict[int, np.ndarray]) -> Dimension:
        singles = [region for region, points in groups.items() if points[0, 0] == points[-1, 0]]
        value = self._shallow.batch_rank(groups, singles)
        general = super().batch_dimension
        if value is None:
            return general(groups)

        def evidence() -> Evidence:
            """The checker knows batches only by their rows, so the general route has to find them."""
            self.budget = Budget(DEFAULT_SECONDS)
            found = general(groups)
            if found.status != "proved":
                raise InputError("this batch is too large for a certificate")
            return found.evidence

        return self._proved(value, evidence)

    def _proved(self, value: int, gather: Callable[[], Evidence]) -> Dimension:
        sizes = self.net.parameters, self.net.architecture_bound
        return Dimension(value, value, value, "proved", *sizes, gather=gather)

    def ranks(self, regions: Sequence[int], cuts: Sequence[int]) -> list[Rank]:
        known = [0, *self._shallow.profile(regions)]
        return [Rank(known[cut], known[cut]) for cut in cuts]
