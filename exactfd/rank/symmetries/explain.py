"""`symmetries`: proves the dimension, then lets each mechanism take its part of the kernel."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import UnluckyPrime, Vector
from exactfd.core.budget import DEFAULT_SECONDS, Budget, Ending, Progress, until_stopped
from exactfd.core.numbers import fractions
from exactfd.errors import InputError
from exactfd.geometry import stream
from exactfd.geometry.points import signs_at
from exactfd.jacobian import RowSpace
from exactfd.jacobian.parameters import columns_by_layer, independent_scalings, scaling
from exactfd.jacobian.patterns import Cube, Patterns
from exactfd.network import Network
from exactfd.rank.evidence import IndependentRows, KernelVectors
from exactfd.rank.functional import answer
from exactfd.rank.policy import MAX_COLUMNS, Strategy
from exactfd.rank.question import Question
from exactfd.rank.symmetries.catalogue import Catalogue
from exactfd.rank.symmetries.result import Finding, Symmetries
from exactfd.rank.symmetries.sources import ProvedVectors, Source, WholeKernel

_PROVING_SHARE = 0.9  # of the budget; if the dimension stays open, the rest is enough to sort what is proved


def symmetries(
    net: Network, box: Any = None, budget: float | None = DEFAULT_SECONDS, progress: Progress | None = None
) -> Symmetries:
    """Split the directions that change nothing into scaling, named mechanisms and a remainder.

    Mechanisms overlap, so each is credited, in a fixed order, with what it adds to the span.

    >>> net = Network([([[1], [-1]], [0, 1]), ([[1, -1], [-1, -1]], [0, 0]), ([[1, 2]], [0])])
    >>> print(symmetries(net).findings[0])
    layer 2, neuron 2 is never on: 3 dimensions
    """
    whole = Budget(budget, progress)
    strategy = Strategy(Question.pose(net, box), whole.within(whole.remaining * _PROVING_SHARE))
    result = answer(strategy)
    work = _Explanation(strategy, whole)
    ending = Ending.FINISHED
    if work.net.parameters - result.upper > len(work.scalings):
        ending = until_stopped(work.run)
    notes = []
    if result.status != "proved":
        notes.append(f"Only bounds are known: {result.upper - result.lower:,} more directions are undecided.")
    if work.unfinished:
        notes.append(work.unfinished)
    result = replace(result, interrupted=result.interrupted or ending is Ending.INTERRUPTED)
    return Symmetries(net, result, len(work.scalings), work.merged(), tuple(notes), cache(work.others))


class _Explanation:
    def __init__(self, strategy: Strategy, budget: Budget) -> None:
        self.strategy = strategy
        self.net = strategy.net
        self.budget = budget
        self.scalings = independent_scalings(self.net)
        self.findings: list[Finding] = []
        self.source: Source | None = None
        self.unfinished = ""

    def run(self) -> None:
        self.unfinished = (
            "The search for mechanisms was cut short, so more may be explained with a longer budget."
        )
        for p in primes(self.net.denominator):
            with suppress(UnluckyPrime):
                self.findings, self.source = [], (source := self._source(p))
                for suspect in Catalogue(self.net, self._impossible, source).suspects():
                    if not source.left:
                        break
                    if vectors := source.take(suspect.columns, self.budget):
                        self.findings.append(suspect.finding(vectors))
                        self.budget.report(f"{suspect.mechanism}: {source.left:,} directions left to explain")
                    self.budget.check()
                break
        self.unfinished = ""
        if isinstance(source, ProvedVectors) and not isinstance(self._upper, KernelVectors):
            self.unfinished = (
                f"Past {MAX_COLUMNS:,} parameters, only kernel vectors that the proof used are sorted."
            )

    @cached_property
    def _upper(self) -> Any:
        return self.strategy.bounds.above.evidence()

    @cached_property
    def _regions(self) -> np.ndarray | None:
        """Every pattern, where the regions could be listed."""
        question = self.strategy.question
        if self.strategy.enumeration.gates is not None:
            return self.strategy.enumeration.gates
        if self.strategy.bounds.census is None or self.net.parameters > MAX_COLUMNS:
            return None
        return np.concatenate([block.signs > 0 for block in stream(self.net, question.domain, self.budget)])

    @cached_property
    def _patterns(self) -> Patterns | None:
        return None if self._regions is None else Patterns(self._regions)

    @cached_property
    def _impossible(self) -> Callable[[Cube], bool]:
        if (patterns := self._patterns) is not None:
            return lambda cube: not patterns.where(cube)
        facts = {cube for proof in getattr(self._upper, "proofs", None) or () for cube in proof.cubes}
        return lambda cube: cube in facts or any((literal,) in facts for literal in cube)

    def _source(self, p: int) -> Source:
        net, bounds = self.net, self.strategy.bounds
        if not bounds.met or net.parameters > MAX_COLUMNS:
            vectors = [identity.vector for identity in getattr(self._upper, "identities", ())]
            return ProvedVectors(net, vectors, len(self.scalings))
        gates = self._spanning_gates() if self._regions is None else self._regions
        space = None if self._regions is None else self.strategy.enumeration.space
        if space is None or space.p != p:
            space = RowSpace(net, p)
            space.add(gates, self.budget)
        if space.rank != bounds.lower:
            raise UnluckyPrime
        return WholeKernel(space, self._patterns or Patterns(gates), self._scaling_vectors())

    def _spanning_gates(self) -> np.ndarray:
        """The patterns of the lower bound. The bounds have met, so their kernel is that of all regions."""
        lower = self.strategy.bounds.below.evidence()
        if lower is None:
            return np.zeros((0, self.net.gates), bool)
        return lower.rows.gates if isinstance(lower, IndependentRows) else _wall_gates(self.net, lower)

    def _scaling_vectors(self) -> list[Vector]:
        columns = columns_by_layer(self.net)
        return [scaling(self.net, columns, *neuron) for neuron in self.scalings]

    def merged(self) -> tuple[Finding, ...]:
        """One finding for each fact."""
        by_fact: dict[str, Finding] = {}
        for finding in self.findings:
            earlier = by_fact[finding.fact].vectors if finding.fact in by_fact else ()
            by_fact[finding.fact] = replace(finding, vectors=earlier + finding.vectors)
        return tuple(by_fact.values())

    def others(self) -> dict[str, list[Vector]]:
        if self.unfinished:
            raise InputError(f"the basis is not complete. {self.unfinished}")
        rest = [] if self.source is None else self.source.rest()
        return {"scaling": self._scaling_vectors(), "unexplained": rest}


def _wall_gates(net: Network, evidence: Any) -> np.ndarray:
    bases = fractions(evidence.bases)
    points = np.array([(1 - share) * bases[i] + share * bases[j] for i, j, share in evidence.points])
    return signs_at(net, points) > 0
