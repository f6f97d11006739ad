"""Certificates of networks that are not dense chains: valid ones pass, and forgeries do not."""

import random
from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from exactfd import certificates
from exactfd.certificates.ceiling import spell_ceiling
from exactfd.checker import check_value
from tests.certificates.test_writing import accepted, certify
from tests.checker.test_corruption import corrupt
from tests.graphs import GRAPHS, random_graph_case


def lattice(net, rng, count=6):
    return [
        [Fraction(rng.randint(-3, 3), rng.choice([1, 2])) for _ in range(net.inputs)] for _ in range(count)
    ]


def every_kind(net, box, rng):
    found = fd.regions(net, box)
    inside = [region.point for region in found]
    points = lattice(net, rng)
    zeros = rng.choice(["off", "exclude"])
    accepted(certificates.points_certificate(net, points + inside[:3]))
    certify(fd.dimension(net, box, zeros=zeros))
    certify(fd.dimension(net, points=points + inside[:3], zeros="off"))
    certify(fd.dimension(net, points=inside, zeros=zeros))
    fixed = [(x, x) if rng.random() < 0.5 else (None, None) for x in points[0]]
    certify(fd.dimension(net, fixed, zeros=zeros))
    laws = ["normal", "uniform:-2,1"] * (net.inputs == 1)
    measure = rng.choice([*laws, points + inside * 2])
    epsilon = rng.choice(["1/2", "1/5", "0.01"])
    certify(fd.effective_dimension(net, epsilon, measure, box, zeros=zeros))
    certify(fd.effective_dimension(net, epsilon, measure, points=inside, zeros=zeros))


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs(name):
    every_kind(GRAPHS[name], None, random.Random(name))


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 400))]
)
def test_random_graphs(seed):
    every_kind(*random_graph_case(seed), random.Random(seed))


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("share", [0.01, pytest.param(0.3, marks=pytest.mark.slow)])
def test_corruptions(name, share):
    assert corrupt(certificates.dimension_certificate(fd.dimension(GRAPHS[name])), share) > 0


def test_the_claim_names_its_model():
    def claim(net):
        return check_value(certificates.dimension_certificate(fd.dimension(net))).claim

    net = fd.Network.random((2, 4, 3))
    assert "(27 parameters, digest" in claim(net)
    assert "(27 parameters, softmax, digest" in claim(fd.Network(net.graph.with_softmax(True)))
    assert "(15 parameters, 12 weights held fixed, digest" in claim(
        fd.Network(net.graph.with_free(["layer2.*"]))
    )


@pytest.mark.parametrize("name", ["softmax", "pruned_softmax"])
def test_the_bound_of_a_softmax_is_not_that_of_its_logits(name):
    certificate = certificates.dimension_certificate(fd.dimension(GRAPHS[name]))
    del certificate["claim"]["network"]["softmax"]
    assert not check_value(certificate)


def ceiling_refusal(net, upper, proof):
    assert fd.dimension(net).value > upper
    claim = {"kind": "dimension", "network": net.to_json(), "zeros": "off", "lower": 0, "upper": upper}
    header = {"format": "exactfd-certificate", "version": 2}
    return check_value(header | {"claim": claim, "proof": {"lower": {"rule": "zero"}, "upper": proof}}).reason


def test_a_shift_through_a_gate():
    """Were the hidden neuron linear, its bias would trade against the output's."""
    layers = [([[1]], [0]), ([[2]], [0])]
    proof = spell_ceiling(fd.Network([(*layers[0], False), layers[1]]))
    assert "more to a gate than scale it" in ceiling_refusal(fd.Network(layers), 2, proof)


def test_a_run_merged_across_a_gate():
    proof = {"rule": "ceiling", "prime": 101, "directions": [], "merged": [{"first": 0, "last": 1}]}
    assert "has a gate inside it" in ceiling_refusal(fd.Network.random((1, 3, 1)), 2, proof)


def test_a_scale_for_one_rival_of_a_maximum():
    net = GRAPHS["maxout"]
    proof = spell_ceiling(net)
    own = np.flatnonzero(
        np.isin(np.arange(net.parameters), net.sparse(0).parameters[: net.inputs + 1])
    ).tolist()
    generator = {"layer": 0, "units": [0], "sources": [0], "rates": [1]}
    scaling = {
        "generators": [generator],
        "parameters": own,
        "multipliers": own,
        "coefficients": [1] * len(own),
    }
    proof["directions"].append(scaling)
    assert "does not change layer 1" in ceiling_refusal(net, fd.dimension(net).value - 1, proof)


def test_a_direction_counted_twice():
    net = GRAPHS["leaky"]
    proof = spell_ceiling(net)
    proof["directions"] *= 2
    assert "but the claim is" in ceiling_refusal(net, fd.dimension(net).value - 1, proof)
