"""Every region of a network in a box, once."""

from collections.abc import Iterable, Iterator

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.limits import TooLarge
from exactfd.geometry.blocks import Block, Cells, Representatives
from exactfd.geometry.locate import Locator
from exactfd.geometry.passes import packed_blocks
from exactfd.geometry.plan import Plan
from exactfd.network import Network

MAX_HELD_BYTES = 1 << 31  # of patterns: 40 million regions of a network with two narrow hidden layers
_SET_ENTRY_BYTES = 100  # what a short `bytes` in a set takes besides its content


def stream(net: Network, domain: Box, budget: Budget | None = None, jobs: int = 1) -> Iterator[Block]:
    """Every region that meets the interior of `domain`, a box in inner coordinates, once.

    The order does not depend on `jobs`, the number of threads. Memory does not grow with the number of
    regions, unless they are unions of cells. It raises `OutOfBudget`, or `TooLarge` if no budget would do.

    >>> net = Network([([[1], [1]], [0, -1]), ([[1, 1]], None)])
    >>> [block.signs.tolist() for block in stream(net, net.inner_box())]
    [[[-1, -1], [1, -1], [1, 1]]]
    """
    plan = Plan(net, domain)
    locator = Locator(plan)
    cells = (Cells(net, locator, packed) for packed in packed_blocks(plan, budget or Budget(), jobs))
    if plan.extra_gates or net.tournaments is not None:
        yield from _merged(cells)
    else:
        yield from cells


def _merged(blocks: Iterable[Block]) -> Iterator[Block]:
    """The first cell of each region. Those of one region need not be consecutive, so all are remembered."""
    seen: set[bytes] = set()
    for cells in blocks:
        patterns = cells.patterns()
        keys = np.hstack([np.packbits(patterns > 0, axis=1), np.packbits(patterns < 0, axis=1)])
        chosen = []
        for i, key in enumerate(keys.view(f"V{keys.shape[1]}").ravel().tolist()):
            if key not in seen:
                seen.add(key)
                chosen.append(i)
        entry_bytes = keys.shape[1] + _SET_ENTRY_BYTES
        if len(seen) * entry_bytes > MAX_HELD_BYTES:
            raise TooLarge(f"telling the regions of this network apart takes over {MAX_HELD_BYTES >> 30} GB")
        if chosen:
            yield Representatives(cells, np.array(chosen), len(chosen) * entry_bytes)
