"""Figures 3.6 to 3.8: the effective dimension of (1, 11, 1) on a batch, and its share of the true one."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from exactfd.core.statistics import Estimate, estimate
from exactfd.papers.context import Context
from exactfd.papers.liang.experiments.common import DEVIATIONS, READINGS, comparison, network, size
from exactfd.papers.liang.experiments.coverage import SHARE_TOLERANCE
from exactfd.plots.curves import Curve, Panel, draw_curves
from exactfd.plots.histogram import draw_readings
from exactfd.rank.effective import effective_dimension, staircase
from exactfd.rank.effective.measures import Law

WIDTH = 11
POINTS = 10_000
THESIS_BOUND = 23
THESIS_SHARE = 0.4


def batch_dimensions(epsilon: str, seed: int) -> list[int]:
    """One network's effective dimension on a fresh batch, under each reading."""
    net = network(WIDTH, seed)
    standard = np.random.default_rng([seed, 1]).normal(size=POINTS)
    found = []
    for deviation, weights in READINGS:
        points = DEVIATIONS[deviation] * standard
        law = Law("normal", scale=Fraction(DEVIATIONS[deviation]))
        measure = points if weights == "by the batch" else law
        result = effective_dimension(net, epsilon, measure, points=points, budget=None)
        assert result.status == "proved"
        found.append(result.lower)
    return found


def _figure(context: Context, number: str, epsilon: str) -> tuple[np.ndarray, list[str], str]:
    """The dimensions with a row for each reading, a line about each, and the scope."""
    count = size(context, 25, 300, 2000)
    rows = context.each(partial(batch_dimensions, epsilon), range(count), 100)
    table = np.array(rows).T
    names = [", probability ".join(reading) for reading in READINGS]
    if context.out is not None:
        context.table(
            f"{context.name}.csv", ["seed", *names], ([seed, *row] for seed, row in enumerate(rows))
        )
        panels: dict[str, Any] = {f"inputs of {deviation}": {} for deviation in DEVIATIONS}
        for (deviation, weights), values in zip(READINGS, table.tolist(), strict=True):
            panels[f"inputs of {deviation}"][f"probability {weights}"] = Counter(values)
        title = f"Figure {number}: effective dimension of {count:,} networks of (1,11,1), epsilon = {epsilon}"
        draw_readings(context.path(f"{context.name}.png"), title, panels, THESIS_BOUND)
    lines = [
        f"{name}: mean {estimate(values)}, from {values.min()} to {values.max()}, "
        f"{np.mean(values == THESIS_BOUND):.0%} at {THESIS_BOUND}"
        for name, values in zip(names, table, strict=True)
    ]
    return table, lines, f"{count:,} networks of 1,{WIDTH},1, with {POINTS:,} points each"


def _upper_ends(table: np.ndarray) -> list[float]:
    return [mean + (margin or 0) for mean, margin in map(estimate, table)]


def _lower_ends(table: np.ndarray) -> list[float]:
    return [mean - (margin or 0) for mean, margin in map(estimate, table)]


def figure_3_6(context: Context) -> dict[str, Any]:
    table, lines, scope = _figure(context, "3.6", "0.1")
    thesis = f"at epsilon = 0.1 the dimension is much smaller than {THESIS_BOUND}"
    criterion = "under every reading the mean is significantly below half of that"
    return comparison(
        max(_upper_ends(table)) < THESIS_BOUND / 2, thesis, lines[0], criterion, scope, lines[1:]
    )


def figure_3_7(context: Context) -> dict[str, Any]:
    table, lines, scope = _figure(context, "3.7", "0.01")
    between = min(_lower_ends(table)) > THESIS_BOUND / 2 and max(_upper_ends(table)) < THESIS_BOUND
    thesis = f"at epsilon = 0.01 the dimension is larger than at 0.1, and still below {THESIS_BOUND}"
    criterion = f"under every reading the mean is significantly above half of {THESIS_BOUND}, and below it"
    return comparison(between, thesis, lines[0], criterion, scope, lines[1:])


def figure_3_8(context: Context) -> dict[str, Any]:
    table, lines, scope = _figure(context, "3.8", "1e-13")
    reached = all(values.max() == np.bincount(values).argmax() == THESIS_BOUND for values in table)
    thesis = f"at epsilon = 1e-13 the dimension reaches {THESIS_BOUND}"
    criterion = "under every reading that is the largest value and the commonest"
    return comparison(reached, thesis, lines[0], criterion, scope, lines[1:])


def _steps(seed: int) -> list[list[Any]]:
    steps = staircase(network(WIDTH, seed), budget=None).rows
    return [[step.epsilon, step.regions, step.dimension] for step in steps]


def _shares(staircases: Sequence[np.ndarray], epsilon: float) -> tuple[Estimate, Estimate]:
    """Of the regions that are effective, and of the dimension that they give."""
    reached = np.array([steps[steps[:, 0] >= epsilon].max(axis=0, initial=0) for steps in staircases])
    _, regions, dimensions = reached.T
    true_dimensions = [steps[-1, 2] for steps in staircases]
    return estimate(regions / (WIDTH + 1)), estimate(dimensions / true_dimensions)


def share(context: Context) -> dict[str, Any]:
    count = size(context, 100, 500, 2000)
    staircases = [np.array(steps) for steps in context.each(_steps, range(count), 100)]
    if context.out is not None:
        grid = np.geomspace(1e-4, 1, 41).tolist()
        columns = list(zip(*(_shares(staircases, epsilon) for epsilon in grid), strict=True))
        header = ["epsilon", "regions", "regions_margin", "dimension", "dimension_margin"]
        context.table(
            f"{context.name}.csv", header, ([e, *a, *b] for e, a, b in zip(grid, *columns, strict=True))
        )
        curves = [
            Curve(name, grid, [e.mean for e in column], "-", [e.margin for e in column])
            for name, column in zip(("of the regions", "of the dimension"), columns, strict=True)
        ]
        axes = {"xlabel": "epsilon", "ylabel": "effective share", "xscale": "log"}
        panel = Panel(curves, axes, {"the thesis's 40%": THESIS_SHARE})
        draw_curves(context.path(f"{context.name}.png"), "Section 3.3: (1,11,1) under N(0,1)", panel)
    epsilon = float(np.quantile(np.concatenate([steps[:, 0] for steps in staircases]), 0.6))
    found = _shares(staircases, epsilon)[1]
    return comparison(
        abs(found.mean - THESIS_SHARE) <= SHARE_TOLERANCE,
        "with 40% of the regions effective, the effective dimension is about 40% of the true one",
        f"a share of {found} at epsilon = {epsilon:.3f}, where 40% of the regions are effective",
        f"within {SHARE_TOLERANCE} of the thesis's",
        f"{count:,} networks of 1,{WIDTH},1 under N(0,1)",
        [
            f"as a statement about every epsilon it fails: {_shares(staircases, e)[1]} at {e}"
            for e in (0.2, 0.01)
        ],
    )
