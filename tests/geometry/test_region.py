import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exactfd.errors import InputError, OutOfBudget
from exactfd.geometry import iter_regions, regions
from exactfd.network import Network
from tests import reference
from tests.cases import CASES, random_case


def agree_with_reference(net, box):
    found = regions(net, box)
    assert sorted(region.pattern for region in found) == sorted(reference.regions(net, box))
    for region in found:
        assert reference.signs_at(net, region.point) == region.pattern
        assert region.smooth == reference.is_smooth(net, region.pattern)
        for x, (low, high) in zip(region.point, found.domain.sides, strict=True):
            assert (low is None or low < x) and (high is None or x < high)
    return found


def check_geometry(net, found):
    """The map must hold at all the generators, and they must lie in the closure and span the space."""
    for region in found:
        a, b = map(np.array, region.affine_map)
        point = np.array(region.point)
        far = [point + 10**6 * np.array(ray) for ray in region.rays]
        for x in [point, *map(np.array, region.vertices), *far]:
            assert tuple(a @ x + b) == net(x)
            assert reference.signs_at(net, (x + point) / 2) == region.pattern
        assert len(region.vertices) + len(region.rays) > net.inputs
    whole = math.prod(high - low for low, high in found.domain.sides) if found.domain.is_bounded else math.inf
    volumes = [region.volume for region in found]
    assert min(volumes) > 0
    assert (math.inf if math.inf in volumes else sum(volumes)) == whole


@pytest.mark.parametrize("name", CASES)
def test_degenerate_networks(name):
    net, box = CASES[name]
    check_geometry(net, agree_with_reference(net, box))


def test_random_small_networks():
    for seed in range(400):
        agree_with_reference(*random_case(seed))


def test_geometry_of_random_small_networks():
    for seed in range(400, 460):
        net, box = random_case(seed)
        check_geometry(net, regions(net, box))


def test_degenerate_networks_with_more_inputs():
    for seed in range(40):
        agree_with_reference(*random_case(seed, inputs=6, width=4, depth=2))


@pytest.mark.slow
def test_many_random_networks():
    for seed in range(1000, 21000):
        agree_with_reference(*random_case(seed, inputs=5, width=4))


@st.composite
def integer_layers(draw):
    widths = draw(st.lists(st.integers(1, 3), min_size=3, max_size=4))
    matrices = [
        np.array(draw(st.lists(st.integers(-2, 2), min_size=(m + 1) * n, max_size=(m + 1) * n))).reshape(
            n, -1
        )
        for m, n in pairwise(widths)
    ]
    return [(matrix[:, :-1], matrix[:, -1]) for matrix in matrices]


@given(integer_layers(), st.sampled_from([None, (-1, 1), (0, None)]))
def test_small_integer_networks(layers, box):
    agree_with_reference(Network(layers, output_relu=True), box)


@given(integer_layers(), st.sampled_from([3, Fraction(1, 7), 2**30, Fraction(1, 2**200)]), st.data())
def test_scaling_and_permuting_neurons_only_permutes_signs(layers, factor, data):
    (w1, b1), (w2, b2), *rest = layers
    order = data.draw(st.permutations(range(len(w1))))
    scale = np.array([Fraction(factor) ** k for k in range(len(w1))])
    disguised = Network([(w1[order] * scale[:, None], b1[order] * scale), (w2[:, order] / scale, b2), *rest])
    expected = regions(Network(layers)).patterns
    expected[:, : len(order)] = expected[:, order]
    assert sorted(regions(disguised).patterns.tolist()) == sorted(expected.tolist())


@pytest.mark.parametrize(
    ("architecture", "everywhere", "in_cube"),
    [
        ((1, 3, 3, 1), 5, 5),
        ((1, 16, 16, 16, 1), 53, 50),
        ((1, 64, 64, 64, 1), 193, 180),
        ((2, 5, 5, 1), 60, 45),
        ((2, 16, 16, 1), 450, 412),
        ((2, 32, 32, 32, 1), 4515, 3897),
        ((3, 8, 8, 8, 1), 2769, 2140),
        ((4, 12, 12, 1), 13373, 9709),
        ((5, 5, 5, 5, 1), 1044, 720),
    ],
)
def test_known_counts(architecture, everywhere, in_cube):
    net = Network.random(architecture)
    assert (len(regions(net)), len(regions(net, (-1, 1)))) == (everywhere, in_cube)


def test_regions_are_a_sequence():
    found = regions(Network.random((2, 32, 32, 1)))
    listed = [region.pattern for region in found]
    assert listed == [region.pattern for region in iter_regions(found.network)]
    assert listed == list(map(tuple, found.patterns.tolist()))
    assert [region.pattern for region in (found[-1], *found[510:514])] == [listed[-1], *listed[510:514]]
    assert reference.signs_at(found.network, found[700].point) == listed[700]
    with pytest.raises(IndexError):
        found[len(found)]


def test_labels_and_smoothness():
    found = regions(*CASES["dark layer"])
    assert {region.label: region.smooth for region in found} == {
        "--,0,0": True,
        "+-,+,+": True,
        "++,+,+": True,
        "++,-,0": True,
    }
    net, _ = CASES["zeroed neuron"]
    assert regions(net).nonsmooth == sum(not reference.is_smooth(net, s) for s in reference.regions(net)) > 0


def test_bad_arguments():
    net = Network.random((2, 3, 1))
    for call in (
        lambda: regions("net.onnx"),
        lambda: iter_regions(net, (2, 1)),
        lambda: regions(net, jobs=0),
    ):
        with pytest.raises(InputError):
            call()
    with pytest.raises(OutOfBudget):
        regions(net, budget=0)
