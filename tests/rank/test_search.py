"""The route without enumeration, forced on networks small enough for the reference."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import exactfd as fd
from exactfd.certificates import dimension_certificate
from exactfd.checker import check_value
from tests import reference
from tests.cases import CASES, random_case
from tests.stress import only, searched


@pytest.mark.parametrize("name", CASES)
def test_named_cases(name):
    net, box = CASES[name]
    assert searched(net, box).value == reference.dimension(net, box)


@given(st.integers(0, 10**9))
def test_random_degenerate_networks(seed):
    net, box = random_case(seed)
    assert searched(net, box).value == reference.dimension(net, box)


@pytest.mark.parametrize("seed", range(6))
def test_both_routes_agree_below_the_bound(seed):
    net = fd.Network.random((4, 7, 7, 7, 1), seed)
    result = fd.dimension(net, (-1, 1))
    assert searched(net, (-1, 1)).value == result.value


@pytest.mark.parametrize("name", CASES)
def test_the_kernel_on_its_support_alone(name):
    net, box = CASES[name]
    with only("narrow"):
        by_facts = searched(net, box)
    with only("support"):
        by_regions = fd.dimension(net, box)
    for result in (by_facts, by_regions):
        assert (result.status, result.value) == ("proved", reference.dimension(net, box))
        assert check_value(dimension_certificate(result))


def test_the_support_gives_what_all_the_columns_give():
    net = fd.Network.random((2, 32, 32, 32, 1), 0)
    with only("support"):
        assert fd.dimension(net).value == 1665


def test_a_wide_network_on_all_of_its_inputs_needs_no_list_of_regions():
    result = fd.dimension(fd.Network.random((4, 48, 48, 2), 1))
    assert result.status == "proved" and result.value < result.architecture_bound and result.regions is None
    assert check_value(dimension_certificate(result))


@pytest.mark.slow
def test_refuted_facts_supply_the_regions_that_the_walls_miss(networks):
    result = searched(fd.load(networks / "nvjl_cartpole.nnet"), None, budget=120)
    assert (result.status, result.value) == ("proved", 571)
    assert check_value(dimension_certificate(result))


def test_the_bounds_only_tighten():
    shares = []
    result = fd.dimension(
        fd.Network.random((3, 16, 16, 16, 1), 0), progress=lambda _, share: shares.append(share)
    )
    assert result.value < result.architecture_bound
    assert len(set(shares)) > 1 and shares == sorted(shares)


def test_a_network_of_the_size_of_mnist():
    assert fd.dimension(fd.Network.random((784, 256, 256, 10))).value == 268_810


def test_a_nonsmooth_region_met_by_the_walls_is_reported():
    first, second, last = fd.Network.random((30, 20, 20, 1)).layers
    weights = second.weights.copy()
    weights[4, 1:] = 0  # with no bias, it is 0 wherever its one source is off
    result = fd.dimension(fd.Network([first, (weights, None), last]), budget=2)
    assert result.regions is None and "layer 2, neuron 5 is exactly 0" in str(result)
