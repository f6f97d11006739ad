"""`symbolic_jacobian`, and its result as sympy objects, text and LaTeX."""

import itertools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from exactfd.core.budget import DEFAULT_SECONDS, SECOND, Budget, Progress
from exactfd.errors import OutOfBudget
from exactfd.network import Network, check_architecture
from exactfd.symbolic.jacobian.drops import drop_conditions
from exactfd.symbolic.jacobian.elimination import rank_bounds
from exactfd.symbolic.jacobian.polynomials import PathPolynomials, Polynomial
from exactfd.symbolic.notation import input_names
from exactfd.symbolic.patterns import Pattern, spell
from exactfd.symbolic.skeleton import ChainSkeleton
from exactfd.symbolic.writing import IDENTIFIERS, LATEX, Style

DROPS_WORK = 2 * SECOND  # conditions that take longer to find are too long to read


@dataclass(frozen=True, eq=False, repr=False)
class SymbolicJacobian:
    """The generic rank lies from `lower` to `upper`, both proved. `rank` is None unless they meet."""

    polynomials: PathPolynomials
    patterns: tuple[Pattern, ...]
    lower: int
    upper: int
    conditions: list[list[Polynomial]] | None

    @property
    def rank(self) -> int | None:
        return self.lower if self.lower == self.upper else None

    @cached_property
    def parameters(self) -> list[Any]:
        """The columns' sympy symbols."""
        import sympy

        return [sympy.Symbol(edge.identifier) for edge in self.polynomials.edges]

    @cached_property
    def matrix(self) -> Any:
        """A `sympy.Matrix`. Its rows are described by `row_labels`."""
        import sympy

        matrix = sympy.zeros(len(self.polynomials.rows), len(self.parameters))
        for index, row in enumerate(self.polynomials.rows):
            for column, entry in row.items():
                matrix[index, column] = self._in_sympy(entry)
        return matrix

    @cached_property
    def drops(self) -> list[list[Any]] | None:
        """The rank is lower just where all polynomials of one of these lists are 0. None past small cases."""
        if self.conditions is None:
            return None
        return [list(map(self._in_sympy, condition)) for condition in self.conditions]

    @property
    def row_labels(self) -> list[dict[str, Any]]:
        """Each row is the gradient of the coefficient of one `term`, an input or 1, in one output."""
        widths = self.polynomials.skeleton.widths
        outputs = range(1, widths[-1] + 1)
        terms = [*input_names(widths[0]), "1"]
        rows = itertools.product(map(spell, self.patterns), outputs, terms)
        return [{"pattern": pattern, "output": output, "term": term} for pattern, output, term in rows]

    def _in_sympy(self, polynomial: Polynomial) -> Any:
        import sympy

        terms = []
        for exponents, coefficient in polynomial.terms():
            powers = [self.parameters[i] ** int(power) for i, power in enumerate(exponents) if power]
            terms.append(sympy.Mul(int(coefficient), *powers))
        return sympy.Add(*terms)

    def _written(self, polynomial: Polynomial, style: Style) -> str:
        terms = []
        for exponents, coefficient in polynomial.terms():
            names = []
            for edge, power in compress(zip(self.polynomials.edges, exponents, strict=True), exponents):
                names += [style.name(edge)] * int(power)
            terms.append((int(coefficient), style.times.join(names)))
        return style.sum(terms)

    def _written_matrix(self, style: Style) -> list[list[str]]:
        columns = range(len(self.polynomials.edges))
        return [
            [self._written(row[column], style) if column in row else "0" for column in columns]
            for row in self.polynomials.rows
        ]

    def _written_drops(self, style: Style) -> list[list[str]] | None:
        if self.conditions is None:
            return None
        return [[self._written(part, style) for part in condition] for condition in self.conditions]

    def to_json(self, latex: bool = False) -> dict[str, Any]:
        style = LATEX if latex else IDENTIFIERS
        return {
            "rank": self.rank,
            "lower": self.lower,
            "upper": self.upper,
            "parameters": list(map(style.name, self.polynomials.edges)),
            "rows": self.row_labels,
            "matrix": self._written_matrix(style),
            "drops": self._written_drops(style),
        }

    def _headline(self) -> str:
        size = f"The {len(self.polynomials.rows):,} x {len(self.polynomials.edges):,} Jacobian"
        if self.rank is None:
            return f"{size} has a generic rank between {self.lower} and {self.upper}: both bounds proved."
        return f"{size} has generic rank {self.rank}, proved."

    def _about_drops(self) -> str:
        if self.conditions is None:
            return "The conditions under which the rank drops are too large to find."
        return "The rank drops just where one of these holds:" if self.conditions else "The rank never drops."

    def latex(self) -> str:
        """Displays for amsmath, with the words as comments."""
        rows = [" & ".join(row) + r" \\" for row in self._written_matrix(LATEX)]
        heading = " & ".join(map(LATEX.name, self.polynomials.edges)) + r" \\ \hline"
        columns = "c" * len(self.polynomials.edges)
        lines = [
            f"% {self._headline()}",
            rf"\[ \begin{{array}}{{{columns}}}",
            heading,
            *rows,
            r"\end{array} \]",
        ]
        lines.append(f"% {self._about_drops()}")
        lines += [rf"\[ {' = '.join(condition)} = 0 \]" for condition in self._written_drops(LATEX) or []]
        return "\n".join(lines)

    def __str__(self) -> str:
        found = self.to_json()
        several = self.polynomials.skeleton.widths[-1] > 1
        lines = [self._headline(), "", f"columns: [{', '.join(found['parameters'])}]"]
        for label, row in zip(found["rows"], found["matrix"], strict=True):
            output = f", output {label['output']}" if several else ""
            lines.append(f"{label['pattern']}{output}, {label['term']}: [{', '.join(row)}]")
        lines += ["", self._about_drops()]
        lines += [f"  {' = '.join(condition)} = 0" for condition in found["drops"] or []]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<{self._headline()}>"


def symbolic_jacobian(
    architecture: Any,
    patterns: Iterable[Any],
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> SymbolicJacobian:
    """The rows that these patterns give any dense chain with biases that has them, and their generic rank.

    >>> found = symbolic_jacobian((1, 1, 1), ["1"])
    >>> found.matrix.tolist(), found.rank, found.drops
    ([[w2_11, 0, w1_11, 0], [0, w2_11, b1_1, 1]], 2, [[w1_11, w2_11]])
    """
    skeleton = ChainSkeleton(check_architecture(architecture))
    limit = Budget(budget, progress)
    fitted = tuple(skeleton.fit_all(patterns))
    polynomials = PathPolynomials(skeleton, fitted)
    lower, upper = _generic_rank(polynomials, fitted, limit)
    conditions = None
    if lower == upper:
        with suppress(OutOfBudget):
            conditions = drop_conditions(polynomials.rows, lower, polynomials.ring, limit.turn(DROPS_WORK))
    return SymbolicJacobian(polynomials, fitted, lower, upper, conditions)


def _generic_rank(
    polynomials: PathPolynomials, patterns: tuple[Pattern, ...], budget: Budget
) -> tuple[int, int]:
    """One evaluation gives the lower bound. Elimination lowers the upper one until they meet."""
    from exactfd.symbolic.jacobian import evaluation

    net = Network.random(polynomials.skeleton.widths, init="normal", output_relu=True)
    gates = np.array([sum(pattern, ()) for pattern in patterns], bool)
    lower = evaluation.rank_at(net, gates)
    upper = min(net.architecture_bound, sum(map(bool, polynomials.rows)))
    if lower == upper:
        return lower, upper
    # A row adds at most 1, so those that seem to be in no relation need not be eliminated.
    related = evaluation.related_rows(net, gates)
    others = int((~related).sum())
    with suppress(OutOfBudget):
        for bound in rank_bounds(list(compress(polynomials.normalised(), related)), budget):
            upper = min(upper, others + bound)
            budget.report(f"the generic rank is from {lower} to {upper}")
            if upper == lower:
                break
    return lower, upper
