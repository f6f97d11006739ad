"""Exact feasibility of a linear system, for the nodes on which floats fail."""

from collections.abc import Generator

import numpy as np
from flint import fmpq

_ENTRY_COST = 2000  # operations to update one rational of the table


def solve(matrix: np.ndarray, target: np.ndarray) -> Generator[float, None, tuple[bool, np.ndarray]]:
    """(True, v) with v >= 0 and matrix v = target, or (False, y) with y matrix <= 0 < y . target.

    Phase one of the simplex method with Bland's rule, from integers to `fmpq`. It yields its work.
    """
    rows, columns = matrix.shape
    flips = np.array([-1 if entry < 0 else 1 for entry in target], dtype=object)
    table = np.column_stack([matrix * flips[:, None], np.eye(rows, dtype=object), target * flips])
    table = np.frompyfunc(fmpq, 1, 1)(np.vstack([table, table.sum(axis=0)]))
    basis = list(range(columns, columns + rows))
    while table[-1, -1]:
        entering = next((j for j in range(columns) if table[-1, j] > 0), None)
        if entering is None:
            return False, table[-1, columns:-1] * flips
        column = table[:, entering].copy()
        _, _, row = min((table[i, -1] / column[i], basis[i], i) for i in range(rows) if column[i] > 0)
        used = np.flatnonzero(table[row])
        table[row, used] /= column[row]
        for i in np.flatnonzero(column):
            if i != row:
                table[i, used] -= table[row, used] * column[i]
                yield _ENTRY_COST * len(used)
        basis[row] = entering
    point = np.full(columns + rows, fmpq(0))
    point[basis] = table[:-1, -1]
    return True, point[:columns]
