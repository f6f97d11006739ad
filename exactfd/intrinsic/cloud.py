"""Data as a cloud of points: checked, and with each repeated row counted once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.errors import InputError

MAX_COLUMNS = 1_000_000  # the float32 filter's error bound needs columns * 2^-24 to be small
_BLOCK_ENTRIES = 1 << 17  # temporaries of this size stay in the cache


def as_rows(data: Any, place: str = "the data") -> np.ndarray:
    """A finite C-ordered matrix of uint8, float32 or float64, copied only if it has to be.

    An array of images becomes a row an image, and a vector becomes a column.

    >>> as_rows(np.zeros((5, 28, 28), np.uint8)).shape
    (5, 784)
    """
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        data = data.float() if data.is_floating_point() and data.element_size() < 4 else data
    try:
        array = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
        if array.dtype.kind not in "biufc":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{place}: expected rows of numbers, all of one length ({error})") from None
    if array.dtype.kind == "c":
        raise InputError(f"{place} is complex: give the real and imaginary parts as columns")
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{place} has shape {array.shape}: expected a row for each point")
    if array.size // len(array) > MAX_COLUMNS:
        raise InputError(f"{place} has more than the limit of {MAX_COLUMNS:,} columns")
    if array.dtype.kind != "f" and array.min() >= 0 and array.max() <= 255:
        dtype: Any = np.uint8
    else:
        dtype = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    rows = np.ascontiguousarray(array, dtype=dtype).reshape(len(array), -1)
    if not np.isfinite([rows.min(), rows.max()]).all():
        bad = np.flatnonzero(~np.isfinite(rows).all(axis=1))
        column = int(np.argmin(np.isfinite(rows[bad[0]])))
        others = f" ({len(bad):,} rows hold such values)" if len(bad) > 1 else ""
        value = "NaN" if np.isnan(rows[bad[0], column]) else "infinite"
        raise InputError(
            f"{place}: row {bad[0] + 1}, column {column + 1} is {value}{others}; drop or fill such rows"
        )
    return rows


def blocks(count: int, width: int, entries: int = _BLOCK_ENTRIES) -> Iterator[slice]:
    """Slices that cover `count` rows of `width` entries, about `entries` at a time."""
    step = max(1, entries // width)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


@dataclass(frozen=True, eq=False)
class Cloud:
    """The rows `rows` of the matrix `data`. Holding their numbers spares a copy of a large matrix."""

    data: np.ndarray
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Any) -> "Cloud":
        return Cloud(self.data, self.rows[positions])

    def projection(self) -> np.ndarray:
        """Each point's place along a fixed generic direction. Equal rows get equal places."""
        width = self.data.shape[1]
        direction = np.random.default_rng(0).uniform(-1, 1, width) / width
        # BLAS may round two equal rows differently; numpy's sum does not.
        parts = [(self.data[self.rows[part]] * direction).sum(axis=1) for part in blocks(len(self), width)]
        return np.concatenate(parts)


def first_occurrences(data: np.ndarray) -> np.ndarray:
    """For each row, the number of the first row that equals it.

    >>> first_occurrences(np.array([[0.0, 1], [2, 3], [-0.0, 1]])).tolist()
    [0, 1, 0]
    """
    first = np.arange(len(data))
    _, place, count = np.unique(Cloud(data, first).projection(), return_inverse=True, return_counts=True)
    seen: dict[bytes, int] = {}
    for row in np.flatnonzero(count[place] > 1).tolist():
        first[row] = seen.setdefault((data[row] + 0).tobytes(), row)  # adding 0 turns -0.0 into 0.0
    return first


def distinct(data: np.ndarray) -> Cloud:
    """The rows that repeat no earlier one."""
    return Cloud(data, np.unique(first_occurrences(data)))
