"""A whole pass over the regions: by one cutter, or once it proves long by a cutter for each branch."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from exactfd.core.budget import Budget
from exactfd.geometry.cutter import Branch, Cutter
from exactfd.geometry.plan import Plan

_FIRST_BLOCK, _LARGEST_BLOCK = 512, 8192  # regions
_SIGNS_PER_BLOCK = 1 << 22
_PATIENT_SECONDS = 0.1  # a block is handed over unfilled after this long
_ALONE_SECONDS = 0.02  # a shorter pass gains nothing from threads
_REGIONS_PER_DOUBT = 30  # exact arithmetic holds the interpreter's lock, so with fewer, threads only contend
_SPLIT_CUTS = 5  # up to 32 branches a split; each takes about 0.1 ms to start
_BRANCHES_PER_JOB = 6  # branches differ widely in size
_BLOCKS_PER_TURN = 4


def packed_blocks(plan: Plan, budget: Budget, jobs: int) -> Iterator[np.ndarray]:
    largest = max(1, min(_LARGEST_BLOCK, _SIGNS_PER_BLOCK // max(plan.net.gates, 1)))
    cutter, size, found, start = Cutter(plan, budget), min(_FIRST_BLOCK, largest), 0, budget.elapsed
    while not cutter.done:
        if len(packed := cutter.take(size, seconds=_PATIENT_SECONDS)):
            yield packed
        found, size = found + len(packed), min(4 * size, largest)
        worthwhile = budget.elapsed - start > _ALONE_SECONDS and found > _REGIONS_PER_DOUBT * cutter.doubts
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
            blocks.append(cutter.take(size, seconds=_PATIENT_SECONDS))
        return cutter, blocks

    queue: list[Any] = [first, *first.split(_SPLIT_CUTS)]
    with ThreadPoolExecutor(jobs) as pool:
        try:
            while queue:
                for i, entry in enumerate(queue[: _BRANCHES_PER_JOB * jobs]):
                    queue[i] = entry if isinstance(entry, Future) else pool.submit(turn, entry)
                cutter, blocks = queue[0].result()
                queue[:1] = [] if cutter.done else [cutter, *cutter.split(_SPLIT_CUTS)]
                yield from filter(len, blocks)
        finally:
            stopped = True
