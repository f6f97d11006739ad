"""The thesis's names for parameters, and small networks written as formulas."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

from exactfd.errors import InputError
from exactfd.network import Network

BIAS = 0
"""The index of a layer's distinguished vertex. Ordinary vertices count from 1."""


class Edge(NamedTuple):
    """The parameter from vertex `source` of layer `layer` - 1 to neuron `target` of layer `layer`.

    >>> Edge(2, 3, 1).name, Edge(2, BIAS, 1).name, Edge(1, 1, 12).latex
    ('w^2_31', 'b^2_1', 'w^{1}_{1,12}')
    """

    layer: int
    source: int
    target: int

    @classmethod
    def of(cls, spec: Any) -> "Edge":
        """From an edge, its symbol, or its name as text or LaTeX."""
        if isinstance(spec, Edge):
            return spec
        text = re.sub(r"[\s{}$]", "", str(spec)).lower()
        text = re.sub(r"^([wb])(_[\d,]+)(\^\d+)$", r"\1\3\2", text)
        if match := re.fullmatch(r"b\^?(\d{1,9})_(\d{1,9})", text):
            return cls(int(match[1]), BIAS, int(match[2]))
        if match := re.fullmatch(r"w\^?(\d{1,9})_(?:([1-9])(\d)|([1-9]\d{0,8})[,_](\d{1,9}))", text):
            return cls(*(int(group) for group in match.groups() if group))
        raise InputError(f"parameter is {spec!r:.40}: expected a name such as w^2_31, w^2_3,12 or b^2_1")

    def _parts(self) -> tuple[str, int, str]:
        if self.source == BIAS:
            return "b", self.layer, str(self.target)
        comma = "," if max(self.source, self.target) > 9 else ""
        return "w", self.layer, f"{self.source}{comma}{self.target}"

    @property
    def name(self) -> str:
        return "{}^{}_{}".format(*self._parts())

    @property
    def latex(self) -> str:
        return "{}^{{{}}}_{{{}}}".format(*self._parts())

    @property
    def symbol(self) -> Any:
        import sympy

        return sympy.Symbol(self.name)

    def value(self, net: Network) -> Fraction:
        return Fraction(net.layers[self.layer - 1].matrix[self.target - 1, self.source - 1])


def input_names(count: int) -> list[str]:
    return ["x"] if count == 1 else [f"x_{i}" for i in range(1, count + 1)]


def combination(terms: Iterable[tuple[Fraction | int, str]]) -> str:
    """A linear combination as text; an empty name is the constant term.

    >>> combination([(-1, "x"), (0, "y"), (2, "z"), (-1, "")])
    '-x + 2 z - 1'
    """
    text = "".join(
        (" - " if c < 0 else " + ") + (name if abs(c) == 1 and name else f"{abs(c)} {name}".strip())
        for c, name in terms
        if c
    )
    return ("-" if text.startswith(" -") else "") + text[3:] or "0"


def formula(net: Network) -> str:
    """A small network's layers as one expression, with s for the ReLU. It grows with the number of paths.

    >>> formula(Network([([[1], [-1]], [0, 1]), ([[2, -1]], None)], output_relu=True))
    's(2 s(x) - s(-x + 1))'
    """
    names = input_names(net.inputs)
    for layer in net.layers:
        sums = [combination(zip(map(Fraction, row), [*names, ""], strict=True)) for row in layer.matrix]
        last = layer is net.layers[-1]
        names = [f"s({z})" if layer.relu else z if last else f"({z})" for z in sums]
    return ", ".join(names)
