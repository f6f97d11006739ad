"""Estimates within many subsets of one data set, which share most of their neighbour search."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from exactfd.core.budget import Budget
from exactfd.intrinsic.cloud import Cloud
from exactfd.intrinsic.estimators import local_estimates, twonn
from exactfd.intrinsic.neighbourhoods import neighbourhoods

_LONGER = 16  # a shared list is this many times as long as a subset needs
_MAX_LIST = 1024
_LEAST_SHARE = 1 / 8  # the lists seldom hold enough of a smaller subset, which is quick to search anyway


class Subsets:
    """A point's nearest neighbours in a subset are the first members of it in its list for the whole."""

    def __init__(self, whole: Cloud, k: int, method: str, sample: int | None, seed: int) -> None:
        self.whole = whole
        self.k = k
        self.method = method
        self.sample = sample
        # Each sample is the subset's first points in one random order, so the samples overlap.
        self._order = np.random.default_rng(seed).permutation(self.whole.rows)
        self._length = min(max(k + 1, min(_LONGER * (k + 1), _MAX_LIST)), len(self.whole))
        self._lists: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._means: dict[bytes, float | None] = {}

    def mean(self, members: np.ndarray) -> float | None:
        """The mean estimate within the rows that the mask `members` marks; None if there is none."""
        key = np.packbits(members).tobytes()
        if key not in self._means:
            self._means[key] = self._mean(replace(self.whole, rows=self._order[members[self._order]]))
        return self._means[key]

    def _mean(self, subset: Cloud) -> float | None:
        if len(subset) <= self.k:
            return None
        queries = subset
        if self.sample is not None and self.sample < len(subset):
            queries = subset.take(slice(self.sample))
        search = self._search if len(subset) >= _LEAST_SHARE * len(self.whole) else None
        values = np.empty(len(queries))
        for near in neighbourhoods(subset, queries, self.k, Budget(), search=search):
            values[near.positions] = local_estimates(near, self.method)
        if self.method == "twonn":
            values[:] = twonn(values)
        return None if np.isnan(values).all() else float(np.nanmean(values))

    def _search(
        self, subset: Cloud, queries: Cloud, keep: int, budget: Budget
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        from exactfd.intrinsic.neighbours import nearest

        asked = queries.rows.tolist()
        new = np.array([row for row in asked if row not in self._lists], np.int64)
        if len(new):
            for positions, squares, rows in nearest(
                self.whole, replace(self.whole, rows=new), self._length, budget
            ):
                for i, row in enumerate(new[positions].tolist()):
                    self._lists[row] = squares[i], rows[i]
        squares = np.array([self._lists[row][0] for row in asked])
        rows = np.array([self._lists[row][1] for row in asked])
        inside = np.isin(rows, subset.rows, kind="table")
        enough = inside.sum(axis=1) >= keep
        chosen = inside & (inside.cumsum(axis=1) <= keep) & enough[:, None]
        yield np.flatnonzero(enough), squares[chosen].reshape(-1, keep), rows[chosen].reshape(-1, keep)
        if len(rest := np.flatnonzero(~enough)):
            for positions, squares, rows in nearest(subset, queries.take(rest), keep, budget):
                yield rest[positions], squares, rows
