"""Exact numbers from whatever users hold.

An *exact array* is a numpy array of float64, each entry meaning its binary value, or of `Fraction`
objects where some entry is no float64. `Fraction(entry)` is right for both.
"""

import math
import numbers
import re
import sys
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.errors import InputError

MAX_DIGITS = 2000  # of a numerator, a denominator or an exponent's reach; float64 needs 1,074
_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
_FLOAT_INTEGERS = 1 << 53
_MANY = 64  # floats, from which array operations beat a loop
_LARGEST_FLOAT = int(sys.float_info.max)
_SHORT_NUMBER = re.compile(r" ?(-?\d{1,99})(?:/([1-9]\d{0,99})|(?:\.\d{1,99})?(?:[eE][-+]?\d\d?)?)")


def rational(value: Any, place: str = "value") -> Fraction:
    """The exact value of one number: a float's binary value, a string's decimal or p/q value.

    >>> rational("0.1"), rational(0.5), rational("-1/3")
    (Fraction(1, 10), Fraction(1, 2), Fraction(-1, 3))
    """
    try:
        exact = _convert(value)
    except (ValueError, TypeError, ZeroDivisionError, InvalidOperation, OverflowError):
        raise InputError(f"{place} is {_show(value)}: expected a finite number") from None
    if exact is None or max(exact.numerator.bit_length(), exact.denominator.bit_length()) > _MAX_BITS:
        raise InputError(f"{place} needs more than the limit of {MAX_DIGITS} digits")
    return exact


def printed_rational(value: Any, place: str = "value") -> Fraction:
    """As `rational`, but a float means the decimal that it prints as, as it would on a command line."""
    return rational(str(value) if isinstance(value, float | np.floating) else value, place)


def _convert(value: Any) -> Fraction | None:
    """None stands for a number that is too long even to expand."""
    if isinstance(value, str):
        text = value.strip().replace("\N{MINUS SIGN}", "-")
        if len(text) > 2 * MAX_DIGITS + 2:
            return None
        if "_" in text:  # Python would read 1_0 as 10
            raise ValueError
        if "/" in text:
            return Fraction(*map(int, text.split("/", 1)))
        value = Decimal(text)
    if isinstance(value, Decimal):
        too_long = value.is_finite() and abs(value.adjusted()) + len(value.as_tuple().digits) > 2 * MAX_DIGITS
        return None if too_long else Fraction(value)
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if hasattr(value, "as_integer_ratio"):
        return Fraction(*value.as_integer_ratio())
    if hasattr(value, "q"):  # flint's rationals
        return Fraction(int(value.p), int(value.q))
    if getattr(value, "ndim", None) == 0:
        return _convert(value.item())
    raise TypeError


def _show(value: Any) -> str:
    text = repr(value) if isinstance(value, str) else " ".join(str(value).split())
    return text if len(text) <= 40 else text[:37] + "..."


def exact_array(values: Any, place: str) -> np.ndarray:
    """A new exact array of the same shape, from nested lists, an array, a tensor or a sympy matrix."""
    if hasattr(values, "detach"):  # a tensor: numpy has no bfloat16, and float64 holds every narrower float
        values = values.detach().cpu()
        values = (values.double() if values.is_floating_point() else values).numpy()
    if isinstance(values, np.ndarray) and _fits_float64(values):
        floats = np.array(values, dtype=np.float64, order="C")
        if np.isfinite(floats).all():
            return floats
        index = tuple(np.argwhere(~np.isfinite(floats))[0])
        raise InputError(f"{_entry(place, index)} is {floats[index]}: expected a finite number")
    try:
        entries = np.array(values, dtype=object)
    except ValueError:
        raise InputError(f"{place}: the rows differ in length") from None
    if entries.ndim == 1 and any(isinstance(entry, list | tuple | np.ndarray) for entry in entries):
        raise InputError(f"{place}: the rows differ in length")
    if all(type(entry) is float for entry in entries.flat):
        return exact_array(entries.astype(np.float64), place)
    exact: list[float | Fraction] = []
    try:
        for entry in entries.ravel().tolist():
            exact.append(_float_if_exact(entry))
    except InputError:
        rational(entry, _entry(place, np.unravel_index(len(exact), entries.shape)))  # fails again, by name
        raise
    if all(type(entry) is float for entry in exact):
        return np.array(exact).reshape(entries.shape)
    return np.array([Fraction(x) if type(x) is float else x for x in exact]).reshape(entries.shape)


def _float_if_exact(value: Any) -> float | Fraction:
    p, q = _ratio(value)
    if q & (q - 1) == 0 and abs(p) <= q * _LARGEST_FLOAT and (p / q).as_integer_ratio() == (p, q):
        return p / q
    return Fraction(p, q)


def _ratio(value: Any) -> tuple[int, int]:
    """In lowest terms. Files hold millions of short numbers, which need none of the checks in `rational`."""
    if type(value) is int and abs(value) <= _FLOAT_INTEGERS:
        return value, 1
    if type(value) is not str or not (match := _SHORT_NUMBER.fullmatch(value)):
        return rational(value).as_integer_ratio()
    if match[2] is None:
        return Decimal(value).as_integer_ratio()
    p, q = int(match[1]), int(match[2])
    common = math.gcd(p, q)
    return p // common, q // common


def _fits_float64(values: np.ndarray) -> bool:
    if values.dtype.kind in "iu":
        return values.size == 0 or max(-int(values.min()), int(values.max())) <= _FLOAT_INTEGERS
    return bool(np.can_cast(values.dtype, np.float64))


def _entry(place: str, index: tuple[Any, ...]) -> str:
    names = ("row", "column") if len(index) == 2 else ("entry",) * len(index)
    return ", ".join([place, *(f"{name} {i + 1}" for name, i in zip(names, index, strict=True))])


def nearest_floats(array: np.ndarray) -> np.ndarray:
    """An exact array rounded to float64, with an infinity where it overflows."""
    if array.dtype != object:
        return array
    return np.array([_nearest(entry) for entry in array.flat], dtype=np.float64).reshape(array.shape)


def _nearest(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def fractions(array: np.ndarray) -> np.ndarray:
    """An exact array as `Fraction` objects."""
    return array if array.dtype == object else np.frompyfunc(Fraction, 1, 1)(array)


def over_common_denominator(array: np.ndarray) -> tuple[np.ndarray, int]:
    """An exact array as Python integers and the least positive denominator that they share."""
    if array.dtype == np.float64 and array.size >= _MANY:
        return _over_power_of_two(array)
    ratios = [entry.as_integer_ratio() for entry in array.ravel().tolist()]
    denominator = math.lcm(*{q for _, q in ratios})
    numerators = np.array([p * (denominator // q) for p, q in ratios], dtype=object)
    return numerators.reshape(array.shape), denominator


def _over_power_of_two(floats: np.ndarray) -> tuple[np.ndarray, int]:
    mantissas, exponents = np.frexp(floats)
    digits = (mantissas * _FLOAT_INTEGERS).astype(np.int64)
    zeros = np.bitwise_count((digits & -digits) - 1).astype(np.int64)
    lowest = np.where(digits, exponents - 53 + zeros, 0)  # the power of two of each entry's last bit
    shift = -int(lowest.min(initial=0))
    if exponents.max() + shift < 64:
        return np.ldexp(floats, shift).astype(np.int64).astype(object), 1 << shift
    return (digits >> zeros).astype(object) << (lowest + shift).astype(object), 1 << shift


def to_json(value: Fraction | float) -> int | str:
    """A number as JSON holds it without loss: an integer, or "p/q"."""
    p, q = value.as_integer_ratio()
    return p if q == 1 else f"{p}/{q}"
