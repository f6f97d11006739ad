"""Operations that are linear in their weights, where the weights may be expressions.

Each is applied term by term: x (W + c B A) becomes x W + c (x B) A.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from exactfd.core.window import OUTSIDE
from exactfd.formats.guards import unsupported
from exactfd.formats.torch_modules.expressions import Expression, MatrixProduct, Term
from exactfd.formats.torch_modules.parameters import StandIns, reads_each_entry_once
from exactfd.formats.tracing import Trace, Traced, Weight
from exactfd.formats.tracing import operations as ops

Operand = Traced | Expression | np.ndarray
"""It depends on the input, or on parameters only, or is constant."""


def as_expression(operand: Expression | np.ndarray) -> Expression:
    return operand if isinstance(operand, Expression) else Expression.constant(operand)


class Linear:
    """The operations, at one place of the model."""

    def __init__(self, trace: Trace, stand_ins: StandIns, place: str) -> None:
        self._trace = trace
        self._stand_ins = stand_ins
        self._place = place

    def add(self, x: Traced, offsets: Operand) -> Traced:
        if not isinstance(offsets, Expression):
            return ops.arithmetic("add", x, offsets, self._place)
        for term in offsets.terms:
            weights = self._weights(term, offsets)
            if weights is None:
                x = self.add(x, self._times(self._entries(term), term.coefficients))
            else:
                x = ops.arithmetic("add", x, weights, self._place)
        return x

    def multiply(self, x: Traced, factors: Operand) -> Traced:
        if not isinstance(factors, Expression):
            return self._times(x, factors)
        return self._by_terms(
            factors, lambda weights: self._times(x, weights), lambda term: self._spread(x, term)
        )

    def matmul(self, x: Traced, matrix: Expression | np.ndarray) -> Traced:
        """x @ matrix, where both have two axes."""

        def awkward(term: Term) -> Traced:
            if isinstance(term.base, MatrixProduct) and term.is_uniform:
                left, right = self._factors(term.base, term.indices)
                return self._times(self.matmul(self.matmul(x, left), right), term.coefficients)
            column = ops.rearrange(x, lambda layout: layout[..., None], self._place)
            return ops.reduce("sum", self._spread(column, term), -2, False, self._place)

        return self._by_terms(
            as_expression(matrix), lambda weights: ops.matmul(x, weights, self._place), awkward
        )

    def convolve(self, x: Traced, kernel: Expression | np.ndarray, **settings: Any) -> Traced:
        def plain(weights: Weight | np.ndarray) -> Traced:
            return ops.convolution(x, weights, None, self._place, **settings)

        def awkward(term: Term) -> Traced:
            if not isinstance(term.base, MatrixProduct) or not term.is_uniform or settings["groups"] > 1:
                raise unsupported(self._place, "its kernel is put together from parts of tensors")
            # A kernel B A is the filters A, and then B at each position.
            filters, channels, *window = term.indices.shape
            left, right = self._factors(term.base, term.indices.reshape(filters, -1))
            inner = self.convolve(x, right.reshape((-1, channels, *window)), **settings)
            mixed = self.convolve(inner, left.reshape((filters, -1, *[1] * len(window))), groups=1)
            return self._times(mixed, term.coefficients)

        return self._by_terms(as_expression(kernel), plain, awkward)

    def leaky_relu(self, x: Traced, slopes: Operand) -> Traced:
        if isinstance(slopes, np.ndarray):
            return ops.leaky_relu(x, slopes, self._place)
        if isinstance(slopes, Expression) and len(slopes.terms) == 1:
            weights = self._weights(slopes.terms[0], slopes)
            if weights is not None:
                return ops.leaky_relu(x, weights, self._place)
        positive = ops.relu(x, self._place)
        negative = ops.arithmetic("sub", x, positive, self._place)
        return self.add(positive, self.multiply(negative, slopes))

    def traced(self, operand: Operand) -> Traced:
        """As a value of the network, though it may not depend on the input."""
        if isinstance(operand, Traced):
            return operand
        zeros = ops.rearrange(self._trace.input, lambda _: np.full(operand.shape, OUTSIDE), self._place)
        return self.add(zeros, operand)

    def _by_terms(
        self,
        expression: Expression,
        plain: Callable[[Weight | np.ndarray], Traced],
        awkward: Callable[[Term], Traced],
    ) -> Traced:
        """The sum over the terms: by `plain` if one is a multiple of some weights, or else by `awkward`."""
        results = []
        for term in expression.terms:
            weights = self._weights(term, expression)
            if weights is not None:
                results.append(plain(weights))
            elif isinstance(term.base, Weight) and term.is_uniform:
                unscaled = plain(self._stand_ins.as_it_is(term, self._place))
                results.append(self._times(unscaled, term.coefficients))
            else:
                results.append(awkward(term))
        return reduce(self.add, results)

    def _weights(self, term: Term, expression: Expression) -> Weight | np.ndarray | None:
        """The term as one tensor, if there is one that has its dimension."""
        if term.base is None:
            return np.broadcast_to(term.coefficients, term.indices.shape)
        if not isinstance(term.base, Weight):
            return None
        if term.is_uniform and term.coefficients == 1:
            return self._stand_ins.as_it_is(term, self._place)
        is_alone = sum(other.base is term.base for other in expression.terms) == 1
        is_masked = not term.is_uniform or term.coefficients == 0
        if not is_masked or not is_alone or not reads_each_entry_once(term):
            return None
        masked = self._stand_ins.with_coefficients(term, self._place)
        return self._stand_ins.as_it_is(Term(masked, masked.indices, np.array(1.0)), self._place)

    def _entries(self, term: Term) -> Traced:
        """Those that a term reads, without its coefficients."""
        if isinstance(term.base, MatrixProduct):
            product = self.matmul(self.traced(term.base.left), term.base.right)
            return ops.rearrange(product, lambda layout: layout.ravel()[term.indices], self._place)
        return self.traced(Expression((Term(term.base, term.indices, np.array(1.0)),)))

    def _spread(self, x: Traced, term: Term) -> Traced:
        """x times a term, entry by entry."""
        products = self._times(x, self._stand_ins.as_it_is(term, self._place))
        return self._times(products, term.coefficients)

    def _times(self, x: Traced, factors: Any) -> Traced:
        return ops.arithmetic("mul", x, factors, self._place)

    def _factors(self, product: MatrixProduct, indices: np.ndarray) -> tuple[Expression, Expression]:
        """Two matrices whose product has these entries of the given one: all of it, or its transpose."""
        entries = Expression.of(product).terms[0].indices
        if np.array_equal(indices, entries):
            return product.left, product.right
        if np.array_equal(indices, entries.T):
            return product.right.transposed(), product.left.transposed()
        raise unsupported(self._place, "it takes a product of matrices apart")
