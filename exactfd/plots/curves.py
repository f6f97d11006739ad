"""Panels of labelled curves, with error bands."""

from dataclasses import dataclass, field
from typing import Any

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


@dataclass(frozen=True)
class Panel:
    """`axes` holds the title, labels and scales, as `Axes.set` takes them; `levels` are horizontal lines."""

    curves: list[Curve]
    axes: dict[str, Any]
    levels: dict[str, float] = field(default_factory=dict)


def draw_curves(path: PathLike, title: str, *panels: Panel) -> None:
    with figure(path, (2 + 4.5 * len(panels), 4.6)) as canvas:
        canvas.suptitle(title, wrap=True, parse_math=False)
        for axes, panel in zip(canvas.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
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
            axes.set(**panel.axes)
            axes.legend(fontsize="small")
