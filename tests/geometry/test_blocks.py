import itertools
import math
import threading
import tracemalloc

import numpy as np
import pytest

from exactfd.core.budget import Budget
from exactfd.core.numbers import fractions
from exactfd.errors import OutOfBudget
from exactfd.geometry import TooLarge, regions, stream
from exactfd.geometry.cutter import threads
from exactfd.network import Network, load
from tests import reference
from tests.cases import CASES


def patterns(net, box=None, jobs=1):
    return np.concatenate([block.signs for block in stream(net, net.inner_box(box), jobs=jobs)])


def same_as_reference(net, box=None):
    return sorted(map(tuple, patterns(net, box).tolist())) == sorted(reference.regions(net, box))


def shallow(rows):
    rows = np.array(rows)
    return Network([(rows[:, :-1], rows[:, -1]), (np.ones((1, len(rows))), None)])


@pytest.mark.parametrize(("inputs", "walls"), [(2, 140), (3, 66), (4, 20), (6, 12)])
def test_arrangements_with_a_cell_that_touches_every_wall(inputs, walls):
    # Any n + 1 points of the moment curve are independent, so Zaslavsky's count applies.
    found = patterns(
        shallow(
            [
                [(k - walls // 2) ** j for j in range(inputs, -1, -1)]
                for k in range(walls + 1)
                if k != walls // 2
            ]
        )
    )
    assert len(np.unique(found, axis=0)) == len(found) == sum(math.comb(walls, k) for k in range(inputs + 1))


@pytest.mark.parametrize("inputs", [3, 4, 5])
def test_the_braid_and_sign_arrangements(inputs):
    unit = np.eye(inputs, inputs + 1)
    pairs = list(itertools.combinations(unit, 2))
    assert len(patterns(shallow([a - b for a, b in pairs]))) == math.factorial(inputs)
    signed = shallow([*(a + sign * b for a, b in pairs for sign in (1, -1)), *unit])
    assert len(patterns(signed)) == len(patterns(signed, (-1, 1))) == 2**inputs * math.factorial(inputs)


@pytest.mark.parametrize("seed", range(4))
def test_sparse_layers_wider_than_a_word(seed):
    rng = np.random.default_rng(seed)
    layers = []
    for fan_in, width in itertools.pairwise((1 + seed % 2, 135, 66, 3, 1)):
        rows = rng.integers(-2, 3, (width, fan_in + 1)) * (rng.random((width, 1)) < 5 / width)
        layers.append((rows[:, :-1], rows[:, -1] * (rng.random(width) < 0.5)))
    assert same_as_reference(Network(layers), None if seed < 2 else (-2, 3))


def test_a_deep_network_outgrows_the_error_bounds():
    # 40 tent maps, each the identity on [0, 1] by cancellation of terms that are a thousand times larger.
    step = [[1000, -999], [1000, -999]], [0, 0]
    net = Network([([[1], [1]], [0, 0]), *[step] * 40, ([[1, 0], [3, 0]], ["-1/3", -2]), ([[1, 1]], None)])
    assert same_as_reference(net)


def test_many_inputs_under_a_narrow_layer():
    net = Network.random((784, 4, 5, 1))
    found = regions(net)
    assert len(found) == len(regions(Network([(np.identity(4), None), *net.layers[1:]])))
    assert all(reference.signs_at(net, region.point) == region.pattern for region in found[::100])


def test_more_walls_of_the_box_than_a_word_holds():
    rest = ([[1, -1, 2, 0, -1]], [0]), ([[1]], None)
    used, biases = [[1, -1, 0], [0, 1, -1], [1, 1, 1], [1, 0, -1], [2, -1, 0]], [0, 0, -1, 0, -1]
    weights = np.zeros((5, 60))
    weights[:, [0, 30, 59]] = used
    found = patterns(Network([(weights, biases), *rest]), [(0, 1)] * 4 + [(0, None)] * 56)
    expected = reference.regions(Network([(used, biases), *rest]), [(0, 1), (0, None), (0, None)])
    assert sorted(map(tuple, found.tolist())) == sorted(expected)


@pytest.mark.parametrize(
    ("architecture", "box", "cause"),
    [
        ((30, 300, 1), (-1, 1), "smaller box"),
        ((70, 70, 1), None, "60 dimensions"),
        ((24, 40, 40, 1), None, "too many vertices"),
    ],
)
def test_what_can_never_end_is_refused(architecture, box, cause):
    net = Network.random(architecture)
    with pytest.raises(TooLarge, match=cause):
        list(stream(net, net.inner_box(box), Budget(30)))


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_budget_ends_the_stream_and_its_threads(jobs):
    net = Network.random((4, 64, 64, 64, 1))
    before = threading.active_count()
    with pytest.raises(OutOfBudget):
        for _ in stream(net, net.inner_box(), Budget(0.15), jobs):
            pass
    assert threading.active_count() == before


def test_memory_does_not_grow():
    net = Network.random((3, 48, 48, 1))
    tracemalloc.start()
    count = sum(map(len, stream(net, net.inner_box())))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21 < 16 * count


@pytest.mark.parametrize("first_block", [1, 2, 3, 4, 7, 50])
def test_threads_give_the_same_order_wherever_they_take_over(first_block, monkeypatch):
    cases = [
        (Network.random((2, 3, 2, 1)), (-1, 1)),
        (Network.random((3, 9, 9, 1)), None),
        CASES["four inputs"],
    ]
    alone = [patterns(*case) for case in cases]
    for name, value in (
        ("_FIRST_BLOCK", first_block),
        ("_LARGEST_BLOCK", first_block + 4),
        ("_SPLIT_CUTS", first_block % 5 + 1),
        ("_WORK_ALONE", -1),
        ("_REGIONS_PER_DOUBT", 0),
    ):
        monkeypatch.setattr(threads, name, value)
    assert all(
        np.array_equal(patterns(*case, jobs=3), expected) for case, expected in zip(cases, alone, strict=True)
    )


@pytest.mark.parametrize(
    ("name", "box", "output_relu", "count"),
    [
        ("arch_single_pendulum.onnx", None, False, 1280),
        ("arch_single_pendulum.nnet", None, False, 1278),
        ("omlt_131_relu.keras", None, False, 4),
        ("masden_model1.pt", None, True, 17),
        ("relucent_ckpt4630.pt", None, True, 6188),
        ("nvjl_cartpole.nnet", None, False, 14623),
        ("vdp.onnx.gz", "-2.5:2.5,-2.5:2.5,0:5", False, 21019),
        ("hcas_pra0_tau00.nnet", None, False, 111254),
        ("tll_N8_0.onnx.gz", (-2, 2), False, 433),
    ],
)
def test_trained_networks(networks, name, box, output_relu, count):
    if name.endswith(".keras"):
        pytest.importorskip("h5py")
    if name.endswith(".pt"):
        pytest.importorskip("torch")
    net = load(networks / name, activation="relu" if name.endswith(".pt") else None)
    found = regions(net.with_output_relu() if output_relu else net, box)
    assert len(found) == count
    assert (found.nonsmooth == count) == name.startswith("tll")


def test_integer_networks_agree_with_their_blurred_copies():
    # Scaling by 3^40 hides the integers, so the exact path decides what the separation bound did.
    for seed, architecture in enumerate([(2, 9, 9, 9, 1), (3, 7, 7, 1), (5, 5, 4, 1)]):
        layers = [
            (np.sign(np.round(3 * a.weights)), np.round(9 * a.biases))
            for a in Network.random(architecture, seed).layers
        ]
        small = [fractions(part) / 3**40 for part in layers[0]]
        blurred = Network([small, (fractions(layers[1][0]) * 3**40, layers[1][1]), *layers[2:]])
        assert np.array_equal(patterns(Network(layers)), patterns(blurred))
