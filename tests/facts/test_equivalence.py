import json
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from exactfd.certificates import comparison_certificate
from exactfd.checker import check_value
from exactfd.cli.main import run
from exactfd.core.numbers import fractions
from exactfd.core.tensor import Tensor
from exactfd.facts.equivalence import Comparison, comparison, simplification
from tests import reference_graphs
from tests.cases import CASES, random_case
from tests.graphs import GRAPHS, Sketch, random_graph_case


def gaps(a, b, point):
    gap = np.array(reference_graphs.outputs(a, point)) - reference_graphs.outputs(b, point)
    for group in a.softmax:
        gap[list(group)] -= gap[group[0]]
    return gap


def seem_equal(a, b, box):
    """At a point inside each region of either network, and just beside it along each axis."""
    steps = [0, *np.eye(a.inputs, dtype=object) * Fraction(1, 2**200)]
    points = [point for net in (a, b) for point in reference_graphs.regions(net, box).values()]
    return not any(gaps(a, b, np.array(point) + step).any() for point in points for step in steps)


def certified(result):
    verdict = check_value(json.loads(json.dumps(comparison_certificate(result))))
    assert verdict.valid, verdict.reason
    return result.equal


def simplified(net, box=None):
    result = simplification(net, box, budget=None)
    assert not result.undecided and result.network.gates <= net.gates
    assert seem_equal(net, result.network, box)
    assert certified(result.comparison(None))
    return result.network


@pytest.mark.parametrize("name", CASES)
def test_named_cases_stay_equal(name):
    simplified(*CASES[name])


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs_stay_equal(name):
    simplified(GRAPHS[name], (0, 1))


def simplify_at_random(seeds):
    removed = 0
    for net, box in [*map(random_case, seeds), *map(random_graph_case, seeds)]:
        smaller = simplified(net, box)
        removed += net.gates - smaller.gates
        assert fd.load(smaller.to_json()).gates == smaller.gates
    assert removed > len(seeds)


def test_random_degenerate_networks_stay_equal():
    simplify_at_random(range(20))


def test_what_is_dropped_and_merged():
    first = [[1, 2], [2, 4], [-1, -2], [1, 0], [0, 1], [0, 0]], [1, 2, -1, -9, 0, 5]
    net = fd.Network([first, ([[1, 1, 1, 1, 0, 1]], [0])])
    assert simplified(net, (-1, 1)).architecture == (2, 2, 1)  # a negative multiple is another neuron
    assert simplified(net).architecture == (2, 3, 1)


def test_neurons_that_are_always_on():
    def net(biases, inputs, outputs):
        s = Sketch(inputs)
        return s.network(s.linear(s.relu(s.dense(s.input, s.tensor(len(biases), inputs), biases)), outputs))

    assert simplified(net([99, 99, 99], 2, 1), (-1, 1)).architecture == (2, 1)
    by_shortcut = simplified(net([99, 99, 0], 2, 1), (-1, 1))
    assert (by_shortcut.gates, by_shortcut.parameters) == (1, 7)
    wide = net([99, 0], 3, 4)
    by_bypass = simplified(wide, (-1, 1))
    assert (by_bypass.gates, by_bypass.parameters) == (1, wide.parameters)


@pytest.mark.parametrize("padding", [0, 1])
def test_channels_of_a_convolution(padding):
    s = Sketch((1, 3))
    weights = [[[1, -1]], [[2, -2]], [[1, 1]], [[0, 0]]]
    x = s.relu(s.convolution(s.input, weights, [0, 0, -9, 1]))
    x = s.relu(s.normalise(s.filters(x, 2, 2, padding=padding)))
    net = s.network(s.linear(s.select(x, x.indices.T), 1))
    filters = next(iter(simplified(net, (-1, 1)).graph.tensors.values())).shape[0]
    assert filters == 1 + padding  # a constant channel is not constant once it is padded


def test_a_slice():
    net = fd.Network.random((3, 6, 6, 1))
    box = "0:1,1/3:1/3,0:0"
    result = simplification(net, box)
    assert result.network.gates < net.gates and certified(result.comparison())
    for x in range(11):
        assert net([Fraction(x, 10), "1/3", 0]) == result.network([Fraction(x, 10), "1/3", 0])
    assert certified(fd.compare(net, result.network, box))
    assert not certified(fd.compare(net, result.network))


def mutated(net, rng):
    def change(tensor):
        values = fractions(tensor.values).copy()
        if tensor.name == chosen:
            values.flat[rng.randrange(values.size)] += rng.choice([1, -1, Fraction(1, 2**80)])
        return replace(Tensor.of(tensor.name, values), free=tensor.free, constant=tensor.constant)

    chosen = rng.choice([*net.graph.tensors, None])
    return fd.Network(net.graph.with_tensors(change))


def compare_at_random(seeds, monkeypatch):
    """Random points are taken away, so that the regions must find each difference."""
    monkeypatch.setattr(comparison.Comparer, "_try_likeliest", lambda *arguments: None)
    answers = []
    for seed in seeds:
        for net, box in (random_case(seed), random_graph_case(seed, gates=5)):
            other = mutated(net, random.Random(seed))
            result = fd.compare(net, other, box, budget=None)
            answers.append(certified(result))
            if result.equal:
                assert seem_equal(net, other, box)
                continue
            assert gaps(net, other, result.point).any()
            forged = Comparison(True, None, result.networks, result.domain)
            assert not check_value(comparison_certificate(forged)).valid
    assert set(answers) == {True, False}


def test_mutated_networks(monkeypatch):
    compare_at_random(range(20), monkeypatch)


@pytest.mark.slow
def test_many_more_networks(monkeypatch):
    simplify_at_random(range(1000, 1400))
    compare_at_random(range(1000, 1400), monkeypatch)


def test_a_large_network_equals_its_permuted_and_scaled_copy():
    net = fd.Network.random((30, 40, 40, 3))
    (w1, b1), (w2, b2), last = [(fractions(layer.weights), fractions(layer.biases)) for layer in net.layers]
    order = np.random.default_rng(0).permutation(40)
    scales = np.array([Fraction(k + 1, 7) for k in range(40)])
    copy = fd.Network(
        [((w1 * scales[:, None])[order], (b1 * scales)[order]), ((w2 / scales)[:, order], b2), last]
    )
    assert certified(fd.compare(net, copy, budget=None))


def maxima(order):
    s = Sketch(3)
    a, b, c = (s.select(s.input, [i]) for i in order)
    return s.network(s.maximum(s.maximum(a, b), c))


def test_an_equality_that_needs_the_regions():
    assert certified(fd.compare(maxima([0, 1, 2]), maxima([2, 1, 0])))


def test_a_difference_on_a_tiny_region_in_many_inputs_is_found():
    base = fd.Network.random((30, 40, 1))
    first, last = base.layers
    corner = np.vstack([first.weights, np.ones(30)]), np.append(first.biases, -29.999)
    other = fd.Network([corner, (np.append(last.weights, [[1]], axis=1), last.biases)])
    result = fd.compare(base, other, (0, 1))
    assert certified(result) is False and sum(result.point) > 29.999
    assert certified(fd.compare(base, other, (0, 0.9)))


def test_a_softmax_forgets_a_shift_of_its_logits():
    a, b = (fd.Network([([[1], [2]], [shift, shift])]) for shift in (0, 5))
    assert not certified(fd.compare(a, b))
    assert certified(fd.compare(fd.load(a, softmax=True), fd.load(b, softmax=True)))
    with pytest.raises(fd.InputError, match="softmax"):
        fd.compare(a, fd.load(b, softmax=True))


def test_forged_certificates_are_rejected():
    net = fd.Network([([[1], [1]], [0, -2]), ([[1, 1]], [0])])
    honest = comparison_certificate(simplification(net, (-1, 1)).comparison())
    wider = honest | {"claim": honest["claim"] | {"box": {"low": [-1], "high": [3]}}}
    assert check_value(honest).valid and not check_value(wider).valid
    assert not check_value(wider | {"proof": {"first": [], "second": []}}).valid
    same = Comparison(False, (Fraction(1),), (net, net), net.domain())
    assert "the same there" in check_value(comparison_certificate(same)).reason


def test_no_answer_without_time():
    result = fd.compare(maxima([0, 1, 2]), maxima([2, 1, 0]), budget=0)
    assert result.equal is None and not result and "budget" in result.notes[-1]
    net = fd.Network.random((2, 6, 6, 1))
    hurried = simplification(net, (0, 1), budget=0)
    assert hurried.undecided and certified(hurried.comparison())


def test_the_commands(tmp_path, capsys):
    small, proof = tmp_path / "small.json", tmp_path / "proof.json"
    box = ["--box", "0:1"]
    assert (
        run(["simplify", "2,8,8,1", *box, "--output", str(small), "--certificate", str(proof), "--json"]) == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert report["gates_after"] == fd.load(small).gates < report["gates_before"] == 16
    assert report["equal"] and fd.check(proof)
    for extra, equal in ((box, True), ([], False)):
        assert run(["compare", "2,8,8,1", str(small), *extra, "--certificate", str(proof), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["equal"] is equal and fd.check(proof)
    assert run(["compare", "2,8,8,1", str(small), *box, "--budget", "0"]) == 3
    assert run(["compare", "2,8,8,1", "3,8,1"]) == 2
    assert (
        run(["simplify", "2,8,1", "--output", str(small), "--certificate", str(proof), "--budget", "0"]) == 3
    )
    assert run(["simplify", "2,8,1", "--output", str(tmp_path / "small.txt")]) == 2


def test_a_rounded_file_is_not_called_equal(tmp_path, capsys):
    pytest.importorskip("onnx")
    fd.Network([([[3], [1]], [0, 0]), ([[1, 1]], [0])]).save(tmp_path / "thirds.json")
    fd.Network([([[1], [2]], [0, 0]), ([[1, 1]], [0])]).save(tmp_path / "halves.json")
    for name, exact in (("thirds", False), ("halves", True)):
        source = tmp_path / f"{name}.json"
        assert run(["simplify", str(source), "--output", str(tmp_path / "small.onnx")]) == 0
        assert ("exactly equal" in capsys.readouterr().out) == exact
        assert fd.compare(fd.load(source), fd.load(tmp_path / "small.onnx")).equal is exact


def test_a_channel_is_merged_into_one_that_is_read_at_other_positions():
    s = Sketch((1, 2))
    x = s.relu(s.convolution(s.input, [[[1]], [[2]]]))
    assert simplified(s.network(s.dense(s.reshape(x, -1), [[1, 0, 0, 1]]))).gates == 2


def test_an_equality_that_needs_the_regions_of_a_box_in_many_inputs():
    def net(order):
        s = Sketch(18)
        a, b, c = (s.dense(s.input, [np.arange(18) % 3 == i]) for i in order)
        return s.network(s.maximum(s.maximum(a, b), c))

    assert certified(fd.compare(net([0, 1, 2]), net([2, 1, 0]), (0, 1)))


def test_biases_that_an_exporter_merged_do_not_stop_it():
    s = Sketch(2)
    zeros = Tensor.of("zeros", [0, 0, 0])
    x = s.dense(s.dense(s.input, s.tensor(3, 2), zeros), [[1, 2, 3], [2, 4, 6], [0, 1, 0]], zeros)
    assert simplified(s.network(s.dense(s.relu(x), s.tensor(3, 3), zeros))).architecture == (2, 2, 3)
