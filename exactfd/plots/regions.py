"""Activation regions along a line, as a graph with its patterns, and in a plane, as a map of walls."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.geometry.faces.outlines import Outlines, outlines
from exactfd.geometry.slices import Slice, slice_of, window_around
from exactfd.network import Network
from exactfd.plots.slices import (
    MOST_VECTOR_SHAPES,
    axis_limits,
    draw_outline,
    drawable_outputs,
    label_axes,
    new_axes,
)

# Okabe and Ito's colours, which stay apart for colour-blind readers. Deeper networks get a ramp.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GRAPHS = [(ink, dashes) for ink in ("#222222", "#999999", "#8c564b") for dashes in ("-", "--", ":", "-.")]
_SHADES = "white", "#c4c4c4"  # of the lowest and the highest output; darker would hide the walls
_ZERO_GREY = [0.8, 0.8, 0.8, 1]
_LONGEST_NAME = 24  # of a step in the legend; a longer one is told apart by its end
_STRIP = 0.26  # the share of the height that the patterns take
_PIXELS = 200  # along each side of the shading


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
    and no points, it is the slice along the first two that are free, through the middle of the box.

    >>> from matplotlib.figure import Figure
    >>> plot_regions(Network.random((2, 5, 5, 1)), box=(-1, 1), ax=Figure().subplots()).get_title()
    '45 regions'
    """
    section = slice_of(net, box, through)
    if ax is None:
        ax = new_axes()
    draw_slice(section, ax, Budget(budget), marked=through is not None)
    return ax


def draw_slice(section: Slice, ax: Any, budget: Budget, marked: bool) -> None:
    """`marked` says that the slice passes through the user's points."""
    size = len(section.window.sides)
    found = outlines(section, budget)
    total = found.count
    if not section.window.is_bounded:
        window = window_around(found.ends.reshape(-1, size), section.window, whole=size == 1)
        section = replace(section, window=window)
        found = outlines(section, budget)
    if size == 1:
        _draw_line(section, found, ax)
    else:
        _draw_plane(section, found, ax)
    count = f"{found.count:,} of {total:,}" if found.count < total else f"{total:,}"
    ax.set_title(f"{count} region{'s' * (total != 1)}{label_axes(section, ax, marked)}")


def _draw_line(section: Slice, found: Outlines, ax: Any) -> None:
    net = section.source
    (limits,) = axis_limits(section)
    order = np.argsort(found.ends[:, 0, 0], kind="stable")
    breaks = found.ends[order, 0, 0]
    layers = _layers(net, found.gates[order])
    knots = np.concatenate([limits[:1], breaks, limits[1:]])
    values = drawable_outputs(section.network, knots[:, None])[:, : len(_GRAPHS)]
    graphs = []
    for i, (graph, (ink, dashes)) in enumerate(zip(values.T, _GRAPHS, strict=False), 1):
        graphs += ax.plot(knots, graph, color=ink, linestyle=dashes, linewidth=1.3, label=f"output {i}")
    strip = _STRIP if found.signs is not None and net.gates else 0
    dot = min(5.0, 30 / math.sqrt(len(knots)))
    many = len(knots) > MOST_VECTOR_SHAPES
    colours = _colours(net)
    frame = ax.get_xaxis_transform()
    for layer, colour in colours.items():
        own = layers == layer
        style = {"color": colour, "rasterized": many}
        ax.plot(breaks[own].repeat(values.shape[1]), values[1:-1][own].ravel(), "o", markersize=dot, **style)
        ax.vlines(breaks[own], strip, 1, transform=frame, linewidth=dot / 10, alpha=0.4, **style)
    ax.set(xlim=limits, ylabel="output")
    if strip and found.signs is not None:
        low, high = ax.get_ylim()
        ticks = [y for y in ax.get_yticks() if low <= y <= high]
        ax.set(yticks=ticks, ylim=(low - (high - low) * strip / (1 - strip), high))
        _draw_patterns(net, found.signs, knots, ax)
    _legend(net, colours, ax, graphs if net.outputs > 1 else [], "upper right" if many else "best")


def _draw_patterns(net: Network, signs: np.ndarray, knots: np.ndarray, ax: Any) -> None:
    """A row a gate, from the top down: in its layer's colour where it is on, and grey where it is 0."""
    from matplotlib.colors import to_rgba_array

    by_layer = _colours(net)
    colours = to_rgba_array([by_layer[layer] for layer in _layers(net, np.arange(net.gates))])
    paler = 0.75 * colours[:, None] + 0.25
    signs = signs.T[:, :, None]
    cells = np.where(signs > 0, paler, np.where(signs < 0, 1.0, _ZERO_GREY))
    rows = np.linspace(_STRIP, 0, net.gates + 1)
    many = signs.size > MOST_VECTOR_SHAPES
    ax.pcolormesh(knots, rows, cells, transform=ax.get_xaxis_transform(), rasterized=many)
    ax.plot([0, 1], [_STRIP] * 2, color="black", linewidth=0.8, transform=ax.transAxes)
    ax.text(-0.015, _STRIP / 2, "gates on", rotation=90, ha="right", va="center", transform=ax.transAxes)


def _draw_plane(section: Slice, found: Outlines, ax: Any) -> None:
    from matplotlib.collections import LineCollection

    limits = axis_limits(section)
    _shade(section, limits, ax)
    layers = _layers(section.source, found.gates)
    colours = _colours(section.source)
    thickest = min(1.8, 9 / found.count**0.3)
    many = len(layers) > MOST_VECTOR_SHAPES
    widths = np.linspace(thickest, 0.55 * thickest, len(colours))
    for layer, width in reversed(list(zip(colours, widths, strict=True))):  # the first layer goes on top
        walls = LineCollection(found.ends[layers == layer], colors=colours[layer], linewidths=width)
        walls.set(capstyle="round", rasterized=many)
        ax.add_collection(walls)
    ax.set(xlim=limits[0], ylim=limits[1])
    _legend(section.source, colours, ax, [], "upper right")


def _shade(section: Slice, limits: np.ndarray, ax: Any) -> None:
    """The first output: the higher, the darker."""
    from matplotlib.colors import LinearSegmentedColormap

    steps = (np.arange(_PIXELS) + 0.5) / _PIXELS
    grid = np.stack(np.meshgrid(*(low + (high - low) * steps for low, high in limits)), axis=-1)
    shade = drawable_outputs(section.network, grid.reshape(-1, 2))[:, 0].reshape(_PIXELS, _PIXELS)
    greys = LinearSegmentedColormap.from_list("pale", _SHADES)
    image = ax.imshow(
        shade, greys, aspect="auto", interpolation="bilinear", origin="lower", extent=limits.ravel()
    )
    label = "output 1" if section.source.outputs > 1 else "output"
    ax.figure.colorbar(image, ax=ax, label=label, fraction=0.04, pad=0.02)
    border = draw_outline(section, ax)
    if border is not None:
        image.set_clip_path(border)


def _legend(net: Network, colours: dict[int, Any], ax: Any, graphs: list[Any], place: str) -> None:
    from matplotlib.lines import Line2D

    layers = list(colours)
    if len(layers) > len(_COLOURS):  # three entries show a ramp
        layers = [layers[0], layers[len(layers) // 2], layers[-1]]
    keys = [Line2D([], [], color=colours[layer], label=_layer_name(net, layer)) for layer in layers]
    if keys or graphs:
        ax.legend(handles=keys + graphs, loc=place, fontsize="small", framealpha=0.92, handlelength=1.2)


def _layer_name(net: Network, depth: int) -> str:
    if net.is_chain or net.provenance is None:
        return f"layer {depth + 1}"
    step = net.provenance.steps[depth][-_LONGEST_NAME:].replace("$", r"\$")  # or it would be read as TeX
    return f"layer {depth + 1} ({step})"


def _colours(net: Network) -> dict[int, Any]:
    """For each layer of gates."""
    from matplotlib import colormaps

    layers = [depth for depth, layer in enumerate(net.layers) if layer.gates]
    if len(layers) <= len(_COLOURS):
        return dict(zip(layers, _COLOURS, strict=False))
    ramp = colormaps["plasma"](np.linspace(0, 0.85, len(layers)))
    return dict(zip(layers, map(tuple, ramp), strict=True))


def _layers(net: Network, gates: np.ndarray) -> np.ndarray:
    return np.searchsorted(net.gate_offsets, gates, side="right") - 1
