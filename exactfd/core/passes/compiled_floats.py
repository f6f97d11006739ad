"""The float passes one layer and one point at a time, for compiled searches. They bound no error.

Weights are stored by source, so that a source which is 0 costs nothing. The loops make no arrays, and so
need not count references (`_nrt=False`), which on small layers would take most of the time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from exactfd.core.jit import jit
from exactfd.core.passes.compiled import DENSE

# The columns of a layout, which has a row for each layer. In an array of values the inputs come first and
# then each layer's units: the layer's sources begin at SOURCE, and its units at UNIT. Its weights begin at
# WEIGHT, and its columns at COLUMN in `BySource.starts` unless that is DENSE.
SOURCE, UNIT, WIDTH, GATE, GATES, WEIGHT, COLUMN = range(7)


class BySource(NamedTuple):
    """Layers of floats, laid end to end. A sparse layer's `starts` and `targets` are compressed columns."""

    layout: np.ndarray
    weights: np.ndarray
    biases: np.ndarray  # lined up with the values
    starts: np.ndarray
    targets: np.ndarray


def by_source(matrices: Sequence[Any], biases: Sequence[np.ndarray], gates: Sequence[int]) -> BySource:
    """From each layer's W, as a numpy or scipy array, its b, and its number of gates."""
    layout = []
    weights = []
    starts = [np.zeros(0, np.int64)]
    targets = [np.zeros(0, np.uint32)]
    source = gate = weight = column = entry = 0
    for matrix, gated in zip(matrices, gates, strict=True):
        width, fan_in = matrix.shape
        if isinstance(matrix, np.ndarray):
            layout.append((source, source + fan_in, width, gate, gated, weight, DENSE))
            weights.append(matrix.T.ravel())
        else:
            layout.append((source, source + fan_in, width, gate, gated, weight, column))
            columns = matrix.tocsc()
            weights.append(columns.data)
            starts.append(entry + columns.indptr.astype(np.int64))
            targets.append(columns.indices.astype(np.uint32))
            column += fan_in + 1
            entry += len(columns.data)
        source += fan_in
        gate += gated
        weight += len(weights[-1])
    return BySource(
        np.array(layout, np.int64),
        np.concatenate(weights),
        np.concatenate([np.zeros(matrices[0].shape[1]), *biases]),
        np.concatenate(starts),
        np.concatenate(targets),
    )


@jit(_nrt=False, fastmath={"contract"})
def push(layers: BySource, depth: int, h: np.ndarray, t: float) -> None:
    """Overwrite a layer's units in h with W h + t b."""
    source, unit, width, _, _, weight, column = layers.layout[depth]
    z = h[unit : unit + width]
    for j in range(width):
        z[j] = t * layers.biases[unit + j]
    for k in range(unit - source):
        value = h[source + k]
        if value == 0:
            continue
        if column == DENSE:
            weights = layers.weights[weight + k * width :]
            for j in range(width):
                z[j] += value * weights[j]
        else:
            weights = layers.weights[weight + layers.starts[column + k] - layers.starts[column] :]
            targets = layers.targets[layers.starts[column + k] : layers.starts[column + k + 1]]
            for j in range(len(targets)):
                z[targets[j]] += value * weights[j]


@jit(_nrt=False, fastmath={"reassoc", "contract"})
def pull(layers: BySource, depth: int, g: np.ndarray) -> None:
    """Overwrite a layer's sources in g with the transpose of W times its units."""
    source, unit, width, _, _, weight, column = layers.layout[depth]
    above = g[unit : unit + width]
    for k in range(unit - source):
        total = 0.0
        if column == DENSE:
            weights = layers.weights[weight + k * width :]
            for j in range(width):
                total += above[j] * weights[j]
        else:
            weights = layers.weights[weight + layers.starts[column + k] - layers.starts[column] :]
            targets = layers.targets[layers.starts[column + k] : layers.starts[column + k + 1]]
            for j in range(len(targets)):
                total += above[targets[j]] * weights[j]
        g[source + k] = total


@jit(_nrt=False)
def forward_point(layers: BySource, depths: int, z: np.ndarray, h: np.ndarray) -> None:
    """From the inputs in h, the pre-activations z and the values h of the first so many layers."""
    for depth in range(depths):
        _, unit, width, _, gated, _, _ = layers.layout[depth]
        push(layers, depth, h, 1.0)
        for j in range(width):
            z[unit + j] = h[unit + j]
        for j in range(gated):
            h[unit + j] = max(h[unit + j], 0.0)
