"""What a module computes from its parameters alone: masked, scaled, transposed, summed or multiplied."""

import math
from dataclasses import dataclass, replace

import numpy as np

from exactfd.core.numbers import exact_array, fractions
from exactfd.core.window import Shape
from exactfd.formats.tracing import Weight


@dataclass(frozen=True, eq=False)
class MatrixProduct:
    """As in a low-rank adapter."""

    left: "Expression"
    right: "Expression"

    @property
    def shape(self) -> Shape:
        return self.left.shape[0], self.right.shape[1]


@dataclass(frozen=True, eq=False)
class Term:
    """The entries of `base` at these flat indices, each times a constant. No base stands for the number 1.

    `coefficients` is a single number, or has the shape of `indices`.
    """

    base: Weight | MatrixProduct | None
    indices: np.ndarray
    coefficients: np.ndarray

    @property
    def is_uniform(self) -> bool:
        return self.coefficients.ndim == 0

    def taken(self, entries: np.ndarray) -> "Term":
        indices = np.asarray(self.indices.ravel()[entries])
        if self.is_uniform:
            return replace(self, indices=indices)
        return Term(self.base, indices, _compact(self.coefficients.ravel()[entries]))

    def times(self, factors: np.ndarray) -> "Term":
        coefficients = _compact(exact_product(self.coefficients, factors))
        if coefficients.ndim:
            coefficients = np.broadcast_to(coefficients, self.indices.shape)
        return replace(self, coefficients=coefficients)


@dataclass(frozen=True, eq=False)
class Expression:
    """A sum of one or more terms of one shape."""

    terms: tuple[Term, ...]

    @classmethod
    def of(cls, base: Weight | MatrixProduct) -> "Expression":
        return cls((Term(base, _entries(base.shape), np.array(1.0)),))

    @classmethod
    def constant(cls, values: np.ndarray) -> "Expression":
        return cls((Term(None, np.zeros(values.shape, int), _compact(values)),))

    @property
    def shape(self) -> Shape:
        return self.terms[0].indices.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_free(self) -> bool:
        """Whether training can change it."""
        for term in self.terms:
            if isinstance(term.base, Weight) and term.base.stored.free:
                return True
            if isinstance(term.base, MatrixProduct) and (term.base.left.is_free or term.base.right.is_free):
                return True
        return False

    def taken(self, entries: np.ndarray) -> "Expression":
        """The entries at these flat indices."""
        return Expression(tuple(term.taken(entries) for term in self.terms))

    def reshape(self, shape: Shape) -> "Expression":
        return self.taken(_entries(self.shape).reshape(shape))

    def transposed(self) -> "Expression":
        return self.taken(_entries(self.shape).T)

    def times(self, factors: np.ndarray) -> "Expression":
        spread = self._broadcast(factors.shape)
        return Expression(tuple(term.times(factors) for term in spread.terms))

    def plus(self, other: "Expression") -> "Expression":
        return Expression(self._broadcast(other.shape).terms + other._broadcast(self.shape).terms)

    def _broadcast(self, shape: Shape) -> "Expression":
        return self.taken(np.broadcast_to(_entries(self.shape), np.broadcast_shapes(self.shape, shape)))


def exact_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Entry by entry. Signs and masks round nothing, and so need no fractions."""
    are_floats = a.dtype == float and b.dtype == float
    if are_floats and any(np.isin(factor, (-1, 0, 1)).all() for factor in (a, b)):
        return np.asarray(a * b + 0.0)
    return exact_array(fractions(a) * fractions(b), "a product of weights")


def _entries(shape: Shape) -> np.ndarray:
    return np.arange(math.prod(shape)).reshape(shape)


def _compact(values: np.ndarray) -> np.ndarray:
    """A single number, if all are equal."""
    values = np.asarray(values)
    first = values.ravel()[:1].reshape(())
    return first if (values == first).all() else values
