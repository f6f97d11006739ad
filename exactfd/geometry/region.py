"""One activation region as users take it: exact, and in their own units."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.core.numbers import fractions, over_common_denominator
from exactfd.errors import InputError
from exactfd.geometry.affine import affine_map
from exactfd.geometry.blocks import Block, Listed
from exactfd.geometry.export import labels
from exactfd.geometry.integers import primitive
from exactfd.geometry.maxima import region_patterns
from exactfd.geometry.points import first_wall, signs_at
from exactfd.geometry.polyhedron import Polyhedron
from exactfd.geometry.restriction import Restriction
from exactfd.geometry.smoothness import fed_gates, nonsmooth
from exactfd.network import Network

if TYPE_CHECKING:
    from exactfd.geometry.linear.facets import FacetSearch

Vector = tuple[Fraction, ...]


class Inequality(NamedTuple):
    """normal . x + offset >= 0, in whole numbers with no common factor. A side of the box has no gate."""

    normal: tuple[int, ...]
    offset: int
    gate: int | None


class Distance(NamedTuple):
    """To the nearest wall, which has no gate if it is an edge of the clamp."""

    squared: Fraction
    gate: int | None


class Region:
    """An open convex set of inputs on which every gate keeps one sign. Its geometry is exact."""

    def __init__(
        self, part: Restriction, block: Block, index: int, pattern: np.ndarray, seconds: float | None
    ) -> None:
        self._part = part
        self._block = block
        self._index = index
        self._pattern = pattern
        self._seconds = seconds

    @property
    def pattern(self) -> tuple[int, ...]:
        """The sign of each gate, layer after layer: -1, 1, or 0 if it vanishes on the whole region."""
        return tuple(self._pattern.tolist())

    @property
    def label(self) -> str:
        """The pattern as text, such as "+-+,0-"."""
        return labels(self._part.net, self._pattern[None])[0]

    @property
    def smooth(self) -> bool:
        """Whether the region is parametrically smooth."""
        return bool(nonsmooth(self._part.net, self._pattern[None])[0] < 0)

    @property
    def point(self) -> Vector:
        """A point in the region."""
        return tuple(self._part.user_points(self._block.point(self._index)))

    @property
    def affine_map(self) -> tuple[tuple[Vector, ...], Vector]:
        """(A, b), with which the network computes A x + b here."""
        matrix = affine_map(self._part.source, self._pattern)
        return _vectors(matrix[:, :-1]), tuple(matrix[:, -1])

    @property
    def vertices(self) -> tuple[Vector, ...]:
        """The region's closure is the convex hull of these, plus the cone of `rays`."""
        vertices = _vectors(self._part.user_points(self._polyhedron.vertices()))
        return vertices if self._part.free else vertices[:1]

    @property
    def rays(self) -> tuple[Vector, ...]:
        """The directions in which it is unbounded. If it holds whole lines, each is here in both senses."""
        return _vectors(self._part.user_directions(self._polyhedron.rays()))

    @property
    def volume(self) -> Fraction | float:
        """A fraction, or infinity. On a slice, it is measured in the free inputs."""
        volume = self._polyhedron.volume()
        return volume if isinstance(volume, float) else volume * self._part.unit_volume

    @cached_property
    def _polyhedron(self) -> Polyhedron:
        return self._block.polyhedron(self._index)

    @property
    def distance_squared(self) -> Fraction | None:
        """From `point` to the nearest wall, or None if there is no wall. Only a clamp makes a box a wall."""
        nearest = self.nearest_wall(Budget(self._seconds))
        return None if nearest is None else nearest.squared

    def nearest_wall(self, budget: Budget) -> Distance | None:
        from exactfd.geometry.distance import nearest_wall  # it needs scipy

        part = self._part
        found = nearest_wall(part.net, self._pattern, self._block.point(self._index), part.scale, budget)
        distances = [] if found is None else [Distance(*found)]
        point = self.point
        clamp = part.source.domain()
        for j in part.free:
            distances += [Distance((point[j] - end) ** 2, None) for end in clamp.sides[j] if end is not None]
        return min(distances, key=lambda distance: distance.squared, default=None)

    @cached_property
    def facet_search(self) -> "FacetSearch":
        from exactfd.geometry.linear.facets import FacetSearch  # it needs the solver

        return FacetSearch(self._part.net, self._pattern, self._part.domain)

    @property
    def inequalities(self) -> tuple[Inequality, ...]:
        """One for each facet: those of gates in their order, and then the sides of the box."""
        self.facet_search.run(Budget(self._seconds))
        return self.inequalities_found()

    def inequalities_found(self) -> tuple[Inequality, ...]:
        """Those that `facet_search` has proved so far."""
        found = []
        for facet in self.facet_search.found if self._part.free else ():
            row = facet.row
            if self._part.fixed or self._part.source.input_map is not None:
                row, _ = over_common_denominator(self._part.user_forms(row[None])[0])
            *normal, offset = primitive(row.tolist())
            found.append(Inequality(tuple(normal), offset, facet.gate))
        return tuple(found)

    @property
    def neighbours(self) -> tuple["Region", ...]:
        """The region across each facet that has a gate, in the order of `inequalities`."""
        return self.find_neighbours(Budget(self._seconds))

    def find_neighbours(self, budget: Budget) -> tuple["Region", ...]:
        self.facet_search.run(budget)
        point = self._block.point(self._index)
        neighbours = []
        for facet in self.facet_search.found:
            if facet.gate is not None:
                signs, across = self.facet_search.neighbour(facet, point, budget)
                neighbours.append(_region_with(self._part, signs, across, self._seconds))
        return tuple(neighbours)

    def __repr__(self) -> str:
        return f"<Region {self.label}>"


def region_at(net: Network, point: Any, box: Any = None, *, budget: float | None = DEFAULT_SECONDS) -> Region:
    """The region that holds a point. Nothing is enumerated, so any number of inputs will do.

    Its `inequalities` and `neighbours` are found on request, and raise `OutOfBudget` after `budget` seconds.

    >>> net = Network([([[1, 0], [0, 1], [-1, -1]], [0, 0, 1]), ([[1, 2, 3]], [0])])
    >>> region = region_at(net, [2, 3])
    >>> region.distance_squared, region.inequalities[0], region.neighbours
    (Fraction(4, 1), Inequality(normal=(1, 0), offset=0, gate=0), (<Region -+->, <Region +-->, <Region +++>))
    """
    Budget(budget)  # refuses a wrong one now
    part = Restriction(net, box)
    given = fractions(net.as_points([point] if np.isscalar(point) else point))
    if len(given) != 1:
        raise InputError(f"expected one point of {net.inputs} coordinates, not {len(given)} points")
    _check_inside(part, given[0])
    inner = fractions(net.inner_points(given))[0, part.free] if part.free else np.array([Fraction(1, 2)])
    signs = signs_at(part.net, inner[None])
    pattern = region_patterns(part.net, signs)
    suspects = (pattern == 0) & fed_gates(part.net, pattern)
    gate = first_wall(part.net, pattern[0], suspects[0])
    if gate >= 0:
        raise InputError(
            f"the point lies on the wall of {net.gate_name(gate)}, so in no region: move it a little"
        )
    return _region_with(part, signs[0], inner.copy, budget)


def _check_inside(part: Restriction, point: np.ndarray) -> None:
    clamp = part.source.domain()
    for j, (low, high) in enumerate(part.box.sides):
        if (low is not None and point[j] < low) or (high is not None and point[j] > high):
            raise InputError(f"input {j + 1} of the point is outside {Box(((low, high),))}")
        if low != high and point[j] in clamp.sides[j]:
            raise InputError(f"the point lies on the wall of the clamp of input {j + 1}: move it a little")


def _region_with(
    part: Restriction, signs: np.ndarray, point: Callable[[], np.ndarray], seconds: float | None
) -> Region:
    block = Listed(part.net, part.domain, signs[None], lambda _: point())
    return Region(part, block, 0, block.patterns()[0], seconds)


def _vectors(array: np.ndarray) -> tuple[Vector, ...]:
    return tuple(map(tuple, array.tolist()))
