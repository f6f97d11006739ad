"""Activation regions along a line, as a graph with its patterns, and in a plane, as a map of walls."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.core.numbers import nearest_floats
from exactfd.core.passes import floats
from exactfd.errors import InputError
from exactfd.geometry.outlines import Outlines, outlines
from exactfd.geometry.slices import Slice, slice_of
from exactfd.network import Network

# Okabe and Ito's colours, which stay apart for colour-blind readers. Deeper networks get a ramp.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GRAPHS = [(ink, dashes) for ink in ("#222222", "#999999", "#8c564b") for dashes in ("-", "--", ":", "-.")]
_MOST_VECTOR_SHAPES = 20_000  # more make an SVG or PDF file that viewers choke on, so they are rasterised
_STRIP = 0.26  # the share of the height that the patterns take
_PIXELS = 200  # along each side of the shading
_FLOATS_AT_ONCE = 1 << 22
_FAR = 1e300  # matplotlib's own arithmetic overflows beyond this
_RESOLUTION = 1e-12  # and it cannot tell the ends of a relatively shorter axis apart


def plot_regions(
    net: Network,
    box: Any = None,
    through: Any = None,
    ax: Any = None,
    *,
    budget: float | None = DEFAULT_SECONDS,
) -> Any:
    """Draw the regions on the matplotlib axes `ax`, by default those of a new figure, and return the axes.

    One input gives the function with its breakpoints and patterns; two give the walls, coloured by layer.
    `through` is two or three points, and gives the exact slice along their line or plane. With more inputs
    and no points, it is the slice along the first two, through the middle of the box.

    >>> from matplotlib.figure import Figure
    >>> plot_regions(Network.random((2, 5, 5, 1)), box=(-1, 1), ax=Figure().subplots()).get_title()
    '45 regions'
    """
    section = slice_of(net, box, through)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").subplots()
    draw_slice(section, ax, Budget(budget), marked=through is not None)
    return ax


def draw_slice(section: Slice, ax: Any, budget: Budget, marked: bool) -> None:
    """`marked` says that the slice passes through the user's points."""
    found = outlines(section, budget)
    total = found.count
    if not section.window.is_bounded:
        section = replace(section, window=_window(section.window, found))
        found = outlines(section, budget)
    limits = nearest_floats(np.array(section.window.sides))
    if not (
        np.abs(limits).max() < _FAR
        and (np.ptp(limits, axis=1) > _RESOLUTION * np.abs(limits).max(axis=1) + 1 / _FAR).all()
    ):
        raise InputError("cannot draw a box that is so large or so thin: floats do not hold its ends")
    (_draw_line if len(limits) == 1 else _draw_plane)(section, found, limits, ax)
    title = f"{found.count:,}" + f" of {total:,}" * (total > found.count) + " region" + "s" * (total != 1)
    if marked:
        _mark_points(len(limits), ax)
        title += " on the " + ("line" if len(limits) == 1 else "plane")
    else:
        ax.set(**dict(zip(("xlabel", "ylabel"), (f"$x_{j + 1}$" for j in range(len(limits))), strict=False)))
        if len(held := nearest_floats(section.frame[2:, -1])):
            values = [f"$x_{j} = {x:g}$" for j, x in enumerate(held[:4], 3)]
            title += " at " + ", ".join(values + ["..."] * (len(held) > 4))
    ax.set_title(title)


def _window(sides: Box, found: Outlines) -> Box:
    """Finite ends for the infinite ones: around every breakpoint, or in a plane around most vertices."""
    points = found.ends.reshape(-1, len(sides.sides))
    points = points[(np.abs(points) < _FAR).all(axis=1)]
    tail = 0.06 if points.shape[1] == 2 and len(points) > 100 else 0
    window = []
    for column, (low, high) in zip(points.T, sides.sides, strict=True):
        spread = np.quantile(column, [tail, 1 - tail]) if len(column) else column
        known = [*map(Fraction, spread), *(end for end in (low, high) if end is not None)] or [Fraction(0)]
        margin = (max(known) - min(known)) / 6 or max(abs(known[0]), Fraction(1))
        unit = Fraction(10) ** math.floor(math.log10(margin.numerator) - math.log10(margin.denominator) - 1)
        around = (min(known) - margin) // unit * unit, -((-max(known) - margin) // unit) * unit
        window.append((around[0] if low is None else low, around[1] if high is None else high))
    return Box(tuple(window))


def _draw_line(section: Slice, found: Outlines, limits: np.ndarray, ax: Any) -> None:
    net, order = section.source, np.argsort(found.ends[:, 0, 0], kind="stable")
    breaks, layers = found.ends[order, 0, 0], _layers(net, found.gates[order])
    knots = np.concatenate([limits[0, :1], breaks, limits[0, 1:]])
    values, many = (
        _outputs(section.network, knots[:, None])[:, : len(_GRAPHS)],
        len(knots) > _MOST_VECTOR_SHAPES,
    )
    graphs = [
        ax.plot(knots, graph, color=ink, linestyle=dashes, linewidth=1.3, label=f"output {i}")[0]
        for i, (graph, (ink, dashes)) in enumerate(zip(values.T, _GRAPHS, strict=False), 1)
    ]
    strip = _STRIP if found.signs is not None and net.gates else 0
    size, colours = min(5.0, 30 / math.sqrt(len(knots))), _colours(net)
    for layer, colour in colours.items():
        own, style = layers == layer, {"color": colour, "rasterized": many}
        ax.plot(breaks[own].repeat(values.shape[1]), values[1:-1][own].ravel(), "o", markersize=size, **style)
        ax.vlines(
            breaks[own], strip, 1, transform=ax.get_xaxis_transform(), linewidth=size / 10, alpha=0.4, **style
        )
    ax.set(xlim=limits[0], ylabel="output")
    if strip and found.signs is not None:
        low, high = ax.get_ylim()
        ticks = [y for y in ax.get_yticks() if low <= y <= high]
        ax.set(yticks=ticks, ylim=(low - (high - low) * strip / (1 - strip), high))
        _draw_patterns(net, found.signs, knots, ax)
    _legend(colours, ax, graphs if net.outputs > 1 else [], "upper right" if many else "best")


def _draw_patterns(net: Network, signs: np.ndarray, knots: np.ndarray, ax: Any) -> None:
    """A row a gate, from the top down: in its layer's colour where it is on, and grey where it is 0."""
    from matplotlib.colors import to_rgba_array

    by_layer = _colours(net)
    on = to_rgba_array([by_layer[layer] for layer in _layers(net, np.arange(net.gates))])[:, None]
    signs = signs.T[:, :, None]
    cells = np.where(signs > 0, 0.75 * on + 0.25, np.where(signs < 0, 1.0, [0.8, 0.8, 0.8, 1]))
    rows, frame = np.linspace(_STRIP, 0, net.gates + 1), ax.get_xaxis_transform()
    ax.pcolormesh(knots, rows, cells, transform=frame, rasterized=signs.size > _MOST_VECTOR_SHAPES)
    ax.plot([0, 1], [_STRIP] * 2, color="black", linewidth=0.8, transform=ax.transAxes)
    ax.text(-0.015, _STRIP / 2, "gates on", rotation=90, ha="right", va="center", transform=ax.transAxes)


def _draw_plane(section: Slice, found: Outlines, limits: np.ndarray, ax: Any) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.patches import Polygon

    net, steps = section.source, (np.arange(_PIXELS) + 0.5) / _PIXELS
    grid = np.stack(np.meshgrid(*(low + (high - low) * steps for low, high in limits)), axis=-1)
    shade = _outputs(section.network, grid.reshape(-1, 2))[:, 0].reshape(_PIXELS, _PIXELS)
    greys = LinearSegmentedColormap.from_list("pale", ["white", "#c4c4c4"])
    drawable = shade[~np.isnan(shade)]
    if len(drawable) and np.median(drawable) > drawable.mean():  # white goes to the commoner end
        greys = greys.reversed()
    image = ax.imshow(
        shade, greys, aspect="auto", interpolation="bilinear", origin="lower", extent=limits.ravel()
    )
    ax.figure.colorbar(image, ax=ax, label="output" + " 1" * (net.outputs > 1), fraction=0.04, pad=0.02)
    if section.outline is not None:
        border = ax.add_patch(Polygon(nearest_floats(section.outline), fill=False, linewidth=0.8, zorder=3))
        image.set_clip_path(border)
    layers, colours = _layers(net, found.gates), _colours(net)
    thickness, many = min(1.8, 9 / found.count**0.3), len(layers) > _MOST_VECTOR_SHAPES
    for position, (layer, colour) in reversed(list(enumerate(colours.items()))):
        width = thickness * (1 - 0.45 * position / max(len(colours) - 1, 1))
        walls = LineCollection(found.ends[layers == layer], colors=colour, linewidths=width, rasterized=many)
        walls.set_capstyle("round")
        ax.add_collection(walls)
    ax.set(xlim=limits[0], ylim=limits[1])
    _legend(colours, ax, [], "upper right")


def _mark_points(size: int, ax: Any) -> None:
    places = [(0, 0), (1, 0), (0, 1)] if size == 2 else [(0, 0.97), (1, 0.97)]
    frame = ax.transData if size == 2 else ax.get_xaxis_transform()
    disc = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.8}
    for name, place in zip("PQR", places, strict=False):
        ax.annotate(f"${name}$", place, xycoords=frame, ha="center", va="center", bbox=disc, zorder=4)
    ax.set_xlabel("$s$, at the input $P + s(Q - P)" + " + t(R - P)" * (size == 2) + "$")
    if size == 2:
        ax.set_ylabel("$t$")


def _legend(colours: dict[int, Any], ax: Any, graphs: list[Any], place: str) -> None:
    from matplotlib.lines import Line2D

    layers = list(colours)
    shown = layers if len(layers) <= len(_COLOURS) else [layers[0], layers[len(layers) // 2], layers[-1]]
    if keys := [Line2D([], [], color=colours[layer], label=f"layer {layer + 1}") for layer in shown] + graphs:
        ax.legend(handles=keys, loc=place, fontsize="small", framealpha=0.92, handlelength=1.2)


def _colours(net: Network) -> dict[int, Any]:
    """For each layer of gates."""
    from matplotlib import colormaps

    layers = [k for k, layer in enumerate(net.layers) if layer.gates]
    ramp = colormaps["plasma"](np.linspace(0, 0.85, len(layers)))
    return dict(zip(layers, _COLOURS if len(layers) <= len(_COLOURS) else map(tuple, ramp), strict=False))


def _layers(net: Network, gates: np.ndarray) -> np.ndarray:
    return np.searchsorted(net.gate_offsets, gates, side="right") - 1


def _outputs(net: Network, points: np.ndarray) -> np.ndarray:
    """The outputs in floats, with NaN for those that cannot be drawn."""
    parts, step = [], max(1, _FLOATS_AT_ONCE // max(net.architecture))
    with np.errstate(all="ignore"):
        for start in range(0, len(points), step):
            parts.append(floats.outputs(net, points[start : start + step]))
        values = np.concatenate(parts)
        if net.output_map is not None:
            scale, shift = nearest_floats(np.array([net.output_map.scale, net.output_map.shift]))
            values = values * scale + shift
    return np.where(np.abs(values) < _FAR, values, np.nan)
