"""A chain of layers whose only gate is the ReLU, and the signs of its gates.

`signs` is always an array with a row for each point or region, and -1, 0 or 1 for each gate.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactfd.checker.algebra import unit_vectors
from exactfd.checker.enclosures import Enclosure
from exactfd.checker.layers import DenseLayer, Layer
from exactfd.checker.numbers import Rationals

_CACHED_VALUES = 1 << 16  # so many stay in the processor's cache
_LEAST_ROWS = 64  # share the cost of reading a matrix...
_MOST_VALUES = 1 << 21  # ...unless exact activations would then take too much memory


@dataclass(frozen=True, eq=False)
class Circuit:
    """`theta` holds the parameters. A maximum is a tree of gates, each a *match* of two values: the winner at
    gate u goes on to gate parents[u], if that is not -1, and wins again if that gate's state is sides[u]."""

    layers: list[Layer]
    theta: Rationals
    parents: np.ndarray
    sides: np.ndarray

    @property
    def inputs(self) -> int:
        return self.layers[0].fan_in

    @property
    def outputs(self) -> int:
        return self.layers[-1].width

    @property
    def gates(self) -> int:
        return self.layers[-1].gates.stop

    @property
    def parameters(self) -> int:
        return len(self.theta.numerators)

    @cached_property
    def chain(self) -> list[DenseLayer]:
        """The layers, if they are all dense and hold all the parameters. Otherwise it is empty."""
        dense = [layer for layer in self.layers if isinstance(layer, DenseLayer)]
        if len(dense) == len(self.layers) and dense[-1].parameters.stop == self.parameters:
            return dense
        return []

    @cached_property
    def gated_layers(self) -> list[Layer]:
        """The layers up to the last one that has gates."""
        return [layer for layer in self.layers if layer.gates.start < self.gates]

    @cached_property
    def rows_at_once(self) -> int:
        """How many vectors to pass through the layers together."""
        values = max(layer.width + layer.fan_in for layer in self.layers)
        rows = max(_CACHED_VALUES // values, _LEAST_ROWS)
        return min(rows, 1 + _MOST_VALUES // values)

    def up_to(self, depth: int) -> "Circuit":
        """Without the layers after this one."""
        return replace(self, layers=self.layers[: depth + 1])

    def signs(self, points: np.ndarray) -> np.ndarray:
        """At rows of integers (t x, t)."""
        signs = np.zeros((len(points), self.gates), np.int8)
        for start in range(0, len(points), self.rows_at_once):
            some = slice(start, start + self.rows_at_once)
            first = self.layers[0].rounded.apply(Enclosure.of(points[some]))
            sure = self.fill_in_signs(first, signs[some])
            if not sure.all():
                signs[some][~sure] = self.exact_signs(points[some][~sure])
        return signs

    def fill_in_signs(self, values: Enclosure, signs: np.ndarray) -> np.ndarray:
        """From the first layer's (z, t). Returns for each row whether its signs are proved."""
        sure = np.ones(len(signs), bool)
        for depth, layer in enumerate(self.gated_layers):
            if depth:
                values = layer.rounded.apply(values.magnified())
            gates = values.first(layer.gated)
            sure &= gates.has_sure_sign.all(axis=1)
            signs[:, layer.gates] = gates.signs
            gates.keep(signs[:, layer.gates] > 0)
        return sure

    def enclose_last_gates(self, points: np.ndarray, signs: np.ndarray) -> Enclosure:
        """The z of the last layer's gates at rows (t x, t), where the earlier gates have these signs."""
        *earlier, last = self.layers
        parts = []
        for start in range(0, len(points), self.rows_at_once):
            some = slice(start, start + self.rows_at_once)
            values = Enclosure.of(points[some])
            for layer in earlier:
                values = layer.rounded.apply(values).magnified()
                values.first(layer.gated).keep(signs[some, layer.gates] > 0)
            parts.append(last.rounded.apply(values).first(last.gated))
        return Enclosure(*map(np.concatenate, zip(*parts, strict=True)))

    def exact_signs(self, values: np.ndarray) -> np.ndarray:
        """As `signs`, in Python integers alone."""
        signs = np.zeros((len(values), self.gates), np.int8)
        for layer in self.gated_layers:
            values = layer.matrix.apply(values)
            signs[:, layer.gates] = np.sign(values[:, : layer.gated])
            values[:, : layer.gated][signs[:, layer.gates] < 0] = 0
        return signs

    def pull_back(self, forms: np.ndarray, depth: int, on: np.ndarray) -> np.ndarray:
        """Linear forms in the (z, t) of a layer as forms in (x, t), with the gates frozen at `on`."""
        forms = self.layers[depth].matrix.pull(forms)
        for layer in reversed(self.layers[:depth]):
            forms[:, : layer.gated][:, ~on[layer.gates]] = 0
            forms = layer.matrix.pull(forms)
        return forms

    def deciding(self, signs: np.ndarray, tie_decides: bool = True) -> np.ndarray:
        """All gates but the matches between losers. The first value wins a tie, or else both stay in."""
        deciding = np.ones(signs.shape, bool)
        for layer in reversed(self.layers):
            children = layer.gates.start + np.flatnonzero(self.parents[layer.gates] >= 0)
            parents = self.parents[children]
            wins = (signs[:, parents] > 0) == self.sides[children]
            if not tie_decides:
                wins |= signs[:, parents] == 0
            deciding[:, children] = deciding[:, parents] & wins
        return deciding

    def patterns(self, signs: np.ndarray) -> np.ndarray:
        """The gates that are on and deciding. Rows of flags serve as signs too."""
        return (signs > 0) & self.deciding(signs)

    def rows_with_zeros(self, signs: np.ndarray) -> Iterator[np.ndarray]:
        """The numbers of the rows in which a gate is 0, a group at a time."""
        rows = np.flatnonzero(~signs.all(axis=1))
        for start in range(0, len(rows), self.rows_at_once):
            yield rows[start : start + self.rows_at_once]

    def off_walls(self, signs: np.ndarray) -> np.ndarray:
        """For each row, whether a point with these signs is inside a region: each gate that is 0 there is 0
        nearby too, unless it is a match whose winner loses strictly."""
        inside = np.ones(len(signs), bool)
        for some in self.rows_with_zeros(signs):
            zero = (signs[some] == 0) & self.deciding(signs[some], tie_decides=False)
            zero &= ~self._cut_off(signs[some])
            for row, gates in zip(some, zero, strict=True):
                inside[row] = not gates.any() or self._vanish(gates, signs[row] > 0)
        return inside

    def _cut_off(self, signs: np.ndarray) -> np.ndarray:
        """The gates that nothing reaches by weights other than 0 and gates that are on. They are 0."""
        cut_off = np.zeros(signs.shape, bool)
        reached = np.ones((len(signs), self.inputs + 1), bool)
        for layer in self.gated_layers:
            reached = layer.support.apply(reached.astype(np.int64)) > 0
            cut_off[:, layer.gates] = ~reached[:, : layer.gated]
            reached[:, : layer.gated] &= signs[:, layer.gates] > 0
        return cut_off

    def _vanish(self, gates: np.ndarray, on: np.ndarray) -> bool:
        """Whether the flagged gates are 0 for all inputs, with the gates frozen at `on`."""
        for depth, layer in enumerate(self.layers):
            units = np.flatnonzero(gates[layer.gates])
            for start in range(0, len(units), self.rows_at_once):
                forms = unit_vectors(units[start : start + self.rows_at_once], layer.width + 1)
                if self.pull_back(forms, depth, on).any():
                    return False
        return True
