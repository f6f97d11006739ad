"""From a region's pattern back to its geometry, by following the cuts that lead to it."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.layer import DenseLayer
from exactfd.core.numbers import TINY, fractions, nearest_floats
from exactfd.geometry.cutter.driver import Cutter
from exactfd.geometry.cutter.enclosures import HUGE
from exactfd.geometry.cutter.plan import Plan
from exactfd.geometry.cutter.state import END, START, cell_rows
from exactfd.geometry.cutter.volumes import volume_with_error
from exactfd.geometry.points import signs_at
from exactfd.geometry.polyhedron import Polyhedron

_PAST_FLOATS = Fraction(1 << 1024)


class Locator:
    """Works in inner coordinates. Regions are quickest to reach in the cutter's order."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._at: bytes | None = None

    @cached_property
    def cutter(self) -> Cutter:
        return Cutter(self.plan)

    def visit(self, packed: np.ndarray, first: int, count: int = 1) -> np.ndarray:
        """Make packed[first + count - 1] the cutter's current cell; return a float ray inside each region."""
        follows = first > 0 and packed[first - 1].tobytes() == self._at
        self._at = None  # in case of Ctrl-C
        if not follows:
            self.cutter.restart(at=packed[first])
        centres = np.empty((count, self.plan.root.size))
        self._at = self.cutter.take(count, centres)[-1].tobytes()
        return centres

    def polyhedron(self, packed: np.ndarray, i: int) -> Polyhedron:
        if packed[i].tobytes() != self._at:
            self.visit(packed, i)
        return _current_cell(self.cutter)

    def volumes(self, packed: np.ndarray, indices: range, unit: Fraction, tolerance: float) -> np.ndarray:
        """Volumes times `unit`, in floats, for a bounded box in up to three inputs."""
        rounded_unit = nearest_floats(np.array([unit]))[0].item()
        volumes = []
        for i in indices:
            self.visit(packed, i)
            s = self.cutter.state
            volume, error = volume_with_error(s.cells[s.place[START] : s.place[END]], s.rays)
            if error < tolerance * volume and TINY < rounded_unit < HUGE:
                volumes.append(volume * rounded_unit)
            else:
                exact = self.polyhedron(packed, i).volume() * unit
                volumes.append(nearest_floats(np.array([exact]))[0])
        return np.array(volumes)

    def points(self, packed: np.ndarray, signs: np.ndarray, first: int) -> np.ndarray:
        """An exact point inside each region from packed[first] on, whose `signs` are given.

        A centre in floats is kept, as short as will do, if its signs prove right.
        """
        centres = self.visit(packed, first, len(signs))
        guesses = np.zeros((len(signs), self.plan.net.inputs))
        low, high = self._ends
        found = np.empty(guesses.shape, object)
        left = np.arange(len(signs))
        with np.errstate(all="ignore"):
            guesses[:, self.plan.root.kept] = centres[:, :-1] / centres[:, -1:]
            guesses[np.abs(guesses) < TINY] = 0  # an exact array holds no subnormal float
            for precision in (np.float32, np.float64):
                tried = guesses[left].astype(precision).astype(np.float64)
                good = ((low < tried) & (tried < high)).all(axis=1)
                good[good] = (signs_at(self.plan.net, tried[good]) == signs[left[good]]).all(axis=1)
                found[left[good]] = fractions(tried[good])
                left = left[~good]
        for i in left.tolist():
            found[i] = self.polyhedron(packed, first + i).centre()
        return found

    @cached_property
    def _ends(self) -> np.ndarray:
        """A float that is strictly between the rounded ends of a side is strictly between the true ones."""
        sides = self.plan.root.domain.sides
        lows = [-_PAST_FLOATS if low is None else low for low, _ in sides]
        highs = [_PAST_FLOATS if high is None else high for _, high in sides]
        return nearest_floats(np.array([lows, highs], object))


def polyhedron_of(inequalities: np.ndarray, domain: Box, budget: Budget | None = None) -> Polyhedron:
    """The part of a box where rows of integers [a | b] are not negative, which must have an interior."""
    rows = inequalities if len(inequalities) else np.zeros((1, len(domain.sides) + 1), object)
    lengths = [int(size).bit_length() for size in np.abs(rows).max(axis=1)]
    shifts = np.array([[max(lengths) - length] for length in lengths], object)  # to bring them to one size
    layer = DenseLayer(rows << shifts, has_bias=True, relu=True)
    cutter = Cutter(Plan(Circuit([layer]), domain), budget)
    cutter.restart(at=np.full(len(cutter.state.pattern), -1))  # the positive side of every cut
    cutter.take(1, np.empty((1, cutter.plan.root.size)))
    return _current_cell(cutter)


def _current_cell(cutter: Cutter) -> Polyhedron:
    root = cutter.plan.root
    walls = [cutter.exact.walls(cutter.state, row) for row in cell_rows(cutter.state)]
    return Polyhedron(root, cutter.exact.rays(cutter.state, walls), walls)
