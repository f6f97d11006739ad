"""An upper bound on the dimension from sparse kernel vectors and the facts that they need."""

import contextlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import Vector
from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.numbers import fractions
from exactfd.errors import OutOfBudget
from exactfd.facts.candidates import Candidates
from exactfd.facts.evidence import Cube, Proof, in_order
from exactfd.facts.prover import Prover
from exactfd.jacobian.identities import Identity, prove_identity
from exactfd.jacobian.patterns import Patterns
from exactfd.jacobian.sparse import SparseSpan
from exactfd.network import Network

_MAX_CUBES = 4096  # given to the prover at once: it must get round all of them in a short budget
_GRACE = 0.2  # seconds past the budget for counting what has been proved

_Plan = tuple[Identity, frozenset[Cube]]
"""A kernel vector, provided that the cubes are facts."""


class Kernel(NamedTuple):
    """The dimension is at most the parameters less the rank of the scalings and these, modulo the prime."""

    prime: int
    identities: tuple[Identity, ...]
    proofs: tuple[Proof, ...]


class UpperBound:
    """`upper` is proved on `domain`, a box in inner coordinates, and never rises.

    >>> net = Network([([[1], [1]], [0, -2]), ([[1, 1]], [0])])
    >>> bound = UpperBound(net, net.inner_box((-1, 1)))
    >>> len(bound.advance(np.array([[True, False], [False, False]]), Budget()))
    0
    >>> net.architecture_bound, bound.upper, bound.exhausted
    (5, 3, True)
    """

    def __init__(self, net: Network, domain: Box, prover: Prover | None = None) -> None:
        self.net, self.prover = net, prover or Prover(net, domain)
        self._span: SparseSpan[_Plan] = SparseSpan(net, next(primes(net.denominator)))
        self._unused: dict[Cube, list[int]] = {}  # parameters that a cube would show to have no effect
        self._plans: dict[frozenset[tuple[int, int]], _Plan] = {}
        self._failed: set[frozenset[tuple[int, int]]] = set()
        self._survey: Iterator[None] | None = None
        self._surveyed, self._returned = (-1, -1), len(self.prover.known.witnesses)
        self._budget = Budget()
        self.exhausted = False
        """Whether the last call left nothing to try, until the sample grows."""

    @property
    def upper(self) -> int:
        return min(self.net.architecture_bound, self.net.parameters - self._span.rank)

    def evidence(self) -> Kernel:
        """The proof of `upper`, where that is below the architecture bound."""
        plans = list(self._span.reasons())
        facts = sorted({cube for _, cubes in plans for cube in cubes})
        identities = tuple(identity for identity, _ in plans)
        return Kernel(self._span.p, identities, tuple(in_order(self.prover.proofs(facts))))

    def advance(self, gates: np.ndarray, budget: Budget) -> np.ndarray:
        """Try to prove what the sample `gates`, a row a region, suggests. The sample may only grow.

        Returns exact inner points of regions that the sample lacks, soon after there are any.
        """
        known, self.exhausted = self.prover.known, False
        if not len(gates):
            self.prover.decide([()], budget)
        self._go_on_surveying(gates, budget.within(budget.remaining / 2))
        worth = Counter({cube: float(len(columns)) for cube, columns in self._unused.items()})
        for _, cubes in self._plans.values():
            worth.update(dict.fromkeys(cubes, 1 / max(1, len(cubes))))
        best = [pair for pair in worth.most_common() if self.prover.is_open(pair[0])][:_MAX_CUBES]
        self.prover.decide([cube for cube, _ in best], budget, eager=True, worth=[w for _, w in best])
        with contextlib.suppress(OutOfBudget):
            self._harvest(Budget(budget.remaining + _GRACE))
            up_to_date = self._surveyed == (len(gates), len(known.witnesses))
            self.exhausted = up_to_date and self._survey is None and not any(map(self.prover.is_open, worth))
        points = [witness.point for witness in known.witnesses[self._returned :]]
        self._returned += len(points)
        if any(point.dtype == object for point in points):
            points = [fractions(point) for point in points]
        return np.array(points).reshape(-1, self.net.inputs)

    def _go_on_surveying(self, gates: np.ndarray, budget: Budget) -> None:
        witnesses, self._budget = self.prover.known.witnesses, budget
        # While it runs, the survey is marked as never done, so that an interrupt makes it start again.
        survey, surveyed, self._survey, self._surveyed = self._survey, self._surveyed, None, (-1, -1)
        size = len(gates), len(witnesses)
        if survey is None and surveyed != size and any(size):
            survey, surveyed = self._plan(np.vstack([gates, *(w.gates for w in witnesses)])), size
        for _ in survey or ():
            if budget.remaining <= 0:
                self._survey = survey
                break
        self._surveyed = surveyed

    def _plan(self, gates: np.ndarray) -> Iterator[None]:
        patterns = Patterns(gates)
        yield
        candidates = Candidates(self.net, patterns, self._span.p)
        unused: dict[Cube, list[int]] = {}
        for found in candidates.unused():
            for cube, column in found:
                unused.setdefault(cube, []).append(column)
            yield
        self._unused = unused
        self._plans = {
            key: plan for key, plan in self._plans.items() if not any(map(patterns.where, plan[1]))
        }
        for vector in candidates.vectors():
            yield
            while vector is not None and not self._analyse(vector, patterns):
                yield

    def _analyse(self, vector: Vector, patterns: Patterns) -> bool:
        """Find the cubes that a vector needs. Returns False to be called again with a new budget."""
        key, cubes = frozenset(vector.items()), set[Cube]()
        if key in self._plans or key in self._failed or not self._span.remainder(vector):
            return True
        fresh = self._budget.elapsed < self._budget.remaining
        try:
            identity = prove_identity(self.net, vector, patterns, self._budget, cubes)
        except OutOfBudget:
            return fresh  # one that is too long for most of a call must not hold up the others
        if identity is None:
            self._failed.add(key)
        else:
            self._plans[key] = identity, frozenset(cubes)
        return True

    def _harvest(self, budget: Budget) -> None:
        known, net = self.prover.known, self.net
        for cube, columns in list(self._unused.items()):
            if known.fact_within(cube):
                while columns:
                    budget.check()
                    depth = bisect_right(net.parameter_offsets, columns[-1]) - 1
                    neuron = depth, (columns[-1] - net.parameter_offsets[depth]) // net.layers[depth].block
                    identity = Identity({columns[-1]: 1}, (((), (neuron,)),))
                    self._span.add(identity.vector, (identity, frozenset([cube])))
                    columns.pop()
        for key, plan in list(self._plans.items()):
            budget.check()
            if all(map(known.fact_within, plan[1])):
                self._span.add(plan[0].vector, plan)
                del self._plans[key]
