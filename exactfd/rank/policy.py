"""Which routes a question takes, and how they share the effort. Every threshold for that is here.

None of them can make a bound false: a poor choice costs only time. Effort is in operations, of which a core
does about `SECOND` in a second. Only a deadline brings in the clock.
"""

import math
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING

from exactfd.core.algebra.modular import PRODUCT_WORK
from exactfd.core.box import Box
from exactfd.core.budget import SECOND, Budget
from exactfd.geometry.enumeration import changing_gates, needs_programs
from exactfd.jacobian import RowSpace
from exactfd.jacobian.complement import complement_work
from exactfd.jacobian.entries import entries_held
from exactfd.network import Network
from exactfd.rank import univariate
from exactfd.rank.bounds import Bounds
from exactfd.rank.question import Question
from exactfd.rank.reports import Limited, Route
from exactfd.rank.routes.batch import batch_span
from exactfd.rank.routes.breakpoints import by_breakpoints
from exactfd.rank.routes.enumeration import Enumeration
from exactfd.rank.routes.shallow import by_distinct_walls, has_one_hidden_layer
from exactfd.rank.routes.span import Span, Support
from exactfd.rank.scheduling import Entrant, for_work, race

if TYPE_CHECKING:
    from exactfd.rank.routes.refinement import Refinement
    from exactfd.rank.routes.sampling import Sampling

# Memory.
MAX_COLUMNS = 14_000  # of a dense echelon form, whose kernel can then take 800 MB
MAX_ROWS = 14_000  # of a Gram matrix, likewise
MAX_SIDE = 30_000  # the shorter side of a batch's Schur complement, whose elimination then takes 1.8 GB
MAX_ENTRIES_HELD = 1 << 28  # activations and derivatives of a batch: 1 GB
MAX_GATES_HELD = 1 << 29  # regions times gates: a byte each, and twice that at the end

# Costs, which only put the routes in order.
REGION_STEP = 150  # operations of enumeration, for each region and each squared input
REGION_BY_PROGRAMS = 2e6  # operations for each region of a box in many dimensions
MAX_FREEDOM = 30  # dimensions: the guess is past any budget by then, and would only overflow
SUPPORT_SHARE = 1 / 20  # of a dense elimination: about what the route by the kernel's support takes
SUPPORT_START = SECOND  # and so much besides

# Enumeration or the search by walls.
QUICK = SECOND / 50  # an enumeration so short ends before a search has got going
HEAD_START = 1 / 5  # of the expected enumeration: in this the walls settle most networks at their bound
SIDE_START = SECOND / 2  # of search, before an enumeration is tried beside it in case the box is small
SIDE_SHARE = 1 / 4  # of the work, for the route that is not expected to win
FEW_INPUTS = 8  # with more, even the first regions are slow to come
OVERDUE = 10  # times its expected cost: an enumeration that takes longer gets the search beside it
NEAR = 0.97  # of the architecture bound: if the walls stopped further off, rows will not reach it either

# One hidden layer: comparing its walls in integers, or the search.
WIDE = 200  # neurons: the search's cost grows with their cube, and is then a tenth of a second
WIDE_FOR_INPUTS = 2  # neurons for each input, since the comparison's cost grows with the weights

# Lower or upper bound, in the search.
PATIENCE = 8  # the upper bound gets up to so many times the work of a round of the walls
CLOSING_ROUNDS = 4  # in which the walls, at their present pace, must close the gap to keep half of the work
LEAD = 50  # or else they must gain so many dimensions in a round, and faster than the upper bound has
SHORTEST_TURN = SECOND / 50  # of the prover; turns grow with the work done, so that pausing costs little
LONGEST_TURN = 2 * SECOND  # keeps the progress display alive
TURN_SHARE = 1 / 20  # of the work so far

# All columns, or only the kernel's support.
MAX_WHOLE = 1_500  # parameters: with more, it can pay to leave out those that the kernel does not move
MAX_SUPPORT = 6_000  # columns of a sample's kernel: the dense echelon form of so many takes some ten seconds
SHRUNK = 0.6  # of the columns: with fewer left in the support, it pays to start again

# Proof or `probable`, for a complete list of rows.
SECOND_CHOICE = 3  # times its own cost: how long a dearer proof waits for the cheapest one
PROOF_FIRST = 30  # eliminations' worth of proving, before `probable` is tried
BATCH_PROOF_FIRST = 3  # for a batch, whose proof is often out of reach
CHANCE_DEADLINE = 1 / 6  # of the budget: it is tried by then at the latest
CHANCE_SHARE = 8  # it is of no use unless it ends, so it then has most of the work
CHANCE_TESTS = 3  # it takes about as long as so many eliminations of a basis
LONG_PRIMES = 100  # in a row that lift no vector: the missing ones then have entries of over 1,400 bits
LONG_ENTRY_WORK = 200_000  # operations, about, to reconstruct and verify one such entry

# A large batch, by its Schur complement.
COMPLEMENT_START = SECOND / 50  # a smaller question is settled before that is set up
COMPLEMENT_SHARE = 1 / 2  # of a plain elimination, which a proof may need as well: a dearer one is not tried
COMPLEMENT_TESTS = 10  # primes that `probable` takes, about


def enumeration_work(net: Network, domain: Box, budget: Budget) -> float:
    """A guess from Zaslavsky's count for as many hyperplanes as gates, which random networks come near."""
    by_programs = needs_programs(domain)
    gates = changing_gates(net, domain, budget) if by_programs else net.gates
    first_gated = next((depth for depth, layer in enumerate(net.layers) if layer.gates), 0)
    freedom = min(*net.architecture[: first_gated + 2], gates, MAX_FREEDOM)
    regions = sum(math.comb(gates, k) for k in range(freedom + 1))
    if by_programs:
        return regions * REGION_BY_PROGRAMS
    return regions * (freedom**2 + net.products / 100) * REGION_STEP


def elimination_work(net: Network, rank: int) -> float:
    """Of an echelon form over all the parameters."""
    return PRODUCT_WORK * rank * net.parameters**2


class Strategy:
    """The routes for one question, and the work that they share. `bounds` has what they have found."""

    def __init__(self, question: Question, budget: Budget) -> None:
        self.question = question
        self.net = question.net
        self.budget = budget
        self.bounds = Bounds(question)
        self.enumeration = Enumeration(question, budget)

    @cached_property
    def sampling(self) -> "Sampling":
        from exactfd.rank.routes.sampling import Sampling  # small networks start sooner without it

        return Sampling(self.question, self.budget)

    def follow(self, route: Route | None = None) -> Bounds:
        """Take a route, by default the best, as far as the budget allows."""
        return self.bounds.follow(self._best() if route is None else route, self.budget)

    def _best(self) -> Route:
        if self.question.points is not None:
            span = yield from batch_span(self.question, self.budget)
            yield from self.by_span(span)
        elif univariate.applies(self.net):
            yield from by_breakpoints(self.question, self.budget)
        else:
            is_wide = self.net.hidden >= max(WIDE, WIDE_FOR_INPUTS * self.net.inputs)
            if is_wide and has_one_hidden_layer(self.net):
                yield from by_distinct_walls(self.question, self.budget)
            yield from self.by_regions_or_walls()

    def by_regions_or_walls(self) -> Route:
        """Walls soon settle a network at its bound, so they get a part of what enumeration would take."""
        expected = enumeration_work(self.net, self.question.domain, self.budget)
        enumeration = self.by_enumeration()
        search = self.by_search()
        if expected > QUICK:
            entrants = [Entrant(search)]
            if self.net.inputs <= FEW_INPUTS:
                entrants.append(Entrant(enumeration, SIDE_START, SIDE_SHARE))
            yield from self._until_listed(
                for_work(race(self.budget, *entrants), HEAD_START * expected, self.budget)
            )
        overdue = OVERDUE * (expected + elimination_work(self.net, self.net.parameters)) + SECOND
        late_search = Entrant(self._until_listed(search), min(overdue, self._deadline / 2), SIDE_SHARE)
        yield from race(self.budget, Entrant(enumeration), late_search)
        yield from search

    def by_enumeration(self) -> Route:
        net = self.net
        rows_each = net.outputs * (net.inputs + 1)
        on_support = net.parameters > MAX_WHOLE and _can_find_support(net)
        most = MAX_GATES_HELD / max(net.gates, 1)
        if net.parameters > MAX_COLUMNS and not on_support:
            most = min(most, MAX_ROWS / rows_each)
        # Reduce rows on the way only if that may end the work early. Otherwise a `Span` has cheaper ways.
        walls_fell_short = 0 < self.bounds.lower < NEAR * net.architecture_bound
        hopeful = not on_support and net.parameters <= MAX_COLUMNS and not walls_fell_short
        listing = self.enumeration
        yield from listing.route(most, net.architecture_bound / rows_each if hopeful else math.inf)
        if listing.gates is not None:
            span = Span(net, self.budget, listing.gates, witness=listing.point)
            support = self._kernel_support() if on_support else None
            yield from self.by_span(span, listing.space, support)

    def by_search(self) -> Route:
        """Rounds of the walls. After each, the upper bound gets the more work, the less the walls gained."""
        bounds = self.bounds
        upper_work = 0.0
        while True:
            start = self.budget.work
            before = bounds.lower
            yield from self.sampling.round_of_walls(self._longest_round())
            round_work = self.budget.work - start
            gain = bounds.lower - before
            gap = bounds.upper - bounds.lower
            # With no region in hand, an upper bound of 0 could pass for the value of an undefined dimension.
            if gain >= gap or not len(self.sampling.walls.gates):
                continue
            upper_gain = self.net.architecture_bound - bounds.upper
            leading = gain >= LEAD and gain * upper_work >= upper_gain * round_work
            share = 1 if leading or CLOSING_ROUNDS * gain >= gap else PATIENCE
            start = self.budget.work
            yield from for_work(self._from_above(), share * round_work, self.budget)
            upper_work += self.budget.work - start

    def by_span(self, span: Span, space: RowSpace | None = None, support: Support | None = None) -> Route:
        """The cheapest of the proofs goes first. `space`, if given, already holds all the rows."""
        yield from span.by_counting()
        net = self.net
        rows = span.rows.count
        side = min(rows, net.parameters)
        by_columns = by_rows = by_support = math.inf
        if net.parameters <= MAX_COLUMNS:
            by_columns = elimination_work(net, side)
        if rows <= MAX_ROWS:
            by_rows = PRODUCT_WORK * rows**2 * (side + 10 * net.hidden)
        if support is not None:
            by_support = SUPPORT_SHARE * elimination_work(net, net.parameters) + SUPPORT_START
        plain = min(by_rows, by_columns)
        costed = [(by_columns, span.by_kernel(space)), (by_rows, span.by_relations())]
        if support is not None and by_support < plain:
            costed.append((by_support, span.by_support(support, MAX_COLUMNS)))
        proofs = _cheapest_first(costed)
        batch = span.rows.points is not None
        if batch and complement_work(net, len(span.kept)) + COMPLEMENT_START < COMPLEMENT_SHARE * plain:
            yield from self._by_complement(span, proofs)
        elif not self.question.prove and plain < math.inf and plain <= by_support:
            yield from span.by_chance(self.bounds, by_rows < by_columns)
        elif plain < math.inf:
            wait = (BATCH_PROOF_FIRST if batch else PROOF_FIRST) * plain + SECOND
            chance = self._by_chance(span, plain, by_rows < by_columns)
            yield from self._prove_or_test(span, proofs, Entrant(chance, wait, CHANCE_SHARE))
        elif proofs:
            yield from race(self.budget, *proofs)
        else:
            yield from span.by_first_rows(MAX_ROWS)

    def _by_complement(self, span: Span, proofs: list[Entrant]) -> Route:
        """The rank of a large batch modulo one prime, which often is its number of rows. Then the rest."""
        points = min(len(span.kept), max(MAX_ENTRIES_HELD // entries_held(self.net), 1))
        start = self.budget.work
        complement = span.complement(points, MAX_SIDE)
        whole = complement.complete and points == len(span.kept)
        if not whole and not proofs:
            yield Limited("memory holds only a part of this batch's Jacobian")
        yield from span.by_complement(complement)
        if not whole:
            yield from race(self.budget, *proofs)
            return
        testing = COMPLEMENT_TESTS * (self.budget.work - start)
        chance = span.by_random_complements(self.bounds, MAX_SIDE)
        if not self.question.prove:
            yield from chance
        # Tests that cannot end still give an error bound, but they must not crowd out a proof.
        share = CHANCE_SHARE if testing < self._deadline else 1
        relations = Entrant(span.by_relations_of(complement, MAX_ROWS))
        yield from self._prove_or_test(span, [relations, *proofs], Entrant(chance, testing + SECOND, share))
        if not proofs and not self._is_hopeless(span):
            yield Limited("a proof would not fit in memory")

    def _by_chance(self, span: Span, elimination: float, by_rows: bool) -> Route:
        """Only if it can end in time."""
        rank = self.bounds.lower
        finding = elimination * (rank + 1) / min(span.rows.count, self.net.parameters)
        testing = CHANCE_TESTS * PRODUCT_WORK * rank**3
        if testing + (0 if span.rank == rank > 0 else finding) < self._deadline:
            yield from span.by_chance(self.bounds, by_rows)

    def _prove_or_test(self, span: Span, proofs: list[Entrant], chance: Entrant) -> Route:
        """The race of the proofs and the random tests, which ends once a value is all that can be had."""
        wait = min(chance.handicap, CHANCE_DEADLINE * self._deadline)
        for report in race(self.budget, chance._replace(handicap=wait), *proofs):
            yield report
            if self.bounds.probable and self._is_hopeless(span):
                return

    def _is_hopeless(self, span: Span) -> bool:
        """Whether the vectors that a batch's proof lacks are too long and too many for the time left."""
        if span.rows.points is None or span.fruitless_primes < LONG_PRIMES:
            return False
        missing = self.bounds.upper - self.bounds.lower
        return missing * self.bounds.lower * LONG_ENTRY_WORK > self._deadline

    def _from_above(self) -> Route:
        """Sparse kernel vectors, and then, once they have had its cost, the whole kernel of the sample."""
        net = self.net
        refinement, steps = self._refinement
        handicap = elimination_work(net, net.parameters) * min(1, MAX_WHOLE / net.parameters) ** 3
        whole = takewhile(lambda _: not refinement.waiting, steps)
        return race(
            self.budget, Entrant(self.sampling.by_sparse_vectors(self._turn)), Entrant(whole, handicap)
        )

    @cached_property
    def _refinement(self) -> tuple["Refinement", Route]:
        from exactfd.rank.routes.refinement import Refinement

        refinement = Refinement(self.sampling, self._sample_space, self._turn)
        return refinement, refinement.route()

    def _sample_space(self, space: RowSpace | None, p: int) -> RowSpace | None:
        """The rows of the sample: whole, or on the kernel's support once that is small enough."""
        if self.net.parameters <= MAX_WHOLE:
            return space or RowSpace(self.net, p)
        found = self.sampling.walls.kernel_support()
        most = MAX_SUPPORT if space is None else SHRUNK * len(space.columns)
        if found is None or len(found[1]) > most:
            return space
        return RowSpace(self.net, p, support=found)

    def _kernel_support(self) -> Support:
        assert self.enumeration.gates is not None
        return (yield from self.sampling.kernel_support(self.enumeration.gates, self.enumeration.point))

    def _longest_round(self) -> float:
        """Exact arithmetic can make a round very slow, and it must not hold up a quick enumeration."""
        if self.net.inputs > FEW_INPUTS or self.enumeration.gates is not None:
            return math.inf
        return LONGEST_TURN + self.budget.work

    def _turn(self) -> Budget:
        operations = min(SHORTEST_TURN + TURN_SHARE * self.budget.work, LONGEST_TURN)
        return self.budget.turn(operations)

    def _until_listed(self, route: Route) -> Route:
        for report in route:
            yield report
            if self.enumeration.gates is not None:
                return

    @property
    def _deadline(self) -> float:
        """About the work that the time left allows. It is infinite if there is no deadline."""
        return self.budget.remaining * SECOND


def _cheapest_first(proofs: list[tuple[float, Route]]) -> list[Entrant]:
    """The proofs that fit in memory. Each is given with its cost, which is infinite if it does not."""
    cheapest = min(cost for cost, _ in proofs)
    return [
        Entrant(proof, 0 if cost == cheapest else SECOND_CHOICE * cost + QUICK)
        for cost, proof in proofs
        if cost < math.inf
    ]


def _can_find_support(net: Network) -> bool:
    from exactfd.rank.walls.schur import is_affordable  # small networks start sooner without it

    return is_affordable(net)
