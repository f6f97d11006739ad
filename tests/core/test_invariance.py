from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from exactfd.core.layer import FIXED
from exactfd.core.numbers import fractions
from exactfd.core.tensor import Tensor
from exactfd.network import Network
from tests import reference_graphs
from tests.cases import random_case
from tests.graphs import GRAPHS, Sketch, lenet, random_graph_case


def with_generic_weights(net, seed=0):
    rng = np.random.default_rng(seed)

    def redraw(tensor):
        values = np.where(
            tensor.free_entries, rng.integers(-999, 999, tensor.shape), fractions(tensor.values)
        )
        return Tensor.of(tensor.name, values, tensor.free, tensor.mask)

    return Network(net.graph.with_tensors(redraw))


def matrix(layer, theta, fixed):
    """[W | b] with a last row for t, at other parameters, or without its fixed part."""
    out = np.zeros((layer.width + 1, layer.fan_in + 1), object)
    out[-1, -1] = fixed
    for unit, source, term in zip(layer.targets, layer.sources, layer.terms, strict=True):
        parameter = layer.parameters[term]
        out[unit, source] += Fraction(layer.coefficients[term]) * (
            fixed if parameter == FIXED else theta[parameter]
        )
    return out


def generator(net, direction, depth):
    size = net.architecture[depth + 1] + 1
    out = np.zeros((size, size), object)
    for (unit, source), rate in direction.generator.get(depth, {}).items():
        assert depth < len(net.layers) - 1
        assert unit == source or unit >= net.layers[depth].gates
        out[unit, source] = rate
    return out


@pytest.mark.parametrize("seed", range(150))
def test_each_direction_makes_the_change_that_its_generator_asks_for(seed):
    named = list(GRAPHS.values())
    net = (named[seed] if seed < len(named) else random_graph_case(seed, gates=30)[0]).contrasts
    theta = np.random.default_rng(seed).integers(-(10**9), 10**9, net.parameters).tolist()
    for direction in net.invariances.directions:
        rates = Counter()
        for i, j, c in zip(direction.parameters, direction.multipliers, direction.coefficients, strict=True):
            rates[i] += Fraction(c) * (1 if j == FIXED else theta[j])
        for depth in range(len(net.layers)):
            m = matrix(net.sparse(depth), theta, 1)
            wanted = generator(net, direction, depth) @ m - m @ generator(net, direction, depth - 1)
            assert (matrix(net.sparse(depth), rates, 0) == wanted).all()


@pytest.mark.parametrize("seed", range(60))
def test_no_weights_exceed_the_bound(seed):
    net = (random_graph_case(seed, gates=5) if seed % 4 else random_case(seed))[0]
    assert reference_graphs.dimension(with_generic_weights(net)) <= net.architecture_bound


@pytest.mark.parametrize(
    ("name", "bound"),
    {
        "maxout": 13,
        "batch_norm": 10,
        "batch_norm_with_a_fixed_shift": 10,
        "padded_linear_convolutions": 5,
        "pruned": 3,
        "softmax": 14,
        "pruned_softmax": 11,
        "adapter": 12,
        "prelu": 13,
    }.items(),
)
def test_bounds_that_an_obvious_rule_gets_wrong(name, bound):
    assert GRAPHS[name].architecture_bound == bound


def test_linear_layers():
    def linear(*widths):
        shapes = zip(widths[1:], widths, strict=False)
        return Network([(np.ones(shape), np.ones(shape[0]), False) for shape in shapes])

    assert linear(1, 3, 1).architecture_bound == 2
    assert linear(6, 2, 5).architecture_bound == 2 * (6 + 5 - 2) + 5
    assert linear(300, 200, 10).architecture_bound == 3010


def test_a_filter_with_no_bias_scales_against_its_normalisation():
    s = Sketch((2, 4))
    net = s.network(s.linear(s.relu(s.normalise(s.filters(s.input, 3, 2, bias=False, padding=1))), 1))
    assert net.architecture_bound == net.parameters - 2 * 3


def test_channels_that_a_shortcut_joins_share_one_scale():
    s = Sketch((1, 5))
    stream = s.relu(s.filters(s.input, 2, 3))
    branch = s.filters(s.relu(s.filters(stream, 3, 3, padding=1)), 2, 3, padding=1)
    net = s.network(s.linear(s.relu(s.add(stream, branch)), 1))
    assert net.architecture_bound == net.parameters - 2 - 3


def test_lenet():
    net = lenet()
    assert (net.parameters, net.architecture_bound) == (61_706, 61_480)


def test_the_channels_of_a_convolution_with_no_activation_mix():
    s = Sketch((2, 12, 12))
    net = s.network(s.linear(s.relu(s.filters(s.filters(s.input, 5, 3, 3), 4, 3, 3)), 1))
    assert net.architecture_bound == net.parameters - 5 * 5 - 5 - 4
