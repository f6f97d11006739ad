"""The linear relaxation of the neurons that a cube depends on, and exact multipliers from its float rays.

The variables are (x, t, p, n): homogeneous inputs, and each unit's positive and negative part. The
system is a cone, so a strict inequality can be written as "at least 1" and needs no tolerance.
"""

import math
from collections.abc import Generator, Iterator
from fractions import Fraction
from functools import cached_property

import highspy
import numpy as np
from flint import fmpz_mat

from exactfd.facts import simplex
from exactfd.facts.balanced import Balanced
from exactfd.facts.evidence import Cube, Farkas
from exactfd.facts.farkas import Reach, multipliers
from exactfd.facts.signs import unpack

_NOISES = (1e-9, 1e-7, 1e-12)  # guesses at the share of its terms' size below which a float is really 0
_NUDGE = 1e-7  # how far a ray is moved into its cone, well clear of the rounding below
_BITS = 44  # kept of each multiplier
_MAX_EXACT = 150_000  # entries of an exact system; a larger one takes too long even to build
_MAX_NULLSPACE = 80  # rows of an exact solve, which cannot be interrupted
_SLICE = 0.2  # seconds that the LP solver may run between two looks at the clock
_OPTIONS = {
    "output_flag": False,
    "presolve": "off",  # it would discard the basis and the ray
    "simplex_scale_strategy": 0,  # the model is balanced already
    "simplex_dual_edge_weight_strategy": 0,
    "threads": 1,
}


class Relaxation:
    """Rows: each unit's equation; then envelopes, triangles and the domain's sides, all of them >= 0."""

    def __init__(self, model: Balanced, cube: Cube, reach: Reach, excluded: int) -> None:
        self.model, self.reach = model, reach
        ruled_out = unpack(excluded, model.net.gates)
        self.units = _ancestors(model, cube)
        self.gates = model.gate_of[self.units]
        self.linear = self.gates < 0
        open_ = ~self.linear & ~ruled_out[self.gates].any(axis=1)
        after_relu = np.array([False, *(layer.relu for layer in model.layers)])[model.layer_of[self.units]]
        self.envelopes = np.flatnonzero(open_ & after_relu)
        self.triangles = [i for i in np.flatnonzero(open_).tolist() if self.gates[i] in reach]
        self.sides = [
            (i, sign, end)
            for i, side in enumerate(model.domain.sides)
            for sign, end in zip((1, -1), side, strict=True)
            if end is not None
        ]
        self.t = model.net.inputs
        self.p = slice(self.t + 1, self.t + 1 + len(self.units))
        self.n = slice(self.p.stop, self.p.stop + len(self.units))
        self.matrix = self._assemble(exact=False)
        self.floor = (np.arange(len(self.matrix)) >= len(self.matrix) - len(self.sides)) * 1.0
        self.low, self.high = np.full(self.n.stop, -np.inf), np.full(self.n.stop, np.inf)
        self.low[self.t] = 1
        self.highs = self._load()

    def _assemble(self, exact: bool) -> np.ndarray:
        model, count = self.model, len(self.units)
        height = count + len(self.envelopes) + len(self.triangles) + len(self.sides)
        matrix = np.zeros((height, self.n.stop), object if exact else float)
        own = np.ones(count, matrix.dtype)
        sources, columns, start = np.arange(self.t), np.arange(self.t + 1), 0
        for depth in range(model.layer_of[self.units[-1]] + 1):
            rows = self.units[model.layer_of[self.units] == depth] - model.offsets[depth]
            block, stop = model.matrices[depth], start + len(rows)
            if exact:
                block, own[start:stop] = model.layers[depth].integers
            matrix[start:stop, columns] = block[rows][:, np.append(sources, -1)]
            sources, columns, start = rows, np.append(self.p.start + np.arange(start, stop), self.t), stop
        row = count + len(self.envelopes)
        matrix[count:row] = np.maximum(matrix[self.envelopes], 0)
        matrix[np.arange(count, row), self.p.start + self.envelopes] = -own[self.envelopes]
        np.fill_diagonal(matrix[:count, self.p], -own)
        np.fill_diagonal(matrix[:count, self.n], own)
        for i in self.triangles:
            scale = 1 if exact else Fraction(2) ** -int(model.exponents[self.units[i]])
            down, up = (side * scale for side in self.reach[self.gates[i]])
            matrix[row, [self.t, self.p.start + i, self.n.start + i]] = _row([down * up, -down, -up], exact)
            row += 1
        for i, sign, end in self.sides:
            offset = end if exact else (end - model.origin[i]) * 2 ** -int(model.zoom[i])
            matrix[row, [i, self.t]] = _row([Fraction(sign), -sign * offset], exact)
            row += 1
        return matrix

    def _load(self) -> highspy.Highs:
        highs = highspy.Highs()
        for option, value in _OPTIONS.items():
            highs.setOptionValue(option, value)
        # The least sum of all parts has the widest margins, and tends to leave p or n at 0, as a ReLU does.
        costs = np.concatenate([np.zeros(self.t), [1.0], ~self.linear, ~self.linear])
        rows, columns = np.nonzero(self.matrix)
        ceiling = np.where(np.arange(len(self.matrix)) < len(self.units), 0, np.inf)
        starts = np.searchsorted(rows, np.arange(len(self.matrix)))
        highs.addCols(len(costs), costs, self.low, self.high, 0, [], [], [])
        highs.addRows(
            len(ceiling), self.floor, ceiling, len(rows), starts, columns, self.matrix[rows, columns]
        )
        self._columns = np.arange(len(costs), dtype=np.int32)
        return highs

    def restrict(self, excluded: int) -> None:
        """Bound the parts as a node's signs require."""
        negative, zero, positive = unpack(excluded, self.model.net.gates)[self.gates].T
        self.low[self.p] = np.where(self.linear, -np.inf, zero & negative)
        self.low[self.n] = zero & positive & ~self.linear
        self.high[self.p] = np.where(positive & ~self.linear, 0, np.inf)
        self.high[self.n] = np.where(negative | self.linear, 0, np.inf)

    def solve(self, afresh: bool) -> Generator[None, None, tuple[np.ndarray | None, np.ndarray | None]]:
        """A float point or a float ray, or neither if the solver fails."""
        highs, statuses = self.highs, highspy.HighsModelStatus
        if afresh:
            highs.clearSolver()
        highs.changeColsBounds(len(self._columns), self._columns, self.low, self.high)
        status = statuses.kTimeLimit
        while status == statuses.kTimeLimit:
            yield
            highs.setOptionValue("time_limit", highs.getRunTime() + _SLICE)
            if highs.run() == highspy.HighsStatus.kError:
                highs.setOptionValue("threads", 0)  # the process's first use of HiGHS fixes their number
            status = highs.getModelStatus()
        if status == statuses.kOptimal:
            return np.array(highs.getSolution().col_value), None
        if highs.getDualRayExist()[1]:
            return None, highs.getDualRay()[2]
        return None, None

    def candidates(self, ray: np.ndarray) -> Iterator[Farkas]:
        """Integer multipliers near a float ray, cheapest first. They have yet to be tested."""
        ray = ray / np.abs(ray).max()
        for noise in _NOISES:
            support = np.flatnonzero(np.abs(ray) > noise)
            yield from self._sharpen(ray[support], support, noise)

    def _sharpen(self, ray: np.ndarray, support: np.ndarray, noise: float) -> Iterator[Farkas]:
        """Give the constraints that are tight some room, and round; or else meet them exactly."""
        rows = self.matrix[support]
        size, free = np.abs(ray) @ np.abs(rows), np.isinf(self.low)
        tight = np.flatnonzero((size > 0) & (self.high > 0) & (free | (ray @ rows > -noise * 100 * size)))
        moved = ray
        if len(tight):
            shift = np.linalg.lstsq(rows[:, tight].T, (free[tight] - 1.0) * size[tight])[0]
            moved = ray + shift * (_NUDGE / max(1, np.abs(shift).max()))
        units = np.append(self.units, self.units[self.envelopes])
        kept = support[support < len(units)]
        exponents = self.model.exponents[units[kept]]
        rounded = np.rint(np.ldexp(moved[: len(kept)], _BITS)).astype(np.int64).tolist()
        shifts = (exponents.max(initial=-(2**62)) - exponents).tolist()
        yield self._step(kept, [entry << shift for entry, shift in zip(rounded, shifts, strict=True)])
        if len(tight) and len(support) <= _MAX_NULLSPACE and self.is_small:
            basis, nullity = fmpz_mat(self.exact[support][:, tight].T.tolist()).nullspace()
            if nullity == 1:
                vector = [int(basis[i, 0]) for i in range(len(support))]
                largest = np.abs(ray).argmax()
                sign = 1 if (vector[largest] > 0) == (ray[largest] > 0) else -1
                yield self._exact_step(support, [sign * entry for entry in vector])

    @property
    def is_small(self) -> bool:
        return self.matrix.size <= _MAX_EXACT

    @cached_property
    def exact(self) -> np.ndarray:
        """The same rows and columns in integers, with nothing rescaled."""
        return self._assemble(exact=True)

    def solve_exactly(self) -> Generator[None, None, np.ndarray | Farkas]:
        """A point, as `Fraction` objects, or multipliers."""
        count, height = len(self.units), len(self.matrix)
        used, free = np.flatnonzero(self.high > 0), np.flatnonzero(np.isinf(self.low))
        corner = (self.low > 0).astype(int).astype(object)
        system = np.hstack(
            [self.exact[:, used], -self.exact[:, free], -np.eye(height, dtype=object)[:, count:]]
        )
        target = self.floor.astype(int).astype(object) - self.exact @ corner
        feasible, answer = yield from simplex.solve(system, target)
        values = [Fraction(int(entry.p), int(entry.q)) for entry in answer]
        if not feasible:
            return self._exact_step(np.arange(height), _row(values, exact=True))
        point = corner * Fraction(1)
        point[used] += values[: len(used)]
        point[free] -= np.array(values[len(used) : len(used) + len(free)], dtype=object)
        return point

    def _exact_step(self, rows: np.ndarray, factors: list[int]) -> Farkas:
        """An exact row is the true one times its layer's denominator."""
        depths = self.model.layer_of[np.append(self.units, self.units[self.envelopes])]
        kept = rows[rows < len(depths)]
        pairs = zip(factors, depths[kept], strict=False)
        return self._step(kept, [factor * self.model.layers[depth].integers[1] for factor, depth in pairs])

    def _step(self, rows: np.ndarray, factors: list[int]) -> Farkas:
        count = len(self.units)
        y, m = ([0] * self.model.net.gates for _ in range(2))
        for row, factor in zip(rows.tolist(), factors, strict=True):
            if row >= count:
                m[self.gates[self.envelopes[row - count]]] = factor
            elif not self.linear[row]:
                y[self.gates[row]] = factor
        return multipliers(y, m)


def _ancestors(model: Balanced, cube: Cube) -> np.ndarray:
    """The cube's units, and those with a path of nonzero weights to one."""
    wanted = np.zeros(len(model.gate_of), np.bool_)
    wanted[model.unit_of[[gate for gate, _ in cube]]] = True
    for depth in range(model.depth(cube) - 1, 0, -1):
        before, start, stop = model.offsets[depth - 1 : depth + 2]
        wanted[before:start] |= (model.layers[depth].weights[wanted[start:stop]] != 0).any(axis=0)
    return np.flatnonzero(wanted)


def _row(entries: list[Fraction], exact: bool) -> list:
    """A positive multiple of some rationals: as integers, or as floats of at most 1."""
    if exact:
        scale = math.lcm(*(entry.denominator for entry in entries))
        return [int(entry * scale) for entry in entries]
    largest = max(map(abs, entries)) or 1
    return [float(entry / largest) for entry in entries]
