"""A whole pass over the regions: by one cutter, or once it proves long by a cutter for each branch."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import numpy as np

from exactfd.budget import Budget
from exactfd.geometry.cutter import Cutter
from exactfd.geometry.plan import Plan

_FIRST_BLOCK, _LARGEST_BLOCK = 512, 8192  # regions
_SIGNS_PER_BLOCK = 1 << 22
_PATIENT_SECONDS = 0.1  # a block is handed over unfilled after this long
_ALONE_SECONDS = 0.02  # a shorter pass gains nothing from threads
_REGIONS_PER_DOUBT = 30  # exact arithmetic holds the interpreter's lock, so with fewer, threads only contend
_BRANCH_CUTS = 7  # 128 branches balance the load, and each takes about 0.1 ms to start
_BRANCHES_PER_JOB = 4  # those that wait for their turn hold a few blocks each
_BLOCKS_AHEAD = 4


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
    """The rest of a cutter's pass, in the same order."""
    stopped = False

    def work(cutter: Cutter) -> tuple[Cutter, list[np.ndarray]]:
        blocks: list[np.ndarray] = []
        while len(blocks) < _BLOCKS_AHEAD and not (cutter.done or stopped):
            blocks.append(cutter.take(size, seconds=_PATIENT_SECONDS))
        return cutter, blocks

    def branch(path: int) -> Cutter:
        cutter = Cutter(first.plan, first.budget)
        cutter.restart(floor=_BRANCH_CUTS, path=path)
        return cutter

    later = map(branch, range(first.keep_to_branch(_BRANCH_CUTS) + 1, 1 << _BRANCH_CUTS))
    with ThreadPoolExecutor(jobs) as pool:
        try:
            queue = deque(
                pool.submit(work, c) for c in chain([first], islice(later, _BRANCHES_PER_JOB * jobs))
            )
            while queue:
                cutter, blocks = queue.popleft().result()
                if cutter.done:
                    queue.extend(pool.submit(work, following) for following in islice(later, 1))
                else:
                    queue.appendleft(pool.submit(work, cutter))
                yield from filter(len, blocks)
        finally:
            stopped = True
