"""Every region, by cutting the domain's cone in (x, t) along one wall after another (double description).

A *cell* is the sum of its lines and its extreme rays. A cell is cut only where a form takes both signs on
it, so every cell has an interior, and the cells always cover the domain.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from operator import mul
from typing import Any

import numpy as np
from flint import fmpz, fmpz_mat

from exactfd.checker.algebra import from_mask, zeros
from exactfd.checker.network import Box, Layer, Network
from exactfd.checker.reading import need

Vector = tuple[int, ...]
Cell = tuple[list[Vector], dict[Vector, int], int]
"""The lines; for each ray, a bit for each cut that it lies on; and the number of cuts."""

MAX_RAYS = 1 << 16  # of one cell, among which every pair is tried
_REMEMBERED = 1 << 14  # rays, which neighbouring cells share
_ZERO = fmpz(0)


def regions(net: Network, box: Box) -> Iterator[tuple[np.ndarray, Cell]]:
    """The signs and the closure of each region that meets the interior of a box in inner coordinates."""
    kept = _inputs_that_matter(net.layers[0].matrix, box)
    units = zeros(len(kept) + 1, len(kept) + 1, 0)
    np.fill_diagonal(units, 1)
    cell = _cut((list(map(tuple, units)), {}, 0), units[-1])[0]
    for i, side in enumerate(box[k] for k in kept):
        for half, end in enumerate(side):
            if end is not None:
                cell = _cut(cell, units[i] * int(end.q) - units[-1] * int(end.p))[half]
    pairs = zip(net.layers, [*net.layers[1:], None], strict=True)
    stages = [_Stage(layer, after if layer.gates.stop < net.gates else None) for layer, after in pairs]
    stack = [stages[0].parts(cell, 0, 0, fmpz_mat(net.layers[0].matrix[:, [*kept, -1]].tolist()))]
    while stack:
        if (part := next(stack[-1], None)) is None:
            stack.pop()
        elif part[-1] is not None:
            stack.append(stages[len(stack)].parts(*part))
        else:
            yield from_mask(part[1], net.gates).view(np.int8) - from_mask(part[2], net.gates), part[0]


def _inputs_that_matter(matrix: np.ndarray, box: Box) -> list[int]:
    """An unbounded input can be held at 0 if its column is a combination of other unbounded inputs'."""
    free = [i for i, (low, high) in enumerate(box) if low is None and high is None]
    echelon, _, rank = fmpz_mat(len(matrix), len(free), matrix[:, free].ravel().tolist()).rref()
    pivots = {next(i for i, x in zip(free, row, strict=True) if x) for row in echelon.tolist()[:rank]}
    return sorted({*range(len(box))} - {*free} | pivots) or [0]


class _Stage:
    """A layer. If a gate is still to come, `after` is the next matrix, with 0 for the gates not in `on`."""

    def __init__(self, layer: Layer, after: Layer | None) -> None:
        self.start, self.bits = layer.gates.start, [1 << u for u in range(layer.width * layer.relu)]
        self.after: Any = None if after is None else fmpz_mat(after.matrix.tolist())
        self.columns, self.on = [] if after is None else after.matrix.T.tolist(), sum(self.bits)
        # The network is continuous, so the signs at a ray are the same from each cell that has the ray.
        self.known: dict[Vector, tuple[int, int]] = {}

    def parts(self, cell: Cell, before: int, below: int, forms: fmpz_mat) -> Iterator[tuple[Any, ...]]:
        """The parts of a cell, where the layer's (z, t) is `forms`, on which its gates keep their signs.

        With each come the masks of the positive and of the negative gates so far, and the next layer's forms.
        """
        cells = [cell]
        while cells:
            lines, rays, _ = cell = cells.pop()
            positive = negative = 0
            for ray in [*rays, *lines, *(tuple(-x for x in line) for line in lines)] if lines else rays:
                up, down = self.known.get(ray) or self._signs(forms, ray)
                positive, negative = positive | up, negative | down
            if both := positive & negative:
                u = (both & -both).bit_length() - 1
                cells += _cut(cell, [int(forms[u, i]) for i in range(forms.ncols())])
            else:
                following = None if self.after is None else self._gated(positive) * forms
                yield cell, before | positive << self.start, below | negative << self.start, following

    def _gated(self, on: int) -> fmpz_mat:
        while on != self.on:
            u = (on ^ self.on).bit_length() - 1
            self.on ^= 1 << u
            for w, weight in enumerate(self.columns[u]):
                self.after[w, u] = weight if on >> u & 1 else 0
        return self.after

    def _signs(self, forms: fmpz_mat, ray: Vector) -> tuple[int, int]:
        if len(self.known) > _REMEMBERED:
            self.known.clear()
        up = down = 0
        for bit, z in zip(self.bits, (forms * fmpz_mat(len(ray), 1, ray)).entries(), strict=False):
            if z > _ZERO:
                up |= bit
            elif z:
                down |= bit
        return self.known.setdefault(ray, (up, down))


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
    values = [(_dot(form, ray), ray, on) for ray, on in rays.items()]
    above, below = [v for v in values if v[0] > 0], [v for v in values if v[0] < 0]
    wall = {ray: on | bit for value, ray, on in values if not value}
    least, ons = len(form) - len(lines) - 2, list(rays.values())
    for a, p, on_p in above:
        simple = on_p.bit_count() == least + 1  # then its cuts are independent, and any `least` give an edge
        for b, q, on_q in [v for v in below if (on_p & v[2]).bit_count() >= least]:
            # Two rays span an edge just if no third lies on all the cuts that they share.
            shared = on_p & on_q
            if simple or [on & shared for on in ons].count(shared) == 2:
                wall[_combine(a, q, b, p)] = shared | bit
    need(len(rays) + len(wall) <= MAX_RAYS, "a cell has more vertices than the limit")
    first, second = ({ray: on for _, ray, on in side} | wall for side in (above, below))
    return (lines, first, cuts + 1), (lines, second, cuts + 1)


def _dot(form: Any, vector: Vector) -> int:
    return sum(map(mul, form, vector))


@lru_cache(_REMEMBERED)
def _combine(a: int, u: Vector, b: int, v: Vector) -> Vector:
    """a u - b v, in lowest terms."""
    entries = [a * x - b * y for x, y in zip(u, v, strict=True)]
    divisor = math.gcd(*entries)
    return tuple([entry // divisor for entry in entries])
