"""The local intrinsic dimension of data as it passes through a network's layers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.core.numbers import nearest_floats
from exactfd.errors import InputError
from exactfd.formats.data.rows import as_rows
from exactfd.intrinsic.cloud import blocks, distinct
from exactfd.intrinsic.estimates import Estimates, NoEstimate, estimate
from exactfd.network import Network


@dataclass(frozen=True)
class Stage:
    """The data after `layer` layers. If these leave too little of it to estimate, `cause` says how."""

    layer: int
    width: int
    estimates: Estimates | None
    cause: str = ""

    @property
    def name(self) -> str:
        return f"layer {self.layer}" if self.layer else "input"

    def to_json(self) -> dict[str, Any]:
        nothing = {"mean": None, "median": None, "points": 0, "cause": self.cause}
        return {"layer": self.layer, "width": self.width} | (
            self.estimates.to_json() if self.estimates else nothing
        )

    def __repr__(self) -> str:
        return f"<{self.name}, width {self.width}: {self.estimates or self.cause}>"


def lid_through(net: Network, X: Any, k: int = 100, method: str = "mle", **options: Any) -> list[Stage]:
    """The estimates at the input and after each layer, its ReLU included. `options` are `estimate`'s.

    Points that a layer maps to one place count once from there on.

    >>> net = Network([([[1, 1], [2, 2]], [0, 0]), ([[1, 1]], [0])])
    >>> square = np.random.default_rng(0).random((500, 2))
    >>> [round(stage.estimates.mean) for stage in lid_through(net, square, k=20)]
    [2, 1, 1]
    """
    rows = inputs_of(net, X)
    if options.get("queries") is not None:
        raise InputError("queries cannot be followed through a network: pass them as the data")
    stages = [Stage(0, net.inputs, estimate(rows, k, method, **options))]
    lenient: dict[str, Any] = options | {"strict": False}
    for number, values in enumerate(_activations(net, rows), 1):
        try:
            stages.append(Stage(number, values.shape[1], estimate(values, k, method, **lenient)))
        except NoEstimate as error:
            stages.append(Stage(number, values.shape[1], None, str(error)))
    return stages


def inputs_of(net: Network, X: Any) -> np.ndarray:
    if not isinstance(net, Network):
        raise InputError(f"the network is {net!r:.60}: expected a Network, as exactfd.load gives")
    rows = as_rows(X)
    if rows.shape[1] != net.inputs:
        raise InputError(f"the data has {rows.shape[1]} columns but the network has {net.inputs} inputs")
    return rows


def _activations(net: Network, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Each layer's values in float64, at the points that are distinct before it."""
    values = rows
    if net.clamp is not None:
        low = [-np.inf if end is None else float(end) for end, _ in net.clamp.sides]
        values = np.clip(values, low, [np.inf if end is None else float(end) for _, end in net.clamp.sides])
    if net.input_map is not None:
        values = values * _floats(net.input_map.scale) + _floats(net.input_map.shift)
    for number, layer in enumerate(net.layers, 1):
        # A matrix product may round equal rows differently, which would make them near neighbours.
        cloud = distinct(values)
        values = np.empty((len(cloud), layer.width))
        with np.errstate(all="ignore"):
            for part in blocks(len(cloud), layer.fan_in, 1 << 21):
                values[part] = cloud.data[cloud.rows[part]] @ layer.floats[:, :-1].T + layer.floats[:, -1]
            if layer.relu:
                np.maximum(values, 0, out=values)
            if number == len(net.layers) and net.output_map is not None:
                values = values * _floats(net.output_map.scale) + _floats(net.output_map.shift)
        yield as_rows(values, f"the output of layer {number}")


def _floats(numbers: tuple[Any, ...]) -> np.ndarray:
    return nearest_floats(np.array(numbers, dtype=object))
