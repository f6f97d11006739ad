"""Walls in networks that are no dense chains."""

import numpy as np
import pytest

import exactfd as fd
from benchmarks.walls import lenet
from exactfd.core.algebra import primes
from exactfd.core.budget import Budget
from exactfd.core.tensor import Tensor
from exactfd.jacobian import RowSpace
from exactfd.rank.walls import WallSearch, batches
from tests import reference_graphs
from tests.graphs import GRAPHS, Sketch, random_graph_case
from tests.rank.walls.support import accepted, searched


@pytest.fixture(params=["walking", "crossing"])
def way(request, monkeypatch):
    if request.param == "crossing":
        monkeypatch.setattr(batches, "_MOST_WALKED", -1)
        monkeypatch.setattr(batches, "_WALLS_OF_A_BLOCK", -1)
    return request.param


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs(name, closes):
    net = GRAPHS[name]
    walls = searched(net)
    true = reference_graphs.dimension(net)
    assert walls.lower == true if closes else walls.lower <= true
    assert accepted(net, walls)


def test_degenerate_graphs(way, closes):
    reached = 0
    for seed in range(30):
        net, box = random_graph_case(seed)
        walls = searched(net, box, rounds=1)
        true = reference_graphs.dimension(net, box)
        assert walls.lower <= true, seed
        assert accepted(net, walls, box), seed
        reached += walls.lower == true
    assert reached >= (28 if closes else 10)


@pytest.mark.parametrize(
    "name",
    ["leaky", "prelu", "absolute", "relu6", "hardtanh", "dense_block", "batch_norm", "max_pool", "softmax"],
)
def test_blocks_alone_reach_the_dimension(name, blocks_alone):
    assert searched(GRAPHS[name]).lower == reference_graphs.dimension(GRAPHS[name])


def test_a_match_between_different_parameters_is_not_credited_to_both(blocks_alone):
    s = Sketch(2)
    net = s.network(s.linear(s.maximum(s.linear(s.input, 1), s.linear(s.input, 1)), 1))
    walls = searched(net)
    assert walls.lower <= reference_graphs.dimension(net) == 6
    assert len(walls.evidence().blocks) == 2 and accepted(net, walls)


def test_nor_are_the_differences_before_a_softmax(blocks_alone):
    net = GRAPHS["two_heads"]
    assert searched(net).lower == reference_graphs.dimension(net) < net.parameters - 3


def test_a_slope_of_one_makes_no_wall(blocks_alone):
    walls = searched(GRAPHS["prelu_at_slope_one"])
    assert walls.lower == 4
    assert all(w.first == w.second for block in walls.evidence().blocks for w in block.witnesses)


def test_a_relu_that_flips_with_the_match_after_it_keeps_its_wall(blocks_alone):
    """The second rival has a gain only where the first is off, and there its match flips with it."""
    s = Sketch(2)
    rivals = [s.relu(s.linear(s.input, 1)) for _ in range(2)]
    net = s.network(s.linear(s.maximum(*rivals), 1))
    walls = searched(net)
    flips = {
        int((walls.gates[w.first] != walls.gates[w.second]).sum())
        for found in walls._blocks.found.values()
        for w in found.witnesses
    }
    assert walls.lower == reference_graphs.dimension(net) and accepted(net, walls)
    assert 2 in flips


def test_weights_tied_across_layers_are_counted_once(blocks_alone):
    s = Sketch(2)
    weights = Tensor.of("tied", [[1, 2], [-3, 1]])
    x = s.input
    for _ in range(3):
        x = s.relu(s.dense(x, weights))
    net = s.network(x)
    walls = searched(net)
    assert 0 < walls.lower <= reference_graphs.dimension(net) <= 4 and accepted(net, walls)


def separable(s):
    x = s.relu(s.filters(s.input, 4, 3))
    x = s.relu(s.normalise(s.filters(s.filters(x, 4, 3, groups=4, bias=False), 5, 1, bias=False)))
    return s.linear(x, 2)


def residual(s):
    x = s.relu(s.filters(s.input, 3, 3, padding=1))
    branch = s.filters(s.relu(s.filters(x, 3, 3, padding=1)), 3, 3, padding=1)
    return s.linear(s.average_pool(s.relu(s.add(x, s.normalise(branch))), 4), 2)


def pooled(s):
    x = s.max_pool(s.relu(s.filters(s.input, 3, 3)), 2)
    return s.linear(s.relu(s.linear(s.relu(s.max_pool(s.filters(x, 4, 3), 3)), 5)), 2)


@pytest.mark.parametrize("body", [separable, residual, pooled])
def test_blocks_alone_reach_the_bound_of_a_convolutional_network(body, way, blocks_alone):
    s = Sketch((2, 24), draw=np.random.default_rng(3).standard_normal)
    net = s.network(body(s))
    walls = searched(net, rounds=5)
    rows = RowSpace(net, next(primes(net.denominator)))
    rows.add(walls.gates)
    assert walls.lower == rows.rank == net.architecture_bound
    assert accepted(net, walls)


def test_positions_that_nothing_reads(way, blocks_alone):
    """The pool leaves out the filter's last position, and one filter before it is never on."""
    s = Sketch((1, 7))
    x = s.relu(s.convolution(s.input, [[[1, 2]], [[0, 0]]], [0, -1]))
    net = s.network(s.linear(s.max_pool(s.filters(x, 1, 2), 3), 1))
    walls = searched(net, rounds=3)
    assert 0 < walls.lower < net.architecture_bound and accepted(net, walls)


def test_a_pruned_first_layer_needs_no_rows(blocks_alone):
    s = Sketch(40)
    mask = np.random.default_rng(0).random((6, 40)) < 0.5
    net = s.network(s.linear(s.relu(s.dense(s.input, s.tensor(6, 40, mask=mask), s.tensor(6))), 1))
    walls = searched(net)
    assert walls.lower == net.architecture_bound and accepted(net, walls)
    assert [block.plain for block in walls.evidence().blocks] == [True] * 6 + [False]


def reaches(net, least, rounds=40):
    walls = WallSearch(net.contrasts, net.inner_box())
    for _ in range(rounds):
        if walls.lower < least:
            walls.advance(Budget())
    return walls.lower >= least and accepted(net, walls)


@pytest.mark.slow
def test_lenet():
    assert reaches(lenet(0), 61_480)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("marabou_taxinet.onnx", 722),
        ("marabou_mnist_leaky.onnx", 17_890),
        ("marabou_traffic64.onnx", 4842),
        ("marabou_cnn_max.onnx", 16_458),
        ("verivital_avgpool.onnx", 11_658),
    ],
)
def test_trained_networks(networks, name, least):
    assert reaches(fd.load(networks / name), least)
