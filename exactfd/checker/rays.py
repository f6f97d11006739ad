"""The rays of the cones that one layer cuts, and their signs at each wall so far.

A *wall* is a facet of the domain or a gate, and the facets come first. The network is continuous, so the
signs at a ray are the same from every cone that has it. Most follow from enclosures of the layer's z, so a
ray's exact coordinates are worked out only when they are asked for.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactfd.checker.circuit import Circuit
from exactfd.checker.cones import to_bits
from exactfd.checker.enclosures import Enclosure


class Corners(NamedTuple):
    """Rays with their exact coordinates, and their signs at the walls before some layer."""

    coordinates: np.ndarray
    signs: np.ndarray


class Edges(NamedTuple):
    """Edge i lies in the cone parents[i]. On it the z of units[i] falls from the ray above to that below."""

    above: np.ndarray
    below: np.ndarray
    parents: np.ndarray
    units: np.ndarray

    def at(self, chosen: np.ndarray) -> "Edges":
        return Edges(*(part[chosen] for part in self))


class Rays:
    """For the last layer of a circuit. On the parent cone i, its (h, t) has the linear forms sources[i].

    Each array has a row for each ray, and room for more.
    """

    def __init__(self, circuit: Circuit, corners: Corners, sources: Any = None) -> None:
        self._circuit = circuit
        self._layer = circuit.layers[-1]
        self._sources = sources
        first_own = corners.signs.shape[1]
        self.own_walls = slice(first_own, first_own + self._layer.gated)
        self.gate_walls = slice(first_own - self._layer.gates.start, self.own_walls.stop)
        self._count = len(corners.signs)
        self._coordinates = corners.coordinates
        self._is_exact = np.ones(self._count, bool)
        self._edges = np.zeros((self._count, len(Edges._fields)), np.int64)  # the one that each was made on
        self._ray_on_edge: dict[int, int] = {}
        z = circuit.enclose_last_gates(corners.coordinates, corners.signs[:, self.gate_walls])
        self._centres = z.centre
        self._radii = z.radius
        self.signs = np.hstack([corners.signs, z.signs])
        self._settle(np.flatnonzero(~z.has_sure_sign.all(axis=1)))
        self.positive = to_bits(self.signs > 0)
        self.negative = to_bits(self.signs < 0)

    def on_edges(self, edges: Edges) -> np.ndarray:
        """Where the walls cross. In any cone, an edge is cut by the first gate that changes sign on it."""
        keys, examples, which = np.unique(
            edges.above << 31 | edges.below, return_index=True, return_inverse=True
        )
        numbers = np.array([self._ray_on_edge.get(key, -1) for key in keys.tolist()], np.int64)
        new = numbers < 0
        numbers[new] = self._add(edges.at(examples[new]))
        self._ray_on_edge.update(zip(keys[new].tolist(), numbers[new].tolist(), strict=True))
        return numbers[which]

    def _add(self, edges: Edges) -> np.ndarray:
        new = self._make_room(len(edges.above))
        self._edges[new] = np.column_stack(edges)
        above = Enclosure(self._centres[edges.above], self._radii[edges.above])
        below = Enclosure(self._centres[edges.below], self._radii[edges.below])
        z = above.crossing(below, edges.units)
        self._centres[new] = z.centre
        self._radii[new] = z.radius
        # A wall that does not change sign along an edge has that sign inside it.
        signs = np.sign(self.signs[edges.above] + self.signs[edges.below])
        changing = self.signs[edges.above, self.own_walls] * self.signs[edges.below, self.own_walls] < 0
        changing[np.arange(len(new)), edges.units] = False
        signs[:, self.own_walls][changing] = z.signs[changing]
        self.signs[new] = signs
        self._settle(new[(changing & ~z.has_sure_sign).any(axis=1)])
        self.positive[new] = to_bits(self.signs[new] > 0)
        self.negative[new] = to_bits(self.signs[new] < 0)
        return new

    def _make_room(self, count: int) -> np.ndarray:
        """Returns the numbers of so many more rays."""
        numbers = np.arange(self._count, self._count + count)
        self._count += count
        if self._count > len(self.signs):
            for name in _TABLES:
                table = getattr(self, name)
                spare = np.zeros((self._count, *table.shape[1:]), table.dtype)
                setattr(self, name, np.concatenate([table, spare]))
        return numbers

    def _settle(self, numbers: np.ndarray) -> None:
        """Find the signs at these rays in exact integers."""
        if len(numbers):
            self.signs[numbers, self.gate_walls] = self._circuit.exact_signs(self.coordinates(numbers))

    def corners(self, numbers: np.ndarray) -> Corners:
        return Corners(self.coordinates(numbers), self.signs[numbers])

    def coordinates(self, numbers: np.ndarray) -> np.ndarray:
        missing = self._not_yet_exact(numbers)
        if not len(missing):
            return self._coordinates[numbers]
        edges = Edges(*self._edges[missing].T)
        forms = self._forms(edges.parents, edges.units)
        while not self._is_exact[missing].all():
            ready = self._is_exact[edges.above] & self._is_exact[edges.below] & ~self._is_exact[missing]
            a = self._coordinates[edges.above[ready]]
            b = self._coordinates[edges.below[ready]]
            crossings = _values(forms[ready], a) * b - _values(forms[ready], b) * a
            divisors = np.array([math.gcd(*ray) for ray in crossings.tolist()], object)
            self._coordinates[missing[ready]] = crossings // divisors[:, None]
            self._is_exact[missing[ready]] = True
        return self._coordinates[numbers]

    def _not_yet_exact(self, numbers: np.ndarray) -> np.ndarray:
        """Among these rays, the ends of the edges that they were made on, and so on."""
        seen = self._is_exact.copy()
        while len(numbers := numbers[~seen[numbers]]):
            seen[numbers] = True
            numbers = np.unique(self._edges[numbers, :2])
        return np.flatnonzero(seen & ~self._is_exact)

    def _forms(self, parents: np.ndarray, units: np.ndarray) -> np.ndarray:
        """The z of each unit on its parent, as a form in (x, t)."""
        distinct, which = np.unique(parents * self._layer.width + units, return_inverse=True)
        parents, units = np.divmod(distinct, self._layer.width)
        return (self._layer.matrix.array[units, None] @ self._sources[parents])[which, 0]


_TABLES = ("signs", "positive", "negative", "_centres", "_radii", "_edges", "_coordinates", "_is_exact")


def _values(forms: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Of each form at its ray, as a column."""
    return (forms[:, None] @ rays[:, :, None])[:, 0]
