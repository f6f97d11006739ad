"""A piecewise formula just to the right of STEP = 0.

sympy's derivative at a kink is the mean of its two sides, which is not what Definition 1 asks for.
"""

from functools import reduce
from typing import Any

import sympy as sp

from exactfd.errors import InputError

STEP = sp.Dummy("t", positive=True)
MAX_ORDER = 8  # of the derivatives tried in telling two branches apart


def germ(f: Any) -> Any:
    """The branch of f that is in force for all small STEP > 0."""
    if not f.has(STEP) or not f.args:
        return f
    if isinstance(f, sp.Piecewise):
        return next((germ(branch) for branch, condition in f.args if germ(condition) == sp.true), sp.nan)
    parts = [germ(argument) for argument in f.args]
    if isinstance(f, sp.Rel):
        return f.func(_sign(parts[0] - parts[1]), 0)
    if isinstance(f, sp.Max | sp.Min):
        wanted = 1 if isinstance(f, sp.Max) else -1
        return reduce(lambda a, b: a if _sign(a - b) == wanted else b, parts)
    if isinstance(f, sp.Abs):
        return _sign(parts[0]) * parts[0]
    if isinstance(f, sp.sign | sp.Heaviside):
        return f.func(_sign(parts[0]), *parts[1:])
    return f.func(*parts)


def start(f: sp.Expr) -> sp.Expr:
    """The limit of a germ as STEP falls to 0."""
    # Substituting is right wherever no part of the formula is singular, and far quicker than a limit.
    if not any(
        part.xreplace({STEP: sp.S.Zero}).has(sp.nan, sp.zoo, sp.oo, -sp.oo)
        for part in f.atoms(sp.Pow, sp.Function)
    ):
        return f.xreplace({STEP: sp.S.Zero})
    try:
        limit = sp.limit(f, STEP, 0, "+")
    except (NotImplementedError, ValueError, sp.PoleError):
        limit = sp.nan
    if limit.has(sp.nan, sp.zoo, sp.Limit, sp.AccumBounds):
        raise InputError("the limit at the point does not exist, or sympy cannot find it")
    return limit


def _sign(f: sp.Expr) -> int:
    for _ in range(MAX_ORDER):
        value = start(f)
        if value.is_extended_positive or value.is_extended_negative:
            return 1 if value.is_extended_positive else -1
        if not value.equals(0):
            break
        if f.is_zero:
            return 0
        f = f.diff(STEP)
    raise InputError("cannot tell which branch of the formula applies beside the point")


def kinks(f: sp.Expr) -> list[sp.Expr]:
    """Expressions such that f is differentiable wherever it is defined and none of them is 0."""
    found = [node.args[0] for node in f.atoms(sp.Abs, sp.sign, sp.Heaviside)]
    found += [node.lhs - node.rhs for node in f.atoms(sp.Rel)]
    found += [node.base for node in f.atoms(sp.Pow) if not node.exp.is_integer]
    for node in f.atoms(sp.Max, sp.Min):
        found += [a - b for i, a in enumerate(node.args) for b in node.args[:i]]
    return sorted({kink for kink in found if not kink.is_number}, key=sp.default_sort_key)
