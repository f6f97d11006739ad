"""A saturated, reduced basis of the integer kernel of a matrix.

flint's `nullspace` spans the kernel over the rationals only, and a Hermite form with its transform is
far slower than the route taken here: a rational basis, saturation, reduction.
"""

import math
from functools import partial
from random import Random

import numpy as np
from flint import fmpz_mat

from exactfd.core.budget import Budget
from exactfd.errors import InputError

MAX_LLL = 400  # vectors: LLL takes 2 s for these, grows as the cube and cannot be interrupted
MAX_LLL_WORK = 5_000_000  # vectors squared times bits, where entries are too large to do without LLL
MAX_ONE_CALL = 100_000  # entries: flint reduces so many in a moment, and cannot be interrupted on more
_LONG_WALK = 32  # columns; with fewer, the echelon form is as quick
_SMALL = 1 << 18  # entries below this keep every inner product exact in a float64
_EXACT_FLOATS = 1 << 53  # a float64 holds every integer below this
_VERIFIED_AT_ONCE = 64  # kernel vectors between two looks at the budget


def integer_kernel(matrix: np.ndarray, budget: Budget | None = None) -> np.ndarray:
    """Rows that are a reduced basis of all integer vectors y with `matrix @ y == 0`.

    Up to `MAX_LLL` rows are LLL-reduced. More are reduced in pairs: no multiple of one shortens another.

    >>> abs(integer_kernel(np.array([[2, 1, 1]]))).tolist()
    [[0, 1, 1], [1, 1, 1]]
    """
    budget = budget or Budget()
    find = _along_walk if matrix.shape[1] >= _LONG_WALK else _saturated
    basis = find(matrix, budget)
    if not len(basis):
        return basis
    if np.abs(basis).max() < _SMALL:
        basis = _reduce_pairs(basis, budget)
        if len(basis) > MAX_LLL:
            return basis
    budget.check()
    return _array(fmpz_mat(basis.tolist()).lll(), len(basis))


def _along_walk(matrix: np.ndarray, budget: Budget) -> np.ndarray:
    """As `_saturated`, but quick if most columns differ from the one before by 1 in one row.

    In the unknowns z_j = y_j + y_(j+1) + ..., such a column is a unit vector, and that row gives its z_j.
    """
    steps = np.diff(matrix, axis=1, prepend=0)
    units = np.flatnonzero(np.abs(steps).sum(axis=0) == 1)
    rows, first = np.unique((steps[:, units] != 0).argmax(axis=0), return_index=True)
    solved = units[first]
    rest = np.setdiff1d(np.arange(matrix.shape[1]), solved)
    if len(solved) < len(rest):
        return _saturated(matrix, budget)
    free = _saturated(np.delete(steps[:, rest], rows, axis=0), budget)
    z = np.zeros((len(free), matrix.shape[1]), object)
    z[:, rest] = free
    if len(free):
        z[:, solved] = _product(free, steps[np.ix_(rows, rest)].T * -steps[rows, solved])
    return -np.diff(z, axis=1, append=0)


def _saturated(matrix: np.ndarray, budget: Budget) -> np.ndarray:
    """Rows that are a basis of the integer kernel, of any length."""
    if not matrix.any():
        return np.identity(matrix.shape[1], object)
    if matrix.size <= MAX_ONE_CALL:
        basis, free = _kernel_by_flint(matrix)
    else:
        exact = matrix if matrix.dtype == object else matrix.astype(np.int64)
        basis, free = _kernel_by_lifting(exact, budget)
    if not len(basis):
        return basis
    denominator = basis[0, free[0]]
    if denominator == 1:
        return basis
    if denominator >= _SMALL and len(basis) ** 2 * denominator.bit_length() > MAX_LLL_WORK:
        raise InputError(
            f"{len(basis):,} relations with {denominator.bit_length()}-bit denominators are past the "
            "limit of what lattice reduction can finish: take fewer patterns"
        )
    pivots = np.setdiff1d(np.arange(matrix.shape[1]), free)
    return _saturate(basis, denominator, pivots, budget)


def _kernel_by_flint(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A basis of the rational kernel, and columns on which it is a positive multiple of the identity."""
    echelon, scale, rank = fmpz_mat(matrix.tolist()).rref()
    rows = _array(echelon, rank)
    common = math.gcd(int(scale), *rows.flat)
    if scale < 0:
        common = -common
    pivots = (rows != 0).argmax(axis=1)
    free = np.delete(np.arange(matrix.shape[1]), pivots)
    basis = np.zeros((len(free), matrix.shape[1]), object)
    basis[np.arange(len(free)), free] = int(scale) // common
    basis[:, pivots] = -rows[:, free].T // common
    return basis, free


def _kernel_by_lifting(matrix: np.ndarray, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
    """As `_kernel_by_flint`, in steps that the budget can end."""
    from exactfd.core.algebra import primes
    from exactfd.core.algebra.lifting import UnluckyPrime

    moduli = primes()
    while True:
        try:
            basis, free = _lift(matrix, next(moduli), budget)
        except UnluckyPrime:
            continue
        if _annihilates(matrix, basis, budget):
            return basis, free


def _lift(matrix: np.ndarray, p: int, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
    """A candidate for the kernel. It has as many vectors as the kernel modulo p, so none is missing."""
    from exactfd.core.algebra import Echelon, primes, residues
    from exactfd.core.algebra.lifting import lift_kernel

    def reduce(rows: np.ndarray, q: int, columns: np.ndarray) -> Echelon:
        space = Echelon(len(columns), q)
        space.add(residues(rows[:, columns], q), budget)
        return space

    space = Echelon(matrix.shape[1], p)
    independent = space.add(residues(matrix, p), budget)
    free = space.free
    basis = np.zeros((len(free), matrix.shape[1]), object)
    if not len(free):
        return basis, free
    solve = partial(reduce, matrix[independent])
    row_of = {column: row for row, column in enumerate(free.tolist())}
    for vectors in lift_kernel(space.kernel(), free, p, solve, primes(p, random=Random(p)), budget):
        for vector in vectors:
            row = next(row_of[column] for column in vector if column in row_of)
            basis[row, list(vector)] = list(vector.values())
    denominators = basis[np.arange(len(free)), free]
    basis *= (math.lcm(*denominators) // denominators)[:, None]
    return basis, free


def _annihilates(matrix: np.ndarray, basis: np.ndarray, budget: Budget) -> bool:
    for start in range(0, len(basis), _VERIFIED_AT_ONCE):
        budget.check()
        if _product(basis[start : start + _VERIFIED_AT_ONCE], matrix.T).any():
            return False
    return True


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """An exact product of integer matrices."""
    if int(np.abs(a).sum(axis=1).max()) * int(max(b.max(), -b.min(), 1)) < _EXACT_FLOATS:
        return (a.astype(float) @ b.astype(float)).astype(np.int64).astype(object)
    return _array(fmpz_mat(a.tolist()) * fmpz_mat(b.tolist()), len(a))


def _array(matrix: fmpz_mat, rows: int) -> np.ndarray:
    entries = matrix.entries()[: rows * matrix.ncols()]
    return np.array(list(map(int, entries)), object).reshape(rows, matrix.ncols())


def _saturate(basis: np.ndarray, denominator: int, pivots: np.ndarray, budget: Budget) -> np.ndarray:
    """The integer vectors in the lattice of `basis / denominator`, which is integral off the pivots."""
    for column in pivots:
        residues = basis[:, column] % denominator
        while len(live := np.flatnonzero(residues)) > 1:  # Euclid's algorithm, on all residues at once
            budget.check()
            least = live[residues[live].argmin()]
            others = live[live != least]
            quotients = residues[others] // residues[least]
            basis[others] -= quotients[:, None] * basis[least]
            residues[others] -= quotients * residues[least]
        for row in live:
            basis[row] *= denominator // math.gcd(residues[row], denominator)
    return basis // denominator


def _reduce_pairs(basis: np.ndarray, budget: Budget) -> np.ndarray:
    """Subtract multiples of rows from each other for as long as that shortens them."""
    rows = basis.astype(np.float64)
    gram = rows @ rows.T
    norms = gram.diagonal()
    improved = True
    while improved:
        improved = False
        for i in np.argsort(-norms):
            budget.check()
            while _shorten(rows, gram, i):
                improved = True
    return rows[np.argsort(norms, kind="stable")].astype(np.int64)


def _shorten(rows: np.ndarray, gram: np.ndarray, i: int) -> bool:
    """Subtract from row i the multiple of another that shortens it most, if any does."""
    norms = gram.diagonal()
    quotients = np.rint(gram[i] / norms)
    quotients[i] = 0
    gains = quotients * (2 * gram[i] - quotients * norms)
    j = gains.argmax()
    if gains[j] <= 0:
        return False
    rows[i] -= quotients[j] * rows[j]
    gram[i] -= quotients[j] * gram[j]
    gram[:, i] -= quotients[j] * gram[:, j]
    return True
