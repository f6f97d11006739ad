"""Nearest neighbours in many dimensions: a float32 matrix product filters, float64 differences decide.

For centred points a and b, |a|^2 + |b|^2 - 2 a.b in float32 is within `_error` (|a|^2 + |b|^2) of their
squared distance, so shrinking the two norms by that share gives a lower bound. The first pass lists each
query's smallest bounds and measures those points. It is *settled* if the k-th distance is under every
bound that was turned away. The others (in tight clusters, or with many ties) take a second pass, which
is centred among them and measures every point that its bound does not rule out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.intrinsic.cloud import Cloud, blocks
from exactfd.intrinsic.neighbours import shortlist
from exactfd.intrinsic.neighbours.frame import UNDERFLOW, Frame, squared_distance
from exactfd.intrinsic.neighbours.shortlist import Block, Shortlists, cut

TILE = 1024  # rows; the product of two tiles is 4 MB
SPARE = 4  # candidates past the k-th, so that near ties seldom need the second pass
_TILE_ENTRIES = 1 << 24  # fewer rows to a tile when they are very long
_LIST_ENTRIES = 1 << 23  # candidates kept at once: 200 MB of lists
_KEPT_BYTES = 1 << 26  # of converted tiles
_BAND_BYTES = 1 << 22  # candidates are measured a band of rows at a time, from the cache
_BANDS = 12  # at most: each band costs a pass over the lists
_SECOND_PASS = 256  # queries that share a centre


class Tile(NamedTuple):
    points: np.ndarray
    norms: np.ndarray  # squared, shrunk and halved
    rows: np.ndarray


def _error(width: int) -> float:
    """A dot product errs by width * 2^-24 |a||b| in any order of summing; the rest is a few roundings."""
    return 1.1 * (width + 16) * 2.0**-24


def _tile(cloud: Cloud, frame: Frame) -> Tile:
    """The tile is filled up to whole words of 64 rows, with norms of NaN that pass no test."""
    size = -(-len(cloud) // 64) * 64
    points = np.zeros((size, len(frame.columns)), np.float32)
    norms = np.full(size, np.nan)
    _convert(cloud.data, cloud.rows, frame, points, norms)
    shrunk = norms * (1 - _error(len(frame.columns))) - UNDERFLOW
    return Tile(points, (shrunk / 2).astype(np.float32), cloud.rows.astype(np.int32))


class _Tiles:
    """A cloud, tile by tile. Only the first tiles are kept, so that memory does not grow with the data."""

    def __init__(self, cloud: Cloud, frame: Frame) -> None:
        self.cloud = cloud
        self.frame = frame
        width = len(frame.columns)
        self.parts = list(blocks(len(cloud), width, min(TILE * width, _TILE_ENTRIES)))
        self._kept: dict[int, Tile] = {}

    def __getitem__(self, number: int) -> Tile:
        tile = self._kept.get(number) or _tile(self.cloud.take(self.parts[number]), self.frame)
        if 4 * self.parts[number].stop * len(self.frame.columns) <= _KEPT_BYTES:
            self._kept[number] = tile
        return tile


def search(reference: Cloud, queries: Cloud, keep: int, frame: Frame, budget: Budget) -> Iterator[Block]:
    listed = min(keep + SPARE, len(reference))
    # In a shuffled order the bounds tighten early, however the data is sorted.
    shuffle = np.random.default_rng(0).permutation(len(reference))
    tiles = _Tiles(reference.take(shuffle), frame)
    mirrored = queries is reference and len(queries) * listed <= _LIST_ENTRIES
    unsettled = []
    for part in blocks(len(queries), listed, _LIST_ENTRIES):
        positions = shuffle if mirrored else np.arange(part.start, part.stop)
        asking = tiles if mirrored else _Tiles(queries.take(positions), frame)
        lists = _first_pass(tiles, asking, listed, budget)
        limits = lists.bounds * 2 / frame.unit**2
        if listed == len(reference):  # no point was turned away
            limits[:] = np.inf
        _measure(reference.data, queries.data, asking.cloud.rows, lists, listed)
        for rows in asking.parts:
            squares, labels = shortlist.ranked(lists.values[rows, :listed], lists.labels[rows, :listed], keep)
            settled = squares[:, -1] < limits[rows]
            unsettled.append(positions[rows][~settled])
            if settled.any():
                yield positions[rows][settled], squares[settled], labels[settled]
        del lists
    rest = np.concatenate(unsettled)
    if len(rest):
        rest = rest[np.argsort(queries.take(rest).projection())]  # brings each tight cluster together
    for part in blocks(len(rest), 1, _SECOND_PASS):
        budget.report("separating close neighbours", part.start / len(rest))
        yield rest[part], *_second_pass(tiles, queries.take(rest[part]), keep)


def _first_pass(tiles: _Tiles, asking: _Tiles, listed: int, budget: Budget) -> Shortlists:
    """Each query's smallest lower bounds, halved. Among one cloud, a product serves both of its tiles."""
    lists = shortlist.empty(len(asking.cloud), listed)
    mirrored = asking is tiles
    for i, part in enumerate(asking.parts):
        left = asking[i]
        right = left if mirrored else tiles[0]
        product = left.points @ right.points.T
        if len(right.rows) >= listed:
            lists.bounds[part] = _first_bounds(product, left, right, listed)
        _offer(product, left, right, part.start, -1, lists, listed)
    for i, part in enumerate(asking.parts):
        done = i / len(asking.parts)
        budget.report("finding neighbours", done * (2 - done) if mirrored else done)
        left = asking[i]
        for j in range(i + 1 if mirrored else 1, len(tiles.parts)):
            right = tiles[j]
            mirror = tiles.parts[j].start if mirrored else -1
            _offer(left.points @ right.points.T, left, right, part.start, mirror, lists, listed)
    shortlist.cut_all(lists, listed)
    return lists


def _first_bounds(product: np.ndarray, left: Tile, right: Tile, listed: int) -> np.ndarray:
    """For each query, the value of `_offer`'s that fills its list. numpy selects faster than a list cuts."""
    lower = left.norms[: len(left.rows), None] + right.norms[: len(right.rows)]
    lower -= product[: len(left.rows), : len(right.rows)]
    lower.partition(listed - 1, axis=1)
    return lower[:, listed - 1]


def _second_pass(tiles: _Tiles, queries: Cloud, keep: int) -> tuple[np.ndarray, np.ndarray]:
    centre = queries.data[queries.rows[len(queries) // 2], tiles.frame.columns]
    frame = tiles.frame._replace(centre=centre.astype(np.float64))
    left = _tile(queries, frame)
    lists = shortlist.empty(len(queries), keep)
    for part in tiles.parts:
        right = _tile(tiles.cloud.take(part), frame)
        halves = left.norms[:, None] + right.norms - left.points @ right.points.T
        lower = halves.astype(np.float64) * (2 / frame.unit**2)
        _sift(lower, tiles.cloud.data, right.rows, queries.data, left.rows, lists, keep)
    shortlist.cut_all(lists, keep)
    return shortlist.ranked(lists.values[:, :keep], lists.labels[:, :keep], keep)


@jit(fastmath={"reassoc", "contract"})
def _convert(data: np.ndarray, rows: np.ndarray, frame: Frame, points: np.ndarray, norms: np.ndarray) -> None:
    columns, centre, unit = frame
    for i in range(len(rows)):
        row = data[rows[i]]
        for c in range(len(columns)):
            points[i, c] = (row[columns[c]] - centre[c]) * unit
        norm = 0.0
        for c in range(len(columns)):
            norm += np.float64(points[i, c]) ** 2
        norms[i] = norm


@jit()
def _offer(
    product: np.ndarray, left: Tile, right: Tile, start: int, mirror: int, lists: Shortlists, keep: int
) -> None:
    """Offer the bounds to the lists from `start` on, and those of the transpose from `mirror` on."""
    values, labels, counts, bounds = lists
    left_norms = left.norms
    left_rows = left.rows
    right_norms = right.norms
    right_rows = right.rows
    hits = np.empty(len(right_norms), np.uint64)
    theirs = np.full(len(right_norms), -np.inf, np.float32)
    for j in range(len(right_rows) if mirror >= 0 else 0):
        theirs[j] = bounds[mirror + j]
    for i in range(len(left_rows)):
        own = np.float32(bounds[start + i])
        norm = left_norms[i]
        found = 0
        for word in range(len(right_norms) // 64):
            mask = np.uint64(0)
            for bit in range(64):
                j = 64 * word + bit
                lower = norm + right_norms[j] - product[i, j]
                mask |= np.uint64((lower <= own) | (lower <= theirs[j])) << np.uint64(bit)
            while mask:
                hits[found] = np.uint64(64 * word) + trailing_zeros(mask)
                mask &= mask - np.uint64(1)
                found += 1
        q = np.uint64(start + i)
        count = counts[q]
        for h in range(found):
            hit = hits[h]
            lower = norm + right_norms[hit] - product[i, hit]
            values[q, count] = lower
            labels[q, count] = right_rows[hit]
            count += lower <= own
            if count == 2 * keep:
                own = np.float32(cut(values[q], labels[q], count, keep))
                count = keep
        counts[q] = count
        bounds[q] = own
        for h in range(found if mirror >= 0 else 0):
            hit = hits[h]
            lower = norm + right_norms[hit] - product[i, hit]
            q = np.uint64(mirror) + hit
            count = counts[q]
            values[q, count] = lower
            labels[q, count] = left_rows[i]
            count += lower <= theirs[hit]
            if count == 2 * keep:
                theirs[hit] = bounds[q] = cut(values[q], labels[q], count, keep)
                count = keep
            counts[q] = count


@jit()
def _measure(data: np.ndarray, queries: np.ndarray, rows: np.ndarray, lists: Shortlists, listed: int) -> None:
    """Replace each listed bound by the squared distance."""
    values, labels, _, _ = lists
    band = max(_BAND_BYTES // data.strides[0], len(data) // _BANDS + 1)
    for first in range(0, len(data), band):
        for q in range(len(rows)):
            for n in range(listed):
                if np.uint64(labels[q, n] - first) < np.uint64(band):
                    values[q, n] = squared_distance(queries, rows[q], data, labels[q, n])


@jit()
def _sift(
    lower: np.ndarray,
    data: np.ndarray,
    rows: np.ndarray,
    queries: np.ndarray,
    query_rows: np.ndarray,
    lists: Shortlists,
    keep: int,
) -> None:
    values, labels, counts, bounds = lists
    for j in range(len(rows)):
        for q in range(len(query_rows)):
            if lower[q, j] <= bounds[q]:
                square = squared_distance(queries, query_rows[q], data, rows[j])
                count = counts[q]
                values[q, count] = square
                labels[q, count] = rows[j]
                counts[q] += square <= bounds[q]
                if counts[q] == 2 * keep:
                    bounds[q] = cut(values[q], labels[q], counts[q], keep)
                    counts[q] = keep
