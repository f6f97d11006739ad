"""What proves a lower bound by walls, and the rule that checks it.

Notation. Layers and neurons count from 0, and inputs are in inner coordinates. *Freeze* the gates as they
are at a point: each ReLU becomes multiplication by 0 or 1. Feed the frozen network a vector v = (x, t),
with every bias multiplied by t. A neuron's pre-activation z(v) is then linear in v, and so is grad z(v),
its gradient with respect to all parameters. On the neuron's own parameters that gradient is (h(v), t),
with h the previous layer's output and no t if the layer has no biases. On the rest of its layer, and on
all later layers, it is zero. The *probe* of an integer c is v(c) = (c, c^2, ..., c^inputs, 1).
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np


@dataclass(frozen=True)
class Block:
    """Rows grad z of one neuron. A witness is (on, off, js): two points and some nodes, all by number.

    For a hidden neuron, the gates at `on` and `off` differ in this neuron's alone, which is on at `on`.
    And its *gain* is not 0 modulo the prime: the derivative of sum_k nodes[0]^k output_k with respect to
    this neuron's output, with the gates frozen at `on`. For an output neuron `off` equals `on`, and its
    gate, if it has one, is on there.

    A witness gives a row for each j in `js`. With the gates frozen at `on`, a = v(nodes[0]) and
    b = v(nodes[j]), the row is grad z(b) for an output and grad z(z(a) b - z(b) a) for a hidden neuron. On
    the neuron's own parameters, without those at the places `free`, the block's rows form a square matrix
    that is invertible modulo the prime. Its size is the block's rank.

    A block of layer 0 needs no rows. It has one witness, its `js` and `free` are empty, and its
    rank is the neuron's number of parameters, less one if it is hidden.
    """

    layer: int
    neuron: int
    witnesses: tuple[tuple[int, int, tuple[int, ...]], ...]
    free: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class WallEvidence:
    """The dimension is at least the sum of the blocks' ranks plus len(rows), which is `lower`.

    1. `prime` is a prime under 2^28 that divides no denominator of a parameter.
    2. Point (i, j, s) is (1 - s) bases[i] + s bases[j]. Each lies strictly inside the domain and in a
       region: a gate that is 0 there is 0 for every v with the gates frozen. If zeros are excluded, each
       region is smooth. (The first layer is affine, so it need be applied to the bases only.)
    3. The blocks are in strictly increasing order of (layer, neuron), and each holds as `Block` says.
    4. The rest closes the gap, and is often empty. No parameter in `columns` belongs to a block of layer 0.
       Let K have a column for each: the unit vector of that parameter. For each block past layer 0 in
       turn, with G its rows over all parameters, M its square matrix and P the parameters of M's columns,
       subtract M^-1 G K from the rows P of K. Each of `rows` is (point, output, c): that output's gate, if
       any, is on at the point, and the row is its grad z(v(c)) with the gates frozen there. With E those
       rows, E K is square and invertible modulo the prime.

    Proof. Rows of the Jacobian over a region span grad z(v), for each output that is on and every v. Two
    regions that differ only in the gate of u have frozen outputs that differ by g z, with z the
    pre-activation of u and g its gain. So the span holds g grad z(v) + z(v) grad g, and as g is not 0, it
    holds grad z(v) wherever z(v) = 0, as at z(a) b - z(b) a. In layer 0, z is not zero, and these rows fill
    the hyperplane z = 0 of the neuron's own parameters. A block's rows vanish on the parameters of every
    later block, so they form a block triangular matrix R, whose rank is the sum of the blocks' ranks. Step
    4 makes G K = 0 for each block without disturbing the earlier ones, so R K = 0, and E adds at least
    rank(E K) to the rank of R. Reduction modulo a prime never raises a rank. (Take a basis of each
    hyperplane in layer 0 that stays independent modulo the prime: a lattice basis does.)
    """

    prime: int
    nodes: tuple[int, ...]
    bases: np.ndarray  # an exact array, a row a point
    points: tuple[tuple[int, int, Fraction], ...]
    blocks: tuple[Block, ...]
    columns: tuple[int, ...]
    rows: tuple[tuple[int, int, int], ...]
    lower: int
