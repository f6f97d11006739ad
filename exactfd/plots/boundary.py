"""The decision boundary on a line or a plane of inputs, over regions that are coloured by class."""

from dataclasses import replace
from typing import Any

import numpy as np

from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.geometry.faces.boundaries import Boundary
from exactfd.geometry.faces.class_maps import TIED, ClassMap, class_map
from exactfd.geometry.faces.classes import Classifier
from exactfd.geometry.restriction import Restriction
from exactfd.geometry.slices import Slice, slice_of
from exactfd.network import Network
from exactfd.plots.slices import (
    MOST_VECTOR_SHAPES,
    axis_limits,
    draw_outline,
    drawable_outputs,
    label_axes,
    new_axes,
)

# Tol's light colours, which stay apart for colour-blind readers and let black lines show; then three more.
_COLOURS = (
    *("#77aadd", "#ee8866", "#44bb99", "#eedd88", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00"),
    *("#b59ad6", "#c9a184", "#c6e8c6"),
)
_TIED_COLOUR = "#555555"


def plot_boundary(
    net: Network,
    box: Any = None,
    through: Any = None,
    ax: Any = None,
    *,
    classes: Any = None,
    budget: float | None = DEFAULT_SECONDS,
) -> Any:
    """Draw the boundary on the matplotlib axes `ax`, by default those of a new figure, and return the axes.

    The slice is chosen as by `plot_regions`. The title has the topology of the boundary on that slice.

    >>> from matplotlib.figure import Figure
    >>> net = Network([([[1, 0], [0, 1], [-1, -1]], [0, 0, 0]), ([[1, 1, 1]], [-1])])
    >>> plot_boundary(net, ax=Figure().subplots()).get_title()
    '1 component, 1 loop'
    """
    section = slice_of(net, box, through)
    if ax is None:
        ax = new_axes()
    draw_boundary(section, classes, ax, Budget(budget), marked=through is not None)
    return ax


def draw_boundary(section: Slice, classes: Any, ax: Any, budget: Budget, marked: bool) -> None:
    classifier = Classifier(section.network, classes)
    found = Boundary(Restriction(section.network, section.window), classifier, budget, section.extra_gates)
    if not section.window.is_bounded:
        section = replace(section, window=found.window())
    limits = axis_limits(section)
    shapes = class_map(section, classifier, budget)
    colours = _colours(np.unique(shapes.classes).tolist())
    if len(limits) == 1:
        _draw_line(section, shapes, colours, ax)
    else:
        _draw_plane(shapes, colours, ax)
        draw_outline(section, ax)
        ax.set_ylim(limits[1])
    ax.set_xlim(limits[0])
    _legend(section.source, colours, ax, "upper right" if len(limits) == 2 else "center right")
    counts = zip(found.betti, ("component", "loop"), strict=False)
    topology = ", ".join(f"{count:,} {name}{'s' * (count != 1)}" for count, name in counts)
    ax.set_title(topology + label_axes(section, ax, marked))


def _draw_plane(shapes: ClassMap, colours: dict[int, Any], ax: Any) -> None:
    from matplotlib.collections import LineCollection, PolyCollection

    many = len(shapes.pieces) > MOST_VECTOR_SHAPES
    for label, colour in colours.items():
        # Smoothed edges would show as seams between the triangles.
        pieces = PolyCollection(shapes.pieces[shapes.classes == label], facecolors=colour, linewidths=0)
        pieces.set(antialiased=False, rasterized=many)
        ax.add_collection(pieces)
    width = min(0.8, 3 / max(len(shapes.walls), 1) ** 0.3)
    ax.add_collection(
        LineCollection(list(shapes.walls), colors="white", linewidths=width, alpha=0.7, rasterized=many)
    )
    ax.add_collection(LineCollection(list(shapes.boundary), colors="black", linewidths=1.6, capstyle="round"))
    ax.plot(*shapes.lone_points.T, "o", color="black", markersize=4)


def _draw_line(section: Slice, shapes: ClassMap, colours: dict[int, Any], ax: Any) -> None:
    """The greatest output, over a band of colour for each class."""
    frame = ax.get_xaxis_transform()
    for label, colour in colours.items():
        ends = np.sort(shapes.pieces[shapes.classes == label, :, 0], axis=1)
        spans = np.column_stack([ends[:, 0], ends[:, 1] - ends[:, 0]])
        ax.broken_barh(spans, (0, 1), transform=frame, facecolors=colour, linewidths=0, antialiased=False)
    ax.vlines(shapes.walls.ravel(), 0, 1, transform=frame, colors="white", linewidths=0.5, alpha=0.7)
    ax.vlines(shapes.lone_points.ravel(), 0, 1, transform=frame, colors="black", linewidths=1.6)
    knots = np.unique(shapes.pieces)
    ax.plot(
        knots, drawable_outputs(section.network, knots[:, None]).max(axis=1), color="#333333", linewidth=1
    )
    ax.set_ylabel("output" if section.source.outputs == 1 else "greatest output")


def _colours(present: list[int]) -> dict[int, Any]:
    """A class keeps its colour from one picture to the next, as far as the colours go."""
    from matplotlib import colormaps

    classes = [label for label in present if label != TIED]
    colours: dict[int, Any]
    if max(classes, default=0) < len(_COLOURS):
        colours = {label: _COLOURS[label] for label in classes}
    elif len(classes) <= len(_COLOURS):
        colours = dict(zip(classes, _COLOURS, strict=False))
    else:
        ramp = colormaps["turbo"](np.linspace(0.1, 0.9, len(classes)))
        colours = dict(zip(classes, map(tuple, ramp), strict=True))
    if TIED in present:
        colours[TIED] = _TIED_COLOUR
    return colours


def _legend(net: Network, colours: dict[int, Any], ax: Any, place: str) -> None:
    from matplotlib.patches import Patch

    names = {0: "negative", 1: "positive", TIED: "zero"} if net.outputs == 1 else {TIED: "tie"}
    keys = [
        Patch(color=colour, label=names.get(label, f"class {label}")) for label, colour in colours.items()
    ]
    columns = 1 + len(keys) // (2 * len(_COLOURS))
    ax.legend(handles=keys, loc=place, ncols=columns, fontsize="small", framealpha=0.92)
