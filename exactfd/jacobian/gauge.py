"""Fixing the scale of each hidden neuron, by holding one of its parameters still."""

from itertools import pairwise

import numpy as np

from exactfd.core.algebra.modular import u64
from exactfd.core.passes.modular import Frozen
from exactfd.jacobian.parameters import columns_by_layer


def choose_gauge(frozen: Frozen, gates: np.ndarray, used: np.ndarray | None = None) -> np.ndarray:
    """For each hidden neuron that has one, a `used` parameter of its own that is not 0: scaling clears it.

    By default a parameter is used if both its ends are on in one of the patterns. Kernel vectors stay short
    if they have no need of it, so it is the weight from the least settled source.
    """
    net, gates = frozen.net, gates.astype(np.float32)
    chosen, sources = [np.zeros(0, np.int64)], np.ones((len(gates), 1), np.float32)
    for depth, (layer, columns) in enumerate(zip(net.layers[:-1], columns_by_layer(net), strict=False)):
        own = (
            gates[:, slice(*net.gate_offsets[depth : depth + 2])]
            if layer.relu
            else np.ones_like(sources[:, :1])
        )
        together = np.tile(own.sum(axis=0)[:, None], (1 if layer.relu else layer.width, layer.block))
        apart = np.zeros_like(together)
        together[:, : layer.fan_in], apart[:, : layer.fan_in] = own.T @ sources, own.T @ (1 - sources)
        score = (1 + np.minimum(together, apart)) * (frozen.theta[columns] != 0)
        score *= together > 0 if used is None else np.isin(columns, used)
        chosen.append(columns[np.arange(layer.width), score.argmax(axis=1)][score.any(axis=1)])
        sources = own
    return np.concatenate(chosen)


def fix_gauge(frozen: Frozen, gauge: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """A vector of residues, plus the scalings that make it 0 on `gauge`."""
    p, theta, vector = frozen.p, frozen.theta.astype(u64), vector.astype(u64)
    layers = columns_by_layer(frozen.net)
    for own, above in pairwise(layers):
        for u, j in np.argwhere(np.isin(own, gauge)).tolist():
            scale = int(vector[own[u, j]]) * pow(int(theta[own[u, j]]), -1, p) % p
            for columns, factor in ((own[u], p - scale), (above[:, u], scale)):
                vector[columns] = (vector[columns] + u64(factor) * theta[columns]) % u64(p)
    return vector
