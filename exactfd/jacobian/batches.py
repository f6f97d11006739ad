"""What can be left out of a batch of points, and what can be counted on its own."""

import numpy as np

from exactfd.core.algebra import Echelon, matmul, primes, residues
from exactfd.core.budget import Budget
from exactfd.jacobian.space import RowSpace

_ENTRIES = 1 << 22  # of rows held at once


def groups(gates: np.ndarray) -> list[np.ndarray]:
    """The places of the rows of each distinct pattern, each list in increasing order."""
    packed = np.packbits(np.column_stack([gates, np.zeros(len(gates), bool)]), axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, label = np.unique(keys, return_inverse=True)
    ends = np.cumsum(np.bincount(label))
    return np.split(np.argsort(label, kind="stable"), ends[:-1])


def spanning_points(gates: np.ndarray, points: np.ndarray, denominator: int) -> tuple[np.ndarray, np.ndarray]:
    """The points to keep, and which of those stand for others.

    A row is linear in (x, 1), so once a pattern's points span everything its later ones add nothing.
    """
    p = next(primes(denominator))
    size = points.shape[1]
    keep = np.ones(len(gates), bool)
    stands_for_others = np.zeros(len(gates), bool)
    for group in groups(gates):
        if len(group) <= size:
            continue
        form = Echelon(size, p)
        used = 0
        while form.rank < size and used < len(group):
            more = group[used : used + max(size, used)]
            fresh = form.add(residues(points[more], p))
            if form.rank < size:
                used += len(more)
            else:
                used += int(np.flatnonzero(fresh)[-1]) + 1
        keep[group[used:]] = False
        stands_for_others[group] = used < len(group)
    return np.flatnonzero(keep), stands_for_others[keep]


def isolated_points(space: RowSpace, gates: np.ndarray, points: np.ndarray, budget: Budget) -> np.ndarray:
    """Which points seem to have only rows that are in no relation: the coloops of the row matroid.

    Such a point has all its rows in the basis, and a random sum of the other points' rows needs none of them.
    """
    net = space.net
    p = space.p
    basis = space.basis
    pivots = space.echelon.pivots
    whole = np.bincount(basis.index, minlength=len(gates)) == net.outputs
    if not whole.any():
        return whole
    rng = np.random.default_rng(p)
    mixture = np.zeros((1, space.rank), np.int64)
    others = np.flatnonzero(~whole)
    for some in np.array_split(others, len(others) * space.rank // _ENTRIES + 1):
        budget.spend(len(some) * (net.products + space.rank))
        y = rng.integers(1, p, (len(some), net.outputs))
        rows = space.frozen.rows(gates[some], residues(points[some], p), y, pivots)
        mixture += matmul(np.ones((1, len(some))), rows, p)
    budget.spend(space.rank * (net.products + space.rank))
    basis_rows = space.frozen.rows(basis.gates, basis.x, basis.y, pivots)
    form = Echelon(space.rank + 1, p)
    form.add(np.vstack([basis_rows, mixture % p]).T, budget)
    needed = form.kernel()[0, :-1] != 0
    whole[basis.index[needed]] = False
    return whole
