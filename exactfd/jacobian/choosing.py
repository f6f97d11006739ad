"""Choosing kernel vectors of a row space modulo its prime, and lifting the chosen ones to integers."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from exactfd.arithmetic import Echelon, matmul, primes, residues
from exactfd.arithmetic.lifting import UnluckyPrime, Vector, lift_kernel
from exactfd.budget import Budget
from exactfd.jacobian.frozen import Frozen
from exactfd.jacobian.space import RowSpace


class Chooser:
    """Finds kernel vectors on given parameters that are independent of `known` and of those chosen before.

    A kernel vector is determined by its values on the free columns, so `taken` holds just those.
    """

    def __init__(self, space: RowSpace, known: Sequence[Vector]) -> None:
        self.form = form = space.echelon
        self.place = np.full(form.columns, -1)
        self.place[form.free] = np.arange(len(form.free))
        self.tails = np.ascontiguousarray(form.tail.T)
        self.taken = Echelon(len(form.free), space.p)
        dense = np.zeros((len(known), form.columns), np.uint32)
        for row, vector in zip(dense, known, strict=True):
            row[list(vector)] = [value % space.p for value in vector.values()]
        if not self.taken.add(dense[:, form.free]).all():
            raise UnluckyPrime

    def choose(self, columns: np.ndarray, keep: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The new vectors, and each one's own column. Without `keep` they can be chosen again."""
        form = self.form
        own = self.place[columns][self.place[columns] >= 0]
        within = Echelon(len(own), form.p)
        if len(own):
            outside = np.ones(form.columns, bool)
            outside[columns] = False
            conditions = self.tails[own]
            within.add(conditions[:, outside[form.pivots] & conditions.any(axis=0)].T)
        if not len(within.free):
            return np.zeros((0, form.columns), np.uint32), within.free
        values = np.zeros((len(within.free), len(form.free)), np.uint32)
        values[:, own] = within.kernel()
        fresh = (self.taken if keep else copy(self.taken)).add(values)
        vectors = np.zeros((fresh.sum(), form.columns), np.uint32)
        vectors[:, form.free] = values[fresh]
        vectors[:, form.pivots] = (form.p - matmul(values[fresh], self.tails, form.p)) % form.p
        return vectors, form.free[own[within.free[fresh]]]


class Lifter:
    """Lifts kernel vectors of a row space, by solving for them again in its own rows modulo other primes."""

    def __init__(self, space: RowSpace, points: np.ndarray | None = None, denominator: int = 1) -> None:
        self.space, self.basis, self.points = space, space.basis, points
        self._fresh = primes(space.net, denominator, random=True)
        self._networks: dict[int, Frozen] = {}

    def lift(self, vectors: np.ndarray, free: np.ndarray, budget: Budget) -> Iterator[list[Vector]]:
        """`vectors` and `free` are as `lift_kernel` takes them."""
        basis, space = self.basis, self.space
        rows: np.ndarray | None = None

        def solve(q: int, columns: np.ndarray) -> Echelon:
            nonlocal rows
            if rows is None:
                entries = space.frozen.entries(*self._passes, columns)
                rows = np.flatnonzero(entries.any(axis=1))
                if 2 * len(columns) < len(rows):
                    rows = rows[Echelon(len(columns), space.p).add(entries[rows], budget)]
            x = basis.x[rows] if self.points is None else self.points[basis.index[rows]]
            matrix = self._networks[q].rows(
                basis.gates[rows], residues(x, q), residues(basis.y[rows], q), columns
            )
            small = Echelon(len(columns), q)
            fresh = small.add(matrix, budget)
            if small.rank == len(set(columns.tolist()).difference(free.tolist())):
                rows = rows[fresh]  # these span, so later primes need no others
            return small

        return lift_kernel(vectors, free, space.p, solve, self._primes(), budget)

    @cached_property
    def _passes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.space.frozen.passes(self.basis.gates, self.basis.x, self.basis.y)

    def _primes(self) -> Iterator[int]:
        yield from list(self._networks)
        for q in self._fresh:
            self._networks[q] = Frozen(self.space.net, q)
            yield q
