"""One affine layer with exact parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.numbers import exact_array, fractions, nearest_floats, over_common_denominator
from exactfd.errors import InputError


@dataclass(frozen=True, eq=False)
class Layer:
    """`matrix` is the exact array [W | b], a row a neuron. Without biases its last column is zero."""

    matrix: np.ndarray
    has_bias: bool
    relu: bool

    @classmethod
    def of(cls, weights: Any, biases: Any, relu: bool, place: str = "layer") -> "Layer":
        w = exact_array(weights, f"{place} weights")
        if w.ndim != 2 or w.size == 0:
            raise InputError(f"{place} weights have shape {w.shape}: expected a row for each neuron")
        b = np.zeros(len(w)) if biases is None else exact_array(biases, f"{place} biases")
        if b.shape != (len(w),):
            raise InputError(f"{place} has {len(w)} rows of weights but biases of shape {b.shape}")
        if w.dtype != b.dtype:
            w, b = fractions(w), fractions(b)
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
    def block(self) -> int:
        """The number of parameters of each neuron."""
        return self.fan_in + self.has_bias

    @cached_property
    def floats(self) -> np.ndarray:
        """[W | b] rounded to the nearest float64; it may underflow or hold infinities."""
        return nearest_floats(self.matrix)

    @cached_property
    def integers(self) -> tuple[np.ndarray, int]:
        """[W | b] as Python integers over one positive denominator."""
        return over_common_denominator(self.matrix)
