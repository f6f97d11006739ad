"""The proved rank of each of several beginnings of a list of regions or points."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from exactfd.core.budget import Budget, Ending, until_stopped
from exactfd.network import Network
from exactfd.rank import subsets
from exactfd.rank.policy import MAX_ROWS

_FEW = 1.5  # times the architecture bound; measured on (2,16,16,1) and (4,12,12,1)


class Rank(NamedTuple):
    """Both bounds are proved."""

    lower: int
    upper: int


def prefix_ranks(
    net: Network, gates: np.ndarray, points: np.ndarray | None, cuts: Sequence[int], budget: Budget
) -> list[Rank]:
    """The rank of the first `cut` regions or points, for each of the rising `cuts`.

    While the rows are few, one pass that proves every relation among them is quickest. Later relations
    abound, and the cuts are bisected, since between two equal ranks the rest follow. If the budget ends, the
    ranks that are known bound the others.
    """
    each = net.contrasts.outputs * (net.inputs + 1 if points is None else 1)
    # Relations among points of several coordinates have long coefficients, however few they are.
    few = 0 if points is not None and net.inputs > 1 else min(MAX_ROWS, _FEW * net.architecture_bound)
    head = max((cut for cut in cuts if cut * each <= few), default=0)
    rest = sorted({cut for cut in cuts if cut > head})
    known = {0: Rank(0, 0)}

    def prove(cut: int) -> None:
        budget.check()
        found = subsets.span_dimension(net, gates[:cut], None if points is None else points[:cut], budget)
        known[cut] = Rank(found.lower, found.upper)
        if found.interrupted:
            raise KeyboardInterrupt

    def bisect(span: list[int]) -> None:
        if len(span) > 2 and known[span[0]].lower < known[span[-1]].upper:
            middle = len(span) // 2
            prove(span[middle])
            bisect(span[: middle + 1])
            bisect(span[middle:])

    def work() -> None:
        ranks = subsets.profile(net, gates[:head], None if points is None else points[:head], budget)
        known.update({cut: Rank(rank, rank) for cut, rank in enumerate(ranks, 1)})
        if rest:
            prove(rest[-1])
            bisect([head, *rest])

    if until_stopped(work) is Ending.INTERRUPTED:
        raise KeyboardInterrupt
    ranks = [known.get(cut, Rank(0, min(cut * each, net.architecture_bound))) for cut in cuts]
    lowers = accumulate((rank.lower for rank in ranks), max)
    uppers = list(accumulate((rank.upper for rank in reversed(ranks)), min))[::-1]
    return list(map(Rank, lowers, uppers))
