"""The operations that models are made of, on traced tensors. Shapes and axes are the model's own.

An operand is a `Traced`, a `Weight`, or anything else that holds numbers, which is then a constant.
`place` names the operation in messages.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.builder import Value
from exactfd.core.graph import checked_shape
from exactfd.core.numbers import exact_array, fractions, nearest_floats
from exactfd.core.tensor import Tensor
from exactfd.core.window import OUTSIDE
from exactfd.errors import InputError
from exactfd.formats.guards import unsupported
from exactfd.formats.tracing import operands
from exactfd.formats.tracing.batch import mixes, separate
from exactfd.formats.tracing.endings import MONOTONE, POSITIVE, SOFTMAXES, FinalActivation
from exactfd.formats.tracing.operands import Stored, stored
from exactfd.formats.tracing.padding import overhang, window_on
from exactfd.formats.tracing.trace import Traced, step_name
from exactfd.formats.tracing.weights import Weight


def rearrange(x: Traced, function: Callable[[np.ndarray], Any], place: str) -> Traced:
    """Move, drop or repeat entries, as `function` does those of an array of indices. It pads with -1."""
    return with_layout(x, np.asarray(function(x.layout)), place)


def with_layout(x: Traced, layout: np.ndarray, place: str) -> Traced:
    """The tensor that a rearrangement of `x.layout` stands for."""
    if not layout.size:
        raise unsupported(place, "its result is empty")
    batch = None
    if x.batch is not None and (layout == OUTSIDE).all():
        # Padding alone shows no samples, so they are taken to stay on their axis.
        axis = x.batch.axis + x.ndim
        if layout.shape[axis : axis + 1] != (len(x.batch.owners),):
            raise mixes(place)
        batch = replace(x.batch, axis=axis - layout.ndim)
        layout = batch.common_part(layout, place)
    elif x.batch is not None:
        layout, batch = separate(layout, x.size, x.batch.samples, place)
    checked_shape(layout.shape, place)
    return replace(x, indices=layout, batch=batch)


def concatenate(parts: Sequence[Any], axis: int, place: str) -> Traced:
    first = next(part for part in parts if isinstance(part, Traced))
    (axis,) = first.axes(axis, place)
    tensors = [part if isinstance(part, Traced) else _as_traced(first, part, place) for part in parts]
    if any(tensor.batch != first.batch for tensor in tensors):
        raise mixes(place)
    rests = {tuple(np.delete(tensor.shape, axis)) if tensor.ndim == first.ndim else () for tensor in tensors}
    if len(rests) > 1:
        raise InputError(f"{place} cannot join the shapes {[tensor.shape for tensor in tensors]}")
    if any(tensor.ending for tensor in tensors):
        joined, places = first.trace.joined(tensors, step_name(place))
        return replace(joined, indices=np.concatenate(places, axis), batch=first.batch)
    if len({tensor.value.block for tensor in tensors}) == 1:
        return replace(first, indices=np.concatenate([tensor.indices for tensor in tensors], axis))
    blocks = [tensor.block(tensor.indices, -axis) for tensor in tensors]
    value = first.trace.builder.concatenate(*blocks, axis=axis, name=step_name(place))
    return first.holding(value, first.indices.shape[:axis] + value.shape[axis:])


def _as_traced(like: Traced, operand: Any, place: str) -> Traced:
    """A stored operand that is to stand beside `like`."""
    operand = stored(operand, place)
    array = operand.indices if isinstance(operand, Weight) else operand
    if like.batch is not None:
        array = like.batch.common_part(array, place)
    zeros = Traced(like.trace, like.trace.builder.input, np.full(array.shape, OUTSIDE), like.batch)
    return arithmetic("add", zeros, operand, place)


def dense(x: Traced, weights: Any, biases: Any, place: str, axis: int = -1) -> Traced:
    """Weights of shape (out, in), applied along one axis."""
    weights = stored(weights, place)
    if weights.ndim != 2:
        raise unsupported(place, f"its weights have shape {weights.shape}")
    width, fan_in = weights.shape
    if fan_in != x.shape[axis]:
        raise InputError(f"{place} takes {fan_in} inputs but is given {x.shape[axis]}")
    (axis,) = x.axes(axis, place)
    rows = np.moveaxis(x.indices, axis, -1)
    builder = x.trace.builder
    tensor = _whole_tensor(x, weights, place)
    if tensor is not None:
        value = builder.dense(x.block(rows), tensor, name=step_name(place))
    else:
        assert isinstance(weights, Weight)
        terms = operands.products(x, rows[..., None, :], *x.trace.tensors.locate(weights), place)
        value = _reduced("sum", x, builder.reshape(terms, (-1, fan_in)), place)
    indices = np.moveaxis(value.indices.reshape(*rows.shape[:-1], width), -1, axis)
    return _with_biases(Traced(x.trace, value, indices, x.batch), biases, axis, place)


def matmul(a: Any, b: Any, place: str) -> Traced:
    """a @ b, by numpy's rules."""
    if isinstance(a, Traced) and isinstance(b, Traced):
        raise _multiplies(place)
    on_left = isinstance(b, Traced)
    x = b if on_left else a
    matrix = stored(a if on_left else b, place)
    axis = -2 if on_left and x.ndim > 1 else -1
    if matrix.ndim == 1:
        y = dense(x, matrix.reshape((1, -1)), None, place, axis)
        return rearrange(y, lambda layout: layout.squeeze(axis), place)
    if matrix.ndim > 2 and math.prod(matrix.shape[:-2]) == 1 and x.ndim > 1:
        x = operands.broadcast(x, (1,) * matrix.ndim, place)
        matrix = matrix.reshape(matrix.shape[-2:])
    return dense(x, matrix if on_left else matrix.T, None, place, axis)


def convolution(
    x: Traced,
    weights: Any,
    biases: Any,
    place: str,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Traced:
    """On (samples, channels, *space), with weights of shape (out, in / groups, *window)."""
    weights = stored(weights, place)
    image = _image(x, place)
    tensor = _whole_tensor(x, weights, place)
    if tensor is None:
        raise unsupported(place, "its kernel is a part of a tensor, or tied to one in another order")
    window = window_on(image.shape[1:], weights.shape[2:], stride, padding, dilation, place)
    value = x.trace.builder.convolution(
        image, tensor, None, window.stride, window.padding, window.dilation, groups, step_name(place)
    )
    return _with_biases(x.holding(value, (1, *value.shape)), biases, 1 - x.ndim, place)


def pool(
    kind: str,
    x: Traced,
    size: Any,
    place: str,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    count_padding: bool = True,
) -> Traced:
    """The "max" or the "average" of each window, on (samples, channels, *space)."""
    builder = x.trace.builder
    image = _image(x, place)
    window = window_on(image.shape[1:], size, size if stride is None else stride, padding, dilation, place)
    sides = np.array(window.padding)
    beyond = overhang(window, image.shape[1:]) if ceil_mode else (0,) * len(sides)
    if any(beyond) and kind == "average":
        # The padding may count, but what overhangs it never does.
        if count_padding:
            image = builder.select(image, np.pad(image.indices, [(0, 0), *sides], constant_values=OUTSIDE))
            sides = np.zeros_like(sides)
        count_padding = False
    sides[:, 1] += beyond
    name = step_name(place)
    if kind == "max":
        value = builder.max_pool(image, window.size, window.stride, sides.tolist(), window.dilation, name)
    else:
        value = builder.average_pool(
            image, window.size, window.stride, sides.tolist(), count_padding, name, window.dilation
        )
    return x.holding(value, (1, *value.shape))


def _image(x: Traced, place: str) -> Value:
    if x.ndim < 3:
        raise InputError(f"{place} is given the shape {x.shape}: expected samples, channels and space")
    x.axes(range(1, x.ndim), place)
    if len(x.indices) > 1:
        raise unsupported(place, "it is applied to several images of one sample")
    return x.block(x.indices[0], x.ndim - 1)


def _whole_tensor(x: Traced, weights: Stored, place: str) -> Tensor | None:
    """None for a weight that is not all of its tensor, in order."""
    if isinstance(weights, Weight):
        return x.trace.tensors.whole(weights)
    return x.trace.tensors.constant(f"{step_name(place)}.constant", weights)


def _with_biases(y: Traced, biases: Any, axis: int, place: str) -> Traced:
    if biases is None:
        return replace(y, lacks_biases=y.shape[axis])
    return _shifted(y, _along(biases, axis, place), f"{step_name(place)}.biases")


def _along(vector: Any, axis: int, place: str) -> Stored:
    """A vector that broadcasts along an axis, which is counted from the end."""
    return stored(vector, place).reshape((-1,) + (1,) * (-axis - 1))


def reduce(kind: str, x: Traced, axes: Any, keepdims: bool, place: str) -> Traced:
    """The "sum", "mean", "max" or "min" along some axes, or along all if they are None."""
    if kind == "min":
        return _negated(reduce("max", _negated(x, place), axes, keepdims, place), place)
    axes = x.axes(range(x.ndim) if axes is None else axes, place)
    count = math.prod(x.shape[axis] for axis in axes)
    if count > 1:
        rows = np.moveaxis(x.indices, sorted(axes), range(-len(axes), 0)).reshape(-1, count)
        shape = np.array(x.indices.shape)
        shape[list(axes)] = 1
        x = x.holding(_reduced(kind, x, x.block(rows, 2), place), tuple(shape))
    return x if keepdims else rearrange(x, lambda layout: layout.squeeze(axes), place)


def _reduced(kind: str, x: Traced, rows: Value, place: str) -> Value:
    builder = x.trace.builder
    count = rows.shape[1]
    if kind == "max":
        return builder.max_pool(rows, count, name=step_name(place))
    means = builder.average_pool(rows, count, name=step_name(place))
    return means if kind == "mean" else builder.scale(means, count)


def arithmetic(operator: str, a: Any, b: Any, place: str) -> Traced:
    """One of add, sub, mul, div, max and min, entry by entry."""
    if isinstance(a, Traced) and isinstance(b, Traced):
        return _of_two_traced(operator, a, b, place)
    if isinstance(b, Traced):
        if operator == "div":
            raise unsupported(place, "it divides by a value that depends on the input")
        if operator == "sub":
            return arithmetic("add", _negated(b, place), a, place)
        return arithmetic(operator, b, a, place)
    other = stored(b, place)
    if operator in ("max", "min"):
        return _held_at(operator, a, other, place)
    if operator == "add":
        return _shifted(a, other, place)
    if operator == "mul":
        return _scaled(a, other, place)
    if operator == "sub":
        if isinstance(other, Weight):
            return _negated(_shifted(_negated(a, place), other, place), place)
        return _shifted(a, np.asarray(0 - other), place)
    if isinstance(other, Weight) or (other == 0).any():
        raise unsupported(place, "it divides by a weight, or by 0")
    return _scaled(a, exact_array(1 / fractions(other), place), place)


def _of_two_traced(operator: str, a: Traced, b: Traced, place: str) -> Traced:
    if operator in ("mul", "div"):
        raise _multiplies(place)
    if operator == "sub":
        return _of_two_traced("add", a, _negated(b, place), place)
    if operator in ("max", "min"):
        return extremum(operator, [a, b], place)
    layout, blocks = operands.in_step([a, b], place)
    return layout.mapped(a.trace.builder.add(*blocks, name=step_name(place)))


def extremum(kind: str, rivals: Sequence[Traced], place: str) -> Traced:
    """The "max" or the "min" of several, in one step: a tree of pairs would cut where nothing changes."""
    if len(rivals) == 1:
        return rivals[0]
    if kind == "min":
        return _negated(extremum("max", [_negated(rival, place) for rival in rivals], place), place)
    layout, blocks = operands.in_step(rivals, place)
    return layout.mapped(layout.trace.builder.maximum(*blocks, name=step_name(place)))


def _multiplies(place: str) -> InputError:
    return unsupported(place, "it multiplies or divides two values that depend on the input")


def _negated(x: Traced, place: str) -> Traced:
    return _scaled(x, np.array(-1.0), f"{step_name(place)}.negate")


def _shifted(x: Traced, offsets: Stored, place: str) -> Traced:
    x = operands.broadcast(x, offsets.shape, place)
    if x.ending is not None and not isinstance(offsets, Weight):
        return _after_ending(x, np.add, offsets, place)
    if not isinstance(offsets, Weight) and (offsets == 0).all():
        return x
    x = x.whole()
    builder = x.trace.builder
    offsets = operands.on_block(x, offsets, place)
    tensor = _whole_tensor(x, offsets, place)
    if tensor is not None:
        return x.mapped(builder.shift(x.value, tensor, step_name(place)))
    assert isinstance(offsets, Weight)
    tensor, indices = x.trace.tensors.locate(offsets)
    block = operands.as_block(x, tensor, np.broadcast_to(indices, x.value.shape))
    return x.mapped(builder.add(x.value, block, name=step_name(place)))


def _scaled(x: Traced, factors: Stored, place: str) -> Traced:
    x = operands.broadcast(x, factors.shape, place)
    if x.ending is not None and not isinstance(factors, Weight) and (factors != 0).all():
        return _after_ending(x, np.multiply, factors, place)
    if not isinstance(factors, Weight) and (factors == 1).all():
        return x
    x = x.whole()
    factors = operands.on_block(x, factors, place)
    tensor = _whole_tensor(x, factors, place)
    if tensor is not None:
        return x.mapped(x.trace.builder.scale(x.value, tensor, step_name(place)))
    assert isinstance(factors, Weight)
    return x.mapped(operands.products(x, x.value.indices, *x.trace.tensors.locate(factors), place))


def _after_ending(x: Traced, function: np.ufunc, constants: np.ndarray, place: str) -> Traced:
    """A fixed shift or scaling changes no dimension, so it becomes part of the ending."""
    assert x.ending is not None
    row = operands.by_entry(x, nearest_floats(constants), place).ravel()
    positive = x.ending.positive and bool((row >= 0).all())
    ending = x.ending.selected(x.indices).then(lambda rows: function(rows, row), positive)
    x.trace.notes.append("The scaling after the final activation is left out with it.")
    return replace(x, ending=ending, indices=np.arange(row.size).reshape(x.indices.shape))


def _held_at(operator: str, x: Traced, ends: Stored, place: str) -> Traced:
    """max(x, ends) or min(x, ends)."""
    if not isinstance(ends, Weight) and (ends == ends.flat[0]).all():
        end = Fraction(ends.flat[0])
        held = clip(x, end, None, place) if operator == "max" else clip(x, None, end, place)
        return operands.broadcast(held, ends.shape, place)
    if operator == "max":
        return arithmetic("add", relu(arithmetic("sub", x, ends, place), place), ends, place)
    return arithmetic("sub", ends, relu(arithmetic("sub", ends, x, place), place), place)


def batch_norm(
    x: Traced, mean: Any, variance: Any, scale: Any, shift: Any, epsilon: Any, place: str, axis: int = 1
) -> Traced:
    """In evaluation mode. The scale and the shift may be None."""
    (axis,) = x.axes(axis, place)
    x = x.whole()
    name = step_name(place)
    statistics = []
    for vector in (mean, variance):
        values = _along(vector.values if isinstance(vector, Weight) else vector, axis, place)
        if values.shape[0] not in (1, x.shape[axis]):
            raise InputError(f"{place} has {values.shape[0]} channels but is given {x.shape[axis]}")
        statistics.append(operands.on_block(x, values, place))
    means, variances = statistics
    x = x.mapped(x.trace.builder.batch_norm(x.value, means, variances, epsilon=epsilon, name=name))
    if scale is not None:
        x = _scaled(x, _along(scale, axis, place), f"{name}.scale")
    if shift is not None:
        x = _shifted(x, _along(shift, axis, place), f"{name}.shift")
    return x


def relu(x: Traced, place: str) -> Traced:
    x = x.whole()
    return x.mapped(x.trace.builder.relu(x.value, step_name(place)))


def leaky_relu(x: Traced, slopes: Any, place: str) -> Traced:
    slopes = stored(slopes, place)
    x = operands.broadcast(x, slopes.shape, place).whole()
    tensor = _whole_tensor(x, operands.on_block(x, slopes, place), place)
    if tensor is not None:
        return x.mapped(x.trace.builder.leaky_relu(x.value, tensor, step_name(place)))
    positive = relu(x, place)
    negative = arithmetic("sub", x, positive, place)
    return arithmetic("add", positive, _scaled(negative, slopes, place), place)


def absolute(x: Traced, place: str) -> Traced:
    return leaky_relu(x, -1, place)


def clip(x: Traced, low: Any, high: Any, place: str) -> Traced:
    """Each end is one number. None and the infinities are no end."""
    x = x.whole()
    low = None if low is None or low == -math.inf else low
    high = None if high is None or high == math.inf else high
    return x.mapped(x.trace.builder.clip(x.value, low, high, step_name(place)))


def activation(name: str, x: Traced, place: str, axis: int | Sequence[int] = -1) -> Traced:
    """No activation ("linear"), a ReLU, or one that may only come last. `axis` is for a softmax."""
    if name == "linear":
        return x
    if name == "relu":
        return relu(x, place)
    final = f"{place}, {'an' if name == 'exp' else 'a'} {name},"
    if name in SOFTMAXES:
        axes = x.axes(axis, place)
        x = x.whole()
        count = math.prod(x.shape[axis] for axis in axes)
        table = np.moveaxis(x.indices, sorted(axes), range(-len(axes), 0)).reshape(-1, count)
        return replace(x, ending=FinalActivation.softmax(table, name, final), lacks_biases=0)
    if name not in MONOTONE or (name == "log" and not (x.ending and x.ending.positive)):
        raise unsupported(place, f"its activation is {name}, which is not piecewise linear")
    if x.ending is None:
        x = x.whole()
    ending = x.ending or replace(FinalActivation.none(x.size), place=final)
    x.trace.notes.append(f"The final {name} leaves the dimension as it is; the outputs are taken before it.")
    return replace(x, ending=ending.then(MONOTONE[name], name in POSITIVE), lacks_biases=0)
