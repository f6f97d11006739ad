"""The sliding window of a convolution or a pooling step."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.errors import InputError

Shape = tuple[int, ...]
OUTSIDE = -1  # the index of a place in the padding


@dataclass(frozen=True)
class Window:
    """Each field has an entry for each spatial axis. `padding` counts the places before and after."""

    size: Shape
    stride: Shape
    padding: tuple[tuple[int, int], ...]
    dilation: Shape

    @classmethod
    def of(cls, axes: int, size: Any, stride: Any, padding: Any, dilation: Any, name: str) -> "Window":
        """Each setting is one number, or one for each axis. An axis may be padded by (before, after)."""

        def by_axis(setting: Any) -> list[Any]:
            return list(setting) if isinstance(setting, Iterable) else [setting] * axes

        sides = []
        for side in by_axis(padding):
            ends = whole_numbers(side, f"the padding of {name}")
            if len(ends) not in (1, 2):
                raise InputError(f"the padding of {name} is {padding!r:.60}: expected (before, after)")
            sides.append((ends[0], ends[-1]))
        return cls(
            whole_numbers(by_axis(size), f"the window of {name}"),
            whole_numbers(by_axis(stride), f"the stride of {name}"),
            tuple(sides),
            whole_numbers(by_axis(dilation), f"the dilation of {name}"),
        )

    def positions(self, extent: Shape) -> Shape:
        """How many places the window takes along each axis of an image."""
        fields = (self.size, self.stride, self.padding, self.dilation)
        if not extent or any(len(field) != len(extent) for field in fields):
            raise InputError(f"the window does not have the {len(extent)} spatial axes of its input")
        if min(*self.size, *self.stride, *self.dilation) < 1 or min(map(min, self.padding)) < 0:
            raise InputError("expected a positive size, stride and dilation, and no negative padding")
        counts = []
        for length, size, stride, padding, dilation in zip(extent, *fields, strict=True):
            reach = dilation * (size - 1) + 1
            counts.append((length + sum(padding) - reach) // stride + 1)
        if min(counts) < 1:
            raise InputError(f"a window of size {self.size} does not fit an image of size {extent}")
        return tuple(counts)

    def taps(self, extent: Shape) -> np.ndarray:
        """A row for each position: the flat index of each place under the window, or `OUTSIDE`.

        >>> Window((2,), (2,), ((1, 0),), (1,)).taps((3,)).tolist()
        [[-1, 0], [1, 2]]
        """
        counts = self.positions(extent)
        position = np.indices(counts).reshape(len(extent), -1, 1)
        offset = np.indices(self.size).reshape(len(extent), 1, -1)
        flat = np.zeros((math.prod(counts), math.prod(self.size)), np.int64)
        inside = np.ones(flat.shape, bool)
        for axis, length in enumerate(extent):
            start = position[axis] * self.stride[axis] - self.padding[axis][0]
            place = start + offset[axis] * self.dilation[axis]
            inside &= (place >= 0) & (place < length)
            flat = flat * length + place
        return np.where(inside, flat, OUTSIDE)

    def taps_by_channel(self, shape: Shape) -> np.ndarray:
        """As `taps`, for an image of shape (channels, *extent): by channel, position and place."""
        channels, *extent = shape
        taps = self.taps(tuple(extent))
        first = math.prod(extent) * np.arange(channels)
        return np.where(taps == OUTSIDE, OUTSIDE, first[:, None, None] + taps)


def whole_numbers(numbers: Any, place: str) -> Shape:
    try:
        return tuple(map(operator.index, numbers if isinstance(numbers, Iterable) else [numbers]))
    except TypeError:
        raise InputError(f"{place} is {numbers!r:.60}: expected whole numbers") from None
