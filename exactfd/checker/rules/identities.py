"""That moving the parameters along a vector changes no output, to first order, on any possible pattern.

The proof lists the *stationary* units: those that the vector reaches, but whose outputs it does not move. Any
other unit that it reaches *varies*, and no output may.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from exactfd.checker import numbers
from exactfd.checker.circuit import Circuit
from exactfd.checker.numbers import Vector
from exactfd.checker.reading import Fields, index, indices, members, need
from exactfd.checker.rules.possible import Possible


def verified_vector(value: Any, circuit: Circuit, possible: Possible) -> Vector:
    """The vector of an identity. Its proof has one case, or one for each state of a gate."""
    if "gate" in members(value):
        fields = Fields(value, "vector gate if_off if_on")
        gate = fields.read("gate", index, circuit.gates)
        cases = {"if_off": False, "if_on": True}
        states = {
            key: possible.start and possible.narrow(possible.start, gate, on) for key, on in cases.items()
        }
    else:
        fields = Fields(value, "vector stationary")
        states = {"stationary": possible.start}
    vector = fields.read("vector", numbers.vector, circuit.parameters)
    for key, state in states.items():
        stationary: dict[int, set[int]] = defaultdict(set)
        for depth, units in fields.each(key, _units_of_layer, circuit):
            stationary[depth].update(units)
        if state is not None:
            _Case(circuit, possible, vector).verify(state, stationary)
    return vector


def _units_of_layer(value: Any, circuit: Circuit) -> tuple[int, list[int]]:
    fields = Fields(value, "layer units")
    depth = fields.read("layer", index, len(circuit.layers))
    return depth, fields.read("units", indices, circuit.layers[depth].width)


class _Branch(NamedTuple):
    """On the patterns of `state`, the change is g . dz + c . (z, t) in a layer's pre-activations, once the
    units `undecided` have been left out where their gates are off."""

    depth: int
    g: Vector
    c: Vector
    state: Any
    undecided: list[int]


class _Case:
    def __init__(self, circuit: Circuit, possible: Possible, vector: Vector) -> None:
        self.layers = circuit.layers
        self.possible = possible
        self.variations = [layer.variation(vector) for layer in circuit.layers]
        self.varying: list[set[int]] = []

    def verify(self, state: Any, stationary: dict[int, set[int]]) -> None:
        for depth in range(len(self.layers)):
            reached = self._reached(depth)
            for unit in sorted(reached & stationary[depth]):
                need(
                    self._is_stationary(depth, unit, state), f"unit {unit} of layer {depth} is not stationary"
                )
            self.varying.append(reached - stationary[depth])
        need(not self.varying[-1], "an output is not shown to be stationary")

    def _reached(self, depth: int) -> set[int]:
        """The units with an entry that the vector moves, or with a weight on a unit that varies."""
        layer = self.layers[depth]
        reached = set(self.variations[depth])
        if depth and self.varying[-1]:
            sources = np.zeros((1, layer.fan_in + 1), np.int64)
            sources[0, list(self.varying[-1])] = 1
            reached.update(np.flatnonzero(layer.support.apply(sources)).tolist())
        return reached

    def _is_stationary(self, depth: int, unit: int, state: Any) -> bool:
        """Write the change of the unit's output a layer further back at each step, until nothing is left."""
        branches = [self._branch(depth, {unit: 1}, {}, state)]
        while branches:
            branch = branches.pop()
            if branch.undecided:
                branches += self._decide_gate(branch)
                continue
            g, c = self._step_back(branch)
            if not g and not c:
                continue
            if branch.depth > 0:
                branches.append(self._branch(branch.depth - 1, g, c, branch.state))
            elif not self.possible.vanishes(branch.state, c):
                return False
        return True

    def _branch(self, depth: int, g: Vector, c: Vector, state: Any) -> _Branch:
        gated = [unit for unit in g.keys() | c.keys() if unit < self.layers[depth].gated]
        return _Branch(depth, g, c, state, sorted(gated))

    def _decide_gate(self, branch: _Branch) -> list[_Branch]:
        """The possible ones of the two branches where the first undecided gate is off and on."""
        unit, *undecided = branch.undecided
        gate = self.layers[branch.depth].gates.start + unit
        branches = []
        if (off := self.possible.narrow(branch.state, gate, False)) is not None:
            g = _without(branch.g, unit)
            c = _without(branch.c, unit)
            branches.append(_Branch(branch.depth, g, c, off, undecided))
        if (on := self.possible.narrow(branch.state, gate, True)) is not None:
            branches.append(_Branch(branch.depth, branch.g, branch.c, on, undecided))
        return branches

    def _step_back(self, branch: _Branch) -> tuple[Vector, Vector]:
        """With M the layer's matrix, c becomes c M + g dM, and g becomes g M on the units that vary."""
        matrix = self.layers[branch.depth].matrix
        variation = self.variations[branch.depth]
        c = matrix.combine_rows(branch.c)
        for unit, factor in branch.g.items():
            for source, change in variation.get(unit, {}).items():
                c[source] = c.get(source, 0) + factor * change
        c = {source: factor for source, factor in c.items() if factor}
        varying = self.varying[branch.depth - 1] if branch.depth else set()
        gains = matrix.combine_rows(branch.g) if varying else {}
        return {source: gain for source, gain in gains.items() if source in varying}, c


def _without(vector: Vector, place: int) -> Vector:
    rest = vector.copy()
    rest.pop(place, None)
    return rest
