import math
import pickle
import random
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import exactfd as fd
from exactfd.core.numbers import fractions
from tests import reference
from tests.cases import CASES, random_case
from tests.stress import SIDES, lattice_points, only, trial, with_vanishing_weights

SEEDS = st.integers(0, 10**9)
ZEROS = st.sampled_from(["off", "exclude"])


@pytest.fixture(params=SIDES)
def one_side(request):
    with only(request.param):
        yield


def assert_is(result, expected):
    assert (result.value, result.status) == (expected, "undefined" if expected is None else "proved")


@pytest.mark.parametrize("zeros", ["off", "exclude"])
@pytest.mark.parametrize("name", CASES)
def test_named_cases(name, zeros, one_side):
    net, box = CASES[name]
    assert_is(fd.dimension(net, box, zeros=zeros), reference.dimension(net, box, zeros=zeros))


@given(seed=SEEDS, zeros=ZEROS)
def test_random_degenerate_networks(seed, zeros, one_side):
    net, box = random_case(seed)
    assert_is(fd.dimension(net, box, zeros=zeros), reference.dimension(net, box, zeros=zeros))


@given(seed=SEEDS)
def test_batches_on_and_off_walls(seed, one_side):
    net = random_case(seed)[0]
    points = lattice_points(net, random.Random(seed))
    assert_is(fd.dimension(net, points=points, zeros="off"), reference.dimension(net, points=points))


@given(seed=SEEDS)
def test_probable_is_the_same_value(seed, one_side):
    net, box = random_case(seed)
    result = fd.dimension(net, box, prove=False)
    assert result.value == result.lower == reference.dimension(net, box) <= result.upper
    assert result.status == ("proved" if result.lower == result.upper else "probable")


@given(SEEDS)
def test_scaling_and_permuting_neurons_changes_nothing(seed):
    (net, box), rng = random_case(seed, width=5), random.Random(seed)
    matrices = [fractions(layer.matrix).copy() for layer in net.layers]
    for own, following in pairwise(matrices):
        order = rng.sample(range(len(own)), len(own))
        factors = np.array(
            [Fraction(rng.randint(1, 9), 7) * Fraction(2) ** rng.randint(-200, 30) for _ in own]
        )
        own[:] = (own * factors[:, None])[order]
        following[:, :-1] = (following[:, :-1] / factors)[:, order]
    disguised = fd.Network(
        [
            (m[:, :-1], m[:, -1] if a.has_bias else None, a.relu)
            for m, a in zip(matrices, net.layers, strict=True)
        ]
    )
    assert_is(fd.dimension(disguised, box), fd.dimension(net, box).value)


@given(seed=SEEDS)
def test_weights_that_vanish_modulo_our_primes(seed, one_side):
    net, box = random_case(seed)
    net = with_vanishing_weights(net, random.Random(seed))
    assert_is(fd.dimension(net, box, budget=5), reference.dimension(net, box))


@pytest.mark.parametrize(
    ("architecture", "whole", "in_box"),
    [
        ((1, 3, 3, 1), 3, 3),
        ((1, 11, 1), 23, 21),
        ((1, 16, 16, 16, 1), 106, 100),
        ((1, 64, 64, 64, 1), 386, 360),
        ((2, 5, 5, 1), 40, 37),
        ((2, 16, 16, 1), 256, 242),
        ((2, 32, 32, 32, 1), 1665, 1587),
        ((3, 8, 8, 8, 1), 161, 160),
        ((4, 12, 12, 1), 205, 205),
        ((5, 5, 5, 5, 1), 81, 77),
    ],
)
def test_values_of_an_independent_implementation(architecture, whole, in_box):
    net = fd.Network.random(architecture)
    assert_is(fd.dimension(net), whole)
    assert_is(fd.dimension(net, (-1, 1)), in_box)


@pytest.mark.parametrize(
    ("name", "box", "output_relu", "expected"),
    [
        ("arch_single_pendulum.onnx", None, False, 604),
        ("arch_single_pendulum.nnet", None, False, 604),
        ("arch_single_pendulum.h5", None, False, 604),
        ("omlt_131_relu.keras", None, False, 7),
        ("masden_model1.pt", None, True, 13),
        ("relucent_ckpt4630.pt", None, True, 105),
        ("nvjl_cartpole.nnet", None, False, 571),
        ("vdp.onnx.gz", "-2.5:2.5,-2.5:2.5,0:5", False, 1112),
        ("hcas_pra0_tau00.nnet", None, False, 2101),
    ],
)
def test_trained_networks(name, box, output_relu, expected, networks):
    if name.endswith(".keras"):
        pytest.importorskip("h5py")
    if name.endswith(".pt"):
        pytest.importorskip("torch")
    if name.endswith(".h5"):
        pytest.importorskip("h5py")
    net = fd.load(networks / name, activation="relu" if name.endswith(".pt") else None)
    assert_is(fd.dimension(net.with_output_relu() if output_relu else net, box), expected)


def test_a_lattice_network_has_no_smooth_region(networks):
    result = fd.dimension(fd.load(networks / "tll_N8_0.onnx.gz"), (-2, 2), zeros="exclude")
    assert (result.status, result.regions, result.nonsmooth) == ("undefined", 433, 433)
    assert "neuron" in str(result)


@pytest.mark.parametrize(("output_bias", "expected"), [(True, 40), (False, 48)])
def test_how_many_of_120_networks_reach_the_bound(output_bias, expected):
    nets = [fd.Network.random((5, 5, 5, 5, 1), seed, output_bias=output_bias) for seed in range(120)]
    assert sum(fd.dimension(net).value == net.architecture_bound for net in nets) == expected


@pytest.mark.parametrize(("depth", "most"), list(enumerate([2, 3, 4, 4, 4, 4], 1)))
def test_chains_of_width_one(depth, most):
    nets = (fd.Network.random((1,) * (depth + 1), seed, "normal", output_relu=True) for seed in range(300))
    assert max(fd.dimension(net).value for net in nets) == most


def test_a_point_on_a_wall_is_an_error_unless_zeros_are_off():
    net, points = CASES["absolute value"][0], [-2, -1, 0, 1, 2]
    with pytest.raises(fd.InputError, match="point 3 lies on the wall of layer 1, neuron 1"):
        fd.dimension(net, points=points)
    assert (fd.dimension(net, points=points, zeros="off").value, fd.dimension(net).value) == (5, 4)


def test_a_nonsmooth_region_is_reported_with_the_other_value():
    net = CASES["wall on an earlier wall"][0]
    result = fd.dimension(net)
    assert f"with zeros=exclude the dimension is {reference.dimension(net, zeros='exclude')}" in str(result)
    assert result.nonsmooth == sum(not reference.is_smooth(net, signs) for signs in reference.regions(net))


def test_without_time_the_bounds_still_hold():
    result = fd.dimension(fd.Network.random((2, 16, 16, 1)), budget=0)
    assert (result.status, result.value) == ("bounded", None)
    assert result.lower <= 256 <= result.upper


def test_an_interrupt_gives_the_bounds_so_far():
    def interrupt(status, share):
        if share:
            raise KeyboardInterrupt

    result = fd.dimension(fd.Network.random((2, 16, 16, 1)), progress=interrupt)
    assert (result.status, result.interrupted) == ("bounded", True)
    assert 0 < result.lower <= 256 <= result.upper


def test_it_stops_when_the_bounds_meet():
    result = fd.dimension(fd.Network.random((4, 12, 12, 1)))
    assert (result.value, result.regions) == (205, None)


def test_a_small_batch_on_a_network_too_wide_for_its_rows():
    points = np.random.default_rng(0).normal(size=(20, 300))
    assert_is(fd.dimension(fd.Network.random((300, 100, 3)), points=np.vstack([points, points[:5]])), 60)


def test_results_travel_between_processes_and_escape_their_text():
    net = fd.Network([([[1, 2]], [0]), ([[1]], [0])], notes=["<script>"])
    result = fd.dimension(net)
    assert pickle.loads(pickle.dumps(result)) == result
    assert "&lt;script&gt;" in result._repr_html_()


@pytest.mark.parametrize(
    "bad",
    [
        {"zeros": "on"},
        {"budget": -1},
        {"budget": math.nan},
        {"box": (2, 1)},
        {"points": [[1, 2, 3]]},
        {"points": []},
    ],
)
def test_bad_arguments(bad):
    with pytest.raises(fd.InputError):
        fd.dimension(fd.Network.random((2, 3, 1)), **bad)


def test_the_stress_run_in_small():
    for route, status in map(trial, range(60)):
        # A batch may be left with no proof but that of its Schur complement.
        assert status in ("proved", "undefined", "bounded") or (route, status) == ("batch", "probable")
