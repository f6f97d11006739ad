"""Rows of the Jacobian with the gates frozen, modulo a prime or (if p is 0) exactly.

An entry of a layer adds its coefficient, times h at its source, times g at its unit, to its parameter's
column. Without a prime, each column carries a positive factor, which changes no relation among rows.
"""

from functools import partial

import numpy as np

from exactfd.checker.algebra import inner_products, reduce, zeros
from exactfd.checker.circuit import Circuit
from exactfd.checker.layers import DenseLayer, Layer, SparseLayer
from exactfd.checker.matrices import SparseMatrix
from exactfd.checker.reading import need

_PRODUCTS_AT_ONCE = 1 << 22  # bounds the memory that the rows of a sparse layer take

Passes = list[np.ndarray]
"""For each layer from the first, a row for each row of the Jacobian."""


class Frozen:
    def __init__(self, circuit: Circuit, p: int) -> None:
        self.circuit = circuit
        self.p = p
        divides = p and any(layer.denominator % p == 0 for layer in circuit.layers)
        need(not divides, "the prime divides a denominator")
        self.matrices = [layer.matrix.map(partial(self.residues, layer)) for layer in circuit.layers]

    def residues(self, layer: Layer, numerators: np.ndarray) -> np.ndarray:
        """Of numbers over a layer's denominator."""
        if not self.p:
            return numerators
        return reduce(numerators, self.p) * pow(layer.denominator, -1, self.p) % self.p

    def forward(self, on: np.ndarray, v: np.ndarray, last: int, first: np.ndarray | None = None) -> Passes:
        """The inputs (h, t) of the layers up to `last`. `first`, if known, is the first layer's (z, t)."""
        hs = [v]
        for depth, layer in enumerate(self.circuit.layers[:last]):
            h = self.matrices[depth].apply(hs[-1], self.p) if depth or first is None else first.copy()
            h[:, : layer.gated][~on[:, layer.gates]] = 0
            hs.append(h)
        return hs

    def backward(self, on: np.ndarray, y: np.ndarray, last: int) -> Passes:
        """The derivatives, by each layer's z, of y . (the outputs of layer `last`)."""
        gs: Passes = []
        g = np.column_stack([y, np.zeros(len(y), y.dtype)])
        for depth in range(last, -1, -1):
            layer = self.circuit.layers[depth]
            g[:, : layer.gated][~on[:, layer.gates]] = 0
            gs.append(g[:, :-1])
            if depth:
                g = self.matrices[depth].pull(g, self.p)
        return gs[::-1]

    def passes(self, on: np.ndarray, v: np.ndarray, y: np.ndarray) -> tuple[Passes, Passes]:
        """Both passes, through all the layers."""
        last = len(self.circuit.layers) - 1
        return self.forward(on, v, last), self.backward(on, y, last)

    def rows(self, hs: Passes, gs: Passes) -> np.ndarray:
        rows = self._sparse_rows(hs, gs, np.arange(self.circuit.parameters))
        for layer, h, g in zip(self.circuit.layers, hs, gs, strict=False):
            if isinstance(layer, DenseLayer):
                own = reduce(g[:, :, None] * h[:, None, : layer.block], self.p)
                rows[:, layer.parameters] = own.reshape(len(rows), layer.width * layer.block)
        return rows

    def gram(self, hs: Passes, gs: Passes) -> np.ndarray:
        """The inner products of the rows. A dense layer's are those of its h times those of its g."""
        shared = np.ones(self.circuit.parameters, bool)
        total = zeros(len(hs[0]), len(hs[0]), self.p)
        for layer, h, g in zip(self.circuit.layers, hs, gs, strict=True):
            if isinstance(layer, DenseLayer):
                shared[layer.parameters] = False
                own = inner_products(h[:, : layer.block], self.p) * inner_products(g, self.p)
                total = reduce(total + own, self.p)
        if shared.any():
            rows = self._sparse_rows(hs, gs, np.flatnonzero(shared))
            total = reduce(total + inner_products(rows, self.p), self.p)
        return total

    def _sparse_rows(self, hs: Passes, gs: Passes, columns: np.ndarray) -> np.ndarray:
        """What the sparse layers add to these columns, which hold all their parameters, in order."""
        rows = zeros(len(hs[0]), len(columns), self.p)
        for layer, h, g in zip(self.circuit.layers, hs, gs, strict=False):
            if not isinstance(layer, SparseLayer) or not len(layer.free_terms.terms):
                continue
            terms, starts, units, sources = layer.free_terms
            places = np.searchsorted(columns, layer.parameters[terms])
            coefficients = self.residues(layer, layer.coefficients)
            collect = SparseMatrix(
                (len(columns), len(terms)), places, np.arange(len(terms)), terms, coefficients
            )
            at_once = 1 + _PRODUCTS_AT_ONCE // (len(units) + len(columns))
            for start in range(0, len(rows), at_once):
                some = slice(start, start + at_once)
                products = reduce(g[some].take(units, axis=1) * h[some].take(sources, axis=1), self.p)
                sums = reduce(np.add.reduceat(products, starts, axis=1), self.p)
                rows[some] = reduce(rows[some] + collect.apply(sums, self.p), self.p)
        return rows
