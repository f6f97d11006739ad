"""The proved rank of each of several beginnings of a list of regions or points."""

from collections.abc import Sequence

import numpy as np

from exactfd.core.budget import Budget
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.rank import subsets
from exactfd.rank.policy import MAX_ROWS

_FEW = 1.5  # times the architecture bound; measured on (2,16,16,1) and (4,12,12,1)


def prefix_ranks(
    net: Network, gates: np.ndarray, points: np.ndarray | None, cuts: Sequence[int], budget: Budget
) -> list[int]:
    """The rank of the first `cut` regions or points, for each of the rising `cuts`.

    While the rows are few, one pass that proves every relation among them is quickest. Later relations
    abound, and the cuts are bisected, since between two equal ranks the rest follow.
    """
    each = net.outputs * (net.inputs + 1 if points is None else 1)
    # Relations among points of several coordinates have long coefficients, however few they are.
    few = 0 if points is not None and net.inputs > 1 else min(MAX_ROWS, _FEW * net.architecture_bound)
    head = max((cut for cut in cuts if cut * each <= few), default=0)
    ranks = dict(
        enumerate([0, *subsets.profile(net, gates[:head], None if points is None else points[:head], budget)])
    )

    def prove(cut: int) -> None:
        budget.check()
        found = subsets.span_dimension(net, gates[:cut], None if points is None else points[:cut], budget)
        if found.interrupted:
            raise KeyboardInterrupt
        if found.status != "proved":
            budget.check()
            raise InputError(f"the rank of {cut:,} regions or points of this network is too large to prove")
        ranks[cut] = found.lower

    def fill(span: list[int]) -> None:
        first, *between, last = span
        middle = len(span) // 2
        if ranks[first] == ranks[last]:
            ranks.update(dict.fromkeys(between, ranks[first]))
        elif between:
            prove(span[middle])
            fill(span[: middle + 1])
            fill(span[middle:])

    if rest := sorted({cut for cut in cuts if cut > head}):
        prove(rest[-1])
        fill([head, *rest])
    return [ranks[cut] for cut in cuts]
