import math
import random
from itertools import islice
from random import SystemRandom

import numpy as np
import pytest

import exactfd as fd
from exactfd.core.algebra import primes
from exactfd.core.budget import Budget
from exactfd.geometry.points import signs_at
from exactfd.jacobian.chance import chance_of_error, chance_of_lower_rank, seem_to_span
from exactfd.jacobian.relations import RowList
from exactfd.rank import policy
from exactfd.rank.bounds import Bounds
from exactfd.rank.question import Question
from exactfd.rank.reports import Probably
from exactfd.rank.routes import span as spans
from tests import reference
from tests.cases import random_case
from tests.stress import lattice_points, only, with_vanishing_weights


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


def deficient_batch():
    return fd.Network.random((2, 8, 8, 8, 1), 1), np.random.default_rng(0).normal(size=(150, 2))


def test_a_failed_test_between_passes_resets_the_doubt(monkeypatch):
    """It refutes the rank for good: no number of later passes may make that rank probable."""
    verdicts = iter([True, True, False])

    def seems(*_):
        yield
        return next(verdicts, True)

    monkeypatch.setattr(spans, "seem_to_span", seems)
    net, points = deficient_batch()
    bounds = Bounds(Question.pose(net, points=points))
    span = spans.Span(net, Budget(), signs_at(net, points) > 0, points)
    for report in span.by_first_rows(span.rows.count):
        bounds.record(report)
    doubts = []
    for report in islice(span.by_chance(bounds, by_rows=True), 400):
        bounds.record(report)
        if isinstance(report, Probably):
            doubts.append(bounds.doubt)
    assert 1 > doubts[0] > doubts[1]
    assert len(doubts) > 20 and set(doubts[2:]) == {1.0}


@pytest.mark.parametrize("side", ["relations", "complement alone"])
def test_work_that_is_stopped_among_the_tests_reports_its_error_bound(side):
    net, points = deficient_batch()
    question = Question.pose(net, points=points, prove=False)
    seen = []

    def stop_after_two_tests(*_):
        if strategy.bounds.doubt < 1 and strategy.bounds.doubt not in seen:
            seen.append(strategy.bounds.doubt)
        if len(seen) == 2:
            raise KeyboardInterrupt

    strategy = policy.Strategy(question, Budget(progress=stop_after_two_tests))
    with only(side):
        result = strategy.follow().result()
    assert (result.status, result.lower) == ("bounded", fd.dimension(net, points=points).value)
    assert 2.0**-64 < result.error_bound == seen[1] < seen[0]
    assert "except with probability under" in result.notes[0]


def test_the_chance_of_a_lower_rank_covers_the_primes_that_lower_it():
    unlucky = list(islice(primes(), 40))
    net = fd.Network([([[math.prod(unlucky)]], None), ([[math.prod(unlucky)]], None)])
    rows = RowList(net, np.ones((1, 1), bool), np.ones((1, 2)))
    assert chance_of_lower_rank(1, rows) > len(unlucky) / 7_027_290  # the number of primes of 28 bits


@pytest.mark.parametrize(("budget", "status"), [(600, "probable"), (None, "proved")])
def test_a_proof_is_given_up_only_for_a_deadline(budget, status, monkeypatch):
    monkeypatch.setattr(policy, "LONG_PRIMES", 0)
    monkeypatch.setattr(policy, "LONG_ENTRY_WORK", 1e12)
    monkeypatch.setattr(policy, "CHANCE_DEADLINE", 1e-15)
    monkeypatch.setattr(policy, "CHANCE_SHARE", 1e9)
    net, points = deficient_batch()
    result = fd.dimension(net, points=points, budget=budget)
    assert result.status == status
    assert any("hardly end" in note for note in result.notes) == (status == "probable")
