"""All the activation regions of a network, as users take them."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.core.files import PathLike
from exactfd.core.limits import TooLarge
from exactfd.errors import InputError
from exactfd.geometry.blocks import Block
from exactfd.geometry.enumeration import MAX_HELD_BYTES, is_past_the_cutter, stream
from exactfd.geometry.export import labels, write_regions
from exactfd.geometry.region import Region
from exactfd.geometry.restriction import Restriction
from exactfd.network import Network

if TYPE_CHECKING:
    import networkx

MAX_THREADS = 1024  # each holds a few cutters
MAX_GRAPH_REGIONS = 1_000_000  # networkx takes some 2 kB for a region and its edges


class Regions(Sequence[Region]):
    """All the regions of `network` in `domain`, in a fixed order."""

    def __init__(self, part: Restriction, blocks: list[Block], seconds: float | None) -> None:
        self.network = part.source
        self.domain = part.box
        self._part = part
        self._blocks = blocks
        self._seconds = seconds
        self._starts = [0, *accumulate(map(len, blocks))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Region]:
        for block in self._blocks:
            yield from _regions_of(self._part, block, self._seconds)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        position = range(len(self))[index]
        number = bisect_right(self._starts, position) - 1
        block = self._blocks[number]
        i = position - self._starts[number]
        return Region(self._part, block, i, block.patterns(i, i + 1)[0], self._seconds)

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

    @cached_property
    def f_vector(self) -> tuple[int, ...]:
        """The number of faces of each dimension, from vertices to regions. Those on the box count too."""
        from exactfd.geometry.faces.subdivision import f_vector

        return f_vector(self._part, Budget(self._seconds))

    def graph(self) -> "networkx.Graph":
        """Node i is region i, with its `label`. An edge is a shared facet, with the `gate` that changes."""
        import networkx

        if len(self) > MAX_GRAPH_REGIONS:
            raise TooLarge(f"a graph of {len(self):,} regions is past the limit of {MAX_GRAPH_REGIONS:,}")
        graph = networkx.Graph()
        names = labels(self.network, self.patterns)
        graph.add_nodes_from((i, {"label": name}) for i, name in enumerate(names))
        budget = Budget(self._seconds)
        if is_past_the_cutter(self._part.net, self._part.domain):
            edges = self._edges_by_facets(names, budget)
        else:
            edges = self._edges(budget)
        graph.add_weighted_edges_from(edges, "gate")
        return graph

    def _edges(self, budget: Budget) -> list[Any]:
        from exactfd.geometry.faces.subdivision import Subdivision

        whole = Subdivision(self._part.net, self._part.domain, budget, depth=1)
        unions = whole.faces.unions
        numbers = np.empty(len(unions), int)
        numbers[unions[whole.regions()]] = np.arange(len(self))  # the cutter takes them in the same order
        walls = whole.walls()
        return np.column_stack([numbers[unions[walls.cells]], walls.gates]).tolist()

    def _edges_by_facets(self, names: list[str], budget: Budget) -> list[Any]:
        numbers = {name: i for i, name in enumerate(names)}
        edges = []
        for i, region in enumerate(self):
            for neighbour, facet in zip(
                region.find_neighbours(budget), region.facet_search.found, strict=False
            ):
                edges.append([i, numbers[neighbour.label], facet.gate])
        return edges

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
    return Regions(part, blocks, budget)


def iter_regions(
    net: Network, box: Any = None, *, budget: float | None = None, jobs: int | None = 1
) -> Iterator[Region]:
    """As `regions`, one at a time, in memory that does not grow with their number.

    >>> next(iter_regions(Network.random((20, 20, 1)))).label
    '--------------------'
    """
    part = Restriction(net, box)
    blocks = user_blocks(part, Budget(budget), jobs)
    return (region for block in blocks for region in _regions_of(part, block, budget))


def user_blocks(part: Restriction, budget: Budget, jobs: int | None) -> Iterator[Block]:
    """`stream`, for arguments as users give them."""
    if jobs is not None and not (isinstance(jobs, int) and 0 < jobs <= MAX_THREADS):
        raise InputError(f"jobs is {jobs!r}: expected a whole number from 1 to {MAX_THREADS:,}")
    return stream(part.net, part.domain, budget, jobs or os.cpu_count() or 1)


def _regions_of(part: Restriction, block: Block, seconds: float | None) -> Iterator[Region]:
    for i, pattern in enumerate(block.patterns()):
        yield Region(part, block, i, pattern, seconds)
