"""The sampling error of an estimate that pools overlapping neighbourhoods, by the infinitesimal jackknife.

A pooled estimate is the reciprocal of a mean of terms z_i, one for each query i. The terms are not
independent, since a point also enters the term of each query whose neighbour it is. So a point's influence is
its own z_j - mean(z), plus its shares a_ij in those other terms, and the variance is the sum of the squared
influences. That counts each a_ij^2 twice, once within z_i, and so they are taken off once.
"""

import math
from statistics import NormalDist

import numpy as np

from exactfd.intrinsic.neighbourhoods import Neighbourhoods

# These estimators scatter more than the terms that stand in for them. The factors were set by simulation on
# tori, cubes, normal data and a mixture; `python -m benchmarks.lid --coverage` measures the result.
_WIDENING = {"alid": 1.35, "twonn": 1.15, "gride": 1.08}
_MANY_DEGREES = 50  # of freedom, from which the first term gives the quantile to one part in a thousand


class Jackknife:
    """Collects blocks of neighbourhoods in a data set of `rows` rows."""

    def __init__(self, rows: int) -> None:
        self._influence = np.zeros(rows)
        self._counted_twice = 0.0
        self._terms: list[np.ndarray] = []
        self._own_rows: list[np.ndarray] = []

    def add_likelihood(self, near: Neighbourhoods, counted: np.ndarray) -> None:
        """The terms of the maximum likelihood estimate: z is the mean of ln(w / r_j) below the k-th."""
        radii = near.radii[counted]
        logs = np.log(radii[:, -1:] / radii[:, :-1])
        terms = logs.mean(axis=1)
        shares = (logs - terms[:, None]) / logs.shape[1]
        self._add(terms, near.own_rows[counted], near.rows[counted, :-1], shares)

    def add_ratio(self, near: Neighbourhoods, k: int) -> None:
        """The terms z = ln(r_k / r_(k/2)). One more point within r_n takes ln(r_n) down by 1 / (n d)."""
        terms = np.log(near.radii[:, k - 1] / near.radii[:, k // 2 - 1])
        reciprocal_dimension = terms.mean() / expected_log_ratio(k)
        shares = np.repeat([1 / k, -1 / k], k // 2) * reciprocal_dimension
        self._add(terms, near.own_rows, near.rows[:, :k], np.broadcast_to(shares, (len(terms), k)))

    def _add(
        self, terms: np.ndarray, own_rows: np.ndarray, neighbours: np.ndarray, shares: np.ndarray
    ) -> None:
        np.add.at(self._influence, neighbours.ravel(), shares.ravel())
        self._counted_twice += float(np.einsum("ij,ij->", shares, shares))
        self._terms.append(terms)
        self._own_rows.append(own_rows)

    def interval(self, dimension: float, method: str) -> tuple[float, float] | None:
        """The 95% interval about `dimension`, or None if there is only one term."""
        terms = np.concatenate(self._terms)
        if len(terms) < 2:
            return None
        own_rows = np.concatenate(self._own_rows)
        deviations = terms - terms.mean()
        is_member = own_rows >= 0
        influence = self._influence.copy()
        np.add.at(influence, own_rows[is_member], deviations[is_member])
        squares = influence @ influence + deviations[~is_member] @ deviations[~is_member]
        squares = max(squares - self._counted_twice, deviations @ deviations)
        relative_error = math.sqrt(squares / len(terms) / (len(terms) - 1)) / terms.mean()
        relative_error *= _WIDENING.get(method, 1)
        factor = math.exp(_student_quantile(len(terms) - 1) * relative_error)
        return dimension / factor, dimension * factor


def _student_quantile(degrees: int) -> float:
    """At 97.5%. From `_MANY_DEGREES` on, Fisher's expansion spares importing scipy, a tenth of a second."""
    if degrees >= _MANY_DEGREES:
        z = NormalDist().inv_cdf(0.975)
        return z + (z**3 + z) / (4 * degrees)
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def expected_log_ratio(k: int) -> float:
    """The mean of d ln(r_k / r_(k/2)) among points of constant density in d dimensions."""
    return sum(1 / n for n in range(k // 2, k))
