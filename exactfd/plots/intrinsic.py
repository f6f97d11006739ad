"""Figures of local intrinsic dimension: distributions, training curves and neuron types."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from exactfd.core.files import PathLike
from exactfd.plots.canvas import figure

_BINS = 60
_SHOWN = 99.5  # estimates have a long tail, so the axis ends at this percentile
_SHARE_BINS = np.linspace(0, 1, 21)
_LEGEND = 16  # more entries than this would hide the curves

Range = tuple[float, float]


def distributions(path: PathLike, groups: Mapping[str, Any], title: str) -> None:
    """The density of each group's estimates, with its mean in the legend."""
    shown = {name: np.asarray(values) for name, values in groups.items() if len(values)}
    end = max(np.percentile(values, _SHOWN) for values in shown.values()) * 1.05
    edges = np.linspace(0, end, _BINS + 1)
    with figure(path, (7, 4)) as canvas:
        axes = canvas.subplots()
        for number, (name, values) in enumerate(shown.items()):
            density = np.histogram(values, edges)[0] / (len(values) * edges[1])
            label = f"{name}: mean {values.mean():.2f}" if number < _LEGEND else None
            if number:
                axes.plot(edges[1:] - edges[1] / 2, density, "-" if number <= 10 else "--", label=label)
            else:
                axes.stairs(density, edges, fill=True, color="0.75", label=label)
        axes.set(xlabel="local intrinsic dimension", ylabel="density", xlim=(0, end))
        axes.set_title(title, parse_math=False)
        axes.legend(frameon=False)


def draw_scales(path: PathLike, scales: Sequence[Mapping[str, Any]], title: str) -> None:
    """Each scale's "dimension" and "interval" against its "radius", marked with its "k"."""
    radii = [scale["radius"] for scale in scales]
    lows, highs = zip(*(scale["interval"] for scale in scales), strict=True)
    with figure(path, (7, 4)) as canvas:
        axes = canvas.subplots()
        axes.fill_between(radii, lows, highs, alpha=0.2, linewidth=0, label="95% interval")
        axes.plot(radii, [scale["dimension"] for scale in scales], "o-", label="generalised ratios")
        for scale in scales:
            place = scale["radius"], scale["dimension"]
            axes.annotate(
                f"k = {scale['k']}", place, (0, 8), textcoords="offset points", ha="center", size="small"
            )
        axes.set(xscale="log", xlabel="mean distance to the neighbours", ylabel="intrinsic dimension")
        axes.set_ylim(0, 1.15 * max(highs))
        axes.grid(color="0.92")
        axes.set_title(title, parse_math=False)
        axes.legend(frameon=False, loc="lower left")


def training(path: PathLike, curves: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """A panel for each run: the mean LID and the error against the epoch."""
    with figure(path, (1.5 + 4.5 * len(curves), 3.8)) as canvas:
        for axes, (name, points) in zip(
            canvas.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
        ):
            epochs = np.array([point["epoch"] for point in points], float)
            lids = np.array([point["lid"] for point in points], float)
            errors = np.array([point["error"] for point in points], float)
            axes.plot(epochs, lids, "o-", markersize=3)
            axes.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(epochs[1])), linscale=0.5)
            axes.set(xlabel="epoch", title=name, xlim=(0, epochs[-1]))
            axes.set_ylabel("mean LID of the output", color="C0")
            twin = axes.twinx()
            twin.plot(epochs, errors, "--", color="C1")
            twin.set_ylabel("mean squared error in training", color="C1")
            twin.set_ylim(bottom=0)


def neuron_types(path: PathLike, groups: Mapping[str, Sequence[float]], balanced: Range, title: str) -> None:
    """For each group of neurons, the distribution of the share of the data at which they are on."""
    with figure(path, (7, 4)) as canvas:
        _shares(canvas.subplots(), groups, balanced)
        canvas.suptitle(title, parse_math=False)


def activation_sets(
    path: PathLike, neurons: Sequence[Mapping[str, Any]], balanced: Range, title: str
) -> None:
    """The neurons' types by layer, then each set's LID and dominant class against its size.

    A neuron has a "layer", and a "high" and a "low" set with a "size", a "lid" and a "share". It is balanced
    if the share of the data in its high set lies in the range `balanced`.
    """
    rows = neurons[0]["high"]["size"] + neurons[0]["low"]["size"]
    layers: dict[str, list[float]] = {}
    for neuron in neurons:
        layers.setdefault(f"layer {neuron['layer']}", []).append(neuron["high"]["size"] / rows)
    all_sets = [neuron[side] for neuron in neurons for side in ("high", "low")]
    labels = {"lid": "mean LID within the set", "share": "share of the dominant class"}
    known = [key for key in labels if any(each[key] is not None for each in all_sets)]
    with figure(path, (1 + 3.6 * (1 + len(known)), 3.8)) as canvas:
        first, *others = canvas.subplots(1, 1 + len(known), squeeze=False)[0]
        _shares(first, layers, balanced)
        for axes, key in zip(others, known, strict=True):
            for side, marker in (("high", "^"), ("low", "v")):
                sets = [neuron[side] for neuron in neurons if neuron[side][key] is not None]
                sizes = [each["size"] for each in sets]
                heights = [each[key] for each in sets]
                axes.scatter(sizes, heights, 14, marker=marker, alpha=0.6, label=f"{side} set")
            axes.set(xscale="log", xlabel="size of the set", ylabel=labels[key])
            axes.legend()
        canvas.suptitle(title, parse_math=False)


def _shares(axes: Any, groups: Mapping[str, Sequence[float]], balanced: Range) -> None:
    centres = (_SHARE_BINS[1:] + _SHARE_BINS[:-1]) / 2
    for name, shares in groups.items():
        axes.plot(centres, np.histogram(shares, _SHARE_BINS)[0] / len(shares), "o-", markersize=3, label=name)
    low, high = balanced
    axes.axvspan(low, high, color="0.93", zorder=0)
    for place, name in ((low / 2, "inverted"), (0.5, "balanced"), ((1 + high) / 2, "normal")):
        axes.text(place, 1.01, name, ha="center", va="bottom", transform=axes.transAxes)
    axes.set(xlim=(0, 1), xlabel="share of the data in the high set", ylabel="share of the neurons")
    axes.set_ylim(bottom=0)
    if len(groups) <= _LEGEND:
        axes.legend(frameon=False, loc="upper center")


def curve(path: PathLike, x: np.ndarray, y: np.ndarray, title: str) -> None:
    with figure(path, (6, 3.6)) as canvas:
        axes = canvas.subplots()
        axes.plot(x, y)
        axes.set(xlabel="x", title=title, xlim=(x[0], x[-1]))
        axes.grid(color="0.9")
