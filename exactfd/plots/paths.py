"""The augmented computational graph with its open paths, as in Figure 1.1 of Liang's thesis."""

from typing import Any, Protocol

MAX_EDGES = 20_000  # beyond this the picture is a grey block
_MOST_LABELS = 24  # more would overlap
_ON = "#c62828"
_OFF = "#7cb87f"  # it differs from _ON in lightness, as well as in hue
_INK = "#222222"
_CLOSED = "#b5b5b5"

Places = dict[tuple[int, int], tuple[float, float]]


class _Counted(Protocol):
    @property
    def count(self) -> int: ...


class Drawable(Protocol):
    """What the picture needs of the result of `exactfd.open_paths`."""

    @property
    def widths(self) -> tuple[int, ...]: ...

    @property
    def input_paths(self) -> _Counted: ...

    @property
    def bias_paths(self) -> _Counted: ...

    def picture_graph(self, limit: int) -> Any: ...


def figure_size(paths: Drawable) -> tuple[float, float]:
    """Inches that give each layer and each neuron room."""
    depth = len(paths.widths) - 1
    width = min(max(6.5, 2.3 * depth + 1), 24)
    height = min(0.75 * max(paths.widths) + 2.2, 14)
    return width, height


def draw_paths(paths: Drawable, axes: Any) -> None:
    """Draw on matplotlib axes: neurons red if on and green if off, biases as squares, open paths solid.

    >>> from matplotlib.figure import Figure
    >>> import exactfd
    >>> draw_paths(exactfd.open_paths((1, 3, 3, 1), "010,101,1"), Figure().subplots())
    """
    graph = paths.picture_graph(MAX_EDGES)
    widths = paths.widths
    depth = len(widths) - 1
    top = (max(widths) + 1) / 2
    scale = min(1.0, 12 / max(widths), 10 / depth)
    places: Places = {}
    for (layer, i), kind in graph.nodes(data="kind"):
        height = top if kind == "bias" else (widths[layer] + 1) / 2 - i
        places[layer, i] = layer, height
    _draw_edges(graph, places, scale, axes)
    _draw_vertices(graph, places, scale, axes)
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


def _draw_edges(graph: Any, places: Places, scale: float, axes: Any) -> None:
    from matplotlib.collections import LineCollection

    opened = [(u, v) for u, v, is_open in graph.edges(data="open") if is_open]
    closed = [(u, v) for u, v, is_open in graph.edges(data="open") if not is_open]
    few = len(opened) <= _MOST_LABELS
    for edges, style in (
        (closed, {"color": _CLOSED, "linestyle": (0, (3, 3)), "linewidth": 0.8 * scale, "label": "closed"}),
        (opened, {"color": _INK, "linewidth": 1.7 if few else 0.7 * scale, "label": "open"}),
    ):
        axes.add_collection(LineCollection([(places[u], places[v]) for u, v in edges], zorder=1, **style))
    if not few:
        return
    box = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": "none"}
    for u, v in opened:
        share = 0.3 if graph.nodes[u]["kind"] == "bias" else 0.42  # off centre, where edges cross
        x, y = (a + share * (b - a) for a, b in zip(places[u], places[v], strict=True))
        axes.text(x, y, f"${graph.edges[u, v]['label']}$", ha="center", va="center", bbox=box, zorder=2)


def _draw_vertices(graph: Any, places: Places, scale: float, axes: Any) -> None:
    for kind, colour in (("input", "white"), ("bias", _INK), ("on", _ON), ("off", _OFF)):
        spots = [places[vertex] for vertex, data in graph.nodes(data=True) if _legend_entry(data) == kind]
        if not spots:
            continue
        marker = "s" if kind == "bias" else "o"
        area = 130 if kind == "bias" else 260
        style = {"marker": marker, "edgecolors": _INK, "linewidths": 0.8, "label": kind, "zorder": 3}
        axes.scatter(*zip(*spots, strict=True), area * scale**2, colour, **style)
    for vertex, label in graph.nodes(data="label"):
        if label and scale == 1:
            beside = {"textcoords": "offset points", "ha": "right", "va": "center"}
            axes.annotate(f"${label}$", places[vertex], (-13, 0), **beside)


def _legend_entry(vertex: dict[str, Any]) -> str:
    if vertex["kind"] in ("input", "bias"):
        return vertex["kind"]
    return "on" if vertex["on"] else "off"
