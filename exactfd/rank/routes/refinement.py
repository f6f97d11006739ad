"""The upper bound without enumeration, from the whole kernel of a sample of the regions."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import UnluckyPrime
from exactfd.core.algebra.sparse import Vector
from exactfd.core.budget import SECOND, Budget
from exactfd.facts import Proof, Witness, in_order
from exactfd.jacobian import RowSpace
from exactfd.jacobian.identities import Identity, prove_identity
from exactfd.jacobian.kernel import lifted_kernel
from exactfd.jacobian.patterns import Cube, Patterns
from exactfd.rank.evidence import IndependentRows, KernelVectors
from exactfd.rank.reports import AtLeast, AtMost, Doing, Route
from exactfd.rank.routes.sampling import Sampling

ChooseSpace = Callable[[RowSpace | None, int], RowSpace | None]
"""From the rows so far and the prime, the rows to go on with, or None if there are none to be had yet."""


class _Conditional(NamedTuple):
    """A kernel vector, provided that the cubes are impossible."""

    identity: Identity
    cubes: set[Cube]


class Refinement:
    """Lifts the kernel of the patterns met so far, and proves the facts on which each vector rests.

    A fact that is false yields a witness. Its pattern either shrinks the kernel or calls for a narrower fact.
    This is counterexample-guided refinement.
    """

    def __init__(self, sampling: Sampling, choose_space: ChooseSpace, turn: Callable[[], Budget]) -> None:
        self.net = sampling.question.net
        self.waiting = False
        """Whether it can do nothing until the sample grows."""
        self._sampling = sampling
        self._budget = sampling.budget
        self._choose_space = choose_space
        self._turn = turn
        self._gates = np.zeros((0, self.net.gates), bool)
        self._sources: list[int | Witness] = []  # of each pattern: its number among the walls', or a witness
        self._taken = 0

    def route(self) -> Route:
        for p in primes(self.net.denominator):
            with suppress(UnluckyPrime):
                space = None
                while True:
                    space = self._choose_space(space, p)
                    if space is not None:
                        yield from self._update(space)
                        yield from self._prove(space)
                    yield from self._pause(waiting=space is None)

    def _pause(self, waiting: bool) -> Route:
        self.waiting = waiting
        yield None
        self.waiting = False

    def _update(self, space: RowSpace) -> Route:
        """Take in the new patterns."""
        fresh = self._sampling.walls.gates[self._taken :]
        if len(fresh):
            self._gates = np.vstack([self._gates, fresh])
        self._sources += range(self._taken, self._taken + len(fresh))
        self._taken += len(fresh)
        yield from space.adding(self._gates[space.seen :], self._budget)
        if self._sampling.question.zeros == "off":  # the prover's witnesses need not be smooth
            yield AtLeast(space.rank, partial(IndependentRows, space.p, space.basis, self._point))

    def _point(self, index: int) -> np.ndarray:
        source = self._sources[index]
        return self._sampling.walls.point(source) if isinstance(source, int) else source.point

    def _prove(self, space: RowSpace) -> Route:
        """Work on the kernel of `space` until that shrinks."""
        kernel = lifted_kernel(space, self._budget)
        rank = space.rank
        vectors: list[Vector] = []
        conditionals: dict[int, _Conditional] = {}
        proved: set[Cube] = set()
        while space.rank == rank:
            lifted = next(kernel.vectors, None)
            vectors += lifted or []
            if unproved := [i for i in range(len(vectors)) if i not in conditionals]:
                patterns = Patterns(self._gates)
                conditionals |= {i: self._conditional(vectors[i], patterns) for i in unproved}
            cubes = sorted(set().union(*(own.cubes for own in conditionals.values())) - proved)
            # A short run gains more from putting all its facts to the prover at once.
            if lifted is None or (lifted and self._budget.work > SECOND):
                refuted = self._decide(cubes, proved)
                done = [own for own in conditionals.values() if own.cubes <= proved]
                yield AtMost(kernel.top - len(done), partial(self._evidence, space.p, done))
                conditionals = {i: own for i, own in conditionals.items() if not own.cubes & refuted}
            yield Doing(f"proving {len(cubes):,} facts about gates")
            yield from self._pause(waiting=lifted is None and not cubes)
            yield from self._update(space)

    def _conditional(self, vector: Vector, patterns: Patterns) -> _Conditional:
        cubes: set[Cube] = set()
        identity = prove_identity(self.net, vector, patterns, self._budget, cubes)
        if identity is None:
            raise UnluckyPrime
        return _Conditional(identity, cubes)

    def _decide(self, cubes: list[Cube], proved: set[Cube]) -> set[Cube]:
        """Add the facts to `proved`, and the others' witnesses to the sample. Returns the others."""
        answers = self._sampling.prover.decide(cubes, self._turn(), eager=True)
        refuted = set()
        witnesses: dict[int, Witness] = {}
        for cube, answer in zip(cubes, answers, strict=True):
            if isinstance(answer, Proof):
                proved.add(cube)
            elif isinstance(answer, Witness):
                refuted.add(cube)
                witnesses[id(answer)] = answer
        if witnesses:
            self._gates = np.vstack([self._gates, *(witness.gates for witness in witnesses.values())])
            self._sources += witnesses.values()
            self._sampling.walls.add(np.array([witness.point for witness in witnesses.values()]))
        return refuted

    def _evidence(self, p: int, done: list[_Conditional]) -> KernelVectors:
        cubes = sorted(set().union(*(own.cubes for own in done)))
        proofs = in_order(self._sampling.prover.proofs(cubes))
        return KernelVectors(p, tuple(own.identity for own in done), tuple(proofs))
