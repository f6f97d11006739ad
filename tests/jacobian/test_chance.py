import random
from random import SystemRandom

import numpy as np
import pytest

import exactfd as fd
from exactfd.core.algebra import primes
from exactfd.core.budget import Budget
from exactfd.geometry.points import signs_at
from exactfd.jacobian.chance import chance_of_error, seem_to_span
from exactfd.jacobian.relations import RowList
from tests import reference
from tests.cases import random_case
from tests.stress import lattice_points, with_vanishing_weights


def verdict(rows, numbers):
    p = next(primes(rows.net.denominator, rows.denominator, random=SystemRandom()))
    steps = seem_to_span(rows.rows(numbers, p), rows, p, Budget())
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("architecture", [(1, 4, 4, 2), (2, 5, 5, 1), (3, 4, 3)])
def test_a_basis_spans_and_no_part_of_it_does(architecture, batch):
    net, points = (
        fd.Network.random(architecture, 1),
        np.random.default_rng(0).normal(size=(30, architecture[0])),
    )
    if batch:
        rows = RowList(net, signs_at(net, points) > 0, np.column_stack([points, np.ones(30)]))
    else:
        rows = RowList(net, fd.regions(net).patterns > 0)
    *_, form = rows.eliminate(next(primes(net.denominator)), Budget())
    assert form.rank == reference.dimension(net, None, points.tolist() if batch else None)
    assert verdict(rows, form.pivots)
    assert not any(verdict(rows, np.delete(form.pivots, i)) for i in range(form.rank))
    assert 0 < chance_of_error(form.rank, rows) < 1e-3


@pytest.mark.parametrize("seed", range(30))
def test_probable_values_of_batches_with_weights_that_vanish_modulo_the_usual_primes(seed):
    rng = random.Random(seed)
    net = with_vanishing_weights(random_case(seed)[0], rng)
    points = lattice_points(net, rng)
    assert fd.dimension(net, None, points, "off", prove=False).value == reference.dimension(net, None, points)
