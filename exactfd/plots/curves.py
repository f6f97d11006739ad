"""Panels of labelled curves, with error bands."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from exactfd.core.files import PathLike
from exactfd.plots.canvas import figure


@dataclass(frozen=True)
class Curve:
    """`style` is a matplotlib format such as "C1--", or "steps" for a value that holds to the left."""

    label: str
    x: Any
    y: Any
    style: str = "-"
    margin: Any = None


class Mark(NamedTuple):
    """A point, with a text above it."""

    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Panel:
    """`axes` holds the title, labels and scales, as `Axes.set` takes them; `levels` are horizontal lines."""

    curves: list[Curve]
    axes: dict[str, Any]
    levels: dict[str, float] = field(default_factory=dict)
    marks: Sequence[Mark] = ()


def draw_curves(path: PathLike, title: str, *panels: Panel) -> None:
    with figure(path, (2 + 4.5 * len(panels), 4.6)) as canvas:
        canvas.suptitle(title, wrap=True, parse_math=False)
        row = canvas.subplots(1, len(panels), squeeze=False)[0]
        for axes, panel in zip(row, panels, strict=True):
            _draw_panel(axes, panel)


def panel_svg(panel: Panel, name: str) -> str:
    """An <svg> element for a page of HTML. Its ids are made from `name`, so give each its own."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    stream = io.StringIO()
    with rc_context({"svg.hashsalt": name, "svg.fonttype": "none", "font.size": 9}):
        canvas = Figure(figsize=(4.2, 2.8), layout="constrained")
        axes = canvas.subplots()
        _draw_panel(axes, panel)
        axes.spines[["top", "right"]].set_visible(False)
        canvas.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = stream.getvalue()
    svg = svg[svg.index("<svg") :]
    # Inside HTML it needs no namespaces, and the ids of its groups would repeat those of other drawings.
    return re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"', "", svg)


def _draw_panel(axes: Any, panel: Panel) -> None:
    for curve in panel.curves:
        is_steps = curve.style == "steps"
        style = "-" if is_steps else curve.style
        joint = "steps-pre" if is_steps else "default"
        (line,) = axes.plot(curve.x, curve.y, style, drawstyle=joint, label=curve.label, markersize=4)
        if curve.margin is not None:
            low = np.subtract(curve.y, curve.margin)
            high = np.add(curve.y, curve.margin)
            axes.fill_between(curve.x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    for label, level in panel.levels.items():
        axes.axhline(level, color="black", linestyle=":", linewidth=1, label=label)
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    for x, y, text in panel.marks:
        axes.plot(x, y, "C3o", markersize=5)
        axes.annotate(
            text, (x, y), (0, 8), textcoords="offset points", ha="center", size="small", bbox=backing
        )
    if panel.marks:
        axes.margins(x=0.1, y=0.3)
    axes.set(**panel.axes)
    if panel.levels or any(curve.label for curve in panel.curves):
        axes.legend(fontsize="small")
