"""The rank of the rows of some patterns at one value of the parameters."""

from functools import lru_cache

import numpy as np

from exactfd.core.algebra import Echelon, primes, rank
from exactfd.core.passes.modular import Frozen
from exactfd.network import Network


def rank_at(net: Network, gates: np.ndarray) -> int:
    """A lower bound on the generic rank of the rows of these patterns, which need not be regions of `net`."""
    return rank(_rows(net, gates), _frozen(net).p)


def related_rows(net: Network, gates: np.ndarray) -> np.ndarray:
    """For each row, whether it takes part in a linear relation at these parameters."""
    rows = _rows(net, gates)
    space = Echelon(len(rows), _frozen(net).p)
    space.add(rows.T)
    related = np.ones(len(rows), bool)
    related[space.pivots] = space.tail.any(axis=1)
    return related


def _rows(net: Network, gates: np.ndarray) -> np.ndarray:
    """By pattern, then by output, then for each input and the constant."""
    shape = len(gates), net.outputs, net.inputs + 1
    pattern, output, coordinate = np.indices(shape).reshape(3, -1)
    x = np.identity(net.inputs + 1, np.uint32)[coordinate]
    y = np.identity(net.outputs, np.uint32)[output]
    return _frozen(net).rows(gates[pattern], x, y, np.arange(net.parameters))


@lru_cache(maxsize=1)
def _frozen(net: Network) -> Frozen:
    return Frozen(net, next(primes(net.denominator)))
