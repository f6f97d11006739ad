"""Choosing kernel vectors of a row space modulo its prime, and lifting the chosen ones to integers."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from random import Random

import numpy as np

from exactfd.core.algebra import Echelon, matmul, primes, residues
from exactfd.core.algebra.lifting import UnluckyPrime, lift_kernel
from exactfd.core.algebra.sparse import Vector
from exactfd.core.budget import Budget
from exactfd.core.passes.modular import Frozen
from exactfd.jacobian.space import RowSpace

_RESIDUE_WORK = 10  # operations for each parameter of a network modulo a new prime


class Chooser:
    """Finds kernel vectors on given parameters that are independent of `known` and of those chosen before.

    The parameters that no row uses give the `units`. Apart from those, a kernel vector is determined by its
    values on the free columns, so `taken` holds just these.
    """

    def __init__(self, space: RowSpace, known: Sequence[Vector]) -> None:
        p = space.p
        self.size = space.net.parameters
        self.form, self.used = space.without_unused()
        self.free = self.used[self.form.free]
        self.pivots = self.used[self.form.pivots]
        self.place = np.full(self.size, -1)
        self.place[self.free] = np.arange(len(self.free))
        self.tails = np.ascontiguousarray(self.form.tail.T)
        dense = np.zeros((len(known), self.size), np.uint32)
        for row, vector in zip(dense, known, strict=True):
            row[list(vector)] = [value % p for value in vector.values()]
        self.taken = Echelon(len(self.free), p)
        self.units = space.unused
        if not self.taken.add(dense[:, self.free]).all():
            # Some combinations of `known` lie among the units, and each makes one of those redundant.
            order = np.concatenate([self.free, np.flatnonzero(self.units)])
            both = Echelon(len(order), p)
            if not both.add(dense[:, order]).all():
                raise UnluckyPrime
            self.units[order[both.pivots]] = False

    @property
    def left(self) -> int:
        """How many more vectors there are, other than units."""
        return len(self.taken.free)

    def choose(self, columns: np.ndarray, keep: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The new vectors other than units, and each one's own column. Without `keep` they stay new."""
        p = self.form.p
        places = self.place[columns]
        own = places[places >= 0]
        within = Echelon(len(own), p)
        if len(own):
            outside = np.ones(self.size, bool)
            outside[columns] = False
            conditions = self.tails[own]
            within.add(conditions[:, outside[self.pivots] & conditions.any(axis=0)].T)
        if not len(within.free):
            return np.zeros((0, self.size), np.uint32), within.free
        values = np.zeros((len(within.free), len(self.free)), np.uint32)
        values[:, own] = within.kernel()
        taken = self.taken if keep else copy(self.taken)
        fresh = taken.add(values)
        vectors = np.zeros((fresh.sum(), self.size), np.uint32)
        vectors[:, self.free] = values[fresh]
        vectors[:, self.pivots] = (p - matmul(values[fresh], self.tails, p)) % p
        return vectors, self.free[own[within.free[fresh]]]


class Lifter:
    """Lifts kernel vectors of a row space, by solving for them again in its own rows modulo other primes."""

    def __init__(self, space: RowSpace, points: np.ndarray | None = None, denominator: int = 1) -> None:
        self.space = space
        self.basis = space.basis
        self.points = points
        self._fresh = primes(space.net.denominator, denominator, random=Random(space.p))
        self._networks: dict[int, Frozen] = {}

    def lift(self, vectors: np.ndarray, free: np.ndarray, budget: Budget) -> Iterator[list[Vector]]:
        """`vectors` and `free` are as `lift_kernel` takes them."""
        basis = self.basis
        space = self.space
        rows: np.ndarray | None = None

        def solve(q: int, columns: np.ndarray) -> Echelon:
            nonlocal rows
            if rows is None:
                entries = space.frozen.entries(*self._passes, columns)
                rows = np.flatnonzero(entries.any(axis=1))
                if 2 * len(columns) < len(rows):
                    rows = rows[Echelon(len(columns), space.p).add(entries[rows], budget)]
            budget.count(_RESIDUE_WORK * space.net.parameters)
            budget.count(len(rows) * (space.net.products + len(columns)))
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
        return self.space.frozen.factors(self.basis.gates, self.basis.x, self.basis.y)

    def _primes(self) -> Iterator[int]:
        yield from list(self._networks)
        for q in self._fresh:
            self._networks[q] = Frozen(self.space.net, q)
            yield q
