import json
import math
from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from exactfd.cli.main import run
from exactfd.core.normalisation import Normalisation
from exactfd.facts.lipschitz import constant, norms, searches, tangents
from tests import reference_graphs
from tests.cases import CASES, random_case
from tests.graphs import GRAPHS, lenet, random_graph_case

NORMS = [1, 2, math.inf]


def matrix_at(net, point):
    """By exact differences of the reference's outputs, over a step that stays in the region."""
    point = np.array(point, object)
    choices = reference_graphs.choices_at(net, point)
    columns = []
    for axis in np.eye(net.inputs, dtype=object):
        step = Fraction(1, 2**20)
        while reference_graphs.choices_at(net, point + step * axis) != choices:
            step *= step
        moved = reference_graphs.outputs(net, point + step * axis / 2**200)
        columns.append((np.array(moved) - reference_graphs.outputs(net, point)) / step * 2**200)
    return np.array(columns).T


def norm_of(matrix, norm):
    if norm == 2:
        return np.linalg.norm(matrix.astype(float), 2)
    return np.abs(matrix).sum(axis=0 if norm == 1 else 1).max()


def agree(net, box):
    matrices = [matrix_at(net, point) for point in reference_graphs.regions(net, box).values()]
    for norm in NORMS:
        truth = max(norm_of(matrix, norm) for matrix in matrices)
        result = fd.lipschitz(net, box, norm=norm, budget=None)
        attained = norm_of(matrix_at(net, result.point), norm)
        assert result.status == "proved"
        assert truth <= fd.lipschitz(net, box, norm=norm, budget=0).upper * (1 + 1e-14)
        if norm == 2:
            assert [result.lower, result.upper, attained] == pytest.approx([truth] * 3, rel=1e-11)
        else:
            assert result.value == result.lower == result.upper == truth == attained


@pytest.mark.parametrize("name", ["generic", "never on", "opposite walls", "cancelling neurons", "no gates"])
def test_named_cases(name):
    agree(*CASES[name])


@pytest.mark.parametrize("name", ["prelu", "relu6", "residual", "max_pool", "maximum_of_four", "softmax"])
def test_named_graphs(name):
    agree(GRAPHS[name], None)


@pytest.fixture(params=["Listing", "Splitting", "Halving", "intervals"])
def alone(request, monkeypatch):
    """Each search must be right by itself, with no lower bound from sampling to lean on."""
    if request.param == "intervals":
        monkeypatch.setattr(tangents, "_MAX_ENTRIES", 0)
    monkeypatch.setattr(searches, "_LEAF_REGIONS", 8)
    monkeypatch.setattr(searches, "_FINEST", 1 << 27)

    def choose(self):
        kind = getattr(searches, request.param, searches.Splitting)
        if kind is searches.Halving and not (self.problem.domain.is_bounded and self.problem.net.gates):
            kind = searches.Listing
        return [(kind(self.problem), 1), (searches.RandomPoints(self.problem), 1e-30)]

    monkeypatch.setattr(constant._Search, "_choose", choose)
    monkeypatch.setattr(searches.Problem, "try_points", lambda self, points: None)
    return len(request.param)


def test_random_degenerate_networks(alone):
    for seed in range(5):
        agree(*random_case(seed + 10 * alone))
        agree(*random_graph_case(seed + 10 * alone, gates=5))


@pytest.mark.slow
def test_many_more_networks(alone):
    for seed in range(1000, 1120):
        agree(*random_case(seed))
        agree(*random_graph_case(seed))


def test_a_pattern_with_no_interior_does_not_count():
    identity = fd.Network([([[1], [-1]], [0, 0]), ([[1, -1]], [0])])
    assert [fd.lipschitz(identity, norm=norm).value for norm in NORMS] == [1, 1, 1]


def test_halving_agrees_with_listing_every_region(monkeypatch):
    monkeypatch.setattr(searches, "_LEAF_REGIONS", 50)
    net = fd.Network.random((2, 10, 10, 10, 2), 4)
    maps = [np.array(region.affine_map[0]) for region in fd.regions(net, (-2, 2))]
    for norm in (1, math.inf):
        assert fd.lipschitz(net, (-2, 2), norm=norm).value == max(norm_of(matrix, norm) for matrix in maps)


def test_the_constant_is_in_the_users_units_and_follows_a_slice():
    maps = {"input_map": Normalisation.of([10, -2], [1, 1]), "output_map": Normalisation.of(["1/3"], [7])}
    net = fd.Network([([[1, 3]], [0]), ([[1]], [0])], **maps)
    assert fd.lipschitz(net, norm="inf").value == Fraction(16, 3)
    on_slice = fd.lipschitz(net, "1:1,-5:5")
    assert on_slice.value == 2 and on_slice.point[0] == 1
    assert fd.lipschitz(net, "1:1,2:2").value == 0


def test_a_two_norm_has_a_value_only_if_it_is_rational():
    irrational = fd.lipschitz(fd.Network([([[1, 1]], [0])]))
    assert irrational.value is None and irrational.status == "proved"
    assert irrational.lower**2 < 2 < irrational.upper**2 < 2 + 1e-12
    assert fd.lipschitz(fd.Network([([[2, 1], [1, 2]], [0, 0])])).value == 3
    nearly = [np.array([[Fraction(3), Fraction(4)]]), np.array([[Fraction(5), Fraction(1, 10**30)]])]
    assert norms.rational_spectral_norm(nearly) is None


@pytest.mark.parametrize("power", [-1500, -400, 400, 1500])
def test_weights_beyond_the_range_of_floats(power):
    scale = Fraction(2) ** power
    net = fd.Network([([[scale], [-scale]], [0, scale]), ([[3, 1]], [0])])
    assert [fd.lipschitz(net, norm=norm).value for norm in NORMS] == [3 * scale] * 3


def test_bounds_when_the_budget_ends():
    small = fd.Network.random((3, 8, 8, 2))
    early = fd.lipschitz(small, (-1, 1), norm=1, budget=0)
    assert early.status == "bounded" and early.value is None
    assert early.lower <= fd.lipschitz(small, (-1, 1), norm=1).value <= early.upper
    large = fd.lipschitz(lenet(), (0, 1), budget=0.5)
    assert large.status == "bounded" and large.lower < large.upper


def test_the_command(capsys):
    assert run(["lipschitz", "2,4,1", "--norm", "inf", "--box", "0:1", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert Fraction(printed["value"]) == fd.lipschitz(fd.Network.random((2, 4, 1)), (0, 1), norm="inf").value
    assert run(["lipschitz", "20,30,30,1", "--budget", "0"]) == 3
    assert "both bounds proved" in capsys.readouterr().out
    assert run(["lipschitz", "2,4,1", "--norm", "3"]) == 2
    assert run(["lipschitz", "2000,1,2000"]) == 2
    with pytest.raises(fd.InputError, match="norm is 3"):
        fd.lipschitz(fd.Network.random((2, 4, 1)), norm=3)
