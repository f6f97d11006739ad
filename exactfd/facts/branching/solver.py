"""HiGHS, run a bounded number of iterations at a time, so that the clock changes none of its answers."""

from collections.abc import Generator
from typing import NamedTuple

import highspy
import numpy as np

_SLICE = 200_000_000  # operations between two looks at the budget
_RUN_COST = 100_000  # operations of a run besides its iterations
_ITERATION_COST = 3000  # operations of an iteration besides those for each entry
_ENTRY_COST = 2  # operations for each entry of the matrix, in an iteration
_START_ITERATIONS = 5  # what starting a run costs
_PATIENCE = 50  # iterations for each row and column, after which the solver is taken to be cycling
_OPTIONS = {
    "output_flag": False,
    "presolve": "off",  # it would discard the basis and the ray
    "simplex_scale_strategy": 0,  # the model is balanced already
    "simplex_dual_edge_weight_strategy": 0,
    "threads": 1,
}


class Answer(NamedTuple):
    """A feasible point or a dual ray, or neither if the solver failed."""

    point: np.ndarray | None = None
    ray: np.ndarray | None = None


class Solver:
    """Minimises costs . v with floor <= matrix v <= ceiling, for one set of bounds on v after another."""

    def __init__(self, costs: np.ndarray, matrix: np.ndarray, floor: np.ndarray, ceiling: np.ndarray) -> None:
        rows, columns = np.nonzero(matrix)
        self._iteration_cost = _ITERATION_COST + _ENTRY_COST * len(rows)
        self._most_iterations = _PATIENCE * sum(matrix.shape)
        self._columns = np.arange(len(costs), dtype=np.int32)
        self._highs = highs = highspy.Highs()
        for option, value in _OPTIONS.items():
            highs.setOptionValue(option, value)
        highs.setOptionValue(
            "simplex_iteration_limit", 4 * _START_ITERATIONS + _SLICE // self._iteration_cost
        )
        free = np.full(len(costs), np.inf)
        highs.addCols(len(costs), costs, -free, free, 0, [], [], [])
        starts = np.searchsorted(rows, np.arange(len(matrix)))
        highs.addRows(len(matrix), floor, ceiling, len(rows), starts, columns, matrix[rows, columns])

    def solve(self, low: np.ndarray, high: np.ndarray, afresh: bool) -> Generator[float, None, Answer]:
        """From the last basis, unless `afresh`. It yields its work."""
        highs = self._highs
        if afresh:
            highs.clearSolver()
        highs.changeColsBounds(len(self._columns), self._columns, low, high)
        iterations = 0
        status = highspy.HighsModelStatus.kIterationLimit
        while status == highspy.HighsModelStatus.kIterationLimit and iterations < self._most_iterations:
            if highs.run() == highspy.HighsStatus.kError:
                highs.setOptionValue("threads", 0)  # the process's first use of HiGHS fixes their number
            status = highs.getModelStatus()
            done = max(0, highs.getInfoValue("simplex_iteration_count")[1])
            iterations += done + 1
            yield _RUN_COST + (_START_ITERATIONS + done) * self._iteration_cost
        if status == highspy.HighsModelStatus.kOptimal:
            return Answer(point=np.array(highs.getSolution().col_value))
        if highs.getDualRayExist()[1]:
            return Answer(ray=highs.getDualRay()[2])
        return Answer()
