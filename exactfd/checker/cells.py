"""Every cell, by cutting the domain's cone in (x, t) along one wall after another.

A cone is cut only where a gate takes both signs on it, so each cell has an interior, and the cells cover the
domain. Those of one region may be several.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactfd.checker.algebra import unit_vectors
from exactfd.checker.box import Box
from exactfd.checker.circuit import Circuit
from exactfd.checker.cones import Cones, Rays, to_bits, to_flags
from exactfd.checker.orthants import MAX_RAYS, Orthants
from exactfd.checker.reading import need

_VALUES_AT_ONCE = 1 << 21  # the rays of the cones that are cut together, times the width of a layer


class Cells(NamedTuple):
    """The signs of the gates on some cells, and their closures, in the inputs that matter."""

    signs: np.ndarray
    cones: Cones
    rays: Rays


class _Batch(NamedTuple):
    """Cones cut by all layers before `depth`. On cone i, that layer's (h, t) has the forms sources[i]."""

    depth: int
    cones: Cones
    rays: Rays
    sources: np.ndarray


class _Edges(NamedTuple):
    """Edge i lies in the cone parents[i]. On it the z of units[i] falls from the ray above to that below."""

    above: np.ndarray
    below: np.ndarray
    parents: np.ndarray
    units: np.ndarray


def cells(circuit: Circuit, domain: Box) -> Iterator[Cells]:
    orthants = Orthants(circuit, domain)
    return _cells(orthants.circuit, orthants)


def coarse_cells(circuit: Circuit, domain: Box) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For the cells before the last gated layer: the gates that are on somewhere, and those off somewhere.

    That layer is linear on each of them, so their rays tell.
    """
    orthants = Orthants(circuit, domain)
    body = orthants.circuit.up_to(len(circuit.gated_layers) - 2)
    for _, cones, rays in _cells(body, orthants):
        used, members = np.unique(cones.members, return_inverse=True)
        cones = cones._replace(members=members)
        signs = orthants.circuit.signs(rays.coordinates[used], known=rays.signs[used, orthants.facets :])
        positive = to_flags(cones.union(to_bits(signs > 0)))[:, : circuit.gates]
        negative = to_flags(cones.union(to_bits(signs < 0)))[:, : circuit.gates]
        yield positive, negative | ~positive


def _cells(circuit: Circuit, orthants: Orthants) -> Iterator[Cells]:
    size = circuit.inputs + 1
    identity = unit_vectors(range(size), size)
    for cones in orthants.groups():
        sources = np.broadcast_to(identity, (cones.number, size, size))
        stack = [_Cutter(circuit, _Batch(0, cones, orthants.rays, sources)).results()]
        while stack:
            result = next(stack[-1], None)
            if result is None:
                stack.pop()
            elif isinstance(result, Cells):
                yield result
            else:
                stack.append(_Cutter(circuit, result).results())


class _Cutter:
    """Cuts a batch along the walls of its layer. On each of its cones, all the walls so far are linear."""

    def __init__(self, circuit: Circuit, batch: _Batch) -> None:
        self.circuit = circuit
        self.depth = batch.depth
        self.layer = circuit.layers[batch.depth]
        self.sources = batch.sources
        used, members = np.unique(batch.cones.members, return_inverse=True)
        self.whole = Cones(batch.cones.sizes, members, np.arange(batch.cones.number))
        self.first_wall = batch.rays.signs.shape[1]
        self.own_walls = slice(self.first_wall, self.first_wall + self.layer.gated)
        self.facets = self.first_wall - self.layer.gates.start
        coordinates = batch.rays.coordinates[used]
        at_facets, at_gates = np.hsplit(batch.rays.signs[used], [self.facets])
        at_gates = circuit.up_to(batch.depth).signs(coordinates, known=at_gates)
        self.rays = Rays(coordinates, np.hstack([at_facets, at_gates]))
        self.ray_on_edge: dict[int, int] = {}
        self.forms = np.zeros((self.whole.number, self.layer.gated, circuit.inputs + 1), object)
        self.has_form = np.zeros(self.forms.shape[:2], bool)

    def results(self) -> Iterator[Cells | _Batch]:
        """Cells if no gate is to come, and else batches for the next layer."""
        limit = _VALUES_AT_ONCE // max(layer.width for layer in self.circuit.layers)
        pending = [self.whole]
        done = []
        while pending:
            cones = pending.pop()
            if len(cones.members) > limit and cones.number > 1:
                first_half = np.arange(cones.number) < cones.number // 2
                pending += [cones.where(first_half), cones.where(~first_half)]
                continue
            positive = cones.union(self.rays.positive)
            negative = cones.union(self.rays.negative)
            crossing = to_flags(positive & negative)[:, self.own_walls]
            crossed = crossing.any(axis=1)
            done.append(cones.where(~crossed))
            if crossed.any():
                first_crossing = crossing[crossed].argmax(axis=1)
                pending.append(
                    self._cut(cones.where(crossed), first_crossing, (positive ^ negative)[crossed])
                )
            if not pending or sum(len(part.members) for part in done) > limit:
                yield self._result(Cones.joined(done))
                done = []

    def _cut(self, cones: Cones, units: np.ndarray, bounding: np.ndarray) -> Cones:
        """Cut cone i along the wall of units[i]. Each of the walls bounding[i] keeps one sign on it."""
        need(cones.sizes.max() <= MAX_RAYS, "a cell has more vertices than the limit")
        owners = cones.owners
        sides = self.rays.signs[cones.members, self.first_wall + units[owners]]
        tight = bounding[owners] & ~(self.rays.positive[cones.members] | self.rays.negative[cones.members])
        first, second = cones.edges(tight, sides, self.circuit.inputs + 1)
        cut = owners[first]
        edges = _Edges(cones.members[first], cones.members[second], cones.parents[cut], units[cut])
        return cones.cut(sides, self._rays_on(edges), cut)

    def _rays_on(self, edges: _Edges) -> np.ndarray:
        """Each cone around an edge is cut by the first gate that changes sign on it, at one ray."""
        keys, examples, which = np.unique(
            edges.above << 31 | edges.below, return_index=True, return_inverse=True
        )
        numbers = np.array([self.ray_on_edge.get(key, -1) for key in keys.tolist()], int)
        new = numbers < 0
        if new.any():
            numbers[new] = self.rays.add(self._crossings(_Edges(*(part[examples[new]] for part in edges))))
            self.ray_on_edge.update(zip(keys[new].tolist(), numbers[new].tolist(), strict=True))
        return numbers[which]

    def _crossings(self, edges: _Edges) -> Rays:
        a = self.rays.coordinates[edges.above]
        b = self.rays.coordinates[edges.below]
        forms = self._forms(edges.parents, edges.units)
        coordinates = _dots(forms, a)[:, None] * b - _dots(forms, b)[:, None] * a
        coordinates //= np.array([math.gcd(*ray) for ray in coordinates.tolist()], object)[:, None]
        # A wall that does not change sign along an edge has that sign inside it.
        at_a = self.rays.signs[edges.above]
        at_b = self.rays.signs[edges.below]
        signs = np.sign(at_a + at_b)
        changing = (at_a * at_b < 0)[:, self.own_walls]
        changing[np.arange(len(signs)), edges.units] = False
        rays, units = np.nonzero(changing)
        values = _dots(self._forms(edges.parents[rays], units), coordinates[rays])
        signs[rays, self.first_wall + units] = np.sign(values)
        return Rays(coordinates, signs)

    def _forms(self, parents: np.ndarray, units: np.ndarray) -> np.ndarray:
        """The z of each unit on its parent, as a form in (x, t). Most are never asked for."""
        missing = np.unique((parents * self.layer.gated + units)[~self.has_form[parents, units]])
        parent, unit = np.divmod(missing, self.layer.gated)
        self.forms[parent, unit] = (self.layer.matrix.array[unit, None] @ self.sources[parent])[:, 0]
        self.has_form[parent, unit] = True
        return self.forms[parents, units]

    def _result(self, cones: Cones) -> Cells | _Batch:
        positive = to_flags(cones.union(self.rays.positive))
        if self.layer.gates.stop == self.circuit.gates:
            negative = to_flags(cones.union(self.rays.negative))
            signs = positive.view(np.int8) - negative.view(np.int8)
            return Cells(signs[:, self.facets : self.own_walls.stop], cones, self.rays)
        parents, which = np.unique(cones.parents, return_inverse=True)
        by_coordinate = self.sources[parents].swapaxes(1, 2).reshape(-1, self.layer.fan_in + 1)
        z = self.layer.matrix.apply(by_coordinate).reshape(len(parents), -1, self.layer.width + 1)
        outputs = z.swapaxes(1, 2)[which]
        outputs[:, : self.layer.gated][~positive[:, self.own_walls]] = 0
        return _Batch(self.depth + 1, cones, self.rays, outputs)


def _dots(forms: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (forms[:, None] @ vectors[:, :, None])[:, 0, 0]
