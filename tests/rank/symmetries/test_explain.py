import pickle

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from hypothesis import given
from hypothesis import strategies as st

import exactfd as fd
from exactfd.rank.policy import Strategy
from exactfd.rank.symmetries import explain
from tests import reference, reference_graphs
from tests.cases import CASES, random_case
from tests.graphs import GRAPHS, Sketch, random_graph_case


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


def assert_is_a_basis_of_the_graph(net, box, found, points=None):
    basis = found.basis()
    counts = {"scaling": found.scaling, **found.mechanisms, "unexplained": found.unexplained}
    assert {name: len(vectors) for name, vectors in basis.items()} == counts
    column = {entry: number for number, entry in enumerate(reference_graphs.parameters(net))}
    order = np.argsort([column[net.parameter_entry(j)] for j in range(net.parameters)]).tolist()
    vectors = [[vector.get(j, 0) for j in order] for part in basis.values() for vector in part]
    assert len(vectors) == net.parameters - reference_graphs.dimension(net, box, points)
    if vectors:
        assert fmpq_mat(vectors).rank() == len(vectors)
        assert not any(
            (reference_graphs.all_rows(net, box, points) * fmpq_mat(vectors).transpose()).entries()
        )


@given(st.integers(0, 10**9))
def test_random_graphs(seed):
    net, box = random_graph_case(seed)
    assert_is_a_basis_of_the_graph(net, box, fd.symmetries(net, box))


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs_and_a_batch(name):
    net = GRAPHS[name]
    assert_is_a_basis_of_the_graph(net, None, fd.symmetries(net))
    points = np.random.default_rng(0).normal(size=(3, net.inputs))
    found = fd.symmetries(net, points=points)
    assert_is_a_basis_of_the_graph(net, None, found, points)
    assert found.mechanisms["hidden by the batch"] == found.whole.value - found.dimension


@pytest.mark.parametrize(
    ("name", "scaling", "mechanisms"),
    [
        ("softmax", 3, {"softmax": 4}),
        ("pruned_softmax", 3, {"softmax": 1}),
        ("batch_norm", 3, {"normalisation": 6}),
        ("adapter", 2, {"no activation": 2}),
        ("convolution", 2, {}),
    ],
)
def test_the_directions_of_an_architecture_are_named(name, scaling, mechanisms):
    found = fd.symmetries(GRAPHS[name])
    assert found.scaling == scaling
    assert {name: count for name, count in found.mechanisms.items() if count} == mechanisms


def test_a_filter_that_is_never_on():
    s = Sketch((1, 3))
    hidden = s.relu(s.convolution(s.absolute(s.input), [[[1, -2]], [[-1, -3]]], [1, -1], name="conv"))
    (finding,) = fd.symmetries(s.network(s.linear(hidden, 1))).findings
    assert (finding.mechanism, finding.dimension) == ("never on", 4)
    assert "channel 2 is never on" in finding.fact


def test_a_result_can_be_pickled():
    found = fd.symmetries(fd.Network.random((2, 8, 8, 1)))
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_a_batch_on_the_command_line(cli, tmp_path):
    np.save(tmp_path / "batch.npy", np.random.default_rng(0).normal(size=(10, 2)))
    found = cli("symmetries", "2,5,5,1", "--points", tmp_path / "batch.npy", "--json").json
    assert (found["dimension"], found["mechanisms"]["hidden by the batch"]) == (10, 30)
