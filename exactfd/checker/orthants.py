"""The cone in (x, t) over a domain, as pointed cones that the cutting can start from."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from exactfd.checker.algebra import unit_vectors, zeros
from exactfd.checker.box import Box, Side
from exactfd.checker.circuit import Circuit
from exactfd.checker.cones import Cones
from exactfd.checker.layers import Layer
from exactfd.checker.matrices import DenseMatrix
from exactfd.checker.numbers import Rationals
from exactfd.checker.rays import Corners
from exactfd.checker.reading import need

MAX_RAYS = 1 << 16  # of one cone, among which every pair is tried
_ORTHANTS_AT_ONCE = 1 << 10


class Orthants:
    """`circuit` has only the inputs that matter. Units of its first layer cut the inputs that have no end."""

    def __init__(self, circuit: Circuit, domain: Box) -> None:
        first = circuit.layers[0]
        endless = [i for i, side in enumerate(domain.sides) if side.is_whole]
        # An endless input can be held at 0 if its column is a combination of those of the others.
        endless = [endless[i] for i in _pivots(first.matrix.array[:, endless])]
        kept = [*domain.limited, *endless]
        matrix = first.matrix.array[:, [*kept, -1]]
        narrowed = Layer(DenseMatrix(matrix), first.denominator, first.width, len(kept), first.gates)
        self.circuit = replace(circuit, layers=[narrowed, *circuit.layers[1:]])

        sides = [domain.sides[i] for i in domain.limited]
        self._endless = slice(len(sides), len(kept))
        units = _pivots(matrix[:, self._endless].T)
        self._lines = len(units)
        coordinates = self._slid_onto(matrix[units], _extreme_rays(sides, len(kept)))
        linear_units = [unit for unit in units if unit >= first.gated]
        facets = np.vstack([_facets(sides, len(kept)), matrix[linear_units]])
        self.corners = Corners(coordinates, np.sign(coordinates.dot(facets.T)).astype(np.int8))

    def _slid_onto(self, walls: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """The rays moved onto all these walls, then both halves of the line that leaves just each wall."""
        if not len(walls):
            return rays
        inverse, scale = fmpq_mat(walls[:, self._endless].tolist()).inv().numer_denom()
        lines = zeros(len(walls), walls.shape[1])
        lines[:, self._endless] = [[int(entry) for entry in row] for row in inverse.transpose().tolist()]
        return np.vstack([rays * int(scale) - rays.dot(walls.T).dot(lines), lines, -lines])

    def groups(self) -> Iterator[Cones]:
        """Each orthant has one half of each line, and all the other rays."""
        shared = len(self.corners.signs) - 2 * self._lines
        halves = [(shared + line, shared + self._lines + line) for line in range(self._lines)]
        choices = product(*halves)
        while group := list(islice(choices, 1 + _ORTHANTS_AT_ONCE // shared)):
            members = np.array([[*range(shared), *chosen] for chosen in group])
            yield Cones(np.full(len(group), members.shape[1]), members.ravel(), np.zeros(len(group), int))


def _pivots(matrix: np.ndarray) -> list[int]:
    """The columns that are not combinations of earlier ones."""
    echelon, _, rank = fmpz_mat(*matrix.shape, matrix.ravel().tolist()).rref()
    return [next(column for column, entry in enumerate(row) if entry) for row in echelon.tolist()[:rank]]


def _extreme_rays(sides: list[Side], inputs: int) -> np.ndarray:
    """Of the cone over a box in the first inputs: its corners, and the directions of its half-lines."""
    bounded = sum(side.is_bounded for side in sides)
    need(1 << bounded <= MAX_RAYS, "a cell has more vertices than the limit")
    ends = [[end for end in side if end is not None] for side in sides]
    others = [fmpq(0)] * (inputs - len(sides))
    rays = [Rationals.of([*corner, *others]).homogeneous() for corner in product(*ends)]
    for i, side in enumerate(sides):
        if not side.is_bounded:
            rays.append(unit_vectors([i], inputs + 1)[0] * (1 if side.high is None else -1))
    return np.array(rays)


def _facets(sides: list[Side], inputs: int) -> np.ndarray:
    """The forms t, and x - end t for each finite end."""
    *axes, t = unit_vectors([*range(len(sides)), inputs], inputs + 1)
    facets = [t]
    for axis, side in zip(axes, sides, strict=True):
        facets += [axis * int(end.q) - t * int(end.p) for end in side if end is not None]
    return np.array(facets)
