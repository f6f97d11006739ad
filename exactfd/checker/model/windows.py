"""The sliding window of a convolution or a pooling step."""

import math
from typing import Any, NamedTuple

import numpy as np

from exactfd.checker.model.forms import NOTHING
from exactfd.checker.model.tensors import Shape, read_shape
from exactfd.checker.reading import Fields, indices, need


class Window(NamedTuple):
    """Each field has an entry for each spatial axis. `padding` counts the places before and after."""

    size: Shape
    stride: Shape
    padding: list[list[int]]
    dilation: Shape

    @classmethod
    def read(cls, value: Any, image: Shape) -> "Window":
        """For an image of shape (channels, *extent)."""
        fields = Fields(value, "size stride padding dilation")
        window = cls(
            size=fields.read("size", read_shape),
            stride=fields.read("stride", read_shape),
            padding=fields.each("padding", indices, 1 << 31, 2),
            dilation=fields.read("dilation", read_shape),
        )
        axes = len(image) - 1
        need(axes > 0 and all(len(field) == axes for field in window), "it has other axes than its source")
        need(min(window.positions(image)) > 0, "it does not fit its source")
        return window

    def positions(self, image: Shape) -> Shape:
        """How many it takes along each spatial axis."""
        counts = []
        for length, size, stride, padding, dilation in zip(image[1:], *self, strict=True):
            reach = dilation * (size - 1) + 1
            counts.append((length + sum(padding) - reach) // stride + 1)
        return tuple(counts)

    def taps(self, image: Shape) -> np.ndarray:
        """By channel, position and place in the window: a flat index in the image, or `NOTHING`."""
        channels, *extent = image
        position = np.indices(self.positions(image)).reshape(len(extent), -1, 1)
        offset = np.indices(self.size).reshape(len(extent), 1, -1)
        flat = np.zeros((1, 1), np.int64)
        inside = np.ones((1, 1), bool)
        for axis, length in enumerate(extent):
            start = position[axis] * self.stride[axis] - self.padding[axis][0]
            coordinate = start + offset[axis] * self.dilation[axis]
            inside = inside & (coordinate >= 0) & (coordinate < length)
            flat = flat * length + coordinate
        first_of_channel = math.prod(extent) * np.arange(channels).reshape(-1, 1, 1)
        return np.where(inside, first_of_channel + flat, NOTHING)
