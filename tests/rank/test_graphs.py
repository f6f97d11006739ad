"""The dimension of networks that are no dense chains, against the reference."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import exactfd as fd
from exactfd.certificates import dimension_certificate
from exactfd.checker import check_value
from tests import reference, reference_graphs
from tests.graphs import GRAPHS, Sketch, random_graph_case, random_slice
from tests.stress import SIDES, lattice_points, only, trial


def assert_proved(result, expected):
    assert (result.value, result.status) == (expected, "proved")


@pytest.mark.parametrize("name", GRAPHS)
def test_named_cases(name):
    net = GRAPHS[name]
    expected = reference_graphs.dimension(net)
    for side in SIDES:
        with only(side):
            assert_proved(fd.dimension(net), expected)
    assert fd.dimension(net).parameters == len(reference_graphs.parameters(net))


@given(st.integers(0, 10**9), st.sampled_from(list(SIDES)))
def test_random_degenerate_graphs(seed, side):
    net, box = random_graph_case(seed)
    points = lattice_points(net, random.Random(seed))
    with only(side):
        assert_proved(fd.dimension(net, box), reference_graphs.dimension(net, box))
        assert_proved(fd.dimension(net, None, points, "off"), reference_graphs.dimension(net, None, points))


def test_the_gram_matrix_of_a_pruned_layer_is_no_entrywise_product():
    s = Sketch(3)
    net = s.network(s.dense(s.input, s.tensor(1, 3, mask=[[1, 0, 0]])))
    with only("relations"):
        assert_proved(fd.dimension(net, points=np.eye(3) + 1), 1)


def test_a_softmax_loses_the_sum_of_the_last_layers_rows():
    logits = fd.Network.random((3, 5, 4), 1)
    classifier = fd.Network(logits.graph.with_softmax(True))
    assert fd.dimension(classifier).value == fd.dimension(logits).value - 6
    assert classifier([1, 2, 3]) == logits([1, 2, 3])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_subnormal_weights_count_when_the_processor_flushes_them(dtype):
    torch = pytest.importorskip("torch")
    tiny = np.finfo(dtype).smallest_subnormal
    layers = [
        (np.array([[1], [2], [-3]], dtype) * tiny, np.array([1, -5, 7], dtype) * tiny),
        ([[1, 2, 3]], [1]),
    ]
    expected = fd.dimension(fd.Network([([[1], [2], [-3]], [1, -5, 7]), layers[1]])).value
    deep = [layers[0], ([[1, -2, 3], [2, 1, -1]], [0, 0]), ([[1, 1]], [0])]
    expected_deep = fd.dimension(fd.Network(deep)).value
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormals")
    try:
        assert_proved(fd.dimension(fd.Network(layers)), expected)
        assert_proved(fd.dimension(fd.Network(deep)), expected_deep)
    finally:
        torch.set_flush_denormal(False)


@given(st.integers(0, 10**9))
def test_effective_and_float_ranks_of_random_graphs(seed):
    net = random_graph_case(seed)[0]
    data = np.random.default_rng(seed).normal(size=(12, net.inputs))
    choices = [reference_graphs.choices_at(net, point) for point in data]
    heavy = [own for own in set(choices) if choices.count(own) >= 3]
    found = fd.effective_dimension(net, "1/4", data)
    assert found.effective_regions == len(heavy)
    assert_proved(found, reference_graphs.dimension_of_regions(net, heavy))
    assert check_value(dimension_certificate(found))
    assert fd.numeric_rank(net, points=data).exact_at_points == reference_graphs.dimension(net, points=data)


def test_a_box_that_fixes_an_input_is_the_slice_through_it():
    net = fd.Network.random((3, 4, 3, 2), 2)
    rng = np.random.default_rng(0)
    inside = [[x, 0.5, z] for x, z in rng.uniform(-9, 9, (300, 2))]
    result = fd.dimension(net, "-9:9,0.5:0.5,-9:9")
    assert reference.dimension(net, points=inside) <= result.value < fd.dimension(net, (-9, 9)).value
    first, *rest = net.layers
    folded = (first.weights[:, [0, 2]], first.biases + first.weights[:, 1] / 2)
    assert_proved(result, fd.dimension(fd.Network([folded, *rest]), (-9, 9)).value)
    assert check_value(dimension_certificate(result))


def test_the_edge_of_a_clamp_is_a_wall():
    net = fd.Network([([[1]], [1]), ([[1]], None)], clamp=[(0, 1)])
    with pytest.raises(fd.InputError, match="clamp of input 1"):
        fd.dimension(net, points=[[1]])


@given(fd.strategies.general_networks(inputs=(1, 2), width=(1, 2)))
def test_networks_that_the_public_strategy_draws(net):
    assert_proved(fd.dimension(net), reference_graphs.dimension(net))


def test_a_conjecture_that_only_a_skip_connection_refutes():
    def scaling_is_free(net):
        assert net.architecture_bound == net.parameters - net.gates

    found = fd.falsify(scaling_is_free, fd.strategies.general_networks(features=["residual"]), examples=200)
    assert found.found and not found.counterexample.is_chain
    assert "sum" in str(found)


@pytest.mark.parametrize("seed", range(3 * len(GRAPHS)))
def test_slices_where_entries_vanish_or_add_up(seed):
    net = list(GRAPHS.values())[seed % len(GRAPHS)]
    box = random_slice(random.Random(seed), net.inputs)
    result = fd.dimension(net, box)
    assert_proved(result, reference_graphs.dimension(net, box))
    assert check_value(dimension_certificate(result))


def test_a_tiny_box_in_many_inputs_has_its_regions_listed():
    net = fd.Network.random((64, 8, 8, 1))
    assert fd.dimension(net, ("0.5", "0.501")).status == "proved"


def test_a_run_with_no_deadline_repeats_exactly():
    def run(architecture):
        log = []
        result = fd.dimension(
            fd.Network.random(architecture, 2), budget=None, progress=lambda text, _: log.append(text)
        )
        return log, dimension_certificate(result)

    for architecture in [(3, 16, 16, 16, 1), (10, 10, 10, 10, 10, 10, 1), (4, 24, 24, 2)]:
        assert run(architecture) == run(architecture)


@pytest.mark.parametrize("seed", range(20))
def test_kernel_vectors_are_certified_through_matches_between_losers(seed):
    s = Sketch(2, seed)
    hidden = s.linear(s.input, 2)
    net = s.network(s.linear(s.maximum(s.scale(hidden, -1), hidden, s.linear(s.input, 2)), 2))
    points = np.random.default_rng(seed).normal(size=(6 + seed, 2))
    with only("kernel"):
        for result in (fd.dimension(net, points=points), fd.dimension(net, (0, 1))):
            assert check_value(dimension_certificate(result))


def test_the_stress_run_on_graphs_in_small():
    seeds = [*range(24), 8682]  # the last has a unit that is stationary only if losers' matches are off
    assert {trial(seed, graph=True)[1] for seed in seeds} <= {"proved", "probable"}
