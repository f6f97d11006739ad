"""Sections 6.2 and 6.3: the infinite network and its reading as a classifier, by exact integrals."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product

import sympy as sp
from sympy.integrals.rationaltools import ratint

from exactfd.intrinsic.calculus import expression
from exactfd.papers.barbe.claims.identities import identities
from exactfd.papers.claim import Finding

w = sp.Symbol("w", positive=True)


@cache
def _half_line(f: sp.Expr) -> sp.Expr:
    """The integral of a positive rational function over w > 0."""
    primitive = ratint(f, w)
    return sp.limit(primitive, w, sp.oo) - primitive.subs(w, 0)


def existence(thorough: bool, moment: int) -> Finding:
    """Does F_u exist whenever |w|^moment u is integrable?"""
    for u in (1 / (1 + w**2), 1 / (1 + w**2) ** 2):
        output = _half_line(w * u)
        if _half_line(w**moment * u).is_finite and not output.is_finite:
            lines = (
                f"u = {u} is continuous with integral {2 * _half_line(u)}.",
                f"F_u(1), cut off at w, is {ratint(w * u, w)}, which tends to {output}.",
            )
            return Finding("refuted", "counterexample", "ReLU, one input, x = 1", lines)
    # |<x, w>| <= |x| |w| by Lagrange's identity, so a(<x, w>) is at most a multiple of 1 + |w|.
    n = 8 if thorough else 3
    xs, ws = sp.Matrix(sp.symbols(f"x:{n}")), sp.Matrix(sp.symbols(f"w:{n}"))
    squares = sum((xs[i] * ws[j] - xs[j] * ws[i]) ** 2 for i, j in combinations(range(n), 2))
    relu = expression("relu(z)")
    return identities(
        [
            xs.dot(xs) * ws.dot(ws) - xs.dot(ws) ** 2 - squares,
            *(sp.Max(relu.subs("z", z) - abs(z) ** moment, 0) for z in (w, -w)),
        ],
        f"ReLU, n <= {n}: the integrand is at most |x| |w| |u|",
        f"For example u = {u} gives F_u(1) = {output}.",
    )


def split(thorough: bool, sign: int = -1) -> Finding:
    a = sp.Symbol("a")
    plus, minus = sp.symbols("U_plus U_minus", positive=True)
    return identities(
        (
            a * u - (plus * a * (sp.Max(0, u) / plus) + sign * minus * a * (sp.Max(0, -u) / minus))
            for u in (w, 0, -w)
        ),
        "any a and u with U+ > 0 and U- > 0, where F_u converges absolutely",
        "The integrands agree for each sign of u. A part without mass has no mu: omit it.",
    )


@cache
def _hat(centre: int, x: int) -> sp.Expr:
    """F_u(x) with ReLU, for the hat u = max(0, 1 - |w - centre|). No kink is inside either of its sides."""
    total = sp.S.Zero
    for side in (-1, 1):
        if x * (2 * centre + side) > 0:
            primitive = sp.Poly(x * w * (1 - side * (w - centre)), w).integrate()
            total += side * (primitive(centre + side) - primitive(centre))
    return total


def _disjoint_hats(reach: int) -> list[tuple[int, int]]:
    pairs = [(p, q) for p, q in product(range(reach, -reach - 1, -1), repeat=2) if abs(p - q) >= 2]
    return sorted(pairs, key=lambda pair: abs(pair[0]) + abs(pair[1]))


def classifier(thorough: bool, admits: Callable[[int, int], bool] = lambda p, q: True) -> Finding:
    reach = 4
    for p, q in _disjoint_hats(reach):
        if admits(p, q) and (output := _hat(p, p) - _hat(q, p)) < 0:
            lines = (
                f"Let u be a hat of half-width 1 at {p} minus one at {q}, so U+ = U- = 1.",
                f"x = {p} is the mode of mu+, and mu- vanishes near it, but F_u({p}) = {output}.",
                "The report offers this as an intuition: <x, w> grows with |w|, so it is not nearness.",
            )
            return Finding("refuted", "counterexample", "ReLU, one input", lines)
    return Finding("holds", "exhaustive", f"ReLU, two hats with whole centres within {reach} of 0")


def ordered_classifier(thorough: bool, surplus: int = 1) -> Finding:
    """`surplus` is the sign of U+ - U-."""
    mass, extra, mean, lead = sp.symbols("U d E g", nonnegative=True)
    output = sp.expand((mass + surplus * extra) * (mean + lead) - mass * mean)
    reach = 10 if thorough else 4
    for (p, q), x in product(_disjoint_hats(reach), (-1, 1)):
        if x * p > x * q and (value := (4 + 3 * surplus) * _hat(p, x) - 4 * _hat(q, x)) < 0:
            return Finding(
                "refuted", "counterexample", "ReLU", (f"Hats at {p} and {q}: F_u({x}) = {value}.",)
            )
    return Finding(
        "holds" if output.is_nonnegative else "refuted",
        "symbolic",
        "any non-negative increasing a, from the masses and mean activations",
        (f"With U- = U, U+ = U + d, E-[a] = E and E+[a] = E + g, all non-negative, F_u(x) = {output}.",),
    )
