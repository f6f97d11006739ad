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
    limit, threshold = Budget(budget, progress), read_epsilon(epsilon)
    weights, domain = pose(net, measure, box, zeros)
    if box is not None and points is not None:
        raise InputError("give a box or a batch of points, not both")
    batch = None if points is None else net.as_points(points)
    sample = weights.points if batch is None and isinstance(weights, Data) else batch
    # At most 1 / epsilon regions are effective.
    ceiling = min(net.architecture_bound, net.outputs * (net.inputs + 1) * (1 // threshold))
    unknown = EffectiveDimension(
        *(None, 0, ceiling, "bounded", net.parameters, net.architecture_bound),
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
    def __init__(self, weighed: Weighed, unknown: EffectiveDimension, zeros: str | None) -> None:
        self.weighed, self.unknown, self.exclude = weighed, unknown, zeros == "exclude"
        self.groups: list[np.ndarray] | None = None
        if unknown.points is not None:
            net, batch = weighed.net, unknown.points
            plain = net.clamp is None and net.input_map is None
            self.groups, on_walls = weighed.group(batch if plain else net.inner_points(batch))
            if on_walls and zeros != "off":
                dimension(net, points=batch, budget=None)  # it refuses, and names the point

    def answer(self) -> EffectiveDimension:
        weighed, unknown, faults = self.weighed, self.unknown, self.weighed.faults
        sure, still_open = weighed.masses.at_least(unknown.epsilon)
        below = self._rank(sure, self.exclude)
        above = below
        if still_open:  # the evidence for a batch's two bounds would have to be about the same points
            above = self._rank(sure + still_open, self.exclude) if self.groups is None else unknown
        notes = [*below.notes, *self._about_zeros(sure, below)]
        if still_open:
            notes.append(f"{len(still_open):,} masses agree with epsilon to {MAX_BITS:,} bits, and stay open")
        upper = min(above.upper, unknown.upper)
        status = "proved" if below.lower == upper else "bounded" if still_open else below.status
        faulty = sum(gate >= 0 for gate in faults)
        if self.exclude and 0 < faulty == len(faults):
            status = "undefined"
            notes.append(
                f"no region is parametrically smooth: {weighed.net.gate_name(faults[0])} is exactly 0"
            )
        measure = min(1.0, float(weighed.masses.floats[sure].sum()))
        if self.groups is not None:
            size: float = sum(len(self.groups[region]) for region in sure)
        else:
            size = measure * unknown.sample_size
        return replace(
            unknown,
            value=below.lower if status in ("proved", "probable") else None,
            lower=below.lower,
            upper=upper,
            status=status,
            nonsmooth=faulty if weighed.complete else None,
            notes=tuple(dict.fromkeys([*unknown.notes, *notes])),
            regions=len(faults) if weighed.complete else None,
            interrupted=below.interrupted or above.interrupted,
            gather=None
            if status == "undefined"
            else lambda: self._evidence(below, above if above.upper == upper else unknown),
            effective_regions=len(sure),
            effective_measure=measure,
            effective_sample_size=round(size) if isinstance(unknown.measure, Data) else size,
            open_regions=len(still_open),
        )

    def _evidence(self, below: Dimension, above: Dimension) -> Evidence:
        evidence = below.evidence
        if above is not below:
            evidence = replace(evidence, upper=above.evidence.upper)
        return replace(evidence, box=self.weighed.domain, zeros="exclude" if self.exclude else "off")

    def _rank(self, regions: Sequence[int], exclude: bool) -> Dimension:
        counted = [region for region in regions if not exclude or self.weighed.faults[region] < 0]
        if self.groups is None:
            return self.weighed.dimension(counted)
        return self.weighed.batch_dimension({i: self.groups[i] for i in counted if len(self.groups[i])})

    def _about_zeros(self, regions: Sequence[int], found: Dimension) -> list[str]:
        faults = [gate for region in regions if (gate := self.weighed.faults[region]) >= 0]
        if not faults or (self.exclude and min(self.weighed.faults) >= 0):
            return []
        note = (
            f"{len(faults):,} of the effective regions are not parametrically smooth: "
            f"{self.weighed.net.gate_name(faults[0])} is exactly 0 on one"
        )
        if found.status == "proved" and min(self.weighed.faults) < 0:
            other = self._rank(regions, not self.exclude)
            if other.status == "proved":
                note += (
                    f"; with zeros={'off' if self.exclude else 'exclude'} the dimension is {other.value:,}"
                )
        return [note]
