"""Values known to about 60 bits, in int64. They settle most signs long before exact integers would.

Up to one positive factor for each row, a value is within `radius` of `centre`. The radius is 0 only for a
value that is exactly 0, and |centre| + radius is at most 2^60.
"""

from typing import NamedTuple

import numpy as np

from exactfd.checker.matrices import Matrix

_BITS = 60
_HALF = 30  # a centre is multiplied in two halves
_NORM_BITS = 29  # a matrix is scaled so that its rows sum to at most 2^29 in size
_COARSE = 15  # an error is multiplied by so many leading bits of a value
_POWERS = 1 << np.arange(63, dtype=np.int64)


class Enclosure(NamedTuple):
    centre: np.ndarray
    radius: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Enclosure":
        """Of rows of Python integers."""
        lengths = np.array([largest.bit_length() for largest in abs(rows).max(axis=1)], object)
        centre = (rows << _BITS - 1 >> lengths[:, None]).astype(np.int64)
        return cls(centre, (rows != 0).astype(np.int64))

    @property
    def signs(self) -> np.ndarray:
        return np.sign(self.centre).astype(np.int8)

    @property
    def has_sure_sign(self) -> np.ndarray:
        return (abs(self.centre) > self.radius) | (self.radius == 0)

    def first(self, count: int) -> "Enclosure":
        """A view of so many values of each row."""
        return Enclosure(self.centre[:, :count], self.radius[:, :count])

    def keep(self, chosen: np.ndarray) -> None:
        """Put 0 for all other values."""
        self.centre[:] *= chosen
        self.radius[:] *= chosen

    def crossing(self, other: "Enclosure", columns: np.ndarray) -> "Enclosure":
        """For rows a of this and b of another, and a column u of each with a_u > 0 > b_u: a_u b - b_u a."""
        places = np.arange(len(columns)), columns
        centres = np.column_stack([self.centre[places], -other.centre[places]])
        radii = np.column_stack([self.radius[places], other.radius[places]])
        weights = Enclosure(centres, radii).magnified()
        first = other._times(weights.centre[:, :1], weights.radius[:, :1])
        second = self._times(weights.centre[:, 1:], weights.radius[:, 1:])
        centre = (first.centre + second.centre) >> 2
        radius = ((first.radius + second.radius) >> 2) + 2
        return Enclosure(centre, radius).magnified()

    def _times(self, centre: np.ndarray, radius: np.ndarray) -> "Enclosure":
        """Each row times a value of its own, over 2^60. Its size may pass 2^60, but not 1.01 times that."""
        upper = centre >> _HALF
        lower = centre & (1 << _HALF) - 1
        own_upper = self.centre >> _HALF
        own_lower = self.centre & (1 << _HALF) - 1
        mixed: np.ndarray = own_upper * lower + own_lower * upper
        product = own_upper * upper + (mixed >> _HALF)
        size: np.ndarray = abs(centre) + radius
        by_own_error = ((self.radius >> _COARSE) + 1) * ((size >> _BITS - _COARSE) + 1)
        by_its_error = ((radius >> _COARSE) + 1) * ((np.abs(self.centre) >> _BITS - _COARSE) + 1)
        return Enclosure(product, by_own_error + by_its_error + 2)

    def transposed(self) -> "Enclosure":
        """For rows that all have the same factor."""
        return Enclosure(self.centre.T, self.radius.T)

    def magnified(self) -> "Enclosure":
        """With each row doubled as often as fits."""
        shift = _BITS - _bit_length((abs(self.centre) + self.radius).max(axis=1, keepdims=True))
        return Enclosure(self.centre << shift, self.radius << shift)


class RoundedMatrix:
    """A positive multiple S of a matrix. Each entry is high + (low + something in [0, 1)) / 2^fraction."""

    def __init__(self, matrix: Matrix) -> None:
        terms = matrix.longest_row
        self.fraction = 32 - terms.bit_length()  # so a row of `low` sums to less than 2^32
        norm = matrix.norm
        rounded = matrix.map(lambda a: ((a << _NORM_BITS + self.fraction) // norm).astype(np.int64))
        self.high = rounded.map(lambda a: a >> self.fraction)
        self.low = rounded.map(lambda a: a & (1 << self.fraction) - 1)
        self.size = matrix.map(lambda a: (a != 0) * (abs(self.high.entries) + 1))
        # Three sums are rounded. Each term omits its two low parts' product, and what lies past `low`.
        self.slack = 3 + terms * (2 + (1 << _HALF >> self.fraction))

    def apply(self, values: Enclosure) -> Enclosure:
        """S v / 2^30 for each row v. No product below passes 2^62."""
        upper = values.centre >> _HALF
        lower = values.centre & (1 << _HALF) - 1
        centre = self.high.apply(upper)
        centre += self.high.apply(lower) >> _HALF
        centre += self.low.apply(upper) >> self.fraction
        shift = np.maximum(_bit_length(values.radius.max(axis=1, keepdims=True)) - _HALF, 0)
        rounded_up = -(-values.radius >> shift)
        spread = self.size.apply(rounded_up)
        return Enclosure(centre, (spread >> _HALF - shift) + self.slack * (spread > 0))


def _bit_length(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(_POWERS, values, "right")
