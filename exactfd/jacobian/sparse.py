"""The rank, modulo a prime, of the neurons' scalings together with sparse vectors."""

from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

from exactfd.core.algebra import residues
from exactfd.core.algebra.lifting import Vector
from exactfd.network import Network

Reason = TypeVar("Reason")


class SparseSpan(Generic[Reason]):
    """Rows with distinct first columns. A scaling is written out only when it is needed."""

    def __init__(self, net: Network, p: int) -> None:
        self.net, self.p = net, p
        self._matrices = [residues(layer.matrix[:, : layer.block], p) for layer in net.layers]
        self._scalings: dict[int, tuple[int, int]] = {}
        self._rows: dict[int, tuple[Vector, Reason | None]] = {}
        empty = []
        for depth, matrix in enumerate(self._matrices[:-1]):
            for u, lead in enumerate((matrix != 0).argmax(axis=1).tolist()):
                if matrix[u, lead]:
                    self._scalings[net.parameter_offsets[depth] + u * matrix.shape[1] + lead] = depth, u
                else:
                    empty.append((depth, u))
        for neuron in empty:
            self.add(self._scaling(*neuron), None)

    @property
    def rank(self) -> int:
        return len(self._scalings) + len(self._rows)

    def reasons(self) -> Iterator[Reason]:
        """What was given with each vector that raised the rank."""
        return (reason for _, reason in self._rows.values() if reason is not None)

    def add(self, vector: Vector, reason: Reason | None) -> None:
        if rest := self.remainder(vector):
            self._rows[min(rest)] = rest, reason

    def remainder(self, vector: Vector) -> Vector:
        """Empty just if the vector is in the span."""
        p = self.p
        rest = {column: entry % p for column, entry in vector.items() if entry % p}
        while rest and ((lead := min(rest)) in self._rows or lead in self._scalings):
            row = self._rows[lead][0] if lead in self._rows else self._scaling(*self._scalings[lead])
            factor = rest[lead] * pow(row[lead], -1, p)
            for column, entry in row.items():
                left = (rest.pop(column, 0) - factor * entry) % p
                # Unit vectors are the commonest rows, and are cleared at once.
                if left and not (column in self._rows and len(self._rows[column][0]) == 1):
                    rest[column] = left
        return rest

    def _scaling(self, depth: int, u: int) -> Vector:
        own, above = self._matrices[depth : depth + 2]
        first, next_first = self.net.parameter_offsets[depth : depth + 2]
        columns = np.append(
            first + u * own.shape[1] + np.arange(own.shape[1]),
            next_first + u + above.shape[1] * np.arange(len(above)),
        )
        entries = np.append(own[u], (self.p - above[:, u]) % self.p)
        return dict(zip(columns[entries != 0].tolist(), entries[entries != 0].tolist(), strict=True))
