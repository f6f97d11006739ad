"""Exact candidates for the kernel of a row space, beyond the directions of the architecture."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import Echelon
from exactfd.core.algebra.lifting import UnluckyPrime
from exactfd.core.algebra.sparse import Vector
from exactfd.core.budget import Budget
from exactfd.jacobian.choosing import Chooser, Lifter
from exactfd.jacobian.gauge import choose_gauge, gauge_directions, is_gauge
from exactfd.jacobian.parameters import parameters_by_source, parameters_by_unit
from exactfd.jacobian.space import RowSpace

# Lifting all vectors at once has little overhead. But where many are left after so many primes, as in a
# small box, the echelon form has mixed short vectors into long ones, and a local basis is four times faster.
_JOINT_PRIMES = 16
_FEW = 40


class LiftedKernel(NamedTuple):
    """Integer vectors, a list for each prime. The dimension is at most `top`, less one for each verified."""

    top: int
    vectors: Iterator[list[Vector]]


class _GaugedBasis(NamedTuple):
    """Kernel vectors modulo p that are 0 on the parameters `held`, and the identity on those `free`."""

    held: np.ndarray
    vectors: np.ndarray
    free: np.ndarray


def lifted_kernel(
    space: RowSpace, budget: Budget, points: np.ndarray | None = None, denominator: int = 1
) -> LiftedKernel:
    """Independent vectors that, with the directions of the architecture, span the kernel modulo p.

    If the rows were taken at points, `points` has the exact row (x, 1) of each, with this denominator.
    """
    rows, used = space.without_unused()
    kernel = rows.kernel()
    if space.gauge is not None:
        gauges = [space.gauge]
    else:
        choices = [True] if space.net.is_chain else [True, False]
        gauges = [choose_gauge(space.frozen, space.basis.gates, used, biases) for biases in choices]
    bases = (_basis_in_gauge(space, kernel, used, held, budget) for held in gauges)
    held, vectors, free = min(bases, key=lambda basis: np.count_nonzero(basis.vectors))
    gauge = held[np.isin(held, used)]
    lifter = Lifter(space, points, denominator)

    def lifted() -> Iterator[list[Vector]]:
        yield [{column: 1} for column in np.flatnonzero(space.unused).tolist()]
        done: list[Vector] = []
        for count, found in enumerate(lifter.lift(vectors, free, budget), 1):
            done += found
            yield found
            if count == _JOINT_PRIMES and len(free) - len(done) > _FEW:
                yield from _locally(space, lifter, gauge, done, budget)
                return

    return LiftedKernel(space.net.parameters - len(held), lifted())


def _basis_in_gauge(
    space: RowSpace, kernel: np.ndarray, used: np.ndarray, held: np.ndarray, budget: Budget
) -> _GaugedBasis:
    """From a basis of the kernel on the `used` parameters."""
    if not is_gauge(space.frozen, held):
        raise UnluckyPrime
    gauge = held[np.isin(held, used)]
    # Echelon form from the last column makes each vector end as early in the network as it can.
    order = np.concatenate([gauge, np.setdiff1d(used, gauge)[::-1]])
    form = Echelon(len(order), space.p)
    form.add(kernel[:, np.searchsorted(used, order)], budget)
    hidden = form.pivots >= len(gauge)
    free = order[form.pivots[hidden]]
    vectors = np.zeros((len(free), space.net.parameters), np.uint32)
    vectors[:, order[form.free]] = form.tail[hidden]
    vectors[np.arange(len(free)), free] = 1
    return _GaugedBasis(held, vectors, free)


def _locally(
    space: RowSpace, lifter: Lifter, gauge: np.ndarray, done: list[Vector], budget: Budget
) -> Iterator[list[Vector]]:
    """The rest of a basis, from ever larger sets of parameters. Vectors on small sets have small entries."""
    chooser = Chooser(space, [*gauge_directions(space.frozen, gauge), *done])
    for columns in _growing_sets(space, chooser):
        if not chooser.left:
            return
        budget.check()
        vectors, free = chooser.choose(columns)
        if len(free):
            yield from lifter.lift(vectors, free, budget)


def _growing_sets(space: RowSpace, chooser: Chooser) -> Iterator[np.ndarray]:
    net = space.net
    depths = [depth for depth in range(len(net.layers)) if parameters_by_unit(net, depth)]
    units = [parameters_by_unit(net, depth) for depth in depths]
    layers = [np.unique(np.concatenate(own)) for own in units]
    for own in units:
        yield from own
    for depth in depths:
        yield from parameters_by_source(net, depth)
    yield from layers
    for own, above in zip(units, layers[1:], strict=False):
        yield from (np.union1d(unit, above) for unit in own if chooser.left > _FEW)
    yield from (np.union1d(*pair) for pair in pairwise(layers))
    yield np.arange(net.parameters)
