"""The rank of a complete list of regions or points: by kernel vectors, by relations, or probably."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from exactfd.core.algebra import Echelon, primes, residues
from exactfd.core.algebra.lifting import UnluckyPrime, Vector
from exactfd.jacobian import RowSpace
from exactfd.jacobian.batches import isolated_points, spanning_points
from exactfd.jacobian.chance import chance_of_error, seem_to_span
from exactfd.jacobian.identities import Identity, prove_identity
from exactfd.jacobian.kernel import lifted_kernel
from exactfd.jacobian.patterns import Patterns
from exactfd.jacobian.relations import RowList
from exactfd.jacobian.space import Rows
from exactfd.network import Network
from exactfd.rank.bounds import Bounds, Route, race
from exactfd.rank.evidence import IndependentRows, KernelVectors, RowRelations

MAX_WHOLE = 1_500  # parameters: with more, it can pay to leave out those that the kernel does not move
MAX_COLUMNS = 14_000  # of a dense echelon form, whose kernel can then take 800 MB
MAX_ROWS = 14_000  # of a Gram matrix, likewise
FAILURE_BITS = 64  # `probable` is wrong with probability under 2^-64
_TESTS = 6  # which takes about as long as so many eliminations of a basis
_SECONDS_PER_PRODUCT = 1e-10  # in modular elimination; it only orders the routes
_SUPPORT_SHARE = 1 / 20  # the route by the kernel's support takes about so much of the dense time
_SUPPORT_SECONDS = 1.0  # and so long besides

Support = Generator[None, None, tuple[np.ndarray, np.ndarray] | None]
"""Work that ends with a gauge, and the other parameters that the kernel moves."""


def dense_seconds(net: Network, rank: int) -> float:
    """About how long an echelon form over all the parameters takes."""
    return _SECONDS_PER_PRODUCT * rank * net.parameters**2


class Span:
    """The patterns `gates`, with all their rows or only those at `points` (inner coordinates).

    `names` are the numbers by which the evidence knows the points, and `witness` gives a region's point.
    """

    def __init__(
        self,
        net: Network,
        bounds: Bounds,
        gates: np.ndarray,
        points: np.ndarray | None = None,
        names: np.ndarray | None = None,
        witness: Callable[[int], Any] | None = None,
    ) -> None:
        self.net, self.bounds, self.budget, self.witness = net, bounds, bounds.budget, witness
        self.names = np.arange(len(gates)) if names is None else names
        self.spare = np.zeros(len(gates), bool)
        self.kept = np.arange(len(gates))
        if points is not None:
            points = np.column_stack([points, np.ones(len(points), int).astype(points.dtype)])
            self.kept, self.spare = spanning_points(gates, points, RowList(net, gates, points).denominator)
            gates, points, self.names = gates[self.kept], points[self.kept], self.names[self.kept]
        self.rows = RowList(net, gates, points)
        # The most independent rows so far.
        self._best: tuple[int, Callable[[], Rows]] = 0, partial(self.rows.rows, np.zeros(0, np.int64), 2)

    def route(
        self, prove: bool = True, space: RowSpace | None = None, support: Support | None = None
    ) -> Route:
        """`space`, if given, already holds all the rows."""
        self._at_most_by(())
        if not self.rows.count:
            return iter(())
        side = min(self.rows.count, self.net.parameters)
        by_columns = by_rows = by_support = math.inf
        if support is not None:
            by_support = _SUPPORT_SHARE * dense_seconds(self.net, self.net.parameters) + _SUPPORT_SECONDS
        if self.net.parameters <= MAX_COLUMNS:
            by_columns = dense_seconds(self.net, side)
        if self.rows.count <= MAX_ROWS:
            by_rows = _SECONDS_PER_PRODUCT * self.rows.count**2 * (side + 10 * self.net.hidden)
        plain, cheapest = min(by_rows, by_columns), min(by_rows, by_columns, by_support)
        if cheapest == math.inf:
            return self._first_rows()
        if not prove and plain == cheapest:
            return self._by_chance(by_rows < by_columns)

        def settle() -> Route:
            """It is of no use unless it ends, so it has most of the time or none."""
            rank = self.bounds.lower[0]
            finding = 0 if self._best[0] == rank > 0 else plain * (rank + 1) / side
            if plain < math.inf and finding + _TESTS * _SECONDS_PER_PRODUCT * rank**3 < self.budget.remaining:
                yield from self._by_chance(by_rows < by_columns)

        # Settling for `probable` waits until a proof has had longer than that would take.
        routes = [(min(30 * plain + 1, self.budget.remaining / 6), settle())]
        for cost, route in (
            (by_columns, self._by_kernel(space)),
            (by_rows, self._by_relations()),
            (by_support if by_support < plain else math.inf, self._by_support(support)),
        ):
            if cost < math.inf:
                routes.append((0 if cost == cheapest else 3 * cost + 0.02, route))
        return race(routes, (8, 1, 1, 1))

    def _primes(self, random: bool = False) -> Iterator[int]:
        return primes(self.net.denominator, self.rows.denominator, random=random)

    def _at_least_by(self, p: int, count: int, rows: Callable[[], Rows]) -> None:
        def first() -> Rows:
            return Rows(*(part[:count] for part in rows()))

        def evidence() -> IndependentRows:
            found = first()
            return IndependentRows(p, found._replace(index=self.names[found.index]), self.witness)

        self._best = max(self._best, (count, first), key=itemgetter(0))
        self.bounds.at_least(count, evidence)

    def _at_most_by(self, relations: tuple[Vector, ...]) -> None:
        names = None if self.rows.points is None else self.names
        self.bounds.at_most(
            self.rows.count - len(relations), lambda: RowRelations(self.rows.gates, names, relations)
        )

    def _fill(self, space: RowSpace, chosen: np.ndarray | None = None) -> Route:
        """Add all rows, or only those of the `chosen` points, which then give no lower bound."""
        gates, points = self.rows.gates, self.rows.points
        if chosen is not None and points is not None:
            gates, points = gates[chosen], points[chosen]
        for _ in space.adding(gates, self.budget, None if points is None else residues(points, space.p)):
            if chosen is None:
                self._at_least_by(space.p, space.rank, lambda: space.basis)
            self.bounds.report("reducing rows")
            yield

    def _by_kernel(self, space: RowSpace | None) -> Route:
        for p in self._primes():
            if space is None or space.p != p:
                yield from self._fill(space := RowSpace(self.net, p))
            with suppress(UnluckyPrime):
                yield from self._prove_kernel(space)

    def _by_support(self, support: Support | None) -> Route:
        found = None if support is None else (yield from support)
        if found is None or len(found[1]) > MAX_COLUMNS:
            return
        for p in self._primes():
            with suppress(UnluckyPrime):
                yield from self._fill(space := RowSpace(self.net, p, support=found))
                return (yield from self._prove_kernel(space))

    def _prove_kernel(self, space: RowSpace) -> Route:
        gates, points, exempt = self.rows.gates, self.rows.points, np.zeros(len(self.rows.gates), bool)
        if points is not None:
            # Points whose rows depend on no others make the kernel dense, and need no kernel to be counted.
            exempt = isolated_points(space, gates, points, self.budget) & ~self.spare
            if exempt.any():
                yield from self._fill(space := RowSpace(self.net, space.p), ~exempt)
                gates, points = gates[~exempt], points[~exempt]
        patterns, proved = Patterns(gates, points), list[Identity]()
        kernel = lifted_kernel(space, self.budget, points, self.rows.denominator)
        top = kernel.top + self.net.outputs * int(exempt.sum())
        places = tuple(self.names[exempt].tolist())

        def evidence(count: int) -> KernelVectors:
            return KernelVectors(space.p, tuple(proved[:count]), None, places)

        self.bounds.at_most(top, partial(evidence, 0))
        for vectors in kernel.vectors:
            for vector in vectors:
                identity = prove_identity(self.net, vector, patterns, self.budget)
                if identity is None:
                    raise UnluckyPrime
                proved.append(identity)
                self.bounds.at_most(top - len(proved), partial(evidence, len(proved)))
                self.bounds.report("proving kernel vectors")
                yield
            yield

    def _eliminate(self, p: int, count: int | None = None) -> Iterator[Echelon]:
        for form in self.rows.eliminate(p, self.budget, count):
            self._at_least_by(p, form.rank, partial(self.rows.rows, form.pivots, p))
            self.bounds.report("reducing rows")
            yield form

    def _by_relations(self) -> Route:
        for p in self._primes():
            for form in self._eliminate(p):  # noqa: B007 (the last one is used)
                yield
            with suppress(UnluckyPrime):
                for relations in self.rows.relations(form, self.budget):
                    self._at_most_by(tuple(relations))
                    self.bounds.report("proving relations among rows")
                    yield

    def _first_rows(self) -> Route:
        """Neither side fits in memory, but some of the rows still give a lower bound."""
        for _ in self._eliminate(next(self._primes()), MAX_ROWS):
            yield

    def _by_chance(self, by_rows: bool) -> Route:
        """Test the lower bound's rows modulo random primes, until a greater rank would hardly stay hidden."""
        tested = -1
        for p in self._primes(random=True):
            if self._best[0] != tested:
                doubt, tested, basis = 1.0, self._best[0], self._best[1]()
            if tested < self.bounds.lower[0] or not (
                yield from seem_to_span(basis, self.rows, p, self.budget)
            ):
                steps = self._eliminate(p) if by_rows else self._fill(RowSpace(self.net, p))
                yield from (None for _ in steps)
                continue
            doubt *= chance_of_error(tested, self.rows)
            # The hypothesis changes at most `parameters` times, and each could be the wrong one.
            if doubt * self.net.parameters < 2.0**-FAILURE_BITS and tested == self.bounds.lower[0]:
                self.bounds.probable = True
                return
