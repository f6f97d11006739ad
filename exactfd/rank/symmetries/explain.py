"""`symmetries`: proves the dimension, then lets each mechanism take its part of the kernel."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import UnluckyPrime
from exactfd.core.algebra.sparse import Vector
from exactfd.core.budget import DEFAULT_SECONDS, Budget, Ending, Progress, until_stopped
from exactfd.errors import InputError
from exactfd.geometry import stream
from exactfd.jacobian import RowSpace
from exactfd.jacobian.patterns import Cube, Patterns
from exactfd.network import Network
from exactfd.rank.evidence import IndependentRows, KernelVectors
from exactfd.rank.functional import answer
from exactfd.rank.policy import MAX_COLUMNS, Strategy
from exactfd.rank.question import Question
from exactfd.rank.symmetries.architectural import Architectural, HeldRow
from exactfd.rank.symmetries.batch import hidden_by_batch
from exactfd.rank.symmetries.catalogue import Catalogue
from exactfd.rank.symmetries.result import BY_BATCH, Symmetries, Symmetry
from exactfd.rank.symmetries.sources import ProvedVectors, Source, WholeKernel
from exactfd.rank.symmetries.wiring import Connections

_PROVING_SHARE = 0.9  # of the budget; if the dimension stays open, the rest is enough to sort what is proved
_BATCH_SHARE = 0.5  # of the budget, at most, for the dimension of a batch


def symmetries(
    net: Network,
    box: Any = None,
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
    points: Any = None,
) -> Symmetries:
    """Split the directions that change nothing into scaling, named mechanisms and a remainder.

    Mechanisms overlap, so each is credited, in a fixed order, with what it adds to the span. With a batch of
    `points`, what changes the function elsewhere but not at those points is counted as hidden by the batch.

    >>> net = Network([([[1], [-1]], [0, 1]), ([[1, -1], [-1, -1]], [0, 0]), ([[1, 2]], [0])])
    >>> print(symmetries(net).findings[0])
    layer 2, neuron 2 is never on: 3 dimensions
    """
    limit = Budget(budget, progress)
    batch = None
    if points is not None:
        batch = answer(
            Strategy(Question.pose(net, box, points), limit.within(limit.remaining * _BATCH_SHARE))
        )
    stopped = batch is not None and batch.interrupted
    strategy = Strategy(
        Question.pose(net, box), limit.within(0 if stopped else limit.remaining * _PROVING_SHARE)
    )
    whole = answer(strategy)
    work = _Explanation(strategy, limit)
    stopped |= whole.interrupted
    if work.net.parameters - whole.upper > work.architectural.rank:
        stopped |= until_stopped(work.run) is Ending.INTERRUPTED

    def others() -> dict[str, list[Vector]]:
        parts = work.others()
        if batch is not None:
            known = [*parts["scaling"], *parts["unexplained"]]
            known += [vector for found in work.findings for vector in found.vectors]
            parts[BY_BATCH] = hidden_by_batch(net, points, known, whole, batch)
        return {name: list(map(work.held.in_model, vectors)) for name, vectors in parts.items()}

    notes = []
    for result in (whole, batch):
        if result is not None and result.status != "proved":
            gap = f"{result.upper - result.lower:,} more directions are undecided"
            notes.append(f"Only bounds are known{' on ' + result.domain if batch else ''}: {gap}.")
    if work.unfinished:
        notes.append(work.unfinished)
    return Symmetries(
        net,
        replace(batch or whole, interrupted=stopped),
        work.architectural.scalings,
        work.merged(),
        tuple(notes),
        cache(others),
        whole if batch else None,
    )


class _Explanation:
    """It works on the circuit that the routes did, and `held` leads back to the model's parameters."""

    def __init__(self, strategy: Strategy, budget: Budget) -> None:
        self.strategy = strategy
        self.net = strategy.net
        self.budget = budget
        self.wiring = Connections(self.net)
        self.held = HeldRow.of(strategy.question.model)
        self.architectural = Architectural(self.wiring, strategy.question.model)
        self.findings = list(self.architectural.findings)
        self.source: Source | None = None
        self.unfinished = ""

    def run(self) -> None:
        self.unfinished = "The search for mechanisms was cut short: a longer budget may explain more."
        for p in primes(self.net.denominator):
            with suppress(UnluckyPrime):
                self._sort(self._source(p))
                break
        self.unfinished = ""
        if isinstance(self.source, ProvedVectors) and not self._has_all_vectors():
            self.unfinished = (
                f"Without a value, or past {MAX_COLUMNS:,} parameters, "
                "only the kernel vectors that the proof used are sorted."
            )

    def _sort(self, source: Source) -> None:
        self.source = source
        self.findings = list(self.architectural.findings)
        model_steps = () if self.net.is_chain else self.strategy.question.model.graph.steps
        for suspect in Catalogue(self.wiring, self._impossible, source, model_steps).suspects():
            if not source.left:
                return
            if len(suspect.columns) and (vectors := source.take(suspect.columns, self.budget)):
                self.findings.append(suspect.finding(vectors))
                self.budget.report(f"{suspect.mechanism}: {source.left:,} directions left to explain")
            self.budget.check()

    def _has_all_vectors(self) -> bool:
        assert self.source is not None
        taken = sum(found.dimension for found in self.findings) + len(self.source.rest())
        return self.architectural.scalings + taken >= self.net.parameters - self.strategy.bounds.upper

    @cached_property
    def _upper(self) -> Any:
        return self.strategy.bounds.above.evidence()

    @cached_property
    def _regions(self) -> np.ndarray | None:
        """Every pattern, where the regions could be listed."""
        if self.strategy.enumeration.gates is not None:
            return self.strategy.enumeration.gates
        if self.strategy.bounds.census is None or self.net.parameters > MAX_COLUMNS:
            return None
        blocks = stream(self.net, self.strategy.question.domain, self.budget)
        return np.concatenate([block.signs > 0 for block in blocks])

    @cached_property
    def _patterns(self) -> Patterns | None:
        return None if self._regions is None else Patterns(self._regions)

    @cached_property
    def _impossible(self) -> Callable[[Cube], bool]:
        if (patterns := self._patterns) is not None:
            # The sign of a match between losers is not the same throughout a region.
            in_maximum = np.zeros(self.net.gates, bool)
            if self.net.tournaments is not None:
                in_maximum = self.net.tournaments.parents >= 0
            return lambda cube: not patterns.where(cube) and not any(in_maximum[gate] for gate, _ in cube)
        facts = {cube for proof in getattr(self._upper, "proofs", None) or () for cube in proof.cubes}
        return lambda cube: cube in facts or any((literal,) in facts for literal in cube)

    def _source(self, p: int) -> Source:
        bounds = self.strategy.bounds
        if not bounds.met or self.net.parameters > MAX_COLUMNS:
            return ProvedVectors(self.net, self._proved_vectors(), self.architectural.vectors)
        gates = self._spanning_gates() if self._regions is None else self._regions
        space = None if self._regions is None else self.strategy.enumeration.space
        if space is None or space.p != p:
            space = RowSpace(self.net, p)
            space.add(gates, self.budget)
        if space.rank != bounds.lower:
            raise UnluckyPrime
        return WholeKernel(space, self._patterns or Patterns(gates), self.architectural.vectors())

    def _proved_vectors(self) -> list[Vector]:
        units = [] if self.net.is_chain else self.net.invariances.unused.tolist()
        vectors = []
        if isinstance(self._upper, KernelVectors):
            units.extend(self._upper.unused)
            vectors = [identity.vector for identity in self._upper.identities]
        return [{column: 1} for column in units] + vectors

    def _spanning_gates(self) -> np.ndarray:
        """The patterns of the lower bound. The bounds have met, so their kernel is that of all regions."""
        lower = self.strategy.bounds.below.evidence()
        if lower is None:
            return np.zeros((0, self.net.gates), bool)
        return lower.rows.gates if isinstance(lower, IndependentRows) else self.strategy.sampling.walls.gates

    def merged(self) -> tuple[Symmetry, ...]:
        """One finding for each fact, about the model's parameters."""
        by_fact: dict[str, list[Symmetry]] = {}
        for finding in self.findings:
            by_fact.setdefault(finding.fact, []).append(finding)
        merged = self.held.findings()
        for alike in by_fact.values():
            vectors = (self.held.in_model(vector) for finding in alike for vector in finding.vectors)
            merged.append(replace(alike[-1], vectors=tuple(vectors)))
        return tuple(merged)

    def others(self) -> dict[str, list[Vector]]:
        if self.unfinished:
            raise InputError(f"the basis is not complete. {self.unfinished}")
        rest = [] if self.source is None else self.source.rest()
        return {"scaling": self.architectural.scaling_vectors(), "unexplained": rest}
