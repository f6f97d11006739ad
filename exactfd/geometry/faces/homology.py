"""The Betti numbers of a complex of convex cells, modulo 2."""

import numpy as np

from exactfd.core.budget import Budget
from exactfd.geometry.faces.complex import FaceComplex

_COLUMNS_AT_ONCE = 256  # between two looks at the budget
_COLUMN_WORK = 2000  # operations


def betti_numbers(faces: FaceComplex, count: int, budget: Budget) -> list[int]:
    """b_0 to b_(count - 1), in ordinary homology.

    Every face has a vertex, so the complex retracts onto its bounded faces. The boundary matrices of those
    are reduced from the top down, as in Chen and Kerber, "Persistent Homology Computation with a Twist".
    """
    betti = []
    pivots: list[int] = []  # of the dimension above; their own columns would reduce to 0
    for dimension in reversed(range(count + 1)):
        own = faces.bounded & (faces.dimensions == dimension)
        own[pivots] = False
        columns = np.flatnonzero(own)
        pivots = _pivots(*faces.facets_of(columns), budget)
        betti.append(len(columns) - len(pivots))
    return betti[::-1][:count]


def _pivots(columns: np.ndarray, rows: np.ndarray, budget: Budget) -> list[int]:
    """The last row of each column that is left by Gaussian elimination. The entries come sorted by column."""
    ends = (np.flatnonzero(np.diff(columns, append=-1)) + 1).tolist()
    entries = rows.tolist()
    reduced: dict[int, set[int]] = {}
    start = 0
    for number, end in enumerate(ends):
        if number % _COLUMNS_AT_ONCE == 0:
            budget.spend(_COLUMNS_AT_ONCE * _COLUMN_WORK)
        column = set(entries[start:end])
        start = end
        while column and (pivot := max(column)) in reduced:
            column ^= reduced[pivot]
        if column:
            reduced[pivot] = column
    return list(reduced)
