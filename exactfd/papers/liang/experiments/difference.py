"""Figure 3.9: what the points in ineffective regions add to the dimension of a batch.

The thesis names neither the architecture nor the law; we take those of Figures 3.6 to 3.8. Only the number
of points in each region matters, so a batch is drawn as a multinomial.
"""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.statistics import Estimate, estimate
from exactfd.papers.context import Context
from exactfd.papers.liang.experiments.common import DEVIATIONS, READINGS, comparison, network, size
from exactfd.papers.liang.experiments.histograms import WIDTH
from exactfd.plots.curves import Curve, Panel, draw_curves
from exactfd.rank.effective.masses import Counts, IntervalMasses
from exactfd.rank.effective.measures import Law
from exactfd.rank.univariate import Shallow

SIZES = [10, 46, 215, 1000, 4642, 21_544, 100_000, 464_159, 2_154_435]
THESIS = {
    "0.01": [0.1, 0.26, 0.77, 1.51, 1.83, 1.51, 1.24, 1, 0.53],
    "0.1": [0.05, 0.29, 0.77, 1.59, 1.8, 1.26, 1.22, 1, 0.45],
    "0.26": [0.03, 0.22, 0.74, 1.45, 1.79, 1.16, 1.17, 1, 0.47],
    "1e-13": [0.0] * 9,
}
_TOLERANCE = 0.5  # the thesis's own three curves differ by up to 0.35

Curves = dict[str, list[Estimate]]
"""For each epsilon, the mean difference at each of the `SIZES`."""


def _differences(seed: int) -> list[Any]:
    """For one network: by reading, epsilon and size, the batch's dimension less its effective one."""
    net = network(WIDTH, seed)
    rng = np.random.default_rng([seed, 2])
    shallow = Shallow(net, net.inner_box())

    def rank(counts: np.ndarray, regions: Iterable[int]) -> Any:
        held = [region for region in regions if counts[region]]
        return shallow.batch_rank(held, [region for region in held if counts[region] == 1])

    table = np.zeros((len(READINGS), len(THESIS), len(SIZES)), int)
    for name, deviation in DEVIATIONS.items():
        law = IntervalMasses(Law("normal", scale=Fraction(deviation)), shallow.ends, Budget())
        for column, points in enumerate(SIZES):
            counts = rng.multinomial(points, law.floats / law.floats.sum())
            whole = rank(counts, range(len(shallow)))
            for weights, masses in (("by the law", law), ("by the batch", Counts(counts, points))):
                effective = [rank(counts, masses.at_least(epsilon)[0]) for epsilon in map(Fraction, THESIS)]
                table[READINGS.index((name, weights)), :, column] = whole - np.array(effective)
    return table.tolist()


def _agree_with_thesis(curves: Curves) -> bool:
    for epsilon, curve in curves.items():
        for ours, theirs in zip(curve, THESIS[epsilon], strict=True):
            if abs(ours.mean - theirs) > _TOLERANCE + (ours.margin or 0):
                return False
    return True


def figure_3_9(context: Context) -> dict[str, Any]:
    count = size(context, 12, 200, 2000)
    table = np.moveaxis(np.array(context.each(_differences, range(count), 100)), 0, -1)
    found: dict[str, Curves] = {}
    for reading, by_epsilon in zip(READINGS, table, strict=True):
        curves = {}
        for epsilon, by_size in zip(THESIS, by_epsilon, strict=True):
            curves[epsilon] = [estimate(values) for values in by_size]
        found[", probability ".join(reading)] = curves
    if context.out is not None:
        _write(context, found, count)
    lines = []
    for name, curves in found.items():
        ends = ", ".join(f"{curve[-1].show(1)} for {epsilon}" for epsilon, curve in curves.items())
        lines.append(f"{name}: at the largest size {ends}")
    return comparison(
        any(map(_agree_with_thesis, found.values())),
        "the difference peaks near 1.8 at 4,642 points and falls to 0.5, alike for epsilon 0.01 to 0.26",
        lines[0],
        f"under some reading our interval comes within {_TOLERANCE} of each of the thesis's values",
        f"{count:,} networks of 1,{WIDTH},1, with batches of up to {SIZES[-1]:,} points",
        lines[1:],
    )


def _write(context: Context, found: dict[str, Curves], count: int) -> None:
    rows = [
        [name, epsilon, points, *ours, theirs]
        for name, curves in found.items()
        for epsilon, curve in curves.items()
        for points, ours, theirs in zip(SIZES, curve, THESIS[epsilon], strict=True)
    ]
    context.table(
        f"{context.name}.csv", ["reading", "epsilon", "points", "difference", "margin", "thesis"], rows
    )
    axes = {"xlabel": "points in the batch", "ylabel": "batch dimension less effective", "xscale": "log"}
    name, curves = next(iter(found.items()))
    ours = []
    for epsilon, curve in curves.items():
        means, margins = zip(*curve, strict=True)
        ours.append(Curve(f"epsilon = {epsilon}", SIZES, means, ".-", margins))
    theirs = [Curve(f"epsilon = {epsilon}", SIZES, values, ".--") for epsilon, values in THESIS.items()]
    draw_curves(
        context.path(f"{context.name}.png"),
        f"Figure 3.9: what ineffective regions add, over {count:,} networks of (1,11,1)",
        Panel(ours, axes | {"title": f"exact; {name}"}),
        Panel(theirs, axes | {"title": "the values that the thesis lists"}),
    )
