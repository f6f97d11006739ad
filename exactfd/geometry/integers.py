"""Matrices of Python integers: to floats, and to and from flint."""

import math
import sys
from fractions import Fraction

import numpy as np
from flint import fmpz_mat

# A smaller quotient is rounded up to this, as the processor may be set to take subnormal floats for 0.
# The filters allow each number an absolute error far above it.
_SMALLEST = sys.float_info.min


def quotients(numerators: np.ndarray, denominator: int) -> np.ndarray:
    """Python integers over a positive one, rounded, but never to zero. An overflow is infinite."""
    rounded = np.zeros(numerators.shape)
    nonzero = numerators.nonzero()
    rounded[nonzero] = [_quotient(p, denominator) for p in numerators[nonzero].tolist()]
    return rounded


def _quotient(p: int, q: int) -> float:
    try:
        size = max(abs(p) / q, _SMALLEST)
    except OverflowError:
        size = math.inf
    return size if p > 0 else -size


def ratios(numerators: np.ndarray, denominators: np.ndarray | int) -> np.ndarray:
    """Python integers over others, as fractions."""
    return np.asarray(np.frompyfunc(Fraction, 2, 1)(numerators, denominators), object)


def primitive(row: list[int]) -> tuple[int, ...]:
    """The least positive multiple of a row, not all 0, that is still whole."""
    common = math.gcd(*row)
    return tuple([entry // common for entry in row])


def python_integers(matrix: fmpz_mat) -> np.ndarray:
    entries = np.array(list(map(int, matrix.entries())), object)
    return entries.reshape(matrix.nrows(), matrix.ncols())


def pivot_columns(matrix: np.ndarray) -> list[int]:
    """The first columns that span an integer matrix."""
    enough = min(matrix.shape)
    if not enough:
        return []
    for part in (matrix[:, :enough], matrix):  # nearly always, the leading ones do
        echelon, _, rank = fmpz_mat(part.tolist()).rref()
        if rank == enough:
            break
    pivots = []
    column = 0
    for row in range(rank):
        while not echelon[row, column]:
            column += 1
        pivots.append(column)
    return pivots
