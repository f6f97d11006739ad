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

_SPARE_ROWS = 4  # beyond those that determine a solution: they expose a wrong guess early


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
        self.net = net
        self.gates = gates
        self.points = points
        self.each = net.outputs * (net.inputs + 1 if points is None else 1)
        self.count = len(gates) * self.each

    def rows(self, numbers: np.ndarray, p: int) -> Rows:
        index, rest = np.divmod(numbers, self.each)
        axis, output = np.divmod(rest, self.net.outputs)
        if self.points is None:
            x = _units(axis, self.net.inputs + 1)
        else:
            distinct, places = np.unique(index, return_inverse=True)
            x = residues(self.points[distinct], p)[places]
        return Rows(index, self.gates[index], x, _units(output, self.net.outputs))

    def gram(self, p: int, left: np.ndarray, right: np.ndarray, budget: Budget) -> Iterator[np.ndarray]:
        """The inner products of the rows `left` with the rows `right`, a few of the former at a time."""
        frozen = Frozen(self.net, p)
        needed, places = np.unique(np.concatenate([left, right]), return_inverse=True)
        left_places, right_places = np.split(places, [len(left)])
        rows = self.rows(needed, p)
        h, g = frozen.factors(rows.gates, rows.x, rows.y, budget)
        right_h = np.ascontiguousarray(h[right_places].T)
        right_g = np.ascontiguousarray(g[right_places].T)
        step = block_size(len(right))
        for start in range(0, len(left), step):
            some = left_places[start : start + step]
            budget.spend(len(some) * len(right) * (h.shape[1] + g.shape[1]) * PRODUCT_WORK)
            yield frozen.gram(h[some], g[some], right_h, right_g)

    def eliminate(self, p: int, budget: Budget, count: int | None = None) -> Iterator[Echelon]:
        """The echelon form of the Gram matrix of the first `count` rows, or of all, as it grows.

        The rows at its pivots are always independent.
        """
        numbers = np.arange(count or self.count)
        form = Echelon(len(numbers), p)
        for block in self.gram(p, numbers, numbers, budget):
            form.add(block, budget)
            yield form

    def lifted_relations(self, basis: np.ndarray, p: int, budget: Budget) -> Iterator[list[Vector]]:
        """Candidates for the relations, from a basis of those modulo p; a list for each prime.

        Each of the basis is 1 at its last row, where the others are 0, and so is the relation that it gives.
        """
        last = basis.shape[1] - 1 - (basis[:, ::-1] != 0).argmax(axis=1)

        def solve(q: int, columns: np.ndarray) -> Echelon:
            determining = np.count_nonzero(~np.isin(columns, last))
            form = Echelon(len(columns), q)
            for block in self.gram(q, columns[: determining + _SPARE_ROWS], columns, budget):
                form.add(block, budget)
            return form

        others = primes(self.net.denominator, self.denominator, random=Random(p))
        return lift_kernel(basis, last, p, solve, others, budget)

    def verifying(self, relations: list[Vector], budget: Budget) -> Iterator[None]:
        """It ends only if all the relations hold, and raises `UnluckyPrime` otherwise.

        A combination of rows is 0 if it is orthogonal to each: to its last, and to the shared rest.
        Those inner products are integers once scaled, so they are 0 if enough primes divide them.
        """
        if not relations:
            return
        last = np.array([max(relation) for relation in relations])
        leading = np.array([relation[max(relation)] for relation in relations], dtype=object)
        terms = []
        for owner, relation in enumerate(relations):
            terms += [(owner, row, value) for row, value in relation.items() if row != last[owner]]
        owners, rows, values = np.array(terms, dtype=object).reshape(-1, 3).T
        shared, places = np.unique(rows.astype(int), return_inverse=True)
        longest = max(sum(map(abs, relation.values())) for relation in relations)
        modulus = 1
        for p in primes(self.net.denominator, self.denominator):
            rest = np.zeros((len(relations), len(shared)), np.uint64)
            rest[owners.astype(int), places] = values % p
            if not self._orthogonal(p, shared, rest, last, (leading % p).astype(np.uint64), budget):
                raise UnluckyPrime
            modulus *= p
            if modulus > longest * self.gram_bound:
                return
            yield

    def _orthogonal(
        self, p: int, shared: np.ndarray, rest: np.ndarray, last: np.ndarray, lead: np.ndarray, budget: Budget
    ) -> bool:
        """Modulo p. Relation i has the factors rest[i] on the rows `shared`, and lead[i] on row last[i]."""
        everything = np.concatenate([shared, last])
        no_rows = np.zeros((0, len(everything)), np.uint32)
        products = np.vstack([no_rows, *self.gram(p, shared, everything, budget)])
        among_shared = products[:, : len(shared)]
        last_with_shared = products[:, len(shared) :].T
        frozen = Frozen(self.net, p)
        ends = self.rows(last, p)
        squares = frozen.squares(*frozen.factors(ends.gates, ends.x, ends.y, budget))
        with_shared = matmul(rest, among_shared, p) + lead[:, None] * last_with_shared
        with_last = (rest * last_with_shared % p).sum(axis=1) + lead * squares
        return not (with_shared % p).any() and not (with_last % p).any()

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


def reduced_from_the_end(relations: np.ndarray, p: int, budget: Budget) -> np.ndarray:
    """A basis of the same span in which each is 1 at its last row, and the others are 0 there."""
    backward = np.flatnonzero(relations.any(axis=0))[::-1]
    form = Echelon(len(backward), p)
    form.add(relations[:, backward], budget)
    basis = np.zeros((form.rank, relations.shape[1]), np.uint32)
    basis[np.arange(form.rank), backward[form.pivots]] = 1
    basis[:, backward[form.free]] = form.tail
    return basis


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
