"""The dimension over chosen regions or points, whose patterns the caller has already proved."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import UnluckyPrime
from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.rank.question import Question
from exactfd.rank.result import Dimension
from exactfd.rank.span import MAX_ROWS, Span


def span_dimension(
    net: Network,
    gates: np.ndarray,
    points: np.ndarray | None = None,
    budget: Budget | None = None,
    witness: Callable[[int], Any] | None = None,
) -> Dimension:
    """The rank of all rows of the patterns `gates`, or of their rows at `points`, in inner coordinates.

    `witness(i)`, a point of region i, is needed only for the evidence.
    """
    question = Question(net, budget or Budget(DEFAULT_SECONDS), net.domain())
    question.points = None if points is None else net.user_points(points)
    question.bounds.tighten(Span(net, question.bounds, gates, points, witness=witness).route())
    return question.result()


def profile(
    net: Network, gates: np.ndarray, points: np.ndarray | None = None, budget: Budget | None = None
) -> list[int]:
    """The proved rank after each region or point in turn. It raises `OutOfBudget` if the time ends first.

    Each relation ends at a row that is no pivot, so verifying them all proves every rank on the way.
    """
    budget = budget or Budget()
    span = Span(net, Question(net, budget, net.domain()).bounds, gates, points)
    if span.rows.count > MAX_ROWS:
        raise InputError(
            f"a rank after each of {span.rows.count:,} rows is past the limit of {MAX_ROWS:,} rows"
        )
    gains = np.zeros(len(gates), int)
    for p in primes(net.denominator, span.rows.denominator) if len(gates) else ():
        with suppress(UnluckyPrime):
            *_, form = span.rows.eliminate(p, budget)
            for _ in span.rows.relations(form, budget):
                pass
            np.add.at(gains, span.kept[form.pivots // span.rows.each], 1)
            break
    return np.cumsum(gains).tolist()
