"""The coordinates in which float32 filters see the data, and the float64 distance that decides."""

from typing import NamedTuple

import numpy as np

from exactfd.core.jit import jit
from exactfd.intrinsic.cloud import Cloud

UNDERFLOW = 2.0**-100  # more than float32 can lose to underflow in a squared distance, in a frame's unit
_LEAST_EXPONENT = -400  # so that the unit can be squared


class Frame(NamedTuple):
    """A filter sees (x[columns] - centre) * unit, which lies in [-1, 1]. The other columns are constant."""

    columns: np.ndarray
    centre: np.ndarray
    unit: float


def frame_of(reference: Cloud, queries: Cloud) -> Frame:
    # A few rows are gathered; many are covered by their whole matrix, which needs no copy.
    covers = (c.data[c.rows] if 8 * len(c) < len(c.data) else c.data for c in (reference, queries))
    arrays = list({id(array): array for array in covers}.values())
    low = np.min([array.min(axis=0) for array in arrays], axis=0).astype(np.float64)
    high = np.max([array.max(axis=0) for array in arrays], axis=0).astype(np.float64)
    columns = np.flatnonzero(low < high)
    spread = reference.data[reference.rows[:: 1 + len(reference) // 64]][:, columns]
    centre = np.median(spread.astype(np.float64), axis=0)  # an outlier would drag the mean from the rest
    exponent = max(int(np.frexp((high - low).max())[1]), _LEAST_EXPONENT)
    return Frame(columns.astype(np.uint32), centre, 2.0**-exponent)


@jit(fastmath={"reassoc", "contract"})
def squared_distance(data: np.ndarray, row: int, other: np.ndarray, other_row: int) -> float:
    """A sum of squared differences in float64, in which nothing cancels."""
    i = np.uint64(row)
    j = np.uint64(other_row)
    total = 0.0
    for c in range(data.shape[1]):
        total += (np.float64(data[i, c]) - np.float64(other[j, c])) ** 2
    return total
