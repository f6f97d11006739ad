"""Histograms of dimensions."""

from collections.abc import Mapping
from typing import Any

from exactfd.core.files import PathLike
from exactfd.plots.canvas import figure


def draw_survey(
    path: PathLike,
    title: str,
    histogram: Mapping[int, int],
    bound: int,
    undecided: int,
    floats: Mapping[int, int] | None,
) -> None:
    with figure(path) as canvas:
        axes = canvas.subplots()
        series = {"proved": histogram} | ({} if floats is None else {"sampled float64 rank": floats})
        draw_histograms(axes, series, bound)
        axes.set_title(title + (f"\n{undecided:,} undecided, not shown" if undecided else ""), wrap=True)


def draw_histograms(axes: Any, series: Mapping[str, Mapping[int, int]], bound: int) -> None:
    """Bars side by side, one colour a series, and a line at the architecture bound."""
    width = 0.8 / len(series)
    for i, (label, counts) in enumerate(series.items()):
        places = [dimension - 0.4 + (i + 0.5) * width for dimension in counts]
        # The edge keeps a bar visible when the axis spans thousands of dimensions.
        axes.bar(places, list(counts.values()), width, label=label, color=f"C{i}", ec=f"C{i}", lw=0.5)
    axes.axvline(bound, color="black", linestyle=":", linewidth=1, label=f"bound, {bound:,}")
    axes.locator_params(integer=True, min_n_ticks=1)
    axes.set(xlabel="dimension", ylabel="networks")
    axes.legend()


def draw_readings(
    path: PathLike, title: str, panels: Mapping[str, Mapping[str, Mapping[int, int]]], bound: int
) -> None:
    """Histograms side by side, each panel under its own title."""
    with figure(path, (2 + 4.5 * len(panels), 4.6)) as canvas:
        canvas.suptitle(title)
        row = canvas.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (name, series) in zip(row, panels.items(), strict=True):
            draw_histograms(axes, series, bound)
            axes.set(title=name, xlim=(-1, bound + 1))
