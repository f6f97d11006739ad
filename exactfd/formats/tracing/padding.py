"""The ways in which libraries describe the padding of a window."""

from typing import Any

import numpy as np

from exactfd.core.window import Shape, Window
from exactfd.errors import InputError

_ONE_SIDED = {"same": False, "same_lower": True}  # whether an odd place of padding comes first


def window_on(extent: Shape, size: Any, stride: Any, padding: Any, dilation: Any, place: str) -> Window:
    """`padding` is as a `Builder` takes it, or "valid", "same" or "same_lower"."""
    named = isinstance(padding, str)
    window = Window.of(len(extent), size, stride, 0 if named else padding, dilation, place)
    if not named or padding == "valid":
        return window
    if padding not in _ONE_SIDED or min(window.stride, default=0) < 1:
        raise InputError(f"{place} has the padding {padding!r} with the stride {stride}")
    sides = []
    for length, step, reach in zip(extent, window.stride, _reaches(window), strict=True):
        total = max((length - 1) // step * step + reach - length, 0)
        before = (total + _ONE_SIDED[padding]) // 2
        sides.append((before, total - before))
    return Window(window.size, window.stride, tuple(sides), window.dilation)


def overhang(window: Window, extent: Shape) -> Shape:
    """How far a last, partial window reaches past the padding. None may start in the padding."""
    beyond = []
    for length, step, reach, sides in zip(
        extent, window.stride, _reaches(window), window.padding, strict=True
    ):
        room = length + sum(sides) - reach
        missing = -room % max(step, 1)
        starts_inside = room + missing < sides[0] + length
        beyond.append(missing if starts_inside else 0)
    return tuple(beyond)


def _reaches(window: Window) -> list[int]:
    return (np.multiply(window.dilation, np.subtract(window.size, 1)) + 1).tolist()
