"""The kinds of step that a network is made of.

A step reads earlier *blocks* of values, by number, and writes a new one. Block 0 is the input, and step i
writes block i + 1. Shapes are those of one sample, with the channels first.
"""

import math
from dataclasses import dataclass, fields
from fractions import Fraction

import numpy as np

from exactfd.core.tensor import Tensor
from exactfd.core.window import OUTSIDE, Shape, Window
from exactfd.errors import InputError


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    sources: tuple[int, ...]

    def shape(self, shapes: list[Shape]) -> Shape:
        """The shape that it writes, given those that it reads. It raises `InputError` if they do not fit."""
        return _only(shapes)

    def cost(self, shapes: list[Shape]) -> int:
        """About how many products it takes for one sample."""
        return math.prod(self.shape(shapes)) * len(shapes)

    @property
    def tensors(self) -> dict[str, Tensor]:
        """Its tensors, by the name of the field that holds each."""
        held = {field.name: getattr(self, field.name) for field in fields(self)}
        return {role: tensor for role, tensor in held.items() if isinstance(tensor, Tensor)}


@dataclass(frozen=True, eq=False)
class Dense(Step):
    """Weights of shape (out, in), applied along the last axis."""

    weights: Tensor
    biases: Tensor | None = None

    def shape(self, shapes: list[Shape]) -> Shape:
        source = _only(shapes)
        if len(self.weights.shape) != 2:
            raise InputError(f"its weights have shape {self.weights.shape}: expected a row for each neuron")
        width, fan_in = self.weights.shape
        if source[-1:] != (fan_in,):
            raise InputError(f"it takes {fan_in} inputs but is given the shape {source}")
        _check_biases(self.biases, width)
        return (*source[:-1], width)

    def cost(self, shapes: list[Shape]) -> int:
        return math.prod(self.shape(shapes)) * self.weights.shape[1]


@dataclass(frozen=True, eq=False)
class Convolution(Step):
    """A cross-correlation with zero padding. The weights have shape (out, in / groups, *window.size)."""

    weights: Tensor
    biases: Tensor | None
    window: Window
    groups: int = 1

    def shape(self, shapes: list[Shape]) -> Shape:
        source = _only(shapes)
        positions = self.window.positions(source[1:])
        if self.weights.shape[2:] != self.window.size:
            raise InputError(f"its weights have shape {self.weights.shape}: expected (out, in, *window)")
        filters, channels = self.weights.shape[:2]
        if self.groups < 1 or filters % self.groups:
            raise InputError(f"its {filters} filters do not form {self.groups} groups")
        if channels * self.groups != source[0]:
            raise InputError(f"it takes {channels * self.groups} channels but is given {source[0]}")
        _check_biases(self.biases, filters)
        return (filters, *positions)

    def cost(self, shapes: list[Shape]) -> int:
        return math.prod(self.shape(shapes)) * math.prod(self.weights.shape[1:])


@dataclass(frozen=True, eq=False)
class Pool(Step):
    window: Window

    def shape(self, shapes: list[Shape]) -> Shape:
        source = _only(shapes)
        return (*source[:1], *self.window.positions(source[1:]))

    def cost(self, shapes: list[Shape]) -> int:
        return math.prod(self.shape(shapes)) * math.prod(self.window.size)


@dataclass(frozen=True, eq=False)
class AveragePool(Pool):
    """The mean of each window. Its padding counts as zeros if `count_padding`, and else is left out."""

    count_padding: bool = True


@dataclass(frozen=True, eq=False)
class MaxPool(Pool):
    """The greatest value in each window, padding left out. The first one wins a tie."""


@dataclass(frozen=True, eq=False)
class Scale(Step):
    """Multiplies by factors that broadcast to its source's shape."""

    factors: Tensor

    def shape(self, shapes: list[Shape]) -> Shape:
        return _broadcast(self.factors, _only(shapes))


@dataclass(frozen=True, eq=False)
class Shift(Step):
    """Adds offsets that broadcast to its source's shape."""

    offsets: Tensor

    def shape(self, shapes: list[Shape]) -> Shape:
        return _broadcast(self.offsets, _only(shapes))


@dataclass(frozen=True, eq=False)
class Sum(Step):
    def shape(self, shapes: list[Shape]) -> Shape:
        return _common(shapes)


@dataclass(frozen=True, eq=False)
class Concatenate(Step):
    axis: int = 0

    def shape(self, shapes: list[Shape]) -> Shape:
        axis = self.axis
        if not shapes or not 0 <= axis < min(map(len, shapes)):
            raise InputError(f"it cannot join the shapes {shapes} along axis {axis}")
        rest = _common([shape[:axis] + shape[axis + 1 :] for shape in shapes])
        return (*rest[:axis], sum(shape[axis] for shape in shapes), *rest[axis:])


@dataclass(frozen=True, eq=False)
class Reshape(Step):
    """The same values in the same order."""

    to: Shape

    def shape(self, shapes: list[Shape]) -> Shape:
        source = _only(shapes)
        if min(self.to, default=1) < 1 or math.prod(self.to) != math.prod(source):
            raise InputError(f"it cannot give the shape {self.to} to values of shape {source}")
        return self.to


@dataclass(frozen=True, eq=False)
class Select(Step):
    """Takes entries by their flat index, and 0 for the index -1: a slice, a transposition or padding."""

    indices: np.ndarray

    def shape(self, shapes: list[Shape]) -> Shape:
        size = math.prod(_only(shapes))
        if self.indices.size and not OUTSIDE <= self.indices.min() <= self.indices.max() < size:
            raise InputError(f"it selects an index outside the {size} entries of its source")
        return self.indices.shape


@dataclass(frozen=True, eq=False)
class Relu(Step):
    pass


@dataclass(frozen=True, eq=False)
class LeakyRelu(Step):
    """z where z > 0, and else slope * z. Free slopes make it a PReLU, and the slope -1 an absolute value."""

    slopes: Tensor

    def shape(self, shapes: list[Shape]) -> Shape:
        return _broadcast(self.slopes, _only(shapes))


@dataclass(frozen=True, eq=False)
class Clip(Step):
    """Holds each value between two ends. None is no end."""

    low: Fraction | None
    high: Fraction | None

    def shape(self, shapes: list[Shape]) -> Shape:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise InputError(f"it clips to the empty range from {self.low} to {self.high}")
        return _only(shapes)


@dataclass(frozen=True, eq=False)
class Maximum(Step):
    """The greatest of its sources, entry by entry. The first one wins a tie."""

    def shape(self, shapes: list[Shape]) -> Shape:
        return _common(shapes)


def _only(shapes: list[Shape]) -> Shape:
    if len(shapes) != 1:
        raise InputError(f"it reads {len(shapes)} values: expected one")
    return shapes[0]


def _common(shapes: list[Shape]) -> Shape:
    if len(set(shapes)) != 1:
        raise InputError(f"it reads the shapes {shapes}: expected one or more that are equal")
    return shapes[0]


def _broadcast(tensor: Tensor, shape: Shape) -> Shape:
    pairs = zip(reversed(tensor.shape), reversed(shape), strict=False)
    if len(tensor.shape) > len(shape) or any(own not in (1, wanted) for own, wanted in pairs):
        raise InputError(f"{tensor.name} has shape {tensor.shape}, which does not broadcast to {shape}")
    return shape


def _check_biases(biases: Tensor | None, width: int) -> None:
    if biases is not None and biases.shape != (width,):
        raise InputError(f"it has {width} rows of weights but biases of shape {biases.shape}")
