"""Supplies of exact kernel vectors, from which each mechanism takes those on its own parameters."""

from collections.abc import Sequence
from copy import copy
from typing import Protocol

import numpy as np

from exactfd.arithmetic import Echelon, primes
from exactfd.arithmetic.lifting import UnluckyPrime, Vector
from exactfd.budget import Budget
from exactfd.jacobian import RowSpace
from exactfd.jacobian.identities import prove_identity
from exactfd.jacobian.kernel import Lifter
from exactfd.jacobian.patterns import Patterns
from exactfd.jacobian.sparse import SparseSpan
from exactfd.network import Network


class Source(Protocol):
    unused: np.ndarray
    """For each parameter, whether it changes nothing at all."""

    @property
    def left(self) -> int:
        """No more than so many vectors are still to be taken."""

    def take(self, columns: np.ndarray, budget: Budget) -> list[Vector]:
        """Kernel vectors on these parameters, independent of the scalings and of all taken before."""

    def pending(self, columns: np.ndarray) -> np.ndarray:
        """The parameters that some such vectors use, without taking them."""

    def set_aside(self, columns: np.ndarray) -> None:
        """Keep such vectors from being taken, so that no later mechanism gets the credit."""

    def rest(self) -> list[Vector]:
        """The vectors that were set aside, and all that are left."""


class WholeKernel:
    """The kernel of `space`, whose rank is the proved dimension and whose rows are among those of `patterns`.

    A kernel vector is known by its values on the free columns. Vectors are chosen there, modulo the prime,
    and only the chosen ones are lifted and verified.
    """

    def __init__(self, space: RowSpace, patterns: Patterns, scalings: Sequence[Vector]) -> None:
        self.space, self.patterns, self.lifter = space, patterns, Lifter(space)
        form = space.echelon
        self.place = np.full(form.columns, -1)
        self.place[form.free] = np.arange(len(form.free))
        self.tails = np.ascontiguousarray(form.tail.T)
        self.unused = np.zeros(form.columns, bool)
        self.unused[form.free] = ~self.tails.any(axis=1)
        self.taken = Echelon(len(form.free), space.p)
        dense = np.zeros((len(scalings), form.columns), np.uint32)
        for row, vector in zip(dense, scalings, strict=True):
            row[list(vector)] = [value % space.p for value in vector.values()]
        if not self.taken.add(dense[:, form.free]).all():
            raise UnluckyPrime
        self.aside: list[tuple[np.ndarray, np.ndarray]] = []

    def take(self, columns: np.ndarray, budget: Budget) -> list[Vector]:
        return self._lift(*self._choose(columns, self.taken), budget)

    def pending(self, columns: np.ndarray) -> np.ndarray:
        values, _ = self._choose(columns, copy(self.taken))
        return np.flatnonzero(self.space.echelon.kernel(values).any(axis=0))

    def set_aside(self, columns: np.ndarray) -> None:
        self.aside.append(self._choose(columns, self.taken))

    def rest(self) -> list[Vector]:
        self.set_aside(np.arange(len(self.place)))
        return [vector for chosen in self.aside for vector in self._lift(*chosen, Budget())]

    @property
    def left(self) -> int:
        return len(self.taken.free)

    def _choose(self, columns: np.ndarray, taken: Echelon) -> tuple[np.ndarray, np.ndarray]:
        """The new vectors on these columns, by their values on the free ones, and each one's own column."""
        form = self.space.echelon
        own = self.place[columns][self.place[columns] >= 0]
        within = Echelon(len(own), form.p)
        if len(own):
            outside = np.ones(form.columns, bool)
            outside[columns] = False
            conditions = self.tails[own]
            within.add(conditions[:, outside[form.pivots] & conditions.any(axis=0)].T)
        values = np.zeros((len(within.free), len(form.free)), np.uint32)
        if not len(values):
            return values, within.free
        values[:, own] = within.kernel()
        fresh = taken.add(values)
        return values[fresh], form.free[own[within.free[fresh]]]

    def _lift(self, values: np.ndarray, free: np.ndarray, budget: Budget) -> list[Vector]:
        if self.unused[free].all():
            vectors = [{column: 1} for column in free.tolist()]
        else:
            lifted = self.lifter.lift(self.space.echelon.kernel(values), free, budget)
            vectors = [vector for found in lifted for vector in found]
        if not all(prove_identity(self.space.net, vector, self.patterns, budget) for vector in vectors):
            raise UnluckyPrime
        return vectors


class ProvedVectors:
    """Just the vectors on which an upper bound rests."""

    def __init__(self, net: Network, vectors: Sequence[Vector], scalings: int) -> None:
        spans = (SparseSpan[None](net, p) for p in primes(net))
        self.span = next(span for span in spans if span.rank == scalings)
        self.unused = np.zeros(net.parameters, bool)
        self.unused[[min(vector) for vector in vectors if len(vector) == 1]] = True
        self.waiting: dict[int, list[Vector]] = {}
        for vector in vectors:
            self.waiting.setdefault(min(vector), []).append(vector)
        self.starts = np.isin(np.arange(net.parameters), list(self.waiting))
        self.left = len(vectors)
        self.aside: list[Vector] = []

    def take(self, columns: np.ndarray, budget: Budget) -> list[Vector]:
        taken = []
        for vector in self._within(columns):
            budget.check()
            self.waiting[min(vector)].remove(vector)
            self.starts[min(vector)] = bool(self.waiting[min(vector)])
            self.left -= 1
            before = self.span.rank
            self.span.add(vector, None)
            taken += [vector] * (self.span.rank - before)
        return taken

    def pending(self, columns: np.ndarray) -> np.ndarray:
        return np.array(sorted(set().union(*self._within(columns))), int)

    def set_aside(self, columns: np.ndarray) -> None:
        self.aside += self.take(columns, Budget())

    def rest(self) -> list[Vector]:
        self.set_aside(np.arange(len(self.starts)))
        return self.aside

    def _within(self, columns: np.ndarray) -> list[Vector]:
        starts = columns[self.starts[columns]].tolist()
        allowed = set(columns.tolist()) if starts else set()
        return [vector for start in starts for vector in self.waiting[start] if vector.keys() <= allowed]
