from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from exactfd.certificates import dimension_certificate
from exactfd.checker import check_value
from exactfd.core.budget import Budget
from exactfd.core.tensor import Tensor
from exactfd.facts import UpperBound
from exactfd.geometry.points import signs_at
from exactfd.network import Network
from exactfd.rank.evidence import KernelVectors
from exactfd.rank.reports import AtMost
from tests import reference, reference_graphs
from tests.cases import CASES, random_case
from tests.facts.test_prover import Ticks
from tests.graphs import GRAPHS, Sketch, lenet, random_graph_case
from tests.stress import result_of


def exhaust(net, box, budget=Budget):
    """From no sample at all, so that every pattern is one of the prover's witnesses."""
    bound, uppers = UpperBound(net.contrasts, net.inner_box(box)), []
    while not bound.exhausted:
        bound.advance(np.zeros((0, net.gates), bool), budget())
        uppers.append(bound.upper)
        assert len(uppers) < 1000
    assert uppers == sorted(uppers, reverse=True)
    certify(net, box, bound)
    return bound.upper


def certify(net, box, bound):
    result = result_of(net, box, AtMost(bound.upper, lambda: KernelVectors(**bound.evidence()._asdict())))
    verdict = check_value(dimension_certificate(result))
    assert verdict.valid, verdict.reason


@pytest.mark.parametrize("name", CASES)
def test_named_cases_are_bounded(name):
    assert reference.dimension(*CASES[name]) <= exhaust(*CASES[name])


def test_random_degenerate_networks_are_bounded_and_mostly_tightly():
    gaps = [exhaust(*random_case(seed)) - reference.dimension(*random_case(seed)) for seed in range(40)]
    assert min(gaps) == 0 and gaps.count(0) >= 30


KINDS = {
    **{name: CASES[name][0] for name in ("never on", "always on", "repeated wall")},
    "hidden by the output's ReLU": Network([([[1], [1]], [0, -2]), ([[-1, -1]], [1])], output_relu=True),
    "tied sources": Network([([[1], [2]], [0, -2]), ([[1, 1], [-1, -2]], [-9, 20]), ([[1, 3]], [1])]),
    "tied targets": Network([([[1], [-1]], [0, -1]), ([[1, -1], [2, -3]], [1, 1]), ([[1, 5]], [0])]),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_vector_is_found(name):
    assert exhaust(KINDS[name], None) == reference.dimension(KINDS[name]) < KINDS[name].architecture_bound


def test_witnesses_are_returned_once_and_are_new():
    net = Network.random((3, 4, 4, 1), 2)
    bound, gates = UpperBound(net, net.inner_box()), signs_at(net, np.ones((1, 3))) > 0
    while not bound.exhausted:
        points = bound.advance(gates, Budget())
        gates = np.vstack([gates, signs_at(net, points) > 0])
    assert 1 < len(gates) == len(np.unique(gates, axis=0))
    assert bound.upper == reference.dimension(net)


def test_interrupts_leave_a_proved_bound():
    net = Network.random((2, 6, 6, 6, 1), 1)
    bound, none = UpperBound(net, net.inner_box((-1, 1))), np.zeros((0, net.gates), bool)
    for ticks in range(1, 200, 7):
        budget = Ticks(ticks, interrupt=True)
        budget.turn = lambda operations, budget=budget: budget
        with suppress(KeyboardInterrupt):
            bound.advance(none, budget)
    certify(net, (-1, 1), bound)
    while not bound.exhausted:
        bound.advance(none, Budget())
    assert bound.upper == exhaust(net, (-1, 1))


def test_planted_dead_neurons_in_a_large_network_are_counted():
    layers = [(layer.weights.copy(), layer.biases.copy()) for layer in Network.random((40, 60, 80, 3)).layers]
    layers[1][0][:2], layers[1][1][:2] = -np.abs(layers[1][0][:2]), -1
    net = Network(layers)
    bound = UpperBound(net, net.inner_box())
    gates = signs_at(net, np.random.default_rng(0).normal(size=(2000, 40))) > 0
    while not bound.exhausted:
        bound.advance(gates, Budget())
    assert bound.upper == net.architecture_bound - 2 * (61 + 3 - 1)
    certify(net, None, bound)


def test_random_graphs_are_bounded_and_mostly_tightly():
    cases = map(random_graph_case, range(40))
    gaps = [exhaust(net, box) - reference_graphs.dimension(net, box) for net, box in cases]
    assert min(gaps) == 0 and gaps.count(0) >= 25


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs_are_bounded(name):
    assert reference_graphs.dimension(GRAPHS[name], (0, 1)) <= exhaust(GRAPHS[name], (0, 1))


def filters(biases, after=lambda sketch, x: x, mask=None):
    s = Sketch((1, 4), seed=2)
    weights = s.tensor(len(biases), 1, 2, mask=mask)
    x = s.relu(s.convolution(s.input, weights, Tensor.of("biases", biases)))
    return s.network(s.linear(after(s, x), 1))


def slopes_that_never_act():
    s = Sketch(2, seed=2)
    x = s.dense(s.input, s.tensor(2, 2), Tensor.of("biases", [100, 0]))
    return s.network(s.linear(s.leaky_relu(x, s.tensor(2)), 2))


GRAPH_KINDS = {
    "a filter that is never on": filters([-100, 0]),
    "the same, before a pool": filters([-100, 0], lambda s, x: s.average_pool(x, 2, 1)),
    "the same, before a maximum": filters([-100, 0], lambda s, x: s.max_pool(x, 2, 1)),
    "a filter that is always on": filters([100, 0], lambda s, x: s.average_pool(x, 3)),
    "a channel pruned away": filters([-1, 0], mask=[[[0, 0]], [[1, 1]]]),
    "a channel pruned to a constant": filters([1, 0], mask=[[[0, 0]], [[1, 1]]]),
    "a slope that never acts": slopes_that_never_act(),
}


@pytest.mark.parametrize("name", GRAPH_KINDS)
def test_each_kind_of_vector_is_found_in_a_graph(name):
    net = GRAPH_KINDS[name]
    assert exhaust(net, (-1, 1)) == reference_graphs.dimension(net, (-1, 1)) < net.architecture_bound


def test_a_dead_filter_of_lenet_is_counted_from_intervals():
    graph = lenet().graph
    weights, biases = list(graph.tensors)[2:4]

    def with_dead_filter(tensor):
        values = tensor.values.copy()
        if tensor.name in (weights, biases):
            values[0] = -np.abs(values[0])
        return replace(tensor, values=values)

    net = Network(graph.with_tensors(with_dead_filter))
    bound = UpperBound(net, net.inner_box())
    scales = np.logspace(-1, 2, 200)[:, None]
    gates = signs_at(net, np.random.default_rng(0).normal(size=(200, net.inputs)) * scales) > 0
    expected = net.architecture_bound - (151 + 25 * 120 - 1)
    budget = Budget()
    while bound.upper > expected and budget.work < 2e10:
        bound.advance(gates, budget.turn(1e9))
    assert bound.upper == expected
    certify(net, None, bound)


def test_a_parameter_that_has_an_effect_is_not_accepted_as_unused():
    net = GRAPH_KINDS["the same, before a pool"]
    bound = UpperBound(net, net.inner_box((-1, 1)))
    while not bound.exhausted:
        bound.advance(np.zeros((0, net.gates), bool), Budget())
    kernel = bound.evidence()
    columns = reference_graphs.parameters(net)
    points = reference_graphs.regions(net, (-1, 1)).values()
    rows = np.array([row for point in points for row in reference_graphs.jacobian(net, point)])
    for parameter in range(net.parameters):
        forged = KernelVectors(**kernel._replace(unused=(*kernel.unused, parameter))._asdict())
        result = result_of(net, (-1, 1), AtMost(bound.upper, lambda forged=forged: forged))
        has_effect = rows[:, columns.index(net.parameter_entry(parameter))].any()
        assert check_value(dimension_certificate(result)).valid == (not has_effect)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_zeroed_layer(depth):
    layers = [(layer.weights.copy(), layer.biases) for layer in Network.random((2, 4, 7, 2), 1).layers]
    layers[depth][0][:] = 0
    assert exhaust(Network(layers), None) == reference.dimension(Network(layers))
