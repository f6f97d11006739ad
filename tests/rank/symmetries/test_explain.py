import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from hypothesis import given
from hypothesis import strategies as st

import exactfd as fd
from exactfd.rank.policy import Strategy
from exactfd.rank.symmetries import explain
from tests import reference
from tests.cases import CASES, random_case


def assert_is_a_basis(net, box, found):
    """Against the reference: in the kernel, independent, and as many as the counts say."""
    basis = found.basis()
    counts = {"scaling": found.scaling, **found.mechanisms, "unexplained": found.unexplained}
    assert {name: len(vectors) for name, vectors in basis.items()} == counts
    vectors = [
        [vector.get(j, 0) for j in range(net.parameters)] for part in basis.values() for vector in part
    ]
    assert len(vectors) == net.parameters - reference.dimension(net, box)
    if vectors:
        rows = [row for signs in reference.regions(net, box) for row in reference.jacobian_rows(net, signs)]
        jacobian = fmpq_mat([[fmpq(x.numerator, x.denominator) for x in row] for row in rows])
        assert fmpq_mat(vectors).rank() == len(vectors)
        assert not any((jacobian * fmpq_mat(vectors).transpose()).entries())


def assert_facts_hold(net, box, found):
    on = np.array(list(reference.regions(net, box))).reshape(-1, net.gates or 1) > 0 if net.gates else None

    def gate(layer, place):
        relu = net.layers[layer - 1].relu
        return on[:, net.gate_offsets[layer - 1] + place - 1] if relu else np.array(True)

    for finding in found.findings:
        first, *others = (gate(*neuron) for neuron in finding.neurons)
        if finding.mechanism == "never on":
            assert not first.any()
        if finding.mechanism == "never on together":
            assert others and not any((first & other).any() for other in others)
        if finding.mechanism == "always on" or "all on there" in finding.fact:
            assert all((other | ~first).all() for other in others)
            assert first.all() or finding.mechanism != "always on"


@pytest.mark.parametrize("name", CASES)
def test_named_cases(name):
    net, box = CASES[name]
    found = fd.symmetries(net, box)
    assert_is_a_basis(net, box, found)
    assert_facts_hold(net, box, found)


@given(st.integers(0, 10**9))
def test_random_degenerate_networks(seed):
    net, box = random_case(seed, width=4)
    found = fd.symmetries(net, box)
    assert_is_a_basis(net, box, found)
    assert_facts_hold(net, box, found)


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_without_enumeration(seed, dense, monkeypatch):
    monkeypatch.setattr(Strategy, "by_regions_or_walls", Strategy.by_search)
    if not dense:
        monkeypatch.setattr(explain, "MAX_COLUMNS", 0)
    net = fd.Network.random((2, 4, 4, 4, 1), seed)
    found = fd.symmetries(net)
    assert_is_a_basis(net, None, found)
    assert_facts_hold(net, None, found)
    assert sum(found.mechanisms.values()) > 0


@pytest.mark.parametrize(
    ("name", "mechanism"),
    [
        ("never on", "never on"),
        ("always on", "always on"),
        ("repeated wall", "repeated walls"),
        ("absolute value", "repeated walls"),
        ("linear first layer", "no activation"),
    ],
)
def test_a_planted_mechanism_is_named(name, mechanism):
    assert fd.symmetries(*CASES[name]).mechanisms[mechanism] > 0


def test_a_wall_behind_a_later_relu():
    net = fd.Network([([[1], [-1]], [0, -1]), ([[1, -1]], [-1], False), ([[1]], [0]), ([[1]], [0])])
    hidden = [f for f in fd.symmetries(net).findings if f.mechanism == "hidden by a later layer"]
    assert hidden[0].neurons == ((1, 2),)


@pytest.mark.parametrize(("name", "hidden"), [("arch_single_pendulum.onnx", 97), ("nvjl_cartpole.nnet", 39)])
def test_trained_networks(name, hidden, networks, cli):
    found = cli("symmetries", networks / name, "--json").json
    assert found["parameters"] - found["dimension"] - found["scaling"] == hidden
    assert (sum(found["mechanisms"].values()), found["unexplained"]) == (hidden, 0)


def test_bounds_are_called_bounds(cli):
    done = cli("symmetries", "2,16,16,1", "--budget", "0")
    assert done.status == 3 and "Only bounds are known" in done.out


def test_the_plot(cli, tmp_path):
    assert cli("symmetries", "2,16,16,1", "--plot", tmp_path / "net.svg").status == 0
    assert "never on together" in (tmp_path / "net.svg").read_text()


def test_the_relations_among_patterns_are_counted_beside_the_mechanisms(cli):
    assert cli("symmetries", "1,11,1", "--json").json["relations"] == 1
