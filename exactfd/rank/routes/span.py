"""The rank of a complete list of regions or points: by kernel vectors, by relations, or probably."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from random import Random, SystemRandom

import numpy as np

from exactfd.core.algebra import Echelon, primes, residues
from exactfd.core.algebra.lifting import UnluckyPrime
from exactfd.core.algebra.sparse import Vector
from exactfd.core.budget import Budget
from exactfd.jacobian import RowSpace
from exactfd.jacobian.batches import isolated_points, spanning_points
from exactfd.jacobian.chance import chance_of_error, chance_of_lower_rank, seem_to_span
from exactfd.jacobian.complement import BatchComplement
from exactfd.jacobian.entries import BatchJacobian
from exactfd.jacobian.identities import Identity, prove_identity
from exactfd.jacobian.kernel import lifted_kernel
from exactfd.jacobian.patterns import Patterns
from exactfd.jacobian.relations import RowList, reduced_from_the_end, with_constant
from exactfd.jacobian.space import Rows
from exactfd.network import Network
from exactfd.rank.bounds import Bounds
from exactfd.rank.evidence import IndependentRows, KernelVectors, RowRelations
from exactfd.rank.reports import AtLeast, AtMost, Doing, Probably, Report, Route

Support = Generator[Report | None, None, tuple[np.ndarray, np.ndarray] | None]
"""Work that ends with a gauge, and the other parameters that the kernel moves."""

_TESTING = "testing the rank modulo random primes"


class Span:
    """The patterns `gates`, with all their rows or only those at `points` (inner coordinates).

    `names` are the numbers by which the evidence knows the points, and `witness` gives a region's point.
    """

    def __init__(
        self,
        net: Network,
        budget: Budget,
        gates: np.ndarray,
        points: np.ndarray | None = None,
        names: np.ndarray | None = None,
        witness: Callable[[int], np.ndarray] | None = None,
    ) -> None:
        self.net = net
        self.budget = budget
        self.kept = np.arange(len(gates))
        """The places of the patterns or points whose rows it holds. The others add nothing."""
        self._stands_for_others = np.zeros(len(gates), bool)
        if points is not None:
            points = with_constant(points)
            denominator = RowList(net, gates, points).denominator
            self.kept, self._stands_for_others = spanning_points(gates, points, denominator)
            gates = gates[self.kept]
            points = points[self.kept]
        self.rows = RowList(net, gates, points)
        self.rank = 0
        """Of the most independent rows that it has found."""
        self.fruitless_primes = 0
        """In a row, of the lifting that ran last."""
        self._basis: Callable[[], Rows] = partial(self.rows.rows, np.zeros(0, np.int64), 2)
        self._names = self.kept if names is None else names[self.kept]
        self._witness = witness

    def by_counting(self) -> Route:
        yield self._at_most_by(())
        yield None

    def by_kernel(self, space: RowSpace | None = None) -> Route:
        """`space`, if given, already holds all the rows."""
        for p in self._primes():
            if space is None or space.p != p:
                space = RowSpace(self.net, p)
                yield from self._fill(space)
            with suppress(UnluckyPrime):
                return (yield from self._prove_kernel(space))

    def by_support(self, support: Support, most_columns: int) -> Route:
        """As `by_kernel`, on only the parameters that the kernel moves."""
        found = yield from support
        if found is None or len(found[1]) > most_columns:
            return
        for p in self._primes():
            with suppress(UnluckyPrime):
                space = RowSpace(self.net, p, support=found)
                yield from self._fill(space)
                return (yield from self._prove_kernel(space))

    def by_relations(self) -> Route:
        for p in self._primes():
            form = yield from self._eliminate(p)
            with suppress(UnluckyPrime):
                return (yield from self._prove_relations(form.kernel(), p))

    def complement(self, points: int, largest_side: int, p: int | None = None) -> BatchComplement:
        """Of the batch's first `points`, by default modulo the first prime."""
        assert self.rows.points is not None
        p = p or next(self._primes())
        jacobian = BatchJacobian(
            self.net, self.rows.gates[:points], self.rows.points[:points], p, self.budget
        )
        return BatchComplement(jacobian, largest_side, self.budget)

    def by_complement(self, complement: BatchComplement, activity: str = "reducing rows") -> Route:
        p = complement.p
        for numbers in complement.independent_rows():
            yield self._at_least_by(p, len(numbers), partial(self.rows.rows, numbers, p))
            yield Doing(activity)

    def by_relations_of(self, complement: BatchComplement, most_rows: int) -> Route:
        """As `by_relations`, with no Gram matrix but that of the rows that the relations involve."""
        relations = complement.relations(most_rows)
        if relations is not None:
            basis = reduced_from_the_end(relations, complement.p, self.budget)
            with suppress(UnluckyPrime):
                yield from self._prove_relations(basis, complement.p)

    def by_random_complements(self, bounds: Bounds, largest_side: int) -> Route:
        """The rank modulo random primes. It is greater than each of those only if all of them are unlucky."""
        chance = chance_of_lower_rank(bounds.upper, self.rows)
        doubt = 1.0
        for p in self._primes(SystemRandom()):
            complement = self.complement(len(self.kept), largest_side, p)
            if not complement.complete:
                return
            yield from self.by_complement(complement, _TESTING)
            doubt *= chance
            yield Probably(bounds.lower, doubt)
            yield Doing(_TESTING)
            if bounds.probable:
                return

    def by_first_rows(self, count: int) -> Route:
        """Where neither side fits in memory, some of the rows still give a lower bound."""
        yield from self._eliminate(next(self._primes()), count)

    def by_chance(self, bounds: Bounds, by_rows: bool) -> Route:
        """Test the lower bound's rows modulo random primes, until a greater rank would hardly stay hidden."""
        tested = refuted = -1
        hypotheses = 0
        for p in self._primes(SystemRandom()):
            if self.rank != tested:
                tested = self.rank
                basis = self._basis()
                # Each hypothesis could be the wrong one. The reciprocals of these factors add up to 1.
                hypotheses += 1
                doubt = float(hypotheses * (hypotheses + 1))
            possible = tested >= bounds.lower and tested > refuted
            if possible and (yield from seem_to_span(basis, self.rows, p, self.budget)):
                doubt *= chance_of_error(tested, self.rows)
                yield Probably(tested, min(doubt, 1.0))
                yield Doing(_TESTING)
                if bounds.probable:
                    return
            else:
                # A failed test refutes the hypothesis, and the tests that it passed count for nothing.
                yield Probably(tested, 1.0)
                refuted = tested
                yield from self._eliminate(p) if by_rows else self._fill(RowSpace(self.net, p))

    def _primes(self, random: Random | None = None) -> Iterator[int]:
        return primes(self.net.denominator, self.rows.denominator, random=random)

    def _at_least_by(self, p: int, count: int, rows: Callable[[], Rows]) -> AtLeast:
        """The first `count` of `rows()`, which may grow, are independent modulo p."""

        def basis() -> Rows:
            return Rows(*(part[:count] for part in rows()))

        def evidence() -> IndependentRows:
            found = basis()
            return IndependentRows(p, found._replace(index=self._names[found.index]), self._witness)

        if count > self.rank:
            self.rank = count
            self._basis = basis
        return AtLeast(count, evidence)

    def _at_most_by(self, relations: tuple[Vector, ...]) -> AtMost:
        names = None if self.rows.points is None else self._names
        return AtMost(
            self.rows.count - len(relations), partial(RowRelations, self.rows.gates, names, relations)
        )

    def _fill(self, space: RowSpace, chosen: np.ndarray | None = None) -> Route:
        """Add all rows, or only those of the `chosen` points, which then give no lower bound."""
        gates = self.rows.gates
        points = self.rows.points
        if chosen is not None and points is not None:
            gates = gates[chosen]
            points = points[chosen]
        for _ in space.adding(gates, self.budget, None if points is None else residues(points, space.p)):
            if chosen is None:
                yield self._at_least_by(space.p, space.rank, lambda: space.basis)
            yield Doing("reducing rows")

    def _eliminate(self, p: int, count: int | None = None) -> Generator[Report, None, Echelon]:
        for form in self.rows.eliminate(p, self.budget, count):
            yield self._at_least_by(p, form.rank, partial(self.rows.rows, form.pivots, p))
            yield Doing("reducing rows")
        return form

    def _prove_relations(self, basis: np.ndarray, p: int) -> Route:
        candidates: list[Vector] = []
        for found in self._watched(self.rows.lifted_relations(basis, p, self.budget)):
            candidates += found
            yield Doing("lifting relations among rows")
        for _ in self.rows.verifying(candidates, self.budget):
            yield Doing("proving relations among rows")
        yield self._at_most_by(tuple(candidates))
        yield None

    def _watched(self, lifting: Iterator[list[Vector]]) -> Iterator[list[Vector]]:
        fruitless = 0
        for found in lifting:
            fruitless = 0 if found else fruitless + 1
            self.fruitless_primes = fruitless
            yield found
        self.fruitless_primes = 0

    def _prove_kernel(self, space: RowSpace) -> Route:
        gates = self.rows.gates
        points = self.rows.points
        exempt = np.zeros(len(gates), bool)
        if points is not None:
            # Points whose rows depend on no others make the kernel dense, and need no kernel to be counted.
            exempt = isolated_points(space, gates, points, self.budget) & ~self._stands_for_others
            if exempt.any():
                space = RowSpace(self.net, space.p)
                yield from self._fill(space, ~exempt)
                gates = gates[~exempt]
                points = points[~exempt]
        # The checker takes a match between losers as off, and these proofs must be about the same patterns.
        patterns = Patterns(gates & self.net.deciding(gates), points)
        kernel = lifted_kernel(space, self.budget, points, self.rows.denominator)
        top = kernel.top + self.net.outputs * int(exempt.sum())
        places = tuple(self._names[exempt].tolist())
        proved: list[Identity] = []

        def evidence(count: int) -> KernelVectors:
            return KernelVectors(space.p, tuple(proved[:count]), None, places)

        yield AtMost(top, partial(evidence, 0))
        for vectors in self._watched(kernel.vectors):
            for vector in vectors:
                identity = prove_identity(self.net, vector, patterns, self.budget)
                if identity is None:
                    raise UnluckyPrime
                proved.append(identity)
                yield AtMost(top - len(proved), partial(evidence, len(proved)))
                yield Doing("proving kernel vectors")
            yield None
