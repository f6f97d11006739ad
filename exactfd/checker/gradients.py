"""Rows of the Jacobian with the gates frozen, modulo a prime or (if p is 0) exactly.

The entry of a weight is h at its source times g at its target. Without a prime, each layer's entries carry
one positive factor, the same in every row, which changes no relation among rows.
"""

import numpy as np

from exactfd.checker.algebra import reduce, times, zeros
from exactfd.checker.network import Network
from exactfd.checker.reading import need

Passes = list[np.ndarray]
"""For each layer from the first, a row for each row of the Jacobian."""


class Frozen:
    def __init__(self, net: Network, p: int) -> None:
        self.net, self.p = net, p
        self.matrices = [reduce(layer.matrix, p) for layer in net.layers]
        if p:
            need(all(matrix[-1, -1] for matrix in self.matrices), "the prime divides a denominator")
            self.matrices = [matrix * pow(int(matrix[-1, -1]), -1, p) % p for matrix in self.matrices]

    def forward(self, on: np.ndarray, v: np.ndarray, last: int, first: np.ndarray | None = None) -> Passes:
        """The inputs (h, t) of the layers up to `last`. `first`, if known, is the first layer's (z, t)."""
        hs = [v]
        for depth, layer in enumerate(self.net.layers[:last]):
            hs.append(
                times(hs[-1], self.matrices[depth].T, self.p) if depth or first is None else first.copy()
            )
            if layer.relu:
                hs[-1][:, :-1][~on[:, layer.gates]] = 0
        return hs

    def backward(self, on: np.ndarray, y: np.ndarray, last: int) -> Passes:
        """The derivatives, by each layer's z, of y . (the outputs of layer `last`)."""
        gs: Passes = []
        for depth in range(last, -1, -1):
            gs.append(times(gs[-1], self.matrices[depth + 1][:-1, :-1], self.p) if gs else y.copy())
            if self.net.layers[depth].relu:
                gs[-1][~on[:, self.net.layers[depth].gates]] = 0
        return gs[::-1]

    def rows(self, hs: Passes, gs: Passes) -> np.ndarray:
        rows = zeros(len(hs[0]), self.net.parameters, self.p)
        for layer, h, g in zip(self.net.layers, hs, gs, strict=False):
            own = reduce(g[:, :, None] * h[:, None, : layer.block], self.p)
            size = layer.width * layer.block
            rows[:, layer.first : layer.first + size] = own.reshape(len(rows), size)
        return rows

    def gram(self, hs: Passes, gs: Passes) -> np.ndarray:
        """The inner products of the rows."""
        total = zeros(len(hs[0]), len(hs[0]), self.p)
        for layer, h, g in zip(self.net.layers, hs, gs, strict=True):
            h = h[:, : layer.block]
            total = reduce(total + times(h, h.T, self.p) * times(g, g.T, self.p), self.p)
        return total
