"""Small parts of a layer's matrix [W | b], so that a large sparse layer is never written out.

Rows are units, columns are sources, and the column `fan_in` holds the biases.
"""

from typing import Any

import numpy as np

from exactfd.core.layer import DenseLayer, Layer, SparseLayer


def entries_of(layer: SparseLayer, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The entries of these units, and for each the place of its unit in `rows`."""
    lengths = layer.starts[rows + 1] - layer.starts[rows]
    places = np.repeat(np.arange(len(rows)), lengths)
    shifts = layer.starts[rows] - (np.cumsum(lengths) - lengths)
    return np.arange(len(places)) + shifts[places], places


def sources_of(layer: Layer, rows: np.ndarray) -> np.ndarray:
    """The units of the layer before on which these have an entry that is not 0, in order."""
    if isinstance(layer, DenseLayer):
        return np.flatnonzero(layer.magnitudes[rows, :-1].any(axis=0))
    entries, _ = entries_of(layer, rows)
    entries = entries[layer.values[layer.terms[entries]] != 0]
    sources = np.unique(layer.sources[entries]).astype(np.int64)
    return sources[sources < layer.fan_in]


def readers_of(layer: Layer, columns: np.ndarray) -> np.ndarray:
    """The units that have an entry that is not 0 on one of these sources, in order."""
    chosen = np.zeros(layer.fan_in + 1)
    chosen[columns] = 1
    with np.errstate(all="ignore"):
        return np.flatnonzero(np.nan_to_num(layer.magnitudes @ chosen, nan=1.0))


def integer_block(layer: Layer, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The numerators of distinct rows and columns, with the entries on one source summed."""
    if isinstance(layer, DenseLayer):
        return layer.integers[0][rows][:, columns]
    place_of = np.full(layer.fan_in + 1, -1)
    place_of[columns] = np.arange(len(columns))
    entries, row_places = entries_of(layer, rows)
    column_places = place_of[layer.sources[entries]]
    kept = column_places >= 0
    numerators = layer.integer_values[0][layer.terms[entries[kept]]]
    block = np.zeros((len(rows), len(columns)), object)
    np.add.at(block, (row_places[kept], column_places[kept]), numerators)
    return block


def take(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A block of a numpy or scipy matrix, as a numpy array."""
    block = matrix[rows][:, columns]
    return block if isinstance(block, np.ndarray) else block.toarray()
