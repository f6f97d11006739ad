"""The dimension over chosen regions or points, whose patterns the caller has already proved."""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.lifting import UnluckyPrime
from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.rank.policy import MAX_ROWS, Strategy
from exactfd.rank.question import Question
from exactfd.rank.result import Dimension
from exactfd.rank.routes.span import Span


def span_dimension(
    net: Network,
    gates: np.ndarray,
    points: np.ndarray | None = None,
    budget: Budget | None = None,
    witness: Callable[[int], np.ndarray] | None = None,
) -> Dimension:
    """The rank of all rows of the patterns `gates`, or of their rows at `points`, in inner coordinates.

    `witness(i)`, a point of region i, is needed only for the evidence.
    """
    budget = budget or Budget(DEFAULT_SECONDS)
    batch = None if points is None else net.user_points(points)
    strategy = Strategy(Question(net, net.domain(), batch, notes=net.notes), budget)
    span = Span(net.contrasts, budget, gates, points, witness=witness)
    return strategy.follow(strategy.by_span(span)).result()


def profile(
    net: Network, gates: np.ndarray, points: np.ndarray | None = None, budget: Budget | None = None
) -> list[int]:
    """The proved rank after each region or point in turn. It raises `OutOfBudget` if the time ends first.

    Each relation ends at a row that is no pivot, so verifying them all proves every rank on the way.
    """
    budget = budget or Budget()
    span = Span(net.contrasts, budget, gates, points)
    rows = span.rows
    if rows.count > MAX_ROWS:
        raise InputError(f"a rank after each of {rows.count:,} rows is past the limit of {MAX_ROWS:,} rows")
    gains = np.zeros(len(gates), int)
    for p in primes(span.net.denominator, rows.denominator) if len(gates) else ():
        with suppress(UnluckyPrime):
            *_, form = rows.eliminate(p, budget)
            relations = list(chain.from_iterable(rows.lifted_relations(form.kernel(), p, budget)))
            for _ in rows.verifying(relations, budget):
                pass
            np.add.at(gains, span.kept[form.pivots // rows.each], 1)
            break
    return np.cumsum(gains).tolist()
