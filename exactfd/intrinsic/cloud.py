"""Data as a cloud of points: with each repeated row counted once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

_BLOCK_ENTRIES = 1 << 17  # temporaries of this size stay in the cache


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
