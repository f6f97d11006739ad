"""A whole pass over the regions: by one cutter, or once it proves long by a cutter for each branch."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from exactfd.core.budget import SECOND, Budget
from exactfd.geometry.cutter.driver import Branch, Cutter
from exactfd.geometry.cutter.plan import Plan

_FIRST_BLOCK = 512  # regions; a caller that needs only a few waits for no more
_LARGEST_BLOCK = 8192  # by then, the overhead of a block is not felt
_BLOCK_GROWTH = 4
_SIGNS_PER_BLOCK = 1 << 22
_BLOCK_WORK = 0.1 * SECOND  # a block is handed over unfilled after this much
_WORK_ALONE = 0.02 * SECOND  # a shorter pass gains nothing from threads
_REGIONS_PER_DOUBT = 30  # exact arithmetic holds the interpreter's lock, so with fewer, threads only contend
_SPLIT_CUTS = 5  # up to 32 branches a split; each takes about 0.1 ms to start
_BRANCHES_PER_JOB = 6  # branches differ widely in size
_BLOCKS_PER_TURN = 4


def packed_blocks(plan: Plan, budget: Budget, jobs: int) -> Iterator[np.ndarray]:
    largest = max(1, min(_LARGEST_BLOCK, _SIGNS_PER_BLOCK // max(plan.gates, 1)))
    size = min(_FIRST_BLOCK, largest)
    cutter = Cutter(plan, budget)
    found = 0
    while not cutter.done:
        packed = cutter.take(size, work=_BLOCK_WORK)
        if len(packed):
            yield packed
        found += len(packed)
        size = min(_BLOCK_GROWTH * size, largest)
        worthwhile = cutter.work > _WORK_ALONE and found > _REGIONS_PER_DOUBT * cutter.doubts
        if jobs > 1 and worthwhile and not cutter.done:
            yield from _in_threads(cutter, largest, jobs)
            return


def _in_threads(first: Cutter, size: int, jobs: int) -> Iterator[np.ndarray]:
    """The rest of a cutter's pass, in the same order.

    Only the first few branches run, each for one turn, so little waits in memory. When the very first needs
    another turn it is split, which gives the other threads work that will be wanted soon.
    """
    stopped = False

    def turn(branch: Cutter | Branch) -> tuple[Cutter, list[np.ndarray]]:
        cutter = branch if isinstance(branch, Cutter) else Cutter(first.plan, first.budget, branch)
        blocks: list[np.ndarray] = []
        while len(blocks) < _BLOCKS_PER_TURN and not (cutter.done or stopped):
            blocks.append(cutter.take(size, work=_BLOCK_WORK))
        return cutter, blocks

    queue: list[Any] = [first, *first.split(_SPLIT_CUTS)]
    with ThreadPoolExecutor(jobs) as pool:
        try:
            while queue:
                for i, entry in enumerate(queue[: _BRANCHES_PER_JOB * jobs]):
                    if not isinstance(entry, Future):
                        queue[i] = pool.submit(turn, entry)
                cutter, blocks = queue.pop(0).result()
                if not cutter.done:
                    queue[:0] = [cutter, *cutter.split(_SPLIT_CUTS)]
                yield from filter(len, blocks)
        finally:
            stopped = True
