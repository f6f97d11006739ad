"""Passes in float64, with a rigorous bound on the error where it is asked for. Arrays have a row a point."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.layer import FIXED, DenseLayer, Layer, SparseLayer
from exactfd.core.numbers import TINY, nearest_floats

ROUNDOFF = 2.0**-52  # twice the unit roundoff, which leaves room for the rounding of a bound itself
_SPARE_TERMS = 4  # roundings besides those of the sum: of the point, of a weight, and of the bound


class Activations(NamedTuple):
    """Of one layer: the pre-activations z, the values h, and a bound on the error of z, if asked for.

    The bound is 0 just where z is 0 because all that feeds it is. It is infinite or NaN after an overflow.
    """

    z: np.ndarray
    h: np.ndarray
    error: np.ndarray | None


def forward(
    circuit: Circuit, points: np.ndarray, gates: np.ndarray | None = None, bound_errors: bool = False
) -> Iterator[Activations]:
    """Layer by layer, at an exact array of points in inner coordinates.

    >>> circuit = Circuit([DenseLayer.of([[1], [-1]], [0, 0], relu=True)])
    >>> next(forward(circuit, np.array([[2.0]]))).h.tolist()
    [[2.0, 0.0]]
    """
    h = nearest_floats(points)
    h_error = TINY * (points != 0) if bound_errors else None
    for depth, layer in enumerate(circuit.layers):
        with np.errstate(all="ignore"):
            z = apply(layer.operator, h)
            z_error = None if h_error is None else _error(layer, h, h_error, z)
            own = z[:, : layer.gates]
            off = own <= 0 if gates is None else ~gates[..., circuit.gates_of(depth)]
            h = z.copy() if layer.gates else z
            np.copyto(h[:, : layer.gates], 0, where=off)
            if z_error is not None:
                surely_off = own < -z_error[:, : layer.gates] if gates is None else off
                h_error = z_error.copy()
                np.copyto(h_error[:, : layer.gates], 0, where=surely_off)
        yield Activations(z, h, z_error)


def outputs(circuit: Circuit, points: np.ndarray) -> np.ndarray:
    """The last layer's values."""
    for activations in forward(circuit, points):
        h = activations.h
    return h


def backward(
    circuit: Circuit, gates: np.ndarray, top: np.ndarray, depth: int | None = None
) -> Iterator[np.ndarray]:
    """The derivatives of top . h, where h are the values of layer `depth`, by default the last.

    They are by the pre-activations of that layer, then of each earlier one, and last by the inputs.
    """
    g = np.array(top, float)
    for below in range(len(circuit.layers) - 1 if depth is None else depth, -1, -1):
        layer = circuit.layers[below]
        np.copyto(g[:, : layer.gates], 0, where=~gates[..., circuit.gates_of(below)])
        yield g
        with np.errstate(all="ignore"):
            g = (g @ layer.operator)[:, :-1]
    yield g


def gradients(circuit: Circuit, points: np.ndarray, top: np.ndarray) -> np.ndarray:
    """For each point, the gradient of its row of top . outputs by the parameters. A gate at 0 is off."""
    passed = list(forward(circuit, points))
    gates = pattern(circuit, passed)
    sources = [nearest_floats(points), *(activations.h for activations in passed)]
    rows = np.zeros((len(points), circuit.parameters))
    depths = reversed(range(len(circuit.layers)))
    for depth, g in zip(depths, backward(circuit, gates, top), strict=False):
        layer = circuit.layers[depth]
        h = np.column_stack([sources[depth], np.ones(len(points))])
        if isinstance(layer, DenseLayer):
            own = slice(*circuit.parameter_offsets[depth : depth + 2])
            rows[:, own] = (g[:, :, None] * h[:, None, : layer.block]).reshape(len(points), -1)
        else:
            _add_sparse_gradients(rows, layer, h, g)
    return rows


def pattern(circuit: Circuit, passed: Sequence[Activations]) -> np.ndarray:
    """Which gates seem to be on, from a whole forward pass."""
    pairs = zip(circuit.layers, passed, strict=True)
    return np.hstack([activations.z[:, : layer.gates] > 0 for layer, activations in pairs])


def apply(operator: Any, h: np.ndarray, t: float = 1.0) -> np.ndarray:
    """A dense or sparse [W | b] times each row (h, t)."""
    if isinstance(operator, np.ndarray):
        return h @ operator[:, :-1].T + t * operator[:, -1]
    columns = np.empty((h.shape[1] + 1, len(h)))
    columns[:-1] = h.T
    columns[-1] = t
    return (operator @ columns).T


def _error(layer: Layer, h: np.ndarray, h_error: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Higham's bound for a sum in any order, plus what the error of h can do."""
    slack = (layer.longest_row + _SPARE_TERMS) * ROUNDOFF
    error = apply(layer.magnitudes, h_error + slack * np.abs(h), slack) * (1 + slack)
    error += TINY * (error > 0)
    error[~np.isfinite(z)] = np.inf
    return error


def _add_sparse_gradients(rows: np.ndarray, layer: SparseLayer, h: np.ndarray, g: np.ndarray) -> None:
    entries = np.flatnonzero((layer.parameters != FIXED)[layer.terms])
    sources = layer.sources[entries]
    targets = layer.targets[entries]
    parameters = layer.parameters[layer.terms[entries]]
    coefficients = nearest_floats(layer.coefficients)[layer.terms[entries]]
    for row, own_h, own_g in zip(rows, h, g, strict=True):
        row += np.bincount(parameters, coefficients * own_h[sources] * own_g[targets], len(row))
