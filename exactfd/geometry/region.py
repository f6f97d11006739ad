"""Activation regions as users take them: in their own units."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.core.files import PathLike
from exactfd.core.limits import TooLarge
from exactfd.errors import InputError
from exactfd.geometry.affine import affine_map
from exactfd.geometry.blocks import Block
from exactfd.geometry.enumeration import MAX_HELD_BYTES, stream
from exactfd.geometry.export import labels, write_regions
from exactfd.geometry.polyhedron import Polyhedron
from exactfd.geometry.restriction import Restriction
from exactfd.geometry.smoothness import nonsmooth
from exactfd.network import Network

Vector = tuple[Fraction, ...]

MAX_THREADS = 1024  # each holds a few cutters


class Region:
    """An open convex set of inputs on which every gate keeps one sign. Its geometry is exact."""

    def __init__(self, part: Restriction, block: Block, index: int, signs: np.ndarray) -> None:
        self._part = part
        self._block = block
        self._index = index
        self._signs = signs
        self._net = block.net

    @property
    def pattern(self) -> tuple[int, ...]:
        """The sign of each gate, layer after layer: -1, 1, or 0 if it vanishes on the whole region."""
        return tuple(self._signs.tolist())

    @property
    def label(self) -> str:
        """The pattern as text, such as "+-+,0-"."""
        return labels(self._net, self._signs[None])[0]

    @property
    def smooth(self) -> bool:
        """Whether the region is parametrically smooth."""
        return bool(nonsmooth(self._net, self._signs[None])[0] < 0)

    @property
    def point(self) -> Vector:
        """A point in the interior."""
        return tuple(self._part.user_points(self._block.point(self._index)))

    @property
    def affine_map(self) -> tuple[tuple[Vector, ...], Vector]:
        """(A, b), with which the network computes A x + b here."""
        matrix = affine_map(self._part.source, self._signs)
        return _vectors(matrix[:, :-1]), tuple(matrix[:, -1])

    @property
    def vertices(self) -> tuple[Vector, ...]:
        """The region's closure is the convex hull of these, plus the cone of `rays`."""
        return tuple(dict.fromkeys(_vectors(self._part.user_points(self._polyhedron.vertices()))))

    @property
    def rays(self) -> tuple[Vector, ...]:
        """The directions in which it is unbounded. If it holds whole lines, each is here in both senses."""
        return _vectors(self._part.user_directions(self._polyhedron.rays()))

    @property
    def volume(self) -> Fraction | float:
        """A fraction, or infinity."""
        volume = self._polyhedron.volume()
        return volume if isinstance(volume, float) else volume * self._part.unit_volume

    @cached_property
    def _polyhedron(self) -> Polyhedron:
        return self._block.polyhedron(self._index)

    def __repr__(self) -> str:
        return f"<Region {self.label}>"


class Regions(Sequence[Region]):
    """All the regions of `network` in `domain`, in a fixed order."""

    def __init__(self, part: Restriction, blocks: list[Block]) -> None:
        self.network = part.source
        self.domain = part.box
        self._part = part
        self._blocks = blocks
        self._starts = [0, *accumulate(map(len, blocks))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Region]:
        return (region for block in self._blocks for region in _regions_of(self._part, block))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        position = range(len(self))[index]
        k = bisect_right(self._starts, position) - 1
        block, i = self._blocks[k], position - self._starts[k]
        return Region(self._part, block, i, block.patterns(i, i + 1)[0])

    @property
    def patterns(self) -> np.ndarray:
        """An int8 array with a row for each region's pattern."""
        patterns = np.empty((len(self), self.network.gates), np.int8)
        for block, start in zip(self._blocks, self._starts, strict=False):
            patterns[start : start + len(block)] = block.patterns()
        return patterns

    @cached_property
    def nonsmooth(self) -> int:
        """How many regions are not parametrically smooth."""
        return sum(int((block.faults() >= 0).sum()) for block in self._blocks)

    def save(self, path: PathLike) -> None:
        """Write a table of patterns, points, affine maps and volumes, as `exactfd regions --output` does."""
        write_regions(path, self._part, self._blocks, Budget())

    def __repr__(self) -> str:
        return f"<{len(self):,} region{'s' * (len(self) != 1)} in {self.domain}>"


def regions(
    net: Network, box: Any = None, *, budget: float | None = DEFAULT_SECONDS, jobs: int | None = None
) -> Regions:
    """Every activation region that meets the interior of `box`: by default, all of R^n.

    It raises `OutOfBudget` after `budget` seconds. `jobs` is the most threads to use; by default, one a core.

    >>> net = Network([([[1], [-1]], [0, "1/3"]), ([[1, 0.5]], [1])])
    >>> found = regions(net, box=(-1, 1))
    >>> found, found[1].pattern, found[1].volume
    (<3 regions in [-1, 1]>, (1, -1), Fraction(2, 3))
    """
    part = Restriction(net, box)
    blocks = []
    held = 0
    for block in user_blocks(part, Budget(budget), jobs):
        blocks.append(block)
        held += block.nbytes
        if held > MAX_HELD_BYTES:
            raise TooLarge(
                f"the patterns take more than {MAX_HELD_BYTES >> 30} GB: stream them with iter_regions"
            )
    return Regions(part, blocks)


def iter_regions(
    net: Network, box: Any = None, *, budget: float | None = None, jobs: int | None = 1
) -> Iterator[Region]:
    """As `regions`, one at a time, in memory that does not grow with their number.

    >>> next(iter_regions(Network.random((20, 20, 1)))).label
    '--------------------'
    """
    part = Restriction(net, box)
    blocks = user_blocks(part, Budget(budget), jobs)
    return (region for block in blocks for region in _regions_of(part, block))


def user_blocks(part: Restriction, budget: Budget, jobs: int | None) -> Iterator[Block]:
    """`stream`, for arguments as users give them."""
    if jobs is not None and not (isinstance(jobs, int) and 0 < jobs <= MAX_THREADS):
        raise InputError(f"jobs is {jobs!r}: expected a whole number from 1 to {MAX_THREADS:,}")
    return stream(part.net, part.domain, budget, jobs or os.cpu_count() or 1)


def _regions_of(part: Restriction, block: Block) -> Iterator[Region]:
    return (Region(part, block, i, signs) for i, signs in enumerate(block.patterns()))


def _vectors(array: np.ndarray) -> tuple[Vector, ...]:
    return tuple(map(tuple, array.tolist()))
