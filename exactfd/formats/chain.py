"""Assemble a network from a model's operations, taken in order, and refuse what is not one.

The ONNX, PyTorch, Keras and scikit-learn readers all translate into this one vocabulary.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.layer import DenseLayer
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import exact_array, fractions
from exactfd.errors import InputError
from exactfd.formats.guards import check_size
from exactfd.network import Network, check_architecture

MAX_INPUTS = 1 << 20  # a file can declare any number for free, and each costs an exact normalisation

INPUT_NOTE = "The input normalisation is kept fixed; boxes and points are in the units before it."
OUTPUT_NOTE = "The output normalisation is kept fixed."
COMPUTED_NOTE = "Masked or parametrised weights are taken at their values, each entry as a free parameter."
DROPOUT_NOTE = "Dropout and noise are off, as at inference."

_MONOTONE = ("tanh", "sigmoid", "log_sigmoid", "exp")  # derivative never 0: each row is only rescaled
_SOFTMAX = ("softmax", "log_softmax")
ENDINGS = _MONOTONE + _SOFTMAX


def unsupported(place: str, reason: str = "only dense layers and ReLUs can") -> InputError:
    return InputError(f"{place} cannot be analysed: {reason}")


def joins(place: str) -> InputError:
    return unsupported(place, "it joins two values that depend on the input, as a skip connection does")


def shares(place: str) -> InputError:
    return unsupported(place, "it shares its weights with an earlier layer")


def unless_identity(fixed: Normalisation) -> Normalisation | None:
    return fixed if any(fixed.shift) or set(fixed.scale) != {1} else None


class Chain:
    """The network so far, and the tensor that it has computed.

    `layout` has that tensor's shape and holds, for each entry, sample * width + neuron. Readers reshape
    and transpose it as the model does its tensor, so a layer knows which neuron meets which weight.
    """

    def __init__(self, shape: tuple[int, ...], batch_axis: int | None = 0) -> None:
        check_size(shape, "the input")
        self.batch = 1 if batch_axis is None else shape[batch_axis]
        self.width = math.prod(shape) // self.batch
        if not 0 < self.width <= MAX_INPUTS:
            raise InputError(f"the input has {self.width:,} entries: expected 1 to {MAX_INPUTS:,}")
        entries = np.arange(self.batch * self.width)
        self.layout = entries.reshape(shape, order="F" if batch_axis == -1 else "C")
        self.layers: list[DenseLayer] = []
        self.notes: list[str] = []
        self._widths = [self.width]
        self._input_map: Normalisation | None = None
        self._fixed: Normalisation | None = None  # the scaling and shifting since the last layer
        self._fixed_place = ""
        self._ending = ""  # the place of an activation that may only come last

    def dense(self, weights: Any, biases: Any, place: str, axis: int = -1) -> None:
        """Apply weights of shape (out, in) along one axis."""
        self._check_open()
        if len(weights.shape) != 2:
            raise unsupported(place, f"its weights have shape {tuple(weights.shape)}")
        width, fan_in = weights.shape
        self._widths.append(width)
        check_architecture(self._widths)
        moved = np.moveaxis(self.layout, axis, -1)
        if fan_in != moved.shape[-1]:
            raise InputError(f"{place} takes {fan_in} inputs but is given {moved.shape[-1]}")
        rows = moved.reshape(-1, fan_in)
        if fan_in != self.width or (rows != rows[0] + fan_in * np.arange(self.batch)[:, None]).any():
            raise unsupported(place, "it applies the same weights to several parts of one input")
        if not self.layers:
            self._input_map, self._fixed = self._fixed, None
        self.layers.append(
            DenseLayer.of(exact_array(weights, place)[:, np.argsort(rows[0])], biases, False, place)
        )
        check_size((self.batch, width), place)
        self.width = width
        self.layout = np.moveaxis(np.arange(self.batch * width).reshape(*moved.shape[:-1], width), -1, axis)

    def matmul(self, matrix: Any, place: str, on_left: bool) -> None:
        """`matrix @ x` or `x @ matrix`, by numpy's rules."""
        axis = -2 if on_left and self.layout.ndim > 1 else -1
        if matrix.ndim == 1:
            self.dense(matrix[None], None, place, axis)
            self.layout = self.layout.squeeze(axis)
        else:
            self.dense(matrix if on_left or matrix.ndim != 2 else matrix.T, None, place, axis)

    def bias(self, constant: Any, place: str) -> None:
        """Give the layer just added its biases."""
        last = self.layers[-1]
        self.layers[-1] = DenseLayer.of(last.weights, self._by_neuron(constant, place), False, place)
        if math.prod(constant.shape) < self.width:
            self.notes.append(f"The single bias of {place} is counted once for each neuron.")

    def arithmetic(
        self, operator: str, constant: Any, place: str, reflected: bool = False, fixed: bool = False
    ) -> None:
        """`x operator constant`, or the reverse if `reflected`. The operator is add, sub, mul or div.

        A vector added to a layer that has no biases yet gives them, unless it is known to be `fixed`.
        """
        constant = exact_array(constant, place)
        if operator == "div" and reflected:
            raise unsupported(place, "it divides by a value that depends on the input")
        if operator in ("mul", "div"):
            if (constant == 0).any():
                raise unsupported(place, "it multiplies or divides by 0")
            factor = fractions(np.atleast_1d(constant))
            self.affine(factor if operator == "mul" else 1 / factor, 0, place)
        elif operator == "sub" and reflected:
            self.affine(-1, constant, place)
        else:
            shift = np.asarray(constant if operator == "add" else -constant)
            if not fixed and self._lacks_bias() and shift.size >= self.width:
                self.bias(shift, place)
            else:
                self.affine(1, shift, place)

    def affine(self, scale: Any, shift: Any, place: str) -> None:
        """The fixed map scale * x + shift, which may come before the first layer or after the last."""
        step = Normalisation.of(self._by_neuron(scale, place), self._by_neuron(shift, place), place)
        if self._ending:
            self.notes.append("The scaling after the final activation is left out with it.")
            return
        if self._fixed is None:
            self._fixed_place = place
        else:
            scales = np.array(step.scale) * np.array(self._fixed.scale)
            step = Normalisation.of(scales, step(np.array(self._fixed.shift)), place)
        self._fixed = unless_identity(step)

    def activation(self, name: str, place: str) -> None:
        """A ReLU, no activation ("linear"), or one of `ENDINGS`. Any other is refused."""
        if name == "linear":
            return
        if name != "relu" and name not in ENDINGS:
            raise unsupported(place, f"its activation is {name}, not ReLU")
        if not self.layers:
            raise unsupported(place, f"it applies {name} before the first layer")
        if name == "relu":
            self._check_open()
            self.layers[-1] = replace(self.layers[-1], relu=True)
            return
        self._ending = self._ending or f"{place}, a {name} that is not the last step,"
        self.notes.append(
            f"The final {name} is dropped: the outputs are the logits."
            if name in _SOFTMAX
            else f"The final {name} leaves the dimension as it is; the outputs are taken before it."
        )

    def network(self) -> Network:
        if not self.layers:
            raise InputError("the model has no dense layer")
        if (np.diff(self.layout[self.layout < self.width]) < 0).any():
            raise unsupported("the output", "its entries are reordered after the last layer")
        notes = [INPUT_NOTE] if self._input_map else []
        if plain := [str(i) for i, layer in enumerate(self.layers[:-1], 1) if not layer.relu]:
            notes.append(f"Hidden layers with no activation are kept as layers: {', '.join(plain)}.")
        if self.layers[-1].relu:
            notes.append("The final ReLU is kept.")
        if self._fixed:
            notes.append(OUTPUT_NOTE)
        return Network(
            self.layers,
            input_map=self._input_map,
            output_map=self._fixed,
            notes=dict.fromkeys(notes + self.notes),
        )

    def _check_open(self) -> None:
        if self._ending:
            raise unsupported(self._ending, "hidden layers must have a ReLU or no activation")
        if self.layers and self._fixed:
            raise unsupported(
                self._fixed_place, "it scales or shifts a hidden layer, as batch normalisation does"
            )

    def _lacks_bias(self) -> bool:
        if not self.layers or self._fixed or self._ending:
            return False
        return not (self.layers[-1].has_bias or self.layers[-1].relu)

    def _by_neuron(self, constant: Any, place: str) -> np.ndarray:
        """A constant that is broadcast against the tensor, as one exact value for each neuron."""
        values = exact_array(constant, place)
        shape = (1,) * (values.ndim - self.layout.ndim) + self.layout.shape
        try:
            spread = np.broadcast_to(values, shape)
        except ValueError:
            raise InputError(f"{place}: a constant of shape {values.shape} does not fit {shape}") from None
        self.layout = self.layout.reshape(shape)
        samples = spread.ravel()[np.argsort(self.layout, axis=None)].reshape(self.batch, self.width)
        if (samples != samples[0]).any():
            raise unsupported(place, "it treats the samples of a batch differently")
        return samples[0]


def scaled(values: Any, factor: float, place: str) -> np.ndarray:
    """The exact product of a constant and a number."""
    exact = exact_array(values, place)
    return exact if factor == 1 else fractions(np.atleast_1d(exact)) * Fraction(factor)
