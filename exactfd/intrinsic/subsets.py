"""Estimates within many subsets of one data set, which share most of their neighbour search."""

from collections.abc import Iterator

import numpy as np

from exactfd.core.budget import Budget
from exactfd.intrinsic.cloud import Cloud, first_occurrences
from exactfd.intrinsic.neighbourhoods import common_units, estimates_at

_LONGER = 16  # a shared list is this many times as long as a subset needs
_MAX_LIST = 1024
_LEAST_SHARE = 1 / 8  # the lists seldom hold enough of a smaller subset, which is quick to search anyway


class Subsets:
    """A point's nearest neighbours in a subset are the first members of it in its list for the whole."""

    def __init__(self, data: np.ndarray, k: int, method: str, sample: int | None, seed: int) -> None:
        self.data, self.k, self.method, self.sample = common_units(data, None)[0], k, method, sample
        self.whole = Cloud(self.data, np.unique(first_occurrences(self.data)))
        # Each sample is the subset's first points in one random order, so the samples overlap.
        self._order = np.random.default_rng(seed).permutation(self.whole.rows)
        self._length = min(max(k + 1, min(_LONGER * (k + 1), _MAX_LIST)), len(self.whole))
        self._lists: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._means: dict[bytes, float | None] = {}

    def mean(self, members: np.ndarray) -> float | None:
        """The mean estimate within the rows that the mask `members` marks; None if there is none."""
        key = np.packbits(members).tobytes()
        if key not in self._means:
            self._means[key] = self._mean(Cloud(self.data, self._order[members[self._order]]))
        return self._means[key]

    def _mean(self, subset: Cloud) -> float | None:
        if len(subset) <= self.k:
            return None
        queries = subset if len(subset) <= (self.sample or len(subset)) else subset.take(slice(self.sample))
        search = self._search if len(subset) >= _LEAST_SHARE * len(self.whole) else None
        values = estimates_at(subset, queries, self.k, self.method, "k-1", Budget(), search)
        return None if np.isnan(values).all() else float(np.nanmean(values))

    def _search(
        self, subset: Cloud, queries: Cloud, keep: int, budget: Budget
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        from exactfd.intrinsic.neighbours import nearest

        asked = queries.rows.tolist()
        new = np.array([row for row in asked if row not in self._lists], np.int64)
        if len(new):
            for positions, squares, rows in nearest(self.whole, Cloud(self.data, new), self._length, budget):
                self._lists.update(zip(new[positions].tolist(), zip(squares, rows, strict=True), strict=True))
        squares, rows = (np.array([self._lists[row][part] for row in asked]) for part in (0, 1))
        inside = np.isin(rows, subset.rows, kind="table")
        enough = inside.sum(axis=1) >= keep
        chosen = inside & (inside.cumsum(axis=1) <= keep) & enough[:, None]
        yield np.flatnonzero(enough), squares[chosen].reshape(-1, keep), rows[chosen].reshape(-1, keep)
        if len(rest := np.flatnonzero(~enough)):
            for positions, squares, rows in nearest(subset, queries.take(rest), keep, budget):
                yield rest[positions], squares, rows
