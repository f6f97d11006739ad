"""An option means the same on every command, and none is ignored in silence."""

import importlib
from collections import defaultdict

import numpy as np
import pytest

import exactfd as fd
from exactfd.cli.main import COMMANDS, TASKS

# What these say depends on what the command takes or writes.
OWN_HELP = {"--at", "--count", "--output", "--pattern", "--sample", "--through"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", np.random.default_rng(0).normal(size=(30, 2)))
    fd.Network.random((2, 3, 1)).save("net.json")


def test_help_is_grouped_by_task(cli):
    text = cli("--help").out
    assert all(f"\n{task}:\n  {next(iter(commands))} " in text for task, commands in TASKS.items())


def test_a_shared_option_has_one_help_text():
    texts = defaultdict(set)
    for name in COMMANDS:
        for option in importlib.import_module(f"exactfd.cli.commands.{name}").command.params:
            if option.opts[0].startswith("-") and (name, option.name) != ("reproduce", "budget"):
                texts[option.opts[-1]].add(option.help)
    assert {flag for flag, helps in texts.items() if len(helps) > 1} <= OWN_HELP


@pytest.mark.parametrize(
    "line, flag",
    [
        ("lid data.npy -k 5", "--key a"),
        ("lid data.npy -k 5", "--output-relu"),
        ("verify liang-2.1.4", "--logits"),
        ("verify --list", "--report x.html"),
        ("relations --initial 01", "--free *"),
        ("paths 1,2,1 --pattern 01", "--softmax"),
        ("calculus x^2", "--activation relu"),
        ("dim net.json", "--seed 1"),
        ("regions net.json", "--init normal"),
        ("effective net.json --measure data.npy", "--seed 1"),
        ("dim 2,3,1", "--scale 2"),
        ("dim 1,3,1 --epsilon 0.1", "--no-prove"),
        ("dim 1,3,1 --epsilon 0.1 --measure cauchy", "--no-header"),
        ("effective 1,3,1", "--label-column y"),
        ("effective 1,3,1", "--trials 3"),
        ("symmetries 2,3,1", "--array x"),
        ("survey 1,3,1 --count 1 --jobs 1", "--scale 2"),
        ("neurons 2,3,1 data.npy --no-lid", "--sample 5"),
    ],
)
def test_an_option_with_no_effect_is_refused(cli, line, flag):
    result = cli(*line.split(), *flag.split())
    assert result.status == 2
    assert flag.split()[0] in result.err and "has no effect" in result.err


@pytest.mark.parametrize(
    "line",
    [
        "lid data.npy -k 5 --sample 9",
        "neurons net.json data.npy",
        "effective net.json --batches --largest 5",
        "compare net.json 2,3,1",
    ],
)
def test_the_seed_is_taken_where_something_is_random(cli, line):
    assert cli(*line.split(), "--seed", 1).status == 0


@pytest.mark.parametrize(
    "line", ["dim", "dim --epsilon 0.1", "symmetries", "effective", "effective --batches", "relations"]
)
def test_a_result_after_a_softmax_says_so(cli, line):
    assert "softmax" in cli(*line.split(), "1,3,2", "--softmax").out
    assert "softmax" not in cli(*line.split(), "1,3,2").out


def test_json_says_whether_there_is_a_softmax(cli):
    assert cli("dim", "1,3,2", "--softmax", "--json").json["softmax"] is True
    assert cli("dim", "1,3,2", "--json").json["softmax"] is False
