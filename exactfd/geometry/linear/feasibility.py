"""Whether some open half-spaces have a common point in a box. HiGHS guesses, and each answer is proved.

The program raises a margin s that every row must keep. Its solution is a point to verify; or its multipliers
y weigh the rows into a sum that is nowhere positive on the box, as in Farkas's lemma. If floats cannot vouch
for them they are solved for exactly, from the solver's basis. The last resort is the exact simplex method.
"""

import highspy
import numpy as np
from flint import fmpz_mat

from exactfd.core.budget import Budget
from exactfd.core.numbers import TINY
from exactfd.geometry.integers import python_integers
from exactfd.geometry.linear.simplex import exact_point
from exactfd.geometry.linear.standard import HalfSpaces, negative_on_box, sum_error

_ENOUGH_MARGIN = 2.0**-12  # the solver may stop here, which is well clear of its tolerances
_LARGEST_ENTRY = 1e15  # HiGHS refuses more
_DUAL = 1  # HiGHS's numbers for its two simplex methods
_PRIMAL = 4
_PIVOTS_PER_LINE = 4  # for each row and column; a run that needs more has stalled
_SECONDS_AT_ONCE = 1.0  # that the solver runs between two looks at the budget
_CALL_WORK = 3e5  # operations, for a small program
_ENTRY_WORK = 200  # and for each entry of its matrix
_SOLVE_WORK = 30  # for each cube of the size of an exact linear system
_OPTIONS = {
    "output_flag": False,
    "presolve": "off",  # it would discard the basis
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "simplex_scale_strategy": 0,  # the rows and the box are scaled already
    "simplex_dual_edge_weight_strategy": 1,
    "threads": 1,
}


class Feasibility:
    """Half-spaces that can be turned round or left out, in a box whose ends are 0, 1, -1 or infinite.

    Between changes the solver keeps its basis. It sees only the inputs in `columns`, with the others at 0.
    """

    def __init__(self, low: np.ndarray, high: np.ndarray, budget: Budget) -> None:
        self.low = low.copy()
        self.high = high.copy()
        self._budget = budget
        self._highs = highspy.Highs()
        for option, value in _OPTIONS.items():
            self._highs.setOptionValue(option, value)

    def load(self, half_spaces: HalfSpaces, columns: np.ndarray | None = None) -> None:
        self._rows = half_spaces
        self._sides = np.ones(len(half_spaces.floats), int)
        self._columns = np.arange(len(self.low)) if columns is None else columns
        self._loaded = False

    def set_side(self, row: int, side: int) -> None:
        """Ask for a row to be positive (1) or negative (-1), or leave it out (0)."""
        self._sides[row] = side
        if self._loaded:
            self._pass_side(row)

    def set_ends(self, j: int, low: float, high: float) -> None:
        self.low[j] = low
        self.high[j] = high
        if self._loaded:
            self._highs.changeColBounds(int(np.searchsorted(self._columns, j)), low, high)

    def point(self) -> np.ndarray | None:
        """An exact array in the closed box at which each row has its side, or None if there is none."""
        used = np.flatnonzero(self._sides)
        if self._solve():
            solution = self._highs.getSolution()
            *values, margin = solution.col_value
            if margin > 0:
                point = self.verified(np.array(values))
                if point is not None:
                    return point
            multipliers = np.abs(solution.row_dual) * self._sides
            if _sum_is_negative(multipliers, self._rows.floats, self.low, self.high) or self._basis_refutes():
                return None
            support = np.flatnonzero(multipliers)
            if 0 < len(support) < len(used) and self._exact_point(support) is None:
                return None
        return self._exact_point(used) if len(used) else np.clip(0.0, self.low, self.high)

    def verified(self, values: np.ndarray) -> np.ndarray | None:
        """The point with these floats in `columns`, brought into the box, if each row has its side there."""
        point = np.zeros(len(self.low))
        point[self._columns] = np.where(np.abs(values) > TINY, values, 0)  # no subnormal is exact
        point = np.clip(point, self.low, self.high)
        is_right = (self._rows.signs_at(point) == self._sides) | (self._sides == 0)
        return point if is_right.all() else None

    def _exact_point(self, rows: np.ndarray) -> np.ndarray | None:
        integers = self._rows.take(rows, self._sides[rows]).integers
        return exact_point(integers, self.low, self.high, self._budget)

    def _solve(self) -> bool:
        """Whether the solver found what it takes for the optimum. It can stall, and then starts afresh."""
        # From the basis of a program with another row turned round, the dual method mostly stalls.
        methods = (_PRIMAL, _DUAL) if self._loaded else (_DUAL, _PRIMAL)
        if not (self._loaded or self._pass_program()):
            return False
        self._budget.spend(_CALL_WORK + self._rows.floats.size * _ENTRY_WORK)
        for method in methods:
            self._highs.setOptionValue("simplex_strategy", method)
            if self._run():
                return True
            self._highs.clearSolver()
        return False

    def _run(self) -> bool:
        highs = self._highs
        pivots = _PIVOTS_PER_LINE * sum(self._rows.floats.shape)
        status = highspy.HighsModelStatus.kTimeLimit
        while status == highspy.HighsModelStatus.kTimeLimit and pivots > 0:
            self._budget.check()
            highs.setOptionValue("time_limit", highs.getRunTime() + _SECONDS_AT_ONCE)
            highs.setOptionValue("simplex_iteration_limit", pivots)
            if highs.run() == highspy.HighsStatus.kError:
                highs.setOptionValue("threads", 0)  # the process's first use of HiGHS fixes their number
                highs.run()
            status = highs.getModelStatus()
            pivots -= max(highs.getInfoValue("simplex_iteration_count")[1], 1)
        return status == highspy.HighsModelStatus.kOptimal

    def _pass_program(self) -> bool:
        floats = self._rows.floats
        if not np.abs(floats).max(initial=0) < _LARGEST_ENTRY:
            return False
        matrix = np.column_stack([floats[:, self._columns], -np.ones(len(floats))])
        rows, columns = np.nonzero(matrix)
        costs = np.append(np.zeros(len(self._columns)), -1)
        low = np.append(self.low[self._columns], -np.inf)
        high = np.append(self.high[self._columns], _ENOUGH_MARGIN)
        starts = np.searchsorted(rows, np.arange(len(matrix)))
        self._highs.clearModel()
        self._highs.addCols(len(costs), costs, low, high, 0, [], [], [])
        ceilings = np.full(len(matrix), np.inf)
        self._highs.addRows(
            len(matrix), -floats[:, -1], ceilings, len(rows), starts, columns, matrix[rows, columns]
        )
        for row in np.flatnonzero(self._sides != 1).tolist():
            self._pass_side(row)
        self._loaded = True
        return True

    def _pass_side(self, row: int) -> None:
        side = self._sides[row]
        level = -self._rows.floats[row, -1]
        self._highs.changeRowBounds(row, level if side > 0 else -np.inf, level if side < 0 else np.inf)
        if side:
            self._highs.changeCoeff(row, len(self._columns), -side)

    def _basis_refutes(self) -> bool:
        """Whether the exact multipliers that cancel the basic inputs prove that there is no point."""
        basis = self._highs.getBasis()
        basic = highspy.HighsBasisStatus.kBasic
        columns = self._columns[[status == basic for status in basis.col_status[:-1]]]
        rows = np.flatnonzero([status != basic for status in basis.row_status])
        if len(rows) != len(columns) + 1 or not self._sides[rows].all():
            return False
        self._budget.spend(_SOLVE_WORK * len(rows) ** 3)
        integers = self._rows.take(rows, self._sides[rows]).integers
        system = fmpz_mat([*integers[:, columns].T.tolist(), [1] * len(rows)])  # their sum is 1
        try:
            multipliers, _ = system.solve(fmpz_mat([[0]] * len(columns) + [[1]])).numer_denom()
        except ZeroDivisionError:
            return False
        if min(multipliers.entries()) < 0:
            return False
        total = python_integers(multipliers.transpose() * fmpz_mat(integers.tolist()))[0]
        ends = np.where(total[:-1] > 0, self.high, np.where(total[:-1] < 0, self.low, 0))
        return bool(np.isfinite(ends).all() and total[:-1] @ ends.astype(int).astype(object) + total[-1] <= 0)


def _sum_is_negative(multipliers: np.ndarray, floats: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether a sum of rounded rows is certainly negative all over the box."""
    with np.errstate(all="ignore"):
        sizes = np.abs(multipliers)
        total = multipliers @ floats
        errors = sizes @ np.abs(floats) * sum_error(len(floats))
        errors += TINY * (1 + sizes.sum()) * (floats[multipliers != 0] != 0).any(axis=0)
    return bool(negative_on_box(total, errors, low, high))
