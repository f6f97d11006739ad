"""The checker's own regions, against the tests' plain reference and the search."""

from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from exactfd.certificates import dimension_certificate, regions_certificate
from exactfd.checker import cells, check_value, cones, programs
from tests import reference, reference_graphs
from tests.cases import random_case
from tests.graphs import GRAPHS, random_graph_case


@pytest.fixture(params=["cones", "programs"])
def method(request, monkeypatch):
    if request.param == "programs":
        monkeypatch.setattr(programs, "_MANY_DOUBLINGS", -1)


def assert_count(net, box, count, nonsmooth):
    verdict = check_value(regions_certificate(net, box, count, nonsmooth))
    assert verdict, str(verdict)


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 3000), marks=pytest.mark.slow)])
def test_degenerate_chains(seeds, method):
    for seed in seeds:
        net, box = random_case(seed)
        smooth = [reference.is_smooth(net, signs) for signs in reference.regions(net, box)]
        assert_count(net, box, len(smooth), smooth.count(False))


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 3000), marks=pytest.mark.slow)])
def test_degenerate_graphs(seeds, method):
    for seed in seeds:
        net, box = random_graph_case(seed)
        found = fd.regions(net, box)
        assert_count(net, box, len(found), found.nonsmooth)


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs(name):
    net = GRAPHS[name]
    assert_count(net, None, len(reference_graphs.regions(net)), fd.regions(net).nonsmooth)


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize(
    "box", [None, "-1:1,0:inf,-inf:inf,-inf:2", "0:1,1:1,-1:1,-inf:inf", "0:0,1:1,2:2,3:3"]
)
def test_mixed_domains_in_small_groups(monkeypatch, biases, box):
    monkeypatch.setattr(cells, "_VALUES_AT_ONCE", 2000)
    monkeypatch.setattr(cones, "_PAIRS_AT_ONCE", 500)
    net = fd.Network.random((4, 5, 4, 3, 1), biases=biases)
    found = fd.regions(net, box)
    assert_count(net, box, len(found), found.nonsmooth)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("nudge", [0, Fraction(1, 2**45), Fraction(1, 2**80)])
def test_walls_that_meet_or_nearly_meet(seed, nudge):
    rng = np.random.default_rng(seed)

    def drawn(*shape):
        return rng.integers(-2, 3, shape) + nudge * rng.integers(-1, 2, shape).astype(object)

    net = fd.Network([(drawn(7, 3), drawn(7)), (drawn(6, 7), drawn(6)), (drawn(1, 6), None)])
    found = fd.regions(net)
    assert_count(net, None, len(found), found.nonsmooth)


@pytest.mark.parametrize("seed", range(3))
def test_programs_where_many_walls_meet(seed, monkeypatch):
    monkeypatch.setattr(programs, "_MANY_DOUBLINGS", -1)
    rng = np.random.default_rng(seed)
    net = fd.Network([(rng.integers(-1, 2, (6, 4)), None), (rng.integers(-1, 2, (3, 6)), None)], True)
    box = "0:1,-1:1,-inf:0,-inf:inf"
    found = fd.regions(net, box)
    assert_count(net, box, len(found), found.nonsmooth)


def test_a_small_box_in_many_inputs():
    net = fd.Network.random((64, 16, 16, 1))
    box = ("0.49", "0.51")
    count = len(fd.regions(net, box))
    assert count > 1
    assert_count(net, box, count, 0)
    assert not check_value(regions_certificate(net, box, count - 1, 0))
    assert check_value(dimension_certificate(fd.dimension(net, box)))


def test_few_gates_after_a_wide_layer_with_none():
    rng = np.random.default_rng(0)
    linear = (rng.integers(-3, 4, (30, 40)), None, False)
    net = fd.Network([linear, (rng.integers(-3, 4, (3, 30)), [1, 2, 3]), ([[1, 1, 1]], None)])
    assert_count(net, None, 2**3, 0)
