"""What the pictures of a line or a plane of inputs share: their axes, and the function's graph."""

from typing import Any

import numpy as np

from exactfd.core.numbers import nearest_floats
from exactfd.core.passes import floats
from exactfd.errors import InputError
from exactfd.geometry.slices import FAR, Slice
from exactfd.network import Network

MOST_VECTOR_SHAPES = 20_000  # more make an SVG or PDF file that viewers choke on, so they are rasterised

_FLOATS_AT_ONCE = 1 << 22
_RESOLUTION = 1e-12  # matplotlib cannot tell the ends of a relatively shorter axis apart
_MOST_HELD_SHOWN = 4  # inputs whose values a title has room for


def new_axes() -> Any:
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").subplots()


def figure_size(section: Slice) -> tuple[float, float]:
    return 7.0, 4.6 if len(section.window.sides) == 1 else 6.0


def axis_limits(section: Slice) -> np.ndarray:
    """A row (low, high) for each axis of a bounded window."""
    limits = nearest_floats(np.array(section.window.sides))
    reach = np.abs(limits).max(axis=1)
    if not reach.max() < FAR or (np.ptp(limits, axis=1) <= _RESOLUTION * reach + 1 / FAR).any():
        raise InputError("cannot draw a box that is so large or so thin: floats do not hold its ends")
    return limits


def label_axes(section: Slice, ax: Any, marked: bool) -> str:
    """Return the words that say where the slice is. It is `marked` if it passes through the user's points."""
    size = len(section.window.sides)
    if marked:
        _mark_points(size, ax)
        return " on the line" if size == 1 else " on the plane"
    moves = (section.frame[:, :-1] != 0).any(axis=1)
    for axis, j in zip((ax.xaxis, ax.yaxis), np.flatnonzero(moves).tolist(), strict=False):
        axis.set_label_text(_input_name(j))
    held = np.flatnonzero(~moves)
    shown = held[:_MOST_HELD_SHOWN]
    values = nearest_floats(section.frame[shown, -1])
    words = [_input_name(j, f" = {value:g}") for j, value in zip(shown, values, strict=True)]
    if len(held) > len(shown):
        words.append("...")
    return " at " + ", ".join(words) if words else ""


def _input_name(j: int, rest: str = "") -> str:
    index = str(j + 1)
    return f"$x_{index if len(index) == 1 else '{' + index + '}'}{rest}$"


def _mark_points(size: int, ax: Any) -> None:
    if size == 1:
        places = [(0, 0.97), (1, 0.97)]
        frame = ax.get_xaxis_transform()
        ax.set_xlabel("$s$, at the input $P + s(Q - P)$")
    else:
        places = [(0, 0), (1, 0), (0, 1)]
        frame = ax.transData
        ax.set(xlabel="$s$, at the input $P + s(Q - P) + t(R - P)$", ylabel="$t$")
    disc = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.8}
    for name, place in zip("PQR", places, strict=False):
        ax.annotate(f"${name}$", place, xycoords=frame, ha="center", va="center", bbox=disc, zorder=4)


def draw_outline(section: Slice, ax: Any) -> Any:
    """The edge of what the box leaves of a plane, or None if it leaves the whole window."""
    from matplotlib.patches import Polygon

    if section.outline is None:
        return None
    return ax.add_patch(Polygon(nearest_floats(section.outline), fill=False, linewidth=0.8, zorder=3))


def drawable_outputs(net: Network, points: np.ndarray) -> np.ndarray:
    """The outputs in floats, with NaN for those that cannot be drawn."""
    step = max(1, _FLOATS_AT_ONCE // max(net.architecture))
    chunks = [points[start : start + step] for start in range(0, len(points), step)]
    values = np.concatenate([floats.outputs(net, chunk) for chunk in chunks])
    if net.output_map is not None:
        scale, shift = nearest_floats(np.array([net.output_map.scale, net.output_map.shift]))
        with np.errstate(all="ignore"):
            values = values * scale + shift
    return np.where(np.abs(values) < FAR, values, np.nan)
