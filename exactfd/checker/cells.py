"""Every cell, by cutting the domain's cone in (x, t) along one wall after another.

A cone is cut only where a gate takes both signs on it, so each cell has an interior, and the cells cover the
domain. Those of one region may be several.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactfd.checker.algebra import unit_vectors
from exactfd.checker.box import Box
from exactfd.checker.circuit import Circuit
from exactfd.checker.cones import Cones, to_flags
from exactfd.checker.layers import Layer
from exactfd.checker.orthants import MAX_RAYS, Orthants
from exactfd.checker.rays import Corners, Edges, Rays
from exactfd.checker.reading import need

_VALUES_AT_ONCE = 1 << 21  # the rays of the cones that are cut together, times the width of a layer


class Cells(NamedTuple):
    """Cones in the inputs that matter, and the gates that are positive, and negative, somewhere on each."""

    cones: Cones
    rays: Rays
    positive: np.ndarray
    negative: np.ndarray

    @property
    def signs(self) -> np.ndarray:
        return self.positive.view(np.int8) - self.negative.view(np.int8)


@dataclass(frozen=True, eq=False)
class _Outputs:
    """A layer's outputs on some cones, as linear forms in (x, t). They are worked out on request."""

    layer: Layer
    sources: np.ndarray  # for each parent
    parents: np.ndarray
    on: np.ndarray

    def __getitem__(self, cones: np.ndarray) -> np.ndarray:
        parents, which = np.unique(self.parents[cones], return_inverse=True)
        by_coordinate = self.sources[parents].swapaxes(1, 2).reshape(-1, self.layer.fan_in + 1)
        z = self.layer.matrix.apply(by_coordinate).reshape(len(parents), -1, self.layer.width + 1)
        outputs = z.swapaxes(1, 2)[which]
        outputs[:, : self.layer.gated][~self.on[cones]] = 0
        return outputs


class _Batch(NamedTuple):
    """Cones cut by all layers before `depth`. On cone i, that layer's (h, t) has the forms sources[i]."""

    depth: int
    cones: Cones
    corners: Corners
    sources: np.ndarray | _Outputs


def cells(circuit: Circuit, domain: Box, coarse: bool = False) -> Iterator[Cells]:
    """*Coarse* cells are not cut by the last layer that has gates, so those may take both signs on one."""
    orthants = Orthants(circuit, domain)
    size = orthants.circuit.inputs + 1
    identity = unit_vectors(range(size), size)
    for cones in orthants.groups():
        first = _Batch(0, cones, orthants.corners, np.broadcast_to(identity, (cones.number, size, size)))
        stack = [_through_layer(orthants.circuit, first, coarse)]
        while stack:
            result = next(stack[-1], None)
            if result is None:
                stack.pop()
            elif isinstance(result, Cells):
                yield result
            else:
                stack.append(_through_layer(orthants.circuit, result, coarse))


def _through_layer(circuit: Circuit, batch: _Batch, coarse: bool) -> Iterator[Cells | _Batch]:
    """Cells if no gate is to come, and else batches for the next layer."""
    layer = circuit.layers[batch.depth]
    whole = batch.cones._replace(parents=np.arange(batch.cones.number))
    limit = _VALUES_AT_ONCE // max(other.width for other in circuit.layers)
    if layer.gates.stop == circuit.gates:
        rays = Rays(circuit.up_to(batch.depth), batch.corners, batch.sources)
        for cones in [whole] if coarse else _parts(whole, rays, circuit.inputs + 1, limit):
            yield _with_signs(cones, rays)
        return
    sources = batch.sources[whole.parents]
    rays = Rays(circuit.up_to(batch.depth), batch.corners, sources)
    for cones in _parts(whole, rays, circuit.inputs + 1, limit):
        outputs = _Outputs(layer, sources, cones.parents, _with_signs(cones, rays).positive[:, layer.gates])
        used, members = np.unique(cones.members, return_inverse=True)
        yield _Batch(batch.depth + 1, cones._replace(members=members), rays.corners(used), outputs)


def _with_signs(cones: Cones, rays: Rays) -> Cells:
    positive = to_flags(cones.union(rays.positive))[:, rays.gate_walls]
    negative = to_flags(cones.union(rays.negative))[:, rays.gate_walls]
    return Cells(cones, rays, positive, negative)


def _parts(whole: Cones, rays: Rays, dimension: int, limit: int) -> Iterator[Cones]:
    """The parts on which the layer's gates keep their signs, in groups of about `limit` members."""
    pending = [whole]
    done = []
    while pending:
        cones = pending.pop()
        if len(cones.members) > limit and cones.number > 1:
            first_half = np.arange(cones.number) < cones.number // 2
            pending += [cones.where(first_half), cones.where(~first_half)]
            continue
        positive = cones.union(rays.positive)
        negative = cones.union(rays.negative)
        crossed = (positive & negative).any(axis=1)
        done.append(cones.where(~crossed))
        if crossed.any():
            pending.append(_cut(cones.where(crossed), positive[crossed], negative[crossed], rays, dimension))
        if not pending or sum(len(part.members) for part in done) > limit:
            yield Cones.joined(done)
            done = []


def _cut(cones: Cones, positive: np.ndarray, negative: np.ndarray, rays: Rays, dimension: int) -> Cones:
    """Cut each cone along the first wall that is both positive and negative on it."""
    need(cones.sizes.max() <= MAX_RAYS, "a cell has more vertices than the limit")
    owners = cones.owners
    walls = to_flags(positive & negative).argmax(axis=1)
    sides = rays.signs[cones.members, walls[owners]]
    bounding = positive ^ negative
    tight = bounding[owners] & ~(rays.positive[cones.members] | rays.negative[cones.members])
    above, below = cones.edges(tight, sides, dimension)
    cut = owners[above]
    units = walls[cut] - rays.own_walls.start
    new_rays = rays.on_edges(Edges(cones.members[above], cones.members[below], cones.parents[cut], units))
    return cones.cut(sides, new_rays, cut)
