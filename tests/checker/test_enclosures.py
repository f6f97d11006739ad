"""The integer filter encloses the exact values, and the signs are exact however near a wall the point is."""

import random
from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from exactfd.checker.enclosures import Enclosure
from exactfd.checker.network import Network
from tests.cases import CASES
from tests.graphs import GRAPHS

NETWORKS = {name: net for name, (net, _) in CASES.items()} | GRAPHS
NETWORKS["deep"] = fd.Network.random((3, *[12] * 30, 1))
NETWORKS["wide"] = fd.Network([(np.ones((2, 3000)), [1, -1]), ([[1, -1]], [0])])


def assert_enclosed(values, exact):
    """Some one positive factor puts each exact value of a row into its interval."""
    for centres, radii, row in zip(
        values.centre.tolist(), values.radius.tolist(), exact.tolist(), strict=True
    ):
        least = [Fraction(0)]
        most = []
        for centre, radius, value in zip(centres, radii, row, strict=True):
            assert abs(centre) + radius <= 1 << 60
            if value == 0:
                assert abs(centre) <= radius
                continue
            assert radius > 0
            low, high = sorted([Fraction(centre - radius, value), Fraction(centre + radius, value)])
            least.append(low)
            most.append(high)
        assert not most or max(least) <= min(most)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_layer_is_enclosed(name):
    circuit = Network(NETWORKS[name].to_json()).circuit
    rng = random.Random(name)
    rows = [
        [rng.randint(-(2**bits), 2**bits) for _ in range(circuit.inputs)] + [rng.randint(1, 2**other)]
        for bits, other in [(1, 1), (40, 40), (200, 200), (200, 1), (1, 200)]
    ]
    exact = np.array([*rows, [2**70 - 1] * (circuit.inputs + 1)], object)
    values = Enclosure.of(exact)
    for layer in circuit.layers:
        exact = layer.matrix.apply(exact)
        values = layer.rounded.apply(values.magnified())
        assert_enclosed(values, exact)


@pytest.mark.parametrize("seed", range(20))
def test_crossings_of_crossings_are_enclosed(seed):
    rng = random.Random(seed)

    def entry():
        return rng.choice([-1, 1]) * rng.choice([rng.getrandbits(rng.choice([3, 50, 70])), 2**70 - 1])

    exact = np.array([[entry() for _ in range(6)] for _ in range(40)], object)
    values = Enclosure.of(exact).magnified()
    for _ in range(5):
        others = rng.sample(range(len(exact)), len(exact))
        falls = (exact > 0) & (exact[others] < 0)
        above = np.flatnonzero(falls.any(axis=1))
        below = np.array(others, int)[above]
        columns = falls[above].argmax(axis=1)
        exact = exact[above, columns, None] * exact[below] - exact[below, columns, None] * exact[above]
        ends = [Enclosure(values.centre[rows], values.radius[rows]) for rows in (above, below)]
        values = ends[0].crossing(ends[1], columns)
        assert_enclosed(values, exact)


@pytest.mark.parametrize("distance", [0, 1, 2**40, 2**100, 2**150])
def test_signs_beside_a_wall(distance):
    circuit = Network(fd.Network([([[3, -7]], ["1/3"]), ([[5]], [0]), ([[1]], [0])]).to_json()).circuit
    t = 9 * 2**190
    on_wall = (7 * t - t // 3) // 3
    points = np.array([[on_wall + distance, t, t], [on_wall - distance, t, t]], object)
    side = int(distance > 0)
    assert circuit.signs(points).tolist() == [[side, side], [-side, 0]]
