"""The directions that change a network's function, but not its outputs on a batch."""

from typing import Any

from exactfd.core.algebra import primes, residues
from exactfd.core.algebra.lifting import UnluckyPrime
from exactfd.core.algebra.sparse import Vector
from exactfd.errors import InputError
from exactfd.geometry.points import signs_at
from exactfd.jacobian import RowSpace
from exactfd.jacobian.patterns import Patterns
from exactfd.jacobian.relations import RowList, with_constant
from exactfd.network import Network
from exactfd.rank.policy import MAX_COLUMNS
from exactfd.rank.result import Dimension
from exactfd.rank.symmetries.sources import WholeKernel


def hidden_by_batch(
    model: Network, points: Any, known: list[Vector], whole: Dimension, batch: Dimension
) -> list[Vector]:
    """Vectors that complete `known`, a basis of the kernel on all inputs, to one of the batch's kernel."""
    net = model.contrasts
    if whole.status != "proved" or batch.status != "proved" or net.parameters > MAX_COLUMNS:
        raise InputError(f"a basis needs both dimensions proved, and at most {MAX_COLUMNS:,} parameters")
    inner = net.inner_points(points)
    gates = signs_at(net, inner) > 0
    rows = RowList(net, gates, with_constant(inner))
    assert rows.points is not None
    for p in primes(net.denominator, rows.denominator):
        space = RowSpace(net, p)
        space.add(gates, points=residues(rows.points, p))
        try:
            if space.rank == batch.value:
                return WholeKernel(space, Patterns(gates, rows.points), known, rows.denominator).rest()
        except UnluckyPrime:
            continue
    raise AssertionError("the primes never end")
