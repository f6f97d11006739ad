"""Regions, walls and smoothness of networks that are no dense chains."""

import random
from fractions import Fraction

import numpy as np
import pytest

from exactfd.core.layer import FIXED
from exactfd.core.passes import floats
from exactfd.errors import InputError
from exactfd.geometry import Restriction, nonsmooth, regions, smoothness, stream
from exactfd.geometry.affine import affine_map, rounded_affine_maps
from exactfd.geometry.points import on_walls, signs_at
from exactfd.network import Network
from tests import reference_graphs
from tests.cases import random_case
from tests.graphs import GRAPHS, Sketch, random_graph_case

SEEDS = range(120)


def check_regions(net, box):
    expected = reference_graphs.regions(net, box)
    found = regions(net, box)
    assert sorted(reference_graphs.choices_at(net, region.point) for region in found) == sorted(expected)
    for region in found[::3]:
        weights, biases = region.affine_map
        for point in (region.point, *region.vertices):
            assert tuple(np.array(weights) @ point + biases) == reference_graphs.outputs(net, point)
    exact = np.array([affine_map(net, pattern) for pattern in found.patterns], float)
    assert np.allclose(rounded_affine_maps(net, found.patterns, 1e-6), exact, 1e-6, 0)
    if found.domain.is_bounded:
        assert sum(region.volume for region in found) == np.prod([b - a for a, b in found.domain.sides])


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs(name):
    check_regions(GRAPHS[name], None)


def test_random_graphs():
    for seed in SEEDS:
        check_regions(*random_graph_case(seed))


def test_a_box_that_fixes_inputs_is_the_slice_through_them():
    for seed in range(40):
        net, _ = random_graph_case(seed) if seed % 2 else random_case(seed, inputs=3)
        box = [(-1, 2) if (seed + j) % 3 else (Fraction(seed % 4, 3),) * 2 for j in range(net.inputs)]
        if net.clamp is not None:
            continue
        found = regions(net, box)
        free = [j for j, (low, high) in enumerate(box) if low != high]
        assert sum(region.volume for region in found) == 3 ** len(free)
        choices = {reference_graphs.choices_at(net, region.point) for region in found}
        assert len(choices) == len(found)
        rng = np.random.default_rng(seed)
        for _ in range(20):
            point = [low + (high - low) * Fraction(rng.random()) for low, high in box]
            assert reference_graphs.choices_at(net, point) in choices
        for region in found:
            weights, biases = region.affine_map
            for point in (region.point, *region.vertices):
                assert all(low <= x <= high for x, (low, high) in zip(point, box, strict=True))
                assert tuple(np.array(weights) @ point + biases) == net(point)


def test_a_restriction_keeps_the_parameters_and_their_gradients():
    net = Network.random((3, 4, 2))
    part = Restriction(net, "-1:1,0.25:0.25,0:0")
    points = np.array([[0.5], [-0.75]])
    top = np.ones((2, 2))
    assert np.allclose(floats.gradients(part.net, points, top), floats.gradients(net, part.lift(points), top))
    with pytest.raises(InputError, match="fixes input 2"):
        net.inner_box(part.box)


def test_a_maximum_of_four_has_a_region_for_each_winner():
    s = Sketch(4)
    net = s.network(s.max_pool(s.reshape(s.input, (1, 4)), 4))
    assert [region.volume for region in regions(net, (0, 1))] == [Fraction(1, 4)] * 4
    assert len(regions(net)) == 4


def depends_on_its_zeros(net, signs, point, rng):
    """Whether the slopes given to the gates at 0 change the outputs, at random parameters."""
    theta = [rng.randrange(1, 10**9) for _ in range(net.parameters)]
    point = [rng.randrange(10**9) for _ in range(net.inputs)] if point is None else list(map(Fraction, point))
    outputs = []
    for _ in range(2):
        h = point
        for depth in range(len(net.layers)):
            layer = net.sparse(depth)
            z = [0] * layer.width
            for target, source, term in zip(layer.targets, layer.sources, layer.terms, strict=True):
                weight = 1 if layer.parameters[term] == FIXED else theta[layer.parameters[term]]
                z[target] += Fraction(layer.coefficients[term]) * weight * [*h, 1][source]
            for unit, sign in enumerate(signs[net.gates_of(depth)]):
                z[unit] *= int(sign > 0) if sign else rng.randrange(10**9)
            h = z
        outputs.append(h)
    return outputs[0] != outputs[1]


def test_a_fault_is_a_zero_whose_slope_matters():
    rng = random.Random(0)
    faults = 0
    for seed in SEEDS:
        net, _ = random_graph_case(seed)
        points = np.random.default_rng(seed).integers(-1, 2, (6, net.inputs)).astype(float)
        batch = signs_at(net, points)
        cases = [(next(stream(net, net.inner_box())).signs[:6], None), (batch, points)]
        for signs, at in cases[: 1 if net.is_chain else 2]:
            for i, fault in enumerate(nonsmooth(net, signs, at)):
                assert (fault >= 0) == depends_on_its_zeros(net, signs[i], None if at is None else at[i], rng)
                faults += fault >= 0
    assert faults > 50


def test_the_rule_for_chains_is_the_general_one():
    for seed in range(150):
        net = random_case(seed)[0]
        signs = np.random.default_rng(seed).integers(-1, 2, (30, net.gates), np.int8)
        assert np.array_equal(smoothness._faults_in_graph(net, signs, None), nonsmooth(net, signs)), seed


def test_equal_patches_tie_harmlessly():
    s = Sketch((1, 4))
    net = s.network(s.max_pool(s.filters(s.input, 1, 2), 3))
    points = np.array([[1.0, 1, 1, 1], [0, 0, 0, 0]])
    signs = signs_at(net, points)
    assert not signs.any()
    assert on_walls(net, points, signs).tolist() == nonsmooth(net, signs, points).tolist() == [-1, -1]


def test_only_a_tie_for_the_greatest_is_a_wall():
    s = Sketch(3)
    a, c, d = (s.dense(s.input, [row]) for row in np.identity(3))
    net = s.network(s.maximum(a, s.scale(a, -1), c, d))
    points = np.array([[2.0, 1, 1], [1, 2, 2], [2, 1, 2]])
    assert (on_walls(net, points, signs_at(net, points)) >= 0).tolist() == [False, True, True]
    hidden = s.network(s.maximum(a, c, a, d))  # the final is 0 all around, and hides the tie of a and d
    assert on_walls(hidden, points[2:], signs_at(hidden, points[2:]))[0] >= 0
