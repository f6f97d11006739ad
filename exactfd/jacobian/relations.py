"""Exact relations among rows, through their Gram matrix: the cheap side when rows are few and long."""

import math
from collections.abc import Iterator
from functools import cached_property
from random import Random

import numpy as np

from exactfd.core.algebra import Echelon, matmul, primes, residues
from exactfd.core.algebra.echelon import block_size
from exactfd.core.algebra.lifting import UnluckyPrime, lift_kernel
from exactfd.core.algebra.modular import PRODUCT_WORK
from exactfd.core.algebra.sparse import Vector
from exactfd.core.budget import Budget
from exactfd.core.layer import DenseLayer, Layer
from exactfd.core.numbers import exact_concatenation, over_common_denominator
from exactfd.core.passes.modular import Frozen
from exactfd.core.scaled import ScaledArray
from exactfd.jacobian.space import Rows
from exactfd.network import Network


def with_constant(points: np.ndarray) -> np.ndarray:
    """An exact array of points x, as rows (x, 1)."""
    if isinstance(points, ScaledArray):
        return points.with_ones()
    return np.column_stack([points, np.ones(len(points), int).astype(points.dtype)])


class RowList:
    """All rows of some patterns: by pattern, by unit vector of (x, t) or at its one point (x, 1), by output.

    Over the rationals a matrix and its Gram matrix have the same relations among their rows.
    """

    def __init__(self, net: Network, gates: np.ndarray, points: np.ndarray | None = None) -> None:
        self.net, self.gates, self.points = net, gates, points
        self.each = net.outputs * (net.inputs + 1 if points is None else 1)
        self.count = len(gates) * self.each

    def rows(self, numbers: np.ndarray, p: int) -> Rows:
        index, rest = np.divmod(numbers, self.each)
        axis, output = np.divmod(rest, self.net.outputs)
        x = _units(axis, self.net.inputs + 1) if self.points is None else residues(self.points[index], p)
        return Rows(index, self.gates[index], x, _units(output, self.net.outputs))

    def gram(self, p: int, left: np.ndarray, right: np.ndarray, budget: Budget) -> Iterator[np.ndarray]:
        """The inner products of the rows `left` with the rows `right`, a few of the former at a time."""
        frozen = Frozen(self.net, p)
        needed, places = np.unique(np.concatenate([left, right]), return_inverse=True)
        h, g = frozen.factors(*self.rows(needed, p)[1:], budget)
        across = tuple(np.ascontiguousarray(part[places[len(left) :]].T) for part in (h, g))
        step = block_size(len(right))
        for start in range(0, len(left), step):
            budget.spend(min(step, len(left)) * len(right) * (h.shape[1] + g.shape[1]) * PRODUCT_WORK)
            some = places[: len(left)][start : start + step]
            yield frozen.gram(h[some], g[some], *across)

    def eliminate(self, p: int, budget: Budget, count: int | None = None) -> Iterator[Echelon]:
        """The echelon form of the Gram matrix of the first `count` rows, or of all, as it grows.

        The rows at its pivots are always independent.
        """
        numbers = np.arange(count or self.count)
        form = Echelon(len(numbers), p)
        for block in self.gram(p, numbers, numbers, budget):
            form.add(block, budget)
            yield form

    def relations(self, form: Echelon, budget: Budget) -> Iterator[list[Vector]]:
        """For each row that is no pivot, a verified relation that ends there. They come a few at a time."""

        def solve(q: int, columns: np.ndarray) -> Echelon:
            # The pivots among the columns determine the solution. A few more rows expose a wrong guess early.
            small, count = Echelon(len(columns), q), np.isin(columns, form.pivots).sum() + 4
            for block in self.gram(q, columns[:count], columns, budget):
                small.add(block, budget)
            return small

        found: list[Vector] = []
        others = primes(self.net.denominator, self.denominator, random=Random(form.p))
        for vectors in lift_kernel(form.kernel(), form.free, form.p, solve, others, budget):
            found += vectors
            yield []
        if found:
            yield from self._verify(found, budget)

    def _verify(self, relations: list[Vector], budget: Budget) -> Iterator[list[Vector]]:
        """A combination of rows is 0 if it is orthogonal to each: to its last, and to the shared rest.

        Those inner products are integers once scaled, so they are 0 if enough primes divide them.
        """
        last = np.array([max(relation) for relation in relations])
        terms = [
            (i, row, c)
            for i, relation in enumerate(relations)
            for row, c in relation.items()
            if row != last[i]
        ]
        which, rows, values = np.array(terms, dtype=object).reshape(-1, 3).T
        shared, places = np.unique(rows.astype(int), return_inverse=True)
        leading = np.array([relation[max(relation)] for relation in relations], dtype=object)
        bound = max(sum(map(abs, relation.values())) for relation in relations) * self.gram_bound
        modulus = 1
        for p in primes(self.net.denominator, self.denominator):
            rest, lead = np.zeros((len(relations), len(shared)), np.uint64), (leading % p).astype(np.uint64)
            rest[which.astype(int), places] = values % p
            everything = np.concatenate([shared, last])
            products = np.vstack(
                [np.zeros((0, len(everything)), np.uint32), *self.gram(p, shared, everything, budget)]
            )
            inner, across = products[:, : len(shared)], products[:, len(shared) :].T
            frozen = Frozen(self.net, p)
            squares = frozen.squares(*frozen.factors(*self.rows(last, p)[1:], budget))
            with_shared = matmul(rest, inner, p) + lead[:, None] * across
            with_last = (rest * across % p).sum(axis=1) + lead * squares
            if (with_shared % p).any() or (with_last % p).any():
                raise UnluckyPrime
            modulus *= p
            if modulus > bound:
                break
            yield []
        yield relations

    @cached_property
    def denominator(self) -> int:
        """What the primes must avoid on account of the points. Floats have only powers of 2."""
        if self.points is None or self.points.dtype != object:
            return 1
        if isinstance(self.points, ScaledArray):
            return self.points.in_lowest_terms()[1]
        return math.lcm(*{entry.denominator for entry in self.points.flat})

    @cached_property
    def gram_bound(self) -> int:
        """No inner product of two rows is larger, once all denominators are cleared.

        An entry of a row is a sum of paths, each with one coordinate and one entry or coefficient a layer.
        """
        entry = 1
        if isinstance(self.points, ScaledArray):
            entry = int(np.abs(self.points.in_lowest_terms()[0]).max())
        elif self.points is not None:
            entry = np.abs(over_common_denominator(np.unique(self.points))[0]).max()
        for layer in self.net.layers:
            entry *= _path_factor(layer)
        return self.net.parameters * int(entry) ** 2


def _path_factor(layer: Layer) -> int:
    """The sum of all that a path can pick up in a layer, in integers."""
    if isinstance(layer, DenseLayer):
        numerators, denominator = layer.integers
        return denominator + np.abs(numerators).sum()
    tables = exact_concatenation([layer.values, layer.coefficients])
    numerators, denominator = over_common_denominator(tables)
    uses = np.bincount(layer.terms, minlength=len(layer.values)).astype(object)
    return denominator + np.abs(numerators) @ np.tile(uses, 2)


def _units(places: np.ndarray, size: int) -> np.ndarray:
    return (places[:, None] == np.arange(size)).astype(np.uint32)
