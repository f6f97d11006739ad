"""Every kind of result on degenerate networks has a certificate that the checker accepts, and only just."""

import json
import random
from fractions import Fraction
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import exactfd as fd
from exactfd import certificates
from exactfd.checker import check_value, reading
from exactfd.core.budget import Budget
from exactfd.rank import policy
from exactfd.rank.policy import Strategy
from exactfd.rank.question import Question
from tests.cases import CASES, random_case, random_network
from tests.checker.test_corruption import overstated
from tests.stress import lattice_points, searched, with_vanishing_weights


def accepted(certificate):
    verdict = check_value(json.loads(json.dumps(certificate)))
    assert verdict, str(verdict)
    return certificate


def certify(result):
    if result.status == "undefined":
        with pytest.raises(fd.InputError, match="undefined"):
            certificates.dimension_certificate(result)
        return None
    certificate = accepted(certificates.dimension_certificate(result))
    assert (certificate["claim"]["lower"], certificate["claim"]["upper"]) == (result.lower, result.upper)
    if result.status == "proved":
        assert not check_value(overstated(certificate, "lower"))
        assert not check_value(overstated(certificate, "upper"))
    return certificate


def enumerated(net, box, zeros):
    strategy = Strategy(Question.pose(net, box, zeros=zeros), Budget())
    return strategy.follow(strategy.by_enumeration()).result()


def every_kind(net, box, rng):
    found, points, data = fd.regions(net, box), lattice_points(net, rng), lattice_points(net, rng)
    accepted(certificates.regions_certificate(net, box, len(found), found.nonsmooth))
    accepted(certificates.points_certificate(net, points))
    if net.gates:
        accepted(certificates.relations_certificate(fd.relations(net, box=box)))
    zeros = "exclude" if found.nonsmooth and rng.random() < 0.7 else "off"
    inside = [region.point for region in found]
    batch = points + inside if zeros == "off" else inside
    for closed in ("MAX_ROWS", "MAX_COLUMNS"):
        with mock.patch.object(policy, closed, 0):
            certify(enumerated(net, box, zeros))
            certify(fd.dimension(net, points=batch, zeros=zeros))
    certify(searched(net, box, zeros, budget=0.1))
    laws = ["normal", "cauchy", "uniform:-2,1", "normal:1,2"] * (net.inputs == 1)
    measure, epsilon = rng.choice([*laws, data + inside * 2]), rng.choice([1, "1/2", "1/4", "0.1", "0.01"])
    certify(fd.effective_dimension(net, epsilon, measure, box, zeros=zeros))
    certify(fd.effective_dimension(net, epsilon, measure, points=batch, zeros=zeros))


@pytest.mark.parametrize("name", CASES)
def test_named_cases(name):
    every_kind(*CASES[name], random.Random(name))


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 400), marks=pytest.mark.slow)])
def test_random_cases(seeds):
    for seed in seeds:
        (net, box), rng = random_case(seed), random.Random(seed)
        every_kind(with_vanishing_weights(net, rng) if seed % 5 == 0 else net, box, rng)


def test_shallow_networks_of_one_input():
    rng, tried = random.Random(0), 0
    while tried < 150:
        net = random_network(rng, inputs=1, width=5, depth=1)
        if net.outputs == 1 and net.layers[0].relu:
            tried += 1
            net = net.with_output_relu() if tried % 2 else net
            box, zeros = rng.choice([None, (-1, 1), (0, None)]), rng.choice(["off", "exclude"])
            found, data = fd.regions(net, box), [Fraction(rng.randint(-4, 4), 2) for _ in range(12)]
            accepted(certificates.regions_certificate(net, box, len(found), found.nonsmooth))
            certify(fd.dimension(net, box, zeros=zeros))
            certify(
                fd.effective_dimension(net, "1/4", rng.choice([data, "normal", "cauchy"]), box, zeros=zeros)
            )


@pytest.mark.parametrize("law", ["normal", "cauchy", "uniform:-1,1"])
@pytest.mark.parametrize("epsilon", ["1/4", "1/2", "3/4", 1, "1e-300"])
@pytest.mark.parametrize("roots", [(0, 1), (-1, -1), (0, 10**9), (-(10**9), 10**9), (30, 40)])
def test_masses_at_and_near_epsilon(law, epsilon, roots):
    net = fd.Network([([[1], [1]], [-root for root in roots]), ([[1, 2]], [0])])
    assert certify(fd.effective_dimension(net, epsilon, law))


def test_results_that_are_not_proved():
    net = fd.Network.random((2, 6, 6, 1), seed=1)
    results = [
        fd.dimension(net, prove=False),
        fd.dimension(net, budget=0),
        fd.dimension(net, points=np.eye(2), budget=0),
        fd.effective_dimension(fd.Network.random((1, 6, 6, 1)), "0.2", budget=0),
    ]
    assert "bounded" in [result.status for result in results]
    assert all(map(certify, results))


@pytest.mark.parametrize(
    "architecture", [(1, 2000, 1), (1, 40, 40, 40, 1), (2, 16, 16, 1), (40, 20, 20, 20, 3)]
)
def test_larger_networks(architecture):
    assert certify(fd.dimension(fd.Network.random(architecture, seed=2)))


@pytest.mark.parametrize(("inputs", "box"), [(784, None), (9, (-1, 1)), (6, (0, None))])
def test_regions_of_many_inputs(inputs, box):
    net = fd.Network.random((inputs, 4, 2, 1))
    accepted(certificates.regions_certificate(net, box, len(fd.regions(net, box)), 0))


def test_a_batch_of_a_wide_network():
    points = np.random.default_rng(0).normal(size=(20, 50))
    assert certify(fd.dimension(fd.Network.random((50, 300, 2)), points=points))["claim"]["lower"] == 40


def test_relations_whose_basis_has_no_unit_pivots():
    patterns = np.random.default_rng(0).integers(0, 2, (24, 20)).tolist()
    accepted(certificates.relations_certificate(fd.relations(patterns)))


def test_files(tmp_path, monkeypatch):
    net = fd.Network([([[10**1999], [1]], [1, 0]), ([[10**1999, 1]], [0]), ([[10**1999]], [0])])
    certificates.write_points(tmp_path / "c.json.gz", net, [1], note="the value has 5,998 digits")
    assert fd.check(tmp_path)
    monkeypatch.setattr(reading, "MAX_BYTES", 100)
    with pytest.raises(fd.InputError, match="limit"):
        certificates.write_points(tmp_path / "large.json", net, [1])
    assert [path.name for path in tmp_path.iterdir()] == ["c.json.gz"]


def test_the_published_counterexamples():
    assert fd.check(Path(__file__).parents[2] / "proofs")


def test_the_claim_tells_batches_and_data_sets_apart():
    net = fd.Network.random((2, 3, 1))
    claims = set()
    for points in ([[1, 2], [3, 4]], [[5, 6], [7, 9]]):
        for result in (fd.dimension(net, points=points), fd.effective_dimension(net, "1/2", points)):
            claim = check_value(certificates.dimension_certificate(result)).claim
            claims.add(claim.partition("with zeros")[0])
    assert len(claims) == 4
