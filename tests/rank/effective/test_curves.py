import random
from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from exactfd.errors import InputError, OutOfBudget
from tests import reference
from tests.cases import random_case
from tests.rank.effective import slow


def test_staircases_of_laws_agree_with_the_reference():
    for seed in range(60):
        net, box = slow.line_case(seed)
        law = random.Random(seed).choice([("normal", 0, 3), ("cauchy", 0, 1), ("uniform", -2, 2)])
        masses = slow.law_masses(net, box, *law)
        steps = fd.staircase(net, "{}:{},{}".format(*law), box).rows
        ordered = sorted(masses.values(), reverse=True)
        for step in steps:
            mass = ordered[step.regions - 1]
            assert step.epsilon == pytest.approx(float(mass), rel=1e-9, abs=1e-100), seed
            if mass > 1e-30 and all(abs(other - mass) > 1e-100 for other in ordered[step.regions :]):
                assert step.dimension == slow.effective(net, masses, mass)[1], seed
        assert all(mass < 1e-100 for mass in ordered[steps[-1].regions if steps else 0 :]), seed


def test_staircases_of_data_agree_with_the_reference():
    for seed in range(60):
        net, box = random_case(seed)
        data = np.random.default_rng(seed).normal(size=(30, net.inputs)).tolist()
        masses = slow.data_masses(net, box, data)
        levels = sorted(set(masses.values()) - {0}, reverse=True)
        steps = fd.staircase(net, data, box).rows
        expected = [(mass, slow.effective(net, masses, mass)[1]) for mass in levels]
        assert [(Fraction(step.text), step.dimension) for step in steps] == expected, seed


def bends(*places):
    return fd.Network([([[1]] * len(places), [-x for x in places]), ([[1] * len(places)], [0])])


def test_equal_masses_share_a_step_and_far_tails_are_put_in_order():
    steps = fd.staircase(bends(-(10**12), -1, 0, 1, 10**11)).rows
    assert [step.regions for step in steps] == [2, 4, 5, 6]
    assert [step.certain for step in steps] == [True, False, True, True]
    assert "e-21714724095162591382" in steps[2].text  # exp(-x^2 / 2) at x = 10^11


@pytest.mark.parametrize("box", [None, (-0.5, 1)])
def test_simulated_batches_match_drawn_ones(box):
    net, rng = fd.Network.random((1, 2, 2, 1), seed=2, init="normal"), np.random.default_rng(0)
    curve = fd.batch_curve(net, "normal", box, largest=10, trials=150)
    low, high = box or (-np.inf, np.inf)
    for size in curve.rows[1:]:
        batches = [[[x] for x in rng.normal(size=size.points) if low < x < high] for _ in range(150)]
        drawn = [reference.dimension(net, points=batch) or 0 for batch in batches]
        assert abs(size.mean - np.mean(drawn)) <= 2 * size.margin + 0.02


def test_the_expectation_for_one_bend_is_the_closed_form():
    curve = fd.batch_curve(bends(0), "uniform:-999,1", largest=5000, trials=400)
    for size in curve.rows[5:]:
        none, one = 0.999**size.points, size.points * 0.001 * 0.999 ** (size.points - 1)
        assert abs(size.mean - (3 - 2 * none - one)) <= 2 * size.margin
    assert curve.needed == 2000


def test_batches_of_several_inputs_rise_to_the_data_sets_own_dimension():
    net, data = fd.Network.random((2, 4, 1)), np.random.default_rng(0).normal(size=(9, 2))
    curve = fd.batch_curve(net, data, largest=500, trials=3)
    assert curve.rows[0].mean == 1
    assert curve.rows[-1].least == curve.rows[-1].most == reference.dimension(net, points=data.tolist())
    assert curve.needed is None


def test_limits_and_budgets():
    net = fd.Network.random((2, 4, 1))
    for bad in ({"trials": 0}, {"largest": 10**12}, {"seed": -1}, {"measure": [[1, 2, 3]]}):
        with pytest.raises(InputError):
            fd.batch_curve(net, **bad)
    with pytest.raises(OutOfBudget):
        fd.batch_curve(net, budget=0)
    with pytest.raises(OutOfBudget):
        fd.staircase(bends(0), budget=0)


@pytest.mark.parametrize(("options", "key"), [((), "steps"), (("--batches", "--trials", 2), "sizes")])
def test_the_command_writes_a_table_and_a_plot(cli, tmp_path, options, key):
    pandas = pytest.importorskip("pandas")
    files = "--output", tmp_path / "table.csv", "--plot", tmp_path / "plot.svg"
    done = cli("effective", "1,11,1", "--measure", "cauchy", *options, *files, "--json")
    assert len(pandas.read_csv(tmp_path / "table.csv")) == len(done.json[key])
    assert (tmp_path / "plot.svg").stat().st_size
    assert "23" in cli("effective", "1,11,1", "--measure", "cauchy", *options).out
