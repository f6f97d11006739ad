"""A saturated, reduced basis of the integer kernel of a matrix.

flint's `nullspace` spans the kernel over the rationals only, and a Hermite form with its transform is
far slower than the route taken here: echelon form, saturation, reduction.
"""

import math

import numpy as np
from flint import fmpz_mat

from exactfd.errors import InputError

MAX_LLL = 400  # vectors: LLL takes 2 s for these, grows as the cube and cannot be interrupted
MAX_LLL_WORK = 5_000_000  # vectors squared times bits, where entries are too large to do without LLL
_LONG_WALK = 32  # columns; with fewer, the echelon form is as quick
_SMALL = 1 << 18  # entries below this keep every inner product exact in a float64


def integer_kernel(matrix: np.ndarray) -> np.ndarray:
    """Rows that are a reduced basis of all integer vectors y with `matrix @ y == 0`.

    Up to `MAX_LLL` rows are LLL-reduced. More are reduced in pairs: no multiple of one shortens another.

    >>> abs(integer_kernel(np.array([[2, 1, 1]]))).tolist()
    [[0, 1, 1], [1, 1, 1]]
    """
    basis = _along_walk(matrix) if matrix.shape[1] >= _LONG_WALK else _saturated(matrix)
    if not len(basis):
        return basis
    if np.abs(basis).max() < _SMALL:
        basis = _reduce_pairs(basis)
        if len(basis) > MAX_LLL:
            return basis
    return _array(fmpz_mat(basis.tolist()).lll(), len(basis))


def _along_walk(matrix: np.ndarray) -> np.ndarray:
    """As `_saturated`, but quick if most columns differ from the one before by 1 in one row.

    In the unknowns z_j = y_j + y_(j+1) + ..., such a column is a unit vector, and that row gives its z_j.
    """
    steps = np.diff(matrix, axis=1, prepend=0)
    units = np.flatnonzero(((steps != 0).sum(axis=0) == 1) & (np.abs(steps).max(axis=0) == 1))
    rows, first = np.unique((steps[:, units] != 0).argmax(axis=0), return_index=True)
    solved = units[first]
    rest = np.setdiff1d(np.arange(matrix.shape[1]), solved)
    if len(solved) < len(rest):
        return _saturated(matrix)
    free = _saturated(np.delete(steps[:, rest], rows, axis=0))
    z = np.zeros((len(free), matrix.shape[1]), object)
    z[:, rest] = free
    if len(free):
        terms = steps[np.ix_(rows, rest)].T * -steps[rows, solved]
        z[:, solved] = _array(fmpz_mat(free.tolist()) * fmpz_mat(terms.tolist()), len(free))
    return -np.diff(z, axis=1, append=0)


def _saturated(matrix: np.ndarray) -> np.ndarray:
    """Rows that are a basis of the integer kernel, of any length."""
    columns = matrix.shape[1]
    if not matrix.any():
        return np.identity(columns, object)
    echelon, scale, rank = fmpz_mat(matrix.tolist()).rref()
    if rank == columns:
        return np.zeros((0, columns), object)
    rows, denominator = _array(echelon, rank), int(scale)
    common = math.gcd(denominator, *rows.flat) * (1 if denominator > 0 else -1)
    rows, denominator = rows // common, denominator // common
    if denominator >= _SMALL and (columns - rank) ** 2 * denominator.bit_length() > MAX_LLL_WORK:
        raise InputError(
            f"{columns - rank:,} relations with {denominator.bit_length()}-bit denominators are past the "
            "limit of what lattice reduction can finish: take fewer patterns"
        )
    pivots = (rows != 0).argmax(axis=1)
    free = np.setdiff1d(np.arange(columns), pivots)
    basis = np.zeros((len(free), columns), object)
    basis[np.arange(len(free)), free] = denominator
    basis[:, pivots] = -rows[:, free].T
    return _saturate(basis, denominator, pivots) if denominator > 1 else basis


def _array(matrix: fmpz_mat, rows: int) -> np.ndarray:
    entries = matrix.entries()[: rows * matrix.ncols()]
    return np.array(list(map(int, entries)), object).reshape(rows, matrix.ncols())


def _saturate(basis: np.ndarray, denominator: int, pivots: np.ndarray) -> np.ndarray:
    """The integer vectors in the lattice of `basis / denominator`, which is integral off the pivots."""
    for column in pivots:
        residues = basis[:, column] % denominator
        while len(live := np.flatnonzero(residues)) > 1:  # Euclid's algorithm, on all residues at once
            least = live[residues[live].argmin()]
            others = live[live != least]
            quotients = residues[others] // residues[least]
            basis[others] -= quotients[:, None] * basis[least]
            residues[others] -= quotients * residues[least]
        for row in live:
            basis[row] *= denominator // math.gcd(residues[row], denominator)
    return basis // denominator


def _reduce_pairs(basis: np.ndarray) -> np.ndarray:
    """Subtract multiples of rows from each other for as long as that shortens them."""
    rows = basis.astype(np.float64)
    gram = rows @ rows.T
    norms = gram.diagonal()
    improved = True
    while improved:
        improved = False
        for i in np.argsort(-norms):
            while True:
                quotients = np.rint(gram[i] / norms)
                quotients[i] = 0
                gains = quotients * (2 * gram[i] - quotients * norms)
                j = gains.argmax()
                if gains[j] <= 0:
                    break
                improved = True
                rows[i] -= quotients[j] * rows[j]
                gram[i] -= quotients[j] * gram[j]
                gram[:, i] -= quotients[j] * gram[:, j]
    return rows[np.argsort(norms, kind="stable")].astype(np.int64)
