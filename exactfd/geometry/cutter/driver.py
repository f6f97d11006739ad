"""Runs the compiled search, and does for it what it cannot: exact arithmetic, memory and the budget."""

import math

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.limits import TooLarge
from exactfd.geometry.cutter import state
from exactfd.geometry.cutter.exact import ExactCell
from exactfd.geometry.cutter.plan import Plan
from exactfd.geometry.cutter.search import advance
from exactfd.geometry.cutter.state import (
    DEPTH,
    END,
    FLOOR,
    FOUND,
    MAX_RAYS,
    PATH,
    PHASE,
    SEEKING,
    SIDE,
    WALLS,
    WORD,
    WORK,
    Contest,
    Corners,
    State,
)

Branch = tuple[int, int]  # a number of cuts, and a bit for the side taken at each

_FIRST_ROWS = 1024  # enough for most networks with up to five inputs
_MAX_BYTES = 1 << 28  # of the stack of cells
_DOUBT_WORK = 30_000  # operations, to recompute a ray and its signs in exact integers


class Cutter:
    """One depth-first pass over the regions, in an order that depends only on the network and domain."""

    corners: Corners | None = None
    contest: Contest | None = None

    def __init__(self, plan: Plan, budget: Budget | None = None, branch: Branch = (0, 0)) -> None:
        self.plan = plan
        self.budget = budget or Budget()
        self.exact = ExactCell(plan)
        self.doubts = 0
        self.work = 0
        self._branch = branch
        size = plan.root.size
        words = plan.root.cell.shape[1] - WALLS
        rows = max(_FIRST_ROWS, 4 * len(plan.rays), plan.widest_window)
        self.state = State(
            plan.weights,
            plan.layers,
            plan.stages,
            plan.pivots,
            plan.same_wall,
            plan.scales,
            forms=np.empty((2 * size, plan.gates)),
            rays=np.empty((rows, 2 * size)),
            cells=np.empty((rows, WALLS + words), np.int64),
            cuts=np.empty((plan.gates + 1, SIDE + 1), np.int64),
            owners=np.zeros(WORD * words, np.int64),
            pattern=np.zeros(2 * len(plan.stages), np.int64),
            target=np.zeros(2 * len(plan.stages), np.int64),
            place=np.zeros(WORK + 1, np.int64),
            lists=np.empty((4, rows), np.int64),
            values=np.empty((2, rows)),
        )
        self.state.forms[:, : plan.first_forms.shape[1]] = plan.first_forms
        self.restart()

    def restart(self, at: np.ndarray | None = None) -> None:
        """Go back to the first region, or to the one with this packed pattern."""
        s = self.state
        cell = self.plan.root.cell
        walls = len(self.plan.root.walls)
        s.rays[: len(cell)] = self.plan.rays
        s.cells[: len(cell), : cell.shape[1]] = cell
        s.cells[: len(cell), cell.shape[1] :] = 0
        s.owners[:walls] = range(self.plan.gates, self.plan.gates + walls)
        s.place[:] = 0
        s.place[END] = len(cell)
        s.place[PHASE] = state.LOOK
        s.place[FLOOR], s.place[PATH] = self._branch
        if at is not None:
            s.target[:] = at
            s.place[SEEKING] = 1
        self.done = False

    def take(self, count: int, centres: np.ndarray | None = None, work: float = math.inf) -> np.ndarray:
        """The next `count` packed patterns; fewer at the end, or once so much `work` is done."""
        patterns = np.empty((count, len(self.state.pattern)), np.int64)
        if centres is None:
            centres = np.empty((0, 0))
        self.state.place[FOUND] = 0
        last_operation = self.work + work
        while self.state.place[FOUND] < count and not self.done:
            self.budget.check()
            status = advance(self.state, patterns, centres, self.corners, self.contest)
            self._spend(self.state.place.item(WORK))
            self._serve(status)
            if self.work > last_operation or status == state.NEEDS_CORNERS:
                break
        found = self.state.place[FOUND]
        return patterns if found == count else patterns[:found].copy()

    def split(self, cuts: int) -> list[Branch]:
        """Keep to a branch that is so many cuts deeper, and return the later ones that this gives up."""
        s = self.state
        depth = s.place.item(DEPTH)
        floor = s.place.item(FLOOR) + cuts
        if depth < s.place[FLOOR] or floor >= WORD - 1:
            return []
        end_of_branch = s.place.item(PATH) + 1 << cuts
        path = sum(s.cuts.item(k, SIDE) << floor - 1 - k for k in range(min(depth, floor)))
        if s.place[PHASE] == state.BACK and depth < floor:  # the branches through this cell are all done
            path += (1 << floor - depth) - 1
        s.place[FLOOR] = floor
        s.place[PATH] = path
        return [(floor, later) for later in range(path + 1, end_of_branch)]

    def _spend(self, operations: int) -> None:
        self.work += operations
        self.budget.spend(operations)

    def _serve(self, status: int) -> None:
        s = self.state
        if status == state.DONE:
            self.done = True
        elif status == state.DOUBT:
            for _ in self.exact.settle(s):
                self.doubts += 1
                self._spend(_DOUBT_WORK)
        elif status == state.NEEDS_SLOTS:
            cells = np.pad(s.cells, ((0, 0), (0, 1)))
            self.state = s._replace(cells=cells, owners=np.pad(s.owners, (0, WORD)))
        elif status == state.NEEDS_ROWS and s.cells.nbytes + s.rays.nbytes <= _MAX_BYTES // 2:
            self._double_rows()
        elif status in (state.NEEDS_ROWS, state.TOO_MANY_RAYS):
            raise TooLarge(
                f"cannot enumerate regions in {self.plan.root.size - 1} dimensions: "
                f"they have too many vertices (the limit is {MAX_RAYS:,} for one)"
            )

    def _double_rows(self) -> None:
        s = self.state
        rows = 2 * len(s.cells)
        self.state = s._replace(
            rays=np.concatenate([s.rays, s.rays]),
            cells=np.concatenate([s.cells, s.cells]),
            lists=np.empty((4, rows), np.int64),
            values=np.empty((2, rows)),
        )
        if self.corners is not None:
            self.corners = self.corners._replace(zeros=np.concatenate([self.corners.zeros] * 2))
