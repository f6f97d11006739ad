"""The simplex method with bounded variables, in rationals."""

from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.box import Box, Side

_NOT_NEGATIVE = Side(fmpq(0), None)


def where_positive(form: np.ndarray, walls: list[np.ndarray], box: Box, start: np.ndarray) -> Any:
    """A point of the box at which a form is positive and no wall is negative, or None if there is none.

    Forms are integers on (x, 1). `start` is a point of the box at which no wall is negative.
    """
    tableau = _Tableau(np.array([*walls, form]), box, start)
    while tableau.objective <= 0:
        if not tableau.improve():
            return None
    return tableau.values[: len(start)]


class _Tableau:
    """The variables are the inputs, the walls' values and the objective, which is basic and comes last.

    Row i of `rates` holds the derivatives of the variable basic[i] by the variables `free`.
    """

    def __init__(self, forms: np.ndarray, box: Box, start: np.ndarray) -> None:
        self.rates = forms[:, :-1] * fmpq(1)
        self.values = np.concatenate([start, self.rates.dot(start) + forms[:, -1]])
        self.ranges = [*box.sides, *[_NOT_NEGATIVE] * (len(forms) - 1), Side()]
        self.free = list(range(len(start)))
        self.basic = list(range(len(start), len(self.values)))
        self.stalled = False

    @property
    def objective(self) -> fmpq:
        return self.values[-1]

    def improve(self) -> bool:
        """Move variables that raise the objective, up to the next pivot. Returns whether there was any."""
        gains = self.rates[-1]
        columns = [j for j, gain in enumerate(gains) if gain and self._room(self.free[j], gain) != 0]
        # After a step of length 0, Bland's rule keeps the method from cycling.
        if self.stalled:
            columns = sorted(columns, key=self.free.__getitem__)[:1]
        else:
            columns.sort(key=lambda j: -abs(gains[j]))
        for column in columns:
            pivoted = self._move(column, 1 if gains[column] > 0 else -1)
            if pivoted or self.objective > 0:
                break
        return bool(columns)

    def _room(self, variable: int, rate: Any) -> Any:
        """For how long a variable can change at this rate, or None if it can for ever."""
        end = self.ranges[variable].high if rate > 0 else self.ranges[variable].low
        return None if end is None else (end - self.values[variable]) / rate

    def _move(self, column: int, sign: int) -> bool:
        """Until some variable meets an end. Returns whether that was a basic one, which then becomes free."""
        entering = self.free[column]
        rates = dict(zip(self.basic, sign * self.rates[:, column], strict=True)) | {entering: sign}
        rooms = [(self._room(variable, rate), variable) for variable, rate in rates.items() if rate]
        enough = (1 - self.objective) / abs(self.rates[-1, column])
        length, stopper = min((room for room in rooms if room[0] is not None), default=(enough, entering))
        for variable, rate in rates.items():
            self.values[variable] += length * rate
        self.stalled = length == 0
        if stopper != entering:
            self._pivot(self.basic.index(stopper), column)
        return stopper != entering

    def _pivot(self, row: int, column: int) -> None:
        pivot = self.rates[row, column]
        solved = -self.rates[row] / pivot
        solved[column] = 1 / pivot
        factors = self.rates[:, column].copy()
        self.rates[:, column] = fmpq(0)
        self.rates += np.outer(factors, solved)
        self.rates[row] = solved
        self.basic[row], self.free[column] = self.free[column], self.basic[row]
