"""`inspect`, and the options for reading that every command with a NET has."""

import csv

import click
import pytest

from exactfd.cli.main import COMMANDS
from exactfd.cli.main import cli as group
from tests.graphs import GRAPHS

READING = {"--key", "--activation", "--logits", "--softmax", "--free", "--input-shape"}


def test_the_report(cli):
    report = cli("inspect", "2,3,2", "--softmax", "--json").json
    counts = [report[key] for key in ("inputs", "outputs", "gates", "parameters", "architecture_bound")]
    assert counts == [2, 2, 3, 17, 10]
    assert [step["kind"] for step in report["steps"]] == ["dense", "relu", "dense"]
    assert "softmax" in cli("inspect", "2,3,2", "--softmax").out


def test_free_chooses_tensors(cli):
    report = cli("inspect", "2,3,2", "--free", "*.biases", "--free", "layer2.*", "--json").json
    assert [tensor["free"] for tensor in report["tensors"]] == [False, True, True, True]
    assert report["parameters"] == 11


@pytest.mark.parametrize(
    ("name", "words"), [("tied", "tied in 2"), ("pruned", "pruned"), ("adapter", "frozen")]
)
def test_each_tensor_has_its_status(cli, tmp_path, name, words):
    GRAPHS[name].save(tmp_path / "n.json")
    assert words in cli("inspect", tmp_path / "n.json").out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--logits", "--softmax"], "one of them"),
        (["--free", "fc1"], "names no tensor"),
        (["--activation", "relu"], "its own activations"),
        (["--input-shape", "1,,2"], "expected lengths"),
    ],
)
def test_a_wrong_option_gets_one_line(cli, options, words):
    result = cli("inspect", "2,3,2", *options)
    assert result.status == 2
    assert words in result.err


def test_every_command_that_reads_a_model_has_all_the_options():
    for name in COMMANDS:
        command = group.get_command(click.Context(group), name)
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert "--key" not in flags or flags >= READING, name


@pytest.mark.parametrize("suffix", [".onnx", ".npz", ".pt"])
def test_the_known_cases_have_their_dimensions(cli, networks, suffix):
    if suffix == ".pt":
        pytest.importorskip("torch")
    cases = networks.parent / "cases"
    with open(cases / "EXPECTED.tsv") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["file"].endswith(suffix)]
    assert rows
    for row in rows:
        command, *options = row["command"].split()
        result = cli(command, cases / row["file"], *options, "--json")
        if row["wanted"].startswith("asks:"):
            assert result.status == 2, row
            assert row["wanted"].removeprefix("asks:") in result.err, row
        else:
            assert (result.json["dimension"], result.json["status"]) == (int(row["wanted"]), "proved"), row
