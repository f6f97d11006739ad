"""The rule `walls`: gradients of single neurons lie in the Jacobian's span, and are block triangular."""

from typing import Any, NamedTuple

import numpy as np

from exactfd.checker import numbers
from exactfd.checker.algebra import inverse, prime, rank, times, unit_vectors, zeros
from exactfd.checker.gradients import Frozen, Passes
from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, index, indices, need, step
from exactfd.checker.witnesses import Mixture, witnessed


def lower_bound(question: Question, proof: Any) -> int:
    fields = Fields(proof, "rule prime nodes bases points blocks columns rows")
    circuit = question.circuit
    need(circuit.chain, "it is for a dense chain")
    bases = fields.read("bases", numbers.points, circuit.inputs)
    walls = _Walls(
        Frozen(circuit, fields.read("prime", prime)),
        patterns=witnessed(question, bases, fields.each("points", _mixture, len(bases))),
        nodes=fields.read("nodes", numbers.integers),
        columns=fields.read("columns", indices, circuit.parameters),
    )
    in_blocks = sum(fields.each("blocks", walls.block_rank))
    with step("the closing rows"):
        return in_blocks + walls.closing_rank(fields.each("rows", walls.closing_row))


def _mixture(value: Any, bases: int) -> Mixture:
    fields = Fields(value, "start end fraction")
    start = fields.read("start", index, bases)
    end = fields.read("end", index, bases)
    return Mixture(start, end, fields.read("fraction", numbers.rational))


class _ClosingRow(NamedTuple):
    point: int
    output: int
    node: int


class _Walls:
    """The columns of `kernel` are orthogonal to the rows of all blocks so far."""

    def __init__(self, frozen: Frozen, patterns: np.ndarray, nodes: list[int], columns: list[int]) -> None:
        need(nodes, "there are no nodes")
        self.frozen = frozen
        self.circuit = frozen.circuit
        self.p = frozen.p
        self.patterns = patterns
        self.last = len(self.circuit.layers) - 1
        self.probes = self._probes(nodes)
        self.first_layer = frozen.matrices[0].apply(self.probes, self.p)
        y = zeros(len(patterns), self.circuit.outputs, self.p)
        y += [pow(nodes[0], k, self.p) for k in range(self.circuit.outputs)]
        self.has_gain = [g != 0 for g in frozen.backward(patterns, y, self.last)]
        self.kernel = unit_vectors(columns, self.circuit.parameters, self.p).T
        self.previous = (-1, -1)

    def _probes(self, nodes: list[int]) -> np.ndarray:
        """(c, c^2, ..., c^inputs, 1) for each node c."""
        c = np.array([node % self.p for node in nodes])
        probes = zeros(len(nodes), self.circuit.inputs + 1, self.p) + 1
        for i in range(self.circuit.inputs):
            probes[:, i] = probes[:, i - 1] * c % self.p
        return probes

    def block_rank(self, value: Any) -> int:
        fields = Fields(value, "layer neuron crossings omitted")
        depth = fields.read("layer", index, len(self.circuit.layers))
        layer = self.circuit.chain[depth]
        neuron = fields.read("neuron", index, layer.width)
        need((depth, neuron) > self.previous, "the blocks are not in increasing order")
        self.previous = (depth, neuron)
        hidden = depth < self.last
        need(layer.gated or not hidden, "the neuron has no wall")
        crossings = fields.each("crossings", self._crossing, depth, neuron)
        need(crossings, "it has no crossing")
        own = np.array(layer.parameters_of(neuron))
        places = np.setdiff1d(np.arange(layer.block), fields.read("omitted", indices, layer.block))
        if depth == 0:
            need(not self.kernel[own].any(), "a closing column belongs to it")
            return layer.block - hidden
        patterns = self.patterns[[point for point, probes in crossings for _ in probes]]
        probes = [probe for _, probes in crossings for probe in probes]
        need(len(probes) == len(places), f"it has {len(probes)} rows and {len(places)} columns")
        hs = (
            self._on_wall(patterns, probes, depth, neuron)
            if hidden
            else self._forward(patterns, probes, depth)
        )
        square = hs[-1][:, places]
        need(rank(square, self.p) == len(probes), "its rows are not independent")
        if self.kernel.size and probes:
            y = unit_vectors([neuron] * len(probes), layer.width, self.p)
            excess = self._on_kernel(self.frozen.rows(hs, self.frozen.backward(patterns, y, depth)))
            correction = times(inverse(square, self.p), excess, self.p)
            self.kernel[own[places]] = (self.kernel[own[places]] - correction) % self.p
        return len(probes)

    def _crossing(self, value: Any, depth: int, neuron: int) -> tuple[int, list[int]]:
        """The point at which the neuron is on, and the probes to take there."""
        fields = Fields(value, "on off probes")
        on = fields.read("on", index, len(self.patterns))
        off = fields.read("off", index, len(self.patterns))
        layer = self.circuit.layers[depth]
        gate = layer.gates.start + neuron
        hidden = depth < self.last
        differing = np.flatnonzero(self.patterns[on] != self.patterns[off]).tolist()
        need(differing == [gate] * hidden, f"points {on} and {off} do not differ in just the right gate")
        need(not layer.gated or self.patterns[on, gate], f"the neuron is off at point {on}")
        need(not hidden or self.has_gain[depth][on, neuron], f"the neuron's gain is 0 at point {on}")
        return on, fields.read("probes", indices, len(self.probes))

    def _forward(self, patterns: np.ndarray, probes: list[int], depth: int) -> Passes:
        """The pass up to a layer. Only the kernel needs the inputs of the layers before."""
        hs = self.frozen.forward(patterns, self.probes[probes], depth, self.first_layer[probes])
        return hs if self.kernel.size else hs[-1:]

    def _on_wall(self, patterns: np.ndarray, probes: list[int], depth: int, neuron: int) -> Passes:
        """The pass of z(a) b - z(b) a, where a is the first probe and b is each of these."""
        at_a = self._forward(patterns, [0] * len(probes), depth)
        at_b = self._forward(patterns, probes, depth)
        weights = self.frozen.matrices[depth].array[neuron, :, None]
        z_a = times(at_a[-1], weights, self.p)
        z_b = times(at_b[-1], weights, self.p)
        return [(z_a * b - z_b * a) % self.p for a, b in zip(at_a, at_b, strict=True)]

    def closing_row(self, value: Any) -> _ClosingRow:
        fields = Fields(value, "point output node")
        point = fields.read("point", index, len(self.patterns))
        output = fields.read("output", index, self.circuit.outputs)
        return _ClosingRow(point, output, fields.read("node", numbers.integer))

    def closing_rank(self, rows: list[_ClosingRow]) -> int:
        need(len(rows) == self.kernel.shape[1], "they are not as many as the columns")
        if not rows:
            return 0
        patterns = self.patterns[[row.point for row in rows]]
        v = self._probes([row.node for row in rows])
        y = unit_vectors([row.output for row in rows], self.circuit.outputs, self.p)
        found = rank(self._on_kernel(self.frozen.rows(*self.frozen.passes(patterns, v, y))), self.p)
        need(found == len(rows), f"the {len(rows)} of them add {found} to the rank")
        return found

    def _on_kernel(self, rows: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(rows.any(axis=0))
        return times(rows[:, used], self.kernel[used], self.p)
