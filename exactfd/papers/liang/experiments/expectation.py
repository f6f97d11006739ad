"""The appendix's experiment: the expected dimension of a (1, n, 1) network."""

from functools import partial
from typing import Any

from exactfd.core.statistics import Estimate, estimate
from exactfd.papers.context import Context
from exactfd.papers.liang.experiments.common import comparison, network, size
from exactfd.plots.curves import Curve, Panel, draw_curves
from exactfd.rank.univariate import shallow_dimension

THESIS_MEAN = 3.74
_MEAN_TOLERANCE = 0.1  # the thesis gives no count; this is the margin of about 1,500 networks
_RATIO_TOLERANCE = 0.15
# The appendix speaks of the output ReLU, of biases "with smaller variance", and of bias-free networks.
_READINGS: dict[str, dict[str, Any]] = {
    "N(0,1), output ReLU": {"output_relu": True},
    "small biases, output ReLU": {"output_relu": True, "init": "he"},
    "no biases, output ReLU": {"output_relu": True, "biases": False},
    "N(0,1), no output ReLU": {},
}


def _dimension(kind: dict[str, Any], width: int, seed: int) -> int:
    net = network(width, seed, **kind)
    return shallow_dimension(net, net.inner_box()).value


def appendix(context: Context) -> dict[str, Any]:
    counts = size(
        context,
        {2: 500, 30: 100},
        {2: 4000, 5: 500, 11: 500, 30: 400, 100: 200},
        {2: 40_000, 5: 10_000, 11: 10_000, 30: 4000, 100: 2000, 300: 1000, 1000: 1000},
    )
    means: dict[str, dict[int, Estimate]] = {name: {} for name in _READINGS}
    for number, (name, kind) in enumerate(_READINGS.items()):
        for width, count in counts.items():
            work = partial(_dimension, kind, width)
            part = f"{number}-{width}"
            means[name][width] = estimate(context.each(work, range(count), 50_000 // (width + 10), part))
    if context.out is not None:
        _write(context, means, counts)
    widest = max(counts)
    ratios = {name: _over(means[name][widest], widest) for name in means}

    def agrees(found: Estimate, thesis: float, tolerance: float) -> bool:
        return abs(found.mean - thesis) <= tolerance + (found.margin or 0)

    lines = [f"{name}: {means[name][2]} at n = 2, and ({ratios[name]}) n at n = {widest:,}" for name in means]
    return comparison(
        any(
            agrees(means[name][2], THESIS_MEAN, _MEAN_TOLERANCE) and agrees(ratios[name], 1, _RATIO_TOLERANCE)
            for name in means
        ),
        f"the expected dimension is {THESIS_MEAN} at n = 2, and near n for large n",
        lines[0],
        f"under some reading our intervals come within {_MEAN_TOLERANCE} of the first and "
        f"{_RATIO_TOLERANCE} n of the second",
        f"{counts[2]:,} networks of 1,2,1 and {counts[widest]:,} of 1,{widest},1, for each reading",
        lines[1:],
    )


def _over(found: Estimate, width: int) -> Estimate:
    return Estimate(found.mean / width, (found.margin or 0) / width)


def _write(context: Context, means: dict[str, dict[int, Estimate]], counts: dict[int, int]) -> None:
    rows = [[name, width, counts[width], *means[name][width]] for name in means for width in counts]
    context.table(f"{context.name}.csv", ["reading", "n", "networks", "mean_dimension", "margin"], rows)
    curves = []
    for name, found in means.items():
        ratios, margins = zip(*(_over(found[width], width) for width in counts), strict=True)
        curves.append(Curve(name, list(counts), ratios, ".-", margins))
    curves.append(Curve(f"the thesis's {THESIS_MEAN} at n = 2", [2], [THESIS_MEAN / 2], "kx"))
    axes = {"xlabel": "n", "ylabel": "mean dimension / n", "xscale": "log"}
    panel = Panel(curves, axes, {"the thesis's limit": 1})
    draw_curves(context.path(f"{context.name}.png"), "Appendix 4.1: the expected dimension of (1,n,1)", panel)
