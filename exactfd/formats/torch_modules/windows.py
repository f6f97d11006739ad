"""The rules for torch's convolutions and pooling."""

import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from operator import itemgetter

import numpy as np

from exactfd.formats.guards import unsupported
from exactfd.formats.torch_modules.call import Call
from exactfd.formats.torch_modules.linear import Operand
from exactfd.formats.tracing import Traced
from exactfd.formats.tracing import operations as ops


def by_channel(call: Call, name: str, x: Traced) -> Operand:
    """An argument that has an entry for each channel of x, in the shape that broadcasts to x."""
    return call.memory.read(call[name].reshape(-1, *[1] * (x.ndim - 2)), call.linear, call.place)


def _convolution(call: Call) -> Traced:
    if call["transposed"]:
        raise unsupported(call.place, "it is a transposed convolution")
    x = call.traced("input")
    kernel = call.operand("weight")
    if isinstance(kernel, Traced):
        raise unsupported(call.place, "its kernel depends on the input")
    settings = {name: _by_axis(call[name], x.ndim - 2) for name in ("stride", "padding", "dilation")}
    results = []
    for number in range(x.shape[0]):  # a module may fold the frames of one sample into the batch
        image = ops.rearrange(x, itemgetter([number]), call.place)
        y = call.linear.convolve(image, kernel, groups=call["groups"], **settings)
        if call["bias"] is not None:
            y = call.linear.add(y, by_channel(call, "bias", y))
        results.append(y)
    return ops.concatenate(results, 0, call.place)


def _by_axis(setting: int | list[int], axes: int) -> list[int]:
    return np.broadcast_to(setting, axes).tolist()


def _one_image(call: Call, axes: int) -> Traced:
    """The argument of a pooling step, with all but its spatial axes as channels."""
    return ops.rearrange(
        call.traced(), lambda layout: layout.reshape(1, -1, *layout.shape[-axes:]), call.place
    )


def _pool(kind: str, axes: int, call: Call) -> Traced:
    size = _by_axis(call["kernel_size"], axes)
    divisor = call["divisor_override"]
    if divisor and call["ceil_mode"]:
        raise unsupported(call.place, "it has both a divisor and partial windows")
    pooled = ops.pool(
        kind,
        _one_image(call, axes),
        size,
        call.place,
        stride=_by_axis(call["stride"] or size, axes),
        padding=_by_axis(call["padding"], axes),
        dilation=_by_axis(call["dilation"] or 1, axes),
        ceil_mode=call["ceil_mode"],
        count_padding=bool(call["count_include_pad"] or divisor),
    )
    return (
        ops.arithmetic("mul", pooled, Fraction(math.prod(size), divisor), call.place) if divisor else pooled
    )


def _adaptive_pool(kind: str, axes: int, call: Call) -> Traced:
    x = _one_image(call, axes)
    lengths = list(zip(x.shape[2:], _by_axis(call["output_size"], axes), strict=True))
    if all(length % count == 0 for length, count in lengths):
        return ops.pool(kind, x, [length // count for length, count in lengths], call.place)
    # The windows differ in size, so each is a step.
    pooled = []
    for window in itertools.product(*(_spans(length, count) for length, count in lengths)):
        part = ops.rearrange(x, itemgetter((..., *window)), call.place)
        whole = ops.pool(kind, part, part.shape[2:], call.place)
        pooled.append(whole)
    return ops.concatenate(pooled, -1, call.place)


def _spans(length: int, count: int) -> list[slice]:
    return [slice(i * length // count, math.ceil((i + 1) * length / count)) for i in range(count)]


RULES: dict[str, Callable[[Call], Traced]] = {
    "convolution": _convolution,
    "max_pool2d_with_indices": partial(_pool, "max", 2),
    "max_pool3d_with_indices": partial(_pool, "max", 3),
    "avg_pool2d": partial(_pool, "average", 2),
    "avg_pool3d": partial(_pool, "average", 3),
    "adaptive_max_pool2d": partial(_adaptive_pool, "max", 2),
    "adaptive_max_pool3d": partial(_adaptive_pool, "max", 3),
    "adaptive_avg_pool2d": partial(_adaptive_pool, "average", 2),
    "adaptive_avg_pool3d": partial(_adaptive_pool, "average", 3),
}
