from fractions import Fraction

import numpy as np
import pytest
import sympy

from exactfd.core.algebra import matmul, primes, residues
from exactfd.core.budget import Budget
from exactfd.core.numbers import fractions
from exactfd.core.passes import exact, floats
from exactfd.core.passes.modular import Frozen
from exactfd.geometry.points import signs_at
from exactfd.jacobian.relations import RowList
from exactfd.network import Network
from exactfd.rank.numeric import jacobian
from tests import reference, reference_graphs
from tests.cases import random_case
from tests.graphs import GRAPHS, random_graph_case


def sympy_rows(net, gates, point):
    """The outputs as polynomials in the parameters, differentiated."""
    h, values, gates = [sympy.Rational(x) for x in point], {}, iter(gates)
    for depth, layer in enumerate(net.layers):
        symbols = sympy.symarray(f"w{depth}", (layer.width, layer.block))
        values |= dict(zip(symbols.flat, fractions(layer.matrix[:, : layer.block]).flat, strict=True))
        z = symbols @ np.array([*h, 1][: layer.block], dtype=object)
        h = [entry * int(not layer.relu or next(gates)) for entry in z]
    return np.array(sympy.Matrix(h).jacobian(list(values)).subs(values).tolist())


@pytest.mark.parametrize("seed", range(12))
def test_modular_and_float_rows_are_sympys_derivatives(seed):
    net = random_case(seed)[0]
    point = np.random.default_rng(seed).normal(size=net.inputs)
    gates = np.array(reference.signs_at(net, point.tolist())) > 0
    expected, p = sympy_rows(net, gates, point), next(primes(net.denominator))
    rows = RowList(net, gates[None], np.append(point, 1)[None]).rows(np.arange(net.outputs), p)
    assert (Frozen(net, p).rows(*rows[1:], np.arange(net.parameters)) == residues(expected, p)).all()
    assert np.allclose(jacobian(net, point[None]), expected.astype(float))


def test_the_gram_matrix_of_a_layer_wider_than_one_sum():
    net, p = Network.random((2, 600, 3, 2)), next(primes())
    listed = RowList(net, np.random.default_rng(0).random((4, net.gates)) < 0.9)
    numbers = np.arange(listed.count)
    rows = Frozen(net, p).rows(*listed.rows(numbers, p)[1:], np.arange(net.parameters))
    exact = reference.jacobian_rows(net, np.where(listed.gates[0], 1, -1).tolist(), [0, 0])
    assert (rows[4:6] == residues(np.array(exact), p)).all()
    assert (np.vstack([*listed.gram(p, numbers, numbers, Budget())]) == matmul(rows, rows.T, p)).all()


SOME_GRAPHS = [*GRAPHS.values(), *(random_graph_case(seed, gates=30)[0] for seed in range(120))]


@pytest.mark.parametrize("net", SOME_GRAPHS, ids=range(len(SOME_GRAPHS)))
def test_every_arithmetic_agrees_with_the_steps(net):
    net = Network(net.graph.with_softmax(False))
    rng = np.random.default_rng(0)
    for point in (rng.normal(size=net.inputs), rng.integers(-1, 2, net.inputs).astype(float)):
        assert net(point) == reference_graphs.outputs(net, point)
        inner = net.inner_points(point)
        gates = signs_at(net, inner) > 0
        column = {entry: number for number, entry in enumerate(reference_graphs.parameters(net))}
        order = [column[net.parameter_entry(parameter)] for parameter in range(net.parameters)]
        assert sorted(order) == list(range(len(column)))
        expected = np.array(reference_graphs.jacobian(net, point), object).reshape(net.outputs, -1)[:, order]
        if net.output_map is not None:
            expected /= np.array(net.output_map.scale)[:, None]
        p = next(primes(net.denominator))
        x = residues(np.append(fractions(inner), Fraction(1)), p)
        each = np.zeros(net.outputs, int)
        rows = Frozen(net, p).rows(gates[each], x[None][each], np.eye(net.outputs), np.arange(net.parameters))
        assert (rows == residues(expected, p)).all()
        if (floats.pattern(net, list(floats.forward(net, inner))) == gates).all():
            assert np.allclose(
                floats.gradients(net, inner[each], np.eye(net.outputs)), expected.astype(float)
            )


@pytest.mark.parametrize("net", SOME_GRAPHS[:60], ids=range(60))
def test_a_form_pulled_back_has_the_value_that_the_forward_pass_gives(net):
    rng = np.random.default_rng(1)
    gates = rng.random(net.gates) < 0.7
    point = exact.homogeneous(rng.normal(size=(1, net.inputs)))
    form = rng.integers(-9, 9, (1, net.outputs + 1)).astype(object)
    *_, z = exact.forward(net, point, gates)
    *_, pulled = exact.backward(net, gates, form, len(net.layers) - 1)
    assert form @ z.T == pulled @ point.T


def test_float_error_bounds_hold_and_vanish_only_at_true_zeros():
    for net in SOME_GRAPHS:
        points = np.random.default_rng(2).integers(-2, 3, (5, net.inputs)) / 3
        both = zip(
            floats.forward(net, points, bound_errors=True),
            exact.forward(net, exact.homogeneous(points)),
            strict=True,
        )
        for (z, _, error), scaled in both:
            true = scaled[:, :-1] * (Fraction(1) / scaled[:, -1:])
            assert (abs(true - fractions(z)) <= fractions(error)).all()
