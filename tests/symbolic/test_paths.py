import math
from fractions import Fraction
from itertools import islice, pairwise

import networkx as nx
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import exactfd as fd
from exactfd import strategies
from exactfd.core.numbers import fractions
from exactfd.core.tensor import Tensor
from exactfd.symbolic import formula, generic, layer_relations, substitute, transversal
from exactfd.symbolic.notation import Edge
from exactfd.symbolic.patterns import read_pattern
from exactfd.symbolic.writing import IDENTIFIERS
from tests import reference
from tests.cases import CASES

SHAPES = strategies.architectures((1, 2), (0, 3), (1, 3), (1, 2))
PLAIN = [name for name, (net, _) in CASES.items() if not (net.input_map or net.output_map or net.clamp)]


@given(st.data())
def test_open_paths_are_those_that_networkx_finds(data):
    shape = data.draw(SHAPES)
    pattern = data.draw(strategies.patterns(shape))
    graph, paths = fd.graph(shape, pattern), fd.open_paths(shape, pattern)
    lit = graph.subgraph(v for v in graph if v[0] == 0 or v[1] == 0 or pattern[v[0] - 1][v[1] - 1])
    outputs, used = [v for v in lit if v[0] == len(shape) - 1], set()
    for kind, found in (("input", paths.input_paths), ("bias", paths.bias_paths)):
        starts = [v for v, its in lit.nodes(data="kind") if its == kind]
        walks = [
            list(pairwise(walk)) for start in starts for walk in nx.all_simple_paths(lit, start, outputs)
        ]
        assert set(found) == {math.prod(graph.edges[edge]["symbol"] for edge in walk) for walk in walks}
        assert len(found) == len(walks) == len(list(found))
        used.update(edge for walk in walks for edge in walk)
    assert used == {(u, v) for u, v, is_open in graph.edges(data="open") if is_open}


@pytest.mark.parametrize("name", PLAIN)
def test_path_sums_give_the_function_and_the_jacobian(name):
    net, _ = CASES[name]
    point = [Fraction(3 * i + 2, 7) for i in range(net.inputs)]
    paths = fd.open_paths(net, at=point)
    at = dict(zip(paths.inputs, map(sympy.Rational, point), strict=True))
    rows = reference.jacobian_rows(net, reference.signs_at(net, point), point)
    for output, (value, row) in enumerate(zip(net(point), rows, strict=True), 1):
        sums = [paths.function(output), *(paths.derivative(edge, output) for edge in paths.skeleton.edges())]
        assert [substitute(total, net).xreplace(at) for total in sums] == list(
            map(sympy.Rational, [value, *row])
        )
    assert fd.graph(net, paths.pattern).number_of_edges() == net.parameters


def test_paths_are_counted_and_started_without_listing():
    paths = fd.open_paths((1, *[50] * 20, 1), ["1" * 50] * 20)
    assert paths.input_paths.count == 50**20
    assert paths.bias_paths.count == sum(50**k for k in range(21))
    assert len(set(islice(paths, 5))) == 5
    with pytest.raises(fd.InputError, match="limit"):
        paths.function()


def test_every_symbol_is_distinct_and_reads_back():
    graph = fd.graph((12, 12, 1))
    symbols = {symbol for *_, symbol in graph.edges(data="symbol")}
    assert len(symbols) == graph.number_of_edges() == 13 * 13
    for symbol in symbols:
        edge = Edge.of(symbol)
        assert edge.symbol == symbol and sympy.latex(symbol) == edge.latex and Edge.of(edge.latex) == edge
        assert Edge.of(sympy.sympify(edge.identifier)) == edge
    assert Edge.of("W_{32}^2") == Edge.of("w2_3_2") == (2, 3, 2)


@pytest.mark.parametrize(
    "spec",
    [
        "010,101,1",
        "010 101 1",
        "010;101",
        "0101011",
        "010101",
        "-+-|+0+|+",
        "((0, 1, 0), (1, 0, 1), (1))",
        [[0, 1, 0], [1, 0, 1], [1]],
        (-1, 1, -1, 1, 0, 1),
        np.array([[False, True, False], [True, False, True]]),
    ],
)
def test_patterns_are_read_as_people_write_them(spec):
    assert fd.open_paths((1, 3, 3, 1), spec).pattern == ((0, 1, 0), (1, 0, 1), (1,))


@pytest.mark.parametrize(
    "spec", ["", "01,101,1", "010,101,1,1", "012,101", "abc", 5, [[]], [0.5], [None], "010"]
)
def test_a_wrong_pattern_is_refused(spec):
    with pytest.raises(fd.InputError, match="pattern"):
        fd.open_paths((1, 3, 3, 1), spec)


@pytest.mark.parametrize("name", ["w^4_11", "w^1_21", "w^2_14", "b^0_1", "b^1_0", "w^1_123", "x", ""])
def test_a_wrong_parameter_is_refused(name):
    with pytest.raises(fd.InputError, match="parameter"):
        fd.open_paths((1, 3, 3, 1), "010,101,1").derivative(name)


def test_limits_and_wrong_arguments():
    for call in (
        lambda: fd.graph((1000, 1000, 1)),
        lambda: fd.open_paths((1, 2, 1)),
        lambda: fd.open_paths((1, 2, 1), at=0),
        lambda: fd.open_paths((1, 2, 1), "11").function(2),
    ):
        with pytest.raises(fd.InputError):
            call()
    assert read_pattern("0,1,1") == ((0, 1, 1),)


def tied_residual(values):
    """A filter, a leaky ReLU, a skip connection, a tensor used twice and a maximum."""
    build = fd.Builder((1, 3))
    x = build.convolution(build.input, [[values[:2]]], values[2:3])
    x = build.reshape(build.leaky_relu(x, "1/4"), 2)
    tied = Tensor.of("0.tied", [values[3:5], values[5:7]])
    x = build.add(x, build.relu(build.dense(x, tied)))
    x = build.maximum(x, build.dense(x, tied))
    return fd.Network(build.finish(build.dense(x, Tensor.of("head", [[2, -3]], free=False))))


@pytest.mark.parametrize("seed", range(4))
def test_path_sums_of_a_general_network_give_its_function_and_derivatives(seed):
    rng = np.random.default_rng(seed)
    values = [Fraction(int(n), 16) for n in rng.integers(-99, 99, 7)]
    point = [Fraction(int(n), 7) for n in rng.integers(-99, 99, 3)]
    net = tied_residual(values)
    h, pattern = point, []
    for layer in net.layers:
        z = fractions(layer.matrix) @ [*h, 1]
        pattern.append([int(i >= layer.gates or value > 0) for i, value in enumerate(z)])
        h = z * pattern[-1]
    paths = fd.open_paths(net, pattern)
    at = dict(zip(paths.inputs, map(sympy.Rational, point), strict=True))
    function = paths.function()
    assert substitute(function, net).xreplace(at) == net(point)[0]
    assert sympy.sympify(IDENTIFIERS.sum(paths.to_output().terms(IDENTIFIERS))) == function

    graph = fd.graph(net, pattern)
    symbols = set().union(*(symbol.free_symbols for *_, symbol in graph.edges(data="symbol")))
    assert len(symbols) == net.parameters == 7
    for symbol in symbols:
        assert sympy.expand(paths.derivative(symbol) - function.diff(symbol)) == 0
    assert paths.derivative("0.tied[1, 0]") == paths.derivative("t0_tied_1_0")
    used = {(e.layer, e.source, e.target) for path in paths.to_output().edges() for e in path}
    assert used == {(v[0], u[1], v[1]) for u, v, is_open in graph.edges(data="open") if is_open}
    assert len(list(paths)) == paths.count


def test_what_is_about_dense_chains_says_so():
    net = tied_residual([1, 2, 3, 4, 5, 6, 7])
    for question in (fd.relations, layer_relations, generic, transversal):
        with pytest.raises(fd.InputError, match="chains of dense layers"):
            question(net)
    with pytest.raises(fd.InputError, match="no parameter"):
        fd.open_paths(net, "1" * net.gates).derivative("head[0,0]")


def test_a_formula_brackets_a_layer_without_a_relu():
    net = fd.Network([([[1, -1]], [2], False), ([["-1/2"]], None), ([[3]], [0])])
    assert formula(net) == "3 s(-1/2 (x_1 - x_2 + 2))"
