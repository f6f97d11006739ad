"""Regions and facets by linear programs, against the cutter and the reference, which use none."""

from fractions import Fraction

import numpy as np
import pytest

from exactfd.core.budget import Budget
from exactfd.geometry import enumeration, regions
from exactfd.geometry.linear import feasibility
from exactfd.geometry.points import signs_at
from exactfd.network import Network
from tests import reference
from tests.cases import CASES, random_case
from tests.graphs import GRAPHS, random_graph_case


def by_programs(net, box):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enumeration, "_MOST_BOUNDED", -1)
        return regions(net, box)


def check_against_the_cutter(net, box):
    found = by_programs(net, box)
    assert sorted(found.patterns.tolist()) == sorted(regions(net, box).patterns.tolist())
    for block in found._blocks:
        points = block.points(range(len(block)))
        assert np.array_equal(signs_at(block.net, points), block.signs)
        for x, (low, high) in zip(points.T, block.domain.sides, strict=True):
            assert low is None or (low < x).all()
            assert high is None or (x < high).all()


@pytest.mark.parametrize("name", CASES)
def test_degenerate_chains(name):
    check_against_the_cutter(*CASES[name])


def test_graphs_and_random_networks():
    for net in GRAPHS.values():
        check_against_the_cutter(net, (-1, 1))
    for seed in range(40):
        check_against_the_cutter(*random_case(seed))
        check_against_the_cutter(*random_graph_case(seed))


def test_layers_too_large_to_write_out_go_by_programs(monkeypatch):
    expected = sorted(regions(GRAPHS["max_pool"]).patterns.tolist())
    monkeypatch.setattr(enumeration, "MAX_WRITTEN", 1)
    monkeypatch.setattr(enumeration, "Plan", None)
    assert sorted(regions(GRAPHS["max_pool"]).patterns.tolist()) == expected


def test_the_exact_simplex_method_alone(monkeypatch):
    monkeypatch.setattr(feasibility.Feasibility, "_solve", lambda _: False)
    for seed in range(40, 80):
        check_against_the_cutter(*random_case(seed))


def test_a_tiny_box_in_many_inputs_holds_the_orthants_of_the_walls_through_it():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(40, 64))
    biases = np.where(np.arange(40) < 5, 0, rng.choice([-1, 1], 40))
    net = Network([(weights, biases), *Network.random((40, 20, 1)).layers])
    found = regions(net, (Fraction(-1, 10**30), Fraction(1, 10**30)))
    assert len(found) == 2**5
    assert all(reference.signs_at(net, region.point) == region.pattern for region in found[::4])
    assert enumeration.changing_gates(net, found.domain, Budget()) == 5


def test_inputs_that_nothing_reads_change_no_pattern():
    first, *rest = Network.random((3, 6, 6, 1)).layers
    weights = np.pad(first.weights, ((0, 0), (0, 67)))
    for side in [(-1, 1), (0, None)]:
        wide = regions(Network([(weights, first.biases), *rest]), side)
        assert sorted(map(tuple, wide.patterns)) == sorted(reference.regions(Network([first, *rest]), side))
