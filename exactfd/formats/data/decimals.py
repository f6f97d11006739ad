"""The exact values of a table of short decimals, without a Python step for every cell."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.scaled import ScaledArray

_DIGITS = 15  # float64 tells apart all decimals of this many digits
MANY_CELLS = 100_000  # from here, making a fraction of each takes a tenth of a second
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
    places = _common_places(floats)
    if places is None:
        values, positions = np.unique(floats, return_inverse=True)
        exact = [Fraction(f"{value:.{_DIGITS}g}") for value in values.tolist()]
        if exact == values.tolist():
            return floats
        return np.fromiter(exact, object, len(exact))[positions].reshape(floats.shape)
    numerators = np.rint(floats * 10**places).astype(np.int64)
    if not (numerators % 5**places).any():  # only powers of two are left to divide by
        return floats
    scaled: Any = ScaledArray(numerators, 10**places)
    return scaled if scaled.size >= MANY_CELLS else np.asarray(scaled)


def _common_places(values: np.ndarray) -> int | None:
    """The least p for which each value is the float of a decimal n / 10^p of at most 15 digits.

    No other decimal that short has the same float, so n / 10^p is the one that was written.
    """
    largest = np.abs(values).max()
    for places in range(_DIGITS + 1):
        power = float(10**places)
        if largest >= 10**_DIGITS / power:
            break
        values = values[np.rint(values * power) / power != values]
        if not len(values):
            return places
    return None
