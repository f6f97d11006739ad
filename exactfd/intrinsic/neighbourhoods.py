"""From a neighbour search to each query's neighbourhood, which never holds the query itself."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from exactfd.core.budget import Budget
from exactfd.errors import InputError
from exactfd.intrinsic.cloud import Cloud, blocks, same_but_for_rounding
from exactfd.intrinsic.metrics import NoEstimate

Search = Callable[[Cloud, Cloud, int, Budget], Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]]
"""What `neighbours.nearest` is."""

_MAX_SLACK = 1e-4  # of the radius: however coarse the input, distances further apart than this differ
_LEAST_SQUARE = 2.0**-1000  # a smaller squared distance has lost digits to underflow


class Neighbourhoods(NamedTuple):
    """A row for each query: its neighbours' distances in ascending order, and their rows in `data`."""

    positions: np.ndarray  # among all the queries
    radii: np.ndarray
    rows: np.ndarray
    data: np.ndarray
    queries: np.ndarray
    own_rows: np.ndarray  # in `data`, or -1 where the query is no point of it
    slack: np.ndarray  # distances that differ by less may be equal but for the input's rounding


def check_count(points: int, rows: int, k: int) -> None:
    """Refuse a k for which `points` distinct rows, of `rows` in all, are too few."""
    if k < points:
        return
    held = "1 distinct row" if points == 1 else f"{points:,} distinct rows"
    if rows > points:
        held += f" among its {rows:,}"
    cure = f"choose k of at most {points - 1:,}" if points > 2 else "an estimate needs at least 3"
    raise NoEstimate(f"k is {k:,}, too large: the data has only {held}; {cure}")


def neighbourhoods(
    reference: Cloud,
    queries: Cloud,
    k: int,
    budget: Budget,
    metric: str = "euclidean",
    search: Search | None = None,
) -> Iterator[Neighbourhoods]:
    """The `k` nearest neighbours of each query, in blocks that come in any order."""
    check_count(len(reference), len(reference.data), k)
    search = search or _search_for(metric)
    done = 0
    for positions, squares, rows in search(reference, queries, k + 1, budget):
        for part in blocks(len(positions), max(k + 1, reference.data.shape[1])):
            yield _without_query(reference, queries, positions[part], squares[part], rows[part], metric)
            done += part.stop - part.start
            budget.report("estimating", done / len(queries))


def _search_for(metric: str) -> Search:
    if metric in ("euclidean", "cosine"):
        from exactfd.intrinsic.neighbours import nearest

        return nearest
    from exactfd.intrinsic.neighbours.exhaustive import manhattan, precomputed

    return manhattan if metric == "manhattan" else precomputed


def _without_query(
    reference: Cloud,
    queries: Cloud,
    positions: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    metric: str,
) -> Neighbourhoods:
    """Of k + 1 nearest points, drop the one that is the query, or else the last."""
    points = queries.data[queries.rows[positions]]
    if metric == "precomputed":
        is_member = squares[:, 0] == 0
    else:
        is_member = same_but_for_rounding(points, reference.data[rows[:, 0]], reference.rounding)
    own_rows = np.where(is_member, rows[:, 0], -1)
    squares = np.where(is_member[:, None], squares[:, 1:], squares[:, :-1])
    rows = np.where(is_member[:, None], rows[:, 1:], rows[:, :-1])
    if squares[:, 0].min() < _LEAST_SQUARE:
        row = queries.rows[positions[squares[:, 0].argmin()]]
        raise InputError(
            f"row {row + 1} is so near another, for the size of the data, "
            "that their distance underflows; round the data so that the two count as one"
        )
    radii = np.sqrt(squares)
    size = radii[:, -1]
    if metric != "precomputed":
        size = size + np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))
    precision = np.finfo(np.float32 if points.dtype == np.float32 else np.float64).eps
    slack = np.minimum(4 * float(precision) * size, _MAX_SLACK * radii[:, -1])
    return Neighbourhoods(positions, radii, rows, reference.data, points, own_rows, slack)
