"""The first cell: the domain as a cone, less the directions that no gate depends on."""

from fractions import Fraction
from functools import cached_property
from itertools import product
from math import prod

import numpy as np
from flint import fmpz_mat

from exactfd.core.algebra import primes, rank, residues
from exactfd.core.box import Box
from exactfd.core.limits import TooLarge
from exactfd.core.numbers import over_common_denominator
from exactfd.geometry.integers import pivot_columns, python_integers, quotients
from exactfd.geometry.state import AT_INFINITY, FEEDING, MAX_RAYS, NEGATIVE, POSITIVE, WALLS, WORD

MAX_INPUTS = 60  # a ray's nonzero coordinates must fit in a word; there are 2^60 regions long before that


class Root:
    """The cutter's coordinates are the inputs in `kept`, then t; the other inputs are held at 0.

    It keeps each input that the box restricts, and of the others enough for the first layer's rank. As many
    independent gates, the `pivots`, cut those directions into pointed cones. Each has a line on which the
    others vanish, and the box's own rays are moved to where all of them vanish.
    """

    def __init__(self, first: np.ndarray | None, domain: Box) -> None:
        """`first` is the first layer of gates in integers; it is needed only if some input is free."""
        self.domain = domain
        bound = [j for j, side in enumerate(domain.sides) if side != (None, None)]
        self._free = [j for j, side in enumerate(domain.sides) if side == (None, None)]
        self._first = np.zeros((0, len(domain.sides) + 1), object) if first is None else first
        self.pivots, spanning = self._independent()
        self.kept = bound + spanning
        self.size = len(self.kept) + 1
        sides = [domain.sides[j] for j in bound]
        ends, unit = over_common_denominator(np.array([end or 0 for side in sides for end in side], object))

        self.walls = [[0] * (self.size - 1) + [1]]  # forms that are positive inside
        corners: list[list[tuple[int, int]]] = []  # for each side, its finite ends with their walls' bits
        own_walls = []
        for c, side in enumerate(sides):
            corners.append([])
            for sign, end, scaled in zip((1, -1), side, ends[2 * c :], strict=False):
                if end is not None:
                    corners[c].append((scaled, 1 << len(self.walls)))
                    self.walls.append(
                        [sign * unit * (k == c) for k in range(self.size - 1)] + [-sign * scaled]
                    )
            own_walls.append(corners[c][0][1])

        everywhere = (1 << len(self.walls)) - 1
        rays = [[end for end, _ in corner] + [unit] for corner in product(*corners)]
        incidences = [sum(bit for _, bit in corner) for corner in product(*corners)]
        for c, (low, high) in enumerate(sides):
            if low is None or high is None:
                rays.append([(-unit if low is None else unit) * (k == c) for k in range(len(sides) + 1)])
                incidences.append(everywhere ^ own_walls[c] | AT_INFINITY)
        self.rays = self._lift(np.array(rays, object), unit, bound, spanning)
        self.cell = self._cell(incidences + [everywhere] * 2 * len(spanning))

    def _independent(self) -> tuple[list[int], list[int]]:
        """The first gates, and free inputs, that make a largest invertible block of the first layer."""
        corners = prod(2 - side.count(None) or 1 for side in self.domain.sides)
        if corners > MAX_RAYS // 2:
            raise TooLarge(
                f"cannot enumerate regions in a box with 2^{corners.bit_length() - 1} corners: "
                f"the limit is 2^{MAX_RAYS.bit_length() - 2}"
            )
        block = self._first[:, self._free]
        gates = spanning_gates(self._first, self.domain)
        if len(gates) == len(self._free):
            return gates, self._free
        return gates, [self._free[j] for j in pivot_columns(block[gates])] if gates else []

    def _lift(self, rays: np.ndarray, unit: int, bound: list[int], spanning: list[int]) -> np.ndarray:
        """In floats: the box's rays, moved onto the pivots' walls; then each line, forward and back."""
        if not spanning:
            return quotients(rays, unit)
        rows = self._first[self.pivots]
        right = np.column_stack([-rows[:, [*bound, -1]] @ rays.T, np.identity(len(rows), object)])
        solution, denominator = (
            fmpz_mat(rows[:, spanning].tolist()).solve(fmpz_mat(right.tolist())).numer_denom()
        )
        solved = python_integers(solution).T
        lifted = np.zeros((len(rays) + 2 * len(rows), self.size))
        lifted[: len(rays), [*range(len(bound)), -1]] = quotients(rays, unit)
        lifted[: len(rays), len(bound) : -1] = quotients(solved[: len(rays)], int(denominator) * unit)
        for j, line in enumerate(solved[len(rays) :]):
            lifted[len(rays) + j, len(bound) : -1] = quotients(line, max(map(abs, line)))
        lifted[-len(rows) :] = -lifted[len(rays) : -len(rows)]
        return lifted

    def _cell(self, incidences: list[int]) -> np.ndarray:
        """The rows of the first cell, at stage 0."""
        lines, words = len(self.pivots), (len(self.walls) + len(self.pivots)) // WORD + 1
        cell = np.zeros((len(self.rays), WALLS + words), np.uint64)
        cell[:, 0] = np.arange(len(cell))
        cell[:, FEEDING] = (self.rays[:, :-1] != 0) @ (1 << np.arange(self.size - 1))
        for j in range(lines):
            cell[j - 2 * lines, POSITIVE] = cell[j - lines, NEGATIVE] = 1 << j
        for w in range(words):
            cell[:, WALLS + w] = [bits >> w * WORD & (1 << WORD) - 1 for bits in incidences]
        return cell.view(np.int64)

    @cached_property
    def lines(self) -> np.ndarray:
        """A basis of the directions that were left out, in inner coordinates."""
        inputs = len(self.domain.sides)
        if len(self.kept) == inputs:
            return np.empty((0, inputs), object)
        block = self._first[self.pivots][:, self._free].tolist() or [[0] * len(self._free)]
        kernel, count = fmpz_mat(block).nullspace()
        lines = np.zeros((count, inputs), object)
        lines[:, self._free] = python_integers(kernel).T[:count]
        return np.frompyfunc(Fraction, 2, 1)(lines, np.abs(lines).max(axis=1, keepdims=True))


def spanning_gates(weights: np.ndarray, domain: Box) -> list[int]:
    """The first rows of integers that span all the others, on the inputs that the domain leaves free."""
    free = [j for j, side in enumerate(domain.sides) if side == (None, None)]
    room = MAX_INPUTS - (len(domain.sides) - len(free))
    block = weights[:, free]
    fits = min(block.shape) <= room
    if room >= 0 and not fits:  # a rank modulo a prime refuses at once, where an exact one takes minutes
        prime = next(primes())
        fits = rank(residues(block, prime), prime) <= room
    gates = pivot_columns(block.T) if fits else []
    if not fits or len(gates) > room:
        raise TooLarge(f"cannot enumerate regions in more than {MAX_INPUTS} dimensions")
    return gates
