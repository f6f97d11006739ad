"""Exact candidates for the kernel of a row space, beyond the scaling of neurons."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactfd.arithmetic import Echelon, primes, residues
from exactfd.arithmetic.lifting import Vector, lift_kernel
from exactfd.budget import Budget
from exactfd.jacobian.frozen import Frozen
from exactfd.jacobian.space import RowSpace


class Kernel(NamedTuple):
    """`size` integer vectors, which come a few at a time and are yet to be verified."""

    size: int
    vectors: Iterator[list[Vector]]


def lifted_kernel(
    space: RowSpace, budget: Budget, points: np.ndarray | None = None, denominator: int = 1
) -> Kernel:
    """Vectors that are independent of each other and of the scalings, and with them span the kernel modulo p.

    If the rows were taken at points, `points` has the exact row (x, 1) of each, with this denominator.
    """
    net = space.net
    gauge = _gauge(space)
    # Echelon form from the last column makes each vector end as early in the network as it can.
    order = np.concatenate([gauge, np.setdiff1d(np.arange(net.parameters), gauge)[::-1]])
    form = Echelon(net.parameters, space.p)
    form.add(space.echelon.kernel()[:, order], budget)
    hidden = form.pivots >= len(gauge)
    free = order[form.pivots[hidden]]
    vectors = np.zeros((len(free), net.parameters), np.uint32)
    vectors[:, order[form.free]] = form.tail[hidden]
    vectors[np.arange(len(free)), free] = 1
    return Kernel(len(free), Lifter(space, points, denominator).lift(vectors, free, budget))


class Lifter:
    """Lifts kernel vectors of a row space, by solving for them again in its own rows modulo other primes."""

    def __init__(self, space: RowSpace, points: np.ndarray | None = None, denominator: int = 1) -> None:
        self.space, self.basis, self.points = space, space.basis, points
        self._fresh = primes(space.net, denominator, random=True)
        self._networks: dict[int, Frozen] = {}

    def lift(self, vectors: np.ndarray, free: np.ndarray, budget: Budget) -> Iterator[list[Vector]]:
        """`vectors` and `free` are as `lift_kernel` takes them."""
        basis, space = self.basis, self.space
        rows: np.ndarray | None = None

        def solve(q: int, columns: np.ndarray) -> Echelon:
            nonlocal rows
            if rows is None:
                entries = space.frozen.entries(*self._passes, columns)
                rows = np.flatnonzero(entries.any(axis=1))
                if 2 * len(columns) < len(rows):
                    rows = rows[Echelon(len(columns), space.p).add(entries[rows], budget)]
            x = basis.x[rows] if self.points is None else self.points[basis.index[rows]]
            matrix = self._networks[q].rows(
                basis.gates[rows], residues(x, q), residues(basis.y[rows], q), columns
            )
            small = Echelon(len(columns), q)
            fresh = small.add(matrix, budget)
            if small.rank == len(set(columns.tolist()).difference(free.tolist())):
                rows = rows[fresh]  # these span, so later primes need no others
            return small

        return lift_kernel(vectors, free, space.p, solve, self._primes(), budget)

    @cached_property
    def _passes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.space.frozen.passes(self.basis.gates, self.basis.x, self.basis.y)

    def _primes(self) -> Iterator[int]:
        yield from list(self._networks)
        for q in self._fresh:
            self._networks[q] = Frozen(self.space.net, q)
            yield q


def _gauge(space: RowSpace) -> np.ndarray:
    """For each hidden neuron that has one, a parameter of its own that is not 0. Scaling can clear these.

    The vectors stay short if they have no need of it, so it is the weight from the least settled source.
    """
    net, gates = space.net, space.basis.gates.astype(np.float32)
    chosen = [np.zeros(0, np.int64)]
    for depth, layer in enumerate(net.layers[:-1]):
        score = np.ones((layer.width, layer.block))
        if depth and net.layers[depth - 1].relu:
            sources = gates[:, net.gate_offsets[depth - 1] : net.gate_offsets[depth]]
            own = gates[:, net.gate_offsets[depth] : net.gate_offsets[depth + 1]]
            own = own if layer.relu else np.ones((len(gates), 1), np.float32)
            score[:, : layer.fan_in] += np.minimum(own.T @ sources, own.T @ (1 - sources))
        columns = np.arange(*net.parameter_offsets[depth : depth + 2]).reshape(score.shape)
        score *= space.frozen.theta[columns] != 0
        chosen.append(columns[np.arange(layer.width), score.argmax(axis=1)][score.any(axis=1)])
    return np.concatenate(chosen)
