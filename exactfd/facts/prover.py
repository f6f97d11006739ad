"""Deciding cubes: each is a fact, with a proof, or has a region, with a witness."""

import heapq
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.facts.balanced import Balanced, Witness
from exactfd.facts.boxes import BoxTree
from exactfd.facts.branching import Branching, Closed
from exactfd.facts.charts import Charts
from exactfd.facts.descent import Descent
from exactfd.facts.evidence import Cube, Known, Proof, Split
from exactfd.facts.farkas import Reach, multipliers, needs
from exactfd.facts.knowledge import Knowledge
from exactfd.facts.signs import excluded_by
from exactfd.facts.zonotopes import quantise
from exactfd.network import Network

Work = Iterator[bool]
"""Yields often, with True at the end of a turn."""

_TURN = 16  # linear programs that a cube gets before the next has its turn
_STARTS = 12  # of gradient descent: together they cost less than one linear program
_MAX_HALVED_INPUTS = 8  # with more, halving boxes is slower than branching on gates
_MAX_PROPAGATION = 400_000_000  # parameters times neurons: one propagation must be quick to do and to check
_MAX_NEURONS = 4200  # inputs included, in a zonotope or a linear program: each takes their square in memory
_HALVINGS = 128  # in a turn; the checker then takes some ten times a turn of linear programs
_HALVING_WORK = 1 << 21  # parameters times halvings in a turn
_FEW_GATES = 32  # with so few, branching often beats halving; with four times as many it never does
_MAX_HELD = 20_000_000  # matrix entries of all the paused searches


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
        self.known = Knowledge(net.gates)
        self._searches: dict[Cube, Work] = {}
        self._turns: dict[Cube, int] = {}
        self._held: dict[Cube, int] = {}
        self._finished: set[Cube] = set()
        self._quantised: list[np.ndarray] = []
        self._trees: dict[int, BoxTree] = {}
        self._halved: dict[Cube, None] = {}  # facts whose proof is written out later, together with others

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
        budget = budget or Budget()
        cubes = [tuple(sorted({(int(gate), bool(on)) for gate, on in cube})) for cube in cubes]
        shares = dict(zip(cubes, [1.0] * len(cubes) if worth is None else worth, strict=True))
        queue = sorted(self._place(cube, share) for cube, share in shares.items() if self.is_open(cube))
        witnessed = False
        while queue and budget.remaining > 0 and not (eager and witnessed and self._turns.get(queue[0][-1])):
            cube = heapq.heappop(queue)[-1]
            if self.is_open(cube):
                self._take_turn(cube, budget)
            if self.is_open(cube):
                heapq.heappush(queue, self._place(cube, shares[cube]))
            else:
                self._drop(cube)
                witnessed = witnessed or self.known.witness_of(cube) is not None
        for proof in self.proofs(fact for fact in self._halved if fact not in self.known.proofs):
            self.known.add_proof(proof)
        facts = map(self.known.fact_within, cubes)
        return [
            self.known.witness_of(cube) if fact is None else self.known.proofs[fact]
            for cube, fact in zip(cubes, facts, strict=True)
        ]

    def proofs(self, facts: Iterable[Cube]) -> list[Proof]:
        """Proofs of cubes that have been proved, in which all that can share a tree of boxes do."""
        single: dict[Proof, None] = {}
        halved: dict[int, dict[Cube, None]] = {}
        for cube in facts:
            fact = cube if cube in self._halved else self.known.fact_within(cube)
            assert fact is not None
            if fact in self._halved:
                halved.setdefault(self.model.depth(fact), {})[fact] = None
            else:
                single[self.known.proofs[fact]] = None
        return [*(self._trees[depth].proof(list(group)) for depth, group in halved.items()), *single]

    def _place(self, cube: Cube, share: float) -> tuple[float, int, int, Cube]:
        """Shallow and short cubes go first: their facts help with the others."""
        return (self._turns.get(cube, 0) + 1) / share, self.model.depth(cube), len(cube), cube

    def is_open(self, cube: Cube) -> bool:
        """Whether more time could decide a sorted cube that is not decided yet."""
        return not (cube in self._finished or self.known.fact_within(cube) or self.known.witness_of(cube))

    def _drop(self, cube: Cube) -> None:
        self._searches.pop(cube, None)
        self._held.pop(cube, None)

    def _take_turn(self, cube: Cube, budget: Budget) -> None:
        # A search is off the shelf while it runs, so that an interrupt merely makes it start again.
        search = self._searches.pop(cube, None) or self._search(cube)
        left = 1 + self._turns.get(cube, 0) // 4  # a long search takes long turns, which suits the cache
        for turn_is_over in search:
            left -= turn_is_over
            self._turns[cube] = self._turns.get(cube, 0) + turn_is_over
            if not left or budget.remaining <= 0:
                self._searches[cube] = search
                break
        else:
            self._finished.add(cube)
        while len(self._held) > 1 and sum(self._held.values()) > _MAX_HELD:
            self._drop(next(other for other in reversed(self._held) if other != cube))

    def _search(self, cube: Cube) -> Work:
        """All the methods, cheapest first."""
        clash = next((a for (a, _), (b, _) in pairwise(cube) if a == b), None)
        if clash is not None:
            self.known.add_proof(Proof((cube,), (Split(clash, 1),)))
            return
        found = self._descend(cube, self.descent.nearest(cube, _STARTS))
        while not found and not cube:
            yield True
            found = self._descend(cube, self.descent.draw(1))
        if found:
            return
        yield False
        net, depth = self.model.net, self.model.depth(cube)
        tree = yield from self._tree(depth)
        branching = self._branch(cube, tree if self.model.domain.is_bounded else None)
        if tree is not None and (net.inputs <= _MAX_HALVED_INPUTS or tree.refutes(cube)):
            programs = int(_TURN * min(1, _FEW_GATES / net.gate_offsets[depth]) ** 2)
            for _ in self._halve(cube, tree):
                yield True
                yield from (False for _ in islice(branching, programs))
                if not self.is_open(cube):
                    return
        if self.is_open(cube):
            yield from branching

    def _descend(self, cube: Cube, starts: np.ndarray) -> bool:
        found = self.descent.search(cube, starts)
        if found is not None:
            self.known.add_witness(found)
        return found is not None

    @cached_property
    def _charts(self) -> Charts:
        return Charts(self.model.layers[0], self.model.domain)

    def _tree(self, depth: int) -> Generator[bool, None, BoxTree | None]:
        model, neurons = self.model, self.model.net.inputs + int(self.model.offsets[depth])
        work = model.net.parameter_offsets[depth] * neurons
        useful = model.domain.is_bounded or model.net.inputs <= _MAX_HALVED_INPUTS
        if not useful or neurons > _MAX_NEURONS or work > _MAX_PROPAGATION:
            return None
        while (number := len(self._quantised)) < depth:
            self._quantised.append(quantise(model.layers[number], None if number else self._charts))
            yield False
        if depth not in self._trees:
            self._trees[depth] = BoxTree(model, self._charts, self._quantised[:depth])
            yield False
        return self._trees[depth]

    def _halve(self, cube: Cube, tree: BoxTree) -> Iterator[None]:
        for centre in tree.search(cube, min(_HALVINGS, 1 + _HALVING_WORK // len(tree.q))):
            if centre is None:
                self._halved[cube] = None
                self.known.add_fact(cube)
            elif self._descend(cube, np.vstack([centre, self.descent.draw(_STARTS)])):
                return
            else:
                yield

    def _branch(self, cube: Cube, tree: BoxTree | None) -> Work:
        root, reach = (0, Reach()) if tree is None else tree.root
        root |= excluded_by(cube)
        outcome: Closed | Witness | None = self._by_signs(cube, reach, root)
        neurons = self.model.net.inputs + self.model.offsets[self.model.depth(cube) - 1] + len(cube)
        if outcome is None and neurons <= _MAX_NEURONS:
            branching = Branching(self.descent, cube, reach, root, self.known.citable)
            self._held[cube] = branching.lp.matrix.size
            for count, _ in enumerate(branching.run(), 1):
                if count % _TURN == 0 and self._descend(cube, self.descent.draw(4 * _STARTS)):
                    return
                yield count % _TURN == 0
            outcome = branching.outcome
        if isinstance(outcome, Witness):
            self.known.add_witness(outcome)
        elif outcome is not None:
            fact = tuple(literal for literal in cube if excluded_by((literal,)) & outcome.needs)
            lemmas = {self.known.proofs[step.fact]: None for step in outcome.steps if isinstance(step, Known)}
            self.known.add_proof(Proof((fact,), tuple(outcome.steps), tree.depth if tree else 0, (*lemmas,)))

    def _by_signs(self, cube: Cube, reach: Reach, excluded: int) -> Closed | None:
        """The commonest facts follow from the signs of the last gate's weights."""
        gate, on = cube[-1]
        step = multipliers([0] * gate + [1 if on else -1])
        needed = needs(self.model.net, self.model.domain, reach, excluded, step)
        return None if needed is None else Closed([step], needed)
