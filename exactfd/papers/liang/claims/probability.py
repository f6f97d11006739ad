"""Breakpoints and samples: Section 3.1, Conjecture 3.2.1, and the bound after Definition 3.3.4."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import combinations, product
from typing import Any

import numpy as np

from exactfd.papers.claim import Claim, Finding
from exactfd.papers.liang.claims import drawings
from exactfd.papers.liang.claims.hypotheses import judged, refuted

_TIMES = (0.3, 1, 3, 10, 30, 100)  # values of n times a gap at which the limit law is compared
_SERIES_ORDER = 10


def cauchy(thorough: bool, scale: int = 1) -> Finding:
    import sympy

    t = sympy.Symbol("t", real=True)
    w = sympy.Symbol("w", positive=True)
    # The density of -b/w at t is the integral of |w| phi(w) phi(tw), which is even in w.
    integrand = w * sympy.exp(-(w**2) * (1 + t**2) / 2) / sympy.pi
    primitive = -integrand / (w * (1 + t**2))
    density = sympy.factor(sympy.limit(primitive, w, sympy.oo) - sympy.limit(primitive, w, 0))
    differences = primitive.diff(w) - integrand, density - scale / (sympy.pi * (t**2 + scale**2))
    holds = not any(map(sympy.cancel, differences))
    return judged(holds, "symbolic", "independent N(0,1) parameters", f"The density of -b/w is {density}.")


def exponential_gaps(count: int) -> list[Fraction]:
    """The means of the gaps between `count` standard exponential points, sorted from small to large.

    The gaps are independent, with rates 1 to count - 1. The least of a set has mean 1 / (sum of its rates),
    and inclusion and exclusion gives the r-th largest.
    """
    rates = range(1, count)
    least = {j: sum(Fraction(1, sum(subset)) for subset in combinations(rates, j)) for j in rates}
    return [
        sum(((-1) ** (j - r) * math.comb(j - 1, r - 1) * least[j] for j in range(r, count)), Fraction(0))
        for r in reversed(rates)
    ]


def _off_power_law(means: Sequence[Fraction]) -> str:
    """Why three means are not a i^b for i = 1, 2, 3, by ball arithmetic; empty if they may be."""
    from flint import arb, fmpq

    def exponent(i: int) -> Any:
        ratio = means[i - 1] / means[0]
        return arb(fmpq(ratio.numerator, ratio.denominator)).log() / arb(i).log()

    second = exponent(2)
    third = exponent(3)
    if second.overlaps(third):
        return ""
    listed = ", ".join(map(str, means[:3]))
    return f"{listed}; the second needs b = {float(second):.4f} and the third b = {float(third):.4f}"


def power_law(thorough: bool, gaps: Callable[[int], list[Fraction]] = exponential_gaps) -> Finding:
    import sympy

    means = gaps(6)  # the least n that asks three means of two constants
    ascending = _off_power_law(means)
    descending = _off_power_law(means[::-1])
    if not (ascending and descending):
        return Finding("holds", "sampled", "n = 6, in at least one order, to working precision")
    t = sympy.Symbol("t", positive=True)
    # The difference of two standard Cauchy points is Cauchy of scale 2.
    distance = sympy.limit(sympy.integrate(4 * t / (sympy.pi * (t**2 + 4)), t), t, sympy.oo)
    return refuted(
        "n = 6, exponential breakpoints, in either order",
        "The conjecture is for any density with a global maximum. For exp(-x), the exact means are:",
        f"  ascending, as defined: {ascending}",
        f"  descending, as fitted: {descending}",
        f"Two Cauchy breakpoints lie at a mean distance of {float(distance)}, and the largest gap is at "
        "least 1/(n - 1) of their distance. So for them descending order fails at every n >= 2.",
    ).drawn(*drawings.exponents({"ascending": means, "descending": means[::-1]}))


def _bessel(u: Any) -> Any:
    import sympy

    return sympy.exp(-u) * sympy.besseli(0, u)


def limit_law(thorough: bool, law: Callable[[Any], Any] = _bessel) -> Finding:
    import sympy

    u = sympy.Symbol("u", positive=True)
    # At a Cauchy point 2 pi f is 2 cos^2 of a uniform angle, whose k-th moment is C(2k, k) / 2^k.
    series = sum((-u / 2) ** k * sympy.binomial(2 * k, k) / sympy.factorial(k) for k in range(_SERIES_ORDER))
    agrees = not (law(u).series(u, 0, _SERIES_ORDER).removeO() - series).expand()

    n = 10_000_000 if thorough else 400_000
    gaps = n * np.diff(np.sort(np.random.default_rng(0).standard_cauchy(n)))
    error = max(abs(float(law(sympy.Float(t / (2 * math.pi)))) - (gaps > t).mean()) for t in _TIMES)
    ranked = np.sort(gaps)[::-1]
    low = int(n**0.5)
    high = n // 30
    slope = math.log(ranked[high] / ranked[low]) / math.log(high / low)
    return Finding(
        "holds" if agrees and error < 3 / math.sqrt(n) and abs(slope + 2) < 0.1 else "refuted",
        "sampled",
        f"one sample of n = {n:,}; the series to order {_SERIES_ORDER}",
        (
            f"Its series {'is' if agrees else 'is not'} that of E exp(-t f(X)), for the Cauchy density f.",
            f"For t from {_TIMES[0]} to {_TIMES[-1]}, the sample is within {error:.4f} of the law.",
            f"From i = {low:,} to {high:,}, the i-th largest gap falls as i^{slope:.3f}.",
        ),
    )


def _first_missed(sample: Sequence[int], regions: int) -> bool:
    return 0 not in sample


def some_missed(sample: Sequence[int], regions: int) -> bool:
    return len(set(sample)) < regions


def _violation(missed: Callable[[Sequence[int], int], bool], most: int) -> str:
    """The first case in which the event is more likely than (1 - e)^m, where e is the least mass."""
    for total in range(2, most + 1):
        for cuts in (cuts for count in (1, 2) for cuts in combinations(range(1, total), count)):
            masses = [Fraction(int(part), total) for part in np.diff([0, *cuts, total])]
            for m in range(1, most + 1):
                samples = product(range(len(masses)), repeat=m)
                chance = sum(math.prod(masses[i] for i in s) for s in samples if missed(s, len(masses)))
                if chance > (bound := (1 - min(masses)) ** m):
                    return f"masses {', '.join(map(str, masses))} and m = {m} give {chance} > {bound}"
    return ""


def missing(thorough: bool, missed: Callable[[Sequence[int], int], bool] = _first_missed) -> Finding:
    most = 7 if thorough else 5
    if violation := _violation(missed, most):
        return refuted("a finite measure", f"It fails: {violation}.")
    return Finding(
        "holds",
        "exhaustive",
        f"one region of 2 or 3; denominators and m <= {most}",
        (f"That some region is missed needs a union bound: {_violation(some_missed, most)}.",),
    )


CLAIMS = [
    Claim("liang-3.1", "With N(0,1) parameters, the breakpoints of (1,n,1) are standard Cauchy", cauchy),
    Claim(
        "liang-3.2.1",
        "Conjecture: for i <= n/2, the expected i-th gap between breakpoints is a i^b",
        power_law,
    ),
    Claim(
        "liang-3.2.1-corrected",
        "For Cauchy breakpoints, P(n gap > t) tends to exp(-t/2pi) I_0(t/2pi), "
        "so the i-th largest gap is near n/i^2",
        limit_law,
    ),
    Claim(
        "liang-3.3.4", "m points miss a region of mass e or more with probability at most (1 - e)^m", missing
    ),
]
