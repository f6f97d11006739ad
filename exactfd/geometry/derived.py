"""Circuits made from a network's layers and fixed ones, for questions about its geometry alone."""

from collections.abc import Sequence

import numpy as np

from exactfd.core.circuit import Circuit, Tournaments
from exactfd.core.layer import FIXED, Layer, SparseLayer
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import exact_array


def fixed_layer(fan_in: int, gates: int, sources: np.ndarray, values: np.ndarray) -> SparseLayer:
    """Unit u is the sum of values[u] times sources[u], where source `fan_in` is the constant."""
    values = exact_array(values, "a fixed layer")
    used = values != 0
    count = int(used.sum())
    return SparseLayer(
        fan_in,
        gates,
        starts=np.append(0, np.cumsum(used.sum(axis=1))),
        sources=np.broadcast_to(sources, used.shape)[used].astype(np.int32),
        terms=np.arange(count, dtype=np.int32),
        coefficients=values[used],
        parameters=np.full(count, FIXED),
        values=values[used],
    )


def scaling_layer(fixed: Normalisation) -> SparseLayer:
    count = len(fixed.scale)
    sources = np.column_stack([np.arange(count), np.full(count, count)])
    return fixed_layer(count, 0, sources, np.array([fixed.scale, fixed.shift]).T)


def geometric_circuit(layers: Sequence[Layer], tournaments: Tournaments | None) -> Circuit:
    """A circuit that counts no parameters, and so serves for no Jacobian."""
    return Circuit(layers, np.zeros(0), [0] * (len(layers) + 1), tournaments=tournaments)


def with_layers(net: Circuit, before: Sequence[Layer], after: Sequence[Layer] = ()) -> Circuit:
    """The network between other layers. Those after it have no gates."""
    tournaments = net.tournaments
    if tournaments is not None:
        extra = sum(layer.gates for layer in before)
        parents = np.where(tournaments.parents < 0, -1, tournaments.parents + extra)
        tournaments = Tournaments(
            np.append(np.full(extra, -1), parents), np.append(np.zeros(extra, bool), tournaments.sides)
        )
    return geometric_circuit([*before, *net.layers, *after], tournaments)
