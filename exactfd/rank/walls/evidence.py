"""What proves a lower bound by walls. docs/walls.md has the argument, and docs/certificates.md the rule.

*Freeze* the gates as they are at a point, and feed the network a vector v = (x, t), with every bias
multiplied by t. For weights y on the outputs, J(v, y) is the gradient of y . outputs by the parameters.
The *probe* of an integer c is v(c) = (c, c^2, ..., c^inputs, 1). Everything is modulo the prime.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

NO_OUTPUT = -1


class WallWitness(NamedTuple):
    """Two points and some nodes, all by number. It gives one row for each node j, with b = v(nodes[j]).

    If it names an output, the points are the same, and the row is J(b, that output).

    Otherwise let z be the pre-activation of the first gate that differs between the points, a = v(nodes[0]),
    v = z(a) b - z(b) a, and y = (1, nodes[0], nodes[0]^2, ...). Every gate that differs is 0 at v, and the
    row is J(v, y) at the first point less J(v, y) at the second.
    """

    first: int
    second: int
    output: int
    nodes: np.ndarray


class WallBlock(NamedTuple):
    """On the parameters `columns`, the witnesses' rows form an invertible matrix, whose size is the rank.

    A `plain` block needs no rows. Its columns are all the parameters of some first-layer neurons, on which
    its witnesses have independent jumps. Each adds one neuron's parameters, less one if a gate differs.
    """

    columns: np.ndarray
    witnesses: tuple[WallWitness, ...]
    plain: bool


@dataclass(frozen=True, eq=False)
class WallEvidence:
    """The dimension is at least the sum of the blocks' ranks plus len(rows), which is `lower`.

    Point (i, j, s) is (1 - s) bases[i] + s bases[j]. A block's rows vanish on the columns of later blocks.
    `columns` and `rows` are those of the Schur complement, a row (point, output, c) being J(v(c), output).
    """

    prime: int
    nodes: tuple[int, ...]
    bases: np.ndarray  # an exact array, a row a point
    points: tuple[tuple[int, int, Fraction], ...]
    blocks: tuple[WallBlock, ...]
    columns: tuple[int, ...]
    rows: tuple[tuple[int, int, int], ...]
    lower: int
