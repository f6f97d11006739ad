"""A network, with the neurons and weights behind its hidden symmetries marked."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from exactfd.network import Network

_WIDEST_GRAPH = 12  # neurons in a layer; with more, the edges are a tangle
_MOST_PANELS = 24
_PLAIN = "0.88"
# Okabe and Ito's colours, then Tol's. They go to the mechanisms that are present, the largest first.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#000000", "#56B4E9", "#D55E00", "#F0E442"),
    *("#882255", "#999933", "#332288", "#44AA99", "#661100", "#AA4499", "#117733", "#6699CC"),
)


class Marked(Protocol):
    """What a finding must offer to be drawn. Its neurons are (layer, place) from 1."""

    @property
    def mechanism(self) -> str: ...

    @property
    def neurons(self) -> Sequence[tuple[int, int]]: ...

    @property
    def vectors(self) -> Sequence[Mapping[int, int]]: ...


def plot_symmetries(
    net: Network, findings: Sequence[Marked], unmarked: Mapping[str, int], title: str, ax: Any = None
) -> Any:
    """A narrow chain is drawn as a graph, and any other network as its matrices of weights.

    `unmarked` counts the directions that belong to no neuron or weight, for the legend.
    """
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").subplots()
    totals: Counter[str] = Counter()
    for finding in findings:
        totals[finding.mechanism] += len(finding.vectors)
    colours = {name: colour for (name, _), colour in zip(totals.most_common(), _COLOURS, strict=False)}
    if net.is_chain and max(net.architecture) <= _WIDEST_GRAPH:
        _draw_graph(ax, net, findings, colours)
    else:
        _draw_matrices(ax, net, findings, colours)
    handles = [Patch(color=colour, label=f"{name}: {totals[name]:,}") for name, colour in colours.items()]
    handles += [Patch(color="none", label=f"{name}: {total:,}") for name, total in unmarked.items()]
    ax.legend(
        handles=handles, title="hidden dimensions", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )
    ax.tick_params(length=0)
    ax.set(yticks=[], frame_on=False)
    ax.set_title(title, fontsize="medium")
    return ax


def _draw_graph(ax: Any, net: Network, findings: Sequence[Marked], colours: dict[str, str]) -> None:
    """Each neuron at fault takes the colour of the mechanism in which it costs the most dimensions."""
    heights = [0.5 - (np.arange(width) + 0.5) / width for width in net.architecture]

    def position(layer: int, place: int) -> tuple[int, float]:
        return layer, heights[layer][place - 1]

    edges = [
        [position(depth, source + 1), position(depth + 1, target + 1)]
        for depth, layer in enumerate(net.chain())
        for target, source in np.argwhere(layer.weights != 0)
    ]
    ax.add_collection(LineCollection(edges, colors="0.9", linewidths=0.4, zorder=1))
    costs: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for finding in findings:
        if not finding.neurons:
            continue
        first, *others = finding.neurons
        elsewhere = [other for other in others if other[0] != first[0]]
        for neuron in [first] if elsewhere else finding.neurons:
            costs[neuron][finding.mechanism] += len(finding.vectors)
        links = [[position(*first), position(*other)] for other in elsewhere]
        ax.add_collection(LineCollection(links, colors=[colours[finding.mechanism]], linewidths=1, zorder=2))
    for layer, width in enumerate(net.architecture):
        for place in range(1, width + 1):
            cost = costs.get((layer, place))
            colour = colours[cost.most_common(1)[0][0]] if cost else _PLAIN
            ink = "white" if sum(to_rgb(colour)) < 1.5 else "black"
            x, y = position(layer, place)
            ax.scatter(x, y, 220, colour, edgecolors="white", zorder=3)
            ax.text(x, y, str(place), ha="center", va="center_baseline", fontsize=7, color=ink, zorder=4)
    ax.set_xticks(range(len(heights)), ["input", *(f"layer {depth}" for depth in range(1, len(heights)))])


def _draw_matrices(ax: Any, net: Network, findings: Sequence[Marked], colours: dict[str, str]) -> None:
    """Each parameter takes the colour of the shortest vector that moves it."""
    painted = np.tile(to_rgb(_PLAIN), (net.parameters + 1, 1))
    painted[-1] = 1  # white, for the entries that are no parameters
    moves = [(vector, finding.mechanism) for finding in findings for vector in finding.vectors]
    for vector, mechanism in sorted(moves, key=lambda move: -len(move[0])):
        painted[list(vector)] = to_rgb(colours[mechanism])
    panels = _matrices(net)
    largest = sorted(panels, key=lambda name: -panels[name].size)[:_MOST_PANELS]
    shown = [name for name in panels if name in largest]
    across = math.ceil(math.sqrt(1.5 * len(shown))) or 1
    down = math.ceil(len(shown) / across) or 1
    for number, name in enumerate(shown):
        row, column = divmod(number, across)
        rows, columns = panels[name].shape
        width = 0.9 * min(1, max(columns / rows, 0.15))
        height = 0.8 * min(1, max(rows / columns, 0.15))
        left = column + (1 - width) / 2
        top = row + 0.17
        extent = left, left + width, top + height, top
        ax.imshow(painted[panels[name]], extent=extent, aspect="auto", interpolation="antialiased")
        ax.text(
            column + 0.5, top - 0.02, f"{name:.24}", ha="center", va="bottom", fontsize=8, parse_math=False
        )
    ax.set(xlim=(0, across), ylim=(down, 0), xticks=[])
    ax.set_xlabel("a row for each neuron or filter, and a column for each of its weights", fontsize="small")


def _matrices(net: Network) -> dict[str, np.ndarray]:
    """The numbers of the parameters, with -1 for a fixed entry: by layer for a chain, and else by tensor."""
    if net.is_chain or net.provenance is None:
        return {
            f"layer {depth + 1}": np.arange(*net.parameter_offsets[depth : depth + 2]).reshape(
                layer.width, -1
            )
            for depth, layer in enumerate(net.layers)
        }
    sizes = [math.prod(shape) for shape in net.provenance.shapes.values()]
    numbers = np.full(sum(sizes), -1)
    numbers[net.provenance.places] = np.arange(net.parameters)
    tensors = zip(net.provenance.shapes.items(), np.split(numbers, np.cumsum(sizes)[:-1]), strict=False)
    return {
        name: own.reshape(shape[0] if shape else 1, -1) for (name, shape), own in tensors if (own >= 0).any()
    }
