"""Whatever holds data in memory, as a matrix with a row for each point."""

from typing import Any

import numpy as np

from exactfd.errors import InputError

MAX_COLUMNS = 1_000_000  # the neighbour search's error bound needs columns * 2^-24 to be small


def as_rows(data: Any, place: str = "the data") -> np.ndarray:
    """A finite C-ordered matrix of uint8, float32 or float64, copied only if it has to be.

    An array of images becomes a row an image, and a vector becomes a column.

    >>> as_rows(np.zeros((5, 28, 28), np.uint8)).shape
    (5, 784)
    """
    array = _as_array(data, place)
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{place} has shape {array.shape}: expected a row for each point")
    if array.size // len(array) > MAX_COLUMNS:
        raise InputError(f"{place} has more than the limit of {MAX_COLUMNS:,} columns")
    rows: np.ndarray = np.ascontiguousarray(array, dtype=_least_type(array)).reshape(len(array), -1)
    if not np.isfinite([rows.min(), rows.max()]).all():
        raise InputError(f"{place}: {_first_not_finite(rows)}; drop or fill such rows")
    return rows


def _as_array(data: Any, place: str) -> np.ndarray:
    if hasattr(data, "detach"):  # a torch tensor
        data = data.detach().cpu()
        if data.is_floating_point() and data.element_size() < 4:  # numpy has no bfloat16
            data = data.float()
    if hasattr(data, "toarray"):  # a sparse matrix
        data = data.toarray()
    try:
        array = np.asarray(data)
        if array.dtype.kind not in "biufc":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{place}: expected rows of numbers, all of one length ({error})") from None
    if array.dtype.kind == "c":
        raise InputError(f"{place} is complex: give the real and imaginary parts as columns")
    return array


def _least_type(array: np.ndarray) -> type:
    if array.dtype.kind != "f" and array.min() >= 0 and array.max() <= 255:
        return np.uint8
    return np.float32 if np.can_cast(array.dtype, np.float32) else np.float64


def _first_not_finite(rows: np.ndarray) -> str:
    bad_rows = np.flatnonzero(~np.isfinite(rows).all(axis=1))
    row = bad_rows[0]
    column = np.argmin(np.isfinite(rows[row]))
    value = "NaN" if np.isnan(rows[row, column]) else "infinite"
    others = f" ({len(bad_rows):,} rows hold such values)" if len(bad_rows) > 1 else ""
    return f"row {row + 1}, column {column + 1} is {value}{others}"
