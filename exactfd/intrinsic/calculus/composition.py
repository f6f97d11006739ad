"""The ID of a composition, with the conditions under which Barbe's Theorems 2 to 5 apply."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from exactfd.errors import InputError
from exactfd.intrinsic.calculus.definition import local_id, value_at, weighted_id
from exactfd.intrinsic.calculus.expressions import Point, expression, point_of, substitute, variables_of
from exactfd.intrinsic.calculus.germs import kinks


@dataclass(frozen=True)
class Composition:
    """The ID of f o g found `direct`ly, and the theorem's `terms`, one for each output of g.

    The terms add up to `direct` wherever no expression in `nonzero` is 0. At a point, `failed` lists those
    that are, and an ID that does not exist there is nan.
    """

    theorem: int
    direct: sp.Expr
    terms: tuple[sp.Expr, ...]
    nonzero: tuple[sp.Expr, ...]
    failed: tuple[sp.Expr, ...] = ()

    @property
    def rule(self) -> sp.Expr:
        """The theorem's right-hand side."""
        return sp.Add(*self.terms)

    def __str__(self) -> str:
        lines = [f"ID of the composition: {self.direct}", f"by Theorem {self.theorem}: {self.rule}"]
        for label, conditions in (("provided that", self.nonzero), ("which fails here for", self.failed)):
            if conditions:
                lines.append(f"{label} " + ", ".join(f"{condition} != 0" for condition in conditions))
        return "\n".join(lines)


def compose(
    f: Any, g: Any, at: Any = None, *, outer: Any = None, variables: Any = None, theorem: int | None = None
) -> Composition:
    """Both sides of the rule for f o g, where g is a formula or a list with one for each variable of f.

    `outer` names f's variables in that order, and `variables` names g's. The theorem is the first that fits
    the numbers of variables; Theorem 5 fits all.

    >>> print(compose("max(y1, y2)", ["x", "x"], at=1))
    ID of the composition: 1
    by Theorem 4: 2
    provided that x != 0, -y1 + y2 != 0
    which fails here for -y1 + y2 != 0
    """
    f = expression(f)
    parts = [expression(part) for part in (g if isinstance(g, list | tuple) else [g])]
    ys = variables_of([f], outer)
    if len(ys) != len(parts) or not parts:
        raise InputError(f"f has the variables {list(ys)} but g has {len(parts)} outputs: name f's by outer=")
    point = None if at is None else point_of(parts, at, variables)
    xs = variables_of(parts, variables) if point is None else tuple(point)
    first = 2 + (len(xs) > 1) + 2 * (len(ys) > 1)
    if theorem not in {None, first, 5} | ({3, 4} if first == 2 else set()):
        raise InputError(f"Theorem {theorem} does not fit a g with {len(xs)} inputs and {len(ys)} outputs")
    if shared := (f.free_symbols - set(ys)) & set(xs):
        raise InputError(f"{shared.pop()} is both a constant of f and a variable of g: rename one")
    theorem = theorem or first
    inner = dict(zip(ys, parts, strict=True))
    whole = substitute(f, inner)

    # Each condition is shown as written, in f's variables or g's, since substituting can leave just "0".
    conditions = {whole: whole} | ({} if theorem == 5 else {part: part for part in parts})
    conditions |= {kink: kink for part in parts for kink in kinks(part)}
    for kink in kinks(f):
        composed = substitute(kink, inner)
        conditions[kink if composed.is_zero else composed] = composed
    nonzero = tuple(shown for shown, meant in conditions.items() if meant.is_zero is not False)
    if point is None:
        terms = (_term(f, inner, y, xs, theorem) for y in ys)
        return Composition(theorem, local_id(whole, variables=xs), tuple(terms), nonzero)
    failed = tuple(shown for shown in nonzero if value_at(conditions[shown], point).equals(0))
    terms = (_term_at(f, inner, y, point, theorem) for y in ys)
    return Composition(theorem, _id_or_nan(whole, point), tuple(terms), nonzero, failed)


def _term(f: sp.Expr, inner: Point, y: sp.Symbol, xs: tuple[sp.Symbol, ...], theorem: int) -> sp.Expr:
    if theorem != 5:
        return local_id(inner[y], variables=xs) * local_id(f, variables=[y]).subs(inner, simultaneous=True)
    frozen = {other: sp.Dummy(real=True) for other in inner if other != y}
    path = substitute(f, frozen | {y: inner[y]})
    thaw = {dummy: inner[other] for other, dummy in frozen.items()}
    return (weighted_id(path, variables=xs) / path).subs(thaw)


def _term_at(f: sp.Expr, inner: Point, y: sp.Symbol, point: Point, theorem: int) -> sp.Expr:
    values = {other: value_at(part, point) for other, part in inner.items()}
    if theorem == 5:
        return _id_or_nan(substitute(f, values | {y: inner[y]}), point)
    return _id_or_nan(inner[y], point) * _id_or_nan(substitute(f, values | {y: y}), {y: values[y]})


def _id_or_nan(f: sp.Expr, point: Point) -> sp.Expr:
    try:
        return local_id(f, point)
    except InputError:
        return sp.nan
