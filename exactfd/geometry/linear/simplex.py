"""The simplex method in exact numbers, for the few programs that floats leave undecided."""

from fractions import Fraction

import numpy as np
from flint import fmpq

from exactfd.core.budget import Budget

_ENTRY_WORK = 500  # operations, for a product and a sum of rationals


def exact_point(rows: np.ndarray, low: np.ndarray, high: np.ndarray, budget: Budget) -> np.ndarray | None:
    """A point between `low` and `high` at which rows of integers [a | b] are all positive, or None.

    It raises a margin s, with the slacks a u + b - s not negative, by Bland's rule for bounded variables.
    The variables are u, s and the slacks, in that order. The table has the rate of each basic variable, and
    last that of s, by each of the others.
    """
    count = len(low)
    start = np.clip(0, low, high).astype(int).astype(object)
    heights = rows[:, :-1] @ start + rows[:, -1]
    values = [*map(fmpq, start), fmpq(min(heights)), *map(fmpq, heights - min(heights))]
    lows = [*map(_bound, low), None, *[fmpq(0)] * len(rows)]
    highs = [*map(_bound, high), fmpq(1), *[None] * len(rows)]
    table = np.column_stack([rows[:, :-1], np.full(len(rows), -1, object)])
    table = np.frompyfunc(fmpq, 1, 1)(np.vstack([table, np.eye(1, count + 1, count, object)]))
    basic = list(range(count + 1, len(values)))
    others = list(range(count + 1))

    def room(variable: int, rate: fmpq) -> fmpq | None:
        """How long a variable can change at this rate."""
        end = highs[variable] if rate > 0 else lows[variable]
        return None if end is None or not rate else (end - values[variable]) / rate

    while values[count] <= 0:
        budget.spend(_ENTRY_WORK * table.size)
        gains = table[-1]
        useful = [j for j, gain in enumerate(gains) if gain and room(others[j], gain) != 0]
        if not useful:
            return None
        column = min(useful, key=others.__getitem__)
        direction = fmpq(1 if gains[column] > 0 else -1)
        moving = [*basic, others[column]]
        rates = [*(direction * table[:-1, column]), direction]
        limits = [(room(variable, rate), variable) for variable, rate in zip(moving, rates, strict=True)]
        step, blocking = min(limit for limit in limits if limit[0] is not None)
        for variable, rate in zip(moving, rates, strict=True):
            values[variable] += step * rate
        if blocking != others[column]:
            row = basic.index(blocking)
            _pivot(table, row, column)
            basic[row] = others[column]
            others[column] = blocking
    return np.array([Fraction(int(value.p), int(value.q)) for value in values[:count]])


def _bound(end: float) -> fmpq | None:
    return fmpq(int(end)) if np.isfinite(end) else None


def _pivot(table: np.ndarray, row: int, column: int) -> None:
    """Exchange a basic variable for another."""
    pivot = table[row, column]
    solved = -table[row] / pivot
    solved[column] = 1 / pivot
    for i in np.flatnonzero(table[:, column]):
        rate = table[i, column]
        table[i, column] = fmpq(0)
        table[i] += solved * rate
    table[row] = solved
