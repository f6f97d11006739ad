"""Section 6.4: more layers, perturbations and expressive power."""

import sympy as sp

from exactfd.intrinsic.calculus import expression, local_id, weighted_id
from exactfd.papers.barbe.claims import drawings
from exactfd.papers.barbe.claims.identities import identities
from exactfd.papers.barbe.claims.local import r, scaling_limit
from exactfd.papers.claim import Finding

e, length = sp.symbols("e L", positive=True)
cos, sin = sp.symbols("c s")


def deeper(thorough: bool) -> Finding:
    return Finding(
        "not-checkable",
        "none",
        "nothing was computed: it is a definition, and no measure on the functions u is given",
        ("Equation 30 integrates over all functions u, and assumes that this is well defined.",),
    )


def _half_circle(f: sp.Expr) -> sp.Expr:
    """The integral of a polynomial in the cosine and sine of an angle from -pi/2 to pi/2."""
    total = sp.S.Zero
    for (i, j), coefficient in sp.Poly(f, cos, sin).terms():
        if j % 2 == 0:
            a = sp.Rational(i + 1, 2)
            b = sp.Rational(j + 1, 2)
            total += coefficient * sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
    return total.subs(length, sp.sqrt(1 + e**2))


def _both_sides(power: int, j: int) -> tuple[sp.Expr, sp.Expr]:
    """Equation 34 for a(z) = z^power on z > 0, x = (1, 0), y = (0, 1) and u = w2^j exp(-|w|).

    In polar coordinates about x + e y, whose length is L, the neurons that are on fill a half-plane.
    """
    height = (e * cos + sin) / length
    radial = sp.factorial(power + j + 1)
    output = radial * _half_circle((length * cos) ** power * height**j)
    slope = power * (length * cos) ** (power - 1)
    return weighted_id(output, variables=[e]), radial * e * _half_circle(slope * height ** (j + 1))


def interchange(thorough: bool, power: int) -> Finding:
    """`power` is 0 for the step activation and 1 for the ReLU."""
    name = ("step", "ReLU")[power]
    degrees = range(7 if thorough else 3)
    at = sp.Rational(3, 4)
    sides = [_both_sides(power, j) for j in degrees]
    for j, (left, right) in enumerate(sides):
        if left.subs(e, at) != right.subs(e, at):
            lines = (
                f"Take u = {sp.Symbol('w2') ** j} exp(-|w|), x = (1, 0), y = (0, 1) and e = {at}.",
                f"F has weighted ID {left.subs(e, at)}, but the integral is {right.subs(e, at)}.",
            )
            return Finding("refuted", "counterexample", f"{name} activation, two inputs", lines).drawn(
                drawings.both_sides(left, right, e)
            )
    return identities(
        (left - right for left, right in sides),
        f"{name}, x = (1, 0), y = (0, 1), all e > 0, u = w2^j g(|w|) for j <= {degrees[-1]}",
        "The profile g, Gaussian for one, contributes the same factor to both sides.",
    )


def perturbation(thorough: bool, shift: int = 0) -> Finding:
    c = sp.Symbol("c", positive=True)
    orders = range(1, 7 if thorough else 3)
    family = [start + r**k + r ** (k + 1) for start in (0, c) for k in orders]
    across = sp.sqrt(1 + r**2)
    return identities(
        (scaling_limit(f, shift) - 1 for f in family),
        f"F = F(0) + e^k + e^(k+1), k <= {orders[-1]}, as e1 and e2 tend to 0 in a fixed ratio",
        "Unless F(0) = 0, ID(0) is 0 and this says only that the ratio is near 1. Apply it to F(e) - F(0):",
        "with ReLU, Gaussian u and orthonormal x, y, F is a multiple of sqrt(1 + e^2), whose ID(0) is "
        f"{local_id(across, at=0)}; that of F(e) - F(0) is {local_id(across - 1, at=0)}.",
    )


def universality(thorough: bool, bias: bool) -> Finding:
    # A linear relation among values that every neuron obeys binds each F_u, and each limit of them.
    w, b, z = sp.symbols("w b z")
    target = 1 + z**2
    lines = []
    for name, relation in (("relu", {0: 1}), ("sigmoid", {-1: 1, 0: -2, 1: 1})):
        a = expression(f"{name}(z)")
        if sp.cancel(sum(c * a.subs(z, x * w + b * int(bias)) for x, c in relation.items())) == 0:
            gap = sum(c * target.subs(z, x) for x, c in relation.items()) / sum(map(abs, relation.values()))
            side = sum(c * sp.Function("F")(x) for x, c in relation.items())
            lines.append(
                f"With {name}, {side} = 0 for every u, so F misses 1 + x^2 on [-1, 1] by {gap} or more."
            )
    if lines:
        finding = Finding(
            "refuted", "counterexample", "ReLU and sigmoid: the model has no biases", tuple(lines)
        )
        return finding.drawn(drawings.homogeneity(target, z))
    return _hats()


def _hats() -> Finding:
    """Hats span the piecewise linear functions, which are dense among the continuous ones."""
    p, q, t = sp.symbols("p q t", positive=True)

    def hat(x: sp.Expr) -> sp.Expr:
        on = [sp.Max(0, sp.factor(x - knot)) for knot in (-p, 0, q)]
        return on[0] / p - on[1] * (1 / p + 1 / q) + on[2] / q

    share = t / (1 + t)  # any number between 0 and 1
    pieces = [(-p - t, 0), (-p * share, 1 - share), (q * share, 1 - share), (q + t, 0)]
    return identities(
        (hat(x) - value for x, value in pieces),
        "one input: three neurons make the hat on any three knots",
        "Sums of hats approximate each continuous function, and a narrow bump of u approximates each neuron.",
    )
