"""The rule `walls`: gradients of single neurons lie in the Jacobian's span, and are block triangular."""

from typing import Any

import numpy as np

from exactfd.checker.algebra import inverse, prime, rank, times, zeros
from exactfd.checker.gradients import Frozen
from exactfd.checker.reading import fields, index, indices, integer, items, need, rational, step
from exactfd.checker.scope import Scope


def lower_bound(scope: Scope, proof: Any) -> int:
    _, modulus, nodes, bases, points, blocks, columns, rows = fields(
        proof, "rule prime nodes bases points blocks columns rows"
    )
    net, p, count = scope.net, prime(modulus), len(items(bases))
    mixtures = [(index(items(m, 3)[0], count), index(m[1], count), rational(m[2])) for m in items(points)]
    walls = _Walls(Frozen(net, p), scope.witnessed(bases, mixtures), nodes, indices(columns, net.parameters))
    total, previous = 0, (-1, -1)
    for number, block in enumerate(items(blocks)):
        with step(f"block {number}"):
            depth = index(items(block, 4)[0], len(net.layers))
            neuron = index(block[1], net.layers[depth].width)
            need((depth, neuron) > previous, "the blocks are not in increasing order")
            total, previous = total + walls.block(depth, neuron, *block[2:]), (depth, neuron)
    with step("the closing rows"):
        return total + (walls.close(rows) if items(rows, len(columns)) else 0)


class _Walls:
    """The columns of `kernel` are orthogonal to the rows of all blocks so far."""

    def __init__(self, frozen: Frozen, gates: np.ndarray, nodes: Any, columns: list[int]) -> None:
        self.frozen, self.net, self.p, self.gates = frozen, frozen.net, frozen.p, gates
        self.last = len(self.net.layers) - 1
        need(items(nodes), "there are no nodes")
        self.probes = self._probes(nodes)
        self.first = times(self.probes, frozen.matrices[0].T, self.p)
        y = zeros(len(gates), self.net.outputs, self.p)
        y += [pow(integer(nodes[0]), k, self.p) for k in range(self.net.outputs)]
        self.gains = [g != 0 for g in frozen.backward(gates, y, self.last)]
        self.kernel = zeros(self.net.parameters, len(columns), self.p)
        self.kernel[columns, range(len(columns))] = 1

    def _probes(self, nodes: list[Any]) -> np.ndarray:
        """(c, c^2, ..., c^inputs, 1) for each node c."""
        v, c = (
            zeros(len(nodes), self.net.inputs + 1, self.p) + 1,
            np.array([integer(c) % self.p for c in nodes]),
        )
        for i in range(self.net.inputs):
            v[:, i] = v[:, i - 1] * c % self.p
        return v

    def block(self, depth: int, neuron: int, witnesses: Any, free: Any) -> int:
        layer, p, hidden = self.net.layers[depth], self.p, depth < self.last
        gate, points, js = layer.gates.start + neuron, [], []
        need(items(witnesses) and (layer.relu or not hidden), "it has no witness, or the neuron has no wall")
        for witness in witnesses:
            on, off = indices(items(witness, 3)[:2], len(self.gates))
            differ = np.flatnonzero(self.gates[on] != self.gates[off]).tolist()
            need(differ == [gate] * hidden, f"points {on} and {off} do not differ in just the right gate")
            need(not layer.relu or self.gates[on, gate], f"the neuron is off at point {on}")
            need(not hidden or self.gains[depth][on, neuron], f"the neuron's gain is 0 at point {on}")
            js += indices(witness[2], len(self.probes))
            points += [on] * len(witness[2])
        own = layer.first + neuron * layer.block + np.arange(layer.block)
        places = np.setdiff1d(np.arange(layer.block), indices(free, layer.block))
        if not depth:
            need(not self.kernel[own].any(), "a closing column belongs to it")
            return layer.block - hidden
        need(len(js) == len(places), f"it has {len(js)} rows and {len(places)} columns")
        gates, start = self.gates[points], 0 if self.kernel.size else depth
        hs = self.frozen.forward(gates, self.probes[js], depth, self.first[js])
        if hidden:
            others = self.frozen.forward(gates, self.probes[[0] * len(js)], depth, self.first[[0] * len(js)])
            za, zb = (times(h[-1], self.frozen.matrices[depth][neuron, :, None], p) for h in (others, hs))
            hs = [(za * b - zb * a) % p for a, b in zip(others[start:], hs[start:], strict=True)]
        square = hs[-1][:, places]
        need(rank(square, p) == len(js), "its rows are not independent")
        if self.kernel.size and js:
            y = zeros(len(js), layer.width, p) + (np.arange(layer.width) == neuron)
            excess = self._on_kernel(self.frozen.rows(hs, self.frozen.backward(gates, y, depth)))
            self.kernel[own[places]] = (self.kernel[own[places]] - times(inverse(square, p), excess, p)) % p
        return len(js)

    def close(self, rows: list[Any]) -> int:
        gates = self.gates[[index(items(row, 3)[0], len(self.gates)) for row in rows]]
        y = zeros(len(rows), self.net.outputs, self.p)
        y[range(len(rows)), [index(row[1], self.net.outputs) for row in rows]] = 1
        hs = self.frozen.forward(gates, self._probes([row[2] for row in rows]), self.last)
        found = rank(self._on_kernel(self.frozen.rows(hs, self.frozen.backward(gates, y, self.last))), self.p)
        need(found == len(rows), f"the {len(rows)} of them add {found} to the rank")
        return found

    def _on_kernel(self, rows: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(rows.any(axis=0))
        return times(rows[:, used], self.kernel[used], self.p)
