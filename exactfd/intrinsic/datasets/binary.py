"""The binary formats in which MNIST and CIFAR-10 are published."""

import math

import numpy as np

from exactfd.core.files import PathLike, read_bytes
from exactfd.errors import InputError

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CIFAR_SHAPE, _CIFAR_CLASSES = (3, 32, 32), 10


def read_idx(path: PathLike) -> np.ndarray:
    """An IDX file: two zero bytes, the type, the number of axes, their big-endian sizes, the entries."""
    content = read_bytes(path)
    start = 4 + 4 * content[3] if len(content) > 3 else 0
    if content[:2] != b"\0\0" or not 4 < start <= min(len(content), 128) or content[2] not in _IDX_TYPES:
        hint = "; it is gzipped, so end its name in .gz" if content[:2] == b"\x1f\x8b" else ""
        raise InputError(f"{path}: not an IDX file{hint}")
    dtype, shape = np.dtype(_IDX_TYPES[content[2]]), np.frombuffer(content[4:start], ">u4").tolist()
    if math.prod(shape) * dtype.itemsize != len(content) - start or 0 in shape:
        raise InputError(
            f"{path}: its header gives the shape {tuple(shape)}, but {len(content) - start:,} bytes follow"
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape).astype(dtype.newbyteorder("="))


def read_cifar(path: PathLike) -> tuple[np.ndarray, np.ndarray]:
    """The images, as (image, colour, row, column), and the labels of a binary CIFAR-10 batch."""
    content, size = np.frombuffer(read_bytes(path), np.uint8), 1 + math.prod(_CIFAR_SHAPE)
    if not len(content) or len(content) % size or content[::size].max() >= _CIFAR_CLASSES:
        raise InputError(
            f"{path}: not a whole CIFAR-10 batch of {size:,}-byte records, each led by its class"
        )
    records = content.reshape(-1, size)
    return records[:, 1:].copy().reshape(-1, *_CIFAR_SHAPE), records[:, 0].copy()
