"""The one exact neighbour search: the answer is that of comparing every float64 distance."""

import math
from collections.abc import Iterator

from exactfd.core.budget import Budget
from exactfd.intrinsic.cloud import Cloud
from exactfd.intrinsic.neighbours import tiles, tree
from exactfd.intrinsic.neighbours.frame import frame_of
from exactfd.intrinsic.neighbours.shortlist import Block

# Measured on normal data, the worst case for a tree: it wins from about 2^(columns + 4) points.
_TREE_MARGIN = 4


def nearest(reference: Cloud, queries: Cloud, keep: int, budget: Budget) -> Iterator[Block]:
    """The `keep` nearest points of `reference` to each query, in blocks that come in any order.

    Of points at one distance, the earlier row is the nearer. A query that is in `reference` finds itself.
    The two matrices have one dtype, and their differences can be squared without overflow.

    >>> import numpy as np
    >>> cloud = Cloud(np.array([[0.0], [1], [3]]), np.arange(3))
    >>> [rows.tolist() for _, _, rows in nearest(cloud, cloud.take([2]), 2, Budget())]
    [[[2, 1]]]
    """
    frame = frame_of(reference, queries)
    narrow = len(frame.columns) + _TREE_MARGIN <= math.log2(len(reference))
    return (tree if narrow else tiles).search(reference, queries, keep, frame, budget)
