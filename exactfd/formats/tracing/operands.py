"""Lining up the operands of an entrywise operation, by numpy's rules of broadcasting."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from exactfd.core.builder import Value
from exactfd.core.graph import checked_shape
from exactfd.core.numbers import exact_array
from exactfd.core.tensor import Tensor
from exactfd.core.window import OUTSIDE, Shape
from exactfd.errors import InputError
from exactfd.formats.tracing.batch import mixes
from exactfd.formats.tracing.trace import Traced
from exactfd.formats.tracing.weights import Weight

Stored = Weight | np.ndarray
"""An operand that does not depend on the input: a weight, or an exact array of constants."""


def stored(operand: Any, place: str) -> Stored:
    return operand if isinstance(operand, Weight) else exact_array(operand, place)


def broadcast(x: Traced, shape: Shape, place: str) -> Traced:
    """`x`, repeated as an operand of this shape makes it."""
    try:
        common = list(np.broadcast_shapes(x.shape, shape))
    except ValueError:
        raise InputError(f"{place}: the shapes {x.shape} and {shape} do not fit") from None
    if x.batch is not None:
        common[x.batch.axis] = x.indices.shape[x.batch.axis]
    return replace(x, indices=np.broadcast_to(x.indices, checked_shape(tuple(common), place)))


def by_entry(x: Traced, array: np.ndarray, place: str) -> np.ndarray:
    """An array that broadcasts to `x`, for one sample."""
    array = np.broadcast_to(array, x.shape)
    return array if x.batch is None else x.batch.common_part(array, place)


def on_block(x: Traced, operand: Stored, place: str) -> Stored:
    """An operand that broadcasts to a whole `x`, rearranged so that it broadcasts to x's block."""
    if isinstance(operand, Weight):
        return operand.rearranged(lambda indices: np.asarray(on_block(x, indices, place)))
    if operand.size == 1:
        return operand.reshape(())
    moved = np.empty(x.size, operand.dtype)
    moved[x.indices.ravel()] = by_entry(x, operand, place).ravel()
    return _compact(moved.reshape(x.value.shape))


def _compact(array: np.ndarray) -> np.ndarray:
    """The smallest array that broadcasts to this one."""
    for axis in range(array.ndim):
        first = array.take([0], axis)
        if (array == first).all():
            array = first
    while array.ndim > 1 and len(array) == 1:
        array = array[0]
    return array


def in_step(tensors: Sequence[Traced], place: str) -> tuple[Traced, list[Value]]:
    """Blocks of one shape whose entries correspond, and a tensor with the layout that they share."""
    if len({tensor.batch for tensor in tensors}) > 1:
        raise mixes(place)
    first = tensors[0]
    for tensor in tensors[1:]:
        first = broadcast(first, tensor.shape, place)
    first = first.whole()
    blocks = [first.value]
    for tensor in tensors[1:]:
        moved = np.empty(first.size, np.int64)
        moved[first.indices.ravel()] = broadcast(tensor, first.shape, place).indices.ravel()
        blocks.append(tensor.block(moved.reshape(first.value.shape), len(first.value.shape)))
    return first, blocks


def as_block(x: Traced, tensor: Tensor, indices: np.ndarray) -> Value:
    """A block that holds these entries of a tensor, whatever the input."""
    builder = x.trace.builder
    zeros = builder.select(x.value, np.full(tensor.shape or (1,), OUTSIDE))
    return builder.select(builder.shift(zeros, tensor), indices)


def products(x: Traced, entries: np.ndarray, tensor: Tensor, indices: np.ndarray, place: str) -> Value:
    """Entries of x's block times entries of a tensor, pair by pair.

    This is for a tensor that is tied in some way that no step has: transposed, sliced or repeated. Each
    entry of x is moved under the entry of the tensor that it meets, in as many copies as it takes.
    """
    x.check_open()
    checked_shape(np.broadcast_shapes(entries.shape, indices.shape), place)
    entries, indices = np.broadcast_arrays(entries, indices)
    flat = indices.ravel()
    order = np.argsort(flat, kind="stable")
    copy = np.empty_like(order)
    copy[order] = np.arange(len(flat)) - np.searchsorted(flat[order], flat[order])
    slots = copy * tensor.values.size + flat
    table = np.full(checked_shape((int(copy.max()) + 1, *tensor.shape), place), OUTSIDE)
    table.flat[slots] = entries.ravel()
    builder = x.trace.builder
    return builder.select(builder.scale(builder.select(x.value, table), tensor), slots.reshape(indices.shape))
