"""Supplies of exact kernel vectors, from which each mechanism takes those on its own parameters."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import UnluckyPrime
from exactfd.core.algebra.sparse import SparseEchelon, Vector
from exactfd.core.budget import Budget
from exactfd.jacobian import RowSpace
from exactfd.jacobian.choosing import Chooser, Lifter
from exactfd.jacobian.identities import prove_identity
from exactfd.jacobian.parameters import independent_scalings
from exactfd.jacobian.patterns import Patterns
from exactfd.jacobian.sparse import scaling_span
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

    def __init__(
        self, space: RowSpace, patterns: Patterns, known: Sequence[Vector], denominator: int = 1
    ) -> None:
        """`denominator` is that of the patterns' points, if they have any."""
        self.net = space.net
        self.patterns = patterns
        self.chooser = Chooser(space, known)
        self.lifter = Lifter(space, patterns.points, denominator)
        self.unused = space.unused
        self.aside: list[tuple[np.ndarray, np.ndarray]] = []

    def take(self, columns: np.ndarray, budget: Budget) -> list[Vector]:
        units = columns[self.chooser.units[columns]].tolist()
        self.chooser.units[units] = False
        vectors = self._verified([{column: 1} for column in units], budget)
        return vectors + self._lift(*self.chooser.choose(columns), budget)

    def pending(self, columns: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.chooser.choose(columns, keep=False)[0].any(axis=0))

    def set_aside(self, columns: np.ndarray) -> None:
        self.aside.append(self.chooser.choose(columns))

    def rest(self) -> list[Vector]:
        self.set_aside(np.arange(self.net.parameters))
        units = [{column: 1} for column in np.flatnonzero(self.chooser.units).tolist()]
        lifted = [vector for chosen in self.aside for vector in self._lift(*chosen, Budget())]
        return self._verified(units, Budget()) + lifted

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

    def __init__(self, net: Network, vectors: Sequence[Vector], known: Callable[[], list[Vector]]) -> None:
        """`known` gives the architecture's directions. It is not called for a chain, which may be large."""
        self.span = _span_of_known(net, known)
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
            if self.span.add(vector):
                taken.append(vector)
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


def _span_of_known(net: Network, known: Callable[[], list[Vector]]) -> SparseEchelon:
    """Modulo a prime at which they stay independent."""
    if net.is_chain:
        count = len(independent_scalings(net))
        spans = (scaling_span(net, p) for p in primes(net.denominator))
        return next(span for span in spans if span.rank == count)
    vectors = known()
    empty_spans = map(SparseEchelon, primes())
    return next(span for span in empty_spans if all(map(span.add, vectors)))
