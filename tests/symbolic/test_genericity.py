from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest
import sympy

from exactfd import Network
from exactfd.symbolic import generic, transversal
from tests import reference
from tests.cases import CASES


def in_general_position(matrix, subset):
    rows = matrix[list(subset)].astype(float)
    rank, inputs = np.linalg.matrix_rank(rows[:, :-1]), matrix.shape[1] - 1
    return rank == len(subset) if len(subset) <= inputs else np.linalg.matrix_rank(rows) > rank


def subsets(count):
    return (subset for size in range(1, count + 1) for subset in combinations(range(count), size))


def small(rng, shape, reach=2):
    def draw(*size):
        return rng.integers(-reach, reach + 1, size)

    return Network([(draw(b, a), draw(b)) for a, b in pairwise(shape)], True)


def test_generic_is_the_definition():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(300):
        net = small(rng, rng.integers(1, 5, 2))
        matrix, decision = net.layers[0].matrix, generic(net)
        assert decision.holds == all(in_general_position(matrix, subset) for subset in subsets(len(matrix)))
        assert decision or not in_general_position(matrix, [i - 1 for i in decision.neurons])
        outcomes.add(len(decision.neurons))
    assert outcomes >= {0, 1, 2, 3}


def test_transversal_against_every_flat_of_the_first_layer():
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(60):
        net = small(rng, (rng.integers(1, 4), rng.integers(1, 4), 2), reach=1 + rng.integers(2))
        first = sympy.Matrix(net.layers[0].matrix.astype(int))
        rank, expected = first[:, :-1].rank(), bool(net.layers[0].matrix.any(axis=1).all())
        for subset in combinations(range(first.rows), rank):
            rows = first[list(subset), :]
            if rows[:, :-1].rank() == rank:
                point = -rows[:, :-1].pinv() * rows[:, -1] if rank else sympy.zeros(net.inputs, 1)
                expected &= (
                    0 not in reference.signs_at(net, [Fraction(x.p, x.q) for x in point])[first.rows :]
                )
        assert transversal(net).holds == expected
        outcomes.append(expected)
    assert 10 < sum(outcomes) < 50


def test_a_wall_through_a_bend_of_the_second_layer():
    below = [([[1], [-1]], [0, 0]), ([[1, 2]], [-1]), ([[1]], ["-1/3"], False)]
    assert transversal(Network([*below, ([[3]], [2])], True))
    decision = transversal(Network([*below, ([[3]], [1])], True))
    assert (decision.holds, decision.layer, decision.point) == (False, 4, (Fraction(-1, 2),))


@pytest.mark.parametrize("name", CASES)
def test_witnesses_are_zeros(name):
    net = Network(CASES[name][0].layers)
    decision = transversal(net)
    if decision:
        assert all(0 not in signs for signs in reference.regions(net))
    else:
        gate = net.gate_offsets[decision.layer - 1] + decision.neurons[0] - 1
        assert reference.signs_at(net, decision.point)[gate] == 0


def test_large_cases_are_undecided_and_not_false():
    assert generic(Network.random((20, 60, 1))).holds is None
    assert generic(Network.random((20, 60, 1), biases=False)).holds is False
    assert transversal(Network.random((4, 20, 20, 1)), budget=0).holds is None
    assert generic(Network.random((1, 5000, 1), init="normal"))
