"""Operator norms, with the same norm on both sides: bounds that allow for rounding, and exact values."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_poly

from exactfd.core.circuit import Circuit
from exactfd.core.layer import DenseLayer
from exactfd.core.numbers import TINY, fractions, nearest_floats
from exactfd.core.passes import floats
from exactfd.core.passes.floats import ROUNDOFF

_QUICK_SQUARINGS = (
    4  # the bound on a 2-norm is then at most 1.08 times too large for 100 equal singular values
)
_FINE_SQUARINGS = 50  # it is then as close as rounding allows
_MAX_SQUARED = 1024  # the lesser side of a layer whose 2-norm is bounded by squaring
_ROOT_BITS = 80  # of a square root that is rounded
_MAX_CHARACTERISTIC = 32  # rows of a Gram matrix whose characteristic polynomial is factored


def dual(norm: float) -> float:
    return {1: math.inf, 2: 2, math.inf: 1}[norm]


def lengths(vectors: np.ndarray, norm: float) -> np.ndarray:
    """An upper bound on the norm of each vector along the last axis. It is 0 only for a vector of zeros."""
    sizes = np.abs(vectors)
    if norm == math.inf:
        return sizes.max(axis=-1, initial=0)
    slack = 1 + (sizes.shape[-1] + 4) * ROUNDOFF
    if norm == 1:
        return sizes.sum(axis=-1) * slack
    return np.sqrt(np.where(sizes > 0, np.maximum(sizes, TINY) ** 2, sizes).sum(axis=-1)) * slack


def upper_bounds(matrices: np.ndarray, norm: float, squarings: int = _QUICK_SQUARINGS) -> np.ndarray:
    """For each of a stack of float matrices. After an overflow it is infinite."""
    with np.errstate(all="ignore"):
        if norm == 2:
            bounds = _spectral_bounds(matrices, squarings)
        else:
            bounds = lengths(matrices if norm == math.inf else matrices.mT, 1).max(axis=-1)
    return np.where(np.isnan(bounds), math.inf, bounds)


def product_of_layers(circuit: Circuit, norm: float) -> float:
    """The classical bound: a ReLU stretches nothing, so the layers' norms multiply."""
    product = 1.0
    for layer in circuit.layers:
        slack = 1 + (layer.fan_in + layer.width + 8) * ROUNDOFF
        with np.errstate(all="ignore"):
            by_rows = float(floats.apply(layer.magnitudes, np.ones((1, layer.fan_in)), 0).max()) * slack
            by_columns = float((np.ones(layer.width) @ layer.magnitudes)[:-1].max()) * slack
        own = {1: by_columns, 2: math.sqrt(by_rows) * math.sqrt(by_columns), math.inf: by_rows}[norm]
        if norm == 2 and isinstance(layer, DenseLayer) and min(layer.fan_in, layer.width) <= _MAX_SQUARED:
            spectral = float(upper_bounds(layer.floats[:, :-1], 2, 2 * _QUICK_SQUARINGS))
            own = min(own, spectral + own * ROUNDOFF + TINY * layer.products)
        product = max(product * own * slack, TINY)
    return math.inf if math.isnan(product) else product


def lower_bound(matrix: np.ndarray, error: float, norm: float) -> float:
    """For a matrix that differs from this one by a norm of at most `error`."""
    if not np.isfinite(matrix).all():
        return 0.0
    with np.errstate(all="ignore"):
        value = float(
            np.linalg.norm(matrix @ _stretched(matrix)) if norm == 2 else np.linalg.norm(matrix, norm)
        )
    value = value * (1 - 4 * (matrix.size + 4) * ROUNDOFF) - error * (1 + ROUNDOFF)
    return value if TINY < value < math.inf else 0.0


def _spectral_bounds(matrices: np.ndarray, squarings: int) -> np.ndarray:
    """The 2-norm of M is the root of that of its Gram matrix, and at most its Frobenius norm."""
    exponents = np.frexp(np.abs(matrices).max(axis=(-2, -1)))[1]
    scaled = np.ldexp(matrices, -exponents[..., None, None])
    bounds = lengths(scaled.reshape(*scaled.shape[:-2], -1), 2)
    if squarings and min(scaled.shape[-2:]) > 1:
        gram = scaled @ scaled.mT if scaled.shape[-2] < scaled.shape[-1] else scaled.mT @ scaled
        rounding = (max(scaled.shape[-2:]) + 4) * ROUNDOFF * bounds**2
        bounds = np.sqrt(_spectral_bounds(gram, squarings - 1) + rounding) * (1 + 2 * ROUNDOFF)
    return np.where(bounds > 0, np.maximum(np.ldexp(bounds, exponents), TINY), bounds)


def _stretched(matrix: np.ndarray) -> np.ndarray:
    """A unit vector that the matrix stretches about the most."""
    vector = np.linalg.svd(matrix, full_matrices=False)[2][0]
    return vector / np.linalg.norm(vector)


def enclosure(matrix: np.ndarray, norm: float) -> tuple[Fraction, Fraction]:
    """Of the norm of a matrix of fractions. The two ends are equal for the norms 1 and infinity.

    >>> enclosure(np.array([[Fraction(1), Fraction(-2)], [Fraction(0), Fraction(1, 2)]]), 1)
    (Fraction(5, 2), Fraction(5, 2))
    """
    if norm != 2:
        value = Fraction(np.abs(matrix).sum(axis=0 if norm == 1 else 1).max())
        return value, value
    largest = Fraction(np.abs(matrix).max())
    if not largest:
        return largest, largest
    rounded = nearest_floats(matrix / largest)
    vector = fractions(_stretched(rounded))
    image = matrix @ vector
    rounding = Fraction(matrix.size * ROUNDOFF)
    high = Fraction(float(upper_bounds(rounded, 2, _FINE_SQUARINGS))) + rounding
    return _root_below((image @ image) / (vector @ vector)), high * largest


def rational_spectral_norm(matrices: Sequence[np.ndarray]) -> tuple[Fraction, int] | None:
    """The greatest 2-norm of some exact matrices and the place of one that has it, if it is rational."""
    if min(matrices[0].shape) > _MAX_CHARACTERISTIC:
        return None
    polynomials = [_characteristic(matrix) for matrix in matrices]
    roots = [(root, place) for place, own in enumerate(polynomials) for root, _ in own.roots()]
    if not roots:
        return None
    root, place = max(roots)
    # All roots are real, so none is greater if the coefficients about this one are all of one sign.
    shifted = (own(fmpq_poly([root, 1])) for own in polynomials)
    if any(coefficient < 0 for own in shifted for coefficient in own.coeffs()):
        return None
    value = Fraction(math.isqrt(int(root.p)), math.isqrt(int(root.q)))
    return (value, place) if value**2 == Fraction(int(root.p), int(root.q)) else None


def _characteristic(matrix: np.ndarray) -> fmpq_poly:
    """Of the smaller Gram matrix."""
    wide = matrix if len(matrix) <= len(matrix.T) else matrix.T
    exact = fmpq_mat([[fmpq(entry.numerator, entry.denominator) for entry in row] for row in wide])
    return (exact * exact.transpose()).charpoly()


def _root_below(square: Fraction) -> Fraction:
    p, q = square.as_integer_ratio()
    return Fraction(math.isqrt(p * q << 2 * _ROOT_BITS), q << _ROOT_BITS)
