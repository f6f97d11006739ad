"""Data and labels from .npy, .npz, CSV, IDX and CIFAR-10 files, told apart by their names."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from exactfd.errors import InputError
from exactfd.files import PathLike, read_bytes
from exactfd.formats import Table, read_table
from exactfd.formats.guards import listing, naming, open_zip, parsing
from exactfd.intrinsic.cloud import as_rows
from exactfd.intrinsic.datasets.binary import read_cifar, read_idx

LABEL_NAMES = ("label", "labels", "class", "target")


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
    that is a column with one of the `LABEL_NAMES`.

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
            return _table_data(read_table(path), label_column)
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
            labels = _table_labels(read_table(path), count)
        elif kind == "cifar":
            labels = read_cifar(path)[1]
        else:
            arrays = _arrays(path, kind)
            fitting = [held for held in arrays.values() if len(arrays) == 1 or held.shape == (count,)]
            if len(fitting) != 1:
                raise InputError(f"expected one array of {count:,} labels among {listing(arrays)}")
            labels = fitting[0]
        return as_labels(labels, count)


def as_labels(labels: object, count: int) -> np.ndarray:
    """A vector of `count` labels; 3.0 is the label 3."""
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] > 1 and _is_one_hot(array):
        array = array.argmax(axis=1)
    if array.shape not in ((count,), (count, 1), (1, count)):
        found = f"{len(array):,} labels" if array.ndim == 1 else f"labels of shape {array.shape}"
        raise InputError(f"there are {found}, but the data has {count:,} rows")
    array = array.ravel()
    if array.dtype.kind not in "biuf":
        return array.astype(str)
    if not np.isfinite(array).all():
        raise InputError(f"label {np.argmin(np.isfinite(array)) + 1} is NaN or infinite")
    return array.astype(np.int64) if ((array == np.round(array)) & (abs(array) < 2.0**53)).all() else array


def _is_one_hot(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf" and bool(
        np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all()
    )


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


def _named_label(table: Table) -> int | None:
    return next((i for i, name in enumerate(table.header or ()) if name.casefold() in LABEL_NAMES), None)


def _table_data(table: Table, label_column: str | None) -> Data:
    if label_column is None:
        column = _named_label(table)
    elif label_column.isdecimal() and label_column not in (table.header or ()):
        if not 1 <= int(label_column) <= table.width:
            raise InputError(f"there is no column {label_column}: they run from 1 to {table.width}")
        column = int(label_column) - 1
    else:
        column = table.index(label_column)
    if column is None:
        return Data(as_rows(table.floats()))
    if table.width == 1:
        raise InputError("has a column of labels and no other")
    rows = as_rows(table.floats([i for i in range(table.width) if i != column]))
    name = repr(table.header[column]) if table.header and column < len(table.header) else column + 1
    return Data(rows, _column(table, column), notes=(f"column {name} holds labels, and is no coordinate",))


def _table_labels(table: Table, count: int) -> np.ndarray:
    column = _named_label(table)
    if column is not None:
        return _column(table, column)
    # Above words, the table's reader cannot tell a header from one more row.
    first = [cell.casefold() for cell in table.cells()[0]] if table.header is None else []
    if named := [i for i, cell in enumerate(first) if cell in LABEL_NAMES and len(table) > count]:
        return _column(table, named[0])[1:]
    if table.width == 1:
        labels = _column(table, 0)
        headed = (
            first and len(labels) == count + 1 and labels.dtype.kind == "U" and labels[0] not in labels[1:]
        )
        return labels[1:] if headed else labels
    with suppress(InputError):  # words
        values = table.floats()
        if len(table) == 1 or _is_one_hot(values):
            return values[0] if len(table) == 1 else values
    if len(table) == 1:  # typed along one line
        return np.array(table.cells()[0])
    raise InputError(f"has {table.width} columns: keep only the labels, or name their column 'label'")


def _column(table: Table, column: int) -> np.ndarray:
    try:
        return as_labels(table.floats([column]), len(table))
    except InputError:
        words = table.column(column)
    if "" in words:
        raise InputError(f"the label of row {words.index('') + 1} is empty")
    return np.array(words)
