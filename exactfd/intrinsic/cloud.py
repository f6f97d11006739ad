"""Data as a cloud of points, in which a repeated row counts once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

_BLOCK_ENTRIES = 1 << 17  # temporaries of this size stay in the cache


class Rounding(NamedTuple):
    """How far rounding may have moved a number: by this `share` of its size, plus the `least` step."""

    share: float = 0.0
    least: float = 0.0


EXACT = Rounding()
# Two units in the last place; or one for the 16-bit types, in which distinct points already come that close.
_ROUNDING = {
    "float64": Rounding(2.0**-51, 2.0**-1074),
    "float32": Rounding(2.0**-22, 2.0**-149),
    "float16": Rounding(2.0**-10, 2.0**-24),
    "bfloat16": Rounding(2.0**-7, 2.0**-133),
}


def rounding_of(data: Any) -> Rounding:
    """The rounding of the type in which an array or a tensor holds its numbers."""
    dtype = data.dtype if hasattr(data, "dtype") else np.asarray(data).dtype
    name = getattr(dtype, "name", str(dtype).removeprefix("torch."))
    return _ROUNDING.get(name, EXACT)


def blocks(count: int, width: int, entries: int = _BLOCK_ENTRIES) -> Iterator[slice]:
    """Slices that cover `count` rows of `width` entries, about `entries` at a time."""
    step = max(1, entries // width)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


@dataclass(frozen=True, eq=False)
class Cloud:
    """The rows `rows` of the matrix `data`. Holding their numbers spares a copy of a large matrix.

    Two points are the same if they differ by no more than `rounding` in each coordinate.
    """

    data: np.ndarray
    rows: np.ndarray
    rounding: Rounding = EXACT

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Any) -> "Cloud":
        return replace(self, rows=self.rows[positions])

    def projection(self, direction: np.ndarray | None = None) -> np.ndarray:
        """Each point's place along a direction, by default a generic one. Equal rows get equal places."""
        width = self.data.shape[1]
        if direction is None:
            direction = _generic_direction(width)
        # BLAS may round two equal rows differently; numpy's sum does not.
        parts = [(self.data[self.rows[part]] * direction).sum(axis=1) for part in blocks(len(self), width)]
        return np.concatenate(parts)


def _generic_direction(width: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, width) / width


def same_but_for_rounding(points: np.ndarray, others: np.ndarray, rounding: Rounding) -> np.ndarray:
    """Row by row, whether `points` and `others` are the same."""
    if rounding == EXACT:
        return (points == others).all(axis=1)
    allowed = rounding.share * np.maximum(abs(points), abs(others)) + rounding.least
    return (abs(points - others) <= allowed).all(axis=1)


def first_occurrences(data: np.ndarray, rounding: Rounding = EXACT) -> np.ndarray:
    """For each row, the number of the first row that is the same point.

    >>> first_occurrences(np.array([[0.0, 1], [2, 3], [-0.0, 1]])).tolist()
    [0, 1, 0]
    >>> first_occurrences(np.array([[0.3], [0.1 + 0.2], [0.4]]), rounding_of(0.3)).tolist()
    [0, 0, 2]
    """
    # Each column weighs alike, so that a large one does not hide the differences in the others.
    sizes = np.maximum(data.max(axis=0).astype(np.float64), -data.min(axis=0).astype(np.float64))
    weights = np.where(sizes > 0, 1 / np.maximum(sizes, np.finfo(np.float64).tiny), 0)
    direction = _generic_direction(data.shape[1]) * weights
    first = np.arange(len(data))
    places = Cloud(data, first).projection(direction)
    _merge_equal_rows(data, places, first)
    if rounding == EXACT:
        return first
    # The terms of a place are at most 1 in all, and their sum errs by less than 64 units in the last place.
    window = rounding.share + rounding.least * abs(direction).sum() + 2.0**-46
    return _merge_rounded_rows(data, places, window, first, rounding)


def _merge_equal_rows(data: np.ndarray, places: np.ndarray, first: np.ndarray) -> None:
    ordered = np.sort(places)
    shared_places = ordered[1:][ordered[1:] == ordered[:-1]]
    seen: dict[bytes, int] = {}
    for row in np.flatnonzero(np.isin(places, shared_places)).tolist():
        content = (data[row] + 0).tobytes()  # adding 0 turns -0.0 into 0.0
        first[row] = seen.setdefault(content, row)


def _merge_rounded_rows(
    data: np.ndarray, places: np.ndarray, window: float, first: np.ndarray, rounding: Rounding
) -> np.ndarray:
    from exactfd.intrinsic.pairs import leaders

    rows = kept_rows(first)
    rows = rows[np.argsort(places[rows])]
    leader = leaders(data, rows, places[rows], window, *rounding)
    earliest = np.arange(len(data))
    np.minimum.at(earliest, leader, rows)
    merged = np.arange(len(data))
    merged[rows] = earliest[leader]
    return merged[first]


def kept_rows(first: np.ndarray) -> np.ndarray:
    """The rows that are their own `first_occurrences`."""
    return np.flatnonzero(first == np.arange(len(first)))


def distinct(data: np.ndarray, rounding: Rounding = EXACT) -> Cloud:
    """The rows that repeat no earlier one."""
    return Cloud(data, kept_rows(first_occurrences(data, rounding)), rounding)
