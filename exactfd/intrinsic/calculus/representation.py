"""The local ID representation (Theorem 1 of Barbe's report, after Houle)."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from exactfd.errors import InputError
from exactfd.intrinsic.calculus.definition import local_id
from exactfd.intrinsic.calculus.expressions import expression, substitute, variables_of
from exactfd.intrinsic.calculus.germs import kinks

GRID = 32  # intervals on which a change of sign is sought; sympy's solvers can take minutes
MAX_DEGREE = 50  # of a power that is expanded, as in counting a polynomial's roots


@dataclass(frozen=True)
class Representation:
    """F(x) / F(w) = (x / w)^exponent * G, that is, `ratio` = `power` * `correction`.

    `correction` is G as the theorem defines it, with its integral unevaluated: use `.doit()` or `.evalf()`.
    The identity holds if x / w > 0, and from x to w F is continuous and no expression in `nonzero` is 0.
    """

    exponent: sp.Expr
    ratio: sp.Expr
    power: sp.Expr
    correction: sp.Expr
    nonzero: tuple[sp.Expr, ...]

    def __str__(self) -> str:
        return f"{self.ratio} = {self.power} * {self.correction}"


def represent(f: Any, v: Any = 0, x: Any = "x", w: Any = "w", *, variable: Any = None) -> Representation:
    """Theorem 1 for F = f about v. `x` and `w` are numbers or symbols.

    >>> found = represent("r^2 + r^3", v=0, x=1, w=2)
    >>> found.exponent, found.ratio, found.power, found.correction.doit()
    (2, 1/6, 1/4, 2/3)
    """
    f = expression(f)
    x = expression(x)
    w = expression(w)
    symbols = variables_of([f], variable)
    if len(symbols) != 1:
        raise InputError(f"the theorem is for one variable, and {f} has {len(symbols)}: name it by variable=")
    (r,) = symbols
    if x.is_number and w.is_number:
        if not (x / w).is_positive:
            raise InputError(f"x is {x} and w is {w}: the theorem needs x / w > 0")
        _check_interval(f, r, min(x, w), max(x, w))
    exponent = local_id(f, {r: v})
    t = sp.Dummy("t", real=True)
    integral = sp.Integral((exponent - local_id(f, variables=[r]).subs(r, t)) / t, (t, x, w))
    ratio = substitute(f, {r: x}) / substitute(f, {r: w})
    # Beside a zero of F the exponent is enormous, and sympy would expand the power.
    small = not exponent.is_Rational or abs(exponent) <= MAX_DEGREE
    power = sp.Pow(x / w, exponent, evaluate=bool(small))
    return Representation(exponent, ratio, power, sp.exp(integral, evaluate=False), (f, *kinks(f)))


def _check_interval(f: sp.Expr, r: sp.Symbol, low: sp.Expr, high: sp.Expr) -> None:
    """Refuse a zero, a pole or a jump that is a root of a polynomial factor, or shows as a change of sign."""
    steps = [node.args[0] for node in f.atoms(sp.sign, sp.Heaviside)]
    grid = [low + (high - low) * sp.Rational(i, GRID) for i in range(GRID + 1)]
    for part in (*f.as_numer_denom(), *steps):
        for factor in sp.Mul.make_args(part):
            base = factor.base if factor.is_Pow else factor
            if base.free_symbols != {r}:
                continue
            signs = {sp.sign(substitute(base, {r: point})) for point in grid}
            if 0 in signs or {-1, 1} <= signs or _has_root(base, r, low, high):
                raise InputError(f"{f} is 0, undefined or discontinuous between {low} and {high}")


def _has_root(f: sp.Expr, r: sp.Symbol, low: sp.Expr, high: sp.Expr) -> bool:
    small = all(power.exp.is_Integer and 0 < power.exp <= MAX_DEGREE for power in f.atoms(sp.Pow))
    polynomial = f.as_poly(r) if small and low.is_Rational and high.is_Rational else None
    rational = polynomial is not None and (polynomial.domain.is_ZZ or polynomial.domain.is_QQ)
    return bool(rational and f.as_poly(r).count_roots(low, high))
