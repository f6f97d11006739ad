"""The rank of the rows of some patterns at one value of the parameters."""

from functools import lru_cache

import numpy as np

from exactfd.core.algebra import primes, rank
from exactfd.core.passes.modular import Frozen
from exactfd.network import Network


def rank_at(net: Network, gates: np.ndarray) -> int:
    """A lower bound on the generic rank of the rows of these patterns, which need not be regions of `net`."""
    frozen = _frozen(net)
    shape = len(gates), net.outputs, net.inputs + 1
    pattern, output, coordinate = np.indices(shape).reshape(3, -1)
    x = np.identity(net.inputs + 1, np.uint32)[coordinate]
    y = np.identity(net.outputs, np.uint32)[output]
    return rank(frozen.rows(gates[pattern], x, y, np.arange(net.parameters)), frozen.p)


@lru_cache(maxsize=1)
def _frozen(net: Network) -> Frozen:
    return Frozen(net, next(primes(net.denominator)))
