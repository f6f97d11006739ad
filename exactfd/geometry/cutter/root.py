"""The first cell: the domain as a cone, less the directions that no gate depends on."""

from functools import cached_property
from itertools import product

import numpy as np
from flint import fmpz_mat

from exactfd.core.algebra import primes, rank, residues
from exactfd.core.box import Box
from exactfd.core.limits import TooLarge
from exactfd.core.numbers import over_common_denominator
from exactfd.geometry.cutter.state import (
    AT_INFINITY,
    MAX_RAYS,
    NEGATIVE,
    NONZERO_SOURCES,
    POSITIVE,
    RAY,
    WALLS,
    WORD,
)
from exactfd.geometry.integers import pivot_columns, python_integers, quotients, ratios

MAX_INPUTS = 60  # a ray's nonzero coordinates must fit in a word; there are 2^60 regions long before that
MAX_BOUNDED_INPUTS = MAX_RAYS.bit_length() - 2  # the box's corners leave room for as many new vertices

_WHOLE_LINE = (None, None)


class Root:
    """The cutter's coordinates are the inputs in `kept`, then t; the other inputs are held at 0.

    It keeps each input that the box restricts, and of the others enough for the first layer's rank. As many
    independent gates, the `pivots`, cut those directions into pointed cones. Each has a line on which the
    others vanish, and the box's own rays are moved to where all of them vanish.
    """

    def __init__(self, first_layer: np.ndarray | None, domain: Box) -> None:
        """The first layer of gates, in integers, is needed only if the box leaves some input unrestricted."""
        bounded = bounded_inputs(domain)
        if bounded > MAX_BOUNDED_INPUTS:
            raise TooLarge(
                f"cannot list the vertices in a box with 2^{bounded} corners: "
                f"the limit is 2^{MAX_BOUNDED_INPUTS}"
            )
        self.domain = domain
        self._restricted = [j for j, side in enumerate(domain.sides) if side != _WHOLE_LINE]
        self._unrestricted = [j for j, side in enumerate(domain.sides) if side == _WHOLE_LINE]
        self._first_layer = (
            np.zeros((0, len(domain.sides) + 1), object) if first_layer is None else first_layer
        )
        self.pivots = spanning_gates(self._first_layer, domain)
        self._spanning = self._spanning_inputs()
        self.kept = self._restricted + self._spanning
        self.size = len(self.kept) + 1
        self.walls = [[0] * (self.size - 1) + [1]]  # forms that are positive inside, from t on
        rays, incidences, unit = self._box_cone()
        self.rays = self._lift(np.array(rays, object), unit)
        on_every_wall = (1 << len(self.walls)) - 1
        self.cell = self._cell(incidences + [on_every_wall] * 2 * len(self.pivots))

    def _spanning_inputs(self) -> list[int]:
        """The first unrestricted inputs on which the pivots make an invertible block."""
        if len(self.pivots) == len(self._unrestricted):
            return self._unrestricted
        block = self._first_layer[self.pivots][:, self._unrestricted]
        return [self._unrestricted[j] for j in pivot_columns(block)]

    def _box_cone(self) -> tuple[list[list[int]], list[int], int]:
        """Add the box's walls. Return its rays in the restricted inputs, the walls of each, and their t."""
        sides = [self.domain.sides[j] for j in self._restricted]
        ends = np.array([end or 0 for side in sides for end in side], object)
        numerators, unit = over_common_denominator(ends)
        finite_ends: list[list[tuple[int, int]]] = []  # of each side: the end, and its wall's bit
        for c, side in enumerate(sides):
            finite_ends.append([])
            for sign, end, numerator in zip((1, -1), side, numerators[2 * c :], strict=False):
                if end is not None:
                    finite_ends[c].append((numerator, 1 << len(self.walls)))
                    wall = [0] * self.size
                    wall[c] = sign * unit
                    wall[-1] = -sign * numerator
                    self.walls.append(wall)
        rays = []
        incidences = []
        for corner in product(*finite_ends):
            rays.append([end for end, _ in corner] + [unit])
            incidences.append(sum(bit for _, bit in corner))
        on_every_wall = (1 << len(self.walls)) - 1
        for c, (low, high) in enumerate(sides):
            if low is None or high is None:
                direction = [0] * (len(sides) + 1)
                direction[c] = -unit if low is None else unit
                _, own_wall = finite_ends[c][0]
                rays.append(direction)
                incidences.append(on_every_wall ^ own_wall | AT_INFINITY)
        return rays, incidences, unit

    def _lift(self, rays: np.ndarray, unit: int) -> np.ndarray:
        """In floats: the box's rays, moved onto the pivots' walls; then each line, forward and back."""
        if not self.pivots:
            return quotients(rays, unit)
        rows = self._first_layer[self.pivots]
        to_cancel = -rows[:, [*self._restricted, -1]] @ rays.T
        right = np.column_stack([to_cancel, np.identity(len(rows), object)])
        solution = fmpz_mat(rows[:, self._spanning].tolist()).solve(fmpz_mat(right.tolist()))
        numerators, denominator = solution.numer_denom()
        moves, lines = np.split(python_integers(numerators).T, [len(rays)])
        spanning = slice(len(self._restricted), -1)
        moved = np.zeros((len(rays), self.size))
        moved[:, [*range(len(self._restricted)), -1]] = quotients(rays, unit)
        moved[:, spanning] = quotients(moves, int(denominator) * unit)
        forward = np.zeros((len(lines), self.size))
        forward[:, spanning] = [quotients(line, max(map(abs, line))) for line in lines]
        return np.concatenate([moved, forward, -forward])

    def _cell(self, incidences: list[int]) -> np.ndarray:
        """The rows of the first cell, at stage 0."""
        lines = len(self.pivots)
        words = (len(self.walls) + lines) // WORD + 1
        cell = np.zeros((len(self.rays), WALLS + words), np.uint64)
        cell[:, RAY] = np.arange(len(cell))
        cell[:, NONZERO_SOURCES] = (self.rays[:, :-1] != 0) @ (1 << np.arange(self.size - 1))
        for j in range(lines):
            cell[j - 2 * lines, POSITIVE] = 1 << j
            cell[j - lines, NEGATIVE] = 1 << j
        for w in range(words):
            cell[:, WALLS + w] = [bits >> w * WORD & (1 << WORD) - 1 for bits in incidences]
        return cell.view(np.int64)

    @cached_property
    def lines(self) -> np.ndarray:
        """A basis of the directions that were left out, in inner coordinates."""
        inputs = len(self.domain.sides)
        if len(self.kept) == inputs:
            return np.empty((0, inputs), object)
        block = self._first_layer[self.pivots][:, self._unrestricted].tolist()
        kernel, count = fmpz_mat(block or [[0] * len(self._unrestricted)]).nullspace()
        lines = np.zeros((count, inputs), object)
        lines[:, self._unrestricted] = python_integers(kernel).T[:count]
        return ratios(lines, np.abs(lines).max(axis=1, keepdims=True))


def bounded_inputs(domain: Box) -> int:
    return sum(None not in side for side in domain.sides)


def spanning_gates(weights: np.ndarray, domain: Box) -> list[int]:
    """The first rows of integers that span all the others, on the inputs that the box leaves unrestricted."""
    unrestricted = [j for j, side in enumerate(domain.sides) if side == _WHOLE_LINE]
    room = MAX_INPUTS - (len(domain.sides) - len(unrestricted))
    block = weights[:, unrestricted]
    fits = min(block.shape) <= room
    if room >= 0 and not fits:  # a rank modulo a prime refuses at once, where an exact one takes minutes
        prime = next(primes())
        fits = rank(residues(block, prime), prime) <= room
    gates = pivot_columns(block.T) if fits else []
    if not fits or len(gates) > room:
        raise TooLarge(f"cannot enumerate regions in more than {MAX_INPUTS} dimensions")
    return gates
