"""The probability of each region, and comparisons of it that are certain or are reported as open.

A mass is a rational where we can show that it is, and otherwise a ball (python-flint's `arb`) that is
narrowed until it settles the question or `MAX_BITS` is reached.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq, fmpz

from exactfd.core.budget import Budget
from exactfd.rank.effective.measures import Law
from exactfd.rank.univariate.line import End, exact

MAX_BITS = 1 << 15  # several times the 6,644 bits of the longest number that a user may give
PRECISIONS = (1 << 6, 1 << 9, 1 << 12, MAX_BITS)
_SHOWN_BITS = 36  # a mass is reported to ten digits; no decision rests on that value
_FAR = arb(1000)  # from about 2^20, arb's erfc gives only an upper bound
_ROUGH_BALLS_PER_LOOK = 256  # at the budget, which costs nearly as much as one of them
_HALF = fmpq(1, 2)


@dataclass(unsafe_hash=True, slots=True)
class Rational:
    value: fmpq

    def ball(self) -> arb:
        return arb(self.value)


@dataclass(unsafe_hash=True, slots=True)
class Angle:
    """A Cauchy mass: the angle, over pi, that the interval subtends at the point i.

    By Niven's theorem it is rational only if the cotangent is 0, 1 or -1.
    """

    cotangent: fmpq

    def ball(self) -> arb:
        return arb.atan2(arb(1), arb(self.cotangent)) / arb.pi()


@dataclass(unsafe_hash=True, slots=True)
class Bell:
    """A normal mass, mirrored if need be so that low + high >= 0, which keeps it accurate in the tail."""

    low: fmpq
    high: End

    def ball(self) -> arb:
        bits = ctx.prec
        tail = _tail(self.low.p, self.low.q, bits)
        return tail if self.high is None else tail - _tail(self.high.p, self.high.q, bits)


@lru_cache(maxsize=4)  # neighbours share an end
def _tail(p: fmpz, q: fmpz, _bits: int) -> arb:
    """The standard normal's mass above p / q."""
    x = arb(p) / q * _root_half(_bits)
    if x > _FAR:
        return (-x * x).exp() * (x * x).hypgeom_u(_HALF, _HALF) / (2 * arb.const_sqrt_pi())
    return x.erfc() / 2


@cache
def _root_half(_bits: int) -> arb:
    return arb(2).rsqrt()


Mass = Rational | Angle | Bell


def interval_mass(kind: str, low: End, high: End) -> Mass:
    """Under the standard law of that kind. Equal results are equal masses.

    >>> interval_mass("cauchy", fmpq(0), fmpq(1))
    Rational(value=1/4)
    """
    if kind == "uniform":
        start = fmpq(0) if low is None else max(low, 0)
        stop = fmpq(1) if high is None else min(high, 1)
        return Rational(fmpq(max(stop - start, 0)))
    if low is None and high is None:
        return Rational(fmpq(1))
    if low is None or (high is not None and low + high < 0):
        mirrored_low = None if low is None else -low
        low = -high
        high = mirrored_low
    if kind == "normal":
        return Rational(_HALF) if high is None and not low else Bell(low, high)
    cotangent = low if high is None else (1 + low * high) / (high - low)
    return Rational((2 - cotangent) / 4) if cotangent in (-1, 0, 1) else Angle(cotangent)


@dataclass(frozen=True)
class Level:
    """Regions of one mass, `rounded` to ten digits. `text` is exact for a rational, and never underflows.

    Masses that `MAX_BITS` cannot tell apart share a level, which is then not `certain`.
    """

    regions: list[int]
    rounded: float
    text: str
    certain: bool = True


class Counts:
    """The masses of an empirical measure."""

    def __init__(self, counts: np.ndarray, total: int) -> None:
        self.counts = counts
        self.total = total
        self.floats = counts / total

    def at_least(self, epsilon: Fraction) -> tuple[list[int], list[int]]:
        """The regions whose mass is at least epsilon, and those for which that stays open."""
        least = math.ceil(epsilon * self.total)
        return np.flatnonzero(self.counts >= least).tolist(), []

    def levels(self) -> Iterator[Level]:
        """The regions of positive mass, from the heaviest down."""
        groups = defaultdict(list)
        for region, count in enumerate(self.counts.tolist()):
            groups[count].append(region)
        for count in sorted(groups.keys() - {0}, reverse=True):
            yield Level(groups[count], count / self.total, str(Fraction(count, self.total)))


class IntervalMasses:
    """The masses of consecutive intervals under a law, with the methods of `Counts`."""

    def __init__(self, law: Law, ends: Sequence[End], budget: Budget) -> None:
        location = exact(law.location)
        scale = exact(law.scale)
        standard = [None if end is None else (end - location) / scale for end in ends]
        self._budget = budget
        intervals = list(pairwise(standard))
        if scale < 0:
            intervals = [(high, low) for low, high in intervals]
        self._masses = [interval_mass(law.kind, low, high) for low, high in intervals]
        self._balls = self._narrow()
        self.floats = np.array([max(0.0, float(ball)) for ball in self._balls])

    def _narrow(self) -> list[arb]:
        """A ball for each mass, narrow enough to show."""
        balls: list[Any] = [None] * len(self._masses)
        wide: Sequence[int] = range(len(balls))
        for bits in PRECISIONS:
            with ctx.workprec(bits):
                for region in wide:
                    if bits > PRECISIONS[0] or not region % _ROUGH_BALLS_PER_LOOK:
                        self._budget.check()
                    balls[region] = self._masses[region].ball()
            wide = [region for region in wide if balls[region].rel_accuracy_bits() < _SHOWN_BITS]
            if not wide:
                break
        return balls

    def at_least(self, epsilon: Fraction) -> tuple[list[int], list[int]]:
        threshold = exact(epsilon)
        sure = []
        still_open = []
        with ctx.workprec(PRECISIONS[0]):
            rough = arb(threshold)
        for region, ball in enumerate(self._balls):
            if not ball < rough:
                verdict = ball > rough or self._decide(self._masses[region], threshold)
                if verdict:
                    sure.append(region)
                elif verdict is None:
                    still_open.append(region)
        return sure, still_open

    def _decide(self, mass: Mass, threshold: fmpq) -> bool | None:
        if isinstance(mass, Rational):
            return bool(mass.value >= threshold)
        # A far tail can be too small for any precision, but it is not 0.
        if isinstance(mass, Bell) and threshold >= (_HALF if mass.low >= 0 else 1):
            return False
        for bits in PRECISIONS[1:]:
            self._budget.check()
            with ctx.workprec(bits):
                excess = mass.ball() - threshold
            if excess > 0 or excess < 0:
                return bool(excess > 0)
        return None

    def levels(self) -> Iterator[Level]:
        groups: dict[Mass, list[int]] = defaultdict(list)
        for region, mass in enumerate(self._masses):
            groups[mass].append(region)
        groups.pop(Rational(fmpq(0)), None)
        for tied in self._order([(self._balls[regions[0]], mass) for mass, regions in groups.items()], 1):
            regions = [region for mass in tied for region in groups[mass]]
            rational = isinstance(tied[0], Rational) and tied[0].value
            text = str(rational) if rational else self._balls[regions[0]].str(10, radius=False)
            yield Level(regions, float(self.floats[regions[0]]), text, len(tied) == 1)

    def _order(self, balls: list[tuple[arb, Mass]], attempt: int) -> Iterator[list[Mass]]:
        """From the heaviest down. Balls that overlap are narrowed, and in the end come as one list."""
        with ctx.workprec(PRECISIONS[attempt - 1]):
            spans = [(ball.upper(), ball.lower(), mass) for ball, mass in balls]
        clusters: list[list[Mass]] = []
        floor = arb.pos_inf()
        for upper, lower, mass in sorted(spans, key=lambda span: span[0], reverse=True):
            if upper < floor:
                clusters.append([])
            clusters[-1].append(mass)
            floor = min(floor, lower)
        for cluster in clusters:
            self._budget.check()
            if len(cluster) == 1 or attempt == len(PRECISIONS):
                yield cluster
            else:
                with ctx.workprec(PRECISIONS[attempt]):
                    narrower = [(mass.ball(), mass) for mass in cluster]
                yield from self._order(narrower, attempt + 1)
