"""Exact numbers: how they are spelled, and arrays of them as Python integers over one denominator."""

import hashlib
import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpz

from exactfd.checker.reading import Fields, expected, indices, items, need

MAX_BITS = 1 << 33  # of an array over one denominator: a gigabyte
_LONG = 4000  # digits; Python refuses to read many more
_RATIO = re.compile(r"(-?[0-9]{1,1000000})(?:/([1-9][0-9]{0,1000000}))?")
_DECIMAL = re.compile(r"-?[0-9]{1,2000}(\.[0-9]{1,2000})?([eE][-+]?[0-9]{1,3})?")

Vector = dict[int, int]
"""The entries that are not 0, by their places."""


def _ratio(value: Any) -> tuple[int, int]:
    if type(value) is int:
        return value, 1
    if type(value) is str and (match := _RATIO.fullmatch(value)):
        numerator, denominator = match.groups("1")
        if len(value) > _LONG:
            return int(fmpz(numerator)), int(fmpz(denominator))
        return int(numerator), int(denominator)
    if type(value) is str and _DECIMAL.fullmatch(value):
        return Fraction(value).as_integer_ratio()
    raise expected("an exact number", value)


def rational(value: Any) -> fmpq:
    return fmpq(*_ratio(value))


def rationals(value: Any, length: int | None = None) -> list[fmpq]:
    return [rational(entry) for entry in items(value, length)]


def integer(value: Any) -> int:
    numerator, denominator = _ratio(value)
    if numerator % denominator:
        raise expected("an integer", value)
    return numerator // denominator


def integers(value: Any, length: int | None = None) -> list[int]:
    return [integer(entry) for entry in items(value, length)]


def vector(value: Any, stop: int) -> Vector:
    """A vector that is not 0, with places below `stop`."""
    fields = Fields(value, "places entries")
    places = fields.read("places", indices, stop)
    entries = fields.read("entries", integers, len(places))
    need(places, "a vector is empty")
    need(len(set(places)) == len(places), "a vector has a place twice")
    need(all(entries), "a vector has an entry that is 0")
    return dict(zip(places, entries, strict=True))


def points(value: Any, inputs: int) -> np.ndarray:
    """One or more points x, as rows of integers (t x, t) with t > 0."""
    need(items(value), "there are no points")
    return np.array([Rationals.read(point, inputs).homogeneous() for point in value])


def spell(numbers: Sequence[Any]) -> str:
    """Through flint, which prints an integer of any length."""
    return ", ".join(str(fmpq(number)) for number in numbers)


def spell_for_digest(numbers: np.ndarray) -> str:
    return " ".join(map(hex, numbers.ravel().tolist()))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Rationals(NamedTuple):
    """The numbers numerators / denominator. The denominator is positive."""

    numerators: np.ndarray
    denominator: int

    @classmethod
    def read(cls, value: Any, length: int | None = None) -> "Rationals":
        return cls.of_ratios([_ratio(entry) for entry in items(value, length)])

    @classmethod
    def of(cls, values: Sequence[fmpq]) -> "Rationals":
        return cls.of_ratios([(int(value.p), int(value.q)) for value in values])

    @classmethod
    def of_ratios(cls, ratios: Sequence[tuple[int, int]]) -> "Rationals":
        denominators = {q for _, q in ratios}
        common = _common_denominator(denominators, len(ratios))
        factors = {q: common // q for q in denominators}
        numerators = np.array([p * factors[q] for p, q in ratios], object)
        return cls(numerators, common).in_lowest_terms()

    @classmethod
    def joined(cls, parts: Sequence["Rationals"]) -> "Rationals":
        count = sum(len(part.numerators) for part in parts)
        common = _common_denominator({part.denominator for part in parts}, count)
        numerators = [part.over(common) for part in parts]
        return cls(np.concatenate([np.zeros(0, object), *numerators]), common)

    def over(self, denominator: int) -> np.ndarray:
        """The numerators over a multiple of the denominator."""
        if denominator == self.denominator:
            return self.numerators
        return self.numerators * (denominator // self.denominator)

    def at(self, places: Any) -> "Rationals":
        return Rationals(self.numerators[places], self.denominator)

    def negated(self) -> "Rationals":
        return Rationals(-self.numerators, self.denominator)

    def times(self, other: "Rationals") -> "Rationals":
        """Entry by entry."""
        denominator = _common_denominator({self.denominator * other.denominator}, self.numerators.size)
        return Rationals(self.numerators * other.numerators, denominator).in_lowest_terms()

    def in_lowest_terms(self) -> "Rationals":
        divisor = math.gcd(self.denominator, *self.numerators.ravel().tolist())
        if divisor == 1:
            return self
        return Rationals(self.numerators // divisor, self.denominator // divisor)

    def residues(self, p: int) -> np.ndarray:
        numerators, denominator = self.in_lowest_terms()
        need(denominator % p, "the prime divides a denominator")
        return (numerators % p).astype(np.int64) * pow(denominator, -1, p) % p

    def homogeneous(self) -> np.ndarray:
        """The numerators, and then the denominator."""
        return np.array([*self.numerators.tolist(), self.denominator], object)


def _common_denominator(denominators: set[int], count: int) -> int:
    common = 1
    for denominator in denominators:
        common = math.lcm(common, denominator)
        need(common.bit_length() * count <= MAX_BITS, "a common denominator is past the limit of size")
    return common
