"""The checker's own lowering gives the circuit that the search works on, number for number."""

import base64
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from exactfd.checker.box import Box, Side
from exactfd.checker.layers import DenseLayer
from exactfd.checker.model.slices import restricted
from exactfd.checker.network import Network
from exactfd.core import layer as product
from exactfd.geometry import Restriction
from tests.graphs import GRAPHS, random_graph_case


def entries_of_checker(layer):
    matrix = layer.matrix
    return Counter(
        (
            unit,
            source,
            layer.parameters[term],
            Fraction(layer.coefficients[term], layer.denominator),
            Fraction(matrix.table[term], layer.denominator),
        )
        for unit, source, term in zip(matrix.rows, matrix.columns, matrix.terms, strict=True)
        if unit < layer.width
    )


def entries_of_search(layer):
    return Counter(
        (
            unit,
            source,
            layer.parameters[term],
            Fraction(layer.coefficients[term]),
            Fraction(layer.values[term]),
        )
        for unit, source, term in zip(layer.targets, layer.sources, layer.terms, strict=True)
    )


def assert_same(circuit, net):
    assert [Fraction(x, circuit.theta.denominator) for x in circuit.theta.numerators] == net.theta.tolist()
    assert bool(circuit.chain) == net.is_chain
    for depth, (own, other) in enumerate(zip(circuit.layers, net.layers, strict=True)):
        assert (own.width, own.fan_in, own.gates) == (other.width, other.fan_in, net.gates_of(depth))
        assert isinstance(own, DenseLayer) == isinstance(other, product.DenseLayer)
        assert entries_of_checker(own.as_sparse) == entries_of_search(net.sparse(depth))
    gates = np.random.default_rng(0).random((20, net.gates)) < 0.5
    assert np.array_equal(circuit.deciding(gates), net.deciding(gates))


def assert_lowered_alike(net):
    read = Network(net.to_json())
    assert_same(read.circuit, net)
    assert_same(read.contrasts, net.contrasts)
    box = net.domain([("1/3", "1/3"), *[(None, None)] * (net.inputs - 1)])
    sliced, _ = restricted(read.contrasts, read.inner_box(Box([Side.read(side) for side in box.to_json()])))
    assert_same(sliced, Restriction(net.contrasts, box).net)


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs(name):
    assert_lowered_alike(GRAPHS[name])


@pytest.mark.parametrize("seeds", [range(100), pytest.param(range(100, 3000), marks=pytest.mark.slow)])
def test_random_graphs(seeds):
    for seed in seeds:
        assert_lowered_alike(random_graph_case(seed, gates=40)[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_encoded_tensors_are_read_exactly(dtype):
    info = np.finfo(dtype)
    weights = np.array([[0, -0.0, info.smallest_subnormal, -info.smallest_normal, info.max, -3, 0.1]], dtype)
    encoded = base64.b64encode(weights.tobytes()).decode()
    net = fd.Network([(weights, None)])
    tensor = {"name": "layer1.weights", "shape": [1, 7], dtype.__name__: encoded}
    assert_same(Network(net.to_json() | {"tensors": [tensor]}).circuit, net)
