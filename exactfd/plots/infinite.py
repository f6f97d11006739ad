"""An infinite network: its weighting, its function, and the finite networks that approach it."""

from typing import Any, Protocol

import numpy as np

from exactfd.core.files import PathLike
from exactfd.errors import InputError
from exactfd.plots.canvas import figure

_WIDTHS = (16, 128, 1024)
_PARTS = ((1, r"$\mu_+$", "tab:red"), (-1, r"$\mu_-$", "tab:blue"))


class InfiniteModel(Protocol):
    """What is drawn of an `exactfd.intrinsic.infinite.InfiniteNetwork`."""

    inputs: int
    size: int
    activation: Any

    def __call__(self, x: Any) -> Any: ...
    def u(self, weights: Any) -> np.ndarray: ...
    def points(self, x: Any) -> np.ndarray: ...
    def lift(self, rows: np.ndarray) -> np.ndarray: ...
    def neurons(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]: ...
    def convergence(self, x: Any, seed: int) -> Any: ...


def plot_infinite(model: InfiniteModel, path: PathLike, ends: Any = None, seed: int = 0) -> None:
    """Draw u's two parts, and F_u and sampled networks on the segment between two inputs `ends`.

    The segment runs from (-2, ..., -2) to (2, ..., 2) by default.
    """
    segment = model.points(np.outer([-2, 2], np.ones(model.inputs)) if ends is None else ends)
    if len(segment) != 2:
        raise InputError(f"ends holds {len(segment)} inputs: expected the two ends of a segment")
    points = np.linspace(segment[0], segment[1], 81)
    position = points[:, 0] if model.inputs == 1 else np.linspace(0, 1, len(points))
    with figure(path, (12, 3.8)) as canvas:
        weighting, function, errors = canvas.subplots(1, 3)
        _draw_weighting(weighting, model, seed)

        for width in _WIDTHS:
            weights, outgoing = model.neurons(width, seed)
            outputs = model.activation.value(model.lift(points) @ weights.T) @ outgoing / width
            function.plot(position, outputs, linewidth=1, label=f"width {width}")
        function.plot(position, model(points).value, "k--", label="$F_u$")
        function.set(title="Sampled networks", ylabel="output")
        function.set_xlabel("x" if model.inputs == 1 else "position along the segment")

        study = model.convergence(points[::10], seed=seed)
        errors.plot(study.widths, study.errors, "o", label=f"measured: slope {study.rate:.2f}")
        errors.plot(study.widths, study.predicted, "k--", label="predicted: slope -1/2")
        errors.set(title="Convergence", xlabel="width", ylabel="root mean square error", xscale="log")
        errors.set_yscale("log" if all(study.errors) else "linear")
        for axes in (weighting, function, errors):
            axes.legend()


def _draw_weighting(axes: Any, model: InfiniteModel, seed: int) -> None:
    weights, outgoing = model.neurons(1500, seed)
    low, high = np.quantile(weights, [0.01, 0.99], axis=0)
    margin = (high - low) / 8
    low = low - margin
    high = high + margin
    for sign, label, colour in _PARTS:
        if model.size == 1:
            grid = np.linspace(low[0], high[0], 600)
            part = sign * np.maximum(sign * model.u(grid), 0)
            axes.fill_between(grid, part, color=colour, alpha=0.6, linewidth=0, label=f"shape of {label}")
        else:
            axes.scatter(*weights[sign * outgoing > 0, :2].T, s=4, color=colour, label=label)
    if model.size == 1:
        axes.set(title="The weighting", xlabel="w", ylabel="u(w)")
    else:
        names = ("w", "b") if model.inputs == 1 else ("$w_1$", "$w_2$")
        axes.set(title="Neurons drawn from u", xlabel=names[0], ylabel=names[1])
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
