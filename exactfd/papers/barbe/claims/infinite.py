"""Sections 6.2 and 6.3: the infinite network and its reading as a classifier, by exact integrals."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product

import sympy as sp
from sympy.integrals.rationaltools import ratint

from exactfd.intrinsic.calculus import expression
from exactfd.papers.barbe.claims import drawings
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
            return Finding("refuted", "counterexample", "ReLU, one input, x = 1", lines).drawn(
                drawings.divergence(u, ratint(w * u, w), w)
            )
    # |<x, w>| <= |x| |w| by Lagrange's identity, so a(<x, w>) is at most a multiple of 1 + |w|.
    n = 8 if thorough else 3
    xs = sp.Matrix(sp.symbols(f"x:{n}"))
    ws = sp.Matrix(sp.symbols(f"w:{n}"))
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


def split(thorough: bool, sign: int = -1, with_masses: bool = True) -> Finding:
    """Both sides by exact integrals, for u = (R^2 - w^2)(w - p)(w - q) on [-R, R] and a(z) = relu(z)^k."""
    reach = 4 if thorough else 2
    powers = (0, 1, 2)
    roots = combinations(range(1 - reach, reach), 2)
    differences = []
    for (p, q), power, side in product(roots, powers, (1, -1)):
        u = sp.Poly((reach**2 - w**2) * (w - p) * (w - q), w)
        a = sp.Poly((side * w) ** power, w)  # at x = side, where it is on
        on = sorted((0, side * reach))
        output = _integral(a * u, *on)
        mass_plus, mean_plus = _part(u, a, [(-reach, p), (q, reach)], on)
        mass_minus, mean_minus = _part(-u, a, [(p, q)], on)
        if not with_masses:
            mass_plus = mass_minus = 1
        differences.append(output - (mass_plus * mean_plus + sign * mass_minus * mean_minus))
    if any(differences):
        gap = next(difference for difference in differences if difference)
        return Finding("refuted", "counterexample", "a quartic u", (f"The two sides differ by {gap}.",))
    return Finding(
        "holds",
        "exhaustive",
        f"step, ReLU and its square; x = 1 and -1; quartic u on [-{reach}, {reach}] with whole roots",
        (f"F_u, the masses and the means, integrated apart, agree in {len(differences)} cases.",),
    )


def _integral(f: sp.Poly, low: int, high: int) -> sp.Expr:
    """0 over an empty interval."""
    primitive = f.integrate()
    return primitive(max(low, high)) - primitive(low)


def _part(u: sp.Poly, a: sp.Poly, intervals: list[tuple[int, int]], on: list[int]) -> tuple[sp.Expr, sp.Expr]:
    """The mass of u on the `intervals`, and the mean under that density of a, which is 0 outside `on`."""
    mass = sum(_integral(u, low, high) for low, high in intervals)
    density = u * (1 / mass)
    mean = sum(_integral(a * density, max(low, on[0]), min(high, on[1])) for low, high in intervals)
    return mass, mean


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
            outputs = {x: _hat(p, x) - _hat(q, x) for x in (-1, 0, reach)}
            finding = Finding("refuted", "counterexample", "ReLU, one input", lines)
            return finding.drawn(*drawings.hats(p, q, outputs, output))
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
