import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import exactfd as fd
from exactfd.papers.surveys import Survey, sampling
from tests import reference
from tests.core.shards.test_runner import wait_for


def test_forty_of_120_networks_reach_the_bound(cli):
    done = cli("survey", "5,5,5,5,1", "--count", 120, "--jobs", 1, "--json")
    assert (done.status, done.json["histogram"]["81"], done.json["undecided"]) == (0, 40, 0)
    assert done.json["at_bound"]["interval"] == pytest.approx(stats.binomtest(40, 120).proportion_ci())


@pytest.mark.parametrize("kind", [{}, {"biases": False}, {"output_bias": False, "output_relu": True}])
def test_rows_agree_with_the_reference(kind):
    found = fd.survey((2, 3, 2, 1), 8, seed=5, init="normal", box=(-1, 2), jobs=1, **kind)
    nets = [fd.Network.random((2, 3, 2, 1), seed, "normal", **kind) for seed in range(5, 13)]
    expected = [reference.dimension(net, (-1, 2)) for net in nets]
    assert [row["dimension"] for row in found.rows] == expected
    low, high = stats.t.interval(0.95, 7, np.mean(expected), stats.sem(expected))
    assert found.mean["interval"] == pytest.approx([max(low, 0), min(high, found.architecture_bound)])
    assert found.largest["lower_bound"] == max(expected) == expected[found.largest["seed"] - 5]


def test_effective_surveys_bound_the_architecture_from_below():
    found = fd.survey((1, 5, 1), 30, epsilon=0.1, measure="cauchy", jobs=1)
    values = [fd.effective_dimension(fd.Network.random((1, 5, 1), s), 0.1, "cauchy").value for s in range(30)]
    assert [row["dimension"] for row in found.rows] == values
    assert f"at least {max(values)} (a lower bound from sampled networks" in str(found)


def test_mechanisms_account_for_what_each_network_lacks():
    found = fd.survey((2, 3, 3, 1), 6, mechanisms=True, jobs=1)
    assert found.histogram == fd.survey((2, 3, 3, 1), 6, jobs=1).histogram
    lacking = found.architecture_bound - found.mean["value"]
    assert sum(found.mechanisms.values()) == pytest.approx(lacking) and lacking > 0
    assert "never on" in str(found)


def test_undecided_networks_widen_the_intervals():
    settings = fd.survey((1, 2, 1), 1).settings
    bounds = [(5, 5), (3, 3), (2, 5), (1, 4)]
    rows = [{"seed": 0, "dimension": a if a == b else None, "lower": a, "upper": b} for a, b in bounds]
    found = Survey(settings, 7, 5, rows)
    assert (found.histogram, found.undecided) == ({3: 1, 5: 1}, 2)
    assert [found.mean[key] for key in ("value", "lower", "upper")] == [None, 2.75, 4.25]
    ends = stats.binomtest(1, 4).proportion_ci().low, stats.binomtest(2, 4).proportion_ci().high
    assert found.at_bound["interval"] == pytest.approx(ends)
    assert "2 undecided" in found._repr_html_()


def test_a_budget_of_nothing_decides_nothing(cli, tmp_path):
    done = cli("survey", "4,8,8,8,1", "--count", 3, "--budget", 0, "--out", tmp_path, "--json")
    assert (done.json["histogram"], done.json["undecided"]) == ({}, 3)


def test_the_folder_holds_a_table_and_a_plot_and_refuses_other_settings(cli, tmp_path):
    pandas = pytest.importorskip("pandas")
    command = "survey", "2,3,1", "--count", 7, "--numeric", "--out", tmp_path
    done = cli(*command, "--json")
    table = pandas.read_csv(tmp_path / "survey.csv")
    assert list(table.seed) == list(range(7))
    assert done.json["float_rank"]["wrong"] == (table.float_rank != table.dimension).sum()
    assert json.loads((tmp_path / "survey.json").read_text()) == done.json
    assert (tmp_path / "survey.png").read_bytes().startswith(b"\x89PNG")
    for other in (("--seed", 1), ("--count", 8), ("--box", "0:1"), ("--output-relu",), ("--budget", 5)):
        refused = cli(*command, *other)
        assert (refused.status, "was begun with" in refused.err) == (2, True)


def test_a_folder_of_version_1_still_opens(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("survey-v1"), tmp_path / "old")
    fresh, measure, seeds = fd.survey((1, 400, 1), 3, output_relu=True), sampling._measure, []
    monkeypatch.setattr(sampling, "_measure", lambda study, seed: seeds.append(seed) or measure(study, seed))
    assert fd.survey((1, 400, 1), 3, output_relu=True, jobs=1, out=tmp_path / "old").rows == fresh.rows
    assert seeds == [1]


@pytest.mark.parametrize(
    "options",
    [
        ("--count", 0),
        ("--count", 10**12),
        ("--epsilon", 2),
        ("--epsilon", 0.1),
        ("--measure", "normal"),
        ("--box", "1:0"),
        ("--budget", -1),
        ("--scheduler", "not an address"),
        ("--plot", "figure.bmp"),
        ("--output", "no/such/folder.csv"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    done = cli("survey", "2,3,1", "--out", "out", *options)
    assert (done.status, done.err.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])


def test_one_process_two_and_a_cluster_that_loses_a_worker_agree(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    question = {"architecture": (1, 60, 1), "count": 600, "output_relu": True}
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *map(str, arguments), *local]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        card = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", 0, "--scheduler-file", card)
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        with monkeypatch.context() as patch, pytest.raises(fd.InputError, match="has no workers"):
            patch.setattr("exactfd.core.shards.executors.WORKER_SECONDS", 0.2)
            fd.survey(**question, scheduler=address)
        workers = [start("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
        remote = fd.survey(**question, scheduler=address, progress=lambda *_: workers[0].kill())
        assert workers[0].wait(10) < 0
        with pytest.raises(fd.ExactfdError, match="the same command resumes"):
            fd.survey(**question, scheduler=address, out=tmp_path, progress=lambda *_: scheduler.kill())
    assert (
        remote.rows == fd.survey(**question, jobs=1).rows == fd.survey(**question, jobs=2, out=tmp_path).rows
    )
    assert [row["seed"] for row in remote.rows] == list(range(600))


def test_a_sample_at_the_bound_gives_the_maximum_exactly():
    assert "reaches exactly 7 " in str(fd.survey((1, 3, 1), 5))


@pytest.mark.parametrize(
    ("edit", "checksum"),
    [
        (lambda row: row.update(dimension=6, lower=6, upper=6), True),
        (lambda row: row.update(dimension=99, lower=99, upper=99), False),
        (lambda row: row.update(dimension=6), False),
        (lambda row: row.update(seed=9), False),
        (lambda row: row.pop("lower"), False),
    ],
)
def test_an_edited_shard_is_done_again(tmp_path, monkeypatch, edit, checksum):
    monkeypatch.setattr(Survey, "plot", lambda *_: None)
    first = fd.survey((1, 3, 1), 5, out=tmp_path)
    path = tmp_path / "shards" / "000000.json"
    shard = json.loads(path.read_text())
    edit(shard["result"][2])
    if not checksum:
        del shard["sha256"]
    path.write_text(json.dumps(shard))
    assert fd.survey((1, 3, 1), 5, out=tmp_path).rows == first.rows
