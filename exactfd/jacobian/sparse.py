"""The span, modulo a prime, of the directions that the architecture gives and of further sparse vectors."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from exactfd.core.algebra import residues
from exactfd.core.algebra.sparse import SparseEchelon, Vector
from exactfd.network import Network

Reason = TypeVar("Reason")


class SparseSpan(Generic[Reason]):
    """It remembers the reason that was given with each vector that raised its rank."""

    def __init__(self, net: Network, p: int) -> None:
        self.p = p
        # A ReLU of 0 is never on, so the unit vectors of its outgoing weights will span its scaling. Added
        # before them, the scalings of a zeroed layer fill the echelon form.
        self._echelon = scaling_span(net, p, zero_relus=False) if net.is_chain else _invariances(net, p)
        self._reasons: list[Reason] = []

    @property
    def rank(self) -> int:
        return self._echelon.rank

    def reasons(self) -> Iterator[Reason]:
        return iter(self._reasons)

    def add(self, vector: Vector, reason: Reason | None) -> None:
        if self._echelon.add(vector) and reason is not None:
            self._reasons.append(reason)

    def remainder(self, vector: Vector) -> Vector:
        """Empty just if the vector is in the span."""
        return self._echelon.remainder(vector)


def _invariances(net: Network, p: int) -> SparseEchelon:
    echelon = SparseEchelon(p)
    for column in net.invariances.unused.tolist():
        echelon.add({column: 1})
    for vector in net.invariances.vectors(residues(net.theta, p), p):
        echelon.add(vector)
    return echelon


def scaling_span(net: Network, p: int, zero_relus: bool = True) -> SparseEchelon:
    """A chain may have millions of parameters, so a neuron's scaling is written out only if it is needed."""
    matrices = [residues(layer.matrix[:, : layer.block], p) for layer in net.chain()]

    def scaling(depth: int, u: int) -> Vector:
        own, above = matrices[depth : depth + 2]
        incoming = net.parameter_offsets[depth] + u * own.shape[1] + np.arange(own.shape[1])
        outgoing = net.parameter_offsets[depth + 1] + u + above.shape[1] * np.arange(len(above))
        columns = np.append(incoming, outgoing)
        entries = np.append(own[u], (p - above[:, u]) % p)
        return dict(zip(columns[entries != 0].tolist(), entries[entries != 0].tolist(), strict=True))

    deferred: dict[int, Callable[[], Vector]] = {}
    zero_neurons = []
    for depth, matrix in enumerate(matrices[:-1]):
        for u, lead in enumerate((matrix != 0).argmax(axis=1).tolist()):
            if matrix[u, lead]:
                deferred[net.parameter_offsets[depth] + u * matrix.shape[1] + lead] = partial(
                    scaling, depth, u
                )
            elif zero_relus or not net.layers[depth].gates:
                zero_neurons.append((depth, u))
    echelon = SparseEchelon(p, deferred)
    for neuron in zero_neurons:
        echelon.add(scaling(*neuron))
    return echelon
