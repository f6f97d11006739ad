"""Deciding cubes: each is a fact, with a proof, or has a region, with a witness."""

import heapq
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.errors import OutOfBudget
from exactfd.facts.balanced import Balanced
from exactfd.facts.branching.farkas import multipliers, needs
from exactfd.facts.branching.relaxation import Relaxation, ancestors
from exactfd.facts.branching.search import Branching, Closed
from exactfd.facts.descent import Descent
from exactfd.facts.evidence import Cube, Known, Proof, Reach, Split, Witness
from exactfd.facts.index import CubeIndex
from exactfd.facts.propagation import intervals, zonotopes
from exactfd.facts.propagation.boxes import BoxTree
from exactfd.facts.propagation.charts import Charts
from exactfd.facts.signs import excluded_by
from exactfd.network import Network

Search = Iterator[float]
"""Work on one cube. It often yields the operations that it has done since it last did."""

_TURN = 4e6  # operations that a cube gets before the next has its turn: some 16 small linear programs
_STARTS = 12  # of gradient descent: together they cost less than one linear program
_MAX_HALVED_INPUTS = 8  # with more, halving boxes is slower than branching on gates
_HALVINGS = 128  # between two descents
_HALVING_ENTRIES = 1 << 21  # the matrices' entries times the halvings between two descents
_FEW_GATES = 32  # with so few, branching often beats halving; with four times as many it never does
_MAX_HELD = 20_000_000  # matrix entries of all the paused searches
_CUBE_COST = 10_000  # operations to sort a cube, queue it and look it up
_QUANTISING_COST = 400  # operations for each entry
_RELAXATION_COST = 3e5  # operations to set up a linear program, besides 20 for each entry


class Prover:
    """Decides cubes on `domain`, in inner coordinates. Work and proved facts are kept between calls.

    >>> net = Network([([[1], [-1]], [0, -1]), ([[1, 1]], [0])])
    >>> both, one = Prover(net, net.inner_box()).decide([((0, True), (1, True)), ((1, True),)])
    >>> both.cubes, bool(one.point[0] < -1)
    ((((0, True), (1, True)),), True)
    """

    def __init__(self, net: Network, domain: Box, seed: int = 0) -> None:
        self.model = Balanced(net, domain)
        self.descent = Descent(self.model, np.random.default_rng(seed))
        self.known = CubeIndex(net.gates)
        self._searches: dict[Cube, Search] = {}
        self._spent: dict[Cube, float] = {}
        self._held: dict[Cube, int] = {}
        self._finished: set[Cube] = set()
        self._intervals: intervals.IntervalBounds | None = None
        self._quantised: list[np.ndarray] = []
        self._trees: dict[int, BoxTree] = {}
        # Facts found by propagation, whose proofs are written out later, many in one.
        self._propagated: dict[Cube, BoxTree | intervals.IntervalBounds] = {}

    def decide(
        self,
        cubes: Sequence[Cube],
        budget: Budget | None = None,
        *,
        eager: bool = False,
        worth: Sequence[float] | None = None,
    ) -> list[Proof | Witness | None]:
        """For each cube a `Proof` of it or of a part of it, a `Witness`, or None if it is still undecided.

        Cubes take turns, in proportion to their `worth`. With `eager` the call returns once there is a
        witness and the next turn is no cube's first. Otherwise None comes before the budget's end only if the
        network is too large for a linear program, or for an exact one where floats fail.
        """
        cubes = [tuple(sorted({(int(gate), bool(on)) for gate, on in cube})) for cube in cubes]
        shares = dict(zip(cubes, [1.0] * len(cubes) if worth is None else worth, strict=True))
        with suppress(OutOfBudget):
            self._take_turns(shares, budget or Budget(), eager)
        for proof in self.proofs(fact for fact in self._propagated if fact not in self.known.proofs):
            self.known.add_proof(proof)
        return [self._answer(cube) for cube in cubes]

    def proofs(self, facts: Iterable[Cube]) -> list[Proof]:
        """Proofs of cubes that have been proved, in which all that can share a propagation do."""
        single: dict[Proof, None] = {}
        shared: dict[BoxTree | intervals.IntervalBounds, dict[Cube, None]] = {}
        for cube in facts:
            fact = cube if cube in self._propagated else self.known.fact_within(cube)
            assert fact is not None
            if fact in self._propagated:
                shared.setdefault(self._propagated[fact], {})[fact] = None
            else:
                single[self.known.proofs[fact]] = None
        return [*(bounds.proof(list(group)) for bounds, group in shared.items()), *single]

    def is_open(self, cube: Cube) -> bool:
        """Whether more time could decide a sorted cube that is not decided yet."""
        return not (cube in self._finished or self.known.fact_within(cube) or self.known.witness_of(cube))

    def _answer(self, cube: Cube) -> Proof | Witness | None:
        fact = self.known.fact_within(cube)
        return self.known.witness_of(cube) if fact is None else self.known.proofs[fact]

    def _take_turns(self, shares: dict[Cube, float], budget: Budget, eager: bool) -> None:
        budget.check()
        budget.count(_CUBE_COST * len(shares))
        if shares and self._intervals is None:
            self._intervals = intervals.IntervalBounds(self.model.net, self.model.domain)
            budget.count(intervals.ENTRY_COST * self.model.net.products)
        queue: list[tuple[float, int, int, Cube]] = []
        for cube, share in shares.items():
            if self._intervals is not None and (fact := self._intervals.fact_within(cube)):
                self._add_propagated(fact, self._intervals)
            elif self.is_open(cube):
                heapq.heappush(queue, self._place(cube, share))
        witnessed = False
        while queue:
            cube = heapq.heappop(queue)[-1]
            if eager and witnessed and cube in self._spent:
                return
            for work in self._turn(cube) if self.is_open(cube) else ():
                budget.count(work)
                budget.check()
            if self.is_open(cube):
                heapq.heappush(queue, self._place(cube, shares[cube]))
            else:
                self._drop(cube)
                witnessed = witnessed or self.known.witness_of(cube) is not None

    def _place(self, cube: Cube, share: float) -> tuple[float, int, int, Cube]:
        """Shallow and short cubes go first: their facts help with the others."""
        return (self._spent.get(cube, 0) + _TURN) / share, self.model.depth(cube), len(cube), cube

    def _turn(self, cube: Cube) -> Search:
        while len(self._held) > 1 and sum(self._held.values()) > _MAX_HELD:
            self._drop(next(other for other in reversed(self._held) if other != cube))
        spent = self._spent.setdefault(cube, 0)
        end = spent + _TURN + spent / 4  # a long search takes long turns, which suits the cache
        while self._spent[cube] < end and cube not in self._finished:
            # A search is off the shelf while it runs, so that an interrupt merely makes it start again.
            search = self._searches.pop(cube, None) or self._search(cube)
            work = next(search, None)
            if work is None:
                self._finished.add(cube)
            else:
                self._searches[cube] = search
            work = (work or 0) + self.descent.take_work()
            self._spent[cube] += work
            yield work

    def _drop(self, cube: Cube) -> None:
        self._searches.pop(cube, None)
        self._held.pop(cube, None)

    def _search(self, cube: Cube) -> Search:
        """All the methods but the intervals, which cost a cube nothing. The cheapest come first."""
        clash = next((gate for (gate, _), (other, _) in pairwise(cube) if gate == other), None)
        if clash is not None:
            self.known.add_proof(Proof((cube,), (Split(clash, 1),)))
            return
        found = self._descend(cube, self.descent.nearest(cube, _STARTS))
        while not found and not cube:
            yield 0
            found = self._descend(cube, self.descent.draw(1))
        if found:
            return
        yield 0
        tree = yield from self._tree(self.model.depth(cube))
        branching = self._branch(cube, tree if self.model.domain.is_bounded else None)
        if tree is not None and (self.model.net.inputs <= _MAX_HALVED_INPUTS or tree.refutes(cube)):
            yield from self._halve_and_branch(cube, tree, branching)
        if self.is_open(cube):
            yield from branching

    def _descend(self, cube: Cube, starts: np.ndarray) -> bool:
        found = self.descent.explore(cube, starts)
        if found is not None:
            self.known.add_witness(found)
        return found is not None

    def _add_propagated(self, fact: Cube, bounds: BoxTree | intervals.IntervalBounds) -> None:
        self._propagated.setdefault(fact, bounds)
        self.known.add_fact(fact)

    @cached_property
    def _charts(self) -> Charts:
        return Charts(self.model.layers[0], self.model.domain)

    def _tree(self, depth: int) -> Generator[float, None, BoxTree | None]:
        model = self.model
        useful = model.domain.is_bounded or model.net.inputs <= _MAX_HALVED_INPUTS
        if not useful or not zonotopes.within_reach(model.layers[:depth]):
            return None
        while (done := len(self._quantised)) < depth:
            self._quantised.append(zonotopes.quantise(model.layers[done], None if done else self._charts))
            yield _QUANTISING_COST * len(self._quantised[done])
        if depth not in self._trees:
            self._trees[depth] = BoxTree(model, self._charts, self._quantised[:depth])
            yield self._trees[depth].initial_work
        return self._trees[depth]

    def _halve_and_branch(self, cube: Cube, tree: BoxTree, branching: Search) -> Search:
        """Halve boxes until that ends. Branching goes on beside it, and less so the more gates there are."""
        share = min(1, _FEW_GATES / self.model.net.gate_offsets[tree.depth]) ** 4
        owed = 0.0
        for work, centre in tree.search(cube, min(_HALVINGS, 1 + _HALVING_ENTRIES // len(tree.q))):
            if centre is None:
                self._add_propagated(cube, tree)
            else:
                self._descend(cube, np.vstack([centre, self.descent.draw(_STARTS)]))
            yield work
            owed += share * _TURN
            while owed >= _TURN / 4 and self.is_open(cube) and (done := next(branching, None)) is not None:
                owed -= done
                yield done
            if not self.is_open(cube):
                return

    def _branch(self, cube: Cube, tree: BoxTree | None) -> Search:
        root, reach = (0, Reach()) if tree is None else tree.root
        root |= excluded_by(cube)
        outcome: Closed | Witness | None = self._by_signs(cube, reach, root)
        yield 10 * _CUBE_COST + 100 * self.model.net.gates
        if outcome is None:
            outcome = yield from self._by_programs(cube, reach, root)
        if isinstance(outcome, Witness):
            self.known.add_witness(outcome)
        elif outcome is not None:
            fact = tuple(literal for literal in cube if excluded_by((literal,)) & outcome.needs)
            cited = (self.known.proofs[step.fact] for step in outcome.steps if isinstance(step, Known))
            depth = 0 if tree is None else tree.depth
            self.known.add_proof(Proof((fact,), tuple(outcome.steps), depth, tuple(dict.fromkeys(cited))))

    def _by_signs(self, cube: Cube, reach: Reach, excluded: int) -> Closed | None:
        """The commonest facts follow from the signs of the last gate's weights."""
        gate, on = cube[-1]
        step = multipliers([0] * gate + [1 if on else -1])
        needed = needs(self.model.net, self.model.domain, reach, excluded, step)
        return None if needed is None else Closed([step], needed)

    def _by_programs(
        self, cube: Cube, reach: Reach, root: int
    ) -> Generator[float, None, Closed | Witness | None]:
        """Branch and bound, with a descent from new random points now and then."""
        read = ancestors(self.model, cube)
        if read is None:
            return None
        lp = Relaxation(self.model, read, reach, root)
        self._held[cube] = lp.matrix.size
        yield _RELAXATION_COST + 20 * lp.matrix.size
        search = Branching(self.descent, cube, lp, self.known.citable).search(root)
        period = _TURN + 500 * lp.matrix.size  # some 16 nodes
        since_descent = 0.0
        while True:
            try:
                work = next(search)
            except StopIteration as end:
                return end.value
            yield work
            since_descent += work
            if since_descent > period:
                since_descent = 0
                if found := self.descent.explore(cube, self.descent.draw(4 * _STARTS)):
                    return found
