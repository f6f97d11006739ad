"""Nearest neighbours where no matrix product can filter: Manhattan distances, and distances given."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.intrinsic.cloud import Cloud, blocks
from exactfd.intrinsic.neighbours.shortlist import Block, ranked

_DISTANCES = 1 << 21  # held at once
_TREE_MARGIN = 7  # scipy's tree wins under this metric from about 2^(columns + 7) points
_BAND = 32  # queries that stay in the cache while the data streams past


def manhattan(reference: Cloud, queries: Cloud, keep: int, budget: Budget) -> Iterator[Block]:
    """As `nearest`, under the sum of absolute differences."""
    if reference.data.shape[1] + _TREE_MARGIN <= math.log2(len(reference)):
        return _by_tree(reference, queries, keep)

    def distances(part: slice) -> np.ndarray:
        return _absolute_sums(
            queries.data[queries.rows[part]].astype(np.float64), reference.data, reference.rows
        )

    return _smallest(distances, reference, queries, keep)


def precomputed(reference: Cloud, queries: Cloud, keep: int, budget: Budget) -> Iterator[Block]:
    """As `nearest`, where a query's row holds its distances to the rows of the data."""
    zero = reference.data.diagonal().max()

    def distances(part: slice) -> np.ndarray:
        given = queries.data[np.ix_(queries.rows[part], reference.rows)].astype(np.float64)
        return np.where(given > zero, given, 0)

    return _smallest(distances, reference, queries, keep)


def _smallest(
    distances: Callable[[slice], np.ndarray], reference: Cloud, queries: Cloud, keep: int
) -> Iterator[Block]:
    for part in blocks(len(queries), len(reference), _DISTANCES):
        all_distances = distances(part)
        nearest = np.argpartition(all_distances, keep - 1, axis=1)[:, :keep]
        least = np.take_along_axis(all_distances, nearest, axis=1)
        least, rows = ranked(least, reference.rows[nearest], keep)
        yield np.arange(part.start, part.stop), least**2, rows


def _by_tree(reference: Cloud, queries: Cloud, keep: int) -> Iterator[Block]:
    from scipy.spatial import KDTree

    tree = KDTree(reference.data[reference.rows])
    for part in blocks(len(queries), keep, _DISTANCES):
        least, nearest = tree.query(queries.data[queries.rows[part]], keep, p=1)
        yield np.arange(part.start, part.stop), least**2, reference.rows[nearest]


@jit(fastmath={"reassoc", "contract"})
def _absolute_sums(points: np.ndarray, data: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sums = np.empty((len(points), len(rows)))
    other = np.empty(data.shape[1])
    for start in range(0, len(points), _BAND):
        for j in range(len(rows)):
            row = np.uint64(rows[j])
            for c in range(len(other)):
                other[c] = data[row, c]
            for i in range(np.uint64(start), np.uint64(min(start + _BAND, len(points)))):
                total = 0.0
                for c in range(len(other)):
                    total += abs(points[i, c] - other[c])
                sums[i, j] = total
    return sums
