"""Every region, by cutting the domain's cone in (x, t) along one wall after another (double description).

A *cell* is the sum of its lines and its extreme rays. A cell is cut only where a form takes both signs on
it, so every cell has an interior, and the cells always cover the domain.
"""

import math
from collections.abc import Iterator
from operator import mul
from typing import Any

import numpy as np

from exactfd.checker.algebra import from_mask, to_mask, zeros
from exactfd.checker.network import Box, Network
from exactfd.checker.reading import need

Vector = tuple[int, ...]
Cell = tuple[list[Vector], dict[Vector, int], int]
"""The lines; for each ray a bit for each cut that it lies on; and the number of cuts."""

MAX_RAYS = 1 << 16  # of one cell, among which every pair is tried
_REMEMBERED = 1 << 18  # rays, which neighbouring cells share


def regions(net: Network, box: Box) -> Iterator[tuple[np.ndarray, Cell]]:
    """The signs and the closure of each region that meets the interior of a box in inner coordinates."""
    units = zeros(net.inputs + 1, net.inputs + 1, 0)
    np.fill_diagonal(units, 1)
    cell = _cut((list(map(tuple, units)), {}, 0), units[-1])[0]
    for i, side in enumerate(box):
        for half, end in enumerate(side):
            if end is not None:
                cell = _cut(cell, units[i] * int(end.q) - units[-1] * int(end.p))[half]
    # The network is continuous, so a layer's signs at a ray are the same from each cell that has the ray.
    known: list[dict[Vector, tuple[int, int]]] = [{} for _ in net.layers]
    stack = [_layer(net, 0, net.layers[0].matrix, cell, 0, 0, known[0])]
    while stack:
        cell, positive, negative, forms = next(stack[-1], (cell, -1, -1, None))
        if positive < 0:
            stack.pop()
        elif forms is not None:
            stack.append(_layer(net, len(stack), forms, cell, positive, negative, known[len(stack)]))
        else:
            yield from_mask(positive, net.gates).view(np.int8) - from_mask(negative, net.gates), cell


def _layer(
    net: Network, depth: int, forms: np.ndarray, cell: Cell, before: int, below: int, known: dict[Vector, Any]
) -> Iterator[tuple[Cell, int, int, Any]]:
    """The parts of a cell, where the layer's (z, t) is `forms`, on which its gates keep their signs.

    With each come the positive and the negative gates so far, and the forms of the next layer if it matters.
    """
    layer, cells, following, previous = net.layers[depth], [cell], None, 0
    if layer.gates.stop < net.gates:
        matrix = net.layers[depth + 1].matrix
        following = matrix[:, -1:].dot(forms[-1:]) if layer.relu else matrix.dot(forms)
    gated = forms[: layer.width * layer.relu]
    while cells:
        lines, rays, _ = cell = cells.pop()
        positive = negative = 0
        for ray in [*rays, *lines, *(tuple(-x for x in line) for line in lines)] if lines else rays:
            if (signs := known.get(ray)) is None:
                z = gated.dot(np.array(ray, dtype=object))
                if len(known) > _REMEMBERED:
                    known.clear()
                signs = known[ray] = to_mask(z > 0), to_mask(z < 0)
            positive, negative = positive | signs[0], negative | signs[1]
        if both := positive & negative:
            cells += _cut(cell, forms[(both & -both).bit_length() - 1].tolist())
            continue
        while following is not None and (changed := positive ^ previous):
            u = changed.bit_length() - 1
            following = following + matrix[:, u, None] * (forms[u] if positive >> u & 1 else -forms[u])
            previous ^= 1 << u
        yield cell, before | positive << layer.gates.start, below | negative << layer.gates.start, following


def _cut(cell: Cell, form: Any) -> tuple[Cell, Cell]:
    """The parts where a form that takes both signs on the cell is at least 0 and at most 0."""
    lines, rays, cuts = cell
    bit = 1 << cuts
    for line in lines:
        if slope := _dot(form, line):
            up, down = (tuple(sign * x for x in line) for sign in ((1, -1) if slope > 0 else (-1, 1)))
            rest = [_combine(abs(slope), v, _dot(form, v), up) for v in lines if v is not line]
            wall = {_combine(abs(slope), v, _dot(form, v), up): on | bit for v, on in rays.items()}
            return (rest, wall | {up: bit - 1}, cuts + 1), (rest, wall | {down: bit - 1}, cuts + 1)
    values = [(sum(map(mul, form, ray)), ray, on) for ray, on in rays.items()]
    above, below = [v for v in values if v[0] > 0], [v for v in values if v[0] < 0]
    wall = {ray: on | bit for value, ray, on in values if not value}
    least, ons = len(form) - len(lines) - 2, list(rays.values())
    for a, p, on_p in above:
        for b, q, on_q in below:
            # Two rays span an edge just if no third lies on all the cuts that they share.
            shared = on_p & on_q
            if shared.bit_count() >= least and [on & shared for on in ons].count(shared) == 2:
                wall[_combine(a, q, b, p)] = shared | bit
    need(len(rays) + len(wall) <= MAX_RAYS, "a cell has more vertices than the limit")
    first, second = ({ray: on for _, ray, on in side} | wall for side in (above, below))
    return (lines, first, cuts + 1), (lines, second, cuts + 1)


def _dot(form: Any, vector: Vector) -> int:
    return sum(map(mul, form, vector))


def _combine(a: int, u: Vector, b: int, v: Vector) -> Vector:
    """a u - b v, in lowest terms."""
    entries = [a * x - b * y for x, y in zip(u, v, strict=True)]
    divisor = math.gcd(*entries)
    return tuple([entry // divisor for entry in entries])
