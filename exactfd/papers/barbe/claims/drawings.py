"""The counterexamples to the report's claims, as curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from exactfd.papers.claim import Drawing
from exactfd.plots.curves import Curve, Mark, Panel

_SAMPLES = 41


def _curve(label: str, f: sp.Expr, variable: sp.Symbol, places: np.ndarray, style: str = "C0-") -> Curve:
    return Curve(label, places, [float(sp.S(f).subs(variable, place)) for place in places], style)


def divergence(u: sp.Expr, partial_integral: sp.Expr, w: sp.Symbol) -> Drawing:
    curve = _curve("", partial_integral, w, np.geomspace(0.1, 1e6, _SAMPLES))
    axes = {"xlabel": "R", "ylabel": "the integral up to R", "xscale": "log"}
    caption = rf"With $u = {sp.latex(u)}$, the integral $\int_0^R w \, u(w) \, dw$ grows without bound."
    return Drawing(caption, Panel([curve], axes))


def hats(plus: int, minus: int, outputs: Mapping[int, Any], at_mode: sp.Expr) -> tuple[Drawing, Drawing]:
    """The two hats of u, and F_u through its `outputs`, between which it is linear."""
    weighting = [
        Curve("the positive part", [plus - 1, plus, plus + 1], [0, 1, 0], "C0-"),
        Curve("the negative part", [minus - 1, minus, minus + 1], [0, -1, 0], "C3-"),
    ]
    function = Curve("", list(outputs), list(map(float, outputs.values())))
    mode = Mark(plus, float(at_mode), f"F({plus}) = {at_mode}")
    return (
        Drawing(r"The weighting $u$.", Panel(weighting, {"xlabel": "w", "ylabel": "u(w)"})),
        Drawing(
            r"The output $F_u$ is negative at the mode of $\mu_+$.",
            Panel([function], {"xlabel": "x", "ylabel": "F(x)"}, marks=[mode]),
        ),
    )


def both_sides(left: sp.Expr, right: sp.Expr, e: sp.Symbol) -> Drawing:
    places = np.linspace(0.001, 2, _SAMPLES)
    curves = [
        _curve("the weighted ID of F", left, e, places),
        _curve("the integral", right, e, places, "C3--"),
    ]
    caption = r"The two sides of equation 34, against $\varepsilon$. A step has slope 0 wherever it has one."
    return Drawing(caption, Panel(curves, {"xlabel": "\N{GREEK SMALL LETTER EPSILON}"}))


def homogeneity(target: sp.Expr, x: sp.Symbol) -> Drawing:
    places = np.linspace(-1, 1, _SAMPLES)
    curves = [
        _curve("the target", target, x, places),
        _curve("the model that meets it at both ends", target.subs(x, 1) * abs(x), x, places, "C3--"),
    ]
    caption = r"With the ReLU, each $F_u$ is two rays from the origin, and so misses $1 + x^2$ there."
    return Drawing(caption, Panel(curves, {"xlabel": "x"}))
