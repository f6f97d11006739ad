"""The exact values of a table of short decimals, without a Python step for every cell."""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

_DIGITS = 15  # float64 tells apart all decimals of this many digits
_MAX_PLACES = 22  # float64 holds the powers of ten up to here exactly
_AS_ZEROS = str.maketrans("123456789E", "000000000e", ".")


def are_short(texts: Iterable[str]) -> bool:
    """Whether all numbers in `texts` are decimals of at most 15 digits that cannot underflow."""
    too_long = "0" * (_DIGITS + 1)
    for text in texts:
        outline = text.translate(_AS_ZEROS)
        if too_long in outline or "e-000" in outline or "/" in outline or not outline.isascii():
            return False
    return True


def exact_decimals(floats: np.ndarray) -> np.ndarray:
    """The exact array of the short decimals that were rounded to `floats`.

    >>> exact_decimals(np.array([0.1, 2.5, 0.1])).tolist()
    [Fraction(1, 10), Fraction(5, 2), Fraction(1, 10)]
    """
    values, positions = np.unique(floats, return_inverse=True)
    places = _common_places(values)
    if places is None:
        exact = [Fraction(f"{value:.{_DIGITS}g}") for value in values.tolist()]
        if exact == values.tolist():
            return floats
    else:
        denominator = 10**places
        numerators = np.rint(values * denominator).astype(np.int64)
        if not (numerators % 5**places).any():  # only powers of two are left to divide by
            return floats
        exact = [Fraction(numerator, denominator) for numerator in numerators.tolist()]
    return np.fromiter(exact, object, len(exact))[positions]


def _common_places(values: np.ndarray) -> int | None:
    """The least p for which each value is the float of a decimal n / 10^p of at most 15 digits.

    No other decimal that short has the same float, so n / 10^p is the one that was written.
    """
    largest = np.abs(values).max()
    for places in range(_MAX_PLACES + 1):
        power = float(10**places)
        if largest >= 10**_DIGITS / power:
            break
        if (np.rint(values * power) / power == values).all():
            return places
    return None
