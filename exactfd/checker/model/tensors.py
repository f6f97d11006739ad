"""The named arrays of a network. An entry's *place* is its flat index in all of them, laid end to end."""

import base64
import math
from typing import Any, NamedTuple

import numpy as np

from exactfd.checker.numbers import MAX_BITS, Rationals
from exactfd.checker.reading import Fields, Rejected, flag, indices, items, need, text

MAX_VALUES = 1 << 22  # in one block
MAX_AXES = 16

Shape = tuple[int, ...]


class _Encoding(NamedTuple):
    """A binary format of IEEE 754: its bytes, and the bits of its exponent and of its fraction."""

    size: int
    exponent: int
    fraction: int


_ENCODINGS = {"float32": _Encoding(4, 8, 23), "float64": _Encoding(8, 11, 52)}


class Tensor(NamedTuple):
    """`values` and `free` are flat. A constant is no weight at all, but a running mean or the like."""

    shape: Shape
    values: Rationals
    free: np.ndarray
    constant: bool
    first_place: int

    @property
    def size(self) -> int:
        return len(self.free)


def read_tensors(network: Fields) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    place = 0
    for name, tensor in network.each("tensors", _named_tensor):
        need(name not in tensors, f"two tensors are named {name!a:.40}")
        tensors[name] = tensor._replace(first_place=place)
        place += tensor.size
    return tensors


def _named_tensor(value: Any) -> tuple[str, Tensor]:
    fields = Fields(value, "name", "values shape float32 float64 free constant mask")
    shape, values = _contents(fields)
    constant = fields.read("constant", flag, default=False)
    free = np.full(math.prod(shape), fields.read("free", flag, default=not constant))
    need(not (constant and free.any()), "a constant is free")
    if "mask" in fields:
        mask_shape, mask = fields.read("mask", flattened)
        need(mask_shape == shape, "the mask has another shape than the values")
        kept = np.array(indices(mask, 2), bool)
        need(not values.numerators[~kept].any(), "a value is not 0 where the mask is")
        free &= kept
    return fields.read("name", read_name), Tensor(shape, values, free, constant, 0)


def _contents(fields: Fields) -> tuple[Shape, Rationals]:
    given = [key for key in ("values", *_ENCODINGS) if key in fields]
    need(len(given) == 1, "expected one of the keys 'values', 'float32' and 'float64'")
    need(("shape" in fields) != ("values" in fields), "a shape goes with encoded numbers, and only with them")
    if "values" in fields:
        shape, flat = fields.read("values", flattened)
        return shape, Rationals.read(flat)
    shape = fields.read("shape", read_shape)
    return shape, fields.read(given[0], _decoded, _ENCODINGS[given[0]], math.prod(shape))


def read_name(value: Any) -> str:
    need(text(value) and value.isprintable(), "expected a name that can be printed")
    return value


def read_shape(value: Any) -> Shape:
    shape = tuple(indices(value, 1 << 31))
    need(all(shape) and len(shape) <= MAX_AXES, f"expected at most {MAX_AXES} lengths, all positive")
    return shape


def check_block(shape: Shape) -> Shape:
    need(math.prod(shape) <= MAX_VALUES, f"a block has more than the limit of {MAX_VALUES:,} values")
    return shape


def flattened(value: Any) -> tuple[Shape, list[Any]]:
    """The shape of nested lists, and their entries with the last axis running fastest."""
    shape: list[int] = []
    entries = [value]
    while type(entries[0]) is list:
        shape.append(len(entries[0]))
        read_shape(shape)
        entries = [entry for row in entries for entry in items(row, shape[-1])]
    return tuple(shape), entries


def _decoded(value: Any, encoding: _Encoding, count: int) -> Rationals:
    """The exact values of little-endian IEEE 754 numbers, taken apart as integers."""
    try:
        data = base64.b64decode(text(value), validate=True)
    except ValueError:
        raise Rejected("it is not base64") from None
    need(len(data) == count * encoding.size, f"it does not hold {count:,} numbers")
    words = np.frombuffer(data, f"<i{encoding.size}").astype(np.int64)
    fractions = words & (1 << encoding.fraction) - 1
    exponents = words >> encoding.fraction & (1 << encoding.exponent) - 1
    need(exponents.max() < (1 << encoding.exponent) - 1, "a number is not finite")
    significands = np.where(exponents > 0, fractions + (1 << encoding.fraction), fractions)
    bias = (1 << encoding.exponent - 1) - 1
    powers = np.maximum(exponents, 1) - bias - encoding.fraction
    powers[significands == 0] = 0
    least = min(int(powers.min()), 0)
    need(int((powers - least).sum()) <= MAX_BITS, "a common denominator is past the limit of size")
    numerators = np.where(words < 0, -significands, significands).astype(object) << (powers - least)
    return Rationals(numerators, 1 << -least).in_lowest_terms()
