"""From a neighbour search to an estimate at each query."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from exactfd.core.budget import Budget
from exactfd.errors import InputError
from exactfd.intrinsic import estimators
from exactfd.intrinsic.cloud import Cloud, blocks
from exactfd.intrinsic.estimators import METHODS, Neighbourhoods

Search = Callable[[Cloud, Cloud, int, Budget], Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]]
"""What `neighbours.nearest` is."""

_SAFE_EXPONENT = 200  # data beyond 2^200, or all under 2^-200, is rescaled so that its squares are floats
_MAX_SLACK = 1e-4  # of the radius: however coarse the input, distances further apart than this differ
_LEAST_SQUARE = 2.0**-1000  # a smaller squared distance has lost digits to underflow


def common_units(data: np.ndarray, queries: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The data and the queries (by default the data) in one dtype, at a size that can be squared."""
    arrays = [data] if queries is None else [data, queries]
    if arrays[-1].shape[1] != data.shape[1]:
        raise InputError(f"the queries have {arrays[-1].shape[1]} columns but the data has {data.shape[1]}")
    arrays = [array.astype(np.result_type(*arrays), copy=False) for array in arrays]
    if arrays[0].dtype == np.float64:
        exponent = np.frexp(max(max(-array.min(), array.max()) for array in arrays))[1]
        if abs(exponent) > _SAFE_EXPONENT:
            arrays = [np.ldexp(array, _SAFE_EXPONENT - exponent) for array in arrays]
    return arrays[0], arrays[-1]


def estimates_at(
    reference: Cloud,
    queries: Cloud,
    k: int,
    method: str,
    convention: str,
    budget: Budget,
    search: Search | None = None,
) -> np.ndarray:
    """An estimate for each query, or NaN where its neighbours are all at one distance."""
    from exactfd.intrinsic.neighbours import nearest

    formula = partial(estimators.mle, convention=convention) if method == "mle" else METHODS[method]
    values, done = np.empty(len(queries)), 0
    for block in (search or nearest)(reference, queries, k + 1, budget):
        for positions, near in _neighbourhoods(reference.data, queries, *block):
            spread = near.radii[:, -1] - near.radii[:, 0] > near.slack
            with np.errstate(divide="ignore", invalid="ignore"):
                values[positions] = np.where(spread | (method == "twonn"), formula(near), np.nan)
            done += len(positions)
            budget.report("estimating", done / len(queries))
    return np.full(len(values), estimators.twonn(values)) if method == "twonn" else values


def _neighbourhoods(
    data: np.ndarray, queries: Cloud, positions: np.ndarray, all_squares: np.ndarray, all_rows: np.ndarray
) -> Iterator[tuple[np.ndarray, Neighbourhoods]]:
    """Of k + 1 nearest points, drop the one that equals the query, or else the last."""
    precision = float(np.finfo(np.float32 if data.dtype == np.float32 else np.float64).eps)
    for part in blocks(len(positions), max(all_rows.shape[1], data.shape[1])):
        at, squares, rows = queries.rows[positions[part]], all_squares[part], all_rows[part]
        points = queries.data[at]
        member = (points == data[rows[:, 0]]).all(axis=1)
        squares, rows = (np.where(member[:, None], a[:, 1:], a[:, :-1]) for a in (squares, rows))
        if squares[:, 0].min() < _LEAST_SQUARE:
            raise InputError(
                f"row {at[squares[:, 0].argmin()] + 1} is so near another, for the size of the data, "
                "that their distance underflows; round the data so that the two count as one"
            )
        radii = np.sqrt(squares)
        size = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64)) + radii[:, -1]
        slack = np.minimum(4 * precision * size, _MAX_SLACK * radii[:, -1])
        yield positions[part], Neighbourhoods(radii, rows, data, points, member, slack)
