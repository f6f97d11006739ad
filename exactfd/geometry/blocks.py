"""Regions in blocks, as the rest of the package takes them."""

from collections.abc import Iterator

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.geometry.locate import Locator
from exactfd.geometry.passes import packed_blocks
from exactfd.geometry.plan import Plan
from exactfd.geometry.search import unpack
from exactfd.geometry.smoothness import nonsmooth
from exactfd.network import Network

POINTS_AT_ONCE = 64  # so many cost about as much as the overhead of one


class Block:
    """Consecutive regions. Only their packed patterns are held; the rest is worked out on request."""

    def __init__(self, locator: Locator, packed: np.ndarray) -> None:
        self.locator, self.packed = locator, packed
        self._points: tuple[int, np.ndarray] = -1, np.empty(0)

    def __len__(self) -> int:
        return len(self.packed)

    @property
    def signs(self) -> np.ndarray:
        """A new int8 array of -1, 0 and 1, with a row a region and a column a gate."""
        return self.signs_of(0, len(self))

    def signs_of(self, start: int, stop: int) -> np.ndarray:
        plan, packed = self.locator.plan, self.packed[start:stop]
        signs = np.empty((len(packed), plan.net.gates), np.int8)
        unpack(packed, plan.stages, signs)
        return signs

    def faults(self) -> np.ndarray:
        """`nonsmooth` of the signs, which are not spelt out if none is 0."""
        plan = self.locator.plan
        nonzero = np.bitwise_count((self.packed[:, 2::2] | self.packed[:, 3::2]).view(np.uint64)).sum()
        return (
            np.full(len(self), -1)
            if nonzero == len(self) * plan.net.gates
            else nonsmooth(plan.net, self.signs)
        )

    def point(self, i: int) -> np.ndarray:
        """A point inside region i, as an array of fractions in inner coordinates."""
        chunk, offset = divmod(range(len(self))[i], POINTS_AT_ONCE)
        return self.points_from(chunk * POINTS_AT_ONCE)[offset].copy()

    def points_from(self, first: int) -> np.ndarray:
        """The points of up to `POINTS_AT_ONCE` regions, from a multiple of that number on."""
        if self._points[0] != first:
            signs = self.signs_of(first, first + POINTS_AT_ONCE)
            self._points = first, self.locator.points(self.packed, signs, first)
        return self._points[1]


def stream(net: Network, domain: Box, budget: Budget | None = None, jobs: int = 1) -> Iterator[Block]:
    """Every region that meets the interior of `domain`, a box in inner coordinates, once.

    The order does not depend on `jobs`, the number of threads, and memory does not grow with the number
    of regions. It raises `OutOfBudget`, or `TooLarge` if no budget would do.

    >>> net = Network([([[1], [1]], [0, -1]), ([[1, 1]], None)])
    >>> [block.signs.tolist() for block in stream(net, net.inner_box())]
    [[[-1, -1], [1, -1], [1, 1]]]
    """
    locator = Locator(Plan(net, domain))
    for packed in packed_blocks(locator.plan, budget or Budget(), jobs):
        yield Block(locator, packed)
