"""Section 2.2: the definition of ID and the local representation. Keywords let a test alter a statement."""

from itertools import product

import sympy as sp

from exactfd.intrinsic.calculus import local_id, represent
from exactfd.intrinsic.calculus.germs import STEP, start
from exactfd.papers.barbe.claims.identities import identities
from exactfd.papers.claim import Finding

F = sp.Function("F")
r, x, w, m, ratio = sp.symbols("r x w m rho", positive=True)
h, alpha, beta, k = sp.symbols("h alpha beta k", real=True)


def definition(thorough: bool, power: int = 1) -> Finding:
    top = sp.log(F((1 + h) * r)) - sp.log(F(r))
    bottom = sp.log((1 + h) * r) - sp.log(r)
    limit = (top.diff(h) / bottom.diff(h)).subs(h, 0).doit()
    return identities(
        [top.subs(h, 0), bottom.subs(h, 0), limit - r**power * F(r).diff(r) / F(r)],
        "any F that is positive and differentiable at r > 0",
    )


def representation(thorough: bool, sign: int = 1) -> Finding:
    # The sides agree at x = w and have the same logarithmic derivative, whatever the exponent k.
    log_g = sp.Integral(sign * (k - local_id(F(r))) / r, (r, x, w))
    gap = sp.log(F(x)) - sp.log(F(w)) - k * (sp.log(x) - sp.log(w)) - log_g
    jump = 1 + sp.Heaviside(r - 1, 1)
    return identities(
        [gap.diff(x).doit(), gap.subs(x, w).doit()],
        "any F that is non-zero and continuously differentiable from w to x",
        "By continuity this extends to an F that is merely continuous at v. The report's 'except perhaps at "
        "v itself' must be read so:",
        f"F = 1 below 1 and 2 from 1 on has ID(1) = {local_id(jump, at=1)} and G = 1, "
        f"but F(2) / F(1/2) = {jump.subs(r, 2) / jump.subs(r, sp.S.Half)}.",
    )


def correction_at_v(thorough: bool, as_printed: bool = False, shift: int = 0) -> Finding:
    """G is integrated from equation 5. With the exponent ID(v), and no other, ln G is even o(w - v)."""
    family = [r + r**2, r * sp.exp(r), 1 / (1 + r)]
    places = range(1, 6 if thorough else 3)
    differences = []
    for f, place in product(family, places):
        if as_printed:
            log_g = _log_correction(f, 0, place, STEP, shift)
        else:
            log_g = _log_correction(f, place, place + alpha * STEP, place + STEP, shift)
        differences.append(start(log_g))
        if not as_printed:
            differences.append(start(log_g.diff(STEP)))
    printed = sp.exp(start(_log_correction(family[0], 0, 1, STEP)))
    return identities(
        differences,
        f"F = {', '.join(map(str, family))}; v = 1 to {places[-1]}; any fixed (x - v) / (w - v)",
        "G is integrated exactly. Its logarithm tends to 0, and faster than w - v does.",
        f"As printed, F = {family[0]} with x = v = 1 has the limit {printed}.",
    )


def _log_correction(f: sp.Expr, about: int, low: sp.Expr, high: sp.Expr, shift: int = 0) -> sp.Expr:
    """The integral of (ID(about) - ID(r)) / r from `low` to `high`."""
    exponent = local_id(f, {r: about}) + shift
    primitive = sp.integrate(sp.apart(sp.cancel((exponent - local_id(f, variables=[r])) / r), r), r)
    return primitive.subs(r, high) - primitive.subs(r, low)


def correction_at_zero(thorough: bool, shift: int = 0) -> Finding:
    family = [r**m * (1 + r**p) for p in range(1, 9 if thorough else 3)]
    return identities(
        (scaling_limit(f, shift) - 1 for f in family),
        f"F = r^m (1 + r^p), any m > 0, p <= {len(family)}, any fixed x / w",
        "Read with x for r. The printed window 0 < w/c <= r <= c w is empty for w < 0: read c w <= x <= w/c.",
        "That limit also needs ID to tend to ID(0) from the left; equation 3 defines it from the right.",
    )


def scaling_limit(f: sp.Expr, shift: int = 0) -> sp.Expr:
    """The limit of F(rho w) / F(w) / rho^(ID(0) + shift) as w falls to 0."""
    exponent = _limit(local_id(f, variables=[r]).subs(r, STEP)) + shift
    return _limit(f.subs(r, ratio * STEP) / f.subs(r, STEP)) / ratio**exponent


def _limit(f: sp.Expr) -> sp.Expr:
    return start(sp.cancel(f))


def approximation(thorough: bool, shift: int = 0) -> Finding:
    a = r + alpha * h
    b = r + beta * h
    error = sp.log(F(a)) - sp.log(F(b)) - (local_id(F(r)) + shift) * (sp.log(a) - sp.log(b))
    d = sp.Rational(1, 10**6)
    near = represent(r - 1, 1 + 2 * d, 1 + d, 1 + 3 * d)
    return identities(
        [error.subs(h, 0), error.diff(h).subs(h, 0).doit()],
        "to first order, at any fixed c > 0 where F is differentiable and non-zero",
        "How near a and b must be depends on c. Beside a zero of F no fixed nearness is enough:",
        f"F = r - 1 at a, c, b = 1 + d, 1 + 2d, 1 + 3d, with d = 1e-6, gives "
        f"{near.ratio} against {float(near.power):.4f}.",
    )
