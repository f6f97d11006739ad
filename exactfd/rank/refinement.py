"""The upper bound without enumeration, from the whole kernel of a sample of the regions."""

from contextlib import suppress

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import UnluckyPrime, Vector
from exactfd.core.budget import Budget
from exactfd.facts import Proof, Prover, Witness, in_order
from exactfd.jacobian import RowSpace
from exactfd.jacobian.identities import Identity, prove_identity
from exactfd.jacobian.kernel import lifted_kernel
from exactfd.jacobian.patterns import Cube, Patterns
from exactfd.rank.bounds import Route
from exactfd.rank.evidence import IndependentRows, KernelVectors
from exactfd.rank.question import Question
from exactfd.rank.span import MAX_WHOLE
from exactfd.rank.walls import WallSearch

_MAX_COLUMNS = 6_000  # the dense echelon form of so many takes some ten seconds
_SHRUNK = 0.6  # of the columns: with fewer left in the kernel's support, it pays to start again
_TURN_SECONDS = 0.02  # the prover's least turn; turns grow with the time spent, so that pausing costs little
_LONGEST_TURN = 2.0  # keeps the progress display alive


def turn(budget: Budget) -> Budget:
    return budget.within(min(_TURN_SECONDS + budget.elapsed / 20, _LONGEST_TURN))


class Refinement:
    """Lifts the kernel of the patterns met so far, and proves the facts on which each vector rests.

    A fact that is false yields a witness. Its pattern either shrinks the kernel or calls for a narrower fact.
    """

    def __init__(self, question: Question, walls: WallSearch, prover: Prover) -> None:
        self.question, self.walls, self.net = question, walls, question.net
        self.prover = prover
        self.gates = np.zeros((0, self.net.gates), bool)
        self.sources: list[int | Witness] = []  # of each pattern: its number among the walls', or its witness
        self.taken = 0
        self.waiting = False
        """Whether it can do nothing until the sample grows."""

    def route(self) -> Route:
        for p in primes(self.net.denominator):
            with suppress(UnluckyPrime):
                space = None
                while True:
                    space = self._space(space, p)
                    if space is not None:
                        yield from self._update(space)
                        yield from self._prove(space)
                    yield from self._pause(space is None)

    def _pause(self, waiting: bool) -> Route:
        self.waiting = waiting
        yield
        self.waiting = False

    def _space(self, space: RowSpace | None, p: int) -> RowSpace | None:
        """The rows to go on with: whole, or on the kernel's support once that is small enough."""
        if self.net.parameters <= MAX_WHOLE:
            return space or RowSpace(self.net, p)
        found = self.walls.kernel_support()
        if found is None or len(found[1]) > (_MAX_COLUMNS if space is None else _SHRUNK * len(space.columns)):
            return space
        return RowSpace(self.net, p, support=found)

    def _update(self, space: RowSpace) -> Route:
        """Take in the new patterns."""
        fresh = self.walls.gates[self.taken :]
        self.gates = np.vstack([self.gates, fresh])
        self.sources += range(self.taken, self.taken + len(fresh))
        self.taken += len(fresh)
        yield from space.adding(self.gates[space.seen :], self.question.budget)
        if self.question.zeros == "off":  # the prover's witnesses need not be smooth
            rows = space.basis
            self.question.bounds.at_least(space.rank, lambda: IndependentRows(space.p, rows, self._point))

    def _point(self, index: int) -> np.ndarray:
        source = self.sources[index]
        return self.walls.point(source) if isinstance(source, int) else source.point

    def _prove(self, space: RowSpace) -> Route:
        """Work on the kernel of `space` until that shrinks."""
        budget, bounds = self.question.budget, self.question.bounds
        kernel, vectors = lifted_kernel(space, budget), list[Vector]()
        rank = space.rank
        needs: dict[int, tuple[Identity, set[Cube]]] = {}
        proved: set[Cube] = set()
        while True:
            lifted = next(kernel.vectors, None)
            vectors += lifted or []
            if len(needs) < len(vectors):
                patterns = Patterns(self.gates)
                needs |= {i: self._identity(v, patterns) for i, v in enumerate(vectors) if i not in needs}
            cubes = sorted(set().union(*(facts for _, facts in needs.values())) - proved)
            if lifted is None or (lifted and budget.elapsed > 1):
                answers = dict(zip(cubes, self.prover.decide(cubes, turn(budget), eager=True), strict=True))
                proved |= {cube for cube, answer in answers.items() if isinstance(answer, Proof)}
                self._at_most(kernel.top, space.p, [need for need in needs.values() if need[1] <= proved])
                refuted = {cube: answer for cube, answer in answers.items() if isinstance(answer, Witness)}
                self._add(list({id(witness): witness for witness in refuted.values()}.values()))
                needs = {i: need for i, need in needs.items() if not need[1] & refuted.keys()}
            bounds.report(f"proving {len(cubes):,} facts about gates")
            yield from self._pause(lifted is None and not cubes)
            yield from self._update(space)
            if space.rank > rank:
                return

    def _identity(self, vector: Vector, patterns: Patterns) -> tuple[Identity, set[Cube]]:
        facts: set[Cube] = set()
        identity = prove_identity(self.net, vector, patterns, self.question.budget, facts)
        if identity is None:
            raise UnluckyPrime
        return identity, facts

    def _add(self, witnesses: list[Witness]) -> None:
        if witnesses:
            self.gates = np.vstack([self.gates, *(witness.gates for witness in witnesses)])
            self.sources += witnesses
            self.walls.add(np.array([witness.point for witness in witnesses]))

    def _at_most(self, top: int, p: int, done: list[tuple[Identity, set[Cube]]]) -> None:
        def evidence() -> KernelVectors:
            proofs = in_order(self.prover.proofs(sorted(set().union(*(facts for _, facts in done)))))
            return KernelVectors(p, tuple(identity for identity, _ in done), tuple(proofs))

        self.question.bounds.at_most(top - len(done), evidence)
