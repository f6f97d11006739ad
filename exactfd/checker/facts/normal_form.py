"""Networks as linear forms in shared variables: the constant 1, the inputs, and ReLUs of earlier forms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.box import Box
from exactfd.checker.circuit import Circuit
from exactfd.checker.facts.cubes import Cube
from exactfd.checker.layers import Layer
from exactfd.checker.matrices import DenseMatrix
from exactfd.checker.network import Network
from exactfd.checker.numbers import Rationals
from exactfd.checker.reading import need

Form = dict[int, fmpq]
"""The coefficients that are not 0. Variable 0 is the constant, and input j is variable j + 1."""

MAX_TERMS = 30_000_000  # of the forms that are held at once
MAX_WRITTEN_OUT = 1 << 24  # entries of the circuit of what is left


def combination(parts: Iterable[tuple[Any, Form]]) -> Form:
    total: Form = {}
    for factor, form in parts:
        for variable, coefficient in form.items():
            term = factor * coefficient
            total[variable] = total[variable] + term if variable in total else term
    return {variable: coefficient for variable, coefficient in total.items() if coefficient}


class Variables:
    """On a box in the user's units. `arguments` has the form that each later variable is the ReLU of."""

    def __init__(self, domain: Box) -> None:
        self.domain = domain
        self.arguments: dict[int, Form] = {}
        # By the spelling of a form z whose first coefficient is 1: a sign s, and the form of relu(s z).
        self._relus: dict[str, tuple[int, Form]] = {}
        self._terms = 0

    def outputs(self, net: Network, facts: list[Cube]) -> list[Form]:
        """`facts` are proved on the domain. Those of one literal are used."""
        stable = {gate: not on for fact in facts if _is_one_literal(fact) for gate, on in fact.literals()}
        forms = [
            combination([(side.low, _ONE)]) if side.is_fixed else {j + 1: fmpq(1)}
            for j, side in enumerate(self.domain.sides)
        ]
        forms = _mapped(forms, *net.input_map)
        for layer in net.circuit.layers:
            forms = self._applied(layer, [*forms, _ONE])
            gates = range(layer.gates.start, layer.gates.stop)
            for gate in sorted(gates, key=lambda gate: gate not in stable):
                unit = gate - layer.gates.start
                forms[unit] = self._relu(forms[unit], stable.get(gate))
        return _mapped(forms, *net.output_map)

    def _applied(self, layer: Layer, sources: list[Form]) -> list[Form]:
        forms = []
        held = self._terms
        for unit in range(layer.width):
            row = layer.matrix.combine_rows({unit: 1}).items()
            forms.append(combination((fmpq(weight, layer.denominator), sources[v]) for v, weight in row))
            held += len(forms[-1])
            need(held <= MAX_TERMS, "there are more terms than the limit")
        return forms

    def _relu(self, z: Form, is_on: bool | None) -> Form:
        """`is_on` is the gate's state on the whole domain, if it has one."""
        if z.keys() <= {0}:
            return z if z and z[0] > 0 else {}
        leading = z[min(z)]
        sign = 1 if leading > 0 else -1
        size = abs(leading)
        key = " ".join(f"{variable}:{z[variable] / leading}" for variable in sorted(z))
        if is_on is not None:
            self._relus[key] = sign, combination([(1 / size, z)]) if is_on else {}
        elif key not in self._relus:
            variable = 1 + len(self.domain.sides) + len(self.arguments)
            self.arguments[variable] = z
            self._relus[key] = sign, {variable: 1 / size}
            self._terms += len(z)
        known_sign, value = self._relus[key]
        if sign == known_sign:
            return combination([(size, value)])
        return combination([(size, value), (1, z)])  # relu(z) = relu(-z) + z

    def circuit_of(self, outputs: list[Form]) -> tuple[Circuit, Box]:
        """The forms as a circuit of the inputs that they depend on, and those inputs' box.

        Each layer has the ReLUs whose arguments are at hand, and then a copy of each unit before.
        """
        needed = set().union(*outputs)
        for variable in reversed(self.arguments):
            if variable in needed:
                needed.update(self.arguments[variable])
        units = sorted(needed - self.arguments.keys() - {0})
        need(units, "the outputs differ by a constant")
        box = Box([self.domain.sides[variable - 1] for variable in units])
        waiting = needed & self.arguments.keys()
        layers = []
        gates = 0
        entries = 0
        while waiting:
            ready = sorted(variable for variable in waiting if waiting.isdisjoint(self.arguments[variable]))
            entries += (len(ready) + len(units)) * len(units)
            need(entries <= MAX_WRITTEN_OUT, "what is left is too large to cut into regions")
            forms = [self.arguments[variable] for variable in ready] + [{unit: fmpq(1)} for unit in units]
            layers.append(_layer(forms, units, slice(gates, gates + len(ready))))
            gates += len(ready)
            units = ready + units
            waiting -= set(ready)
        layers.append(_layer(outputs, units, slice(gates, gates)))
        return Circuit(layers, Rationals.of([]), np.full(gates, -1), np.zeros(gates, bool)), box


_ONE: Form = {0: fmpq(1)}


def _is_one_literal(cube: Cube) -> bool:
    return cube.on.bit_count() + cube.off.bit_count() == 1


def _mapped(forms: list[Form], scale: list[fmpq], shift: list[fmpq]) -> list[Form]:
    return [combination([(a, form), (b, _ONE)]) for form, a, b in zip(forms, scale, shift, strict=True)]


def _layer(forms: list[Form], sources: list[int], gates: slice) -> Layer:
    rows = [form.get(variable, fmpq(0)) for form in [*forms, _ONE] for variable in [*sources, 0]]
    numerators, denominator = Rationals.of(rows)
    matrix = DenseMatrix(numerators.reshape(len(forms) + 1, -1))
    return Layer(matrix, denominator, len(forms), len(sources), gates)
