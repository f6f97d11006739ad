"""Regions in blocks, as the rest of the package takes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from exactfd.core.box import Box
from exactfd.core.numbers import nearest_floats
from exactfd.geometry.cutter.locate import Locator, polyhedron_of
from exactfd.geometry.cutter.search import unpack
from exactfd.geometry.inequalities import inequalities
from exactfd.geometry.maxima import region_patterns
from exactfd.geometry.polyhedron import Polyhedron
from exactfd.geometry.smoothness import nonsmooth
from exactfd.network import Network

POINTS_AT_ONCE = 64  # so many cost about as much as the overhead of one


class Block(ABC):
    """Consecutive regions of `net` in `domain`. Geometry is in inner coordinates, and made on request."""

    net: Network
    domain: Box
    nbytes: int

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def signs_of(self, start: int, stop: int) -> np.ndarray:
        """Some rows of `signs`."""

    @abstractmethod
    def point(self, i: int) -> np.ndarray:
        """A point inside region i, as an array of fractions."""

    @property
    def signs(self) -> np.ndarray:
        """A new int8 array of -1, 0 and 1: for each region, the signs of the gates at its `point`."""
        return self.signs_of(0, len(self))

    def patterns(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The signs, but -1 for each match between losers of a maximum, whose sign may vary in a region."""
        return region_patterns(self.net, self.signs_of(start, len(self) if stop is None else stop))

    def faults(self) -> np.ndarray:
        """`nonsmooth` of the signs."""
        return nonsmooth(self.net, self.signs)

    def points(self, indices: range) -> np.ndarray:
        return np.array([self.point(i) for i in indices])

    def polyhedron(self, i: int) -> Polyhedron:
        return polyhedron_of(inequalities(self.net, self.patterns(i, i + 1)[0]), self.domain)

    def volumes(self, indices: range, unit: Fraction, tolerance: float) -> np.ndarray:
        """Of bounded regions in up to three inputs, times `unit`, within a relative `tolerance`."""
        return nearest_floats(np.array([self.polyhedron(i).volume() * unit for i in indices]))


class Cells(Block):
    """Consecutive cells of a cutter, held as their packed patterns."""

    def __init__(self, net: Network, locator: Locator, packed: np.ndarray) -> None:
        self.net = net
        self.domain = locator.plan.root.domain
        self.nbytes = packed.nbytes
        self.locator = locator
        self.packed = packed
        self._first_point = -1
        self._points = np.empty(0)

    def __len__(self) -> int:
        return len(self.packed)

    def signs_of(self, start: int, stop: int) -> np.ndarray:
        plan = self.locator.plan
        packed = self.packed[start:stop]
        signs = np.empty((len(packed), plan.gates), np.int8)
        unpack(packed, plan.stages, signs)
        return np.ascontiguousarray(signs[:, plan.extra_gates :])

    def faults(self) -> np.ndarray:
        """The signs are not spelt out if none is 0."""
        nonzero = self.packed[:, 2::2] | self.packed[:, 3::2]
        if np.bitwise_count(nonzero.view(np.uint64)).sum() == len(self) * self.locator.plan.gates:
            return np.full(len(self), -1)
        return super().faults()

    def point(self, i: int) -> np.ndarray:
        i = range(len(self))[i]
        first = i - i % POINTS_AT_ONCE
        if self._first_point != first:
            signs = self.signs_of(first, first + POINTS_AT_ONCE)
            self._first_point = -1  # in case of Ctrl-C
            self._points = self.locator.points(self.packed, signs, first)
            self._first_point = first
        return self._points[i - first].copy()

    def polyhedron(self, i: int) -> Polyhedron:
        return self.locator.polyhedron(self.packed, i)

    def volumes(self, indices: range, unit: Fraction, tolerance: float) -> np.ndarray:
        return self.locator.volumes(self.packed, indices, unit, tolerance)


class Listed(Block):
    """Regions that are held as their signs, with a function that gives a point in each."""

    def __init__(
        self,
        net: Network,
        domain: Box,
        signs: np.ndarray,
        point: Callable[[int], np.ndarray],
        nbytes: int = 0,
    ) -> None:
        self.net = net
        self.domain = domain
        self.nbytes = signs.nbytes + nbytes
        self._signs = signs
        self._point = point

    def __len__(self) -> int:
        return len(self._signs)

    def signs_of(self, start: int, stop: int) -> np.ndarray:
        return self._signs[start:stop].copy()

    def point(self, i: int) -> np.ndarray:
        return self._point(i)


class Representatives(Block):
    """Regions that are unions of cells, each held as the first of its cells."""

    def __init__(self, cells: Block, chosen: np.ndarray, nbytes: int) -> None:
        self.net = cells.net
        self.domain = cells.domain
        self.nbytes = cells.nbytes + nbytes
        self._cells = cells
        self._chosen = chosen

    def __len__(self) -> int:
        return len(self._chosen)

    def signs_of(self, start: int, stop: int) -> np.ndarray:
        chosen = self._chosen[start:stop]
        if not len(chosen):
            return self._cells.signs_of(0, 0)
        return self._cells.signs_of(chosen[0], chosen[-1] + 1)[chosen - chosen[0]]

    def point(self, i: int) -> np.ndarray:
        return self._cells.point(int(self._chosen[i]))
