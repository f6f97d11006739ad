"""The estimators' formulas. With neighbour distances r_1 <= ... <= r_k = w, S is the sum of ln(w / r_i)."""

from collections.abc import Callable

import numpy as np

from exactfd.intrinsic.neighbourhoods import Neighbourhoods

CONVENTIONS = {"k-1": 1, "k": 0, "k-2": 2}
"""The numerator of `mle`: Levina and Bickel's, the true maximum of the likelihood, and the unbiased one."""

_TWONN_KEPT = 0.9  # Facco et al. leave the largest tenth of the ratios out of the fit
_TLE_LEAST = 1e-6  # of w: a Gram matrix still gives a squared distance this small to four digits
# From this many columns the Gram matrix is most of the work. float32 halves it, and moves the estimate by
# about 10^-8 if no two neighbours are within this share of w of equal or of opposite.
_TLE_WIDE = 128
_TLE_APART = 0.15


def _log_sum(radii: np.ndarray) -> np.ndarray:
    return np.log(radii[:, -1:] / radii).sum(axis=1)


def mle(near: Neighbourhoods, convention: str = "k-1") -> np.ndarray:
    """Maximum likelihood: (k - 1) / S, or another of the `CONVENTIONS`."""
    return (near.radii.shape[1] - CONVENTIONS[convention]) / _log_sum(near.radii)


def mom(near: Neighbourhoods) -> np.ndarray:
    """The method of moments: m / (w - m), with m the mean distance."""
    return near.radii.mean(axis=1) / (near.radii[:, -1:] - near.radii).mean(axis=1)


def alid(near: Neighbourhoods) -> np.ndarray:
    """(k + A) / (S + sum of ln((w - r_i) / d_ij)), over the A pairs with 0 < d_ij <= w - r_i.

    Such a point j lies within w of the query, so it is another neighbour or the query itself. (One that
    ties with the k-th neighbour and is not among the k counts as beyond w.)
    """
    from exactfd.intrinsic.pairs import auxiliary_sums

    sums = np.empty((len(near.radii), 2))
    auxiliary_sums(near.data, near.rows, near.radii, near.slack, sums)
    room = near.radii[:, -1:] - near.radii
    is_member = near.own_rows >= 0
    back = is_member[:, None] & (near.radii <= room + near.slack[:, None])
    pairs = sums[:, 0] + back.sum(axis=1)
    logs = sums[:, 1] + (np.log(np.maximum(room / near.radii, 1)) * back).sum(axis=1)
    return (near.radii.shape[1] + pairs) / (_log_sum(near.radii) + logs)


def tle(near: Neighbourhoods) -> np.ndarray:
    """Tight local estimation (Amsaleg et al., 2019): two more measurements from each pair of neighbours."""
    from exactfd.intrinsic.pairs import offsets, tight_sums

    count, k = near.radii.shape
    radius = near.radii[:, -1]
    squares = (near.radii / radius[:, None]) ** 2
    least = np.maximum(near.slack / radius, _TLE_LEAST)
    width = near.data.shape[1]
    sums = np.empty((count, 2))
    coarse = np.empty((k, width), np.float32)
    fine = np.empty((k, width))

    def measure(q: int, spokes: np.ndarray, least: float) -> tuple[int, float]:
        offsets(near.data, near.rows[q], near.queries[q], 1 / radius[q], spokes)
        return tight_sums(np.dot(spokes, spokes.T), squares[q], least)

    for q in range(count):
        if width >= _TLE_WIDE:
            sums[q] = measure(q, coarse, _TLE_APART)
        if width < _TLE_WIDE or sums[q, 0] < k * (k - 1):
            sums[q] = measure(q, fine, least[q])
    return 2 * (k + sums[:, 0]) / (2 * _log_sum(near.radii) + sums[:, 1])


def log_ratios(near: Neighbourhoods) -> np.ndarray:
    """ln(r_2 / r_1), from which `twonn` is fitted; 0 where the two are equal but for rounding."""
    first, second = near.radii.T
    return np.where(second - first > near.slack, np.log(second / first), 0.0)


def twonn(ratios: np.ndarray) -> float:
    """The slope of -ln(1 - F) against ln(r_2 / r_1), through the origin (Facco et al., 2017).

    NaN if most ratios are 1, as on a grid, where the fit means nothing.
    """
    x = np.sort(ratios)[: int(len(ratios) * _TWONN_KEPT)]
    y = -np.log1p(-np.arange(1, len(x) + 1) / len(ratios))
    return float(x @ y / (x @ x)) if 2 * np.count_nonzero(x) > len(x) else np.nan


METHODS: dict[str, Callable[..., np.ndarray]] = {
    "mle": mle,
    "alid": alid,
    "mom": mom,
    "tle": tle,
    "twonn": log_ratios,
}
PAIRED_METHODS = ("alid", "tle")  # these also measure the Euclidean distances between neighbours


def local_estimates(near: Neighbourhoods, method: str, convention: str = "k-1") -> np.ndarray:
    """An estimate for each query, or NaN where its neighbours are all at one distance.

    For twonn they are the `log_ratios`, which are still to be fitted.
    """
    if method == "twonn":
        return log_ratios(near)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = mle(near, convention) if method == "mle" else METHODS[method](near)
    is_spread = near.radii[:, -1] - near.radii[:, 0] > near.slack
    return np.where(is_spread, values, np.nan)
