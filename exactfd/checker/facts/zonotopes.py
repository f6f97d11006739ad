"""Bounds on pre-activations over a part of the domain, in int64 with every rounding accounted for.

A *part* gives a range for each of the coordinates (v, t), of the input anchor + step v / t. Up to one
positive factor, a layer's values and the constant 1 stay within e of F (1, u), for some u with entries in
[-1, 1]. Rows of F stay under 2^31 in size and rows of Q under 2^32, so nothing overflows.
"""

from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import check_shape, small_times, to_mask
from exactfd.checker.box import Box, Side
from exactfd.checker.circuit import Circuit
from exactfd.checker.numbers import Rationals

_VALUE_BITS = 30
_MATRIX_BITS = 31
_SLOPE_BITS = 20
_REMEMBERED = 16  # parts; many proofs start from the same faces
UNIT = 1 << _VALUE_BITS  # the coordinate 1


class Range(NamedTuple):
    centre: int
    radius: int


Part = tuple[Range, ...]


class Reach(NamedTuple):
    """A layer's z lies between min(low, 0) / denominator and max(high, 0) / denominator."""

    low: np.ndarray
    high: np.ndarray
    denominator: int

    def towards(self, unit: int, sign: int) -> int:
        """The numerator of a bound on |z| where z has this sign."""
        end = self.high[unit] if sign > 0 else -self.low[unit]
        return max(int(end), 0)


class Bounds(NamedTuple):
    """The gates that are positive throughout a part, those that are negative, and some layers' reach."""

    positive: int
    negative: int
    reach: dict[int, Reach]


class Zonotopes:
    def __init__(self, circuit: Circuit, domain: Box) -> None:
        self.circuit = circuit
        self.domain = domain
        self.propagate = lru_cache(_REMEMBERED)(self._propagate)
        self._rounded = cache(self._round)

    def faces(self) -> Iterator[Part]:
        """Parts that cover the domain. Scale (v, 1) down until each |v| is at most 1: one is 1, or t is."""
        whole = [*map(_whole_range, self.domain.sides), Range(UNIT // 2, UNIT // 2)]

        def face(coordinate: int, sign: int) -> Part:
            return (*whole[:coordinate], Range(sign * UNIT, 0), *whole[coordinate + 1 :])

        yield face(len(self.domain.sides), 1)
        for coordinate, side in enumerate(self.domain.sides):
            if side.low is None:
                yield face(coordinate, -1)
            if side.high is None:
                yield face(coordinate, 1)

    @cached_property
    def _first_matrix(self) -> np.ndarray:
        """The first layer's matrix, on (v, t)."""
        first = self.circuit.layers[0]
        matrix = first.matrix.array
        *weight_sums, bias_sum = (total or first.denominator for total in abs(matrix[:-1]).sum(axis=0))
        steps = []
        anchors = []
        for side, weight_sum in zip(self.domain.sides, weight_sums, strict=True):
            if side.is_bounded:
                steps.append((side.high - side.low) / 2)
                anchors.append((side.high + side.low) / 2)
            else:
                steps.append(fmpq(bias_sum, weight_sum))
                anchors.append(fmpq(side.low or side.high or 0))
        frame = Rationals.of([*steps, *anchors]).homogeneous()
        return np.column_stack([matrix[:, :-1] * frame[: len(steps)], matrix.dot(frame[len(steps) :])])

    def _round(self, depth: int) -> np.ndarray:
        """Q for one layer. A later one may be too large to write out."""
        matrix = self.circuit.layers[depth].matrix.array if depth else self._first_matrix
        return ((matrix << _MATRIX_BITS) // abs(matrix).sum(axis=1).max()).astype(np.int64)

    def _propagate(self, part: Part, depth: int) -> Bounds:
        positive = negative = 0
        reach = {}
        centres, radii = np.array(part).T
        check_shape(len(part), len(part) + 1)
        f = np.column_stack([centres, np.diag(radii)])
        e = np.zeros(len(part), np.int64)
        for number, layer in enumerate(self.circuit.layers[:depth]):
            f, e = _affine_step(self._rounded(number), f, e)
            if not layer.gated:
                continue
            spread = abs(f[:, 1:]).sum(axis=1) + e
            low = (f[:, 0] - spread)[: layer.gated]
            high = (f[:, 0] + spread)[: layer.gated]
            least_t = int(f[-1, 0] - spread[-1])
            if least_t > 0:
                reach[number] = Reach(low, high, least_t)
            positive |= to_mask(low > 0) << layer.gates.start
            negative |= to_mask(high < 0) << layer.gates.start
            f, e = _relu_step(f, e, low, high)
        return Bounds(positive, negative, reach)


def _whole_range(side: Side) -> Range:
    """[-1, 1], or the half of that which stays in a half-line."""
    if side.is_bounded or side.is_whole:
        return Range(0, UNIT)
    return Range(UNIT // 2 if side.high is None else -UNIT // 2, UNIT // 2)


def _affine_step(q: np.ndarray, f: np.ndarray, e: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = abs(f).sum(axis=1)
    used = sizes != 0
    e = abs(q) @ e + (sizes + e).sum()  # each entry of Q is out by less than 1
    f = small_times(q[:, used], f[used])
    greatest = int((abs(f).sum(axis=1) + e).max())
    shift = max(0, greatest.bit_length() - _VALUE_BITS)
    return f >> shift, (e >> shift) + f.shape[1] + 1


def _relu_step(
    f: np.ndarray, e: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where the sign is open, relu(z) lies between s z and s z + 2 half, and gets a column of its own."""
    columns = f.shape[1]
    off = np.flatnonzero(high < 0)
    f[off] = 0
    e[off] = 0
    units = np.flatnonzero((low <= 0) & (high >= 0))
    slopes = (high[units] << _SLOPE_BITS) // (high[units] - low[units])
    gap = np.maximum(-slopes * low[units], ((1 << _SLOPE_BITS) - slopes) * high[units])
    half = (gap >> _SLOPE_BITS + 1) + 1
    f[units] = slopes[:, None] * f[units] >> _SLOPE_BITS
    f[units, 0] += half
    e[units] = (slopes * e[units] >> _SLOPE_BITS) + columns + 1
    check_shape(len(f), columns + len(units))
    own_columns = np.zeros((len(f), len(units)), np.int64)
    own_columns[units, np.arange(len(units))] = half
    return np.hstack([f, own_columns]), e
