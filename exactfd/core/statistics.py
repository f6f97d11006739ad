"""Confidence intervals, all at 95%."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_TAIL = 0.025


class Estimate(NamedTuple):
    """A mean and the half-width of its interval, which is None for a single value."""

    mean: float
    margin: float | None

    def __str__(self) -> str:
        return self.show()

    def show(self, digits: int = 2) -> str:
        """A margin too small to show is rounded up, so that only an exact one reads as 0."""
        if self.margin is None:
            return f"{self.mean:.{digits}f}"
        margin = max(self.margin, 10**-digits) if self.margin else 0
        return f"{self.mean:.{digits}f} +- {margin:.{digits}f}"


def estimate(values: Sequence[float] | np.ndarray) -> Estimate:
    """By Student's t.

    >>> print(estimate([1, 2, 3]))
    2.00 +- 2.48
    """
    from scipy.special import stdtrit

    count = len(values)
    mean = float(np.mean(values))
    if count < 2:
        return Estimate(mean, None)
    return Estimate(mean, float(stdtrit(count - 1, 1 - _TAIL) * np.std(values, ddof=1) / math.sqrt(count)))


def share_interval(least: int, most: int, count: int) -> tuple[float, float]:
    """Clopper and Pearson's interval, when between `least` and `most` of `count` trials succeeded.

    >>> [round(end, 3) for end in share_interval(40, 40, 120)]
    [0.25, 0.425]
    """
    from scipy.special import betaincinv

    low = betaincinv(least, count - least + 1, _TAIL) if least else 0
    high = betaincinv(most + 1, count - most, 1 - _TAIL) if most < count else 1
    return float(low), float(high)
