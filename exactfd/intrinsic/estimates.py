"""Local intrinsic dimension of data: checks the request, searches once, and applies an estimator."""

import operator
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.core.budget import Budget, Progress
from exactfd.errors import InputError
from exactfd.formats.data.rows import as_rows
from exactfd.intrinsic.cloud import Cloud, distinct, first_occurrences
from exactfd.intrinsic.estimators import CONVENTIONS, METHODS
from exactfd.intrinsic.neighbourhoods import common_units, estimates_at

MAX_K = 10_000
MAX_PAIRED_K = 2_000  # alid and tle take k^2 steps a point


class NoEstimate(InputError):
    """The data has too few distinct points, or neighbours that are all at one distance."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """`values[i]` is the estimate at row `rows[i]`. Summaries count a repeated row once.

    `distinct` is the number of different rows in the data, and `repeats` that of the others.
    """

    values: np.ndarray
    rows: np.ndarray
    counted: np.ndarray  # False at a row that repeats an earlier one, or has no estimate
    undefined: int
    method: str
    k: int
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

    def to_json(self) -> dict[str, Any]:
        summary = {"mean": self.mean, "median": self.median, "std": float(self.values[self.counted].std())}
        names = "points", "method", "k", "distinct", "repeats", "undefined"
        return summary | {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        if self.method == "twonn":
            return f"intrinsic dimension {self.mean:.3f} from {self.points:,} points (twonn)"
        return (
            f"local intrinsic dimension: mean {self.mean:.3f}, median {self.median:.3f} "
            f"over {self.points:,} points ({self.method}, k = {self.k})"
        )


def lid(X: Any, k: int = 100, method: str = "mle", **options: Any) -> np.ndarray:
    """The local intrinsic dimension at each row of `X`, from its `k` nearest neighbours.

    Repeated rows count once and share an estimate; a warning gives their number. `options` are those of
    `estimate`: `queries`, `sample`, `seed` and `convention`.

    >>> plane = np.random.default_rng(0).random((2000, 2)) @ [[1, 2, 3], [0, 1, -1]]
    >>> round(float(lid(plane, k=20).mean()))
    2
    """
    found = estimate(X, k, method, **options)
    warn_of_repeats(found)
    return found.values


def warn_of_repeats(found: Estimates) -> None:
    if found.repeats:
        warnings.warn(repeats_note(found.repeats), stacklevel=3)


def repeats_note(repeats: int) -> str:
    return f"{repeats:,} repeated row{'s' * (repeats != 1)} left out, so that each point counts once"


def estimate(
    X: Any,
    k: int = 100,
    method: str = "mle",
    *,
    queries: Any = None,
    sample: int | None = None,
    seed: int = 0,
    convention: str = "k-1",
    strict: bool = True,
    progress: Progress | None = None,
) -> Estimates:
    """As `lid`, with the counts and summaries.

    With `queries`, estimate at those points, with neighbours from `X`. With `sample`, estimate at only
    that many distinct rows, drawn by `seed`; their neighbours still come from all of `X`. A point whose
    neighbours are all at one distance has no estimate: that is an error, or with `strict=False` a NaN
    that the summaries skip.

    >>> estimate([0, 1, 3, 7, 7], k=3)
    local intrinsic dimension: mean 1.562, median 1.378 over 4 points (mle, k = 3)
    """
    method, k = check_request(method, k, convention, sample, seed)
    data, asked = common_units(as_rows(X), None if queries is None else as_rows(queries, "the queries"))
    first = first_occurrences(asked)
    own = Cloud(asked, np.unique(first))
    reference = own if queries is None else distinct(data)
    check_count(len(reference), len(data), k)
    rows = np.arange(len(asked))
    if sample is not None:
        if sample < len(own):
            own = own.take(np.sort(np.random.default_rng(seed).choice(len(own), sample, replace=False)))
        rows = own.rows
    values = np.empty(len(asked))
    values[own.rows] = estimates_at(reference, own, k, method, convention, Budget(None, progress))
    undefined = own.rows[np.isnan(values[own.rows])]
    if len(undefined) == len(own) or (strict and len(undefined)):
        raise NoEstimate(_equidistant(undefined, method, k))
    values = values[first[rows]]
    counted = (first[rows] == rows) & ~np.isnan(values)
    return Estimates(
        values, rows, counted, len(undefined), method, k, len(reference), len(data) - len(reference)
    )


def check_request(
    method: str, k: int, convention: str = "k-1", sample: int | None = None, seed: int = 0
) -> tuple[str, int]:
    """The method's name and the number of neighbours that it will use, or an error that names the fault."""
    name = str(method).strip().lower()
    if name not in METHODS:
        raise InputError(f"method is {method!r:.40}: expected one of {', '.join(METHODS)}")
    if convention not in CONVENTIONS:
        raise InputError(f"convention is {convention!r:.40}: expected one of {', '.join(CONVENTIONS)}")
    if convention != "k-1" and name != "mle":
        raise InputError(f"the convention {convention} belongs to mle, not to {name}")
    _whole("seed", seed, 0)
    if sample is not None:
        _whole("sample", sample, 3 if name == "twonn" else 1)
    if name == "twonn":
        return name, 2
    k, limit = (
        _whole("k", k, 3 if convention == "k-2" else 2),
        MAX_PAIRED_K if name in ("alid", "tle") else MAX_K,
    )
    if k > limit:
        raise InputError(f"k is {k:,}, too large: the limit for {name} is {limit:,}")
    return name, k


def check_count(points: int, rows: int, k: int) -> None:
    if k >= points:
        held = f"{points:,} distinct row{'s' * (points != 1)}" + f" among its {rows:,}" * (rows > points)
        cure = f"choose k of at most {points - 1:,}" if points > 2 else "an estimate needs at least 3"
        raise NoEstimate(f"k is {k:,}, too large: the data has only {held}; {cure}")


def _whole(name: str, value: Any, least: int) -> int:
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
