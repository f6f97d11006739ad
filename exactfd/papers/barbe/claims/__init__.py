"""The mathematical statements of Barbe's report."""

from importlib import import_module
from typing import Any

from exactfd.papers.barbe.claims.wording import WORDINGS
from exactfd.papers.claim import Claim, Finding, worded


def _lazy(name: str, **settings: Any) -> Any:
    """A function of this package, imported when it is called, since it needs sympy."""
    module, function = name.split(".")

    def call(argument: Any) -> Finding:
        return getattr(import_module(f"{__name__}.{module}"), function)(argument, **settings)

    return call


_COMPOSITIONS = {
    2: "ID of f o g = ID_g(x) ID_f(g(x)), for R -> R -> R",
    3: "ID of f o g = ID_g(x) ID_f(g(x)), for R^n -> R -> R",
    4: "ID of f o g is the sum of ID_gj(x) ID_jf(gj(x)), for R -> R^m -> R",
    5: "ID of f o g is the sum of the IDs of jf o gj, for R^n -> R^m -> R",
}

_CLAIMS = [
    Claim(
        "barbe-def-1",
        "the limit that defines ID equals r F'(r) / F(r)",
        _lazy("local.definition"),
        _lazy("networks.definition"),
        any_network=True,
    ),
    Claim("barbe-1", "F(x) / F(w) = (x / w)^ID(v) G, for F continuous at v", _lazy("local.representation")),
    Claim("barbe-eq-6", "G tends to 1 as x and w tend to v other than 0", _lazy("local.correction_at_v")),
    Claim("barbe-eq-7", "G tends to 1 as w tends to 0 with x / w bounded", _lazy("local.correction_at_zero")),
    Claim(
        "barbe-eq-8", "F(a) / F(b) is near (a / b)^ID(c) as a and b tend to c", _lazy("local.approximation")
    ),
    *(
        Claim(
            f"barbe-{theorem}",
            statement,
            _lazy("rules.composition", theorem=theorem),
            _lazy("networks.composition", theorem=theorem),
        )
        for theorem, statement in _COMPOSITIONS.items()
    ),
    Claim(
        "barbe-6",
        "the weighted ID of a x + b is a x",
        _lazy("rules.affine", multivariate=False),
        _lazy("networks.affine", multivariate=False),
    ),
    Claim(
        "barbe-7",
        "the weighted ID of <a, x> + b is <a, x>, and a_j x_j in input j",
        _lazy("rules.affine", multivariate=True),
        _lazy("networks.affine", multivariate=True),
    ),
    Claim("barbe-8", "the weighted ID of the sigmoid is x sigma(x) sigma(-x)", _lazy("rules.sigmoid")),
    Claim("barbe-9", "the weighted ID of the ReLU is the ReLU", _lazy("rules.relu")),
    Claim(
        "barbe-eq-23", "F_u exists for each continuous integrable u", _lazy("infinite.existence", moment=0)
    ),
    Claim(
        "barbe-eq-23-corrected",
        "F_u exists if u also has a finite first moment and a grows at most linearly",
        _lazy("infinite.existence", moment=1),
    ),
    Claim("barbe-eq-29", "F_u = U+ E+[a] - U- E-[a]", _lazy("infinite.split")),
    Claim(
        "barbe-6.3",
        "intuitively, an input where mu+ is dense tends to give a high output",
        _lazy("infinite.classifier"),
    ),
    Claim(
        "barbe-6.3-corrected",
        "F_u(x) >= 0 if U+ >= U- and <x, w> is at least as large throughout mu+ as anywhere in mu-",
        _lazy("infinite.ordered_classifier"),
    ),
    Claim(
        "barbe-eq-30", "integrating over u gives a model with two hidden layers", _lazy("extensions.deeper")
    ),
    Claim(
        "barbe-eq-34",
        "weighted ID passes under the integral, whatever the activation",
        _lazy("extensions.interchange", power=0),
    ),
    Claim(
        "barbe-eq-34-corrected",
        "it does for a Lipschitz activation and u with a finite first moment, if x + e y is not 0",
        _lazy("extensions.interchange", power=1),
    ),
    Claim("barbe-eq-35", "F(e1) / F(e2) is near (e1 / e2)^ID(0)", _lazy("extensions.perturbation")),
    Claim(
        "barbe-6.4",
        "the model approximates every continuous function (posed as a question)",
        _lazy("extensions.universality", bias=False),
    ),
    Claim(
        "barbe-6.4-corrected",
        "with biases, the ReLU model approximates every continuous function on an interval",
        _lazy("extensions.universality", bias=True),
    ),
]
CLAIMS = worded(_CLAIMS, WORDINGS)
