"""Proofs that no region satisfies a cube, and the rule by which each is checked.

A *cube* is a sorted tuple of literals (gate, on); off means a sign of 0 or -1. A *fact* is a cube that
no region in the domain satisfies. Everything here is in inner coordinates and exact arithmetic.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exactfd.jacobian.patterns import Cube

Reach = dict[int, tuple[Fraction, Fraction]]
"""For a gate, how far its pre-activation can go below 0 and above."""


@dataclass(frozen=True, eq=False)
class Witness:
    """An exact point strictly inside the domain and inside a region, and which gates are on there."""

    point: np.ndarray
    gates: np.ndarray


@dataclass(frozen=True, slots=True)
class Split:
    """Replace the node by two: first one where `gate` may only have `sign`, then one where it may not."""

    gate: int
    sign: int


@dataclass(frozen=True, slots=True)
class Known:
    """Close cube number `cube` by an earlier fact.

    Narrow the node's signs by the cube's literals. `fact` must be a cube of an earlier proof, and each of
    its literals must hold for every sign that is left to its gate.
    """

    cube: int
    fact: Cube


@dataclass(frozen=True, slots=True)
class Farkas:
    """Close cube number `cube` by multipliers: integers for gates 0, 1, ..., with 0 for those left off.

    Write z = W g + b for a layer's pre-activations, g for its inputs and h for its outputs. Then
    y . (W g + b - z) = 0, and m . (max(W, 0) g + max(b, 0) - h) >= 0 if m >= 0 and g >= 0. So `m` must be
    nonnegative, and 0 unless all the sources that the gate reads are gates. The sum over all layers is at
    least 0; the rule shows that it is also negative. Narrow the node's signs by the cube's literals, start
    with c = 0 and constant = 0, and go from the last layer to the first:

    1. A unit without a ReLU takes y = c and m = 0. Gate u has the term
       (c_u - m_u) h_u - y_u z_u, which is |z_u| times a *slope*: c_u - m_u - y_u for the sign 1, and y_u
       for the sign -1. Take the slopes of those of these two signs that u may have. If any is positive,
       u must have a reach (see `Proof`): add the greatest slope times reach to the constant.
       The term is *strict* if u may not have the sign 0 and those slopes are all negative.
    2. Add y . b + m . max(b, 0) to the constant, and put c = W^T y + max(W, 0)^T m.

    At the end c belongs to the inputs. The step holds in either of two cases.

    - Negative: add c_i high_i to the constant where c_i > 0, and c_i low_i where c_i < 0; those ends of the
      domain must be finite. The total is negative; or it is 0, and c is not 0 or some term is strict.
    - Flat: m is 0, all those slopes are 0, and c is not 0. (Then c . x is constant, on no open set.)
    """

    cube: int
    y: tuple[int, ...]
    m: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Halve:
    """Replace the node by two, and propagate bounds in each. The proof's depth must be positive.

    `input` is the number of a coordinate, where t comes last. Its radius must be 2 or more. Both get half of
    it, r; the first has its centre moved by -r, and the second by +r.
    """

    input: int


@dataclass(frozen=True, slots=True)
class Intervals:
    """Narrow the node's signs by exact interval arithmetic, from the whole domain through all layers.

    Each entry adds its value times its source's interval, whose ends may be infinite, and a ReLU raises both
    ends to 0. A gate may have only the signs of the numbers in the interval of its pre-activation.
    """


Step = Split | Known | Farkas | Halve | Intervals


@dataclass(frozen=True, eq=False)
class Proof:
    """Every one of `cubes` is a fact, and so is every cube that contains one of them.

    A *node* holds the set of signs that each gate may have, the cubes that are still open, and for each
    coordinate an integer centre and radius. A stack starts with one node that has all three signs and every
    cube; or, if `depth` is positive, with one for each face, in which bounds are propagated. Each step acts
    on the top node; of several new nodes, the first goes on top. At the start and after each step, for as
    long as it applies to the top node: close each cube that has a literal which no sign left to its gate
    satisfies, and pop the node if no cube is open. The proof holds if the stack becomes empty just when the
    steps run out.

    The *coordinates* (v, t), in units of 2^-30, stand for the input anchor + step v / t. A bounded side has
    its midpoint and half-width. Another has its finite end or else 0, and the sum of the first layer's |b|
    over that of the input's |W|, where a sum of 0 counts as 1. Each v runs over [-1, 1], or the half of that
    which stays in a half-line, and t over [0, 1]. The *faces* are t = 1, and then v = -1 or 1 for each
    infinite end in turn.

    *Propagating bounds* pushes a zonotope through the first `depth` layers. Every number fits an int64, and
    >> and // round down. Each layer has the matrix L = [[W, b], [0, 1]], except that the first has
    [[W diag(steps), b + W anchors], [0, 1]]. Let Q = floor(2^31 L / N), with N the greatest sum of a row of
    |L|. Start with F = [centres, diag(radii)] and e = 0. Then for each layer, with `size` the row sums of |F|
    plus e, and k the number of columns of F, as each is at the time:

        F, e = Q F, |Q| e + sum(size)
        shift = max(0, bit_length(max(size)) - 30)
        F, e = F >> shift, (e >> shift) + k + 1
        high = F[:, 0] + size - |F[:, 0]|;  low = 2 F[:, 0] - high

    Then for each of the layer's gates u, with k as it was above:

    - If low[-1] > 0, u's *reach* is max(high_u, 0) / low[-1] for the sign 1, and max(-low_u, 0) / low[-1]
      for the sign -1.
    - If low_u > 0, u may only have the sign 1.
    - If high_u < 0, u may only have the sign -1. Put F_u = 0 and e_u = 0.
    - Otherwise let s = (high_u << 20) // (high_u - low_u), and
      half = (max(-s low_u, (2^20 - s) high_u) >> 21) + 1. Put F_u = s F_u >> 20, then add half to F[u, 0],
      and put e_u = (s e_u >> 20) + k + 1. When the layer is done, F gets a column for u: half in row u, 0
      elsewhere.

    (Up to one positive factor, the layer's values and the constant 1 stay within e of F (1, u), for some u
    with entries in [-1, 1].)

    `lemmas` are the proofs that `Known` steps cite. They need no checking or storing of their own:
    `in_order` lists them first.
    """

    cubes: tuple[Cube, ...]
    steps: tuple[Step, ...]
    depth: int = 0
    lemmas: tuple["Proof", ...] = ()


def in_order(proofs: Iterable[Proof]) -> list[Proof]:
    """The proofs and all their lemmas, each once and after those that it cites.

    >>> lemma = Proof((((0, True),),), (Farkas(0, (1,)),))
    >>> proof = Proof((((0, True), (1, True)),), (Known(0, lemma.cubes[0]),), lemmas=(lemma,))
    >>> in_order([proof, lemma]) == [lemma, proof]
    True
    """
    listed: dict[Proof, None] = {}
    stack = list(proofs)[::-1]
    while stack:
        missing = [lemma for lemma in stack[-1].lemmas if lemma not in listed]
        if missing:
            stack += missing
        else:
            listed[stack.pop()] = None
    return list(listed)
