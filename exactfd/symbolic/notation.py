"""The names of parameters, and small networks written as formulas."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

from exactfd.errors import InputError
from exactfd.network import Network

BIAS = 0
"""The index of a layer's distinguished vertex. Ordinary vertices count from 1."""


class Edge(NamedTuple):
    """In a dense chain, the parameter from vertex `source` of layer `layer` - 1 to neuron `target`.

    `name` is the thesis's. sympy would read its ^ as a power, so formulas use the `identifier`.

    >>> Edge(2, 3, 1).name, Edge(2, BIAS, 1).identifier, Edge(1, 1, 12).latex
    ('w^2_31', 'b2_1', 'w^{1}_{1,12}')
    """

    layer: int
    source: int
    target: int

    @classmethod
    def of(cls, spec: Any) -> "Edge":
        """From an edge, its symbol, or its name in any of the three forms."""
        if isinstance(spec, Edge):
            return spec
        text = re.sub(r"[\s{}$]", "", str(spec)).lower()
        text = re.sub(r"^([wb])(_[\d,]+)(\^\d+)$", r"\1\3\2", text)
        if match := re.fullmatch(r"b\^?(\d{1,9})_(\d{1,9})", text):
            return cls(int(match[1]), BIAS, int(match[2]))
        if match := re.fullmatch(r"w\^?(\d{1,9})_(?:([1-9])(\d)|([1-9]\d{0,8})[,_](\d{1,9}))", text):
            return cls(*(int(group) for group in match.groups() if group))
        raise InputError(f"parameter is {spec!r:.40}: expected a name such as w^2_31, w^2_3,12 or b^2_1")

    @property
    def _letter(self) -> str:
        return "b" if self.source == BIAS else "w"

    @property
    def _subscript(self) -> str:
        if self.source == BIAS:
            return str(self.target)
        comma = "," if max(self.source, self.target) > 9 else ""
        return f"{self.source}{comma}{self.target}"

    @property
    def name(self) -> str:
        return f"{self._letter}^{self.layer}_{self._subscript}"

    @property
    def identifier(self) -> str:
        return f"{self._letter}{self.layer}_{self._subscript.replace(',', '_')}"

    @property
    def latex(self) -> str:
        return f"{self._letter}^{{{self.layer}}}_{{{self._subscript}}}"

    @property
    def coefficient(self) -> int:
        return 1

    @property
    def parameter(self) -> "Edge":
        return self

    @property
    def symbol(self) -> Any:
        import sympy

        return sympy.Symbol(self.name)

    def value(self, net: Network) -> Fraction:
        return Fraction(net.layers[self.layer - 1].matrix[self.target - 1, self.source - 1])


class TensorEntry(NamedTuple):
    """Parameter `number` of any other network, named after its tensor and its place there.

    >>> entry = TensorEntry(5, "fc_weight", (1, 0))
    >>> entry.name, entry.latex
    ('fc_weight_1_0', '\\\\mathrm{fc\\\\_weight}_{1,0}')
    """

    number: int
    stem: str
    place: tuple[int, ...]

    @property
    def name(self) -> str:
        return "_".join([self.stem, *map(str, self.place)])

    @property
    def identifier(self) -> str:
        return self.name

    @property
    def latex(self) -> str:
        stem = self.stem.replace("_", r"\_")
        return rf"\mathrm{{{stem}}}_{{{','.join(map(str, self.place))}}}"

    def value(self, net: Network) -> Fraction:
        return Fraction(net.theta[self.number])


class Connection(NamedTuple):
    """An edge of any other network: a fixed coefficient, times a parameter unless that is None."""

    layer: int
    source: int
    target: int
    coefficient: Fraction
    parameter: TensorEntry | None

    @property
    def symbol(self) -> Any:
        import sympy

        factor = 1 if self.parameter is None else sympy.Symbol(self.parameter.name)
        return sympy.Rational(self.coefficient) * factor

    def value(self, net: Network) -> Fraction:
        if self.parameter is None:
            return self.coefficient
        return self.coefficient * self.parameter.value(net)


AnyEdge = Edge | Connection
Parameter = Edge | TensorEntry


def input_names(count: int) -> list[str]:
    return ["x"] if count == 1 else [f"x_{i}" for i in range(1, count + 1)]


def with_identifiers(expression: Any) -> Any:
    """A sympy expression with the thesis's names replaced by identifiers, so that its text parses back.

    >>> with_identifiers(Edge(1, 1, 12).symbol * Edge(2, BIAS, 1).symbol)
    b2_1*w1_1_12
    """
    import sympy

    named = [symbol for symbol in expression.free_symbols if symbol.name.startswith(("w^", "b^"))]
    return expression.xreplace({symbol: sympy.Symbol(Edge.of(symbol).identifier) for symbol in named})


def combination(terms: Iterable[tuple[Fraction | int, str]], times: str = " ") -> str:
    """A linear combination as text; an empty name is the constant term.

    >>> combination([(-1, "x"), (0, "y"), (2, "z"), (-1, "")])
    '-x + 2 z - 1'
    """
    words = []
    for coefficient, name in terms:
        if not coefficient:
            continue
        words.append(" - " if coefficient < 0 else " + ")
        if not name:
            words.append(str(abs(coefficient)))
        elif abs(coefficient) == 1:
            words.append(name)
        else:
            words.append(f"{abs(coefficient)}{times}{name}")
    if not words:
        return "0"
    words[0] = "-" if words[0] == " - " else ""
    return "".join(words)


def formula(net: Network) -> str:
    """A small network's layers as one expression, with s for the ReLU. It grows with the number of paths.

    >>> formula(Network([([[1], [-1]], [0, 1]), ([[2, -1]], None)], output_relu=True))
    's(2 s(x) - s(-x + 1))'
    """
    names = input_names(net.inputs)
    for layer in net.layers:
        sources = [*names, ""]
        names = []
        for unit, row in enumerate(layer.matrix):
            z = combination(zip(map(Fraction, row), sources, strict=True))
            if unit < layer.gates:
                names.append(f"s({z})")
            elif layer is net.layers[-1]:
                names.append(z)
            else:
                names.append(f"({z})")
    return ", ".join(names)
