"""Figures 3.3 to 3.5: how many regions are effective under N(0, 1), and how much of the measure they hold."""

from collections.abc import Callable
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.statistics import Estimate, estimate
from exactfd.papers.context import Context
from exactfd.papers.liang.experiments.common import comparison, network, size
from exactfd.plots.curves import Curve, Panel, draw_curves
from exactfd.rank.effective.masses import IntervalMasses
from exactfd.rank.effective.measures import Law
from exactfd.rank.univariate import Shallow
from exactfd.rank.univariate.line import slices

THESIS_SHARE = 0.4
THESIS_SAMPLE = 82
SHARE_TOLERANCE = 0.05  # how we read "about 40%"
_SAMPLE_TOLERANCE = 3
_SAMPLE_EPSILON = Fraction(1, 20)
_SAMPLE_POINTS = 100
# Epsilon, or one over the number of points, as a multiple of 1 / n. Three steps make a factor of ten.
_MULTIPLES = [Fraction(digit, 100) * 10**power for power in range(3) for digit in (1, 2, 5)] + [Fraction(10)]
_PLATEAU = (
    f"the thesis gives no threshold, so the share must stay within {SHARE_TOLERANCE:.0%} of it "
    "over some tenfold range, at the largest n"
)


def _weigh(width: int, seed: int) -> tuple[list[Any], IntervalMasses]:
    net = network(width, seed)
    ends = Shallow(net, net.inner_box()).ends
    return ends, IntervalMasses(Law("normal"), ends, Budget())


def _effective(masses: IntervalMasses, epsilon: Fraction) -> list[int]:
    sure, still_open = masses.at_least(epsilon)
    assert not still_open, "a mass agrees with epsilon to thousands of digits"
    return sure


def _measure_shares(task: list[int]) -> list[float]:
    width, seed = task
    _, masses = _weigh(width, seed)
    return [float(masses.floats[_effective(masses, multiple / width)].sum()) for multiple in _MULTIPLES]


def _region_shares(task: list[int]) -> list[float]:
    """The share of regions that are effective, and then the share that hold a point of a sample."""
    width, seed = task
    ends, masses = _weigh(width, seed)
    counts = [len(_effective(masses, multiple / width)) for multiple in _MULTIPLES]
    points = np.random.default_rng([seed, width]).normal(size=int(width / _MULTIPLES[0]))
    for multiple in _MULTIPLES:
        counts.append(sum(map(bool, slices(ends, np.sort(points[: int(width / multiple)])))))
    return [count / (len(ends) - 1) for count in counts]


def _by_width(
    context: Context, function: Callable[[list[int]], list[float]], widths: list[int], count: int
) -> dict[int, list[Estimate]]:
    """The mean of each of the function's values over `count` networks of each width."""
    rows = context.each(function, product(widths, range(count)), min(count, 20))
    table = np.array(rows).reshape(len(widths), count, -1)
    return {
        width: [estimate(column) for column in block.T] for width, block in zip(widths, table, strict=True)
    }


def _curve(label: str, x: Any, estimates: list[Estimate]) -> Curve:
    return Curve(label, x, [e.mean for e in estimates], ".-", [e.margin for e in estimates])


def _has_plateau(shares: list[Estimate]) -> bool:
    near = [abs(share.mean - THESIS_SHARE) <= SHARE_TOLERANCE for share in shares]
    return any(all(near[start : start + 4]) for start in range(len(near) - 3))


def _percent(share: Estimate) -> str:
    return Estimate(100 * share.mean, 100 * (share.margin or 0)).show(1) + "%"


def _along(shares: list[Estimate], name: Callable[[Fraction], str]) -> str:
    return ", ".join(f"{_percent(shares[i])} at {name(_MULTIPLES[i])}" for i in range(0, len(_MULTIPLES), 3))


def _epsilon(multiple: Fraction) -> str:
    return f"epsilon = {float(multiple):g}/n"


def _sizes(context: Context) -> tuple[list[int], int]:
    widths = size(context, [300], [10, 100, 1000], [10, 30, 100, 300, 1000, 3000, 10_000])
    count = size(context, 8, 20, 50)
    return widths, count


def _write(context: Context, title: str, parts: dict[str, dict[int, list[Estimate]]], ylabel: str) -> None:
    rows = []
    panels = []
    for xlabel, shares in parts.items():
        curves = []
        for width, estimates in shares.items():
            x = [float(multiple / width) for multiple in _MULTIPLES]
            rows += [
                [xlabel, width, threshold, *share] for threshold, share in zip(x, estimates, strict=True)
            ]
            curves.append(_curve(f"n = {width:,}", x, estimates))
        axes = {"xlabel": xlabel, "ylabel": ylabel, "xscale": "log", "ylim": (-0.02, 1.02)}
        panels.append(Panel(curves, axes, {"the thesis's 40%": THESIS_SHARE}))
    context.table(f"{context.name}.csv", ["reading", "n", "threshold", "share", "margin"], rows)
    draw_curves(context.path(f"{context.name}.png"), title, *panels)


def figure_3_3(context: Context) -> dict[str, Any]:
    widths, count = _sizes(context)
    shares = _by_width(context, _measure_shares, widths, count)
    if context.out is not None:
        title = "Figure 3.3: the measure of the effective regions of (1,n,1), under N(0,1)"
        _write(context, title, {"epsilon": shares}, "total measure")
    return comparison(
        _has_plateau(shares[widths[-1]]),
        "the effective regions hold about 40% of the measure when n is large and epsilon small",
        _along(shares[widths[-1]], _epsilon),
        _PLATEAU,
        f"{count} networks of each width up to {widths[-1]:,}",
    )


def figure_3_4(context: Context) -> dict[str, Any]:
    widths, count = _sizes(context)
    both = _by_width(context, _region_shares, widths, count)
    heavy = {width: shares[: len(_MULTIPLES)] for width, shares in both.items()}
    hit = {width: shares[len(_MULTIPLES) :] for width, shares in both.items()}
    if context.out is not None:
        title = "Figure 3.4: regions of (1,n,1) that are effective, or that hold a point, under N(0,1)"
        _write(context, title, {"epsilon": heavy, "1 / points": hit}, "share of regions")
    return comparison(
        _has_plateau(heavy[widths[-1]]) or _has_plateau(hit[widths[-1]]),
        "about 40% of the regions are effective when n is large",
        _along(heavy[widths[-1]], _epsilon),
        _PLATEAU,
        f"{count} networks of each width up to {widths[-1]:,}",
        ["regions that hold a point: " + _along(hit[widths[-1]], lambda c: f"{float(1 / c):g} n points")],
    )


def _sample_sizes(task: list[int]) -> list[float]:
    masses = _weigh(*task)[1]
    effective = _effective(masses, _SAMPLE_EPSILON)
    bounded = [region for region in effective if 0 < region < len(masses.floats) - 1]
    return [_SAMPLE_POINTS * float(masses.floats[regions].sum()) for regions in (bounded, effective)]


def figure_3_5(context: Context) -> dict[str, Any]:
    widths = size(context, [1, 4, 8, 12, 16, 24], [*range(1, 20), *range(20, 101, 10)], [*range(1, 101)])
    count = size(context, 100, 100, 300)
    sizes = _by_width(context, _sample_sizes, widths, count)
    names = "bounded regions only, as in Definition 3.2.2", "all regions"
    series = {name: [sizes[width][i] for width in widths] for i, name in enumerate(names)}
    if context.out is not None:
        rows = [[name, width, *e] for name in names for width, e in zip(widths, series[name], strict=True)]
        context.table(f"{context.name}.csv", ["reading", "n", "sample_size", "margin"], rows)
        axes = {"xlabel": "n", "ylabel": f"expected points in effective regions, of {_SAMPLE_POINTS}"}
        curves = [_curve(name, widths, series[name]) for name in names]
        panel = Panel(curves, axes, {f"the thesis's {THESIS_SAMPLE}": THESIS_SAMPLE})
        title = "Figure 3.5: the effective sample size of (1,n,1) at epsilon = 0.05"
        draw_curves(context.path(f"{context.name}.png"), title, panel)
    peaks = {name: max(zip(series[name], widths, strict=True)) for name in names}
    lines = [f"{name}: at most {peak.show(1)}, at n = {width}" for name, (peak, width) in peaks.items()]
    return comparison(
        any(abs(peak.mean - THESIS_SAMPLE) <= _SAMPLE_TOLERANCE for peak, _ in peaks.values()),
        f"at most {THESIS_SAMPLE} of {_SAMPLE_POINTS} points are effective",
        lines[0],
        f"under some reading the largest mean over n is within {_SAMPLE_TOLERANCE} of the thesis's",
        f"{count} networks of each of {len(widths)} widths up to {widths[-1]}",
        lines[1:],
    )
