from contextlib import suppress

import numpy as np
import pytest

from exactfd.certificates import dimension_certificate
from exactfd.checker import check_value
from exactfd.core.budget import Budget
from exactfd.facts import UpperBound
from exactfd.geometry.points import signs_at
from exactfd.network import Network
from exactfd.rank.evidence import KernelVectors
from exactfd.rank.reports import AtMost
from tests import reference
from tests.cases import CASES, random_case
from tests.facts.test_prover import Ticks
from tests.stress import result_of


def exhaust(net, box, budget=Budget):
    """From no sample at all, so that every pattern is one of the prover's witnesses."""
    bound, uppers = UpperBound(net, net.inner_box(box)), []
    while not bound.exhausted:
        bound.advance(np.zeros((0, net.gates), bool), budget())
        uppers.append(bound.upper)
        assert len(uppers) < 1000
    assert uppers == sorted(uppers, reverse=True)
    certify(net, box, bound)
    return bound.upper


def certify(net, box, bound):
    result = result_of(net, box, AtMost(bound.upper, lambda: KernelVectors(*bound.evidence())))
    verdict = check_value(dimension_certificate(result))
    assert verdict.valid, verdict.reason


@pytest.mark.parametrize("name", CASES)
def test_named_cases_are_bounded(name):
    assert reference.dimension(*CASES[name]) <= exhaust(*CASES[name])


def test_random_degenerate_networks_are_bounded_and_mostly_tightly():
    gaps = [exhaust(*random_case(seed)) - reference.dimension(*random_case(seed)) for seed in range(40)]
    assert min(gaps) == 0 and gaps.count(0) >= 30


KINDS = {
    **{name: CASES[name][0] for name in ("never on", "always on", "repeated wall", "linear first layer")},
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
        budget.within = lambda seconds, budget=budget: budget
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
