"""Arrays in binary files: NumPy's, and those in which MNIST and CIFAR-10 are published."""

import io
import math
from pathlib import Path

import numpy as np

from exactfd.core.files import PathLike, read_bytes
from exactfd.errors import InputError
from exactfd.formats.guards import open_zip, parsing

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_IDX_MAX_AXES = 31  # numpy's arrays hold little more
_CIFAR_SHAPE = (3, 32, 32)
_CIFAR_CLASSES = 10


def read_npy(path: PathLike) -> np.ndarray:
    # Read in place where that is possible: a data set may fill much of the memory.
    is_plain = Path(path).suffix.lower() == ".npy" and Path(path).is_file()
    with (
        parsing("not a whole .npy file of numbers"),
        open(path, "rb") if is_plain else io.BytesIO(read_bytes(path)) as stream,
    ):
        return np.lib.format.read_array(stream, allow_pickle=False)


def read_npz(path: PathLike) -> dict[str, np.ndarray]:
    with parsing("not a whole .npz file of numbers"), open_zip(read_bytes(path)) as archive:
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
        }


def read_idx(path: PathLike) -> np.ndarray:
    """An IDX file: two zero bytes, the type, the number of axes, their big-endian sizes, the entries."""
    content = read_bytes(path)
    axes = content[3] if len(content) > 3 else 0
    start = 4 + 4 * axes
    has_header = content[:2] == b"\0\0" and 0 < axes <= _IDX_MAX_AXES and start <= len(content)
    if not has_header or content[2] not in _IDX_TYPES:
        hint = "; it is gzipped, so end its name in .gz" if content[:2] == b"\x1f\x8b" else ""
        raise InputError(f"{path}: not an IDX file{hint}")
    dtype = np.dtype(_IDX_TYPES[content[2]])
    shape = np.frombuffer(content[4:start], ">u4").tolist()
    if math.prod(shape) * dtype.itemsize != len(content) - start or 0 in shape:
        raise InputError(
            f"{path}: its header gives the shape {tuple(shape)}, but {len(content) - start:,} bytes follow"
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape).astype(dtype.newbyteorder("="))


def read_cifar(path: PathLike) -> tuple[np.ndarray, np.ndarray]:
    """The images, as (image, colour, row, column), and the labels of a binary CIFAR-10 batch."""
    content = np.frombuffer(read_bytes(path), np.uint8)
    size = 1 + math.prod(_CIFAR_SHAPE)
    if not len(content) or len(content) % size or content[::size].max() >= _CIFAR_CLASSES:
        raise InputError(
            f"{path}: not a whole CIFAR-10 batch of {size:,}-byte records, each led by its class"
        )
    records = content.reshape(-1, size)
    images = records[:, 1:].copy().reshape(-1, *_CIFAR_SHAPE)
    return images, records[:, 0].copy()
