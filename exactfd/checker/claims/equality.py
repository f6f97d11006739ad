"""The claims `equal` and `different`: two networks have the same outputs on a box, or differ at a point."""

from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import unit_vectors
from exactfd.checker.facts.cases import Facts
from exactfd.checker.facts.normal_form import Form, Variables, combination
from exactfd.checker.model.slices import restricted
from exactfd.checker.network import Network
from exactfd.checker.numbers import Rationals, rationals, spell
from exactfd.checker.reading import Fields, need, step
from exactfd.checker.regions import signs_in_groups

_SPELLED = 8  # coordinates of a point


class _Pair:
    def __init__(self, fields: Fields) -> None:
        self.first: Network = fields.read("first", Network)
        self.second: Network = fields.read("second", Network)
        need(self.first.inputs == self.second.inputs, "the networks have different numbers of inputs")
        need(self.first.outputs == self.second.outputs, "the networks have different numbers of outputs")
        groups = [set(map(frozenset, net.softmax)) for net in (self.first, self.second)]
        need(groups[0] == groups[1], "the networks do not end in the same softmax")

    def differences(self, variables: Variables, facts: tuple[list[Any], list[Any]]) -> list[Form]:
        """Of the outputs. Within a softmax, only their differences from its first one count."""
        first = variables.outputs(self.first, facts[0])
        second = variables.outputs(self.second, facts[1])
        forms = [combination([(1, a), (-1, b)]) for a, b in zip(first, second, strict=True)]
        for group in self.first.softmax:
            leader = forms[min(group)]
            for output in group:
                forms[output] = combination([(1, forms[output]), (-1, leader)])
        return [form for form in forms if form]


class EqualClaim(_Pair):
    def __init__(self, value: Any) -> None:
        fields = Fields(value, "kind first second", "box")
        super().__init__(fields)
        self.domain = self.first.read_domain(fields).meet(self.second.clamp)

    def __str__(self) -> str:
        return f"{self.first} and {self.second} have the same outputs on {self.domain}"

    def verify(self, proof: Any) -> None:
        with step("proof"):
            fields = Fields(proof, "first second")
            facts = self._facts(fields, "first", self.first), self._facts(fields, "second", self.second)
        with step("the normal form"):
            variables = Variables(self.domain)
            forms = self.differences(variables, facts)
        if not forms:
            return
        with step("cutting the domain"):
            circuit, domain = variables.circuit_of(forms)
            outputs = unit_vectors(range(circuit.outputs), circuit.outputs + 1)
            for group in signs_in_groups(circuit, domain):
                for signs in group:
                    maps = circuit.pull_back(outputs, len(circuit.layers) - 1, signs > 0)
                    need(not maps.any(), "the outputs differ on a region")

    def _facts(self, fields: Fields, key: str, net: Network) -> list[Any]:
        facts = Facts(*restricted(net.circuit, net.inner_box(self.domain)))
        fields.each(key, facts.prove)
        return facts.cubes


class DifferentClaim(_Pair):
    def __init__(self, value: Any) -> None:
        fields = Fields(value, "kind first second point")
        super().__init__(fields)
        self.point = fields.read("point", rationals, self.first.inputs)

    def __str__(self) -> str:
        more = ", ..." if len(self.point) > _SPELLED else ""
        return f"{self.first} and {self.second} differ at ({spell(self.point[:_SPELLED])}{more})"

    def verify(self, proof: Any) -> None:
        with step("proof"):
            Fields(proof, "")
        gaps = self._outputs(self.first) - self._outputs(self.second)
        for group in self.first.softmax:
            gaps[group] -= gaps[min(group)]
        need(any(gaps), "the outputs are the same there")

    def _outputs(self, net: Network) -> np.ndarray:
        h = net.inner_points(Rationals.of(self.point).homogeneous()[None])
        for layer in net.circuit.layers:
            h = layer.matrix.apply(h)
            h[:, : layer.gated] = np.maximum(h[:, : layer.gated], 0)
        return h[0, :-1] * fmpq(1, h[0, -1]) * net.output_map.scale + net.output_map.shift
