"""A pass that lists each cell with its rays, for the faces and the decision boundary."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.limits import TooLarge
from exactfd.geometry.cutter.driver import Cutter
from exactfd.geometry.cutter.plan import Plan
from exactfd.geometry.cutter.pruning import NOISE
from exactfd.geometry.cutter.state import AT_INFINITY, MAX_RAYS, WALLS, WORD, Contest, Corners

_CELLS_AT_ONCE = 4096
_WORK_AT_ONCE = 1e8  # operations, so that progress is reported
_ZONOTOPE_ROWS = 128  # rays and noise symbols; a cell that needs more has bounds too loose to be of use


@dataclass(frozen=True)
class CellList:
    """Cell i has the rays from starts[i] to starts[i + 1]. Words go by stage, but the first is of the box."""

    positive: np.ndarray  # a row a cell: the words of its positive gates
    starts: np.ndarray
    zeros: np.ndarray  # a row a ray: the words of the gates that vanish on it
    rays: np.ndarray  # and its coordinates, with bounds on their errors

    @cached_property
    def owners(self) -> np.ndarray:
        """The cell of each ray."""
        return np.repeat(np.arange(len(self.positive)), np.diff(self.starts))

    @cached_property
    def finite(self) -> np.ndarray:
        """Whether each ray is a vertex."""
        return self.zeros[:, 0] & AT_INFINITY == 0

    def keys(self, rays: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For each ray, the words of its zeros and then those of its positive gates."""
        zeros = self.zeros[rays]
        return np.hstack([zeros, self.positive[self.owners[rays]] & ~zeros])


def cell_lists(plan: Plan, budget: Budget, sides: np.ndarray | None = None) -> Iterator[CellList]:
    """Every cell; or given the `sides` of a `Contest`, at least those on which two classes tie."""
    if len(plan.root.walls) > WORD:
        raise TooLarge(f"cannot list the faces in a box with more than {WORD - 1} walls")
    cutter = Cutter(plan, budget)
    zeros = np.zeros((len(cutter.state.rays), len(plan.stages)), np.int64)
    zeros[: len(plan.root.cell), 0] = plan.root.cell[:, WALLS]
    cutter.corners = listed = Corners(
        zeros,
        listed_zeros=np.empty((MAX_RAYS, len(plan.stages)), np.int64),
        listed_rays=np.empty((MAX_RAYS, 2 * plan.root.size)),
        starts=np.zeros(_CELLS_AT_ONCE + 1, np.int64),
    )
    if sides is not None:
        units = plan.gates + plan.root.size
        zonotope = np.zeros((_ZONOTOPE_ROWS, units))
        cutter.contest = Contest(sides, zonotope, np.zeros(units, np.int64), np.zeros((NOISE + 1, units)))
    while not cutter.done:
        positive = cutter.take(_CELLS_AT_ONCE, work=_WORK_AT_ONCE)[:, ::2].copy()
        positive[:, 0] = 0
        starts = listed.starts[: len(positive) + 1].copy()
        yield CellList(
            positive,
            starts,
            listed.listed_zeros[: starts[-1]].copy(),
            listed.listed_rays[: starts[-1]].copy(),
        )
