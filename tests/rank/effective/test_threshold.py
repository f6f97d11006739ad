import pickle
import random
from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from exactfd.errors import InputError
from exactfd.rank.effective import masses
from tests import reference
from tests.cases import random_case
from tests.rank.effective import slow

LAWS = [("normal", 0, 1), ("normal", -1, 10), ("cauchy", 0, 1), ("cauchy", 2, 3), ("uniform", -2, 3)]
TWO_BENDS = fd.Network([([[1], [1]], [0, -1]), ([[1, 1]], [0])])
COUNTS = [120, pytest.param(3000, marks=pytest.mark.slow)]


def one_bend(x):
    return fd.Network([([[1]], [-Fraction(x)]), ([[1]], [0])])


@pytest.mark.parametrize("count", COUNTS)
def test_laws_agree_with_the_reference(count):
    for seed in range(count):
        (net, box), rng = slow.line_case(seed), random.Random(seed)
        law, zeros = rng.choice(LAWS), rng.choice([None, "exclude"])
        epsilon = rng.choice(["1e-13", "0.0123", "0.1123", "0.3123"])
        weights = slow.law_masses(net, box, *law)
        heavy, expected = slow.effective(net, weights, slow.real(Fraction(epsilon)), zeros)
        found = fd.effective_dimension(net, epsilon, "{}:{},{}".format(*law), box, zeros=zeros)
        if zeros and not any(reference.is_smooth(net, signs) for signs in weights):
            assert (found.status, found.value) == ("undefined", None), seed
        else:
            assert (found.status, found.value) == ("proved", expected), seed
        assert (found.regions, found.effective_regions) == (len(weights), len(heavy)), seed
        assert found.effective_measure == pytest.approx(float(sum(weights[signs] for signs in heavy)))


@pytest.mark.parametrize("count", COUNTS)
def test_data_and_batches_agree_with_the_reference(count):
    for seed in range(count):
        (net, box), rng = (slow.line_case if seed % 2 else random_case)(seed), random.Random(seed)
        values = [-5, -4, -2, -1, 0, 0.25, 1, 3, rng.choice([Fraction(1, 3), 0.3]), rng.random()]
        data, batch = ([rng.choices(values, k=net.inputs) for _ in range(k)] for k in (20, 6))
        epsilon = Fraction(rng.randint(1, 4), 20)
        heavy, expected = slow.effective(net, slow.data_masses(net, box, data), epsilon)
        found = fd.effective_dimension(net, epsilon, data, box)
        assert (found.status, found.value, found.effective_regions) == ("proved", expected, len(heavy)), seed

        heavy, _ = slow.effective(net, slow.data_masses(net, None, data), epsilon)
        kept = [point for point in batch if reference.signs_at(net, point) in heavy]
        found = fd.effective_dimension(net, epsilon, data, points=batch, zeros="off")
        assert found.value == (reference.dimension(net, points=kept) or 0), seed
        assert (found.effective_sample_size, found.sample_size) == (len(kept), 6), seed


def test_a_smooth_region_of_no_mass_keeps_the_dimension_defined(tmp_path):
    from exactfd.certificates import write_dimension

    chain = fd.Network([([[1]], [0])] * 3)  # smooth for x > 0 alone
    found = fd.effective_dimension(chain, 0.5, [[-1]], zeros="exclude")
    assert (found.status, found.value) == ("proved", 0)
    assert [step.dimension for step in fd.staircase(chain, [[-1]], zeros="exclude").rows] == [0]
    write_dimension(tmp_path / "c.json", found)
    assert fd.check(tmp_path / "c.json")


def test_with_data_it_is_undefined_just_when_no_region_is_smooth():
    outcomes = set()
    for seed in range(150):
        net, box = random_case(seed)
        data = np.random.default_rng(seed).integers(-2, 3, (2, net.inputs)).tolist()
        masses = slow.data_masses(net, box, data)
        defined = any(reference.is_smooth(net, signs) for signs in masses)
        expected = slow.effective(net, masses, 0.5, "exclude")[1] if defined else None
        assert fd.effective_dimension(net, 0.5, data, box, zeros="exclude").value == expected, seed
        outcomes.add(defined)
    assert outcomes == {True, False}


def test_a_batch_under_a_law_agrees_with_the_reference():
    for seed in range(60):
        net = slow.line_case(seed)[0]
        batch = np.random.default_rng(seed).normal(size=(7, 1)).tolist()
        heavy, _ = slow.effective(net, slow.law_masses(net, None, "normal", 0, 1), 0.2)
        kept = [point for point in batch if reference.signs_at(net, point) in heavy]
        found = fd.effective_dimension(net, 0.2, points=batch)
        assert found.value == (reference.dimension(net, points=kept) or 0), seed
        assert len(found.evidence.points if kept else []) == len(kept)


@pytest.mark.parametrize(
    ("net", "measure", "epsilon", "regions"),
    [
        (TWO_BENDS, "cauchy", "1/4", 3),
        (TWO_BENDS, "cauchy", Fraction(1, 4) + Fraction(1, 10**900), 1),
        (TWO_BENDS, "cauchy:1/2,1/2", "1/2", 1),
        (TWO_BENDS, "normal", 0.5, 1),
        (TWO_BENDS, "uniform:-1,9", 0.1, 3),
        (one_bend(-1), "cauchy", 0.75, 1),
        (one_bend(Fraction(1, 10**900)), "normal", 0.5, 1),
        (one_bend(10**900), "normal", 1, 0),
        (one_bend(10**900), "normal", "1e-1900", 1),
        (one_bend(10**900), "cauchy", "3e-901", 2),
        (one_bend(40), "normal", "3.65e-350", 2),  # the tail above 40 is 3.6559e-350
        (one_bend(40), "normal", "3.66e-350", 1),
        (fd.Network([([[2]], [1])]), "normal", 1, 1),
    ],
)
def test_ties_and_far_tails_are_decided(net, measure, epsilon, regions):
    found = fd.effective_dimension(net, epsilon, measure)
    assert (found.status, found.effective_regions) == ("proved", regions)


def test_a_comparison_past_the_cap_gives_bounds(monkeypatch):
    mass = Fraction(slow.mp.nstr(slow.mp.ncdf(1) - 0.5, 100))
    sides = [fd.effective_dimension(TWO_BENDS, mass + Fraction(k, 10**90)).value for k in (1, -1)]
    assert sides == [1, 3]
    monkeypatch.setattr(masses, "PRECISIONS", (64, 128))
    found = fd.effective_dimension(TWO_BENDS, mass)
    assert (found.status, found.value, found.lower, found.upper) == ("bounded", None, 1, 3)
    assert found.open_regions == 1


def test_the_end_of_the_budget_gives_bounds():
    found = fd.effective_dimension(fd.Network.random((1, 8, 8, 1)), 0.3, budget=0)
    assert (found.status, found.lower, found.upper) == ("bounded", 0, 6)
    assert "budget" in str(found)


@pytest.mark.parametrize(
    ("widths", "options"),
    [
        ((1, 6, 1), {"measure": "cauchy"}),
        ((1, 6, 1), {"points": [-2, -1, 0.1, 0.2, 0.3, 5]}),
        ((1, 4, 4, 1), {"box": (-1, 2)}),
        ((1, 4, 4, 1), {"budget": 0}),
        ((2, 3, 3, 1), {"measure": np.random.default_rng(0).normal(size=(40, 2))}),
    ],
)
def test_the_checker_accepts_the_evidence(tmp_path, widths, options):
    from exactfd import certificates

    found = fd.effective_dimension(fd.Network.random(widths, 1, "normal"), 0.05, **options)
    certificates.write_dimension(tmp_path / "found.json", found)
    assert fd.check(tmp_path / "found.json")


def test_a_wide_network_takes_the_short_route():
    net, points = fd.Network.random((1, 5000, 1)), np.random.default_rng(0).normal(size=20_000)
    assert fd.effective_dimension(net, "1e-40", "cauchy").value == 10_001
    assert 2000 < fd.effective_dimension(net, 1e-5, points=points).value < 10_001


def test_a_point_on_a_wall_is_named():
    for measure in ("normal", [0.5, 2]):
        with pytest.raises(InputError, match="point 2 lies on the wall"):
            fd.effective_dimension(TWO_BENDS, 0.1, measure, points=[0.5, 1])


def test_a_result_shows_and_pickles():
    found = pickle.loads(pickle.dumps(fd.effective_dimension(TWO_BENDS, 0.3, "cauchy")))
    assert "effective dimension is 1" in found._repr_html_()
    assert found.to_json()["effective_sample_size"] == 50


def test_the_command_takes_a_file_as_the_measure(cli, tmp_path):
    TWO_BENDS.save(tmp_path / "net.json")
    (tmp_path / "data.csv").write_text("x\n0.1\n0.2\n2\n1\n-3\n")
    done = cli("dim", tmp_path / "net.json", "--epsilon", "0.4", "--measure", tmp_path / "data.csv", "--json")
    assert (done.status, done.json["dimension"], done.json["effective_sample_size"]) == (0, 2, 2)


@pytest.mark.parametrize(
    ("net", "epsilon", "measure", "message"),
    [
        *[
            ("1,3,1", bad, "normal", "epsilon")
            for bad in ("0", "-1", "1.5", "nan", "x", "1e-999999999", "1/0")
        ],
        ("1,3,1", "0.1", "gaussian", "expected normal"),
        ("1,3,1", "0.1", "normal:1", "MEAN,DEVIATION"),
        ("1,3,1", "0.1", "normal:0,0", "positive deviation"),
        ("1,3,1", "0.1", "cauchy:0,inf", "scale"),
        ("1,3,1", "0.1", "uniform:1,1", "low below high"),
        ("2,3,1", "0.1", "normal", "one input"),
    ],
)
def test_bad_input_is_one_line(cli, net, epsilon, measure, message):
    done = cli("dim", net, "--epsilon", epsilon, "--measure", measure)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err
