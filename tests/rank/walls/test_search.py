import random
import sys
from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from exactfd.certificates.walls import spell_walls
from exactfd.core.algebra import primes
from exactfd.core.budget import Budget
from exactfd.jacobian import RowSpace
from exactfd.network import Network
from exactfd.rank.walls import WallSearch, schur
from tests import reference
from tests.cases import CASES, random_case, random_network
from tests.rank.walls.support import accepted, searched

# Their regions are too thin, or too far out, for floats to steer to.
OUT_OF_REACH = {"thin box", "walls one ulp apart", "beyond floats", "subnormal weights"}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("zeros", ["off", "exclude"])
def test_named_cases(name, zeros, closes):
    net, box = CASES[name]
    true = reference.dimension(net, box, zeros=zeros) or 0
    walls = searched(net, box, smooth_only=zeros == "exclude")
    assert walls.lower <= true
    assert walls.lower == true or name in OUT_OF_REACH or not closes
    assert not walls.lower or accepted(net, walls, box, zeros)


def test_degenerate_networks(closes):
    reached = 0
    for seed in range(60):
        net, box = random_case(seed)
        walls, true = searched(net, box, rounds=1), reference.dimension(net, box)
        assert walls.lower <= true, seed
        assert accepted(net, walls, box), seed
        reached += walls.lower == true
    assert reached >= 57 or not closes


def test_every_pattern_is_that_of_a_region_at_its_point():
    for net, box in [*CASES.values(), *map(random_case, range(30))]:
        walls, regions = searched(net, box, rounds=1), reference.regions(net, box)
        assert len(np.unique(walls.gates, axis=0)) == len(walls.gates) > 0
        for i, gates in enumerate(walls.gates):
            point = net.user_points(walls.point(i)[None])[0]
            signs = reference.signs_at(net, point)
            assert signs in regions and [sign > 0 for sign in signs] == gates.tolist()
            for x, (low, high) in zip(point.tolist(), net.domain(box).sides, strict=True):
                assert (low is None or low < x) and (high is None or x < high)


def first_columns(walls):
    return [block.columns[0] for block in walls.evidence().blocks]


def test_a_repeated_wall_counts_once(blocks_alone):
    net = Network([([[1], [1]], [0, 0]), ([[1, 1]], [0])])
    walls = searched(net)
    assert walls.lower == reference.dimension(net) == 3
    assert min(first_columns(walls)) >= 2 and accepted(net, walls)


def test_a_wall_with_no_gain_is_no_witness():
    cancelling = [([[1]], [0]), ([[1], [1]], [1, 1]), ([[1, -1]], [0])]
    assert min(first_columns(searched(Network(cancelling)))) >= 2


@pytest.mark.parametrize(
    ("architecture", "box", "dimension"),
    [
        ("1,16,16,16,1", None, 106),
        ("2,16,16,1", None, 256),
        ("2,16,16,1", (-1, 1), 242),
        ("3,8,8,8,1", (-1, 1), 160),
        ("2,32,32,32,1", None, 1665),
        ("5,5,5,5,1", None, 81),
        ("15,15,15,15,1", None, 691),
    ],
)
def test_reaches_the_enumerated_dimension(architecture, box, dimension):
    net = Network.random(architecture)
    walls = WallSearch(net, net.inner_box(box))
    for _ in range(7):
        if walls.lower < dimension:
            walls.advance(Budget())
    assert walls.lower == dimension


@pytest.mark.parametrize("box", [None, (0, 1), (0, None), ("0.3", "0.5")])
@pytest.mark.parametrize("options", [{}, {"biases": False}, {"output_relu": True}])
def test_wide_inputs_share_lines_and_lose_no_rank(box, options):
    net = Network.random((40, 12, 12, 2), 1, **options)
    walls = searched(net, box)
    rows = RowSpace(net, next(primes(net.denominator)))
    rows.add(walls.gates)
    assert walls.lower == rows.rank
    assert any(i != j for i, j, _ in walls.evidence().points)
    assert accepted(net, walls, box)


def test_degenerate_networks_with_wide_inputs_and_extreme_boxes():
    boxes = [None, (0, 1), (1000, "1000.001"), (-(10**400), 10**400), (0, Fraction(1, 10**330))]
    for seed in range(50):
        net, box = random_network(random.Random(seed), inputs=70, width=6), boxes[seed % len(boxes)]
        walls, rows = searched(net, box, rounds=1), RowSpace(net, next(primes(net.denominator)))
        rows.add(walls.gates)
        assert walls.lower == rows.rank and accepted(net, walls, box), seed


def test_blocks_alone_reach_the_bound_of_a_wide_network():
    net = Network.random((1000, 48, 48, 3))
    walls = searched(net, rounds=3)
    assert walls.lower == net.architecture_bound and not walls.evidence().rows
    assert accepted(net, walls)


def test_closing_only_some_columns_is_still_a_proof(monkeypatch):
    monkeypatch.setattr(schur, "_MAX_COLUMNS", 9)
    net = Network.random((2, 16, 16, 1))
    walls = searched(net, rounds=4)
    assert 0 < len(walls.evidence().rows) <= 9 and accepted(net, walls)


def test_a_linear_neuron_with_one_zero_parameter():
    net = Network([([[0]], None, False), ([[1]], [1])])
    assert searched(net).lower == reference.dimension(net) == 2


def test_weights_that_vanish_modulo_the_first_prime():
    p = next(primes())
    net = Network([([[1, 0], [0, 1]], [0, 1]), ([[p, 2 * p]], [1])])
    assert searched(net).lower == reference.dimension(net) == net.architecture_bound


def test_exact_points_reach_what_floats_cannot():
    net, box = CASES["walls one ulp apart"]
    walls = searched(net, box)
    assert walls.lower < reference.dimension(net, box)
    walls.add(np.array(list(reference.regions(net, box).values()), object))
    walls.advance(Budget())
    assert walls.lower == reference.dimension(net, box) and accepted(net, walls, box)


def test_points_outside_on_the_boundary_or_on_a_wall_are_ignored():
    net = Network([([[1], [-1], [1]], [0, 0, -1]), ([[1, 1, 1]], [0])])
    walls = WallSearch(net, net.inner_box((-1, 1)))
    walls.add(np.array([[2], [Fraction(1)], [-1], [0]], object))
    assert not len(walls.gates)
    walls.add(np.array([[Fraction(1, 3)]], object))
    assert walls.point(0).tolist() == [Fraction(1, 3)]


def test_is_deterministic_and_stalls():
    first, second = (searched(Network.random((2, 5, 5, 1)), rounds=3) for _ in range(2))
    assert first.stalled and first.lower == 40
    assert spell_walls(first.evidence()) == spell_walls(second.evidence())
    assert (first.gates == second.gates).all()


class Counted(Budget):
    """Ends after so many looks at the clock."""

    def __init__(self, looks):
        super().__init__()
        self.looks = looks

    @property
    def remaining(self):
        self.looks -= 1
        return float(self.looks >= 0)


def test_a_round_cut_short_anywhere_keeps_a_proof_and_goes_on():
    net = Network.random((2, 16, 16, 1))
    walls, bounds = WallSearch(net, net.inner_box()), []
    for looks in range(50):
        walls.advance(Counted(looks))
        bounds.append(walls.lower)
    assert bounds == sorted(bounds) and bounds[0] == 0 and bounds[-1] >= 250 and accepted(net, walls)


def test_an_interrupt_at_any_line_keeps_a_proof():
    net, rng = Network.random((2, 5, 5, 1)), random.Random(0)
    searched(net)

    def trace(frame, event, _):
        nonlocal lines
        lines -= event == "line"
        if lines < 0:
            raise KeyboardInterrupt
        return trace if "walls" in frame.f_globals["__name__"] else None

    for _ in range(30):
        walls, lines, previous = WallSearch(net, net.inner_box()), rng.randrange(2000), sys.gettrace()
        with pytest.raises(KeyboardInterrupt):
            sys.settrace(trace)
            try:
                for _ in range(9):
                    walls.advance(Budget())
            finally:
                sys.settrace(previous)
        before = walls.lower
        assert not before or accepted(net, walls)
        walls.advance(Budget())
        assert before <= walls.lower <= 40 and accepted(net, walls)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("mnist_256x2.onnx", 268_810),
        ("dfdx_mnist.safetensors", 471_370),
        ("acasxu_1_1.nnet", 11_800),
        ("hcas_pra0_tau00.nnet", 2101),
    ],
)
def test_trained_networks(networks, name, least):
    is_weights_alone = name.endswith(".safetensors")
    if is_weights_alone:
        pytest.importorskip("safetensors")
    net = fd.load(networks / name, activation="relu" if is_weights_alone else None)
    walls = WallSearch(net, net.inner_box())
    for _ in range(12):
        if walls.lower < least:
            walls.advance(Budget())
    assert walls.lower >= least and accepted(net, walls)


@pytest.mark.slow
def test_a_network_too_large_to_enumerate():
    net = Network.random((784, 256, 256, 10))
    walls = searched(net, rounds=4)
    assert walls.lower == 268_810 and accepted(net, walls)


def altered(architecture, depth, change):
    layers = [[a.weights.copy(), a.biases.copy(), a.relu] for a in Network.random(architecture).layers]
    change(layers[depth])
    return Network(map(tuple, layers))


def always_on(layer):
    layer[0][3] = abs(layer[0][3])
    layer[1][3] = 1


def without_activation(layer):
    layer[2] = False


def zeroed(layer):
    layer[0][:] = 0


@pytest.mark.parametrize(
    ("architecture", "depth", "change", "dimension"),
    [
        ("300,20,20,2", 1, always_on, 6482 - 40 - 1),
        ("300,20,20,2", 1, zeroed, 2 * 21),
        ("300,20,20,2", 1, without_activation, 20 * 300 + 2 * 21),
        ("300,20,20,2", 0, without_activation, 20 * 300 + 2 * 21),
        ("300,16,24,2", 0, without_activation, 16 * 300 + 8 * 16 + 2 * 25),
        ("300,20,3", 0, without_activation, 3 * 301),
    ],
)
def test_wide_networks_with_neurons_that_have_no_wall(architecture, depth, change, dimension, monkeypatch):
    monkeypatch.setattr(schur, "_AFFORDABLE", 0)
    net = altered(architecture, depth, change)
    walls = searched(net, rounds=4)
    assert walls.lower == dimension and accepted(net, walls)


def test_a_complement_that_must_choose_its_columns_takes_whole_neurons(monkeypatch):
    monkeypatch.setattr(schur, "_MAX_COLUMNS", 100)
    net = altered("300,20,20,2", 1, zeroed)
    walls = searched(net)
    assert walls.lower == 2 * 21 and accepted(net, walls)


def test_sliding_finds_witnesses_in_the_corners_of_a_box(blocks_alone):
    """Each second-layer neuron is on only where most of its sources with a positive weight are."""
    rng = np.random.default_rng(0)
    first = rng.normal(-0.3, 1, (24, 100))
    second = rng.normal(-0.5, 1, (8, 24))
    net = Network([(first, np.zeros(24)), (second, np.full(8, -20.0)), (rng.normal(size=(1, 8)), [0])])
    walls = searched(net, (0, 1), rounds=1)
    before = walls.lower
    for _ in range(3):
        walls._blocks.absorb(walls._batches._slid(Budget()), Budget())
    assert walls.lower > before and accepted(net, walls, (0, 1))
