"""Paths and their sums as text. sympy's printer takes memory that grows as the square of a sum's length."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from exactfd.symbolic.notation import AnyEdge, Parameter, combination

Term = tuple[Fraction | int, str]  # a coefficient, and the names that it multiplies


class Style(NamedTuple):
    """Which of a parameter's names to write, and what to put between two factors."""

    attribute: str
    times: str

    def name(self, parameter: Parameter) -> str:
        return getattr(parameter, self.attribute)

    def variable(self, name: str) -> str:
        """An input's or an output's name, such as x_12."""
        letter, _, index = name.partition("_")
        return f"{letter}_{{{index}}}" if index and self is LATEX else name

    def sum(self, terms: Iterable[Term]) -> str:
        return combination(terms, self.times)


THESIS = Style("name", "*")
IDENTIFIERS = Style("identifier", "*")
LATEX = Style("latex", " ")


def monomial(path: Sequence[AnyEdge], style: Style, variable: str = "") -> Term:
    """From the output back, as the thesis writes it, and with `variable` last."""
    names = [style.name(edge.parameter) for edge in reversed(path) if edge.parameter is not None]
    if variable:
        names.append(style.variable(variable))
    return math.prod(edge.coefficient for edge in path), style.times.join(names)


def edges_text(edges: Iterable[AnyEdge], style: Style) -> str:
    """The sum of edges that have the same ends."""
    return style.sum(monomial([edge], style) for edge in edges)


def product(factors: Sequence[Sequence[Term]], style: Style) -> Term:
    """A product of sums, with brackets only where a sum has several terms."""
    coefficient: Fraction | int = 1
    names = []
    for terms in factors:
        if len(terms) == 1:
            coefficient *= terms[0][0]
            names.append(terms[0][1])
        else:
            names.append(f"({style.sum(terms)})")
    return coefficient, style.times.join(filter(None, names))
