"""The linear relaxation of the units that a cube depends on, and exact multipliers from its float rays.

The variables are (x, t, p, n): homogeneous inputs, and each unit's positive and negative part. The
system is a cone, so a strict inequality can be written as "at least 1" and needs no tolerance.
"""

import math
from collections.abc import Generator, Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpz_mat

from exactfd.core.passes.exact import denominator
from exactfd.facts.balanced import Balanced
from exactfd.facts.branching import simplex
from exactfd.facts.branching.farkas import multipliers
from exactfd.facts.branching.solver import Answer, Solver
from exactfd.facts.evidence import Cube, Farkas, Reach
from exactfd.facts.signs import unpack
from exactfd.facts.submatrices import integer_block, sources_of, take

_MAX_UNITS = 4200  # inputs included: the matrix takes their square in memory
_NOISES = (1e-9, 1e-7, 1e-12)  # guesses at the share of its terms' size below which a float is really 0
_NUDGE = 1e-7  # how far a ray is moved into its cone, well clear of the rounding below
_BITS = 44  # kept of each multiplier
_MAX_EXACT = 150_000  # entries of an exact system; a larger one takes too long even to build
_MAX_NULLSPACE = 80  # rows of an exact solve, which cannot be interrupted


class Ancestors(NamedTuple):
    """A cube's units, and the units and inputs with a path of nonzero weights to one."""

    inputs: np.ndarray
    by_layer: list[np.ndarray]


def ancestors(model: Balanced, cube: Cube) -> Ancestors | None:
    """None if they are too many for a linear program."""
    own = model.unit_of[[gate for gate, _ in cube]]
    by_layer: list[np.ndarray] = []
    read = np.zeros(0, np.int64)
    for depth in reversed(range(model.depth(cube))):
        by_layer.insert(0, np.union1d(read, own[model.layer_of[own] == depth] - model.offsets[depth]))
        read = sources_of(model.layers[depth], by_layer[0])
        if len(read) + sum(map(len, by_layer)) > _MAX_UNITS:
            return None
    return Ancestors(read, by_layer)


class Relaxation:
    """Rows: each unit's equation; then envelopes, triangles and the domain's sides, all of them >= 0.

    A gate whose sources are all gates has the *envelope* h <= max(W, 0) g + max(b, 0). One with a reach has
    the *triangle* of Ehlers, *Formal Verification of Piece-Wise Linear Feed-Forward Neural Networks*.
    """

    def __init__(self, model: Balanced, read: Ancestors, reach: Reach, excluded: int) -> None:
        self.model = model
        self.read = read
        self.reach = reach
        self.units = np.concatenate(
            [first + own for first, own in zip(model.offsets, read.by_layer, strict=False)]
        )
        self.gates = model.gate_of[self.units]
        self.linear = self.gates < 0
        self.t = len(read.inputs)
        self.p = slice(self.t + 1, self.t + 1 + len(self.units))
        self.n = slice(self.p.stop, self.p.stop + len(self.units))
        undecided = ~self.linear & ~unpack(excluded, model.net.gates)[self.gates].any(axis=1)
        self.envelopes = np.flatnonzero(undecided & self._reads_only_gates())
        self.triangles = [i for i in np.flatnonzero(undecided).tolist() if self.gates[i] in reach]
        self.sides = [
            (column, sign, end)
            for column, i in enumerate(read.inputs.tolist())
            for sign, end in zip((1, -1), model.domain.sides[i], strict=True)
            if end is not None
        ]
        self.matrix = self._assemble(exact=False)
        rows = np.arange(len(self.matrix))
        self.floor = np.where(rows >= len(rows) - len(self.sides), 1.0, 0.0)
        ceiling = np.where(rows < len(self.units), 0, np.inf)
        self.low = np.full(self.n.stop, -np.inf)
        self.low[self.t] = 1
        self.high = np.full(self.n.stop, np.inf)
        # The least sum of all parts has the widest margins, and tends to leave p or n at 0, as a ReLU does.
        costs = np.concatenate([np.zeros(self.t), [1.0], ~self.linear, ~self.linear])
        self._solver = Solver(costs, self.matrix, self.floor, ceiling)

    def _reads_only_gates(self) -> np.ndarray:
        layers = self.model.layers
        answers = []
        for depth, own in enumerate(self.read.by_layer):
            layer = layers[depth]
            gates_before = layers[depth - 1].gates if depth else 0
            if gates_before in (0, layer.fan_in):
                answers += [gates_before > 0] * len(own)
            else:
                answers += [all(sources_of(layer, unit) < gates_before) for unit in own[:, None]]
        return np.array(answers)

    def _assemble(self, exact: bool) -> np.ndarray:
        count = len(self.units)
        height = count + len(self.envelopes) + len(self.triangles) + len(self.sides)
        matrix = np.zeros((height, self.n.stop), object if exact else float)
        own = self._enter_weights(matrix, exact)
        row = count + len(self.envelopes)
        matrix[count:row] = np.maximum(matrix[self.envelopes], 0)
        matrix[np.arange(count, row), self.p.start + self.envelopes] = -own[self.envelopes]
        np.fill_diagonal(matrix[:count, self.p], -own)
        np.fill_diagonal(matrix[:count, self.n], own)
        for i in self.triangles:
            scale = 1 if exact else Fraction(2) ** -int(self.model.exponents[self.units[i]])
            down, up = (side * scale for side in self.reach[self.gates[i]])
            matrix[row, [self.t, self.p.start + i, self.n.start + i]] = _row([down * up, -down, -up], exact)
            row += 1
        for column, sign, end in self.sides:
            i = self.read.inputs[column]
            offset = end if exact else (end - self.model.origin[i]) / self.model.input_units[i]
            matrix[row, [column, self.t]] = _row([Fraction(sign), -sign * offset], exact)
            row += 1
        return matrix

    def _enter_weights(self, matrix: np.ndarray, exact: bool) -> np.ndarray:
        """Enter W g + b in each unit's row. Returns the factor by which that row is scaled."""
        factors = np.ones(len(self.units), matrix.dtype)
        sources = self.read.inputs
        columns = np.arange(self.t + 1)
        start = 0
        for depth, own in enumerate(self.read.by_layer):
            layer = self.model.layers[depth]
            stop = start + len(own)
            with_bias = np.append(sources, layer.fan_in)
            if exact:
                matrix[start:stop, columns] = integer_block(layer, own, with_bias)
                factors[start:stop] = denominator(layer)
            else:
                matrix[start:stop, columns] = take(self.model.matrices[depth], own, with_bias)
            sources = own
            columns = np.append(self.p.start + np.arange(start, stop), self.t)
            start = stop
        return factors

    def restrict(self, excluded: int) -> None:
        """Bound the parts as a node's signs require. A unit with no gate has a free p, and n = 0."""
        not_negative, not_zero, not_positive = unpack(excluded, self.model.net.gates)[self.gates].T
        self.low[self.p] = np.where(self.linear, -np.inf, not_zero & not_negative)
        self.low[self.n] = not_zero & not_positive & ~self.linear
        self.high[self.p] = np.where(not_positive & ~self.linear, 0, np.inf)
        self.high[self.n] = np.where(not_negative | self.linear, 0, np.inf)

    def solve(self, afresh: bool) -> Generator[float, None, Answer]:
        return self._solver.solve(self.low, self.high, afresh)

    def candidates(self, ray: np.ndarray) -> Iterator[Farkas]:
        """Integer multipliers near a float ray, cheapest first. They have yet to be tested."""
        ray = ray / np.abs(ray).max()
        for noise in _NOISES:
            support = np.flatnonzero(np.abs(ray) > noise)
            yield from self._sharpen(ray[support], support, noise)

    def _sharpen(self, ray: np.ndarray, support: np.ndarray, noise: float) -> Iterator[Farkas]:
        """Give the constraints that are tight some room, and round; or else meet them exactly."""
        rows = self.matrix[support]
        size = np.abs(ray) @ np.abs(rows)
        free = np.isinf(self.low)
        near_zero = ray @ rows > -100 * noise * size
        tight = np.flatnonzero((size > 0) & (self.high > 0) & (free | near_zero))
        if not len(tight):
            yield self._rounded_step(support, ray)
            return
        shift = np.linalg.lstsq(rows[:, tight].T, np.where(free, 0, -size)[tight])[0]
        yield self._rounded_step(support, ray + shift * (_NUDGE / max(1, np.abs(shift).max())))
        if len(support) <= _MAX_NULLSPACE and self.is_small:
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

    def solve_exactly(self) -> Generator[float, None, np.ndarray | Farkas]:
        """A point, as `Fraction` objects, or multipliers."""
        height = len(self.matrix)
        used = np.flatnonzero(self.high > 0)
        free = np.flatnonzero(np.isinf(self.low))
        slacks = -np.eye(height, dtype=object)[:, len(self.units) :]
        system = np.hstack([self.exact[:, used], -self.exact[:, free], slacks])
        corner = (self.low > 0).astype(int).astype(object)
        target = self.floor.astype(int).astype(object) - self.exact @ corner
        feasible, answer = yield from simplex.solve(system, target)
        values = [Fraction(int(entry.p), int(entry.q)) for entry in answer]
        if not feasible:
            return self._exact_step(np.arange(height), _row(values, exact=True))
        point = corner * Fraction(1)
        point[used] += values[: len(used)]
        point[free] -= np.array(values[len(used) : len(used) + len(free)], dtype=object)
        return point

    @cached_property
    def _row_units(self) -> np.ndarray:
        """The unit of each equation and envelope. The multipliers of the later rows are not stored."""
        return np.append(self.units, self.units[self.envelopes])

    def _rounded_step(self, rows: np.ndarray, ray: np.ndarray) -> Farkas:
        """A float row is the true one over its unit's power of two."""
        kept = rows[rows < len(self._row_units)]
        exponents = self.model.exponents[self._row_units[kept]]
        rounded = np.rint(np.ldexp(ray[: len(kept)], _BITS)).astype(np.int64).tolist()
        shifts = (exponents.max(initial=-(2**62)) - exponents).tolist()
        return self._step(kept, [entry << shift for entry, shift in zip(rounded, shifts, strict=True)])

    def _exact_step(self, rows: np.ndarray, factors: list[int]) -> Farkas:
        """An exact row is the true one times its layer's denominator."""
        kept = rows[rows < len(self._row_units)]
        layers = [self.model.layers[depth] for depth in self.model.layer_of[self._row_units[kept]]]
        pairs = zip(factors, layers, strict=False)
        return self._step(kept, [factor * denominator(layer) for factor, layer in pairs])

    def _step(self, rows: np.ndarray, factors: list[int]) -> Farkas:
        length = int(self.gates.max()) + 1
        y = [0] * length
        m = [0] * length
        gates = self.model.gate_of[self._row_units[rows]].tolist()
        for row, gate, factor in zip(rows.tolist(), gates, factors, strict=True):
            if row >= len(self.units):
                m[gate] = factor
            elif gate >= 0:
                y[gate] = factor
        return multipliers(y, m)


def _row(entries: list[Fraction], exact: bool) -> list:
    """A positive multiple of some rationals: as integers, or as floats of at most 1."""
    if exact:
        scale = math.lcm(*(entry.denominator for entry in entries))
        return [int(entry * scale) for entry in entries]
    largest = max(map(abs, entries)) or 1
    return [float(entry / largest) for entry in entries]
