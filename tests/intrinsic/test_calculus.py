from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from exactfd import InputError, Network
from exactfd.core.normalisation import Normalisation
from exactfd.intrinsic.calculus import compose, expression, local_id, network_id, represent, weighted_id

x, y, r = sp.symbols("x y r")
TINY = Fraction(1, 10**30)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("0.1*x^2", x**2 / 10),
        (" Max(x, \N{MINUS SIGN}y,\n 1e-3) ", sp.Max(x, -y, sp.Rational(1, 1000))),
        ("-x^2 + LN(e^2)", 2 - x**2),
        (0.1 * x, x / 10),
    ],
)
def test_formulas_are_read_exactly(text, meant):
    assert expression(text) == meant


@pytest.mark.parametrize(
    "text",
    [
        *("", "2x", "x.real", "open('f')", "[x]", "'x'", "True", "x if x else 1", "exp(x, x)", "max(x)"),
        *("1/0", "sqrt(-1)", "9^9^9", "(2*x)^99999999", "exp(10^9*log(3))", "1e999999999", "x+" * 5000),
        *("-" * 1900 + "x", None),
    ],
    ids=lambda text: str(text)[:20],
)
def test_other_text_is_refused(text):
    with pytest.raises(InputError):
        expression(text)


@pytest.mark.parametrize(
    "f",
    [
        "x^3 - x*y",
        "exp(x*y) + 1",
        "max(x, y/2) + min(x^2, 1)",
        "abs(x - 1) + relu(2 - y) + 1",
        "sigmoid(x - y)",
    ],
)
@pytest.mark.parametrize("at", [(1, 2), (-1, 2), (3, -1)])
def test_id_at_a_point_is_the_limit_of_definition_1(f, at):
    before, after = (expression(f).subs({x: s * at[0], y: s * at[1]}) for s in (1, sp.Rational(1 + TINY)))
    quotient = sp.log((after / before).evalf(80)) / sp.log(1 + sp.Float(sp.Rational(TINY), 80))
    assert abs(quotient - local_id(f, at).evalf(40)) < 1e-20


def test_formulas_keep_the_users_symbols():
    assert weighted_id(sp.Abs(x) * y, variables=[x]) == x * y * sp.sign(x)
    assert local_id(x**2 * y**3) == 5
    assert local_id("x2 * x10^2 + 1", at=(1, 2)) == sp.Rational(12, 5)
    assert local_id("a * x^2 + 1", at={"x": 1}) == expression("2*a / (a + 1)")
    assert local_id("7", at=2) == 0


def test_branches_that_touch_are_told_apart():
    assert weighted_id(sp.Piecewise((5 * x - 5, (x - 1) ** 3 > 0), (0, True)), at=1) == 5
    assert weighted_id("sqrt((x - 1)^2)", at=1) == 1
    assert weighted_id("step(1 - x)", at=1) == 0


@pytest.mark.parametrize(
    ("f", "value"), [("r^3 + r^5", 3), ("1 - exp(-r)", 1), ("cos(r)", 0), ("-r*log(r)", 1), ("relu(r)^2", 2)]
)
def test_id_at_zero(f, value):
    assert local_id(f, at=0) == value


@pytest.mark.parametrize(
    ("f", "at", "cause"),
    [
        ("x - 1", 1, "is 0"),
        ("relu(-x)", 0, "is 0"),
        ("1 + step(x - 1)", 1, "jumps"),
        ("1 + sqrt(x - 1)", 1, "slope"),
        ("1 / (x - 1)", 1, "no real value"),
        ("max(sqrt(x), 1)", -1, "no real value"),
        ("x + y", 1, "coordinates"),
        ("x", "y", "real numbers"),
        ("x^x^x", 9, "limit"),
    ],
)
def test_no_id_names_the_cause(f, at, cause):
    with pytest.raises(InputError, match=cause):
        local_id(f, at)


@pytest.mark.parametrize(
    ("theorem", "f", "g", "at"),
    [
        (2, "exp(y)", "x^2 + 1", [2]),
        (3, "y^2 + y", "x1 * x2 + x1", [2, 3]),
        (4, "y1 * y2 + y2^3", ["x + 1", "x^2"], [2]),
        (5, "y1^2 / y2 + 1", ["x1 + x2", "x1 * x2"], [2, 3]),
    ],
)
def test_composition_rules(theorem, f, g, at):
    general, here = compose(f, g), compose(f, g, at)
    assert general.theorem == theorem
    assert sp.cancel(general.rule - general.direct) == 0
    assert (here.rule, here.failed) == (here.direct, ())
    point = dict(zip(sorted(general.direct.free_symbols, key=str), at, strict=True))
    assert here.terms == tuple(term.subs(point) for term in general.terms)


def test_side_conditions_catch_each_failure():
    kink = compose("max(y, 1)", "2 - x", at=1)
    assert (kink.direct, kink.rule, len(kink.failed)) == (0, -1, 1)
    assert compose("y + 1", "x - 1", at=1).failed == (x - 1,)
    assert compose("y1 + y2", ["x - 1", "x - 2"], at=2).failed == (x - 2,)
    without_division = compose("y1 + y2", ["x - 1", "x - 2"], at=2, theorem=5)
    assert (without_division.rule, without_division.failed) == (4, ())
    with pytest.raises(InputError, match="does not fit"):
        compose("y1 + y2", ["x", "x"], theorem=2)


def test_representation():
    for v, ends in [(0, (1, 2)), (1, (3, "1/2")), (-1, (-2, -1))]:
        found = represent("r^2 * (2 + sin(r))", v, *ends)
        assert float(found.power * found.correction) == pytest.approx(float(found.ratio))
    for f, ends in [
        ("r - 2", (1, 3)),
        ("1 / (r - 2)", (1, 3)),
        ("1 + step(r - 2)", (1, 3)),
        ("r", (-1, 1)),
        ("r^4 - 4*r^2 + 4", (1, 3)),
    ]:
        with pytest.raises(InputError):
            represent(f, 1, *ends)


@pytest.mark.parametrize("seed", range(30))
def test_network_id_is_the_exact_difference_quotient(seed):
    rng = np.random.default_rng(seed)
    layers = [(rng.integers(-1, 2, (m, n)), rng.integers(-1, 2, m)) for n, m in [(2, 4), (4, 3), (3, 2)]]
    fixed = Normalisation.of([-1, "1/2"], [1, 0])
    extras = {"input_map": fixed, "output_map": fixed, "clamp": (-1, 2)} if seed % 2 else {}
    net = Network(layers, seed % 3 == 0, **extras)
    for point in rng.integers(-2, 4, (6, 2)).astype(object):
        for along, ray in [(None, point), (1, point * [0, 1])]:
            found = network_id(net, point, along=along)
            assert found.value == net(point)
            for step, slopes in [(TINY, found.weighted), (-TINY, found.inward)]:
                assert slopes == tuple((np.array(net(point + step * ray)) - found.value) / step)


@pytest.mark.parametrize(
    "formula",
    [
        "I*x",
        "gamma*x^beta",
        "N*S*O*Q*len",
        "relu(x)",
        "step(x)*x",
        "abs(x)",
        "sign(x)",
        "max(x, y, 1)",
        "erf(x)",
        "min(x, e^x)",
        "sigmoid(x)",
        "sqrt(x)*tan(pi*x)",
        "abs(log(x))",
        "atan(tanh(x))",
    ],
)
def test_a_printed_result_parses_back(formula):
    for found in weighted_id(formula), local_id(formula):
        assert sp.sympify(str(found)) == expression(str(found)) == sp.sympify(sp.srepr(found))


def test_a_name_of_sympys_is_still_chosen_by_its_own_spelling():
    assert weighted_id("gamma^2 * x", at={"gamma": 3}) == 18 * sp.Symbol("x")
    assert weighted_id(str(weighted_id("relu(x)")), at=2) == 2
