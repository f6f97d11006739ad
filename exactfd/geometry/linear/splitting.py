"""The cells of a box in many dimensions: a depth-first search over its unstable gates, with no vertices."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.passes.exact import product
from exactfd.geometry.linear.feasibility import Feasibility
from exactfd.geometry.linear.standard import HalfSpaces, StandardBox
from exactfd.geometry.linear.unstable import UnstableLayer, settle_gates, unstable_layers

_LAYER_WORK = 1e5  # operations, to bring a cell to a layer
_ENTRY_WORK = 500  # and to compute each entry of an exact form and round it


class SplitCell(NamedTuple):
    """A part of the box on which the first unstable gates have these `signs`."""

    signs: tuple[int, ...]
    walls: HalfSpaces
    witness: np.ndarray  # a point of the closed box that is strictly inside the walls
    forms: HalfSpaces  # of the unstable gates up to the end of the next one's layer
    steady: tuple[int, ...]  # the sign of each of those forms that keeps one all over the box, or else 0


class Splitter:
    def __init__(self, net: Circuit, domain: Box, budget: Budget) -> None:
        self.box = StandardBox(domain)
        self._budget = budget
        self._stable_signs, self._unstable = settle_gates(net, domain, budget)
        self._layers: dict[int, UnstableLayer] = {}  # by the number of unstable gates before it
        self._feasibility = Feasibility(self.box.low, self.box.high, budget)
        self._count = 0
        # A layer's forms are held as many times too large as the product of the denominators up to its own.
        factors = np.zeros(0, object)  # from those of each earlier gate to those of the latest layer
        scale = 1
        for layer in unstable_layers(net, self._stable_signs, self._unstable, budget):
            on_inputs = self.box.forms(layer.on_inputs) * scale
            self._layers[self._count] = layer._replace(on_gates=layer.on_gates * factors, on_inputs=on_inputs)
            factors = np.append(factors * layer.denominator, np.ones(len(layer.gates), object))
            scale *= layer.denominator
            self._count += len(layer.gates)

    def signs(self, cell: SplitCell) -> np.ndarray:
        """Those of all the gates."""
        signs = self._stable_signs.copy()
        signs[self._unstable] = cell.signs
        return signs

    def interior(self, cell: SplitCell) -> np.ndarray:
        """A point inside a cell, in the box's standard coordinates."""
        return self.box.inside(cell.witness, cell.walls)

    def cells(self) -> Iterator[SplitCell]:
        """Each cell on which every gate keeps one sign, with a gate's negative side first."""
        none = HalfSpaces.of(np.zeros((0, len(self.box.low) + 1), object))
        pending = [SplitCell((), none, self.box.middle, none, ())]
        while pending:
            cell = pending.pop()
            gate = len(cell.signs)
            if gate == self._count:
                yield cell
            elif gate == len(cell.steady):
                pending.append(self._enter_layer(cell))
            elif cell.steady[gate]:
                pending.append(cell._replace(signs=(*cell.signs, cell.steady[gate])))
            else:
                pending += reversed(self._split(cell))

    def _enter_layer(self, cell: SplitCell) -> SplitCell:
        layer = self._layers[len(cell.signs)]
        self._budget.spend(_LAYER_WORK + _ENTRY_WORK * layer.on_inputs.size)
        on = np.array(cell.signs) > 0
        forms = HalfSpaces.of(layer.on_inputs + product(layer.on_gates[:, on], cell.forms.integers[on]))
        steady = self.box.steady_signs(forms).tolist()
        return cell._replace(forms=cell.forms.joined(forms), steady=(*cell.steady, *steady))

    def _split(self, cell: SplitCell) -> list[SplitCell]:
        """The parts of a cell on which the next gate keeps one sign."""
        form = cell.forms.take([len(cell.signs)])
        here = int(form.signs_at(cell.witness)[0])
        if not form.floats[0, :-1].any():
            return [cell._replace(signs=(*cell.signs, here))]
        parts = []
        for side in (-1, 1):
            walls = cell.walls.joined(form.take([0], side))
            witness: np.ndarray | None = cell.witness
            if side != here:
                self._feasibility.load(walls)
                witness = self._feasibility.point()
            if witness is not None:
                parts.append(cell._replace(signs=(*cell.signs, side), walls=walls, witness=witness))
        if len(parts) == 1:  # the wall misses the cell, so later programs can do without it
            return [parts[0]._replace(walls=cell.walls)]
        return parts
