"""The rank of a batch's Jacobian modulo a prime, with many rows eliminated for almost nothing.

Take one dense layer. Choose *basis points*, whose activations h_b are a basis of all the points' activations,
so that h_i is the sum of c_ib h_b. As coordinates on the layer's parameters, take the changes that they make
to the pre-activations at the basis points. The row g (x) h_i then becomes g (x) c_i. So the rows of a basis
point touch only its own few columns of the layer, and are eliminated there, one point at a time. Dense work
is needed only for their Schur complement.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import Echelon, matmul
from exactfd.core.algebra.modular import PRODUCT_WORK, add_product, reduce_into
from exactfd.core.algebra.products import TILED_PRODUCT_WORK
from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.core.layer import DenseLayer
from exactfd.jacobian.entries import ENTRY_WORK, BatchJacobian, used
from exactfd.network import Network

_ENTRIES = 1 << 24  # of a temporary array
_MOST_LOCAL_ENTRIES = 1 << 27  # of the basis points' rows, which an elimination by rows holds twice: 1 GB
_MOST_RELATION_ENTRIES = 1 << 25  # lifting them takes some 30 bytes each
_DEPENDENT_SHARE = 0.1  # of the square of the short side: about the products that a dependent line takes
_FEWEST_COLUMNS = 256  # or rows, written out at once, so that the calls cost little
_POINT_WORK = 100_000  # operations for the elimination at one basis point, besides its products


class Pivoting(NamedTuple):
    """The dense layer to eliminate on, if any, and how many rows and columns that removes at most."""

    depth: int | None
    rows: int
    columns: int


def best_pivoting(net: Network, points: int) -> Pivoting:
    best = Pivoting(None, 0, 0)
    for depth, layer in enumerate(net.layers):
        if isinstance(layer, DenseLayer):
            basis = min(layer.block, points)
            rows = basis * min(layer.width, net.outputs)
            if rows > best.rows:
                best = Pivoting(depth, rows, rows + (layer.block - basis) * layer.width)
    return best


def complement_work(net: Network, points: int) -> float:
    """A guess at the operations for one prime."""
    pivoting = best_pivoting(net, points)
    rows = points * net.outputs - pivoting.rows
    columns = net.parameters - pivoting.columns
    short, long = sorted([rows, columns])
    dense = short**2 * (short / 3 + _DEPENDENT_SHARE * (long - short)) * TILED_PRODUCT_WORK
    return pivoting.rows / net.outputs * _POINT_WORK + rows * columns * ENTRY_WORK + dense


class BatchComplement:
    """The Schur complement of the rows that the basis points give, which are the `local_rows`.

    Rows are numbered by point, and then by output. The complement has all the rows of its `points`. Its first
    columns are the layer's that have no pivot, and the rest are the other parameters. If neither side is
    within `largest_side`, it keeps only the first points, and is not `complete`.
    """

    points: np.ndarray

    def __init__(self, jacobian: BatchJacobian, largest_side: int, budget: Budget) -> None:
        count = jacobian.points
        self.jacobian = jacobian
        self.p = jacobian.p
        self.outputs = jacobian.net.outputs
        self._budget = budget
        self._rng = np.random.default_rng(self.p)
        self._others = jacobian.columns
        depth = best_pivoting(jacobian.net, count).depth
        if depth is None:
            h = np.zeros((count, 0), np.uint32)
            self._g = np.zeros((count, self.outputs, 0), np.uint32)
        else:
            h = jacobian.h[depth]
            self._g = jacobian.g[depth]
            first, end = jacobian.net.parameter_offsets[depth : depth + 2]
            self._others = self._others[(self._others < first) | (self._others >= end)]
        self._choose_basis(h)
        self._eliminate_locally()
        self.columns = len(self._free_owners) + len(self._others)
        local_entries = len(self._basis) * self.outputs * len(self._others)
        narrow = self.columns <= largest_side and local_entries <= _MOST_LOCAL_ENTRIES
        self._tall = narrow and self.columns < len(self.points) * self.outputs
        self.complete = self._tall or len(self.points) * self.outputs <= largest_side
        if not self.complete:
            self.points = self.points[: largest_side // self.outputs]
        self.rows = (self.points[:, None] * self.outputs + np.arange(self.outputs)).ravel()
        self._form: Echelon | None = None  # of the transpose, once it holds all the columns

    def _choose_basis(self, h: np.ndarray) -> None:
        form = Echelon(len(h), self.p)
        form.add(h.T, self._budget)
        self._basis = form.pivots
        self._c = np.zeros((len(h), form.rank), np.uint32)
        self._c[form.pivots, np.arange(form.rank)] = 1
        self._c[form.free] = form.tail.T

    def _eliminate_locally(self) -> None:
        """Bring each basis point's derivatives to reduced form, and keep how that combines its outputs."""
        outputs = self.outputs
        width = self._g.shape[2]
        shape = (len(self._basis), outputs)
        self._pivots = np.full(shape, -1)  # the unit at which each reduced row is 1, or -1 past the last
        self._reduced = np.zeros((*shape, width), np.uint32)
        self._mixing = np.zeros((*shape, outputs), np.uint32)
        local = np.zeros((len(self._g), outputs), bool)
        free = used(self._g, self._c).T
        identity = np.eye(outputs, dtype=np.uint32)
        for b, point in enumerate(self._basis.tolist()):
            self._budget.spend(_POINT_WORK + outputs**2 * width)
            local[point] = Echelon(width, self.p).add(self._g[point])
            form = Echelon(width + outputs, self.p)
            form.add(np.hstack([self._g[point], identity])[local[point]])
            rows = np.zeros((form.rank, width + outputs), np.uint32)
            rows[:, form.free] = form.tail
            self._pivots[b, : form.rank] = form.pivots
            self._reduced[b, : form.rank] = rows[:, :width]
            self._mixing[b, : form.rank] = rows[:, width:]
            free[b, form.pivots] = False
        self.local_rows = np.flatnonzero(local)
        self.points = np.flatnonzero(~local.all(axis=1))
        owners, units = np.nonzero(free)
        self._free_owners: np.ndarray = owners  # the basis point of each of the layer's columns
        self._free_units: np.ndarray = units

    def independent_rows(self) -> Iterator[np.ndarray]:
        """The numbers of ever more independent rows. The last are as many as the rank modulo the prime."""
        yield self.local_rows
        if not len(self.rows):
            return
        for found in self._by_rows() if self._tall else self._by_columns():
            yield np.concatenate([self.local_rows, self.rows[found]])

    def relations(self, most_rows: int) -> np.ndarray | None:
        """A basis of the relations among all the Jacobian's rows, once `independent_rows` has ended.

        None if the elimination was by rows, or the relations are too many or involve over `most_rows` rows.
        """
        form = self._form
        if form is None or not self.complete:
            return None
        # Local rows are 0 in the complement, which is no relation.
        wanted = np.flatnonzero(~np.isin(self.rows[form.free], self.local_rows))
        involved = len(wanted) + np.count_nonzero(form.tail[:, wanted].any(axis=1))
        if involved > most_rows or len(wanted) * self.jacobian.points * self.outputs > _MOST_RELATION_ENTRIES:
            return None
        relations = np.zeros((len(wanted), self.jacobian.points * self.outputs), np.uint32)
        relations[np.arange(len(wanted)), self.rows[form.free[wanted]]] = 1
        relations[:, self.rows[form.pivots]] = (self.p - form.tail[:, wanted].T) % self.p
        for relation in relations:
            self._add_local_rows(relation.reshape(-1, self.outputs))
        return relations

    def _add_local_rows(self, relation: np.ndarray) -> None:
        """Complete a relation of the complement, given by point and output, by the rows that reduced it."""
        p = self.p
        points = np.flatnonzero(relation.any(axis=1))
        width = self._g.shape[2]
        self._budget.spend(
            _POINT_WORK + (len(points) + self.outputs) * len(self._basis) * width * PRODUCT_WORK
        )
        derivatives = np.zeros((len(points), 1, width), np.uint32)
        _add_products(derivatives, relation[points][:, None].copy(), self._g[points], p)
        on_layer = matmul(self._c[points].T, derivatives[:, 0], p)
        at_pivots = np.take_along_axis(on_layer, self._pivots, axis=1)  # `_mixing` is 0 where there is none
        terms = relation[self._basis][:, None].copy()
        _add_products(terms, ((p - at_pivots) % p)[:, None].copy(), self._mixing, p)
        relation[self._basis] = terms[:, 0]

    def _by_columns(self) -> Iterator[np.ndarray]:
        """The echelon form of the transpose. Its pivots are independent rows."""
        form = Echelon(len(self.rows), self.p)
        # Neighbouring columns tend to be dependent, and a dependent one costs least near the end.
        free = self._rng.permutation(len(self._free_owners))
        dense = np.count_nonzero(~np.isin(self._others, self.jacobian.written_out))
        others = [self._rng.permutation(part) for part in np.split(self._others, [dense])]
        for kind, columns in enumerate([free, *others]):
            start = 0
            while start < len(columns) and len(form.free):
                some = columns[start : start + max(form.step, _FEWEST_COLUMNS)]
                if kind == 0:
                    block = self._on_layer(self.points, some)
                else:
                    block = self._on_others(self.points, some, self._local_entries(some))
                block = block.reshape(len(self.rows), -1)
                form.add(block.T[block.any(axis=0)], self._budget)
                start += len(some)
                yield form.pivots
        self._form = form

    def _by_rows(self) -> Iterator[np.ndarray]:
        form = Echelon(self.columns, self.p)
        free = np.arange(len(self._free_owners))
        local_entries = self._local_entries(self._others)
        fresh = np.zeros((len(self.points), self.outputs), bool)
        start = 0
        while start < len(self.points) and len(form.free):
            some = slice(start, start + max(max(form.step, _FEWEST_COLUMNS) // self.outputs, 1))
            points = self.points[some]
            parts = self._on_layer(points, free), self._on_others(points, self._others, local_entries)
            block = np.concatenate(parts, axis=2).reshape(-1, self.columns)
            fresh[some] = form.add(block, self._budget).reshape(-1, self.outputs)
            start = some.stop
            yield np.flatnonzero(fresh)

    def _on_layer(self, points: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Entries by point, output and column: c_ib g . n, for a kernel vector n of the basis point b."""
        p = self.p
        width = self._g.shape[2]
        owners = self._free_owners[columns]
        units = self._free_units[columns]
        rows = len(points) * self.outputs
        self._budget.spend(rows * len(columns) * (ENTRY_WORK + width * PRODUCT_WORK))
        places = np.arange(len(columns))
        kernel = np.zeros((width + 1, len(columns)), np.uint32)  # the last row takes the pivots of -1
        kernel[self._pivots[owners], places[:, None]] = (p - self._reduced[owners, :, units]) % p
        kernel[units, places] = 1
        block = matmul(self._g[points].reshape(rows, width), kernel[:width], p)
        block = block.reshape(len(points), self.outputs, len(columns))
        _scale(block, np.ascontiguousarray(self._c[points].take(owners, axis=1)), p)
        return block

    def _local_entries(self, columns: np.ndarray) -> np.ndarray:
        """The reduced rows of the basis points, on these other parameters."""
        entries = self.jacobian.block(self._basis, columns)
        self._budget.spend(entries.size * self.outputs * PRODUCT_WORK)
        reduced = np.zeros_like(entries)
        _add_products(reduced, self._mixing, entries, self.p)
        return reduced

    def _on_others(self, points: np.ndarray, columns: np.ndarray, local_entries: np.ndarray) -> np.ndarray:
        """A row loses c_ib g_u times the reduced row of b with its pivot at the unit u.

        The sums over b are taken first, since all the outputs of a point share them.
        """
        p = self.p
        block = self.jacobian.block(points, columns)
        units = np.unique(self._pivots[self._pivots >= 0])
        step = _ENTRIES // (len(units) * len(columns) + 1) + 1
        for start in range(0, len(points), step):
            some = points[start : start + step]
            self._budget.spend(len(some) * len(columns) * (len(self.local_rows) * PRODUCT_WORK + len(units)))
            c = self._c[some]
            sums = np.empty((len(some), len(units), len(columns)), np.uint32)
            for place, unit in enumerate(units.tolist()):
                owners, ranks = np.nonzero(self._pivots == unit)
                sums[:, place] = matmul(c[:, owners], local_entries[owners, ranks], p)
            factors = np.ascontiguousarray((p - self._g[some][:, :, units]) % p)
            _add_products(block[start : start + step], factors, sums, p)
        return block


@jit()
def _add_products(out: np.ndarray, a: np.ndarray, b: np.ndarray, p: int) -> None:
    """out[i] += a[i] @ b[i]."""
    for i in range(len(out)):
        add_product(out[i], a[i], b[i], p)


@jit()
def _scale(block: np.ndarray, factors: np.ndarray, p: int) -> None:
    """block[i, k] *= factors[i]."""
    products = np.empty(block.shape[2], np.uint64)
    for i in range(block.shape[0]):
        for k in range(block.shape[1]):
            for j in range(len(products)):
                products[j] = np.uint64(block[i, k, j]) * np.uint64(factors[i, j])
            reduce_into(block[i, k], products, p)
