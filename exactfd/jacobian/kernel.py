"""Exact candidates for the kernel of a row space, beyond the scaling of neurons."""

from collections.abc import Iterator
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
    net, basis = space.net, space.basis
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

    rows = np.arange(space.rank)

    def solve(q: int, columns: np.ndarray) -> Echelon:
        nonlocal rows
        x = basis.x[rows] if points is None else points[basis.index[rows]]
        matrix = Frozen(net, q).rows(basis.gates[rows], residues(x, q), residues(basis.y[rows], q), columns)
        small = Echelon(len(columns), q)
        fresh = small.add(matrix, budget)
        if small.rank == np.isin(columns, free, invert=True).sum():
            rows = rows[fresh]  # these span, so later primes need no others
        return small

    return Kernel(
        len(free), lift_kernel(vectors, free, space.p, solve, primes(net, denominator, random=True), budget)
    )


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
            own = own if layer.relu else np.ones((len(gates), 1))
            score[:, : layer.fan_in] += np.minimum(own.T @ sources, own.T @ (1 - sources))
        columns = np.arange(*net.parameter_offsets[depth : depth + 2]).reshape(score.shape)
        score *= space.frozen.theta[columns] != 0
        chosen.append(columns[np.arange(layer.width), score.argmax(axis=1)][score.any(axis=1)])
    return np.concatenate(chosen)
