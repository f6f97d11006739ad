"""A lower bound for one wide hidden layer, where the outputs' blocks would be too large to eliminate.

Take a neuron whose wall passes through the domain and is no other neuron's. Across it the Jacobian changes
only on that neuron's parameters and outgoing weights, and there by all that is orthogonal to its scaling.
"""

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.network import Network
from exactfd.rank.question import Question
from exactfd.rank.reports import AtLeast, Doing, Route

_WORK_OF_A_WEIGHT = 1500  # operations, in Python's integers


@dataclass(frozen=True)
class DistinctWalls:
    """The evidence, which needs no hints."""


def has_one_hidden_layer(net: Network) -> bool:
    return net.is_relu_chain and len(net.layers) == 2 and not net.output_relu


def by_distinct_walls(question: Question, budget: Budget) -> Route:
    hidden, last = question.net.chain()
    if not hidden.matrix.any(axis=1).all():  # a neuron that is always 0 leaves no smooth region
        return
    budget.spend(_WORK_OF_A_WEIGHT * hidden.products)
    walls = [_primitive(row) for row in hidden.integers[0].tolist()]
    repeats = Counter(walls)
    count = 0
    for wall, is_read in zip(walls, np.any(last.weights != 0, axis=0), strict=True):
        count += bool(is_read) and repeats[wall] == 1 and _passes_through(wall, question.domain)
    yield AtLeast(count * (hidden.block + last.width - 1) + last.width * last.has_bias, DistinctWalls)
    yield Doing("comparing walls")


def _primitive(row: list[int]) -> tuple[int, ...]:
    """The same for all rows that are proportional."""
    divisor = math.gcd(*row)
    if next(entry for entry in row if entry) < 0:
        divisor = -divisor
    return tuple(entry // divisor for entry in row)


def _passes_through(wall: tuple[int, ...], domain: Box) -> bool:
    """Whether the affine form takes both signs on the box."""
    *weights, bias = wall
    for sign in (1, -1):
        farthest: Fraction | int = sign * bias
        for weight, (low, high) in zip(weights, domain.sides, strict=True):
            end = high if sign * weight > 0 else low
            if weight and end is None:
                break
            farthest += sign * weight * (end or 0)
        else:
            if farthest <= 0:
                return False
    return True
