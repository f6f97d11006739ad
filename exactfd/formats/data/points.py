"""Points and labels from a file: NumPy, IDX, CIFAR-10 or a table, told apart by the file's name.

`read_data` gives floats and `read_points` exact numbers. They make the same choices, and log a note on each.
"""

import logging
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from exactfd.core.files import PathLike
from exactfd.core.numbers import exact_array, fractions, printed_rational
from exactfd.errors import InputError
from exactfd.formats.data.arrays import read_cifar, read_idx, read_npy, read_npz
from exactfd.formats.data.columns import Roles, assign_roles, column_name
from exactfd.formats.data.labels import as_labels, column_labels, table_labels
from exactfd.formats.data.rows import as_rows
from exactfd.formats.data.table import Table, read_table
from exactfd.formats.guards import check_size, listing, naming

_note = logging.getLogger("exactfd").warning


@dataclass(frozen=True, eq=False)
class Dataset:
    """The points along the first axis, with the labels that the file holds. Images keep their shape."""

    points: np.ndarray
    labels: np.ndarray | None = None

    @property
    def rows(self) -> np.ndarray:
        return self.points.reshape(len(self.points), -1)


def read_data(path: PathLike, inputs: int | None = None, scale: Any = None, **choices: Any) -> Dataset:
    """The points in a file as floats or bytes. The arguments are those of `read_points`.

    Bytes stay as they are unless they are meant for a network, whose number of `inputs` is then given.

    >>> path = getfixture("tmp_path") / "data.csv"
    >>> _ = path.write_text("x,y,Class\\n0,1,cat\\n2,3,dog\\n")
    >>> data = read_data(path)
    >>> data.rows.tolist(), data.labels.tolist()
    ([[0.0, 1.0], [2.0, 3.0]], ['cat', 'dog'])
    """
    with naming(path):
        stored = _read(path, Table.floats, inputs, **choices)
        points = stored.points
        if scale is not None:
            points = _times(as_rows(points), float(_factor(scale)))
        elif inputs is not None:
            points = _bytes_as_shares(points, path)
        rows = as_rows(points)
        if points.dtype == np.float16:  # its type tells which rows differ only by rounding
            return Dataset(points, stored.labels)
        return Dataset(rows.reshape(stored.points.shape), stored.labels)


def read_points(path: PathLike, inputs: int | None = None, scale: Any = None, **choices: Any) -> np.ndarray:
    """An exact array of points, as a network with that many `inputs` should see them.

    The points are multiplied by `scale`. Without one, bytes are divided by 255. The `choices` are:

    - `array`: the name of an array in an .npz file;
    - `label_column`, and the lists `ignore` and `keep`: columns of a table, by name or by position from 1;
    - `header`: whether a table's first row of numbers is a header.

    >>> path = getfixture("tmp_path") / "points.csv"
    >>> _ = path.write_text("x,y,label\\n0.1,2,1\\n")
    >>> read_points(path).tolist()
    [[Fraction(1, 10), Fraction(2, 1)]]
    """
    with naming(path):
        points = _read(path, Table.exact, inputs, **choices).points
        if scale is None:
            points = _bytes_as_shares(points, path)
        if points.dtype != object:  # else it is a table's, and exact already
            check_size(points.shape, "the array")
            points = exact_array(points, "points")
        if scale is not None and _factor(scale) != 1:
            points = exact_array(fractions(points) * _factor(scale), "points")
        return points


def read_labels(path: PathLike, count: int) -> np.ndarray:
    """`count` labels, numbers or words, from a file. One-hot rows give the position of their 1."""
    with naming(path):
        kind = _kind(path)
        if kind == "table":
            labels = table_labels(read_table(path, header=False), count)
        elif kind == "cifar":
            _, labels = read_cifar(path)
        elif kind == "npz":
            labels = _labels_among(read_npz(path), count)
        else:
            labels = _ONE_ARRAY[kind](path)
        return as_labels(labels, count)


_ONE_ARRAY = {"npy": read_npy, "idx": read_idx}


def _kind(path: PathLike) -> str:
    name = Path(path).name.lower().removesuffix(".gz")
    if re.fullmatch(r"data_batch_\d|test_batch|.*\.(pkl|pickle)", name):
        raise InputError("is a pickle, which could run any code: use CIFAR-10's binary version, or .npy")
    if name.endswith((".npy", ".npz")):
        return name[-3:]
    if name.endswith(".bin"):
        return "cifar"
    if re.search(r"(idx\d*(-\w+)?|ubyte)$", name):
        return "idx"
    return "table"


def _read(
    path: PathLike,
    numbers: Callable[[Table, list[int]], np.ndarray],
    inputs: int | None,
    *,
    array: str | None = None,
    label_column: str | None = None,
    ignore: Iterable[str] = (),
    keep: Iterable[str] = (),
    header: bool | None = None,
) -> Dataset:
    """The points as they are stored. `numbers` reads them from a table's columns."""
    kind = _kind(path)
    if array is not None and kind != "npz":
        raise InputError(f"is no .npz file, so the array {array!r} chooses nothing")
    if kind == "table":
        table = read_table(path, header)
        roles = assign_roles(table, label_column, ignore, keep, inputs)
        points = _fitted(numbers(table, roles.coordinates), inputs, table, roles)
        for column, holds in roles.aside.items():
            _note(f"{path}: column {column_name(table, column)} holds {holds}, and is no coordinate")
        return Dataset(points, _usable_labels(table, roles.label))
    if label_column is not None or ignore or keep:
        raise InputError("is no table, so it has no column to name")
    labels = None
    if kind == "cifar":
        points, labels = read_cifar(path)
    elif kind == "npz":
        points = _points_among(read_npz(path), array)
    else:
        points = _ONE_ARRAY[kind](path)
    return Dataset(points, labels)


def _fitted(points: np.ndarray, inputs: int | None, table: Table, roles: Roles) -> np.ndarray:
    """A table's points, or the likely reason why they do not fit the network."""
    width = points.shape[1]
    if inputs in (None, width):
        return points
    if inputs == 1 and table.width == 2 and table.may_be_one_column():
        raise InputError("expected one column; if the commas are decimal marks, add a first line sep=;")
    if inputs == 1 and len(table) == 1 and table.header is None:  # typed along one line
        return points.T
    complaint = f"has {width} columns of coordinates"
    if table.header:
        complaint += f" ({', '.join(column_name(table, i) for i in roles.coordinates):.80})"
    complaint += f" but the network has {inputs} inputs"
    if width > (inputs or 0):
        complaint += "; --label-column or --ignore-column sets one aside"
    elif roles.aside:
        column, holds = next(iter(roles.aside.items()))
        name = column_name(table, column)
        complaint += f"; column {name} is taken to hold {holds}, unless you add --keep-column {name}"
    raise InputError(complaint)


def _usable_labels(table: Table, column: int | None) -> np.ndarray | None:
    if column is None:
        return None
    try:
        return column_labels(table, column)
    except InputError as error:  # the points are still of use
        _note(f"{table.path}: its labels cannot be used ({error})")
        return None


def _points_among(arrays: dict[str, np.ndarray], name: str | None) -> np.ndarray:
    if name is None:
        matrices = [array for array in arrays.values() if array.ndim > 1]
        candidates = matrices or list(arrays.values())
        if len(candidates) == 1:
            return candidates[0]
    elif name in arrays:
        return arrays[name]
    raise InputError(f"holds the arrays {listing(arrays) or 'none'}: choose one with --array")


def _labels_among(arrays: dict[str, np.ndarray], count: int) -> np.ndarray:
    candidates = list(arrays.values())
    if len(candidates) > 1:
        candidates = [array for array in candidates if array.shape == (count,)]
    if len(candidates) != 1:
        raise InputError(f"expected one array of {count:,} labels among {listing(arrays)}")
    return candidates[0]


def _bytes_as_shares(points: np.ndarray, path: PathLike) -> np.ndarray:
    """Networks are trained on pixels from 0 to 1, which torchvision and Keras hold as float32."""
    if points.dtype != np.uint8 or points.max(initial=0) <= 1:  # bits are such shares already
        return points
    _note(f"{path}: is stored as bytes, and is divided by 255 for the network; --scale 1 keeps it")
    return points / np.float32(255)


def _times(rows: np.ndarray, factor: float) -> np.ndarray:
    if factor == 1:
        return rows
    with np.errstate(over="ignore"):
        return as_rows(rows * np.float64(factor), f"the data times {factor:g}")


def _factor(scale: Any) -> Fraction:
    factor = printed_rational(scale, "--scale")
    if not 0 < abs(factor) < sys.float_info.max:
        raise InputError(f"--scale is {scale}: expected a finite number other than 0")
    return factor
