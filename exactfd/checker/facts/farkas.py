"""Multipliers which show that no region has certain signs.

With g a layer's inputs and h its outputs, y . (W g + b - z) + m . (max(W, 0) g + max(b, 0) - h) >= 0 if
m >= 0 and g >= 0. Collect the sum over all layers by variable, and see that it is also negative.
"""

from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.box import Box
from exactfd.checker.circuit import Circuit
from exactfd.checker.facts.cubes import Signs
from exactfd.checker.facts.zonotopes import Reach
from exactfd.checker.numbers import integers
from exactfd.checker.reading import Fields, Rejected, need


def verify(circuit: Circuit, domain: Box, signs: Signs, reach: dict[int, Reach], step: Fields) -> None:
    y = step.read("y", _multipliers, circuit.gates)
    m = step.read("m", _multipliers, circuit.gates)
    need((m >= 0).all(), "m is negative")
    total = _Sum(circuit, signs, reach)
    for depth in reversed(range(len(circuit.layers))):
        gates = circuit.layers[depth].gates
        total.add_layer(depth, y[gates], m[gates])
    need(total.is_contradiction(domain), "the multipliers give no contradiction")


def _multipliers(value: Any, gates: int) -> np.ndarray:
    given = integers(value)
    need(len(given) <= gates, "there are more multipliers than gates")
    return np.array(given + [0] * (gates - len(given)), object)


class _Sum:
    """The layers added so far sum to at most `constant` + c . h / scale, with h the next layer's outputs.

    They sum to less if `strict`. If `flat`, they sum to exactly that, and to exactly 0.
    """

    def __init__(self, circuit: Circuit, signs: Signs, reach: dict[int, Reach]) -> None:
        self.layers = circuit.layers
        self.signs = signs
        self.reach = reach
        self.c = np.zeros(circuit.outputs, object)
        self.scale = 1
        self.constant = fmpq(0)
        a_gate_has_no_sign = signs.negative | signs.zero | signs.positive != (1 << circuit.gates) - 1
        self.strict = a_gate_has_no_sign
        self.flat = True

    def add_layer(self, depth: int, y: np.ndarray, m: np.ndarray) -> None:
        layer = self.layers[depth]
        y = y * self.scale
        m = m * self.scale
        if_positive = self.c[: layer.gated] - m - y
        for unit in np.flatnonzero((if_positive != 0) | (y != 0)).tolist():
            self._add_gate(depth, unit, {1: if_positive[unit], -1: y[unit]})
        # A linear unit takes the y that cancels it.
        factors = np.concatenate([y, self.c[layer.gated :], [0]])
        back = layer.matrix.pull(factors[None])[0] if factors.any() else np.zeros(layer.fan_in + 1, object)
        if m.any():
            back += self._positive_parts(depth, m)
            self.flat = False
        self.c = back[:-1]
        self.scale *= layer.denominator
        self.constant += fmpq(back[-1], self.scale)

    def _add_gate(self, depth: int, unit: int, slopes: dict[int, int]) -> None:
        """A gate's term is |z| times the slope for the sign of z."""
        gate = self.layers[depth].gates.start + unit
        if not self.signs.positive >> gate & 1:
            del slopes[1]
        if not self.signs.negative >> gate & 1:
            del slopes[-1]
        if not self.signs.zero >> gate & 1 and all(slope < 0 for slope in slopes.values()):
            self.strict = True
        if any(slopes.values()):
            self.flat = False
        if any(slope > 0 for slope in slopes.values()):
            need(depth in self.reach, f"the term of gate {gate} has no bound")
            reach = self.reach[depth]
            most = max(slope * reach.towards(unit, sign) for sign, slope in slopes.items())
            self.constant += fmpq(most, reach.denominator * self.scale)

    def _positive_parts(self, depth: int, m: np.ndarray) -> np.ndarray:
        """m max([W, b], 0), whose rows may have weights only on gates."""
        layer = self.layers[depth]
        gated_sources = self.layers[depth - 1].gated if depth else 0
        total = np.zeros(layer.fan_in + 1, object)
        for unit in np.flatnonzero(m).tolist():
            for source, weight in layer.matrix.combine_rows({unit: 1}).items():
                if gated_sources <= source < layer.fan_in:
                    raise Rejected("m is not allowed where a source may be negative")
                if weight > 0:
                    total[source] += m[unit] * weight
        return total

    def is_contradiction(self, domain: Box) -> bool:
        """Once all layers are added, h is the input."""
        varies = bool(self.c.any())
        if self.flat and varies:
            return True  # an affine function that is not constant would be 0 on an open set
        most = self.constant
        for i in np.flatnonzero(self.c).tolist():
            side = domain.sides[i]
            worse_end = side.high if self.c[i] > 0 else side.low
            need(worse_end is not None, "the sum is not bounded on the domain")
            most += worse_end * fmpq(self.c[i], self.scale)
        return most < 0 or (most == 0 and (self.strict or varies))
