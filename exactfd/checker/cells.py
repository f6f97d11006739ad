"""Every cell, by cutting the domain's cone in (x, t) along one wall after another.

A cone is cut only where a form takes both signs on it, so each cell has an interior, and the cells cover the
domain. A region is a cell, or the union of those that differ only in matches between losers.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz, fmpz_mat

from exactfd.checker.algebra import from_mask, unit_vectors
from exactfd.checker.box import Box, Side
from exactfd.checker.circuit import Circuit
from exactfd.checker.cones import REMEMBERED, Cone, Ray
from exactfd.checker.layers import Layer

_ZERO = fmpz(0)


class _Part(NamedTuple):
    """A cone, the masks of the gates so far that are positive and negative on it, and the next (z, t)."""

    cone: Cone
    positive: int
    negative: int
    forms: Any


def cells(circuit: Circuit, domain: Box) -> Iterator[tuple[np.ndarray, Cone]]:
    """The signs and the closure of each cell."""
    first = circuit.layers[0].matrix.array
    sides = domain.sides
    kept = _inputs_that_matter(first, sides)
    whole = _Part(_cone_over([sides[i] for i in kept]), 0, 0, fmpz_mat(first[:, [*kept, -1]].tolist()))
    layers = circuit.gated_layers
    cutters = [_Cutter(layer, after) for layer, after in zip(layers, [*layers[1:], None], strict=False)]
    stack = [iter([whole])]
    while stack:
        part = next(stack[-1], None)
        if part is None:
            stack.pop()
        elif len(stack) <= len(cutters):
            stack.append(cutters[len(stack) - 1].parts(part))
        else:
            positive = from_mask(part.positive, circuit.gates).view(np.int8)
            yield positive - from_mask(part.negative, circuit.gates), part.cone


def _inputs_that_matter(matrix: np.ndarray, sides: list[Side]) -> list[int]:
    """An unbounded input can be held at 0 if its column is a combination of other unbounded inputs'."""
    unbounded = [i for i, side in enumerate(sides) if side.is_whole]
    echelon, _, rank = fmpz_mat(len(matrix), len(unbounded), matrix[:, unbounded].ravel().tolist()).rref()
    pivots = {unbounded[np.flatnonzero(row)[0]] for row in echelon.tolist()[:rank]}
    return [i for i, side in enumerate(sides) if i in pivots or not side.is_whole]


def _cone_over(sides: list[Side]) -> Cone:
    *axes, t = units = unit_vectors(range(len(sides) + 1), len(sides) + 1)
    cone, _ = Cone([tuple(unit) for unit in units], {}, 0).cut(t)
    for axis, (low, high) in zip(axes, sides, strict=True):
        if low is not None:
            cone, _ = cone.cut(axis * int(low.q) - t * int(low.p))
        if high is not None:
            _, cone = cone.cut(axis * int(high.q) - t * int(high.p))
    return cone


class _Cutter:
    """Cuts along the walls of one layer. `after` is the next layer, if a gate is still to come."""

    def __init__(self, layer: Layer, after: Layer | None) -> None:
        self.first_gate = layer.gates.start
        self.bits = [1 << unit for unit in range(layer.gated)]
        # The next matrix has zeros in the columns of the gates that are not in `on`.
        self.on = sum(self.bits)
        self.next_matrix = None if after is None else fmpz_mat(after.matrix.array.tolist())
        self.next_columns = [] if after is None else after.matrix.array.T.tolist()
        # The network is continuous, so the signs at a ray are the same from each cell that has the ray.
        self.signs_at: dict[Ray, tuple[int, int]] = {}

    def parts(self, whole: _Part) -> Iterator[_Part]:
        """The parts of a cone on which the layer's gates keep their signs."""
        cones = [whole.cone]
        while cones:
            cone = cones.pop()
            positive = negative = 0
            for ray in cone.generators():
                up, down = self.signs_at.get(ray) or self._signs(whole.forms, ray)
                positive |= up
                negative |= down
            if both := positive & negative:
                unit = (both & -both).bit_length() - 1
                cones += cone.cut([int(whole.forms[unit, i]) for i in range(whole.forms.ncols())])
                continue
            yield _Part(
                cone,
                whole.positive | positive << self.first_gate,
                whole.negative | negative << self.first_gate,
                self._next_forms(whole.forms, positive),
            )

    def _signs(self, forms: fmpz_mat, ray: Ray) -> tuple[int, int]:
        if len(self.signs_at) > REMEMBERED:
            self.signs_at.clear()
        up = down = 0
        values = (forms * fmpz_mat(len(ray), 1, ray)).entries()
        for bit, z in zip(self.bits, values, strict=False):
            if z > _ZERO:
                up |= bit
            elif z:
                down |= bit
        self.signs_at[ray] = up, down
        return up, down

    def _next_forms(self, forms: fmpz_mat, on: int) -> Any:
        if self.next_matrix is None:
            return None
        while on != self.on:
            unit = (on ^ self.on).bit_length() - 1
            self.on ^= 1 << unit
            for row, weight in enumerate(self.next_columns[unit]):
                self.next_matrix[row, unit] = weight if on >> unit & 1 else 0
        return self.next_matrix * forms
