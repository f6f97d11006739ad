"""Every region of a network in a box, once."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.limits import TooLarge
from exactfd.geometry.blocks import Block, Cells, Listed, Representatives
from exactfd.geometry.cutter.gated import MAX_WRITTEN, written_entries
from exactfd.geometry.cutter.locate import Locator
from exactfd.geometry.cutter.plan import Plan
from exactfd.geometry.cutter.root import bounded_inputs
from exactfd.geometry.cutter.threads import packed_blocks
from exactfd.geometry.linear.standard import StandardBox
from exactfd.network import Network

MAX_HELD_BYTES = 1 << 31  # of patterns: 40 million regions of a network with two narrow hidden layers
_MOST_BOUNDED = 9  # inputs: with one more, a region's vertices cost more than its linear programs
_MOST_RESTRICTED = 24  # inputs with an end: a few cuts of such an orthant reach the cutter's limit on rays
_LARGEST_SPLIT_BLOCK = 64  # regions, which take about a millisecond each
_SET_ENTRY_BYTES = 100  # what a short `bytes` in a set takes besides its content


def stream(net: Network, domain: Box, budget: Budget | None = None, jobs: int = 1) -> Iterator[Block]:
    """Every region that meets the interior of `domain`, a box in inner coordinates, once.

    The order does not depend on `jobs`, the number of threads. Memory does not grow with the number of
    regions, unless they are unions of cells. It raises `OutOfBudget`, or `TooLarge` if no budget would do.

    >>> net = Network([([[1], [1]], [0, -1]), ([[1, 1]], None)])
    >>> [block.signs.tolist() for block in stream(net, net.inner_box())]
    [[[-1, -1], [1, -1], [1, 1]]]
    """
    budget = budget or Budget()
    merge = net.tournaments is not None
    cells: Iterable[Block]
    if is_past_the_cutter(net, domain):
        cells = _split(net, domain, budget)
    else:
        plan = Plan(net, domain, budget)
        locator = Locator(plan)
        cells = (Cells(net, locator, packed) for packed in packed_blocks(plan, budget, jobs))
        merge |= plan.extra_gates > 0
    yield from _merged(cells) if merge else cells


def is_past_the_cutter(net: Network, domain: Box) -> bool:
    return needs_programs(domain) or written_entries(net) > MAX_WRITTEN


def needs_programs(domain: Box) -> bool:
    """Whether a box has so many vertices, or edges to infinity, that linear programs are the quicker."""
    restricted = sum(side != (None, None) for side in domain.sides)
    return bounded_inputs(domain) > _MOST_BOUNDED or restricted > _MOST_RESTRICTED


def changing_gates(net: Network, domain: Box, budget: Budget) -> int:
    """A quick bound on how many gates change in a box. There are at most 2 to that power regions."""
    from exactfd.geometry.linear.unstable import settle_gates

    try:
        return int(settle_gates(net, domain, budget)[1].sum())
    except TooLarge:
        return net.gates


def _split(net: Network, domain: Box, budget: Budget) -> Iterator[Block]:
    from exactfd.geometry.linear.splitting import Splitter  # few inputs start sooner without the solver

    splitter = Splitter(net, domain, budget)
    cells = splitter.cells()
    size = 1
    while found := [(splitter.signs(cell), splitter.interior(cell)) for cell in islice(cells, size)]:
        signs, points = zip(*found, strict=True)
        nbytes = len(points) * net.inputs * np.dtype(float).itemsize
        yield Listed(net, domain, np.array(signs), partial(_input_point, splitter.box, points), nbytes)
        size = min(2 * size, _LARGEST_SPLIT_BLOCK)


def _input_point(box: StandardBox, points: Sequence[np.ndarray], i: int) -> np.ndarray:
    return box.to_inputs(points[i])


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
