"""A layer takes the units h of the layer before, and the constant t, to its pre-activations (z, t).

Its first `gated` units have a ReLU, and the others pass z on as it is.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactfd.checker.enclosures import RoundedMatrix
from exactfd.checker.matrices import DenseMatrix, Groups, Matrix, SparseMatrix
from exactfd.checker.numbers import Rationals, Vector, spell_for_digest

FIXED = -1  # in the place of a parameter's number

Variation = dict[int, Vector]
"""The change of a layer's matrix along a vector of parameters: by unit, and then by source."""


class FreeTerms(NamedTuple):
    """The entries that hold a parameter, grouped by term: those of terms[i] begin at starts[i]."""

    terms: np.ndarray
    starts: np.ndarray
    units: np.ndarray
    sources: np.ndarray


@dataclass(frozen=True, eq=False)
class Layer:
    """`matrix` is [[W, b], [0, 1]] times `denominator`."""

    matrix: Matrix
    denominator: int
    width: int
    fan_in: int
    gates: slice

    @property
    def gated(self) -> int:
        return self.gates.stop - self.gates.start

    @cached_property
    def rounded(self) -> RoundedMatrix:
        return RoundedMatrix(self.matrix)

    @cached_property
    def support(self) -> Matrix:
        """Positive where a unit has a source whose weight is not 0."""
        return self.matrix.map(lambda entries: (entries != 0).astype(np.int64))

    @property
    def as_sparse(self) -> "SparseLayer":
        """The same layer, entry by entry."""
        raise NotImplementedError

    @property
    def used_parameters(self) -> np.ndarray:
        raise NotImplementedError

    def variation(self, vector: Vector) -> Variation:
        """Over the same denominator as the matrix."""
        raise NotImplementedError

    def fed_by(self, sources: np.ndarray) -> np.ndarray:
        """For rows of flags on (h, t): the units that have an entry on a flagged source, of any weight."""
        raise NotImplementedError

    def feeding(self, units: np.ndarray) -> np.ndarray:
        """For rows of flags on the units: the h on which a flagged unit has an entry, of any weight."""
        raise NotImplementedError

    def spell_for_digest(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class DenseLayer(Layer):
    """Each weight and bias is a parameter that nothing else uses. They go by unit: weights, then bias."""

    has_bias: bool
    first_parameter: int

    @classmethod
    def of(cls, values: Rationals, gates: slice, has_bias: bool, first_parameter: int) -> "DenseLayer":
        """From the values of [W, b]."""
        numerators, denominator = values.in_lowest_terms()
        width, columns = numerators.shape
        array = np.vstack([numerators, np.zeros(columns, object)])
        array[-1, -1] = denominator
        return cls(DenseMatrix(array), denominator, width, columns - 1, gates, has_bias, first_parameter)

    @property
    def block(self) -> int:
        """The number of parameters of each unit."""
        return self.fan_in + self.has_bias

    @property
    def parameters(self) -> slice:
        return slice(self.first_parameter, self.first_parameter + self.width * self.block)

    @property
    def used_parameters(self) -> np.ndarray:
        return np.arange(self.parameters.start, self.parameters.stop)

    @cached_property
    def as_sparse(self) -> "SparseLayer":
        terms = np.arange(self.width * self.block, dtype=np.int32)
        units, sources = np.divmod(terms, self.block)
        entries = SparseMatrix((self.width, self.fan_in + 1), units, sources, terms, self.used_parameters)
        ones = Rationals(np.ones(len(terms), object), 1)
        values = Rationals(self.matrix.array[units, sources], self.denominator)
        return SparseLayer.of(entries, ones, values, self.gates)

    def parameters_of(self, unit: int) -> range:
        first = self.first_parameter + unit * self.block
        return range(first, first + self.block)

    def variation(self, vector: Vector) -> Variation:
        own = self.parameters
        variation: Variation = defaultdict(dict)
        for parameter, change in vector.items():
            if own.start <= parameter < own.stop:
                unit, source = divmod(parameter - own.start, self.block)
                variation[unit][source] = change * self.denominator
        return dict(variation)

    def fed_by(self, sources: np.ndarray) -> np.ndarray:
        fed = sources[:, : self.block].any(axis=1, keepdims=True)
        return np.repeat(fed, self.width, axis=1)

    def feeding(self, units: np.ndarray) -> np.ndarray:
        return np.repeat(units.any(axis=1, keepdims=True), self.fan_in, axis=1)

    def spell_for_digest(self) -> str:
        return f"{self.width} {self.has_bias} {self.gated > 0} {spell_for_digest(self.matrix.array)}"


@dataclass(frozen=True, eq=False)
class SparseLayer(Layer):
    """Any other layer. Term k of its matrix is coefficients[k] / denominator times parameter number
    parameters[k], or the coefficient alone where that is `FIXED`."""

    matrix: SparseMatrix
    coefficients: np.ndarray
    parameters: np.ndarray

    @classmethod
    def of(
        cls, entries: SparseMatrix, coefficients: Rationals, values: Rationals, gates: slice
    ) -> "SparseLayer":
        """From the entries of [W, b], whose table holds each term's parameter, and each term's numbers."""
        width, columns = entries.shape
        one = Rationals(np.ones(1, object), 1)
        both = Rationals.joined([coefficients, one, values, one]).in_lowest_terms()
        scaled_coefficients, scaled_values = np.split(both.numerators, 2)
        matrix = SparseMatrix(
            (width + 1, columns),
            rows=np.append(entries.rows, np.int32(width)),
            columns=np.append(entries.columns, np.int32(columns - 1)),
            terms=np.append(entries.terms, np.int32(len(entries.table))),
            table=scaled_values,
        )
        parameters = np.append(entries.table, FIXED)
        return cls(matrix, both.denominator, width, columns - 1, gates, scaled_coefficients, parameters)

    @property
    def as_sparse(self) -> "SparseLayer":
        return self

    @property
    def used_parameters(self) -> np.ndarray:
        return self.parameters[self.parameters != FIXED]

    @cached_property
    def by_parameter(self) -> Groups:
        """The entries of the matrix."""
        return Groups(self.parameters[self.matrix.terms])

    @cached_property
    def free_terms(self) -> FreeTerms:
        terms = np.flatnonzero(self.parameters != FIXED)
        entries, which = Groups(self.matrix.terms).members(terms)
        present, starts = np.unique(which, return_index=True)
        return FreeTerms(terms[present], starts, self.matrix.rows[entries], self.matrix.columns[entries])

    def variation(self, vector: Vector) -> Variation:
        entries, which = self.by_parameter.members(list(vector))
        changes = (
            self.coefficients[self.matrix.terms[entries]] * np.array(list(vector.values()), object)[which]
        )
        totals: dict[tuple[int, int], int] = defaultdict(int)
        for entry, change in zip(entries, changes, strict=True):
            totals[int(self.matrix.rows[entry]), int(self.matrix.columns[entry])] += change
        variation: Variation = defaultdict(dict)
        for (unit, source), change in totals.items():
            if change:
                variation[unit][source] = change
        return dict(variation)

    def fed_by(self, sources: np.ndarray) -> np.ndarray:
        return self._structure.apply(sources.astype(np.int64))[:, :-1] > 0

    def feeding(self, units: np.ndarray) -> np.ndarray:
        flags = np.pad(units.astype(np.int64), ((0, 0), (0, 1)))
        return self._structure.pull(flags)[:, :-1] > 0

    def spell_for_digest(self) -> str:
        places = (self.matrix.rows, self.matrix.columns, self.matrix.terms, self.parameters)
        spelled = [hashlib.sha256(part.astype("<i4").data).hexdigest() for part in places]
        spelled += map(spell_for_digest, (self.coefficients, self.matrix.table))
        return f"{self.width} {self.gated} {'/'.join(spelled)}"

    @cached_property
    def _structure(self) -> SparseMatrix:
        return self.matrix.map(lambda table: np.ones(len(table), np.int64))
