"""Data and labels from .npy, .npz, CSV, IDX and CIFAR-10 files, told apart by their names."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from exactfd.core.files import PathLike, read_bytes
from exactfd.errors import InputError
from exactfd.formats import read_table
from exactfd.formats.guards import listing, naming, open_zip, parsing
from exactfd.intrinsic.cloud import as_rows
from exactfd.intrinsic.datasets.binary import read_cifar, read_idx
from exactfd.intrinsic.datasets.labels import as_labels, split_table, table_labels


@dataclass(frozen=True, eq=False)
class Data:
    """A row for each point, with the labels that the file holds. `pixels` says that it stored bytes."""

    rows: np.ndarray
    labels: np.ndarray | None = None
    pixels: bool = False
    notes: tuple[str, ...] = ()


def read_data(path: PathLike, array: str | None = None, label_column: str | None = None) -> Data:
    """The points in a file. `array` chooses from an .npz file.

    A table's `label_column`, a name or a position from 1, holds labels and is no coordinate. By default
    that is a column with one of the `labels.NAMES`, or else the only column of words.

    >>> path = getfixture("tmp_path") / "data.csv"
    >>> _ = path.write_text("x,y,Class\\n0,1,cat\\n2,3,dog\\n")
    >>> data = read_data(path)
    >>> data.rows.tolist(), data.labels.tolist()
    ([[0.0, 1.0], [2.0, 3.0]], ['cat', 'dog'])
    """
    with naming(path):
        kind = _kind(path)
        if array is not None and kind != "npz":
            raise InputError(f"is no .npz file, so the array {array!r} chooses nothing")
        if kind == "table":
            points, labels, notes = split_table(read_table(path), label_column)
            return Data(as_rows(points), labels, notes=notes)
        if label_column is not None:
            raise InputError(f"is no table, so it has no column {label_column!r}")
        if kind == "cifar":
            images, labels = read_cifar(path)
            return Data(as_rows(images), labels, pixels=True)
        arrays = _arrays(path, kind)
        matrices = [name for name, held in arrays.items() if held.ndim > 1] or list(arrays)
        if array not in arrays and (array is not None or len(matrices) != 1):
            raise InputError(f"holds the arrays {listing(arrays) or 'none'}: choose one with --array")
        chosen = arrays[array or matrices[0]]
        return Data(as_rows(chosen), pixels=chosen.dtype == np.uint8)


def read_labels(path: PathLike, count: int) -> np.ndarray:
    """`count` labels, numbers or words, from a file. One-hot rows give the position of their 1."""
    with naming(path):
        kind = _kind(path)
        if kind == "table":
            labels = table_labels(read_table(path), count)
        elif kind == "cifar":
            labels = read_cifar(path)[1]
        else:
            arrays = _arrays(path, kind)
            fitting = [held for held in arrays.values() if len(arrays) == 1 or held.shape == (count,)]
            if len(fitting) != 1:
                raise InputError(f"expected one array of {count:,} labels among {listing(arrays)}")
            labels = fitting[0]
        return as_labels(labels, count)


def _kind(path: PathLike) -> str:
    name = Path(path).name.lower().removesuffix(".gz")
    if re.fullmatch(r"data_batch_\d|test_batch|.*\.(pkl|pickle)", name):
        raise InputError("is a pickle, which could run any code: use CIFAR-10's binary version, or .npy")
    if name.endswith((".npy", ".npz")):
        return name[-3:]
    if name.endswith(".bin"):
        return "cifar"
    return "idx" if re.search(r"(idx\d*(-\w+)?|ubyte)$", name) else "table"


def _arrays(path: PathLike, kind: str) -> dict[str, np.ndarray]:
    if kind == "idx":
        return {"": read_idx(path)}
    with parsing(f"not a whole .{kind} file of numbers"):
        if kind == "npy":
            # Read in place where that is possible: a data set may fill much of the memory.
            plain = Path(path).suffix.lower() == ".npy" and Path(path).is_file()
            with open(path, "rb") if plain else io.BytesIO(read_bytes(path)) as stream:
                return {"": np.lib.format.read_array(stream, allow_pickle=False)}
        with open_zip(read_bytes(path)) as archive:
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
