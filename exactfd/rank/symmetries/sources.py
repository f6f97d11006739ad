"""Supplies of exact kernel vectors, from which each mechanism takes those on its own parameters."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import UnluckyPrime, Vector
from exactfd.core.budget import Budget
from exactfd.jacobian import RowSpace
from exactfd.jacobian.choosing import Chooser, Lifter
from exactfd.jacobian.identities import prove_identity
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

    Vectors are chosen modulo the prime, and only the chosen ones are lifted and verified.
    """

    def __init__(self, space: RowSpace, patterns: Patterns, scalings: Sequence[Vector]) -> None:
        self.net, self.patterns = space.net, patterns
        self.chooser, self.lifter = Chooser(space, scalings), Lifter(space)
        self.unused = space.unused
        self.aside: list[tuple[np.ndarray, np.ndarray]] = []

    def take(self, columns: np.ndarray, budget: Budget) -> list[Vector]:
        units = columns[self.chooser.units[columns]].tolist()
        self.chooser.units[units] = False
        return self._verified([{column: 1} for column in units], budget) + self._lift(
            *self.chooser.choose(columns), budget
        )

    def pending(self, columns: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.chooser.choose(columns, keep=False)[0].any(axis=0))

    def set_aside(self, columns: np.ndarray) -> None:
        self.aside.append(self.chooser.choose(columns))

    def rest(self) -> list[Vector]:
        self.set_aside(np.arange(self.net.parameters))
        return [vector for chosen in self.aside for vector in self._lift(*chosen, Budget())]

    @property
    def left(self) -> int:
        return self.chooser.left + int(self.chooser.units.sum())

    def _lift(self, chosen: np.ndarray, free: np.ndarray, budget: Budget) -> list[Vector]:
        lifted = self.lifter.lift(chosen, free, budget) if len(free) else ()
        return self._verified([vector for found in lifted for vector in found], budget)

    def _verified(self, vectors: list[Vector], budget: Budget) -> list[Vector]:
        if not all(prove_identity(self.net, vector, self.patterns, budget) for vector in vectors):
            raise UnluckyPrime
        return vectors


class ProvedVectors:
    """Just the vectors on which an upper bound rests."""

    def __init__(self, net: Network, vectors: Sequence[Vector], scalings: int) -> None:
        spans = (SparseSpan[None](net, p) for p in primes(net.denominator))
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
