"""ID and weighted ID of a formula (Definition 1 and section 5.2 of Barbe's report)."""

from typing import Any

import sympy as sp

from exactfd.errors import InputError
from exactfd.intrinsic.calculus.expressions import Point, expression, point_of, substitute, variables_of
from exactfd.intrinsic.calculus.germs import STEP, germ, start


def weighted_id(f: Any, at: Any = None, variables: Any = None) -> sp.Expr:
    """wID_f(x) = x . grad f(x): a formula, valid where f is differentiable, or the exact value `at` a point.

    At a point it is the derivative of f((1 + t) x) as t falls to 0, as in Definition 1, so kinks are allowed.
    Symbols that are not among the `variables` are constants.

    >>> weighted_id("a*x + b", variables="x"), weighted_id("relu(x - 1)", at=1)
    (a*x, 1)
    """
    f = expression(f)
    if at is not None:
        return _weighted_at(f, point_of([f], at, variables))
    real = {symbol: sp.Dummy(real=True) for symbol in f.free_symbols if not symbol.is_real}
    inputs = [real.get(x, x) for x in variables_of([f], variables)]
    total = sp.Add(*(x * f.xreplace(real).diff(x) for x in inputs))
    return total.xreplace({dummy: symbol for symbol, dummy in real.items()})


def local_id(f: Any, at: Any = None, variables: Any = None) -> sp.Expr:
    """ID_f = wID_f / f, where f is not 0. With one variable, the ID at 0 is the limit from the right.

    >>> local_id("r^m", variables="r"), local_id("1 - exp(-r^2)", at=0), local_id("x*y + 1", at=(1, 2))
    (m, 2, 4/3)
    """
    f = expression(f)
    if at is None:
        if f.is_zero:
            raise InputError("the function is 0, so it has no ID")
        return sp.powsimp(sp.factor_terms(weighted_id(f, variables=variables)) / sp.factor_terms(f))
    point = point_of([f], at, variables)
    if list(point.values()) == [0]:
        branch = germ(substitute(f, dict.fromkeys(point, STEP)))
        if branch.is_zero:
            raise InputError(f"{f} is 0 to the right of 0, so it has no ID there")
        return start(sp.powsimp(STEP * branch.diff(STEP) / branch))
    value = value_at(f, point)
    if value.equals(0):
        raise InputError(f"{f} is 0 at the point, so it has no ID there; it may have a weighted ID")
    return _weighted_at(f, point) / value


def value_at(f: sp.Expr, point: Point) -> sp.Expr:
    """f at the point, which must be finite and real."""
    value = substitute(f, point)
    if value.has(sp.nan, sp.zoo) or value.is_real is False:
        raise InputError(f"{f} has no real value at the point")
    return value


def _weighted_at(f: sp.Expr, point: Point) -> sp.Expr:
    value = value_at(f, point)
    branch = germ(substitute(f, {x: (1 + STEP) * a for x, a in point.items()}))
    if not (start(branch) - value).equals(0):
        raise InputError(f"{f} jumps at the point, so it has no ID there")
    slope = start(branch.diff(STEP))
    if slope.is_real is False or slope.has(sp.oo, -sp.oo):
        raise InputError(f"{f} has no finite real slope at the point, so it has no ID there")
    return slope
