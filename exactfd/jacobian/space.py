"""The span of the rows of many regions, modulo a prime. Its rank is a proved lower bound."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import Echelon
from exactfd.core.algebra.echelon import block_size
from exactfd.core.algebra.modular import PRODUCT_WORK, add_product, power, u64
from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.core.passes.compiled import (
    GATE,
    GATES,
    Sparse,
    both_passes,
    dot,
    forward,
    varied_terms,
    write_gradient,
)
from exactfd.core.passes.modular import WORK, Frozen
from exactfd.network import Network

_PASS_WORK = 0.5  # operations for each weight, in the test of one pattern: half of the gates are off


class Rows(NamedTuple):
    """Row i is the gradient of y[i] . f(x[i]) with `gates[i]` frozen, of region or point `index[i]`."""

    index: np.ndarray  # type: ignore[assignment]
    gates: np.ndarray
    x: np.ndarray
    y: np.ndarray


class RowSpace:
    """Keeps only rows that raise the rank. A random kernel vector finds them, at the cost of a forward pass.

    A row is missed with probability about 2 / p, which could only make the bound lower. A `support`
    is a gauge and some other parameters, in increasing order; the rows are cut down to those `columns`.
    """

    def __init__(self, net: Network, p: int, support: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        self.net = net
        self.p = p
        self.frozen = Frozen(net, p)
        self.gauge = None if support is None else support[0]
        self.columns: np.ndarray = np.arange(net.parameters) if support is None else support[1]
        self.echelon = Echelon(len(self.columns), p)
        self.seen = 0
        self._rng = np.random.default_rng(p)
        self._probes: np.ndarray | None = None
        x, y = self._draw(0)
        self._parts = [Rows(np.zeros(0, np.int64), np.zeros((0, net.gates), np.bool_), x, y)]
        self.rank = 0
        self._hope = net.parameters  # rows that the next step may find: a probe costs as much as a row

    @property
    def basis(self) -> Rows:
        """`rank` independent rows. Their index counts all that was ever given to `add`, in order."""
        self._parts = [Rows(*map(np.concatenate, zip(*self._parts, strict=True)))]
        return self._parts[0]

    @property
    def unused(self) -> np.ndarray:
        """For each parameter, whether it is a column on which every row is 0."""
        unused = np.zeros(self.net.parameters, np.bool_)
        unused[self.columns] = self.echelon.unused
        return unused

    def without_unused(self) -> tuple[Echelon, np.ndarray]:
        """The rows on only the parameters that they use, and which those are."""
        form, used = self.echelon.without_unused()
        return form, self.columns[used]

    def add(self, gates: np.ndarray, budget: Budget | None = None, points: np.ndarray | None = None) -> int:
        """Add all rows of these patterns, or those at `points` (residues of (x, t)). Returns the gain."""
        before = self.rank
        for _ in self.adding(gates, budget or Budget(), points):
            pass
        return self.rank - before

    def adding(self, gates: np.ndarray, budget: Budget, points: np.ndarray | None = None) -> Iterator[None]:
        """As `add`, with a pause after each step."""
        gates = np.require(gates, np.bool_, ["C", "W"])
        frozen = self.frozen
        network = frozen.theta, frozen.layout, frozen.sparse, frozen.size, self.p
        pass_work = self.net.products + frozen.size
        most = min(self.net.architecture_bound, len(self.columns))
        first_index = self.seen
        self.seen += len(gates)
        start = 0
        while start < len(gates) and self.rank < most:
            budget.check()
            if self._probes is None:
                self._probes = self._random_kernel_vectors(min(most - self.rank, self._hope), budget)
            x, y = self._draw(len(self._probes))
            rows = np.zeros_like(self._probes)
            chosen = np.empty(len(x), np.int64)
            span = slice(start, start + 1 + 4 * WORK // pass_work)
            at = x[:0] if points is None else np.require(points[span], np.uint32, ["C", "W"])
            found, done = _select(*network, gates[span], at, x, y, self._probes, rows, chosen)
            budget.count((done + 4 * found) * pass_work * _PASS_WORK + found * rows.size * 4 * PRODUCT_WORK)
            if found:
                self._probes = None
                self._hope = 4 * found + 16
                budget.count(self.echelon.work(found))
                kept = np.flatnonzero(self.echelon.add(rows[:found].take(self.columns, axis=1)))
                index = start + chosen[kept]
                self._parts.append(Rows(first_index + index, gates[index], x[kept], y[kept]))
                self.rank += len(kept)
            start += done
            yield

    def _random_kernel_vectors(self, count: int, budget: Budget) -> np.ndarray:
        count = min(count, block_size(len(self.columns)))
        budget.count(count * self.echelon.tail.size * PRODUCT_WORK)
        values = self._rng.integers(0, self.p, (count, len(self.echelon.free)), np.uint32)
        vectors = np.zeros((count, self.net.parameters), np.uint32)
        vectors[:, self.columns] = self.echelon.kernel(values)
        return vectors

    def _draw(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        x = self._rng.integers(1, self.p, (count, self.net.inputs + 1), np.uint32)
        return x, self._rng.integers(1, self.p, (count, self.net.outputs), np.uint32)


@jit()
def first_failure(
    theta: np.ndarray,
    layout: np.ndarray,
    sparse: Sparse,
    size: int,
    p: int,
    gates: np.ndarray,
    start: int,
    points: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    vector: np.ndarray,
) -> int:
    """The first pattern from `start` on whose row at (x, y) is not orthogonal to `vector`, or len(gates).

    If there are `points`, each pattern's own takes the place of x, and is left there.
    """
    h = np.zeros(size, np.uint32)
    dh = np.zeros(size, np.uint32)
    changes = varied_terms(sparse, vector, p)
    for i in range(start, len(gates)):
        first = 0
        if len(points) or i == start:
            for j in range(len(x)):
                h[j] = x[j] = points[i, j] if len(points) else x[j]
        else:  # neighbours in a depth-first order share their early layers
            differs = 0
            while differs < gates.shape[1] and gates[i, differs] == gates[i - 1, differs]:
                differs += 1
            while first < len(layout) and layout[first, GATE] + layout[first, GATES] <= differs:
                first += 1
        forward(theta, layout, sparse, p, gates[i], first, h, vector, changes, dh)
        if dot(y, np.int64(0), dh, size - 1 - len(y), len(y), p):  # type: ignore[arg-type]
            return i
    return len(gates)


@jit()
def _select(
    theta: np.ndarray,
    layout: np.ndarray,
    sparse: Sparse,
    size: int,
    p: int,
    gates: np.ndarray,
    points: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    probes: np.ndarray,
    rows: np.ndarray,
    chosen: np.ndarray,
) -> tuple[int, int]:
    """Find up to len(probes) independent rows. Returns their number, and how many patterns are exhausted.

    Each row found uses up one probe: the later ones become combinations, `mix`, that are orthogonal to it.
    """
    count, columns = probes.shape
    zero = np.int64(0)
    h = np.zeros(size, np.uint32)
    g = np.zeros(size, np.uint32)
    mix = np.zeros((count, count), np.uint32)
    products = np.zeros(count, np.uint32)
    for k in range(count):
        mix[k, k] = 1
    at = zero
    for k in range(count):
        vector = np.zeros((1, columns), np.uint32)
        add_product(vector, mix[k : k + 1], probes, p)
        at = first_failure(theta, layout, sparse, size, p, gates, at, points, x[k], y[k], vector[0])  # type: ignore
        if at == len(gates):
            return k, len(gates)
        chosen[k] = at
        row = rows[k]
        both_passes(theta, layout, sparse, p, gates[at], x[k], y[k], h, g)
        write_gradient(row, layout, sparse, p, h, g)
        for j in range(count):
            products[j] = dot(probes[j], zero, row, zero, columns, p)  # type: ignore[arg-type]
        inverse = u64(power(np.int64(dot(mix[k], zero, products, zero, count, p)), p - 2, p))  # type: ignore
        for j in range(k + 1, count):
            factor = (u64(p) - dot(mix[j], zero, products, zero, count, p)) * inverse % u64(p)  # type: ignore
            for i in range(k + 1):
                mix[j, i] = (u64(mix[j, i]) + factor * u64(mix[k, i])) % u64(p)
    return count, at  # type: ignore[return-value]
