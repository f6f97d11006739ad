"""Elimination of sparse vectors modulo a prime."""

import heapq
from collections.abc import Callable, Mapping

Vector = dict[int, int]
"""A sparse vector of integers, by column."""


class SparseEchelon:
    """Rows with distinct first columns, their *pivots*.

    `deferred` gives rows to begin with, by pivot, which are written out only when they are needed.

    >>> span = SparseEchelon(7)
    >>> span.add({0: 1, 2: 3}), span.add({0: 2, 2: 6}), span.remainder({0: 1})
    (True, False, {2: 4})
    """

    def __init__(self, p: int, deferred: Mapping[int, Callable[[], Vector]] | None = None) -> None:
        self.p = p
        self._deferred = deferred or {}
        self._rows: dict[int, Vector] = {}

    @property
    def rank(self) -> int:
        return len(self._deferred) + len(self._rows)

    @property
    def pivots(self) -> list[int]:
        return sorted([*self._deferred, *self._rows])

    def add(self, vector: Vector) -> bool:
        """Whether it raised the rank."""
        rest = self.remainder(vector)
        if rest:
            self._rows[min(rest)] = rest
        return bool(rest)

    def remainder(self, vector: Vector, wholly: bool = False) -> Vector:
        """The vector, less the rows that clear its first columns. It is empty just if it is in the span.

        With `wholly`, it is cleared at every pivot.
        """
        p = self.p
        rest = {column: entry % p for column, entry in vector.items() if entry % p}
        due = sorted(rest)
        while due:
            lead = heapq.heappop(due)
            if lead not in rest:
                continue
            row = self._row(lead)
            if row is None and wholly:
                continue
            if row is None:
                break
            factor = rest[lead] * pow(row[lead], -1, p)
            for column, entry in row.items():
                before = rest.pop(column, 0)
                left = (before - factor * entry) % p
                # Unit vectors are the commonest rows, and are cleared at once.
                if left and len(self._rows.get(column, ())) != 1:
                    rest[column] = left
                    if not before:
                        heapq.heappush(due, column)
        return rest

    def _row(self, pivot: int) -> Vector | None:
        return self._deferred[pivot]() if pivot in self._deferred else self._rows.get(pivot)
