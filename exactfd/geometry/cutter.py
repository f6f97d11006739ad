"""Runs the compiled search, and does for it what it cannot: exact arithmetic, memory and the budget."""

import math

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.limits import TooLarge
from exactfd.geometry import state
from exactfd.geometry.exact import Exact
from exactfd.geometry.plan import Plan
from exactfd.geometry.search import advance
from exactfd.geometry.state import (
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
    State,
)

Branch = tuple[int, int]  # a number of cuts, and a bit for the side taken at each

_FIRST_ROWS = 1024  # enough for most networks with up to five inputs
_MAX_BYTES = 1 << 28  # of the stack of cells


class Cutter:
    """One depth-first pass over the regions, in an order that depends only on the network and domain."""

    def __init__(self, plan: Plan, budget: Budget | None = None, branch: Branch = (0, 0)) -> None:
        self.plan, self.budget, self.exact = plan, budget or Budget(), Exact(plan)
        self.doubts, self._branch = 0, branch
        gates, size, words = plan.gates, plan.root.size, plan.root.cell.shape[1] - WALLS
        rows = max(_FIRST_ROWS, 4 * len(plan.rays), plan.widest)
        self.state = State(
            plan.weights,
            plan.layers,
            plan.stages,
            plan.pivots,
            plan.twins,
            plan.scales,
            forms=np.empty((2 * size, gates)),
            rays=np.empty((rows, 2 * size)),
            cells=np.empty((rows, WALLS + words), np.int64),
            cuts=np.empty((gates + 1, 7), np.int64),
            owners=np.zeros(WORD * words, np.int64),
            pattern=np.zeros(2 * len(plan.stages), np.int64),
            target=np.zeros(2 * len(plan.stages), np.int64),
            place=np.zeros(9, np.int64),
            lists=np.empty((4, rows), np.int64),
            values=np.empty((2, rows)),
        )
        self.state.forms[:, : plan.first_forms.shape[1]] = plan.first_forms
        self.restart()

    def restart(self, at: np.ndarray | None = None) -> None:
        """Go back to the first region, or to the one with this packed pattern."""
        s, plan = self.state, self.plan
        cell, walls = plan.root.cell, len(plan.root.walls)
        s.rays[: len(cell)] = plan.rays
        s.cells[: len(cell), : cell.shape[1]] = cell
        s.cells[: len(cell), cell.shape[1] :] = 0
        s.owners[:walls] = range(plan.gates, plan.gates + walls)
        s.place[:] = 0
        s.place[END], s.place[PHASE] = len(cell), state.LOOK
        s.place[FLOOR], s.place[PATH] = self._branch
        if at is not None:
            s.target[:], s.place[SEEKING] = at, 1
        self.done = False

    def take(self, count: int, centres: np.ndarray | None = None, seconds: float = math.inf) -> np.ndarray:
        """The next `count` packed patterns; fewer at the end, or once `seconds` have passed."""
        patterns = np.empty((count, len(self.state.pattern)), np.int64)
        centres = np.empty((0, 0)) if centres is None else centres
        self.state.place[FOUND], deadline = 0, self.budget.elapsed + seconds
        while self.state.place[FOUND] < count and not self.done:
            self.budget.check()
            self._serve(advance(self.state, patterns, centres))
            if self.budget.elapsed > deadline:
                break
        found = self.state.place[FOUND]
        return patterns if found == count else patterns[:found].copy()

    def split(self, cuts: int) -> list[Branch]:
        """Keep to a branch that is so many cuts deeper, and return the later ones that this gives up."""
        s = self.state
        depth, above, stem = (s.place.item(entry) for entry in (DEPTH, FLOOR, PATH))
        floor = above + cuts
        if depth < above or floor >= WORD - 1:
            return []
        path = sum(s.cuts.item(k, SIDE) << floor - 1 - k for k in range(min(depth, floor)))
        if s.place[PHASE] == state.BACK and depth < floor:  # the branches through this cell are all done
            path += (1 << floor - depth) - 1
        s.place[FLOOR], s.place[PATH] = floor, path
        return [(floor, later) for later in range(path + 1, stem + 1 << cuts)]

    def _serve(self, status: int) -> None:
        s = self.state
        if status == state.DONE:
            self.done = True
        elif status == state.DOUBT:
            for _ in self.exact.settle(s):
                self.doubts += 1
                self.budget.check()
        elif status == state.NEEDS_SLOTS:
            self.state = s._replace(
                cells=np.pad(s.cells, ((0, 0), (0, 1))), owners=np.pad(s.owners, (0, WORD))
            )
        elif status == state.NEEDS_ROWS and s.cells.nbytes + s.rays.nbytes <= _MAX_BYTES // 2:
            rows = 2 * len(s.cells)
            self.state = s._replace(
                rays=np.concatenate([s.rays, s.rays]),
                cells=np.concatenate([s.cells, s.cells]),
                lists=np.empty((4, rows), np.int64),
                values=np.empty((2, rows)),
            )
        elif status in (state.NEEDS_ROWS, state.TOO_MANY_RAYS):
            raise TooLarge(
                f"cannot enumerate regions in {self.plan.root.size - 1} dimensions: "
                f"they have too many vertices (the limit is {MAX_RAYS:,} for one)"
            )
