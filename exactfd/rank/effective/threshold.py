"""`effective_dimension`: the rank over the regions of probability at least epsilon."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from exactfd.core.budget import DEFAULT_SECONDS, Budget, Ending, Progress, until_stopped
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.rank.effective.masses import MAX_BITS
from exactfd.rank.effective.measures import Data, read_epsilon
from exactfd.rank.effective.result import EffectiveDimension
from exactfd.rank.effective.weighed import Weighed, pose, weigh
from exactfd.rank.evidence import Evidence
from exactfd.rank.functional import dimension
from exactfd.rank.result import Dimension

SAMPLE_SIZE = 100  # with neither a batch nor data, as in Figure 3.5 of the thesis


def effective_dimension(
    net: Network,
    epsilon: Any,
    measure: Any = "normal",
    box: Any = None,
    points: Any = None,
    zeros: str | None = None,
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> EffectiveDimension:
    """The rank of the Jacobian over the regions whose probability is at least `epsilon`.

    These are Definitions 3.3.2 and, with a batch of `points`, 3.3.1 of Liang's thesis. For one input
    `measure` may be "normal:MEAN,DEVIATION", "uniform:LOW,HIGH" or "cauchy:LOCATION,SCALE"; for any number,
    a data set, as an array or a file. The other arguments are those of `dimension`.

    >>> net = Network([([[1], [1]], [0, -1]), ([[1, 1]], [0])])
    >>> [effective_dimension(net, epsilon, "cauchy").value for epsilon in (0.25, 0.2500001, 0.6)]
    [5, 1, 0]
    """
    limit = Budget(budget, progress)
    threshold = read_epsilon(epsilon)
    weights, domain = pose(net, measure, box, zeros)
    if box is not None and points is not None:
        raise InputError("give a box or a batch of points, not both")
    batch = None if points is None else net.as_points(points)
    sample = weights.points if batch is None and isinstance(weights, Data) else batch
    # At most 1 / epsilon regions are effective.
    ceiling = min(net.architecture_bound, net.outputs * (net.inputs + 1) * (1 // threshold))
    unknown = EffectiveDimension(
        value=None,
        lower=0,
        upper=ceiling,
        status="bounded",
        parameters=net.parameters,
        architecture_bound=net.architecture_bound,
        softmax=bool(net.softmax),
        notes=net.notes,
        domain=str(domain) if batch is None else f"a batch of {len(batch):,} points",
        gather=lambda: Evidence(net, domain, None, zeros or "off", None, None),
        epsilon=threshold,
        measure=weights,
        sample_size=SAMPLE_SIZE if sample is None else len(sample),
        points=batch,
    )
    answers = []

    def work() -> None:
        answers.append(_Effective(weigh(net, weights, domain, limit), unknown, zeros).answer())

    interrupted = until_stopped(work) is Ending.INTERRUPTED
    if answers:
        return answers[0]
    why = "interrupted" if interrupted else "the budget ended; a longer one may close the gap"
    return replace(unknown, notes=(*net.notes, why), interrupted=interrupted)


class _Effective:
    """Fills in the answer `unknown`, once the regions are weighed."""

    def __init__(self, weighed: Weighed, unknown: EffectiveDimension, zeros: str | None) -> None:
        self.weighed = weighed
        self.unknown = unknown
        self.exclude = zeros == "exclude"
        self.groups: list[np.ndarray] | None = None  # the batch's points in each region
        if unknown.points is not None:
            self.groups, on_walls = weighed.group(weighed.net.inner_points(unknown.points))
            if on_walls and zeros != "off":
                dimension(weighed.net, points=unknown.points, budget=None)  # it refuses, and names the point

    def answer(self) -> EffectiveDimension:
        sure, still_open = self.weighed.masses.at_least(self.unknown.epsilon)
        found = self._with_measure(sure, still_open)
        fault = self.weighed.fault_everywhere() if self.exclude else None
        if fault is not None:
            return replace(found, upper=0, status="undefined", notes=(*found.notes, fault), gather=None)
        below = self._rank(sure, self.exclude)
        notes = [*found.notes, *below.notes, *self._about_zeros(sure, below)]
        above = below
        if still_open:
            notes.append(f"{len(still_open):,} masses agree with epsilon to {MAX_BITS:,} bits, and stay open")
            # The evidence for a batch's two bounds would have to be about the same points.
            above = self._rank(sure + still_open, self.exclude) if self.groups is None else found
        interrupted = below.interrupted or above.interrupted
        if found.upper < above.upper:
            above = found
        status = "bounded" if still_open else below.status
        if below.lower == above.upper:
            status = "proved"
        return replace(
            found,
            value=below.lower if status in ("proved", "probable") else None,
            lower=below.lower,
            upper=above.upper,
            status=status,
            notes=tuple(dict.fromkeys(notes)),
            interrupted=interrupted,
            gather=lambda: self._evidence(below, above),
        )

    def _with_measure(self, sure: list[int], still_open: list[int]) -> EffectiveDimension:
        """All that needs no rank."""
        weighed = self.weighed
        found = self.unknown
        if weighed.complete:
            found = replace(found, regions=len(weighed.faults), nonsmooth=len(weighed.faulty_gates()))
        measure = min(1.0, float(weighed.masses.floats[sure].sum()))
        size = measure * found.sample_size
        if self.groups is not None:
            size = sum(len(self.groups[region]) for region in sure)
        return replace(
            found,
            effective_regions=len(sure),
            effective_measure=measure,
            effective_sample_size=round(size) if isinstance(found.measure, Data) else size,
            open_regions=len(still_open),
        )

    def _evidence(self, below: Dimension, above: Dimension) -> Evidence:
        evidence = below.evidence
        if above is not below:
            evidence = replace(evidence, upper=above.evidence.upper)
        return replace(evidence, box=self.weighed.domain, zeros="exclude" if self.exclude else "off")

    def _rank(self, regions: Sequence[int], exclude: bool) -> Dimension:
        counted = self.weighed.smooth(regions) if exclude else regions
        if self.groups is None:
            return self.weighed.dimension(counted)
        return self.weighed.batch_dimension({i: self.groups[i] for i in counted if len(self.groups[i])})

    def _about_zeros(self, regions: Sequence[int], found: Dimension) -> list[str]:
        gates = self.weighed.faulty_gates(regions)
        if not gates:
            return []
        note = (
            f"{len(gates):,} of the effective regions are not parametrically smooth: "
            f"{self.weighed.net.gate_name(gates[0])} is exactly 0 on one"
        )
        other_is_defined = self.exclude or min(self.weighed.faults) < 0
        if found.status == "proved" and other_is_defined:
            other = self._rank(regions, not self.exclude)
            convention = "off" if self.exclude else "exclude"
            if other.status == "proved":
                note += f"; with zeros={convention} the dimension is {other.value:,}"
        return [note]
