"""The claim `points`: a network's values at some points, and its patterns and slopes there."""

from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import unit_vectors
from exactfd.checker.network import Network
from exactfd.checker.numbers import Rationals, rationals, spell
from exactfd.checker.reading import Fields, bits, need, step


class _Statement:
    """About one point. `slopes` has a row for each output."""

    def __init__(self, value: Any, net: Network) -> None:
        fields = Fields(value, "point values", "pattern slopes")
        self.point = fields.read("point", rationals, net.inputs)
        self.values = fields.read("values", rationals, net.outputs)
        self.pattern = fields.read("pattern", bits, net.circuit.gates)
        self.slopes = fields.each("slopes", rationals, net.inputs)
        wanted = 0 if self.pattern is None else net.outputs
        need(len(self.slopes) == wanted, "a pattern goes with a row of slopes for each output")
        self.text = f"f({spell(self.point)}) = {spell(self.values)}"
        if self.pattern is not None:
            slopes = " and ".join(map(spell, self.slopes))
            self.text += f" with pattern {fields['pattern']} and slopes {slopes}"


class PointsClaim:
    def __init__(self, value: Any) -> None:
        fields = Fields(value, "kind network points")
        self.net: Network = fields.read("network", Network)
        self.statements = fields.each("points", _Statement, self.net)
        need(self.statements, "there are no points")

    def __str__(self) -> str:
        logits = ", before its softmax," if self.net.softmax else ""
        return f"{self.net} has{logits} {'; '.join(statement.text for statement in self.statements)}"

    def verify(self, proof: Any) -> None:
        with step("proof"):
            Fields(proof, "")
        for number, statement in enumerate(self.statements):
            with step(f"point {number}"):
                self._verify(statement)

    def _verify(self, statement: _Statement) -> None:
        net = self.net
        given = Rationals.of(statement.point).homogeneous()[None]
        inner = net.inner_points(given)
        signs = net.circuit.signs(inner)
        forms = self._affine_piece(signs[0] > 0)
        values = (forms.dot(inner[0]) / inner[0, -1]).tolist()
        need(values == statement.values, f"the values are {spell(values)}")
        if statement.pattern is None:
            return
        need(
            net.clamp.margins(given)[0] > 0,
            "it is not inside a region: it is clamped",
        )
        need(net.circuit.off_walls(signs)[0], "it is not inside a region")
        need(np.array_equal(net.circuit.patterns(signs)[0], statement.pattern), "the pattern is another")
        for form, claimed in zip(forms, statement.slopes, strict=True):
            slopes = (form[:-1] * net.input_map.scale).tolist()
            need(slopes == claimed, f"the slopes are {spell(slopes)}")

    def _affine_piece(self, on: np.ndarray) -> np.ndarray:
        """The outputs in the user's units, as rational forms in the inner (x, t), with the gates frozen."""
        circuit = self.net.circuit
        last = circuit.layers[-1]
        units = unit_vectors(range(last.width + 1), last.width + 1)
        units[np.flatnonzero(~on[last.gates])] = 0
        numerators = circuit.pull_back(units, len(circuit.layers) - 1, on)
        forms = numerators[:-1] * fmpq(1, numerators[-1, -1])
        forms *= np.array(self.net.output_map.scale)[:, None]
        forms[:, -1] += self.net.output_map.shift
        return forms
