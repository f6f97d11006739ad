"""Putting a graph together a step at a time. People and readers of files use the same calls."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core import steps
from exactfd.core.box import Box
from exactfd.core.graph import Graph, check_products, checked_shape, written_shape
from exactfd.core.numbers import fractions, nearest_floats, rational
from exactfd.core.tensor import Tensor
from exactfd.core.trimming import with_normalisations, without_unread
from exactfd.core.window import OUTSIDE, Shape, Window, whole_numbers
from exactfd.errors import InputError


@dataclass(frozen=True)
class Value:
    """A block that a builder has computed. It is `nonnegative` if it is so for all parameters."""

    block: int
    shape: Shape
    nonnegative: bool = False

    @property
    def indices(self) -> np.ndarray:
        """The flat index of each entry. Slice, transpose or pad this, and give the result to `select`."""
        return np.arange(math.prod(self.shape)).reshape(self.shape)


class Builder:
    """Each method adds a step and returns its value. Shapes have no batch axis, and the channels first.

    Weights and biases are arrays, which become free tensors, or `Tensor`s. One `Tensor` given twice is tied.
    A gate that can change nothing, such as a second ReLU, is left out.

    >>> build = Builder(2)
    >>> hidden = build.relu(build.dense(build.input, [[1, 2], [3, 4]], [0, 1]))
    >>> graph = build.finish(build.add(build.input, hidden))
    >>> list(graph.tensors), graph.parameters
    (['dense1.weights', 'dense1.biases'], 6)
    """

    def __init__(self, input_shape: int | Sequence[int]) -> None:
        shape = whole_numbers(input_shape, "the input shape")
        self.input = Value(0, checked_shape(shape, "the input"))
        self._steps: list[steps.Step] = []
        self._shapes = [shape]
        self._products = 0
        self._names = {"input"}

    def dense(self, x: Value, weights: Any, biases: Any = None, name: str = "") -> Value:
        """Weights of shape (out, in), applied along the last axis."""
        name = self._name(name, "dense")
        weights = _weight(weights, f"{name}.weights")
        biases = None if biases is None else _weight(biases, f"{name}.biases")
        return self._append(steps.Dense(name, (x.block,), weights, biases))

    def convolution(
        self,
        x: Value,
        weights: Any,
        biases: Any = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        name: str = "",
    ) -> Value:
        """As torch's. `padding` is one number, one for each axis, or (before, after) for each axis."""
        name = self._name(name, "convolution")
        weights = _weight(weights, f"{name}.weights")
        biases = None if biases is None else _weight(biases, f"{name}.biases")
        window = Window.of(len(x.shape) - 1, weights.shape[2:], stride, padding, dilation, name)
        return self._append(steps.Convolution(name, (x.block,), weights, biases, window, groups))

    def average_pool(
        self,
        x: Value,
        size: Any,
        stride: Any = None,
        padding: Any = 0,
        count_padding: bool = True,
        name: str = "",
        dilation: Any = 1,
    ) -> Value:
        name = self._name(name, "average_pool")
        window = Window.of(
            len(x.shape) - 1, size, size if stride is None else stride, padding, dilation, name
        )
        return self._append(steps.AveragePool(name, (x.block,), window, count_padding), x.nonnegative)

    def max_pool(
        self, x: Value, size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1, name: str = ""
    ) -> Value:
        name = self._name(name, "max_pool")
        window = Window.of(
            len(x.shape) - 1, size, size if stride is None else stride, padding, dilation, name
        )
        return self._append(steps.MaxPool(name, (x.block,), window), x.nonnegative)

    def scale(self, x: Value, factors: Any, name: str = "") -> Value:
        """Multiply by a `Tensor`, or by constants."""
        name = self._name(name, "scale")
        factors = _constant(factors, f"{name}.factors")
        keeps_sign = factors.constant and bool((factors.values >= 0).all())
        return self._append(steps.Scale(name, (x.block,), factors), x.nonnegative and keeps_sign)

    def shift(self, x: Value, offsets: Any, name: str = "") -> Value:
        """Add a `Tensor`, or constants."""
        name = self._name(name, "shift")
        return self._append(steps.Shift(name, (x.block,), _constant(offsets, f"{name}.offsets")))

    def batch_norm(
        self,
        x: Value,
        mean: Any,
        variance: Any,
        scale: Any = None,
        shift: Any = None,
        epsilon: Any = 1e-5,
        name: str = "",
    ) -> Value:
        """In evaluation mode. Each argument broadcasts to x, so give an image's the shape (channels, 1, 1).

        The factor 1 / sqrt(variance + epsilon) is irrational, and is taken as a float64.
        """
        name = self._name(name, "batch_norm")
        mean = _constant(mean, f"{name}.mean").values
        variance = _constant(variance, f"{name}.variance").values
        spread = np.asarray(fractions(variance) + rational(epsilon, f"{name}: epsilon"))
        if not (spread > 0).all():
            raise InputError(f"{name}: a variance plus epsilon is not positive")
        factors = np.frompyfunc(_inverse_root, 1, 1)(spread)
        x = self.shift(x, -mean, f"{name}.centre")
        x = self.scale(x, factors, f"{name}.standardise")
        if scale is not None:
            x = self.scale(x, _weight(scale, f"{name}.scale"), f"{name}.scale")
        if shift is not None:
            x = self.shift(x, _weight(shift, f"{name}.shift"), f"{name}.shift")
        return x

    def add(self, *values: Value, name: str = "") -> Value:
        return self._join(steps.Sum(self._name(name, "sum"), _blocks(values)), values, all)

    def concatenate(self, *values: Value, axis: int = 0, name: str = "") -> Value:
        if axis < 0 and values:
            axis += len(values[0].shape)
        step = steps.Concatenate(self._name(name, "concatenate"), _blocks(values), axis)
        return self._join(step, values, all)

    def maximum(self, *values: Value, name: str = "") -> Value:
        return self._join(steps.Maximum(self._name(name, "maximum"), _blocks(values)), values, any)

    def reshape(self, x: Value, shape: int | Sequence[int], name: str = "") -> Value:
        try:
            indices = x.indices.reshape(shape)
        except (TypeError, ValueError):
            raise InputError(f"{name or 'reshape'}: cannot give the shape {shape} to {x.shape}") from None
        return self.select(x, indices, name)

    def select(self, x: Value, indices: Any, name: str = "") -> Value:
        """The entries at these flat indices, with 0 for the index -1. See `Value.indices`."""
        indices = np.asarray(indices)
        if indices.dtype.kind not in "iu":
            raise InputError(f"{name or 'select'}: expected indices that are whole numbers")
        indices = indices.astype(np.int64)
        block = x.block
        written_shape(steps.Select(name or "select", (block,), indices), self._shapes)
        # Two selections in a row are one, so that a transposition and its inverse leave no step.
        earlier = self._steps[block - 1] if block else None
        if isinstance(earlier, steps.Select):
            indices = np.where(indices == OUTSIDE, OUTSIDE, earlier.indices.ravel()[indices])
        if isinstance(earlier, steps.Select | steps.Reshape):
            block = earlier.sources[0]
        if not np.array_equal(indices.ravel(), np.arange(math.prod(self._shapes[block]))):
            return self._append(steps.Select(self._name(name, "select"), (block,), indices), x.nonnegative)
        if indices.shape == self._shapes[block]:
            return replace(x, block=block, shape=indices.shape)
        step = steps.Reshape(self._name(name, "reshape"), (block,), indices.shape)
        return self._append(step, x.nonnegative)

    def relu(self, x: Value, name: str = "") -> Value:
        if x.nonnegative:
            return x
        return self._append(steps.Relu(self._name(name, "relu"), (x.block,)), nonnegative=True)

    def leaky_relu(self, x: Value, slopes: Any, name: str = "") -> Value:
        """`slopes` are constants or, for a PReLU, a `Tensor`."""
        name = self._name(name, "leaky_relu")
        slopes = _constant(slopes, f"{name}.slopes")
        if slopes.constant and (x.nonnegative or (slopes.values == 1).all()):
            return x
        if slopes.constant and (slopes.values == 0).all():
            return self._append(steps.Relu(name, (x.block,)), nonnegative=True)
        folds = slopes.constant and bool((slopes.values <= 0).all())
        return self._append(steps.LeakyRelu(name, (x.block,), slopes), nonnegative=folds)

    def absolute(self, x: Value, name: str = "") -> Value:
        return self.leaky_relu(x, -1, name or f"absolute{len(self._steps) + 1}")

    def clip(self, x: Value, low: Any = None, high: Any = None, name: str = "") -> Value:
        """None is no end."""
        low = None if low is None else rational(low, f"the lower end of {name or 'a clip'}")
        high = None if high is None else rational(high, f"the upper end of {name or 'a clip'}")
        if x.nonnegative and low is not None and low <= 0 and (high is None or high > 0):
            low = None
        if high is None and low is None:
            return x
        if high is None and low == 0:
            return self.relu(x, name)
        above_zero = x.nonnegative if low is None else low >= 0
        step = steps.Clip(self._name(name, "clip"), (x.block,), low, high)
        return self._append(step, above_zero and (high is None or high >= 0))

    def finish(
        self,
        *outputs: Value,
        softmax: bool | Iterable[Iterable[int]] = False,
        clamp: Any = None,
        notes: Iterable[str] = (),
    ) -> Graph:
        """The graph that computes these values, flattened and joined, with no step that they do not need.

        `softmax` is True for one over all outputs, or lists the groups of outputs that each have one.
        """
        if len(outputs) == 1:
            output = outputs[0]
        else:
            output = self.concatenate(*(self.reshape(value, -1) for value in outputs))
        if isinstance(softmax, bool):
            softmax = [range(math.prod(output.shape))] if softmax else []
        graph = Graph(
            self.input.shape,
            without_unread(self._steps, output.block),
            softmax=tuple(whole_numbers(list(group), "softmax") for group in softmax),
            clamp=None if clamp is None else Box.of(clamp, math.prod(self.input.shape)),
            notes=tuple(dict.fromkeys(notes)),
        )
        return with_normalisations(graph)

    def _name(self, given: str, kind: str) -> str:
        """A name that no step has yet."""
        name = given or f"{kind}{len(self._steps) + 1}"
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name

    def _append(self, step: steps.Step, nonnegative: bool = False) -> Value:
        shape = written_shape(step, self._shapes)
        # A model that is far too large is refused at its first steps, and not after all of them.
        products = self._products + step.cost([self._shapes[source] for source in step.sources])
        check_products(products)
        self._products = products
        self._shapes.append(shape)
        self._steps.append(step)
        return Value(len(self._steps), self._shapes[-1], nonnegative)

    def _join(self, step: steps.Step, values: Sequence[Value], rule: Callable[..., bool]) -> Value:
        """`rule` says whether all of the values, or any, must be nonnegative for the result to be."""
        if len(values) == 1:
            return values[0]
        return self._append(step, rule(value.nonnegative for value in values))


def _blocks(values: Sequence[Value]) -> tuple[int, ...]:
    return tuple(value.block for value in values)


def _weight(values: Any, name: str) -> Tensor:
    return values if isinstance(values, Tensor) else Tensor.of(name, values)


def _constant(values: Any, name: str) -> Tensor:
    return values if isinstance(values, Tensor) else Tensor.fixed(name, values)


def _inverse_root(value: Fraction) -> float:
    """1 / sqrt(value), computed to 128 bits and then rounded."""
    p, q = value.as_integer_ratio()
    root = Fraction(math.isqrt(p * q << 256), p << 128)
    return nearest_floats(np.array([root])).item()
