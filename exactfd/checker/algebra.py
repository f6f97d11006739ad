"""Arrays of Python integers when p is 0, and of int64 residues when p is a prime."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import fmpz, fmpz_mat, nmod_mat

from exactfd.checker.numbers import Vector
from exactfd.checker.reading import index, need

PRIME_LIMIT = 1 << 28
MAX_ENTRIES = 1 << 29  # of one matrix; flint would end the process if it could not allocate
_TERMS = 127  # so many products of residues, and one residue, add up to less than 2^63
_FLINT_FROM = 16  # with a shorter side, copying to flint costs more than it saves
_SCHUR_FROM = 64  # a smaller matrix goes to flint whole
_BAND = 128  # rows of a symmetric product that are worked out together


def prime(value: Any) -> int:
    index(value, PRIME_LIMIT)
    need(value > 1 and fmpz(value).is_prime(), f"the modulus {value} is not prime")
    return value


def check_shape(rows: int, columns: int) -> None:
    need(rows * columns <= MAX_ENTRIES, f"a matrix of {rows} by {columns} is past the limit of size")


def zeros(rows: int, columns: int, p: int = 0) -> np.ndarray:
    check_shape(rows, columns)
    return np.zeros((rows, columns), np.int64 if p else object)


def unit_vectors(places: Any, length: int, p: int = 0) -> np.ndarray:
    """A row for each place, with a 1 there."""
    rows = zeros(len(places), length, p)
    rows[np.arange(len(places)), places] = 1
    return rows


def ranges(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges of these starts and sizes, end to end; and for each place the number of its range."""
    which = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(which)) + (starts - np.cumsum(sizes) + sizes)[which], which


def reduce(a: np.ndarray, p: int) -> np.ndarray:
    if not p:
        return a
    if a.dtype == object:
        return (a % p).astype(np.int64)
    return a - a // p * p  # numpy divides by one number sooner than it takes remainders


def times(a: np.ndarray, b: np.ndarray, p: int = 0) -> np.ndarray:
    """The matrix product."""
    if p:
        total = reduce(small_times(a[:, :_TERMS], b[:_TERMS]), p)
        for start in range(_TERMS, len(b), _TERMS):
            total += small_times(a[:, start : start + _TERMS], b[start : start + _TERMS])
            total = reduce(total, p)
        return total
    total = zeros(len(a), b.shape[1])
    if min(*a.shape, *b.shape) < _FLINT_FROM:
        total[:] = a.dot(b)
    else:
        product = _to_flint(a, 0) * _to_flint(b, 0)
        total[:] = np.fromiter(map(int, product.entries()), object).reshape(total.shape)
    return total


def small_times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The product of int64 matrices, which the caller knows not to overflow."""
    check_shape(len(a), b.shape[1])
    return np.einsum("ik,jk->ij", np.ascontiguousarray(a), np.ascontiguousarray(b.T))


def inner_products(rows: np.ndarray, p: int) -> np.ndarray:
    """rows @ rows.T. Equal rows, and the two halves of the result, share their work."""
    if not p:
        return times(rows, rows.T)
    number_of: dict[bytes, int] = {}
    numbers = [number_of.setdefault(row.tobytes(), len(number_of)) for row in rows]
    _, firsts = np.unique(numbers, return_index=True)
    distinct = rows[firsts]
    products = zeros(len(distinct), len(distinct), p)
    for start in range(0, len(distinct), _BAND):
        band = slice(start, start + _BAND)
        products[band, start:] = times(distinct[band], distinct[start:].T, p)
        products[start:, band] = products[band, start:].T
    check_shape(len(rows), len(rows))
    return products[numbers][:, numbers]


def rank(a: np.ndarray, p: int = 0) -> int:
    """Copying to flint costs more than its elimination. So while a corner is invertible, it alone is copied,
    and the rank is its size plus that of its Schur complement."""
    found = 0
    if p and min(a.shape) > _SCHUR_FROM:
        # With the fullest columns first, and rows that lay far apart, corners are seldom singular.
        a = a[np.argsort(np.arange(len(a)) % 16, kind="stable")][:, np.argsort((a == 0).sum(axis=0))]
    while p and min(a.shape) > _SCHUR_FROM:
        size = math.isqrt(2 * min(a.shape))
        try:
            solved = times(a[size:, :size], inverse(a[:size, :size], p), p)
        except ZeroDivisionError:
            break
        a = reduce(a[size:, size:] - times(solved, a[:size, size:], p), p)
        found += size
    return found + _to_flint(a, p).rank()


def inverse(a: np.ndarray, p: int) -> np.ndarray:
    """Modulo p. It raises `ZeroDivisionError` if there is none."""
    entries = _to_flint(a, p).inv().entries()
    return np.fromiter(map(int, entries), np.int64).reshape(a.shape)


def _to_flint(a: np.ndarray, p: int) -> Any:
    matrix = fmpz_mat(*a.shape, a.ravel().tolist())
    return nmod_mat(matrix, p) if p else matrix


def sparse_rank(vectors: Sequence[Vector], p: int) -> int:
    """Gaussian elimination modulo p. A pivot in the least used column keeps the rows sparse."""
    uses = Counter(column for vector in vectors for column in vector)
    pivots: list[tuple[int, Vector]] = []  # a column, and a row that is 1 there and 0 at the earlier pivots
    turn_of: dict[int, int] = {}
    for vector in vectors:
        row = dict(vector)
        due = sorted(turn_of[column] for column in row if column in turn_of)
        while due:
            pivot, other = pivots[heapq.heappop(due)]
            factor = row[pivot] % p
            if not factor:
                continue
            for column, entry in other.items():
                if column in turn_of and column not in row:
                    heapq.heappush(due, turn_of[column])
                row[column] = (row.get(column, 0) - factor * entry) % p
        row = {column: entry for column, entry in row.items() if entry % p}
        if row:
            pivot = min(row, key=uses.__getitem__)
            scale = pow(row[pivot], -1, p)
            turn_of[pivot] = len(pivots)
            pivots.append((pivot, {column: entry * scale % p for column, entry in row.items()}))
    return len(pivots)


def row_keys(flags: np.ndarray) -> list[bytes]:
    """For each row, bytes that tell it from other rows."""
    packed = np.ascontiguousarray(np.packbits(np.pad(flags, ((0, 0), (0, 1))), axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel().tolist()


def to_mask(flags: np.ndarray) -> int:
    """An integer whose bit i is flags[i]."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def from_mask(mask: int, length: int) -> np.ndarray:
    raw = np.frombuffer(mask.to_bytes(length // 8 + 1, "little"), np.uint8)
    return np.unpackbits(raw, count=length, bitorder="little").view(bool)
