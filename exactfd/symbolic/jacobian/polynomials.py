"""The rows of the Jacobian as path polynomials (Liang, Lemma 2.1.5), in python-flint's polynomials."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from exactfd.errors import InputError
from exactfd.symbolic.notation import BIAS, Edge
from exactfd.symbolic.paths import OpenPaths
from exactfd.symbolic.patterns import Pattern
from exactfd.symbolic.skeleton import ChainSkeleton

MAX_PARAMETERS = 500  # a term holds an exponent for each
MAX_ENTRIES = 200_000
MAX_TERMS = 200_000  # in the whole matrix, which sympy then builds in seconds

Polynomial = Any
Row = dict[int, Polynomial]
"""The entries that are not 0, by column."""


class PathPolynomials:
    """For each pattern and output there is a row for each input's coefficient, and one for the constant."""

    def __init__(self, skeleton: ChainSkeleton, patterns: Sequence[Pattern]) -> None:
        from flint import fmpz_mpoly_ctx

        _check_size(skeleton, patterns)
        self.skeleton = skeleton
        self.edges = list(skeleton.edges())
        self.ring = fmpz_mpoly_ctx.get(tuple(edge.identifier for edge in self.edges), "degrevlex")
        self._variable: dict[Any, Polynomial] = dict(zip(self.edges, self.ring.gens(), strict=True))
        self.rows: list[Row] = []
        for pattern in patterns:
            paths = OpenPaths(skeleton, pattern)
            for output in range(1, skeleton.widths[-1] + 1):
                self.rows += self._gradients(paths, output)

    def _gradients(self, paths: OpenPaths, output: int) -> list[Row]:
        coefficients = {symbol.name: self.ring.constant(0) for symbol in paths.inputs}
        coefficients[""] = self.ring.constant(0)
        for path, name in paths.to_output(output).with_inputs():
            coefficients[name] += math.prod(self._variable[edge] for edge in path)
        rows = []
        for polynomial in coefficients.values():
            columns = np.flatnonzero(np.array(polynomial.degrees()) > 0).tolist()
            rows.append({column: polynomial.derivative(column) for column in columns})
        return rows

    def normalised(self) -> list[Row]:
        """Rows of the same generic rank, in fewer unknowns.

        Scaling a neuron brings its weight to the next layer's first neuron to 1, and only multiplies the
        columns by constants. It also shows that weight's column to be a combination of the others. An affine
        change of the inputs, which combines the rows, then turns the first neurons into x_1, x_2, ...
        """
        dropped = {column for column, edge in enumerate(self.edges) if _fixes_scale(edge)}
        values = dict.fromkeys(dropped, 1)
        for column, edge in enumerate(self.edges):
            if edge.layer == 1 and edge.target <= self.skeleton.widths[0]:
                values[column] = int(edge.source == edge.target)
        rows = []
        for row in self.rows:
            entries = {column: entry.subs(values) for column, entry in row.items() if column not in dropped}
            rows.append({column: entry for column, entry in entries.items() if entry})
        return rows


def _fixes_scale(edge: Edge) -> bool:
    return edge.layer > 1 and edge.target == 1 and edge.source != BIAS


def _check_size(skeleton: ChainSkeleton, patterns: Sequence[Pattern]) -> None:
    rows = len(patterns) * (skeleton.widths[0] + 1) * skeleton.widths[-1]
    if skeleton.edge_count > MAX_PARAMETERS or rows * skeleton.edge_count > MAX_ENTRIES:
        raise InputError(
            f"the matrix is past the limit of {MAX_PARAMETERS} columns and {MAX_ENTRIES:,} entries"
        )
    terms = 0
    for pattern in patterns:
        paths = OpenPaths(skeleton, pattern)
        terms += paths.input_paths.factors + paths.bias_paths.factors
    if terms > MAX_TERMS:
        raise InputError(f"the matrix has more than the limit of {MAX_TERMS:,} terms")
