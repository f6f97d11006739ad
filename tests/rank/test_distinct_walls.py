import random
from itertools import islice

import pytest

import exactfd as fd
from exactfd.certificates import dimension_certificate
from exactfd.checker import check_value
from exactfd.core.budget import Budget
from exactfd.rank.policy import Strategy
from exactfd.rank.question import Question
from exactfd.rank.routes.shallow import by_distinct_walls
from tests import reference
from tests.cases import random_box
from tests.stress import result_of


def degenerate(rng):
    inputs, width, outputs = (rng.randint(1, most) for most in (2, 4, 2))

    def layer(rows, columns):
        weights = [[rng.randint(-2, 2) for _ in range(columns)] for _ in range(rows)]
        return weights, [rng.randint(-2, 2) for _ in range(rows)] if rng.random() < 0.7 else None

    return fd.Network([layer(width, inputs), layer(outputs, width)]), random_box(rng, inputs)


def test_the_count_is_never_too_high_and_the_checker_finds_the_same():
    exact = 0
    for seed in range(150):
        net, box = degenerate(random.Random(seed))
        for report in islice(by_distinct_walls(Question.pose(net, box), Budget()), 1):
            true = reference.dimension(net, box)
            assert report.value <= true, seed
            exact += report.value == true
            certificate = dimension_certificate(result_of(net, box, report))
            assert check_value(certificate).valid, seed
            certificate["claim"]["lower"] += 1
            assert not check_value(certificate).valid, seed
    assert exact >= 40


@pytest.mark.parametrize("architecture", ["2,10000,1", "3,500,4"])
def test_one_wide_layer_is_proved_with_no_search(architecture, monkeypatch):
    monkeypatch.delattr(Strategy, "by_regions_or_walls")
    net = fd.Network.random(architecture)
    result = fd.dimension(net, budget=None)
    assert result.value == net.architecture_bound and check_value(dimension_certificate(result)).valid
