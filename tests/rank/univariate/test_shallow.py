import random
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from flint import fmpq, fmpq_mat

from exactfd.core.budget import Budget
from exactfd.errors import OutOfBudget
from exactfd.network import Network
from exactfd.rank.univariate import Shallow, applies, shallow_dimension
from exactfd.rank.univariate.line import PLACES, exact, fraction, inside, slices
from tests import reference
from tests.cases import random_box

SMALL = [-2, -1, -1, 0, 0, 1, 1, 2]
EXTREME = [0, 1, -1, 1 + 2.0**-52, 5e-324, -(2.0**1000), Fraction(1, 3), Fraction(-1, 10**400), 10**400]


def shallow_case(seed):
    rng = random.Random(seed)
    n, values = rng.randint(1, 6), rng.choice([SMALL, SMALL, [-1, 0, 1], range(-9, 10), EXTREME])

    def draw(count, chance=1):
        return [rng.choice(values) for _ in range(count)] if rng.random() < chance else None

    layers = [([[w] for w in draw(n)], draw(n, 0.8)), ([draw(n)], draw(1, 0.5))]
    return Network(layers, rng.random() < 0.5), random_box(rng, 1)


def reference_rank(net, patterns):
    rows = [[exact(a) for a in row] for signs in patterns for row in reference.jacobian_rows(net, signs)]
    return fmpq_mat(rows).rref()[1] if rows else 0


def check_against_reference(seed):
    net, box = shallow_case(seed)
    regions = reference.regions(net, box)
    patterns = sorted(regions, key=regions.get)
    shallow, found = Shallow(net, net.inner_box(box)), shallow_dimension(net, net.inner_box(box))
    points = [fraction(inside(*side)) for side in pairwise(shallow.ends)]
    assert [reference.signs_at(net, [x]) for x in points] == patterns
    assert [gate < 0 for gate in shallow.faults] == [reference.is_smooth(net, signs) for signs in patterns]
    assert all(signs[gate] == 0 for signs, gate in zip(patterns, shallow.faults, strict=True) if gate >= 0)
    assert (found.regions, found.nonsmooth) == (len(patterns), sum(gate >= 0 for gate in shallow.faults))
    assert found.value == reference.dimension(net, box)
    assert found.smooth_value == reference.dimension(net, box, zeros="exclude")
    order = random.Random(seed).sample(range(len(patterns)), len(patterns))
    ranks = [reference_rank(net, [patterns[i] for i in order[: k + 1]]) for k in range(len(order))]
    assert shallow.profile(order) == ranks
    assert [shallow.rank(order[:k]) for k in range(len(order) + 1)] == [0, *ranks]


@pytest.mark.parametrize("count", [600, pytest.param(20_000, marks=pytest.mark.slow)])
def test_degenerate_networks_agree_with_the_reference(count):
    for seed in range(count):
        check_against_reference(seed)


def test_batches_with_single_points_agree_with_the_reference():
    decided = 0
    for seed in range(600):
        (net, box), rng = shallow_case(seed), random.Random(seed)
        shallow = Shallow(net, net.inner_box(box))
        held = {i: count for i in range(len(shallow)) if (count := rng.choice([0, 1, 1, 2]))}
        points = [
            [fraction(inside(*shallow.ends[i : i + 2], k * (PLACES - 1)))]
            for i in held
            for k in range(held[i])
        ]
        rank = shallow.batch_rank(held, [i for i in held if held[i] == 1])
        if rank is not None:
            assert rank == (reference.dimension(net, points=points) or 0), seed
            decided += 1 in held.values()
    assert decided > 150


def test_a_wide_generic_network_reaches_the_bound():
    net = Network.random((1, 20_000, 1), seed=3)
    found = shallow_dimension(net, net.inner_box())
    assert (found.value, found.regions) == (40_001, 20_001)
    with pytest.raises(OutOfBudget):
        shallow_dimension(net, net.inner_box(), Budget(0))


def test_it_applies_to_one_hidden_relu_layer_only():
    assert applies(Network.random((1, 3, 1), output_relu=True))
    assert not any(applies(Network.random(widths)) for widths in [(1, 1), (2, 3, 1), (1, 3, 2), (1, 2, 2, 1)])
    assert not applies(Network([([[1]], [0], False), ([[1]], [0])]))


@pytest.mark.parametrize("dtype", [float, object])
def test_points_are_placed_exactly_beside_ends_that_no_float_holds(dtype):
    values = [-1.0, 0.0, 0.1, 0.1, 1 / 3, 0.5, 1.0, 2.0]
    points = np.array([Fraction(x) for x in values], dtype=dtype)
    ends = [fmpq(0), fmpq(1, 10), fmpq(1, 3), fmpq(1, 2), fmpq(1)]
    assert [[values[i] for i in part] for part in slices(ends, points)] == [[0], [0.1, 0.1, 1 / 3], [], [1]]
    assert slices([None, fmpq(10**400), None], points) == [range(8), range(8, 8)]
