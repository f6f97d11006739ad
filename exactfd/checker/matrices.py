"""Integer matrices M, written out or entry by entry, behind one interface.

The entries are Python integers, or int64. A product in int64 is modulo p, or if p is 0 is one that the
caller knows not to overflow.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from exactfd.checker.algebra import check_shape, ranges, reduce, small_times, times, zeros
from exactfd.checker.numbers import Vector
from exactfd.checker.reading import need

MAX_WRITTEN_OUT = 1 << 25  # entries of a sparse matrix, for the rules that only small networks reach
_WHOLE_TERMS = 256  # so many products of residues add up to less than 2^64
_HALF = 14  # bits of half a residue
_MAX_HALF_TERMS = 1 << 20  # so many products of a residue and a half add up to less than 2^63


class Groups:
    """The places in an array, grouped by the key that stands there."""

    def __init__(self, keys: np.ndarray) -> None:
        self._order = np.argsort(keys, kind="stable")
        self._sorted = keys[self._order].astype(np.int64)

    def members(self, keys: Any) -> tuple[np.ndarray, np.ndarray]:
        """All the places of each of these keys, and for each place the number of its key among them."""
        starts = np.searchsorted(self._sorted, keys, "left")
        sizes = np.searchsorted(self._sorted, keys, "right") - starts
        places, which = ranges(starts, sizes)
        return self._order[places], which


@dataclass(frozen=True, eq=False)
class DenseMatrix:
    array: np.ndarray

    @property
    def entries(self) -> np.ndarray:
        """The array that `map` acts on."""
        return self.array

    @property
    def longest_row(self) -> int:
        return self.array.shape[1]

    @property
    def norm(self) -> int:
        """The greatest sum of the sizes of a row's entries."""
        return abs(self.array).sum(axis=1).max()

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "DenseMatrix":
        """The matrix of a function of each entry. The function must take 0 to 0."""
        return DenseMatrix(function(self.array))

    def apply(self, vectors: np.ndarray, p: int = 0) -> np.ndarray:
        """M v for each row v."""
        if p or self.array.dtype == object:
            return times(vectors, self.array.T, p)
        return small_times(vectors, self.array.T)

    def pull(self, forms: np.ndarray, p: int = 0) -> np.ndarray:
        """c M for each row c."""
        used = forms.any(axis=0)
        return DenseMatrix(self.array[used].T).apply(forms[:, used], p)

    def combine_rows(self, factors: Vector) -> Vector:
        """c M for one sparse c."""
        if not factors:
            return {}
        total = np.array(list(factors.values()), object).dot(self.array[list(factors)])
        return {column: entry for column, entry in enumerate(total.tolist()) if entry}


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """Entry e adds table[terms[e]] at (rows[e], columns[e]). Several entries may have one place."""

    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    terms: np.ndarray
    table: np.ndarray

    @cached_property
    def array(self) -> np.ndarray:
        height, width = self.shape
        need(height * width <= MAX_WRITTEN_OUT, f"a layer of {height:,} by {width:,} is too large for it")
        array = np.zeros(self.shape, self.table.dtype)
        np.add.at(array, (self.rows, self.columns), self.table[self.terms])
        return array

    @property
    def entries(self) -> np.ndarray:
        return self.table

    @property
    def norm(self) -> int:
        return self.map(abs).apply(np.ones((1, self.shape[1]), object)).max()

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "SparseMatrix":
        return replace(self, table=function(self.table))

    def apply(self, vectors: np.ndarray, p: int = 0) -> np.ndarray:
        check_shape(len(vectors), self.shape[0])
        if self.table.dtype == object:
            return self._apply_exactly(vectors)
        if not p:
            return (self._compressed @ vectors.T).T
        if self.longest_row <= _WHOLE_TERMS:
            return reduce(self._unsigned.apply(vectors.view(np.uint64)), p).view(np.int64)
        need(self.longest_row <= _MAX_HALF_TERMS, "a sum has more terms than the limit")
        high = reduce(self.apply(vectors >> _HALF), p)
        low = self.apply(vectors & (1 << _HALF) - 1)
        return reduce((high << _HALF) + low, p)

    def pull(self, forms: np.ndarray, p: int = 0) -> np.ndarray:
        return self._transposed.apply(forms, p)

    def combine_rows(self, factors: Vector) -> Vector:
        entries, which = self.by_row.members(list(factors))
        products = self.table[self.terms[entries]] * np.array(list(factors.values()), object)[which]
        total: Vector = defaultdict(int)
        for column, product in zip(self.columns[entries].tolist(), products.tolist(), strict=True):
            total[column] += product
        return {column: entry for column, entry in total.items() if entry}

    @cached_property
    def by_row(self) -> Groups:
        return Groups(self.rows)

    @cached_property
    def by_column(self) -> Groups:
        return Groups(self.columns)

    def _apply_exactly(self, vectors: np.ndarray) -> np.ndarray:
        totals = zeros(len(vectors), self.shape[0])
        for total, vector in zip(totals, vectors, strict=True):
            entries = np.flatnonzero((vector != 0)[self.columns])
            products = self.table[self.terms[entries]] * vector[self.columns[entries]]
            np.add.at(total, self.rows[entries], products)
        return totals

    @cached_property
    def longest_row(self) -> int:
        return int(np.bincount(self.rows).max(initial=0))

    @cached_property
    def _unsigned(self) -> "SparseMatrix":
        return self.map(lambda residues: residues.view(np.uint64))

    @cached_property
    def _transposed(self) -> "SparseMatrix":
        return replace(self, shape=(self.shape[1], self.shape[0]), rows=self.columns, columns=self.rows)

    @cached_property
    def _compressed(self) -> Any:
        from scipy.sparse import csr_array  # dense networks are checked sooner without it

        return csr_array((self.table[self.terms], (self.rows, self.columns)), shape=self.shape)


Matrix = DenseMatrix | SparseMatrix
