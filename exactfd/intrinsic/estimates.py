"""Local intrinsic dimension of data: checks the request, searches once, and applies an estimator."""

import operator
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.core.budget import Budget, Progress
from exactfd.errors import InputError
from exactfd.intrinsic.estimators import CONVENTIONS, METHODS, PAIRED_METHODS, local_estimates, twonn
from exactfd.intrinsic.intervals import Jackknife
from exactfd.intrinsic.metrics import NoEstimate, check_metric, metric_space
from exactfd.intrinsic.neighbourhoods import check_count, neighbourhoods

MAX_K = 10_000
MAX_PAIRED_K = 2_000  # alid and tle take k^2 steps a point


@dataclass(frozen=True, eq=False)
class Estimates:
    """`values[i]` is the estimate at row `rows[i]`. Summaries count a repeated row once.

    `dimension` pools the estimates by their harmonic mean, which no outlier can multiply.
    `interval` holds its sampling error at 95%, and not the estimator's bias.
    `distinct` is the number of different rows in the data, and `repeats` that of the others.
    """

    values: np.ndarray
    rows: np.ndarray
    counted: np.ndarray  # False at a row that repeats an earlier one, or has no estimate
    dimension: float
    interval: tuple[float, float] | None
    undefined: int
    method: str
    k: int
    metric: str
    distinct: int
    repeats: int

    @property
    def points(self) -> int:
        return int(self.counted.sum())

    @property
    def mean(self) -> float:
        return float(self.values[self.counted].mean())

    @property
    def median(self) -> float:
        return float(np.median(self.values[self.counted]))

    @property
    def std(self) -> float:
        return float(self.values[self.counted].std())

    def to_json(self) -> dict[str, Any]:
        summaries = "dimension", "interval", "mean", "median", "std"
        counts = "points", "distinct", "repeats", "undefined"
        return {name: getattr(self, name) for name in (*summaries, "method", "k", "metric", *counts)}

    def __repr__(self) -> str:
        headline = f"intrinsic dimension {self.dimension:.3f}"
        if self.interval is not None:
            headline += f" (95%: {interval_text(self.interval)})"
        settings = [self.method] if self.method == "twonn" else [self.method, f"k = {self.k}"]
        if self.metric != "euclidean":
            settings.append(self.metric)
        headline += f" from {self.points:,} points ({', '.join(settings)})"
        if self.method == "twonn":
            return headline
        return f"{headline}\nlocal estimates: mean {self.mean:.3f}, median {self.median:.3f}"


def interval_text(interval: tuple[float, float] | None) -> str:
    return "-" if interval is None else f"{interval[0]:.3f} to {interval[1]:.3f}"


def lid(X: Any, k: int = 100, method: str = "mle", **options: Any) -> np.ndarray:
    """The local intrinsic dimension at each row of `X`, from its `k` nearest neighbours.

    Repeated rows count once and share an estimate; a warning gives their number. `options` are those of
    `estimate`, which also pools the estimates into one.

    >>> plane = np.random.default_rng(0).random((2000, 2)) @ [[1, 2, 3], [0, 1, -1]]
    >>> round(float(np.median(lid(plane, k=20))))
    2
    """
    found = estimate(X, k, method, interval=False, **options)
    warn_of_repeats(found.repeats)
    return found.values


def warn_of_repeats(repeats: int) -> None:
    if repeats:
        warnings.warn(repeats_note(repeats), stacklevel=3)


def repeats_note(repeats: int) -> str:
    rows = "1 repeated row" if repeats == 1 else f"{repeats:,} repeated rows"
    return f"{rows} left out, so that each point counts once"


def estimate(
    X: Any,
    k: int = 100,
    method: str = "mle",
    *,
    metric: str | None = None,
    queries: Any = None,
    sample: int | None = None,
    seed: int = 0,
    convention: str = "k-1",
    strict: bool = True,
    interval: bool = True,
    progress: Progress | None = None,
) -> Estimates:
    """As `lid`, with the pooled dimension, its interval, and the counts.

    `metric` is "euclidean" (the default), "manhattan", "cosine", or "precomputed" for a matrix of distances.
    With `queries`, estimate at those points, with neighbours from `X`. With `sample`, estimate at only
    that many distinct rows, drawn by `seed`; their neighbours still come from all of `X`. A point whose
    neighbours are all at one distance has no estimate: that is an error, or with `strict=False` a NaN
    that the summaries skip. `interval=False` spares the work for the interval.

    >>> plane = np.random.default_rng(0).random((2000, 2))
    >>> round(estimate(plane, k=10).dimension, 1)
    2.0
    """
    method, k = check_request(method, k, convention, sample, seed, metric)
    space = metric_space(X, queries, metric)
    asked = space.sampled(sample, seed)
    local = np.empty(len(asked))
    jackknife = Jackknife(len(space.reference.data))
    for near in neighbourhoods(space.reference, asked, k, Budget(None, progress), space.metric):
        local[near.positions] = local_estimates(near, method, convention)
        if not interval:
            continue
        if method == "twonn":
            jackknife.add_ratio(near, k)
        else:
            jackknife.add_likelihood(near, ~np.isnan(local[near.positions]))
    if method == "twonn":
        local[:] = twonn(local)

    undefined = asked.rows[np.isnan(local)]
    if len(undefined) == len(asked) or (strict and len(undefined)):
        raise NoEstimate(_equidistant(undefined, method, k))
    dimension = float(1 / np.nanmean(1 / local))

    rows = np.arange(len(space.first)) if sample is None else asked.rows
    values = local[np.searchsorted(asked.rows, space.first[rows])]
    return Estimates(
        values=values,
        rows=rows,
        counted=(space.first[rows] == rows) & ~np.isnan(values),
        dimension=dimension,
        interval=jackknife.interval(dimension, method) if interval else None,
        undefined=len(undefined),
        method=method,
        k=k,
        metric=space.metric,
        distinct=len(space.reference),
        repeats=space.repeats,
    )


def nearest_neighbours(X: Any, k: int = 100, *, metric: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the distances to its `k` exact nearest neighbours, ascending, and their rows.

    The pair is what scikit-dimension takes as `precomputed_knn_arrays`. No row is its own neighbour, nor
    is a repeated row anyone's, so no distance is 0.

    >>> distances, rows = nearest_neighbours([0, 1, 3, 7], k=2)
    >>> distances[2].tolist(), rows[2].tolist()
    ([2.0, 3.0], [1, 0])
    """
    k = check_k(k, 1, MAX_K)
    space = metric_space(X, None, metric)
    check_count(len(space.reference), len(space.first), k)
    distances = np.empty((len(space.first), k))
    rows = np.empty((len(space.first), k), np.int64)
    for near in neighbourhoods(space.reference, space.queries, k, Budget(), space.metric):
        own = space.queries.rows[near.positions]
        distances[own] = near.radii * space.unit
        rows[own] = near.rows
    warn_of_repeats(space.repeats)
    return distances[space.first], rows[space.first]


def check_request(
    method: str,
    k: int,
    convention: str = "k-1",
    sample: int | None = None,
    seed: int = 0,
    metric: str | None = None,
) -> tuple[str, int]:
    """The method's name and the number of neighbours that it will use, or an error that names the fault."""
    name = str(method).strip().lower()
    if name not in METHODS:
        raise InputError(f"method is {method!r:.40}: expected one of {', '.join(METHODS)}")
    if convention not in CONVENTIONS:
        raise InputError(f"convention is {convention!r:.40}: expected one of {', '.join(CONVENTIONS)}")
    if convention != "k-1" and name != "mle":
        raise InputError(f"the convention {convention} belongs to mle, not to {name}")
    if check_metric(metric) in ("manhattan", "precomputed") and name in PAIRED_METHODS:
        raise InputError(
            f"{name} needs Euclidean coordinates: with the {metric} metric use mle, mom or twonn"
        )
    check_whole("seed", seed, 0)
    if sample is not None:
        check_whole("sample", sample, 3 if name == "twonn" else 1)
    if name == "twonn":
        return name, 2
    least = 3 if convention == "k-2" else 2
    limit = MAX_PAIRED_K if name in PAIRED_METHODS else MAX_K
    return name, check_k(k, least, limit)


def check_k(k: Any, least: int, limit: int) -> int:
    k = check_whole("k", k, least)
    if k > limit:
        raise InputError(f"k is {k:,}, too large: the limit for this method is {limit:,}")
    return k


def check_whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r:.40}: expected a whole number, {least} or more")
    return operator.index(value)


def _equidistant(rows: np.ndarray, method: str, k: int) -> str:
    if method == "twonn":
        return "most points have their two nearest neighbours at one distance, as on a grid: use mle"
    others = f" (and of {len(rows) - 1:,} more)" if len(rows) > 1 else ""
    return (
        f"the {k} nearest neighbours of row {rows[0] + 1}{others} are all at one distance, "
        "so the estimate would be infinite; choose a larger k"
    )
