"""Networks as linear forms in shared variables, so that equal neurons become one variable.

This is structural hashing, as in Kuehlmann and Krohm, *Equivalence Checking Using Cuts and Heaps*. A variable
is the constant 1, an input in the user's units, or the ReLU of a form in earlier variables. Two ReLUs share a
variable if their forms are proportional, since relu(c z) = c relu(z) for c > 0, and relu(-z) = relu(z) - z.
"""

import math
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.layer import FIXED, SparseLayer
from exactfd.core.limits import MAX_LAYERS, TooLarge
from exactfd.core.numbers import exact_array
from exactfd.facts.equivalence.stability import ON, UNSTABLE
from exactfd.geometry.affine import in_user_units
from exactfd.network import Network

Form = dict[int, int]
"""The coefficients that are not 0. Variable 0 is the constant, and input j is variable j + 1."""

MAX_TERMS = 30_000_000  # of the forms that are held at once: some 2 GB
_MAX_RESIDUAL_TERMS = 2_000_000  # no network with more has few enough regions
_TERM_COST = 400  # operations


class _Primitive(NamedTuple):
    """A form with its variables in order, no common divisor, and a positive first coefficient."""

    variables: tuple[int, ...]
    coefficients: tuple[int, ...]

    def times(self, factor: int) -> Form:
        return {
            variable: factor * own for variable, own in zip(self.variables, self.coefficients, strict=True)
        }


class Variables:
    """On `box`, in the user's units. An input that it fixes is a constant."""

    def __init__(self, box: Box, budget: Budget) -> None:
        self.box = box
        self.budget = budget
        self.arguments: dict[int, tuple[int, _Primitive]] = {}  # of each ReLU: a sign and a form
        self._relus: dict[
            _Primitive, tuple[int, Form]
        ] = {}  # a sign, and the ReLU of the form with that sign
        self._terms = 0

    def outputs(self, net: Network, states: np.ndarray) -> tuple[list[Form], int]:
        """What a softmax does not forget of the outputs, as forms over one denominator."""
        circuit = in_user_units(net)
        fixed = self.box.fixed
        denominator = math.lcm(*(value.denominator for value in fixed.values()))
        forms = [
            _sum((int(fixed[j] * denominator), {0: 1})) if j in fixed else {j + 1: denominator}
            for j in range(net.inputs)
        ]
        for depth in range(len(circuit.layers)):
            layer = circuit.sparse(depth)
            forms = self._applied(layer, [*forms, {0: denominator}])
            denominator *= layer.integer_values[1]
            own = states[circuit.gates_of(depth)]
            # Stable gates go first, so that a gate with the same form takes their value.
            for unit in np.argsort(own == UNSTABLE, kind="stable").tolist():
                self.budget.spend(_TERM_COST * len(forms[unit]))
                forms[unit] = self._relu(forms[unit], own[unit])
        for group in net.softmax:
            first = forms[min(group)]
            for output in group:
                forms[output] = _sum((1, forms[output]), (-1, first))
        return forms, denominator

    def _applied(self, layer: SparseLayer, sources: list[Form]) -> list[Form]:
        values = layer.integer_values[0]
        forms = []
        held = self._terms
        for unit in range(layer.width):
            entries = slice(*layer.starts[unit : unit + 2])
            read = [sources[source] for source in layer.sources[entries].tolist()]
            self.budget.spend(_TERM_COST * sum(map(len, read)))
            forms.append(_sum(*zip(values[layer.terms[entries]].tolist(), read, strict=True)))
            held += len(forms[-1])
            if held > MAX_TERMS:
                raise TooLarge(f"the networks' normal form is past the limit of {MAX_TERMS:,} terms")
        return forms

    def _relu(self, form: Form, state: int) -> Form:
        if form.keys() <= {0}:
            return form if form.get(0, 0) > 0 else {}
        factor, primitive = _factored(form)
        sign = 1 if factor > 0 else -1
        if state != UNSTABLE:
            self._relus[primitive] = sign, primitive.times(sign) if state == ON else {}
        elif primitive not in self._relus:
            variable = 1 + len(self.box.sides) + len(self.arguments)
            self.arguments[variable] = sign, primitive
            self._relus[primitive] = sign, {variable: 1}
            self._terms += len(form)
        known_sign, value = self._relus[primitive]
        if sign == known_sign:
            return _sum((abs(factor), value))
        return _sum((abs(factor), value), (1, form))


class Residual(NamedTuple):
    """A network of some of the `inputs` that is 0 just where the two networks agree."""

    net: Network
    inputs: list[int]


def differences(variables: Variables, nets: list[Network], states: list[np.ndarray]) -> list[Form]:
    """Those of the two networks' outputs that are not 0, each up to a factor."""
    first, first_denominator = variables.outputs(nets[0], states[0])
    second, second_denominator = variables.outputs(nets[1], states[1])
    forms = (
        _sum((second_denominator, a), (-first_denominator, b)) for a, b in zip(first, second, strict=True)
    )
    return [primitive.times(1) for primitive in dict.fromkeys(_factored(form)[1] for form in forms if form)]


def residual(variables: Variables, outputs: list[Form]) -> Residual:
    """The forms as a network. Each layer has the ReLUs that can be computed next, and carries the rest."""
    needed = set().union(*outputs)
    terms = 0
    for variable, (_, argument) in reversed(variables.arguments.items()):
        if variable in needed:
            needed.update(argument.variables)
            terms += len(argument.variables)
    depths = dict.fromkeys(needed - variables.arguments.keys(), 0)
    by_depth: dict[int, list[int]] = defaultdict(list)
    for variable in sorted(needed - depths.keys()):
        depths[variable] = 1 + max(depths[read] for read in variables.arguments[variable][1].variables)
        by_depth[depths[variable]].append(variable)
    if terms + len(needed) * len(by_depth) > _MAX_RESIDUAL_TERMS or len(by_depth) >= MAX_LAYERS:
        raise TooLarge("the part in which the networks differ is too large to list its regions")
    units = sorted(variable for variable, depth in depths.items() if variable and not depth) or [1]
    inputs = [variable - 1 for variable in units]
    scales = dict.fromkeys([0, *units], Fraction(1))  # a variable is its unit times this
    layers = []
    for depth in sorted(by_depth):
        arguments = [variables.arguments[variable] for variable in by_depth[depth]]
        forms = [argument.times(sign) for sign, argument in arguments] + [{unit: 1} for unit in units]
        layer, own_scales = _layer(forms, len(arguments), units, scales)
        layers.append(layer)
        units = by_depth[depth] + units
        scales |= dict(zip(units, own_scales, strict=True))
    layers.append(_layer(outputs, 0, units, scales)[0])
    return Residual(Network(Circuit(layers, np.zeros(0), [0] * (len(layers) + 1))), inputs)


def _layer(
    forms: list[Form], gates: int, sources: list[int], scales: dict[int, Fraction]
) -> tuple[SparseLayer, list[Fraction]]:
    """The forms, each over a power of two that keeps it in the range of floats; and those powers."""
    column = {variable: place for place, variable in enumerate([*sources, 0])}
    values = []
    powers = []
    for form in forms:
        row = [coefficient * scales[variable] for variable, coefficient in form.items()]
        largest = max(map(abs, row))
        powers.append(Fraction(2) ** (largest.numerator.bit_length() - largest.denominator.bit_length()))
        values += [value / powers[-1] for value in row]
    exact = exact_array(values, "a difference")
    layer = SparseLayer(
        len(sources),
        gates,
        starts=np.cumsum([0, *map(len, forms)]),
        sources=np.array([column[variable] for form in forms for variable in form], np.int32),
        terms=np.arange(len(values), dtype=np.int32),
        coefficients=exact,
        parameters=np.full(len(values), FIXED),
        values=exact,
    )
    return layer, powers


def _sum(*parts: tuple[int, Form]) -> Form:
    """Of multiples of forms."""
    total: Form = defaultdict(int)
    for factor, form in parts:
        if factor:
            for variable, coefficient in form.items():
                total[variable] += factor * coefficient
    return {variable: coefficient for variable, coefficient in total.items() if coefficient}


def _factored(form: Form) -> tuple[int, _Primitive]:
    variables = tuple(sorted(form))
    factor = math.gcd(*form.values()) * (1 if form[variables[0]] > 0 else -1)
    return factor, _Primitive(variables, tuple(form[variable] // factor for variable in variables))
