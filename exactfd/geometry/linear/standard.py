"""Coordinates in which every side of a box is [-1, 1], [0, inf) or the whole line, and forms in them."""

import itertools
import sys
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.numbers import TINY, fractions, nearest_floats, over_common_denominator
from exactfd.core.passes.exact import homogeneous
from exactfd.core.passes.floats import ROUNDOFF
from exactfd.geometry.integers import quotients

_FIRST_STEP_BITS = 16  # off a side of the box; so small a step is within the margin of most witnesses
_SPARE_TERMS = 4  # roundings besides those of a sum


class HalfSpaces(NamedTuple):
    """Rows [a | b], for a u + b > 0. A row of `floats` is a positive multiple of the exact one, rounded."""

    integers: np.ndarray
    floats: np.ndarray

    @classmethod
    def of(cls, integers: np.ndarray) -> "HalfSpaces":
        """In floats, the sum of the sizes of each a is brought near 1."""
        shifts = [int(total).bit_length() for total in np.abs(integers[:, :-1]).sum(axis=1)]
        floats = [quotients(row, 1 << shift) for row, shift in zip(integers, shifts, strict=True)]
        return cls(integers, np.array(floats).reshape(integers.shape))

    def take(self, rows: np.ndarray | list[int], sides: np.ndarray | int = 1) -> "HalfSpaces":
        """Some of them, each turned round where its side is -1."""
        factors = np.array(sides)[..., None]
        return HalfSpaces(self.integers[rows] * factors.astype(object), self.floats[rows] * factors)

    def joined(self, other: "HalfSpaces") -> "HalfSpaces":
        return HalfSpaces(*map(np.concatenate, zip(self, other, strict=True)))

    def signs_at(self, point: np.ndarray) -> np.ndarray:
        """The certain sign of each row at an exact array."""
        u = np.append(nearest_floats(point), 1)
        with np.errstate(all="ignore"):
            values = self.floats @ u
            errors = (np.abs(self.floats) + TINY) @ (np.abs(u) + TINY) * sum_error(len(u))
            doubts = np.flatnonzero(~(np.abs(values) > errors + TINY * (1 + np.abs(u).sum())))
        signs = np.where(values > 0, 1, -1)
        if len(doubts):
            signs[doubts] = np.sign(self.integers[doubts] @ homogeneous(point[None])[0])
        return signs


def negative_on_box(rows: np.ndarray, errors: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Which rows, known up to these errors, are certainly negative all over a box in standard coordinates."""
    with np.errstate(all="ignore"):
        greatest = np.full(rows.shape, -np.inf)
        for slopes in (rows - errors, rows + errors):
            for ends in (np.append(low, 1), np.append(high, 1)):
                greatest = np.maximum(greatest, np.where(slopes == 0, 0, slopes * ends))
        return greatest.sum(axis=-1) < -np.abs(greatest).sum(axis=-1) * sum_error(rows.shape[-1]) - TINY


def sum_error(terms: int) -> float:
    """The error of a sum of so many rounded products, as a share of the sum of their sizes."""
    return (terms + _SPARE_TERMS) * ROUNDOFF


class StandardBox:
    """The input x_j is centres[j] + radii[j] u_j, with u between the floats `low` and `high`."""

    def __init__(self, domain: Box) -> None:
        count = len(domain.sides)
        self.low = np.full(count, -np.inf)
        self.high = np.full(count, np.inf)
        self.centres = np.full(count, Fraction(0))
        self.radii = np.full(count, Fraction(1))
        for j, (low, high) in enumerate(domain.sides):
            if low is not None and high is not None:
                self.low[j] = -1
                self.high[j] = 1
                self.centres[j] = (low + high) / 2
                self.radii[j] = (high - low) / 2
            elif low is not None or high is not None:
                self.low[j] = 0
                self.centres[j] = high if low is None else low
                self.radii[j] = Fraction(-1 if low is None else 1)
        self.middle = np.where(self.low == 0, 1.0, 0.0)
        numerators, self.denominator = over_common_denominator(np.array([self.centres, self.radii]))
        self._centres, self._radii = numerators

    def forms(self, rows: np.ndarray) -> np.ndarray:
        """Rows of integers in x, as rows in u that are `denominator` times too large."""
        constants = rows[:, :-1] @ self._centres + rows[:, -1] * self.denominator
        return np.column_stack([rows[:, :-1] * self._radii, constants])

    def steady_signs(self, half_spaces: HalfSpaces) -> np.ndarray:
        """The sign of each row that certainly keeps one all over the box, and otherwise 0."""
        rows = half_spaces.floats
        errors = np.abs(rows) * sum_error(1) + TINY * (rows != 0)
        positive, negative = negative_on_box(np.array([-rows, rows]), errors, self.low, self.high)
        return positive.astype(int) - negative

    def to_inputs(self, point: np.ndarray) -> np.ndarray:
        return self.centres + self.radii * fractions(point)

    def from_inputs(self, point: np.ndarray) -> np.ndarray:
        return (fractions(point) - self.centres) / self.radii

    def inside(self, point: np.ndarray, half_spaces: HalfSpaces) -> np.ndarray:
        """From a point of the closed box in all the half-spaces, one in them that is off the box's sides."""
        on_side = (point == self.low) | (point == self.high)
        if not on_side.any():
            return point
        for bits in itertools.count(_FIRST_STEP_BITS, _FIRST_STEP_BITS):
            in_floats = point.dtype != object and bits < sys.float_info.mant_dig
            moved = point.copy() if in_floats else fractions(point).copy()
            inward = np.where(point == self.low, 1, -1)[on_side]
            moved[on_side] += inward * (2.0**-bits if in_floats else Fraction(1, 1 << bits))
            if (half_spaces.signs_at(moved) > 0).all():
                break
        return moved
