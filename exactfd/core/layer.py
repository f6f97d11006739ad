"""The two kinds of layer that the passes run on.

A layer computes the pre-activations z = [W | b] (h, t) of its *units* from the units h of the layer before
and the constant t. Its first `gates` units have a ReLU, and the others pass z on as it is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.limits import MAX_EXPANDED, TooLarge
from exactfd.core.numbers import TINY, exact_array, fractions, nearest_floats, over_common_denominator
from exactfd.errors import InputError

FIXED = -1  # in the place of a parameter's number


class _Matrix:
    """The views of the exact array [W | b], a row a unit, that both kinds offer."""

    matrix: np.ndarray

    @cached_property
    def floats(self) -> np.ndarray:
        """[W | b] rounded to the nearest float64; it may underflow or hold infinities."""
        return nearest_floats(self.matrix)

    @cached_property
    def integers(self) -> tuple[np.ndarray, int]:
        """[W | b] as Python integers over one positive denominator."""
        return over_common_denominator(self.matrix)


@dataclass(frozen=True, eq=False)
class DenseLayer(_Matrix):
    """Each weight and bias is a parameter that nothing else uses. With no biases the last column is 0."""

    matrix: np.ndarray
    has_bias: bool
    relu: bool

    @classmethod
    def of(cls, weights: Any, biases: Any, relu: bool, place: str = "layer") -> "DenseLayer":
        w = exact_array(weights, f"{place} weights")
        if w.ndim != 2 or w.size == 0:
            raise InputError(f"{place} weights have shape {w.shape}: expected a row for each neuron")
        b = np.zeros(len(w)) if biases is None else exact_array(biases, f"{place} biases")
        if b.shape != (len(w),):
            raise InputError(f"{place} has {len(w)} rows of weights but biases of shape {b.shape}")
        if w.dtype != b.dtype:
            w = fractions(w)
            b = fractions(b)
        matrix = np.column_stack([w, b])
        matrix.setflags(write=False)
        return cls(matrix, biases is not None, bool(relu))

    @property
    def weights(self) -> np.ndarray:
        return self.matrix[:, :-1]

    @property
    def biases(self) -> np.ndarray | None:
        return self.matrix[:, -1] if self.has_bias else None

    @property
    def fan_in(self) -> int:
        return self.matrix.shape[1] - 1

    @property
    def width(self) -> int:
        return self.matrix.shape[0]

    @property
    def gates(self) -> int:
        return self.width if self.relu else 0

    @property
    def block(self) -> int:
        """The number of parameters of each neuron."""
        return self.fan_in + self.has_bias

    @property
    def products(self) -> int:
        """The cost of applying it."""
        return self.width * self.block

    @property
    def longest_row(self) -> int:
        return self.fan_in + 1

    @property
    def denominator(self) -> int:
        """What a prime must not divide. Floats need only an odd prime."""
        return self.integers[1] if self.matrix.dtype == object else 1

    @property
    def operator(self) -> np.ndarray:
        """[W | b] in floats, as something that `@` multiplies by."""
        return self.floats

    @cached_property
    def magnitudes(self) -> np.ndarray:
        """As `operator`, with each entry's absolute value. Only a true 0 is 0."""
        return _magnitudes(self.matrix)

    def as_sparse(self, first_parameter: int) -> "SparseLayer":
        """The same layer entry by entry, for an algorithm that needs only one kind."""
        count = self.products
        return SparseLayer(
            self.fan_in,
            self.gates,
            starts=self.block * np.arange(self.width + 1),
            sources=np.tile(np.arange(self.block, dtype=np.int32), self.width),
            terms=np.arange(count, dtype=np.int32),
            coefficients=np.ones(count),
            parameters=first_parameter + np.arange(count),
            values=self.matrix[:, : self.block].ravel(),
        )


@dataclass(frozen=True, eq=False)
class SparseLayer(_Matrix):
    """Any other layer, as compressed sparse rows: a convolution, a sum, or pruned, tied or frozen weights.

    Unit u has the *entries* starts[u] to starts[u + 1]. Entry e adds a multiple of unit sources[e] of the
    layer before, or of t if that is `fan_in`. A unit may have several entries on one source.

    The multiple is the *term* k = terms[e], which many entries may share. It is coefficients[k] times
    parameter number parameters[k], or the coefficient alone where that is `FIXED`; it comes to values[k].
    """

    fan_in: int
    gates: int
    starts: np.ndarray
    sources: np.ndarray
    terms: np.ndarray
    coefficients: np.ndarray
    parameters: np.ndarray
    values: np.ndarray

    @property
    def width(self) -> int:
        return len(self.starts) - 1

    @property
    def products(self) -> int:
        return len(self.sources)

    @cached_property
    def longest_row(self) -> int:
        return int(np.diff(self.starts).max())

    @cached_property
    def targets(self) -> np.ndarray:
        """The unit that each entry belongs to."""
        return np.repeat(np.arange(self.width, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def denominator(self) -> int:
        tables = [table for table in (self.coefficients, self.values) if table.dtype == object]
        return over_common_denominator(np.concatenate(tables))[1] if tables else 1

    @cached_property
    def operator(self) -> Any:
        return self.with_terms(nearest_floats(self.values))

    @cached_property
    def magnitudes(self) -> Any:
        return self.with_terms(_magnitudes(self.values))

    @cached_property
    def integer_values(self) -> tuple[np.ndarray, int]:
        """The terms' values as Python integers over one positive denominator."""
        return over_common_denominator(self.values)

    def with_terms(self, numbers: np.ndarray) -> Any:
        """A scipy matrix of the shape of [W | b], with these numbers for the terms."""
        from scipy.sparse import csr_array  # dense networks start sooner without it

        # scipy sorts and merges entries in place, so it gets indices of its own.
        parts = numbers[self.terms], self.sources.copy(), self.starts.astype(np.int32)
        return csr_array(parts, shape=(self.width, self.fan_in + 1))

    @cached_property
    def matrix(self) -> np.ndarray:  # type: ignore[override]
        """[W | b] written out, for the methods that only small networks are within reach of."""
        shape = self.width, self.fan_in + 1
        if shape[0] * shape[1] > MAX_EXPANDED:
            raise TooLarge(
                f"a layer of {self.width:,} units on {self.fan_in:,} is past the limit of "
                f"{MAX_EXPANDED:,} entries for this method"
            )
        places = self.targets.astype(np.int64) * shape[1] + self.sources
        if self.values.dtype != object and len(np.unique(places)) == len(places):
            matrix = np.zeros(shape)
            matrix.flat[places] = self.values[self.terms]
        else:
            sums = fractions(np.zeros(1)).repeat(shape[0] * shape[1])
            np.add.at(sums, places, fractions(self.values)[self.terms])
            matrix = exact_array(sums.reshape(shape), "a layer")
        matrix.setflags(write=False)
        return matrix

    def as_sparse(self, first_parameter: int) -> "SparseLayer":
        return self


Layer = DenseLayer | SparseLayer


def _magnitudes(array: np.ndarray) -> np.ndarray:
    return np.abs(nearest_floats(array)) + TINY * (array != 0)
