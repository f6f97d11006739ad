"""A network, with the neurons and weights behind its hidden symmetries marked."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from exactfd.rank.symmetries import MECHANISMS, Symmetries

_MAX_EDGES = 5000  # more than this is a grey block
_PLAIN = "0.82"
_COLOURS = dict(zip(MECHANISMS, map(colormaps["tab10"], (3, 1, 5, 8, 2, 6, 0, 4, 9)), strict=True))


def plot_symmetries(found: Symmetries, ax: Any = None) -> Any:
    """Each neuron at fault takes the colour of the mechanism in which it costs the most dimensions."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").subplots()
    net, tallest = found.net, max(found.net.architecture)
    heights = [tallest * (0.5 - (np.arange(width) + 0.5) / width) for width in net.architecture]
    if net.parameters <= _MAX_EDGES:
        edges = [
            [(depth, heights[depth][source]), (depth + 1, heights[depth + 1][target])]
            for depth, layer in enumerate(net.layers)
            for target, source in np.argwhere(layer.weights != 0)
        ]
        ax.add_collection(LineCollection(edges, colors="0.9", linewidths=0.4, zorder=1))
    costs: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for finding in found.findings:
        (layer, place), *others = finding.neurons
        alike = all(other == layer for other, _ in others)
        for neuron in finding.neurons if alike else finding.neurons[:1]:
            costs[neuron][finding.mechanism] += finding.dimension
        links = [
            [(layer, heights[layer][place - 1]), (a, heights[a][b - 1])] for a, b in others if a != layer
        ]
        ax.add_collection(
            LineCollection(links, colors=[_COLOURS[finding.mechanism]], linewidths=0.7, zorder=2)
        )
    for layer, ys in enumerate(heights):
        faults = [costs.get((layer, place)) for place in range(1, len(ys) + 1)]
        colours = [_COLOURS[fault.most_common(1)[0][0]] if fault else _PLAIN for fault in faults]
        size = min(140, (280 / len(ys)) ** 2)
        ax.scatter(
            [layer] * len(ys), ys, max(size, 2), colours, edgecolors="white", linewidths=size / 200, zorder=3
        )
        for place, y in enumerate(ys if size > 50 else (), 1):
            ax.text(
                layer, y, str(place), ha="center", va="center_baseline", fontsize=size**0.5 / 1.8, zorder=4
            )
    handles = [
        Line2D([], [], marker="o", color=_COLOURS[name], label=f"{name}: {total:,}")
        for name, total in found.mechanisms.items()
        if total
    ]
    handles.append(Line2D([], [], linestyle="", label=f"unexplained: {found.unexplained:,}"))
    ax.legend(
        handles=handles, title="hidden dimensions", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )
    ax.set_xticks(range(len(heights)), ["input", *(f"layer {depth}" for depth in range(1, len(heights)))])
    ax.tick_params(length=0)
    ax.set(yticks=[], frame_on=False)
    ax.set_title(found.result.headline, fontsize="medium")
    return ax
