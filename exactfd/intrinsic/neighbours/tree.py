"""Nearest neighbours in few dimensions: a k-d tree, walked by a leaf's worth of queries at a time.

Boxes are pruned in float64. A leaf is scanned in float32 against a limit widened by the rounding, and
the points that pass are measured in float64.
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

LEAF = 128  # a compile-time constant, so that a leaf is scanned by straight vector code
_SHRINK = 1 - 2.0**-40  # a box's distance is rounded in another order than a point's
_LIST_ENTRIES = 1 << 18  # of the queries in hand


class Tree(NamedTuple):
    """Node i is the box from `low[i]` to `high[i]`; `links[i]` is its two children, or (-1, its leaf).

    Points have an even number of coordinates, and the last is repeated to fill its leaf.
    """

    low: np.ndarray
    high: np.ndarray
    links: np.ndarray
    points: np.ndarray  # leaf by leaf
    framed: np.ndarray  # the same in float32, by leaf, coordinate and point
    order: np.ndarray  # their positions in the cloud


def build(cloud: Cloud, frame: Frame) -> Tree:
    """Halve the points along their widest coordinate until each part fits in a leaf."""
    count = len(cloud)
    width = len(frame.columns)
    leaves = -(-count // LEAF)
    columns = np.zeros((width + width % 2, leaves * LEAF))
    columns[:width, :count] = cloud.data[np.ix_(cloud.rows, frame.columns)].T
    order = np.arange(count)
    low, high = np.empty((2, 2 * leaves - 1, len(columns)))
    links = np.empty((2 * leaves - 1, 2), np.int64)
    spans = [(0, leaves)]
    for node, (first, last) in enumerate(spans):
        part = slice(first * LEAF, min(last * LEAF, count))
        points = columns[:, part]
        low[node] = points.min(axis=1)
        high[node] = points.max(axis=1)
        if last - first == 1:
            links[node] = -1, first
            continue
        middle = (first + last) // 2
        shuffle = np.argpartition(points[np.argmax(high[node] - low[node])], (middle - first) * LEAF)
        columns[:, part] = points.take(shuffle, axis=1)
        order[part] = order[part][shuffle]
        links[node] = len(spans), len(spans) + 1
        spans += [(first, middle), (middle, last)]
    columns[:, count:] = columns[:, count - 1 : count]
    centred = (columns - np.pad(frame.centre, (0, width % 2))[:, None]) * frame.unit
    framed = centred.reshape(len(columns), leaves, LEAF).transpose(1, 0, 2).astype(np.float32, order="C")
    return Tree(low, high, links, np.ascontiguousarray(columns.T), framed, order)


def search(reference: Cloud, queries: Cloud, keep: int, frame: Frame, budget: Budget) -> Iterator[Block]:
    tree = build(reference, frame)
    groups = tree if queries is reference else build(queries, frame)
    names = reference.rows[tree.order].astype(np.int32)
    for part in blocks(len(groups.framed), LEAF * keep, _LIST_ENTRIES):
        lists = shortlist.empty(LEAF * (part.stop - part.start), keep)
        for place, leaf in enumerate(range(part.start, part.stop)):
            own = Shortlists(*(array[place * LEAF : (place + 1) * LEAF] for array in lists))
            points = groups.points[leaf * LEAF : (leaf + 1) * LEAF]
            framed = groups.framed[leaf]
            columns = np.ascontiguousarray(points.T)
            # Rounding moves the query by 2^-24 of its norm, and a point near it by about as much.
            blur = 2.0**-22 * np.linalg.norm(framed.astype(np.float64), axis=0)
            group = _Group(points, columns, framed, blur, columns.min(axis=1), columns.max(axis=1))
            _walk(tree, names, group, frame.unit, own, keep)
        shortlist.cut_all(lists, keep)
        positions = groups.order[part.start * LEAF : part.stop * LEAF]
        found = np.s_[: len(positions), :keep]
        yield positions, *shortlist.ranked(lists.values[found], lists.labels[found], keep)


class _Group(NamedTuple):
    points: np.ndarray
    columns: np.ndarray
    framed: np.ndarray
    blur: np.ndarray
    low: np.ndarray
    high: np.ndarray


@jit(fastmath={"reassoc", "contract", "nsz", "nnan"})
def _walk(tree: Tree, names: np.ndarray, group: _Group, unit: float, lists: Shortlists, keep: int) -> None:
    """Offer each query of `group` the points of every leaf whose box comes within its bound."""
    low, high, links, points, framed, _ = tree
    queries, columns, framed_queries, blur, group_low, group_high = group
    values, labels, counts, bounds = lists
    width = len(columns)
    gaps = np.empty(LEAF)
    squares = np.empty(LEAF, np.float32)
    limits = np.full(LEAF, np.inf, np.float32)
    near = np.empty(LEAF + 1, np.uint64)
    stack = np.zeros(64, np.uint64)  # the tree is balanced
    depth = 1
    reach = np.inf
    while depth:
        depth -= 1
        node = stack[depth]
        gap = 0.0
        for c in range(width):
            gap += max(low[node, c] - group_high[c], group_low[c] - high[node, c], 0.0) ** 2
        if gap * _SHRINK > reach:
            continue
        left = links[node, 0]
        right = links[node, 1]
        if left >= 0:
            lean = 0.0
            for c in range(width):
                centre = (group_low[c] + group_high[c]) / 2
                lean += max(low[left, c] - centre, centre - high[left, c], 0.0) ** 2
                lean -= max(low[right, c] - centre, centre - high[right, c], 0.0) ** 2
            stack[depth], stack[depth + 1] = (left, right) if lean > 0 else (right, left)
            depth += 2
            continue
        leaf = np.uint64(right)
        gaps[:] = 0.0
        for c in range(width):
            start = low[node, c]
            end = high[node, c]
            for q in range(LEAF):
                gaps[q] += (columns[c, q] - min(max(columns[c, q], start), end)) ** 2
        asking = 0
        for q in range(LEAF):
            near[asking] = q
            asking += gaps[q] * _SHRINK <= bounds[q]
        for n in range(asking):
            query = near[n]
            x = framed_queries[0, query]
            y = framed_queries[1, query]
            for j in range(LEAF):
                squares[j] = (framed[leaf, 0, j] - x) ** 2 + (framed[leaf, 1, j] - y) ** 2
            for pair in range(1, width // 2):
                x = framed_queries[2 * pair, query]
                y = framed_queries[2 * pair + 1, query]
                for j in range(LEAF):
                    squares[j] += (framed[leaf, 2 * pair, j] - x) ** 2 + (
                        framed[leaf, 2 * pair + 1, j] - y
                    ) ** 2
            for word in range(LEAF // 64):
                limit = limits[query]
                hits = np.uint64(0)
                for j in range(64):
                    hits |= np.uint64(squares[64 * word + j] <= limit) << np.uint64(j)
                while hits:
                    point = right * LEAF + 64 * word + np.int64(trailing_zeros(hits))
                    hits &= hits - np.uint64(1)
                    if point >= len(names):
                        break
                    square = squared_distance(points, point, queries, query)
                    count = counts[query]
                    values[query, count] = square
                    labels[query, count] = names[point]
                    counts[query] += square <= bounds[query]
                    if counts[query] == 2 * keep:
                        bounds[query] = cut(values[query], labels[query], 2 * keep, keep)
                        counts[query] = keep
                        radius = np.sqrt(bounds[query]) * unit + blur[query]
                        limits[query] = radius**2 * (1 + (width + 8) * 2.0**-23) + UNDERFLOW
        reach = 0.0
        for q in range(LEAF):
            reach = max(reach, bounds[q])
