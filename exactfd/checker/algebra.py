"""Matrices of Python integers (when p is 0), or of int64 residues modulo a prime p."""

from typing import Any

import numpy as np
from flint import fmpz, fmpz_mat, nmod_mat

from exactfd.checker.reading import index, need

PRIME_LIMIT = 1 << 28
MAX_ENTRIES = 1 << 29  # of one matrix; flint would end the process if it could not allocate
_TERMS = 127  # so many products of residues, and one residue, add up to less than 2^63
_FLINT_FROM = 16  # with a shorter side, copying to flint costs more than it saves


def prime(value: Any) -> int:
    need(index(value, PRIME_LIMIT) > 1 and fmpz(value).is_prime(), f"the modulus {value} is not prime")
    return value


def zeros(rows: int, columns: int, p: int) -> np.ndarray:
    need(rows * columns <= MAX_ENTRIES, f"a matrix of {rows} by {columns} is past the limit of size")
    return np.zeros((rows, columns), np.int64 if p else object)


def reduce(a: np.ndarray, p: int) -> np.ndarray:
    return (a % p).astype(np.int64, copy=False) if p else a


def times(a: np.ndarray, b: np.ndarray, p: int = 0) -> np.ndarray:
    total = zeros(len(a), b.shape[1], p)
    if p:
        for k in range(0, len(b), _TERMS):
            left, right = (np.ascontiguousarray(part[:, k : k + _TERMS]) for part in (a, b.T))
            total += np.einsum("ik,jk->ij", left, right)
            total %= p
    elif min(*a.shape, *b.shape) < _FLINT_FROM:
        total[:] = a.dot(b)
    else:
        entries = (fmpz_mat(a.tolist()) * fmpz_mat(b.tolist())).entries()
        total = np.fromiter(map(int, entries), object).reshape(total.shape)
    return total


def rank(a: np.ndarray, p: int) -> int:
    return _flint(a, p).rank()


def inverse(a: np.ndarray, p: int) -> np.ndarray:
    """Of a matrix that is known to be invertible."""
    entries = _flint(a, p).inv().entries()
    return np.array(list(map(int, entries)), np.int64).reshape(a.shape)


def _flint(a: np.ndarray, p: int) -> nmod_mat:
    return nmod_mat(fmpz_mat(*a.shape, a.ravel().tolist()), p)


def to_mask(flags: np.ndarray) -> int:
    """An integer whose bit i is flags[i]."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def from_mask(mask: int, length: int) -> np.ndarray:
    raw = np.frombuffer(mask.to_bytes(length // 8 + 1, "little"), np.uint8)
    return np.unpackbits(raw, count=length, bitorder="little").view(bool)
