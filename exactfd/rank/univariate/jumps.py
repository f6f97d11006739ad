"""The rank of the Jacobian of a (1, n, 1) network, from the order of its breakpoints alone.

On the *cells* between breakpoints, each column of the Jacobian is an affine function of x where its
neuron is on, and 0 elsewhere. So a neuron's columns span a subspace S of the plane of affine functions:

- the whole plane, if the layer has biases and the neuron's outgoing weight is not 0;
- otherwise the line of its own pre-activation w x + b. Two such lines agree just when their roots do.

The output's bias counts as a neuron that is always on, with the line of the constants.

Keep only the cells that count, and replace each but the first by its difference from the one before:
a *jump*. A neuron now touches only the first cell and the jump at which it switches. Let A be the sum
of S over the neurons that are on in every kept cell, and R_j and F_j the sums over those that switch
on (rise) and off (fall) at jump j. Then, if any cell is kept,

    rank = sum over j of dim(R_j + F_j) + dim(A + sum over j of (R_j meet F_j)).

The first term is the rank of the jumps. The second is what remains when every jump is 0, which
happens just when the falling and the rising neurons of each jump carry the same function.
"""

from collections import Counter
from collections.abc import Collection

# Subspaces of the plane. A positive number is the line that vanishes at that breakpoint, from 1.
ZERO = 0
PLANE = -1
CONSTANTS = -2


def join(a: int, b: int) -> int:
    """The sum of two subspaces."""
    if b in (ZERO, a):
        return a
    return b if a == ZERO else PLANE


def meet(a: int, b: int) -> int:
    """Their intersection."""
    if b in (PLANE, a):
        return a
    return b if a == PLANE else ZERO


class JumpRank:
    """The rank over a set of cells, which begins as all of them and shrinks in constant time a cell.

    Breakpoint j lies between cells j - 1 and j; `rising[0]` and `falling[0]` are unused.

    >>> jumps = JumpRank(CONSTANTS, [ZERO, PLANE, PLANE], [ZERO] * 3)
    >>> jumps.rank, jumps.drop(1), jumps.drop(0), jumps.drop(2)
    (5, 3, 2, 0)
    """

    def __init__(self, always: int, rising: list[int], falling: list[int]) -> None:
        self._rising = rising.copy()
        self._falling = falling.copy()
        self._cells = len(rising)
        # The kept cells form a linked list.
        self._before = list(range(-1, self._cells - 1))
        self._after = list(range(1, self._cells + 1))
        self._jump_rank = 0
        self._shared: Counter[int] = Counter()  # the terms of the second sum that are not 0
        self._share(always, 1)
        for jump in range(1, self._cells):
            self._count(jump, 1)

    @property
    def rank(self) -> int:
        return self._jump_rank + self._shared_rank if self._cells else 0

    @property
    def _shared_rank(self) -> int:
        return 2 if PLANE in self._shared else min(2, len(self._shared))

    def batch_rank(self, singles: Collection[int]) -> int:
        """The rank if the kept cells `singles` hold one point each, and every S is the plane.

        Then the columns are all piecewise affine g for which g_0 + (the sum of its falling jumps) lies in
        the second sum. Each condition that this sets is a relation among the rows, until a single point in
        a cell whose piece enters that expression uses it up.
        """
        entering = 0
        for cell in singles:
            after = self._after[cell]
            added = self._before[cell] < 0 or self._falling[cell] != ZERO
            taken_away = after < len(self._after) and self._falling[after] != ZERO
            entering += added != taken_away
        return self.rank - len(singles) + min(entering, 2 - self._shared_rank)

    def drop(self, cell: int) -> int:
        """Stop counting a cell, and return the new rank."""
        before = self._before[cell]
        after = self._after[cell]
        first = before < 0
        last = after == len(self._after)
        self._cells -= 1
        if not first:
            self._count(cell, -1)
            self._after[before] = after
        if not last:
            self._count(after, -1)
            self._before[after] = before
        if not first and not last:
            self._rising[after] = join(self._rising[after], self._rising[cell])
            self._falling[after] = join(self._falling[after], self._falling[cell])
            self._count(after, 1)
        elif self._cells:
            self._share(self._rising[after] if first else self._falling[cell], 1)
        return self.rank

    def _count(self, jump: int, times: int) -> None:
        rising = self._rising[jump]
        falling = self._falling[jump]
        both = rising or falling
        if rising and falling:
            both = join(rising, falling)
            self._share(meet(rising, falling), times)
        self._jump_rank += times * (2 if both == PLANE else both != ZERO)

    def _share(self, subspace: int, times: int) -> None:
        if subspace != ZERO:
            self._shared[subspace] += times
            if not self._shared[subspace]:
                del self._shared[subspace]
