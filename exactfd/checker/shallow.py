"""The regions of a (1, n, 1) network, from the order of its neurons' roots."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from flint import fmpq

from exactfd.checker.box import Side
from exactfd.checker.circuit import Circuit


def applies(circuit: Circuit) -> bool:
    two_layers = len(circuit.chain) == 2 and circuit.layers[0].gated > 0
    return two_layers and circuit.inputs == circuit.outputs == 1


class Root(NamedTuple):
    x: Any
    neurons: list[int]


class Piece(NamedTuple):
    """A region. Cell j lies between root j - 1 and root j, and the output's gate may cut it in two."""

    cell: int
    ends: Side
    output_on: bool
    smooth: bool


class Line:
    """The function sum of v[u] relu(w[u] x + b[u]), plus `bias`, up to a positive factor."""

    def __init__(self, circuit: Circuit) -> None:
        self.hidden, self.output = circuit.chain
        self.w, self.b = self.hidden.matrix.array[:-1].T.tolist()
        *self.v, bias = self.output.matrix.array[0].tolist()
        self.bias = bias * self.hidden.denominator
        # Two roots that differ are 1 / (w w') apart or more, so at this scale their integer parts differ.
        scale = max(map(abs, self.w)) ** 2
        neurons_at: dict[int, list[int]] = defaultdict(list)
        for u, (w, b) in enumerate(zip(self.w, self.b, strict=True)):
            if w:
                neurons_at[-b * scale // w].append(u)
        groups = [neurons_at[place] for place in sorted(neurons_at)]
        self.roots = [Root(fmpq(-self.b[group[0]], self.w[group[0]]), group) for group in groups]

    def pieces(self, domain: Side) -> Iterator[Piece]:
        """From left to right."""
        neurons = list(zip(self.w, self.b, self.v, strict=True))
        a_neuron_is_zero = any(w == b == 0 for w, b, _ in neurons)
        on_far_left = [(w, b, v) for w, b, v in neurons if w < 0 or (w == 0 and b > 0)]
        neurons_on = len(on_far_left)
        slope = sum(v * w for w, _, v in on_far_left)
        intercept = sum(v * b for _, b, v in on_far_left) + self.bias
        left = domain.low
        for cell, root in enumerate([*self.roots, Root(None, [])]):
            right = root.x if _is_before(root.x, domain.high) and root.x is not None else domain.high
            if _is_before(left, right):
                output_is_cut_off = neurons_on == 0 and not self.output.has_bias
                for ends, sign in self._output_signs(Side(left, right), slope, intercept):
                    smooth = sign < 0 or (not a_neuron_is_zero and (sign > 0 or output_is_cut_off))
                    yield Piece(cell, ends, sign > 0, smooth)
                left = right
            for u in root.neurons:
                w, b, v = neurons[u]
                change = 1 if w > 0 else -1
                neurons_on += change
                slope += change * v * w
                intercept += change * v * b

    def _output_signs(self, cell: Side, slope: int, intercept: int) -> Iterator[tuple[Side, int]]:
        """The parts of a cell on which the output's gate keeps its sign. With no gate it is always on."""
        if not self.output.gated:
            yield cell, 1
        elif slope == 0:
            yield cell, intercept
        else:
            root = fmpq(-intercept, slope)
            if _is_before(cell.low, root):
                yield cell.meet(Side(high=root)), -slope
            if _is_before(root, cell.high):
                yield cell.meet(Side(low=root)), slope


def _is_before(low: Any, high: Any) -> bool:
    """Whether a left end is below a right end."""
    return low is None or high is None or low < high
