import numpy as np
import pytest
import sympy

from exactfd.core.algebra import matmul, primes, residues
from exactfd.core.budget import Budget
from exactfd.core.numbers import fractions
from exactfd.core.passes.modular import Frozen
from exactfd.jacobian.relations import RowList
from exactfd.network import Network
from exactfd.rank.numeric import jacobian
from tests import reference
from tests.cases import random_case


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
