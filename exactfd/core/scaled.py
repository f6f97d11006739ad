"""A large exact array of short decimals, held as integers over one denominator.

Millions of `Fraction` objects take seconds to make and to walk. Rounding and residues need none of them.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


class ScaledArray(NDArrayOperatorsMixin):
    """The exact array `numerators / denominator`. Float64 holds both exactly, and neither is ever changed.

    Indexing keeps this form. For all else that numpy offers, it turns into an array of `Fraction` objects.

    >>> tenths = ScaledArray(np.array([[1, 25]]), 10)
    >>> tenths[0, 1], tenths[0].tolist(), (tenths * 10).sum()
    (Fraction(5, 2), [Fraction(1, 10), Fraction(5, 2)], Fraction(26, 1))
    """

    dtype = np.dtype(object)

    def __init__(self, numerators: np.ndarray, denominator: int) -> None:
        self.numerators = numerators
        self.denominator = denominator
        self.shape = numerators.shape
        self.ndim = numerators.ndim
        self.size = numerators.size

    def __len__(self) -> int:
        return len(self.numerators)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.numerators[index]
        if chosen.ndim == 0:
            return Fraction(int(chosen), self.denominator)
        return ScaledArray(chosen, self.denominator)

    def __ne__(self, other: Any) -> Any:
        if isinstance(other, int) and other == 0:
            return self.numerators != 0
        return np.asarray(self) != other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        values, positions = np.unique(self.numerators, return_inverse=True)
        exact = (Fraction(numerator, self.denominator) for numerator in values.tolist())
        array = np.fromiter(exact, object, len(values))[positions].reshape(self.shape)
        return array if dtype is None else array.astype(dtype, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(target, ScaledArray) for target in options.get("out", ())):
            return NotImplemented
        operands = [np.asarray(each) if isinstance(each, ScaledArray) else each for each in inputs]
        return getattr(ufunc, method)(*operands, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __repr__(self) -> str:
        return f"<exact array of shape {self.shape}, in multiples of 1/{self.denominator}>"

    def floats(self) -> np.ndarray:
        """Correctly rounded, as one division of two floats is."""
        return self.numerators / float(self.denominator)

    def with_ones(self) -> "ScaledArray":
        """A matrix with a last column of 1s."""
        ones = np.full(len(self), self.denominator)
        return ScaledArray(np.column_stack([self.numerators, ones]), self.denominator)

    def in_lowest_terms(self) -> tuple[np.ndarray, int]:
        """The numerators over the least denominator that they share."""
        common = math.gcd(self.denominator, int(np.gcd.reduce(self.numerators, axis=None)))
        return self.numerators // common, self.denominator // common
