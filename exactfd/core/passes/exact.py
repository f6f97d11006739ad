"""Passes in Python integers.

A point is a row (x t, t) of *homogeneous coordinates*, with t positive, and an affine form is a row with its
constant last. Each layer multiplies them by its denominator, so a result is right up to a positive factor,
which for a point is its new t.
"""

from collections.abc import Iterator

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.layer import DenseLayer, Layer
from exactfd.core.numbers import over_common_denominator

_FLINT_PRODUCTS = 1000  # for a smaller or a thin product, converting for flint costs more than it saves


def homogeneous(points: np.ndarray) -> np.ndarray:
    """An exact array of points as rows (x t, t)."""
    rows = [over_common_denominator(point) for point in points]
    return np.array([[*numerators, t] for numerators, t in rows], dtype=object).reshape(len(points), -1)


def forward(circuit: Circuit, h: np.ndarray, gates: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """The pre-activations (z t, t) of each layer in turn, at rows of homogeneous coordinates."""
    for depth, layer in enumerate(circuit.layers):
        z = apply(layer, h)
        yield z
        h = activate(layer, z, None if gates is None else gates[..., circuit.gates_of(depth)])


def outputs(circuit: Circuit, h: np.ndarray, gates: np.ndarray | None = None) -> np.ndarray:
    """The last layer's values (y t, t)."""
    *_, z = forward(circuit, h, gates)
    last = len(circuit.layers) - 1
    return activate(circuit.layers[last], z, None if gates is None else gates[..., circuit.gates_of(last)])


def backward(circuit: Circuit, gates: np.ndarray, forms: np.ndarray, depth: int) -> Iterator[np.ndarray]:
    """Affine forms in the pre-activations of layer `depth`, rewritten with the gates frozen.

    They come in the pre-activations of each earlier layer in turn, and last in the inputs.
    """
    for below in range(depth - 1, -1, -1):
        forms = pull_back(circuit.layers[below + 1], forms)
        forms = activate(circuit.layers[below], forms, gates[..., circuit.gates_of(below)])
        yield forms
    yield pull_back(circuit.layers[0], forms)


def activate(layer: Layer, z: np.ndarray, on: np.ndarray | None = None) -> np.ndarray:
    """The rows, with 0 at the layer's gates that are off: by default, those where z is negative."""
    h = z.copy()
    own = h[:, : layer.gates]
    own[own < 0 if on is None else np.broadcast_to(~on, own.shape)] = 0
    return h


def denominator(layer: Layer) -> int:
    """The factor by which a layer multiplies what passes through it."""
    return layer.integers[1] if isinstance(layer, DenseLayer) else layer.integer_values[1]


def apply(layer: Layer, h: np.ndarray) -> np.ndarray:
    """One layer's pre-activations."""
    if isinstance(layer, DenseLayer):
        numerators, scale = layer.integers
        z = product(h, numerators.T)
    else:
        values, scale = layer.integer_values
        z = _scattered(h, layer.sources, layer.targets, values, layer.terms, layer.width)
    return np.column_stack([z, h[:, -1] * scale])


def pull_back(layer: Layer, forms: np.ndarray) -> np.ndarray:
    """Affine forms in one layer's pre-activations, as forms in the values of the layer before."""
    if isinstance(layer, DenseLayer):
        numerators, scale = layer.integers
        used = np.flatnonzero((forms[:, :-1] != 0).any(axis=0))
        back = product(forms[:, used], numerators[used])
    else:
        values, scale = layer.integer_values
        back = _scattered(forms, layer.targets, layer.sources, values, layer.terms, layer.fan_in + 1)
    back[:, -1] += forms[:, -1] * scale
    return back


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The product of two matrices of Python integers."""
    if len(a) * min(b.shape) < _FLINT_PRODUCTS or min(len(a), *b.shape) < 3:
        return a @ b if len(b) else np.zeros((len(a), b.shape[1]), object)
    from flint import fmpz_mat

    entries = (fmpz_mat(a.tolist()) * fmpz_mat(b.tolist())).entries()
    return np.array([int(entry) for entry in entries], dtype=object).reshape(len(a), -1)


def _scattered(
    rows: np.ndarray, reads: np.ndarray, writes: np.ndarray, values: np.ndarray, terms: np.ndarray, size: int
) -> np.ndarray:
    """For each row, each entry e adds values[terms[e]] times row[reads[e]] to place writes[e]."""
    sums = np.zeros((len(rows), size), object)
    for row, total in zip(rows, sums, strict=True):
        entries = np.flatnonzero((row != 0)[reads])
        np.add.at(total, writes[entries], row[reads[entries]] * values[terms[entries]])
    return sums
