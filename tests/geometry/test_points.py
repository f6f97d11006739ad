from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exactfd import Network
from exactfd.geometry.points import first_on_wall, on_walls, signs_at
from tests import reference
from tests.cases import CASES, random_case


def compare(net, seed):
    rng = np.random.default_rng(seed)
    scales = 2.0 ** rng.choice([-1070, -30, 0, 0, 1000], (10, 1))
    points = np.vstack([rng.integers(-2, 3, (20, net.inputs)), rng.normal(size=(10, net.inputs)) * scales])
    inner = net.inner_points(points)
    signs = signs_at(net, inner)
    assert [tuple(row) for row in signs] == [reference.signs_at(net, point) for point in points.tolist()]
    if net.clamp is None:
        regions = reference.regions(net)
        assert (on_walls(net, inner, signs) < 0).tolist() == [tuple(row) in regions for row in signs]


@pytest.mark.parametrize("name", CASES)
def test_named_cases(name):
    compare(CASES[name][0], 0)


@given(st.integers(0, 10**9))
def test_random_cases(seed):
    compare(random_case(seed)[0], seed)


def test_a_sum_that_floats_get_wrong():
    net = Network([([[1, 1, -1]], [Fraction(-1, 2)]), ([[1]], None)])
    assert signs_at(net, np.array([[2.0**60, 1, 2.0**60]])).tolist() == [[1]]


@pytest.mark.parametrize(
    ("point", "wall"),
    [
        ([0.5, 0.5], None),
        ([0.5, 1], "the clamp of input 2"),
        ([2, 0.5], None),  # the first gate is 0 all around
        ([2, 0.25], "layer 1, neuron 2"),
        ([-3, 7], None),
    ],
)
def test_points_on_and_beyond_the_clamp(point, wall):
    net = Network([([[1, 0], [1, 4]], [-1, -2]), ([[1, 1]], None)], clamp=(0, 1))
    given = net.as_points([[0.5, 0.75], point])
    inner = net.inner_points(given)
    assert first_on_wall(net, given, inner, signs_at(net, inner)) == (wall and (1, wall))
