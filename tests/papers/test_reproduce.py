import json

import numpy as np
import pytest

import exactfd as fd
from exactfd.papers.liang.experiments import common, gaps
from exactfd.papers.reproduction import EXPERIMENTS, find

THESIS = [name for name in EXPERIMENTS if name.startswith("liang-")]


@pytest.mark.slow
def test_every_figure_of_the_thesis_is_written_with_its_data(cli, tmp_path):
    pandas = pytest.importorskip("pandas")
    done = cli("reproduce", "--out", tmp_path, "--json")
    assert {f"liang-fig-{number}" for number in ["2.3", *(f"3.{i}" for i in range(1, 10))]} < set(THESIS)
    assert set(THESIS) <= {record["name"] for record in done.json}
    for name in THESIS:
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert len(pandas.read_csv(tmp_path / f"{name}.csv"))


@pytest.mark.parametrize("name", THESIS)
def test_each_experiment_writes_its_files_at_a_small_size(cli, tmp_path, monkeypatch, name):
    module = "exactfd.papers." + EXPERIMENTS[name].home.split(":")[0]
    monkeypatch.setattr(f"{module}.size", lambda context, brief, quick, full: brief)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)  # the slow test draws
    (record,) = cli("reproduce", name, "--out", tmp_path, "--jobs", 1, "--json").json
    assert sorted(record["files"]) == [f"{name}.{suffix}" for suffix in ("csv", "json", "png")]
    assert len((tmp_path / f"{name}.csv").read_text().splitlines()) > 2
    assert json.loads((tmp_path / f"{name}.json").read_text())["criterion"]


def test_experiments_are_found_by_their_ending_or_their_paper():
    assert find(" Figure-3.1") == find("3.1") == ["liang-fig-3.1"]
    assert find("liang") == THESIS


def test_the_limit_law_follows_a_wide_networks_gaps():
    w, b = common.network(100_000, 0).layers[0].matrix.T
    descending = sorted(np.diff(sorted(-b / w)), reverse=True)
    for i, gap in zip(*gaps.limit_law(100_000), strict=True):
        if 2000 < i < 95_000:
            assert descending[round(i)] == pytest.approx(gap, rel=0.15)


def test_hidden_symmetries_recounts_and_can_be_taken_further(cli, tmp_path):
    command = "reproduce", "hidden-symmetries", "--out", tmp_path, "--widths", 5, "--depths", 4, "--jobs", 1
    assert cli(*command, "--count", 3).status == 0
    (row,) = cli(*command, "--count", 25, "--json").json[0]["table"]
    nets = [fd.Network.random((5, 5, 5, 5, 1), seed, output_bias=False) for seed in range(25)]
    assert row["at_bound"] == sum(fd.dimension(net).value == 80 for net in nets) >= row["recipe_at_bound"]
    assert (row["networks"], row["undecided"], row["reported_share"]) == (25, 0, 0.25)
    assert "| 5 | 4 | 25 |" in (tmp_path / "hidden-symmetries.md").read_text()
    assert "was begun with budget" in cli(*command, "--budget", 1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fig-9.9",), "no experiment is named"),
        (("3.7", "--scheduler", "not an address"), "expected an address"),
        (("3.7", "--count", "5"), "only to hidden-symmetries"),
        (("hidden-symmetries", "--widths", "5,x"), "--widths"),
        (("hidden-symmetries", "--count", "1,2"), "--count"),
        (("hidden-symmetries", "--depths", "99999999"), "limit"),
        (("hidden-symmetries", "--widths", "500"), "limit"),
    ],
)
def test_bad_input_is_one_line(cli, tmp_path, arguments, message):
    done = cli("reproduce", *arguments, "--out", tmp_path)
    assert (done.status, done.err.count("\n"), message in done.err) == (2, 1, True)
