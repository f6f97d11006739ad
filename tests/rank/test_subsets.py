import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from exactfd.geometry.points import signs_at
from exactfd.rank.subsets import profile, span_dimension
from tests import reference
from tests.cases import random_case


@given(st.integers(0, 10**9))
def test_the_rank_after_each_point(seed):
    net = random_case(seed, inputs=2)[0]
    points = np.random.default_rng(seed).integers(-4, 5, (12, net.inputs)) / 2
    gates = signs_at(net, points) > 0
    expected = [reference.dimension(net, points=points[: i + 1].tolist()) for i in range(len(points))]
    assert profile(net, gates, points) == expected
    assert span_dimension(net, gates, points).value == expected[-1]


@given(st.integers(0, 10**9))
def test_the_rank_after_each_region(seed):
    net, box = random_case(seed, inputs=2)
    gates = np.array(list(reference.regions(net, box))) > 0
    ranks = profile(net, gates)
    assert ranks[-1] == reference.dimension(net, box)
    assert span_dimension(net, gates[: len(gates) // 2]).value == [0, *ranks][len(gates) // 2]
