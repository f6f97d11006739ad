"""Circuits made from a network's layers and fixed ones, for questions about its geometry alone."""

from collections.abc import Sequence

import numpy as np

from exactfd.core.circuit import Circuit, Tournaments
from exactfd.core.layer import FIXED, Layer, SparseLayer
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


def frozen_circuit(net: Circuit, layers: Sequence[Layer], gates_in_front: int = 0) -> Circuit:
    """A circuit of layers that hold the network's gates, in order, perhaps with others before and after.

    It has no parameters, so it serves for no Jacobian.
    """
    tournaments = net.tournaments
    if tournaments is not None:
        padding = gates_in_front, sum(layer.gates for layer in layers) - net.gates - gates_in_front
        parents = np.where(tournaments.parents >= 0, tournaments.parents + gates_in_front, -1)
        tournaments = Tournaments(
            np.pad(parents, padding, constant_values=-1), np.pad(tournaments.sides, padding)
        )
    return Circuit(layers, np.zeros(0), [0] * (len(layers) + 1), tournaments=tournaments)
