import json
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest

import exactfd as fd
from exactfd.core.budget import Budget
from exactfd.symbolic import generic, transversal
from exactfd.symbolic.patterns import in_layers
from exactfd.symbolic.pieces import pieces
from exactfd.symbolic.sequences import enumeration, fitting, rules, solver
from exactfd.symbolic.sequences.conditions import wanted_signs
from exactfd.symbolic.sequences.prefixes import Prefix
from tests import reference

COUNTS = {
    (1, 3, 1): 8,
    (1, 1, 1, 1): 8,
    (1, 1, 2, 1): 22,
    (1, 2, 1, 2): 38,
    (1, 3, 1, 1): 176,
    (1, 2, 2, 1): 312,
    (1, 2, 1, 1, 1): 196,
}
listed = cache(fd.sequences)


def sequence_of(net):
    """By the regions, which the enumeration does not use."""
    widths = [layer.gates for layer in net.layers if layer.gates]
    return tuple(in_layers(row, widths) for row in (pieces(net, 1000).signs > 0).astype(int).tolist())


def unordered(patterns):
    """The same for sequences that differ by permuting the neurons of a layer."""
    return tuple(tuple(sorted(zip(*layer, strict=True))) for layer in zip(*patterns, strict=True))


def sample(shape, rng):
    layers = []
    for fan_in, width in pairwise(shape):
        entries = rng.normal(size=(width, fan_in + 1)) * np.exp(rng.normal(size=(width, fan_in + 1)))
        layers.append((entries[:, :-1], entries[:, -1]))
    return fd.Network(layers)


@pytest.mark.parametrize(("shape", "count"), COUNTS.items())
def test_each_sequence_is_listed_once_with_a_generic_witness(shape, count):
    found = listed(shape)
    assert (len(found), found.undecided) == (count, 0)
    assert len({unordered(item.patterns) for item in found}) == count == sum(found.by_dimension.values())
    for item in found:
        assert sequence_of(item.witness) == item.patterns
    for item in found[::7]:
        assert generic(item.witness) and transversal(item.witness)
        assert item.dimension == reference.dimension(item.witness)
        assert len(item.relations) == item.row.trivial + item.row.nontrivial
    assert max(found.by_dimension) == fd.maximal_dimension(shape).value


@pytest.mark.parametrize("shape", [(1, 3, 1, 1), (1, 2, 2, 1), (1, 2, 1, 1, 1)])
def test_every_sampled_sequence_is_listed_with_its_dimension(shape):
    dimensions = {unordered(item.patterns): item.dimension for item in listed(shape)}
    rng, seen = np.random.default_rng(0), set()
    for _ in range(250):
        net = sample(shape, rng)
        seen.add(key := unordered(sequence_of(net)))
        assert dimensions[key] == fd.dimension(net).value
    assert len(seen) > 50


def test_in_a_shallow_network_the_relation_costs_nothing():
    assert listed((1, 3, 1)).relation_counts == {"nontrivial": 4, "at_maximum": 4, "costly": 0}
    costly = [item for item in listed((1, 2, 1, 1)) if item.row.nontrivial and item.dimension < 6]
    assert [item.row.patterns for item in costly] == ["01,1 11,1 10,1"]
    assert listed((1, 2, 1, 1)).relation_counts["costly"] == 1


@pytest.mark.parametrize(("width", "stride"), [(3, 41), pytest.param(4, 97, marks=pytest.mark.slow)])
def test_the_solver_agrees_with_the_rules(width, stride):
    """On every candidate that the rule for two neurons refutes, and on a sample of the others."""
    prefixes = []
    for initial in product((False, True), repeat=width):
        first = Prefix.first_layer((width, 2)).negated(np.array(initial))
        prefixes += [first, *(first.extended(on) for on in first.candidates() if not rules.refute(first, on))]
    cases = [
        (prefix, on, rules.refute(prefix, on) or "") for prefix in prefixes for on in prefix.candidates()
    ]
    paired = [case for case in cases if "combination" in case[2]]
    assert paired
    for prefix, on, reason in paired + cases[::stride]:
        assert solver.System(prefix).solve(wanted_signs(prefix, on), Budget()).solvable is (not reason)


def test_the_solver_alone_finds_the_same_list(monkeypatch):
    expected = {item.patterns: item.dimension for item in listed((1, 2, 1, 1))}
    monkeypatch.setattr(fitting.Fitter, "fit", lambda self, signs: None)
    assert {item.patterns: item.dimension for item in fd.sequences((1, 2, 1, 1), jobs=1)} == expected


def test_what_is_not_decided_is_counted(monkeypatch, cli, tmp_path):
    monkeypatch.setattr(solver, "MAX_VARIABLES", 0)
    run = cli("sequences", "1,2,1,1,1", "--jobs", 1, "--output", tmp_path / "s.json", "--json")
    assert (run.status, run.json["count"], run.json["refuted_by_solver"]) == (3, 196, 0)
    items = json.loads((tmp_path / "s.json").read_text())
    assert sum(item["witness"] is None for item in items) == run.json["undecided"] > 0
    assert fd.realise((1, 2, 1, 1, 1), items[-1]["patterns"]).realisable is None
    monkeypatch.undo()
    found = fd.realise((1, 2, 1, 1, 1), items[-1]["patterns"])
    assert found.realisable is False and found.by_solver and "z3" in found.reason


def test_shards_resume(monkeypatch, tmp_path):
    monkeypatch.setattr(enumeration, "_SHARD_CANDIDATES", 10)
    first = fd.sequences((1, 2, 1, 1), jobs=1, out=tmp_path)
    assert [item.patterns for item in first] == [item.patterns for item in listed((1, 2, 1, 1))]
    (tmp_path / "shards" / "000002.json").unlink()
    tasks, run_shard = [], enumeration.run_shard
    monkeypatch.setattr(enumeration, "run_shard", lambda w, task: tasks.append(task) or run_shard(w, task))
    again = fd.sequences((1, 2, 1, 1), jobs=1, out=tmp_path)
    assert len(tasks) == 1 and [item.row for item in again] == [item.row for item in first]
    with pytest.raises(fd.InputError, match="architecture"):
        fd.sequences((1, 1, 1, 1), out=tmp_path)


@pytest.mark.slow
def test_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(1, 1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert len(fd.sequences((1, 2, 2, 1), scheduler=cluster.scheduler_address)) == 312


def test_realise_agrees_with_the_list():
    """Every walk of single changes in which the first layer's neurons change once, in either order."""
    known = {unordered(item.patterns) for item in listed((1, 2, 1, 1))}
    realised = set()
    for start, first, counts in product(product((0, 1), repeat=3), (0, 1), product(range(3), repeat=3)):
        walk = [start]
        for neuron in [*[2] * counts[0], first, *[2] * counts[1], 1 - first, *[2] * counts[2]]:
            walk.append(tuple(bit ^ (i == neuron) for i, bit in enumerate(walk[-1])))
        patterns = tuple(in_layers(bits, (2, 1)) for bits in walk)
        found = fd.realise((1, 2, 1, 1), patterns)
        assert found.realisable is (unordered(patterns) in known) and not found.by_solver
        if found:
            assert sequence_of(found.witness) == patterns
            realised.add(unordered(patterns))
    assert realised == known


@pytest.mark.parametrize("shape", [(1, 3, 3, 1), (1, 8, 8, 1), (1, 4, 4, 4, 2)])
@pytest.mark.parametrize("output_relu", [False, True])
def test_the_sequence_of_a_network_is_realised(shape, output_relu):
    patterns = sequence_of(fd.Network.random(shape, 1, "normal", output_relu=output_relu))
    witness = fd.realise(shape, patterns).witness
    assert (witness.architecture, witness.output_relu) == (shape, output_relu)
    assert sequence_of(witness) == patterns


@pytest.mark.parametrize(
    ("patterns", "cause"),
    [
        ("01,0 10,0", "differ in 2 bits"),
        ("01,0 11,0", "layer 1, neuron 2 changes 0 times"),
        ("01,0 01,1 01,0 11,0 10,0", "twice"),
        ("00,0 00,1 10,1 11,1", "constant"),
        ("01,0 01,1 11,1 11,0 10,0 10,1", "relation"),
    ],
)
def test_the_reason_is_given(cli, tmp_path, patterns, cause):
    options = [word for pattern in patterns.split() for word in ("--pattern", pattern)]
    run = cli("realise", "1,2,1,1", *options, "--witness", tmp_path / "w.json", "--json")
    assert (run.status, run.json["realisable"]) == (0, False) and cause in run.json["reason"]
    assert not (tmp_path / "w.json").exists()


def test_the_commands(cli, tmp_path):
    found = cli("sequences", "1,1,1,1", "--output", tmp_path / "s.jsonl", "--json").json
    assert (found["count"], found["undecided"], found["by_dimension"]) == (8, 0, {"1": 2, "3": 4, "4": 2})
    item = json.loads((tmp_path / "s.jsonl").read_text().splitlines()[-1])
    assert fd.dimension(fd.load(item["witness"])).value == item["dimension"]
    options = [word for pattern in item["patterns"] for word in ("--pattern", pattern)]
    assert cli("realise", "1,1,1,1", *options, "--witness", tmp_path / "w.json").out.startswith("Realisable")
    assert cli("regions", tmp_path / "w.json", "--json").status == 0
    assert cli("realise", "1,1,1,1", *options, "--budget", 0).status == 3


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("sequences 2,2,1", "inputs"),
        ("sequences 1,1", "hidden"),
        ("sequences 1,4,4,1", "limit"),
        ("sequences 1,5000,5000,1", "limit"),
        ("sequences 1,2,12,2,2,2,1", "limit"),
        ("sequences 1,2,1 --output a.xlsx", "json"),
        ("realise 1,2,1 --pattern 0110", "length"),
        ("realise 1,200,1 --pattern 0", "limit"),
    ],
)
def test_bad_input_gets_one_line(cli, line, word):
    run = cli(*line.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1) and word in run.err
