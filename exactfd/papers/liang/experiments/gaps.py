"""Figures 3.1 and 3.2: the sorted gaps between breakpoints, and the power law that is fitted to them.

These are statistics of lengths, so they are taken in float64.
"""

from typing import Any

import numpy as np

from exactfd.core.statistics import estimate
from exactfd.papers.context import Context
from exactfd.papers.liang.experiments.common import comparison, network, size
from exactfd.plots.curves import Curve, Panel, draw_curves

WIDTH = 10_000
THESIS_SLOPE = -1.905
THESIS_INTERCEPT = 7.931
THESIS_TURN = 0.4762
DELTA = 0.5  # the thesis's: a point follows the power law if its logarithm is this near the line
MU = 1e-6  # the thesis names it on Figure 3.1's axis, presumably as log(gap + mu)
_TURN_TOLERANCE = 0.05
_NOISY_SHARE = 0.05  # among the first indices, one network's gaps stray from any line by chance


def _sorted_gaps(breakpoints: np.ndarray) -> np.ndarray:
    """From the largest down."""
    return np.sort(np.diff(np.sort(breakpoints)))[::-1]


def _gaps(width: int, seed: int) -> np.ndarray:
    w, b = network(width, seed).layers[0].matrix.T
    return _sorted_gaps(-b / w)


def _fit(gaps: np.ndarray, share: float = 0.5) -> tuple[float, float, np.ndarray]:
    """The slope and intercept of log gap on log i over the first indices, and each point's distance."""
    with np.errstate(divide="ignore"):
        x = np.log(np.arange(1, len(gaps) + 1))
        y = np.log(gaps)
    used = np.flatnonzero(gaps[: round(share * len(gaps))] > 0)
    dx = x[used] - x[used].mean()
    slope = float(dx @ y[used] / (dx @ dx))
    intercept = float(y[used].mean() - slope * x[used].mean())
    return slope, intercept, np.abs(y - slope * x - intercept)


def limit_law(width: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices i and gaps from P(n gap > t) = exp(-t / 2 pi) I_0(t / 2 pi) = i / n, the law as n grows."""
    from scipy.special import i0e

    t = np.geomspace(10 / width, width**2, 300)
    return width * i0e(t / (2 * np.pi)), t / width


def figure_3_1(context: Context) -> dict[str, Any]:
    count = size(context, 30, 100, 1000)
    gaps = np.array([_gaps(WIDTH, seed) for seed in range(count)])
    slopes, intercepts = np.array([_fit(row)[:2] for row in gaps]).T
    median = np.median(gaps, axis=0)
    mean = gaps.mean(axis=0)
    if context.out is not None:
        _draw_gaps(context, median, mean, count)
    spread = 2 * slopes.std(ddof=1)
    deviations = abs(THESIS_INTERCEPT - intercepts.mean()) / intercepts.std(ddof=1)
    return comparison(
        abs(THESIS_SLOPE - slopes.mean()) <= spread,
        f"slope {THESIS_SLOPE}",
        f"slope {estimate(slopes).show(3)}, with the largest gap first",
        f"the thesis's slope is within two deviations ({spread:.3f}) of one network's, fitted for i <= n/2",
        f"{count:,} networks of 1,{WIDTH},1",
        [
            f"largest first: slope {_fit(median)[0]:.3f} for medians and {_fit(mean)[0]:.3f} for means",
            f"smallest first, as the thesis defines the order: slope {_fit(mean[::-1])[0]:+.3f}",
            f"intercept {estimate(intercepts)}; the thesis's {THESIS_INTERCEPT} is {deviations:.1f} of one "
            "network's deviations away",
            "the thesis's equation (*) swaps the slope and the intercept, and leaves out an exponential",
        ],
    )


def _draw_gaps(context: Context, median: np.ndarray, mean: np.ndarray, count: int) -> None:
    i = np.arange(1, len(median) + 1)
    rows = zip(i.tolist(), median.tolist(), mean.tolist(), strict=True)
    context.table(f"{context.name}.csv", ["i_largest_first", "median_gap", "mean_gap"], rows)
    axes = {"xlabel": "i", "ylabel": "i-th gap", "xscale": "log", "yscale": "log"}
    law_i, law_gap = limit_law(WIDTH)
    slope, intercept, _ = _fit(mean[::-1])
    descending = [
        Curve("mean", i, mean, "C1."),
        Curve("median", i, median, "C0."),
        Curve("limit law, exp(-t/2π) I₀(t/2π)", law_i[law_i >= 1], law_gap[law_i >= 1], "k-"),
        Curve("the thesis's line", i, np.exp(THESIS_INTERCEPT) * i**THESIS_SLOPE, "C3--"),
    ]
    ascending = [
        Curve("mean", i, mean[::-1], "C1."),
        Curve(f"fit for i ≤ n/2, slope {slope:.2f}", i, np.exp(intercept) * i**slope, "k--"),
    ]
    draw_curves(
        context.path(f"{context.name}.png"),
        f"Figure 3.1: gaps between breakpoints, over {count:,} networks of (1,{WIDTH},1)",
        Panel(descending, axes | {"title": "largest first, as fitted"}),
        Panel(ascending, axes | {"title": "smallest first, as defined"}),
    )


_DENSITIES = {
    "Cauchy": lambda rng: rng.standard_cauchy(WIDTH),
    "normal": lambda rng: rng.standard_normal(WIDTH),
    "triangular": lambda rng: rng.triangular(-1, 0, 1, WIDTH),
    "uniform": lambda rng: rng.random(WIDTH),
}


def any_density(context: Context) -> dict[str, Any]:
    count = size(context, 60, 200, 1000)
    groups = 4
    medians = {}
    worst = {}
    readings = []
    for name, draw in _DENSITIES.items():
        rng = np.random.default_rng(0)
        gaps = np.array([_sorted_gaps(draw(rng)) for _ in range(count)])
        # The mean of the logarithms is finite for every density, unlike the Cauchy gaps' own mean.
        typical = np.exp(np.log(gaps).reshape(groups, -1, WIDTH - 1).mean(axis=1))
        worst[name] = estimate([_fit(row)[2][: WIDTH // 2].max() for row in typical])
        medians[name] = np.median(gaps, axis=0)
        slope, _, distance = _fit(gaps.mean(axis=0)[::-1])
        readings.append(
            f"{name}: largest first, slope {_fit(medians[name])[0]:.2f} and distance {worst[name]}; "
            f"smallest first, slope {slope:+.2f} and distance {distance[: WIDTH // 2].max():.2f}"
        )
    if context.out is not None:
        i = np.arange(1, WIDTH)
        columns = [i.tolist(), *(median.tolist() for median in medians.values())]
        context.table(f"{context.name}.csv", ["i_largest_first", *medians], zip(*columns, strict=True))
        axes = {"xlabel": "i, largest first", "ylabel": "median i-th gap", "xscale": "log", "yscale": "log"}
        panel = Panel([Curve(name, i, median) for name, median in medians.items()], axes)
        draw_curves(context.path(f"{context.name}.png"), "Gaps under other densities of breakpoints", panel)
    failing = {name: far for name, far in worst.items() if far.mean - (far.margin or 0) > DELTA}
    return comparison(
        not failing,
        "the power law holds for any density with a global maximum",
        ", ".join(f"{name} gaps stray {far} from their line" for name, far in failing.items())
        or "it holds for each density tried",
        f"largest first, no density's mean log gap strays significantly more than {DELTA} for i <= n/2",
        f"{count:,} samples of {WIDTH:,} breakpoints from each of {len(_DENSITIES)} densities",
        readings,
    )


# Figure 3.2 does not say how the gaps are ordered, nor over which of them the line is fitted.
_READINGS = {
    "largest first, fitted to n/2": (1, 0.5, 0.0),
    "largest first, fitted to n/10": (1, 0.1, 0.0),
    "largest first, fitted to n/2, plus mu": (1, 0.5, MU),
    "smallest first, fitted to n/2": (-1, 0.5, 0.0),
    "smallest first, fitted to n/10": (-1, 0.1, 0.0),
}


def _turning_points(width: int) -> list[int]:
    gaps = _gaps(width, width)
    start = round(_NOISY_SHARE * width)
    found = []
    for order, share, mu in _READINGS.values():
        far = np.flatnonzero(_fit(gaps[::order] + mu, share)[2][start:] > DELTA)
        found.append(start + int(far[0]) + 1 if len(far) else width)
    return found


def figure_3_2(context: Context) -> dict[str, Any]:
    widths = list(range(1000, 20_001, size(context, 1000, 200, 20)))
    rows = context.each(_turning_points, widths, 50)
    turns = dict(zip(_READINGS, np.array(rows).T, strict=True))
    if context.out is not None:
        context.table(
            f"{context.name}.csv", ["n", *turns], ([n, *row] for n, row in zip(widths, rows, strict=True))
        )
        curves = [Curve(name, widths, points, ".") for name, points in turns.items()]
        curves.append(Curve(f"the thesis's {THESIS_TURN} n", widths, THESIS_TURN * np.array(widths), "k--"))
        panel = Panel(curves, {"xlabel": "n", "ylabel": f"first index more than {DELTA} from the line"})
        draw_curves(context.path(f"{context.name}.png"), "Figure 3.2: where the power law ends", panel)
    ratios = {name: estimate(points / widths) for name, points in turns.items()}
    first = next(iter(ratios))
    nearest = min(ratios, key=lambda name: abs(ratios[name].mean - THESIS_TURN))
    return comparison(
        abs(ratios[first].mean - THESIS_TURN) <= _TURN_TOLERANCE,
        f"the power law ends at {THESIS_TURN} n",
        f"({ratios[first]}) n for the line of Figure 3.1; the nearest reading gives ({ratios[nearest]}) n",
        f"within {_TURN_TOLERANCE} n, for the order and the fit that reproduce Figure 3.1",
        f"{len(widths):,} networks, n from 1,000 to 20,000",
        [f"{name}: ({ratio}) n" for name, ratio in ratios.items()],
    )
