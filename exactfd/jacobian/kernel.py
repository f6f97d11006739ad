"""Exact candidates for the kernel of a row space, beyond the scaling of neurons."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import Echelon
from exactfd.core.algebra.lifting import UnluckyPrime, Vector
from exactfd.core.budget import Budget
from exactfd.jacobian.choosing import Chooser, Lifter
from exactfd.jacobian.gauge import choose_gauge
from exactfd.jacobian.parameters import columns_by_layer, scaling
from exactfd.jacobian.space import RowSpace

# Lifting all vectors at once has little overhead. But where many are left after so many primes, as in a
# small box, the echelon form has mixed short vectors into long ones, and a local basis is four times faster.
_JOINT_PRIMES, _FEW = 16, 40


class Kernel(NamedTuple):
    """Integer vectors, a few at a time. The dimension is at most `top`, less one for each verified."""

    top: int
    vectors: Iterator[list[Vector]]


def lifted_kernel(
    space: RowSpace, budget: Budget, points: np.ndarray | None = None, denominator: int = 1
) -> Kernel:
    """Vectors that are independent of each other and of the scalings, and with them span the kernel modulo p.

    If the rows were taken at points, `points` has the exact row (x, 1) of each, with this denominator.
    """
    net, (rows, used) = space.net, space.without_unused()
    units = [{column: 1} for column in np.flatnonzero(space.unused).tolist()]
    held = choose_gauge(space.frozen, space.basis.gates, used) if space.gauge is None else space.gauge
    if not space.frozen.theta[held].all():
        raise UnluckyPrime
    gauge = held[np.isin(held, used)]
    # Echelon form from the last column makes each vector end as early in the network as it can.
    order = np.concatenate([gauge, np.setdiff1d(used, gauge)[::-1]])
    form = Echelon(len(order), space.p)
    form.add(rows.kernel()[:, np.searchsorted(used, order)], budget)
    hidden = form.pivots >= len(gauge)
    free = order[form.pivots[hidden]]
    vectors = np.zeros((len(free), net.parameters), np.uint32)
    vectors[:, order[form.free]] = form.tail[hidden]
    vectors[np.arange(len(free)), free] = 1
    lifter = Lifter(space, points, denominator)

    def lifted() -> Iterator[list[Vector]]:
        yield units
        done: list[Vector] = []
        for count, found in enumerate(lifter.lift(vectors, free, budget), 1):
            done += found
            yield found
            if count == _JOINT_PRIMES and len(free) - len(done) > _FEW:
                yield from _locally(space, lifter, gauge, done, budget)
                return

    return Kernel(net.parameters - len(held), lifted())


def _locally(
    space: RowSpace, lifter: Lifter, gauge: np.ndarray, done: list[Vector], budget: Budget
) -> Iterator[list[Vector]]:
    """The rest of a basis, from ever larger sets of parameters. Vectors on small sets have small entries."""
    net, layers = space.net, columns_by_layer(space.net)
    neurons = [
        (depth, u)
        for depth, rows in enumerate(layers)
        for u in np.flatnonzero(np.isin(rows, gauge).any(axis=1)).tolist()
    ]
    chooser = Chooser(space, [*(scaling(net, layers, *neuron) for neuron in neurons), *done])
    for columns in chain(
        *layers,
        *(rows.T for rows in layers),
        layers,
        (np.append(row, above) for rows, above in pairwise(layers) for row in rows if chooser.left > _FEW),
        (np.append(*pair) for pair in pairwise(layers)),
        [np.arange(net.parameters)],
    ):
        if chooser.left:
            yield from lifter.lift(*chooser.choose(columns.ravel()), budget)
