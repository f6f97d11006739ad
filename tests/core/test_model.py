from fractions import Fraction

import numpy as np
import pytest

from exactfd import InputError, Network
from exactfd.core.normalisation import Normalisation


def test_random_networks_follow_their_definition():
    rng = np.random.default_rng(3)
    for layer, shape in zip(Network.random((2, 5, 1), 3).layers, [(5, 2), (1, 5)], strict=True):
        assert np.array_equal(layer.weights, rng.normal(0, np.sqrt(2 / shape[1]), shape).astype(np.float32))
        assert np.array_equal(layer.biases, rng.normal(0, 0.1, shape[0]).astype(np.float32))


def test_leaving_out_biases_keeps_the_weights():
    full, bare = Network.random((2, 5, 1), 3), Network.random((2, 5, 1), 3, biases=False)
    assert all(np.array_equal(a.weights, b.weights) for a, b in zip(full.layers, bare.layers, strict=True))
    assert (full.parameters, bare.parameters, bare.architecture_bound) == (21, 15, 10)


def test_gates_skip_layers_without_a_relu():
    net = Network([([[1], [2]], None), ([[1, 1]], [-9], False), ([[-1], [1]], None)], output_relu=True)
    assert [net.neuron(gate) for gate in range(net.gates)] == [(0, 0), (0, 1), (2, 0), (2, 1)]
    assert net.gate_name(2) == "layer 3, neuron 1"
    assert net(["1/3"]) == (8, 0)


def test_boxes_and_points_are_in_the_users_units():
    net = Network([([[1]], None)], input_map=Normalisation.of([-2], [1]), clamp=(0, 10))
    assert str(net.inner_box((5, None))) == "[-19, -9]"
    assert net.inner_points([-3, "1/3", 99]).tolist() == [[1], [Fraction(1, 3)], [-19]]
    assert net.user_points(net.inner_points([4])).tolist() == [[4]]
    assert net.with_output_relu()([4]) == (0,)
    with pytest.raises(InputError, match="misses"):
        net.domain((11, 12))
    with pytest.raises(InputError, match="rows of 1"):
        net.inner_points([[1, 2]])


def test_later_changes_to_the_callers_arrays_do_not_reach_the_network():
    weights = np.ones((1, 1))
    net = Network([(weights, None)])
    weights[0, 0] = 5
    assert net([1]) == (1,)


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ([], "one or more layers"),
        ([np.ones((2, 2))], "layer 1: expected"),
        ([([1, 2], None)], "a row for each neuron"),
        ([([[1], [2]], [1])], "2 rows of weights"),
        ([([[1]], None), ([[1, 2]], None)], "layer 2 takes 2 inputs"),
        ([([[1]], None), (np.array([[np.nan]]), None)], "layer 2 weights, row 1, column 1"),
    ],
)
def test_bad_layers_are_refused_by_place(layers, words):
    with pytest.raises(InputError, match=words):
        Network(layers)


@pytest.mark.parametrize("architecture", [(2,), (2, 0, 1), (2, 1.5), "2,,1", (10**6, 10**6), (1,) * 1000])
def test_an_absurd_architecture_is_refused_before_it_is_drawn(architecture):
    with pytest.raises(InputError):
        Network.random(architecture)
