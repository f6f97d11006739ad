"""Forward and backward passes modulo a prime, with the gates frozen.

A row of the Jacobian is the gradient of y . f(x) for one pattern of gates, with x = (inputs, t) in
homogeneous coordinates. It is linear in x and in y, so x need not lie in the pattern's region.
"""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from exactfd.core.algebra.modular import TERMS, reduce_into, residues
from exactfd.core.algebra.products import matmul
from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.layer import FIXED, DenseLayer, SparseLayer
from exactfd.core.passes import compiled
from exactfd.core.passes.compiled import BLOCK, DENSE, FAN_IN, PARAMETER, ROW, SOURCE, Sparse

WORK = 1 << 26  # products between two looks at the clock


class Frozen:
    """A circuit modulo p. Activations lie in one array: each layer's inputs and t, and last the outputs.

    On a dense layer, a row of the Jacobian is the outer product of the derivatives g and the activations h.
    A row's *factors* are those arrays, extended so that this holds for every parameter: h by the row's own
    entries on the parameters that are in no dense layer, and g by a 1.
    """

    def __init__(self, net: Circuit, p: int) -> None:
        if net.softmax:
            raise AssertionError("a bug in exactfd: the Jacobian of a softmax is that of its `contrasts`")
        self.net = net
        self.p = p
        if net.is_chain:
            parts = [residues(layer.matrix[:, : layer.block], p).ravel() for layer in net.chain()]
            self.theta = np.concatenate(parts)
        else:
            self.theta = residues(net.theta, p)
        structure = _structure(net)
        self.layout = structure.layout
        self.size = structure.size
        self.written_out = structure.written_out
        """The parameters that are in no dense layer."""
        layers = [layer for layer in net.layers if isinstance(layer, SparseLayer)]
        self.sparse = Sparse(
            structure.starts,
            structure.sources,
            structure.terms,
            _joined([residues(layer.values, p) for layer in layers], np.uint32),
            _joined([residues(layer.coefficients, p) for layer in layers], np.uint32),
            structure.parameters,
        )

    def sources_of(self, depth: int) -> slice:
        """Where a layer's inputs and t lie among the activations."""
        start = self.layout[depth, SOURCE]
        return slice(start, start + self.layout[depth, FAN_IN] + 1)

    def units_of(self, depth: int) -> slice:
        """Where a layer's values lie in h, and the derivatives by its pre-activations in g."""
        start = self.sources_of(depth).stop
        return slice(start, start + self.net.layers[depth].width)

    def passes(
        self,
        gates: np.ndarray,
        x: np.ndarray,
        y: np.ndarray,
        budget: Budget | None = None,
        depth: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row (gates, x, y), the activations h and the derivatives g by the pre-activations.

        With `depth`, the passes stop at that layer, and y weighs its values.
        """
        layout = self.layout if depth is None else self.layout[: depth + 1]
        size = self.units_of(len(layout) - 1).stop + 1
        h, g = np.zeros((2, len(gates), size), np.uint32)
        gates = np.require(gates, np.bool_, ["C", "W"])
        x = np.require(x, np.uint32, ["C", "W"])
        y = np.require(y, np.uint32, ["C", "W"])
        cost = self.net.products + self.size
        step = WORK // cost + 1
        for start in range(0, len(gates), step):
            rows = [part[start : start + step] for part in (gates, x, y, h, g)]
            if budget is not None:
                budget.spend(len(rows[0]) * cost)
            compiled.all_passes(self.theta, layout, self.sparse, self.p, *rows)
        return h, g

    def factors(
        self, gates: np.ndarray, x: np.ndarray, y: np.ndarray, budget: Budget | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The factors of each row (gates, x, y)."""
        h, g = self.passes(gates, x, y, budget)
        if not len(self.written_out):
            return h, g
        own = self.written_out_entries(h, g, budget)
        return np.hstack([h, own]), np.hstack([g, np.ones((len(g), 1), np.uint32)])

    def written_out_entries(self, h: np.ndarray, g: np.ndarray, budget: Budget | None = None) -> np.ndarray:
        """The entries on the parameters `written_out`, from the passes of some rows."""
        own = np.zeros((len(h), len(self.written_out)), np.uint32)
        for out, row_h, row_g in zip(own, h, g, strict=True):
            if budget is not None:
                budget.spend(len(self.sparse.sources))
            compiled.add_sparse_gradient(
                out, self._term_columns, self.layout, self.sparse, self.p, row_h, row_g
            )
        return own

    def rows(self, gates: np.ndarray, x: np.ndarray, y: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The chosen columns of these rows."""
        return self.entries(*self.factors(gates, x, y), columns)

    def entries(self, h: np.ndarray, g: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Rows from their factors: the entry of a weight is its source's h times its target's g."""
        layer = self.layout[np.searchsorted(self.layout[:, PARAMETER], columns, side="right") - 1].T
        neuron, source = np.divmod(columns - layer[PARAMETER], np.maximum(layer[BLOCK], 1))
        sources = layer[SOURCE] + source
        targets = layer[SOURCE] + layer[FAN_IN] + 1 + neuron
        if len(self.written_out):
            elsewhere = (layer[ROW] != DENSE) | (columns >= self.net.parameter_offsets[-1])
            sources[elsewhere] = self.size + np.searchsorted(self.written_out, columns[elsewhere])
            targets[elsewhere] = self.size
        out = np.empty((len(h), len(columns)), np.uint32)
        compiled.products(out, h, g, sources, targets, self.p)
        return out

    def gram(self, h: np.ndarray, g: np.ndarray, other_h: np.ndarray, other_g: np.ndarray) -> np.ndarray:
        """The inner products between two lists of rows, from their factors, the second's transposed."""
        total = np.zeros((len(h), other_h.shape[1]), np.uint64)
        for count, (sources, targets) in enumerate(self.outer_products(), 1):
            inner = matmul(h[:, sources], other_h[sources], self.p).astype(np.uint64)
            total += inner * matmul(g[:, targets], other_g[targets], self.p)
            if count % TERMS == 0:
                total %= np.uint64(self.p)
        out = np.empty(total.shape, np.uint32)
        reduce_into(out.ravel(), total.ravel(), self.p)
        return out

    def squares(self, h: np.ndarray, g: np.ndarray) -> np.ndarray:
        """The inner product of each row with itself, as uint64, from its factors."""
        p = np.uint64(self.p)
        h = h.astype(np.uint64) ** 2 % p
        g = g.astype(np.uint64) ** 2 % p
        total = np.zeros(len(h), np.uint64)
        for sources, targets in self.outer_products():
            total += (h[:, sources].sum(axis=1) % p) * (g[:, targets].sum(axis=1) % p) % p
        return total % p

    def outer_products(self) -> list[tuple[slice, slice]]:
        """The parts of the factors h and g whose outer products make up a row."""
        pairs = []
        for depth, layer in enumerate(self.net.layers):
            if isinstance(layer, DenseLayer):
                start = self.sources_of(depth).start
                pairs.append((slice(start, start + layer.block), self.units_of(depth)))
        if len(self.written_out):
            own = slice(self.size, self.size + len(self.written_out))
            pairs.append((own, slice(self.size, self.size + 1)))
        return pairs

    @cached_property
    def _term_columns(self) -> np.ndarray:
        """For each term, the place of its parameter in `written_out`."""
        parameters = self.sparse.parameters
        return np.where(parameters == FIXED, FIXED, np.searchsorted(self.written_out, parameters))


class _Structure:
    """What is the same for every prime."""

    def __init__(self, net: Circuit) -> None:
        layout = []
        starts, sources, terms, parameters = [], [], [], []
        written_out = [np.arange(net.parameter_offsets[-1], net.parameters)]
        source = row_count = entry_count = term_count = 0
        for depth, layer in enumerate(net.layers):
            parameter, end = net.parameter_offsets[depth : depth + 2]
            if isinstance(layer, DenseLayer):
                block = layer.block
                row = DENSE
            else:
                block = 0
                row = row_count
                starts.append(layer.starts + entry_count)
                sources.append(layer.sources)
                terms.append(layer.terms + term_count)
                parameters.append(layer.parameters)
                written_out.append(np.arange(parameter, end))
                row_count += len(layer.starts)
                entry_count += layer.products
                term_count += len(layer.parameters)
            gate = net.gate_offsets[depth]
            layout.append((layer.fan_in, layer.width, block, parameter, gate, layer.gates, source, row))
            source += layer.fan_in + 1
        self.layout = np.array(layout, np.int64)
        self.size = source + net.outputs + 1
        self.starts = _joined(starts, np.int64)
        self.sources = _joined(sources, np.uint32)
        self.terms = _joined(terms, np.uint32)
        self.parameters = _joined(parameters, np.int64)
        self.written_out = np.sort(np.concatenate(written_out))


_STRUCTURES: "WeakKeyDictionary[Circuit, _Structure]" = WeakKeyDictionary()


def _structure(net: Circuit) -> _Structure:
    if net not in _STRUCTURES:
        _STRUCTURES[net] = _Structure(net)
    return _STRUCTURES[net]


def _joined(parts: list[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate(parts, dtype=dtype, casting="unsafe") if parts else np.zeros(0, dtype)
