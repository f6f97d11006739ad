"""The augmented computational graph with its open paths, as in Figure 1.1 of Liang's thesis."""

from typing import Any

from exactfd.errors import InputError
from exactfd.symbolic import OpenPaths, graph
from exactfd.symbolic.notation import BIAS, Edge, input_names

MAX_EDGES = 20_000  # beyond this the picture is a grey block
_MOST_LABELS = 24  # more would overlap
_ON, _OFF, _INK, _CLOSED = "#c62828", "#7cb87f", "#222222", "#b5b5b5"  # lightness differs, as well as hue


def figure_size(paths: OpenPaths) -> tuple[float, float]:
    """Inches that give each layer and each neuron room."""
    widths = paths.skeleton.widths
    return min(max(6.5, 2.3 * paths.skeleton.depth + 1), 24), min(0.75 * max(widths) + 2.2, 14)


def draw_paths(paths: OpenPaths, axes: Any) -> None:
    """Draw on matplotlib axes: neurons red if on and green if off, biases as squares, open paths solid.

    >>> from matplotlib.figure import Figure
    >>> from exactfd.symbolic import open_paths
    >>> draw_paths(open_paths((1, 3, 3, 1), "010,101,1"), Figure().subplots())
    """
    from matplotlib.collections import LineCollection

    widths, depth = paths.skeleton.widths, paths.skeleton.depth
    if sum((widths[i] + 1) * widths[i + 1] for i in range(depth)) > MAX_EDGES:
        raise InputError(f"the graph has more than the limit of {MAX_EDGES:,} edges that can be drawn")
    marked = graph(paths.skeleton.net or widths, paths.pattern)
    top = (max(widths) + 1) / 2
    place = {(layer, i): (layer, top if i == BIAS else (widths[layer] + 1) / 2 - i) for layer, i in marked}
    scale = min(1.0, 12 / max(widths), 10 / depth)

    opened = [(u, v) for u, v, is_open in marked.edges(data="open") if is_open]
    closed = [(u, v) for u, v, is_open in marked.edges(data="open") if not is_open]
    thickness = 1.7 if len(opened) <= _MOST_LABELS else 0.7 * scale
    for edges, style in (
        (closed, {"color": _CLOSED, "linestyle": (0, (3, 3)), "linewidth": 0.8 * scale, "label": "closed"}),
        (opened, {"color": _INK, "linewidth": thickness, "label": "open"}),
    ):
        axes.add_collection(LineCollection([(place[u], place[v]) for u, v in edges], zorder=1, **style))

    kinds = {
        vertex: data["kind"] if data["kind"] in ("input", "bias") else "on" if data["on"] else "off"
        for vertex, data in marked.nodes(data=True)
    }
    for kind, colour in (("input", "white"), ("bias", _INK), ("on", _ON), ("off", _OFF)):
        if spots := [place[vertex] for vertex in marked if kinds[vertex] == kind]:
            marker, area = ("s", 130) if kind == "bias" else ("o", 260)
            style = {"marker": marker, "edgecolors": _INK, "linewidths": 0.8, "label": kind, "zorder": 3}
            axes.scatter(*zip(*spots, strict=True), area * scale**2, colour, **style)

    for i, name in enumerate(input_names(widths[0]) if scale == 1 else [], 1):
        label = "$" + name.replace("_", "_{") + "}" * ("_" in name) + "$"
        axes.annotate(label, place[0, i], (-13, 0), textcoords="offset points", ha="right", va="center")
    for u, v in opened if len(opened) <= _MOST_LABELS else []:
        share = 0.3 if u[1] == BIAS else 0.42  # off centre, where the edges of two layers cross
        x, y = (a + share * (b - a) for a, b in zip(place[u], place[v], strict=True))
        box = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": "none"}
        axes.text(x, y, f"${Edge(v[0], u[1], v[1]).latex}$", ha="center", va="center", bbox=box, zorder=2)

    counts = f"{paths.input_paths.count:,} from the input, {paths.bias_paths.count:,} from biases"
    axes.set(xlim=(-0.3, depth + 0.2), ylim=(0.5 - top, top + 0.5), title=f"Open paths: {counts}")
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=6,
        frameon=False,
        markerscale=0.6 / scale,
        columnspacing=1,
    )
    axes.set_axis_off()
