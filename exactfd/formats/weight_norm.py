"""Weight normalisation: g v / |v|, after Salimans and Kingma, "Weight Normalization".

Where no g is 0, its derivative is onto, so the weights that it gives may stand for g and v.
"""

from typing import Any

import numpy as np

from exactfd.core.numbers import exact_array, fractions, nearest_floats
from exactfd.formats.guards import unsupported

WEIGHT_NORM_NOTE = "Normalised weights are counted as plain ones, which have the same dimension."


def normalised(direction: Any, length: Any, place: str) -> np.ndarray:
    """The norms are taken along the axes on which `length` has one entry.

    Only the factor g / |v| is rounded. Rounding each product would part neurons that are parallel.
    """
    v = exact_array(direction, place)
    g = nearest_floats(exact_array(length, place))
    g = g.reshape(g.shape or (1,) * v.ndim)
    if g.ndim != v.ndim or any(own not in (1, size) for own, size in zip(g.shape, v.shape, strict=True)):
        raise unsupported(place, "it is parametrised by two tensors, and not as weight normalisation does it")
    axes = tuple(axis for axis in range(v.ndim) if g.shape[axis] == 1)
    norms = np.sqrt(np.square(nearest_floats(v)).sum(axes, keepdims=True))
    if not (g.all() and norms.all()):
        raise unsupported(place, "it is normalised, and a length or a direction is 0")
    if direction.itemsize <= 4 and v.dtype == float:
        return v * (g / norms).astype(np.float32)  # two float32 numbers have an exact product in float64
    return fractions(v) * fractions(g / norms)
