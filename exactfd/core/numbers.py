"""Exact numbers from whatever users hold.

An *exact array* is a numpy array of float64, each entry meaning its binary value, or of `Fraction`
objects where some entry is no float64. `Fraction(entry)` is right for both.

A library can make the processor take subnormal floats for 0, as `torch.set_flush_denormal` does. So they are
read by their bits, and held as fractions. The error bounds of the float filters allow for any underflow.
"""

import math
import numbers
import re
import struct
import sys
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from operator import attrgetter
from typing import Any

import numpy as np

from exactfd.core.scaled import ScaledArray
from exactfd.errors import InputError

MAX_DIGITS = 2000  # of a numerator, a denominator or an exponent's reach; float64 needs 1,074
TINY = 2.0**-500  # in an error bound it stands in for every underflow; its square is still a normal float
_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
_FLOAT_INTEGERS = 1 << 53
_MANY = 64  # floats, from which array operations beat a loop
_LARGEST_FLOAT = int(sys.float_info.max)
_SMALLEST_NORMAL = sys.float_info.min
_SIGN = 1 << 63
_SUBNORMAL_END = 1 << 52  # the bits of a subnormal float64, less the sign, count units of 2^-1074 below this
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
    if isinstance(value, np.floating) and value.itemsize < 8:
        value = _widened(np.asarray(value)).item()
    if isinstance(value, float) and abs(value) < _SMALLEST_NORMAL:
        (bits,) = struct.unpack("<Q", struct.pack("<d", value))
        return Fraction(-(bits - _SIGN) if bits & _SIGN else bits, 1 << 1074)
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
    if isinstance(values, ScaledArray):
        return values  # type: ignore[return-value]
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:  # numpy has no bfloat16
            values = values.float()
        values = values.numpy()
    if isinstance(values, np.ndarray) and _fits_float64(values):
        return _from_floats(_widened(values), place)
    try:
        entries = np.array(values, dtype=object)
    except ValueError:
        raise InputError(f"{place}: the rows differ in length") from None
    if entries.ndim == 1 and any(isinstance(entry, list | tuple | np.ndarray) for entry in entries):
        raise InputError(f"{place}: the rows differ in length")
    if _is_exact_already(entries):
        return entries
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


def _is_exact_already(entries: np.ndarray) -> bool:
    """Whether these are short fractions that floats cannot hold, as in a table of millions of decimals."""
    if set(map(type, entries.flat)) != {Fraction}:
        return False
    numerators = list(map(attrgetter("numerator"), entries.flat))
    denominators = set(map(attrgetter("denominator"), entries.flat))
    longest = max(max(numerators), -min(numerators), max(denominators))
    return longest.bit_length() <= _MAX_BITS and any(q & (q - 1) for q in denominators)


def _widened(values: np.ndarray) -> np.ndarray:
    """A new float64 array with the same values, subnormal ones too."""
    if values.dtype.name == "bfloat16":
        values = (values.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)
    floats = np.array(values, dtype=np.float64, order="C")
    if values.dtype == np.float32 and values.size:
        units = np.asarray(values.view(np.uint32) & np.uint32(0x7FFFFFFF))
        subnormal = (units > 0) & (units < 1 << 23)
        floats[subnormal] = np.copysign(np.ldexp(units[subnormal].astype(float), -149), floats[subnormal])
    return floats


def _from_floats(floats: np.ndarray, place: str) -> np.ndarray:
    if not np.isfinite(floats).all():
        index = tuple(np.argwhere(~np.isfinite(floats))[0])
        raise InputError(f"{_entry(place, index)} is {floats[index]}: expected a finite number")
    units = floats.view(np.uint64) & np.uint64(_SIGN - 1)
    if not ((units > 0) & (units < _SUBNORMAL_END)).any():
        return floats
    return np.array([rational(entry, place) for entry in floats.ravel().tolist()]).reshape(floats.shape)


def _float_if_exact(value: Any) -> float | Fraction:
    p, q = _ratio(value)
    if q & (q - 1) == 0 and abs(p) <= q * _LARGEST_FLOAT:
        nearest = p / q
        if p == 0 or (abs(nearest) >= _SMALLEST_NORMAL and nearest.as_integer_ratio() == (p, q)):
            return nearest
    return Fraction(p, q)


def _ratio(value: Any) -> tuple[int, int]:
    """In lowest terms. Files hold millions of short numbers, which need none of the checks in `rational`."""
    if type(value) is int and abs(value) <= _FLOAT_INTEGERS:
        return value, 1
    if type(value) is not str or not (match := _SHORT_NUMBER.fullmatch(value)):
        return rational(value).as_integer_ratio()
    if match[2] is None:
        return Decimal(value).as_integer_ratio()
    p = int(match[1])
    q = int(match[2])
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
    if isinstance(array, ScaledArray):
        return array.floats()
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
    if array.dtype == object:
        return np.asarray(array)
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(array), object)


def exact_concatenation(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Exact arrays joined along their first axis."""
    if any(part.dtype == object for part in parts):
        parts = [fractions(part) for part in parts]
    return np.concatenate(parts)


def exact_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The products of two exact arrays of one shape, entry by entry."""
    if a.dtype != object and b.dtype != object:
        with np.errstate(all="ignore"):
            product = a * b
        short = _significant_bits(a) + _significant_bits(b) <= 53
        shifted = (_significant_bits(a) == 1) | (_significant_bits(b) == 1)  # times a power of two
        in_range = np.isfinite(product) & (np.abs(product) > _SMALLEST_NORMAL)
        if (((short | shifted) & in_range) | (a == 0) | (b == 0)).all():
            return product
    return fractions(a) * fractions(b)


def _significant_bits(floats: np.ndarray) -> np.ndarray:
    digits = (np.frexp(floats)[0] * _FLOAT_INTEGERS).astype(np.int64)
    return 53 - _trailing_zeros(digits)


def _trailing_zeros(integers: np.ndarray) -> np.ndarray:
    return np.bitwise_count((integers & -integers) - 1).astype(np.int64)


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
    zeros = _trailing_zeros(digits)
    lowest = np.where(digits, exponents - 53 + zeros, 0)  # the power of two of each entry's last bit
    shift = -int(lowest.min(initial=0))
    if exponents.max() + shift < 64:
        return np.ldexp(floats, shift).astype(np.int64).astype(object), 1 << shift
    return (digits >> zeros).astype(object) << (lowest + shift).astype(object), 1 << shift


def to_json(value: Fraction | float) -> int | str:
    """A number as JSON holds it without loss: an integer, or "p/q"."""
    p, q = value.as_integer_ratio()
    return p if q == 1 else f"{p}/{q}"
