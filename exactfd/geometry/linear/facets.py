"""The facets of one region, and a point just across each. No other region is visited."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.limits import MAX_EXPANDED, TooLarge
from exactfd.core.numbers import nearest_floats
from exactfd.core.passes.exact import homogeneous
from exactfd.geometry.inequalities import inequalities
from exactfd.geometry.integers import primitive, ratios
from exactfd.geometry.linear.feasibility import Feasibility
from exactfd.geometry.linear.shooting import points_beyond
from exactfd.geometry.linear.standard import HalfSpaces, StandardBox
from exactfd.geometry.points import signs_at

Point = Callable[[], np.ndarray]

_RANK_TOLERANCE = 1e-11  # of a pivot beside the first; a wrong guess costs only time
_MANY_WALLS = 16  # with fewer, a program for each is as quick as guessing
_HALVINGS_AT_ONCE = 6  # of the step into a neighbour
_ENTRIES = 1 << 18  # of exact rows, made between two looks at the budget


class Facet(NamedTuple):
    """A row of integers [a | b] that is positive on the region. A side of the box has no gate or witness."""

    row: np.ndarray
    gate: int | None
    witness: np.ndarray | None  # in the box's standard coordinates: beyond this facet, and within the others


class FacetSearch:
    """For the region with this pattern. `undecided` counts the half-spaces that may still prove facets."""

    def __init__(self, net: Circuit, pattern: np.ndarray, domain: Box) -> None:
        self._net = net
        self._pattern = pattern
        self._domain = domain
        self._box = StandardBox(domain)
        self._is_complete = False
        self.found: list[Facet] = []
        self._box_sides = sum(end is not None for side in domain.sides for end in side)
        self.undecided = net.gates + self._box_sides

    def run(self, budget: Budget) -> None:
        """Fill in `found`: by gate, and then the box's sides. Of gates with one wall, the first is named."""
        if self._is_complete:
            return
        gates, rows, constants = self._distinct_rows(budget)
        self._is_generic = self._net.tournaments is None and len(gates) + constants == self._net.gates
        self._walls = HalfSpaces.of(self._box.forms(rows))
        columns = self._spanning_columns()
        program = Feasibility(self._box.low, self._box.high, budget)
        program.load(self._walls, columns)
        steady = self._box.steady_signs(self._walls) > 0
        for i in np.flatnonzero(steady).tolist():
            program.set_side(i, 0)
        crossing = np.flatnonzero(~steady).tolist()
        self.found = []
        self.undecided = len(crossing) + self._box_sides
        guesses = self._guesses(program, columns, budget) if len(crossing) >= _MANY_WALLS else {}
        for done, i in enumerate(crossing):
            budget.report(f"{len(self.found):,} facets", done / len(crossing))
            budget.check()
            program.set_side(i, -1)
            witness = program.verified(guesses[i]) if i in guesses else None
            if witness is None:
                witness = program.point()
            program.set_side(i, 0 if witness is None else 1)
            if witness is not None:
                self.found.append(Facet(rows[i], gates[i], witness))
            self.undecided -= 1
        for facet in self._sides_of_the_box(program):
            self.found.append(facet)
        self._is_complete = True

    def _guesses(self, program: Feasibility, columns: np.ndarray, budget: Budget) -> dict[int, np.ndarray]:
        inside = program.point()
        assert inside is not None
        start = nearest_floats(self._box.inside(inside, self._walls))[columns]
        rows = self._walls.floats[:, [*columns, -1]]
        return points_beyond(rows, self._box.low[columns], self._box.high[columns], start, budget)

    def _distinct_rows(self, budget: Budget) -> tuple[list[int], np.ndarray, int]:
        """The first gate with each wall, and its row; and how many gates are constants other than 0."""
        net = self._net
        if net.gates * net.inputs > MAX_EXPANDED:
            raise TooLarge(f"cannot find facets past {MAX_EXPANDED:,} gates times inputs")
        first_gates: dict[tuple[int, ...], int] = {}
        constants = 0
        step = max(1, _ENTRIES // max(net.architecture))
        for start in range(0, net.gates, step):
            budget.check()
            gates = range(net.gates)[start : start + step]
            for gate, row in zip(gates, inequalities(net, self._pattern, gates).tolist(), strict=True):
                if any(row[:-1]):
                    first_gates.setdefault(primitive(row), gate)
                elif row[-1]:
                    constants += 1
        rows = np.array(list(first_gates), object).reshape(-1, net.inputs + 1)
        return list(first_gates.values()), rows, constants

    def _spanning_columns(self) -> np.ndarray:
        """The inputs that the box restricts, and of the others as few as seem to span them all."""
        from scipy.linalg import qr

        needed = np.isfinite(self._box.low)
        unrestricted = np.flatnonzero(~needed)
        block = self._walls.floats[:, unrestricted]
        if block.size:
            triangle, order = qr(block, mode="r", pivoting=True)
            pivots = np.abs(np.diagonal(triangle))
            needed[unrestricted[order[: np.count_nonzero(pivots > _RANK_TOLERANCE * pivots[0])]]] = True
        return np.flatnonzero(needed)

    def _sides_of_the_box(self, program: Feasibility) -> Iterator[Facet]:
        """A side is a facet if it has a point that is strictly inside the walls. One point may show many."""
        ends = np.array([self._box.low, self._box.high])
        shown = np.zeros(ends.shape, bool)
        for j, upper in np.argwhere(np.isfinite(ends.T)).tolist():
            if not shown[upper, j]:
                program.set_ends(j, ends[upper, j], ends[upper, j])
                point = program.point()
                program.set_ends(j, *ends[:, j])
                if point is not None:
                    shown |= ends == point
            self.undecided -= 1
            if shown[upper, j]:
                low, high = self._domain.sides[j]
                end, inward = (high, -1) if upper or low is None else (low, 1)
                assert end is not None
                row = np.zeros(self._net.inputs + 1, object)
                row[j] = inward * end.denominator
                row[-1] = -inward * end.numerator
                yield Facet(row, None, None)

    def neighbour(self, facet: Facet, point: np.ndarray, budget: Budget) -> tuple[np.ndarray, Point]:
        """Given a point of the region: the signs across a gate's facet, and a function for a point there."""
        across = cache(partial(self._across, facet, point))
        if self._is_generic:  # no other gate is 0 on the facet, so no other changes
            signs = self._pattern.copy()
            signs[facet.gate] *= -1
            return signs, lambda: across(Budget())[0]
        inside, signs = across(budget)
        return signs, lambda: inside

    def _across(self, facet: Facet, point: np.ndarray, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
        """The way from inside to the witness crosses the facet away from its edges.

        A point further on is in the neighbour if each gate that is not 0 at the crossing has the same sign.
        """
        assert facet.witness is not None
        inside = self._box.inside(self._box.from_inputs(point), self._walls)
        ends = homogeneous(np.array([self._box.to_inputs(inside), self._box.to_inputs(facet.witness)]))
        above, below = ends @ facet.row
        crossing = ends[1] * above - ends[0] * below
        step = ends[1] * crossing[-1] - crossing * ends[1, -1]  # to the witness, if t is that of both
        at_crossing = self._signs(crossing, budget)
        for bits in count(1, _HALVINGS_AT_ONCE):
            guess = (crossing * ends[1, -1] << bits) + step
            signs = self._signs(guess, budget)
            if (signs == at_crossing)[at_crossing != 0].all():
                break
        return ratios(guess[:-1], guess[-1]), signs

    def _signs(self, ray: np.ndarray, budget: Budget) -> np.ndarray:
        budget.check()
        return signs_at(self._net, ratios(ray[None, :-1], ray[-1]), budget)[0]
