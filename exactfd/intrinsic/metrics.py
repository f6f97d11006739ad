"""The data and the queries, checked and made ready for a search under each metric."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.errors import InputError
from exactfd.formats.data.rows import as_rows
from exactfd.intrinsic.cloud import (
    Cloud,
    Rounding,
    blocks,
    distinct,
    first_occurrences,
    kept_rows,
    rounding_of,
)

METRICS = ("euclidean", "manhattan", "cosine", "precomputed")
_SAFE_EXPONENT = 200  # data beyond 2^200, or all under 2^-200, is rescaled so that its squares are floats
_UNIT_ROUNDING = 2.0**-49  # of a float64 vector divided by its length
# Of the largest distance. Distances taken from a float32 matrix product, as torch.cdist's are, err by this.
_DISTANCE_ERROR = 1e-3


class NoEstimate(InputError):
    """The data has too few distinct points, or neighbours that are all at one distance."""


@dataclass(frozen=True, eq=False)
class MetricSpace:
    """Neighbours come from `reference`, for the `queries`; both hold only distinct points.

    Row i of the queries' matrix is the same point as row `first[i]`. A distance between rows, times `unit`,
    is in the user's units. With precomputed distances, a row holds a point's distances to the data.
    """

    reference: Cloud
    queries: Cloud
    first: np.ndarray
    metric: str
    unit: float = 1.0

    @property
    def repeats(self) -> int:
        return len(self.reference.data) - len(self.reference)

    def sampled(self, sample: int | None, seed: int) -> Cloud:
        """At most `sample` of the queries."""
        if sample is None or sample >= len(self.queries):
            return self.queries
        chosen = np.random.default_rng(seed).choice(len(self.queries), sample, replace=False)
        return self.queries.take(np.sort(chosen))


def check_metric(metric: str | None) -> str | None:
    if metric is None:
        return None
    name = str(metric).strip().lower()
    if name not in METRICS:
        raise InputError(f"metric is {metric!r:.40}: expected one of {', '.join(METRICS)}")
    return name


def metric_space(X: Any, queries: Any = None, metric: str | None = None) -> MetricSpace:
    """With no `metric` it is Euclidean, unless `X` looks like a matrix of distances, which is refused."""
    metric = check_metric(metric)
    data = as_rows(X)
    rounding = rounding_of(X)
    if metric is None and _fault_as_distances(data) is None:
        raise InputError(
            "the data is square and symmetric with a zero diagonal, as a matrix of distances is: "
            "add --metric precomputed, or --metric euclidean if its rows are points"
        )
    matrices = [data]
    if queries is not None:
        matrices.append(as_rows(queries, "the queries"))
        if matrices[1].shape[1] != data.shape[1]:
            raise InputError(
                f"the queries have {matrices[1].shape[1]} columns but the data has {data.shape[1]}"
            )
        rounding = max(rounding, rounding_of(queries))
    if metric == "cosine":
        matrices = [_unit_vectors(matrix) for matrix in matrices]
        rounding = Rounding(max(2 * rounding.share, _UNIT_ROUNDING), rounding.least)
    matrices, unit = _in_common_units(matrices)
    if metric == "precomputed":
        return _space_of_distances(matrices, unit)
    first = first_occurrences(matrices[-1], rounding)
    asked = Cloud(matrices[-1], kept_rows(first), rounding)
    reference = asked if queries is None else distinct(matrices[0], rounding)
    return MetricSpace(reference, asked, first, metric or "euclidean", unit)


def _in_common_units(matrices: list[np.ndarray]) -> tuple[list[np.ndarray], float]:
    """The matrices in one dtype and at a size that can be squared, and the factor that undoes that."""
    dtype = np.result_type(*matrices)
    matrices = [matrix.astype(dtype, copy=False) for matrix in matrices]
    if dtype != np.float64:
        return matrices, 1.0
    largest = max(max(-matrix.min(), matrix.max()) for matrix in matrices)
    exponent = int(np.frexp(largest)[1])
    if abs(exponent) <= _SAFE_EXPONENT:
        return matrices, 1.0
    shift = min(_SAFE_EXPONENT - exponent, sys.float_info.max_exp - 2)  # so that the unit is a float
    return [np.ldexp(matrix, shift) for matrix in matrices], 2.0**-shift


def _unit_vectors(matrix: np.ndarray) -> np.ndarray:
    """Their distance grows as the angle does. 1 - cos grows as its square, which would halve an estimate."""
    vectors = matrix.astype(np.float64)
    largest = np.maximum(vectors.max(axis=1), -vectors.min(axis=1))
    if not largest.all():
        raise NoEstimate(f"row {largest.argmin() + 1} is zero, and so has no direction for the cosine metric")
    vectors /= largest[:, None]  # so that no square overflows
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors


def _fault_as_distances(matrix: np.ndarray) -> str | None:
    """Why this is no matrix of distances between points; None if it is one."""
    count, width = matrix.shape
    if count != width or count < 2:
        return f"it has {count:,} rows and {width:,} columns"
    error = _DISTANCE_ERROR * float(matrix.max())
    if matrix.min() < 0:
        return "it has a negative entry"
    if matrix.diagonal().max() > error:
        return "its diagonal is not zero"
    for part in blocks(count, width):
        if abs(matrix[part].astype(np.float64) - matrix[:, part].T).max() > error:
            return "it is not symmetric"
    return None


def _space_of_distances(matrices: list[np.ndarray], unit: float) -> MetricSpace:
    distances = matrices[0]
    if fault := _fault_as_distances(distances):
        raise InputError(f"the data is no matrix of distances: {fault}")
    zero = distances.diagonal().max()  # what a point's distance from itself may come out as
    first = np.arange(len(distances))
    for part in blocks(len(distances), len(distances)):
        is_same = np.minimum(distances[part], distances[:, part].T) <= zero
        first[part] = is_same.argmax(axis=1)
    while (first != first[first]).any():
        first = first[first]
    reference = Cloud(distances, kept_rows(first))
    if len(matrices) == 1:
        return MetricSpace(reference, reference, first, "precomputed", unit)
    if matrices[1].min() < 0:
        raise InputError("the queries are no distances: one is negative")
    first = first_occurrences(matrices[1])
    return MetricSpace(reference, Cloud(matrices[1], kept_rows(first)), first, "precomputed", unit)
