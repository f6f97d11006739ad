"""A region as an intersection of half-spaces, in Python integers."""

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.passes import exact
from exactfd.geometry.maxima import margins


def frozen_forms(net: Circuit, on: np.ndarray) -> np.ndarray:
    """A row [a | b] for each gate: its pre-activation with the gates frozen, times one positive number."""
    basis = np.identity(net.inputs + 1, object)
    layers = list(zip(net.layers, exact.forward(net, basis, on), strict=True))
    common = layers[-1][1][-1, -1]
    return np.vstack([z[:, : layer.gates].T * (common // z[-1, -1]) for layer, z in layers])


def inequalities(net: Circuit, pattern: np.ndarray) -> np.ndarray:
    """For each gate, a row [a | b] such that a x + b is positive on the region, unless the row is all 0."""
    return margins(net, pattern > 0, frozen_forms(net, pattern > 0))
