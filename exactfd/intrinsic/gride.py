"""The intrinsic dimension against the scale, by the generalised ratios method.

Denti, Doimo, Laio and Mira, "The generalized ratios intrinsic dimension estimator" (2022). In d dimensions
the ratio mu = r_2n / r_n of two neighbours' distances has a density proportional to
d (mu^d - 1)^(n - 1) / mu^((2n - 1) d + 1), whatever the density of the points.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from exactfd.core.budget import Budget, Progress
from exactfd.core.files import PathLike
from exactfd.intrinsic.estimates import MAX_K, check_k, check_whole, interval_text
from exactfd.intrinsic.intervals import Jackknife
from exactfd.intrinsic.metrics import NoEstimate, metric_space
from exactfd.intrinsic.neighbourhoods import check_count, neighbourhoods

# As DADApy does, drop a ratio that exceeds the median by this many times what the 95th percentile does.
# Such a ratio comes from two points that nearly coincide.
_OUTLIER = 20


@dataclass(frozen=True)
class ScaleEstimate:
    """The estimate from the k/2-th and k-th neighbours, whose mean distance is `radius`.

    `dimension` is None if the two are mostly at one distance, as on a grid.
    """

    k: int
    radius: float
    dimension: float | None
    interval: tuple[float, float] | None


class Scales(list[ScaleEstimate]):
    """The result of `scales`, from the smallest scale up. `repeats` rows were left out."""

    HEADER = ("k", "radius", "dimension", "95% interval")
    repeats = 0

    def cells(self) -> list[list[str]]:
        """The table under `HEADER`, as a person reads it."""
        rows = []
        for scale in self:
            dimension = "-" if scale.dimension is None else f"{scale.dimension:.3f}"
            rows.append([str(scale.k), f"{scale.radius:.4g}", dimension, interval_text(scale.interval)])
        return rows

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(scale) for scale in self]

    def plot(self, path: PathLike, title: str = "Intrinsic dimension against the scale") -> None:
        from exactfd.plots.intrinsic import draw_scales

        draw_scales(path, [scale for scale in self.to_json() if scale["dimension"] is not None], title)

    def __repr__(self) -> str:
        return "\n".join("{:>5} {:>10} {:>10}  {}".format(*row) for row in (self.HEADER, *self.cells()))


def scales(
    X: Any,
    k: int = 100,
    *,
    metric: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Scales:
    """The dimension from 2, 4, 8, ... neighbours, up to `k` or as far as the data goes.

    Noise raises the estimate at small scales, and curvature changes it at large ones. A plateau between them
    is the dimension of the signal. The options are those of `estimate`.

    >>> rng = np.random.default_rng(0)
    >>> thick_line = rng.random((2000, 2)) * [1, 0.003]
    >>> found = scales(thick_line)
    >>> round(found[0].dimension), round(found[-1].dimension)
    (2, 1)
    """
    k = check_k(k, 2, MAX_K)
    check_whole("seed", seed, 0)
    if sample is not None:
        check_whole("sample", sample, 3)
    space = metric_space(X, None, metric)
    check_count(len(space.reference), len(space.first), 2)
    asked = space.sampled(sample, seed)
    sizes = 2 ** np.arange(min(k, len(space.reference) - 1).bit_length())

    radii = np.empty((len(sizes), len(asked)))
    slack = np.empty(len(asked))
    jackknives = [Jackknife(len(space.first)) for _ in sizes[1:]]
    for near in neighbourhoods(space.reference, asked, int(sizes[-1]), Budget(None, progress), space.metric):
        radii[:, near.positions] = near.radii[:, sizes - 1].T
        slack[near.positions] = near.slack
        for size, jackknife in zip(sizes[1:], jackknives, strict=True):
            jackknife.add_ratio(near, size)

    found = Scales()
    found.repeats = space.repeats
    for size, inner, outer, jackknife in zip(sizes[1:].tolist(), radii, radii[1:], jackknives, strict=False):
        radius = float(inner.mean() + outer.mean()) / 2 * space.unit
        if np.mean(outer - inner > slack) <= 0.5:
            found.append(ScaleEstimate(size, radius, None, None))
            continue
        dimension = _most_likely(_without_outliers(outer / inner), size // 2)
        found.append(ScaleEstimate(size, radius, dimension, jackknife.interval(dimension, "gride")))
    if all(scale.dimension is None for scale in found):
        raise NoEstimate("at every scale, most points have their neighbours at one distance")
    return found


def _without_outliers(ratios: np.ndarray) -> np.ndarray:
    median, high = np.percentile(ratios, [50, 95])
    return ratios[ratios <= median + _OUTLIER * (high - median) + np.spacing(high)]


def _most_likely(ratios: np.ndarray, n: int) -> float:
    """The d at which the slope of the log-likelihood is 0. One point is left uncounted, against the bias."""
    from scipy.optimize import brentq

    logs = np.maximum(np.log(ratios), np.finfo(float).eps)
    count = len(logs)
    total = logs.sum()

    def slope(d: float) -> float:
        shells = (logs / -np.expm1(-d * logs)).sum()
        return (count - 1) / d + (n - 1) * shells - (2 * n - 1) * total

    # Each term of `shells` lies between 0 and ln(mu) + 1 / d, so the slope changes sign between these.
    low = (count - 1) / (2 * n * total)
    high = 2 * count / total
    return float(brentq(slope, low, high))
