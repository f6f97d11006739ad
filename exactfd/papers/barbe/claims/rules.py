"""Section 5: compositions and common functions. Keywords let a test alter a statement."""

from collections.abc import Callable, Iterator
from itertools import product

import sympy as sp

from exactfd.intrinsic.calculus import compose, expression, weighted_id
from exactfd.papers.barbe.claims.identities import identities
from exactfd.papers.claim import Finding

x = sp.Symbol("x")
# For each theorem, a simple f and g at whose kink the rule fails, at the point (1, ..., 1).
_KINKS = {
    2: ("max(y, 1)", ["2 - x"], [1]),
    3: ("max(y, 1)", ["3 - x1 - x2"], [1, 1]),
    4: ("max(y1, y2)", ["x", "x"], [1]),
    5: ("max(y1, y2)", ["x", "x"], [1]),
}


def composition(thorough: bool, theorem: int, combine: Callable[..., sp.Expr] = sp.Add) -> Finding:
    largest = 5 if thorough else 3
    inputs = largest if theorem in (3, 5) else 1
    outputs = largest if theorem in (4, 5) else 1

    def differences() -> Iterator[sp.Expr]:
        for n, m in product(range(1, inputs + 1), range(1, outputs + 1)):
            xs = sp.symbols(f"x:{n}", real=True)
            ys = sp.symbols(f"y:{m}", real=True)
            found = compose(
                sp.Function("f")(*ys), [sp.Function(f"g{j}")(*xs) for j in range(m)], theorem=theorem
            )
            yield found.direct - combine(*found.terms).doit()

    f, g, point = _KINKS[theorem]
    kink = compose(f, g, point, theorem=theorem)
    sizes = "".join(f", {name} <= {size}" for name, size in (("n", inputs), ("m", outputs)) if size > 1)
    return identities(
        differences(),
        f"any differentiable f and g where the IDs exist{sizes}",
        f"Differentiability is needed: f = {f} and g = {', '.join(g)} at {', '.join(map(str, point))} "
        f"give {kink.direct} by Definition 1 and {kink.rule} by the rule.",
    )


def affine(thorough: bool, multivariate: bool, share_of_bias: int = 0) -> Finding:
    largest = 1
    scope = "all a, b and x"
    if multivariate:
        largest = 16 if thorough else 4
        scope += f", n <= {largest}"
    b = sp.Symbol("b")
    differences = []
    for n in range(1, largest + 1):
        xs = sp.symbols(f"x:{n}", real=True)
        terms = [a * xj for a, xj in zip(sp.symbols(f"a:{n}"), xs, strict=True)]
        f = sum(terms) + b
        differences.append(weighted_id(f, variables=xs) - sum(terms) - share_of_bias * b)
        differences += [weighted_id(f, variables=[xj]) - term for xj, term in zip(xs, terms, strict=True)]
    return identities(
        differences,
        scope,
    )


def sigmoid(thorough: bool, sign: int = -1) -> Finding:
    s = expression("exp(x) / (1 + exp(x))")
    weighted = weighted_id(s)
    peak = sp.nsolve(x * sp.tanh(x / 2) - 1, 1.5)
    return identities(
        [
            s - 1 + s.subs(x, -x),
            s.diff(x) - s * (1 - s),
            weighted - x * s * s.subs(x, sign * x),
            weighted.diff(x) - s.diff(x) * (1 - x * (2 * s - 1)),
        ],
        "all x, with equations 17 and 18",
        f"Its extrema, where x tanh(x/2) = 1, are about +-{weighted.subs(x, peak):.5f} at +-{peak:.5f}.",
    )


def relu(thorough: bool, claimed: str = "relu(x)") -> Finding:
    f = expression("relu(x)")
    p = sp.Symbol("p", positive=True)
    sides = [weighted_id(f).subs(x, z) - expression(claimed).subs(x, z) for z in (p, -p)]
    return identities([*sides, weighted_id(f, at=0) - expression(claimed).subs(x, 0)], "all x, 0 included")
