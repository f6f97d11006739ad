"""An upper bound on the dimension from sparse kernel vectors and the facts that they need."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import Vector
from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.numbers import exact_concatenation
from exactfd.errors import OutOfBudget
from exactfd.facts.evidence import Cube, Proof, in_order
from exactfd.facts.kernel.activity import Activity, Wiring
from exactfd.facts.kernel.candidates import SparseVectors
from exactfd.facts.kernel.unused import Conjectures, unused_parameters
from exactfd.facts.prover import Prover
from exactfd.jacobian.identities import Identity, prove_identity
from exactfd.jacobian.patterns import Patterns
from exactfd.jacobian.sparse import SparseSpan
from exactfd.network import Network

_MAX_CUBES = 4096  # given to the prover at once: it must get round all of them in a short budget
_GRACE = 0.5  # seconds past the deadline for counting what has been proved
_ENTRY_COST = 40  # operations for each entry of the layers in a survey, besides one for each 64 patterns
_ADDING_COST = 30_000  # operations to add a vector to the span, besides those for its entries
_UNIT_COST = 3000  # and to add a unit vector
_VECTOR_COST = 500  # operations for each entry of a vector, to reduce it and to analyse it


class _ConditionalVector(NamedTuple):
    """Kernel vectors, provided that the cubes are facts."""

    identities: list[Identity]
    cubes: frozenset[Cube]


class Kernel(NamedTuple):
    """The dimension is at most the parameters less the rank, modulo the prime, of three kinds of vector: the
    architecture's directions, the identities, and the unit vectors of the unused parameters."""

    prime: int
    identities: tuple[Identity, ...]
    proofs: tuple[Proof, ...]
    unused: tuple[int, ...]


class UpperBound:
    """`upper` is proved on `domain`, a box in inner coordinates, and never rises. `net` has no softmax.

    >>> net = Network([([[1], [1]], [0, -2]), ([[1, 1]], [0])])
    >>> bound = UpperBound(net, net.inner_box((-1, 1)))
    >>> len(bound.advance(np.array([[True, False], [False, False]]), Budget()))
    0
    >>> net.architecture_bound, bound.upper, bound.exhausted
    (5, 3, True)
    """

    def __init__(self, net: Network, domain: Box, prover: Prover | None = None) -> None:
        self.net = net
        self.prover = prover or Prover(net, domain)
        self.exhausted = False
        """Whether the last call left nothing to try, until the sample grows."""
        self._wiring = Wiring(net)
        self._span: SparseSpan[_ConditionalVector | int] = SparseSpan(net, next(primes(net.denominator)))
        self._returned = len(self.prover.known.witnesses)
        # A survey goes through the sample for vectors and the facts that they need, over many calls.
        self._survey: Iterator[float] | None = None
        self._surveyed: tuple[int, int] | None = None  # the numbers of patterns and of witnesses
        self._survey_budget = Budget()
        self._survey_start = 0.0
        self._conditional: dict[frozenset[tuple[int, int]], _ConditionalVector] = {}
        self._done: set[frozenset[tuple[int, int]]] = set()
        # The facts for unused parameters: waiting, with the prover, and proved.
        self._conjectures: Iterator[tuple[Cube, float]] = iter(())
        self._asked: dict[Cube, float] = {}
        self._facts: set[Cube] = set()
        self._facts_counted = -1
        self._counted = np.zeros(net.parameters, bool)

    @property
    def upper(self) -> int:
        return min(self.net.architecture_bound, self.net.parameters - self._span.rank)

    def evidence(self) -> Kernel:
        """The proof of `upper`, where that is below the architecture bound."""
        reasons = list(self._span.reasons())
        unused = tuple(sorted(reason for reason in reasons if isinstance(reason, int)))
        vectors = [reason for reason in reasons if isinstance(reason, _ConditionalVector)]
        facts = self._facts.union(*(vector.cubes for vector in vectors))
        proofs = tuple(in_order(self.prover.proofs(sorted(facts))))
        return Kernel(self._span.p, tuple(vector.identities[0] for vector in vectors), proofs, unused)

    def advance(self, gates: np.ndarray, budget: Budget) -> np.ndarray:
        """Try to prove what the sample `gates`, a row a region, suggests. The sample may only grow.

        Returns exact inner points of regions that the sample lacks, soon after there are any.
        """
        self.exhausted = False
        witnesses = self.prover.known.witnesses
        if not len(gates):
            self.prover.decide([()], budget)
        self._go_on_surveying(gates, budget.turn(budget.remaining_work / 2))
        worth = self._open_cubes()
        best = dict(worth.most_common(_MAX_CUBES))
        self.prover.decide(list(best), budget, eager=True, worth=list(best.values()))
        counting = Budget(budget.remaining + _GRACE)  # what is proved is counted, even if the turn is over
        with suppress(OutOfBudget):
            self._count_proved(counting)
            up_to_date = self._survey is None and self._surveyed == (len(gates), len(witnesses))
            self.exhausted = up_to_date and not self._open_cubes() and not self._asked
        budget.count(counting.work)
        points = [witness.point[None] for witness in witnesses[self._returned :]]
        self._returned += len(points)
        return exact_concatenation([np.zeros((0, self.net.inputs)), *points])

    def _open_cubes(self) -> Counter[Cube]:
        """Those to work on, each with the dimensions that it is worth."""
        self._asked.update(islice(self._conjectures, max(0, _MAX_CUBES - len(self._asked))))
        worth: Counter[Cube] = Counter()
        worth.update(self._asked)
        for _, cubes in self._conditional.values():
            for cube in cubes:
                worth[cube] += 1 / len(cubes)  # type: ignore[assignment]
        return Counter({cube: share for cube, share in worth.items() if self.prover.is_open(cube)})

    def _go_on_surveying(self, gates: np.ndarray, budget: Budget) -> None:
        witnesses = self.prover.known.witnesses
        size = len(gates), len(witnesses)
        survey = self._survey
        surveyed = self._surveyed
        if survey is None and surveyed != size and any(size):
            survey = self._surveying(np.vstack([gates, *(witness.gates for witness in witnesses)]))
            surveyed = size
        # While it runs, the survey is marked as never done, so that an interrupt makes it start again.
        self._survey = None
        self._surveyed = None
        self._survey_budget = budget
        self._survey_start = budget.work
        try:
            for work in survey or ():
                budget.count(work)
                budget.check()
        except OutOfBudget:
            self._survey = survey
        self._surveyed = surveyed

    def _surveying(self, gates: np.ndarray) -> Iterator[float]:
        """Yields its work."""
        sample = Activity(self._wiring, gates)
        conjectures = Conjectures(sample, gates)
        self._conjectures = conjectures.facts()
        self._asked = {}
        patterns = Patterns(gates)
        self._conditional = {
            key: vector
            for key, vector in self._conditional.items()
            if not any(map(patterns.where, vector.cubes))
        }
        yield 3e5 + 2 * gates.size + self.net.products * (_ENTRY_COST + len(sample.everywhere))
        candidates = SparseVectors(sample, self._span.p)
        for family in candidates.families(conjectures.unused):
            while family and not self._analyse(family, patterns):
                yield 0
            yield candidates.take_work() + _VECTOR_COST * sum(map(len, family[:1]))

    def _analyse(self, family: list[Vector], patterns: Patterns) -> bool:
        """Find the cubes that some vectors need. Returns False to be called again with a new budget."""
        vector = family[0]
        key = frozenset(vector.items())
        if key in self._conditional or key in self._done or not any(map(self._span.remainder, family)):
            return True
        budget = self._survey_budget
        had_most_of_a_turn = budget.work - self._survey_start <= budget.remaining_work
        cubes: set[Cube] = set()
        try:
            identity = prove_identity(self.net, vector, patterns, budget, cubes)
        except OutOfBudget:
            return had_most_of_a_turn  # one that is too long for that must not hold up the others
        if identity is None:
            self._done.add(key)
        else:
            identities = [replace(identity, vector=own) for own in reversed(family)]
            self._conditional[key] = _ConditionalVector(identities, frozenset(cubes))
        return True

    def _count_proved(self, budget: Budget) -> None:
        known = self.prover.known
        for cube in list(self._asked):
            if fact := known.fact_within(cube):
                self._facts.add(fact)
            if not self.prover.is_open(cube):
                del self._asked[cube]
        if self._facts_counted < len(self._facts):
            unused = unused_parameters(self._wiring, self._facts)
            # From the last, so that a direction of the architecture is cleared of them in one step.
            for parameter in unused[~self._counted[unused]][::-1].tolist():
                budget.spend(_UNIT_COST)
                self._span.add({parameter: 1}, parameter)
                self._counted[parameter] = True
            self._facts_counted = len(self._facts)
        for key, (identities, cubes) in list(self._conditional.items()):
            if all(map(known.fact_within, cubes)):
                while identities:
                    budget.spend(_ADDING_COST + _VECTOR_COST * len(identities[-1].vector))
                    self._span.add(identities[-1].vector, _ConditionalVector(identities[-1:], cubes))
                    identities.pop()
                self._done.add(key)
                del self._conditional[key]
