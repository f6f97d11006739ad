"""The commands paths, relations, sweep and verify."""

import pytest
import sympy

from exactfd import Network, open_paths
from exactfd.symbolic import with_identifiers


@pytest.fixture
def saved(tmp_path):
    Network([([[1], [-1]], [0, 1]), ([[2, "-1/3"]], [0])], True).save(tmp_path / "net.json")
    return tmp_path / "net.json"


def test_paths(cli):
    found = cli("paths", "1,3,3,1", "--pattern", "010,101,1", "--json").json
    assert found["input_paths"] == ["w^3_11*w^2_21*w^1_12", "w^3_31*w^2_23*w^1_12"]
    assert len(found["bias_paths"]) == 5
    assert (
        r"\[ w^{3}_{11} w^{2}_{21} w^{1}_{12} \]"
        in cli("paths", "1,3,3,1", "--pattern", "010,101", "--latex").out
    )


def test_paths_with_values(cli, saved):
    found = cli("paths", saved, "--at", "1/2", "--function", "--derivative", "w^2_21", "--json").json
    assert found["input_values"] == ["2", "1/3"]
    assert found["sums"]["F"].endswith("= 7*x/3 - 1/3") and found["sums"]["dF/dw^2_21"].endswith("= 1 - x")


def test_formulas_parse_back(cli):
    pattern = "1" * 11 + ",01"
    paths = open_paths((2, 11, 2, 1), pattern)
    options = "--function", "--derivative", "w2_11_2", "--identifiers", "--json"
    found = cli("paths", "2,11,2,1", "--pattern", pattern, *options).json
    assert sympy.sympify(found["sums"]["F"]) == with_identifiers(paths.function())
    assert sympy.sympify(found["sums"]["dF/dw2_11_2"]) == with_identifiers(paths.derivative("w^2_11,2"))
    assert list(map(sympy.sympify, found["input_paths"])) == list(map(with_identifiers, paths.input_paths))


def test_a_long_sum_does_not_go_through_sympy(cli, monkeypatch):
    monkeypatch.setattr(sympy, "Mul", None)
    found = cli("paths", "1,60,60,1", "--pattern", "1" * 120, "--count", "--function", "--json").json
    assert found["sums"]["F"].count("+") == 2 * 3600 + 60


def test_too_many_paths_are_counted_but_not_listed(cli):
    arguments = "paths", "1,40,40,40,40,1", "--pattern", "1" * 160
    assert cli(*arguments).status == 2
    assert cli(*arguments, "--count", "--json").json["input_count"] == 40**4


def test_the_picture(cli, tmp_path):
    assert cli("paths", "1,3,3,1", "--pattern", "010,101,1", "--plot", tmp_path / "a.svg").status == 0
    drawing = (tmp_path / "a.svg").read_text()
    assert "$w^{2}_{23}$" in drawing and "$w^{2}_{22}$" not in drawing


def test_relations(cli, saved):
    assert "s2 = s1 + s4 - s5 + s7" in cli("relations", "--initial", "011011").out
    found = cli("relations", saved, "--json").json
    assert (found["patterns"], found["rank"], found["relations"]) == (
        [[0, 1], [1, 1], [1, 0]],
        2,
        [[1, -1, 1]],
    )
    assert found["slopes"] == [[["1/3"]], [["7/3"]], [[2]]]
    assert "before the output's ReLU" in cli("relations", saved).out
    assert cli("relations", saved, "--box", "0:inf", "--json").json["relations"] == []
    assert "s2 = s1" in cli("relations", "--pattern", "01,10", "--pattern", "01,10").out.replace(
        "s1 = s2", "s2 = s1"
    )
    assert [layer["layer"] for layer in cli("relations", "1,3,3,1", "--per-layer", "--json").json] == [1, 2]


def test_sweep(cli):
    found = cli("sweep", 4, "--json").json
    assert (found["patterns"], found["nontrivial"], found["probability"]) == (16, 11, "11/16")
    assert found["by_support"] == {"1": 5, "3": 10, "5": 1}
    assert "7 for 8 patterns" in cli("sweep", 3, "--dimension").out


def test_verify(cli, saved, tmp_path):
    run = cli("verify", "liang-2.1.15", "--report", tmp_path / "a.html")
    assert (
        run.status == 0
        and "1/4, not 13/16" in run.out
        and "1/4, not 13/16" in (tmp_path / "a.html").read_text()
    )
    found = cli("verify", "liang-2.1.7", "--on", saved, "--json").json
    assert [row["verdict"] for row in found] == ["refuted", "holds"]
    assert {"id", "verdict", "evidence", "scope"} <= set(found[0])
    assert "liang-2.1.16" in cli("verify", "--list").out


@pytest.mark.parametrize(
    "line",
    [
        "paths 1,3,3,1",
        "paths 1,3,3,1 --pattern 01,101,1",
        "paths 1,3,3,1 --at 1,2",
        "paths 1,3,3,1 --at nan",
        "paths absent.json --pattern 1",
        "paths 1,1,1 --pattern 1 --plot a.txt",
        "relations",
        "relations 1,2,1 --initial 01",
        "relations --initial 012",
        "relations --initial 01 --per-layer",
        "sweep 64",
        "sweep 24 --dimension",
        "verify liang-9",
        "verify liang-2.1.4 --report absent/folder/a.html",
    ],
)
def test_bad_input_gets_one_line(cli, line):
    run = cli(*line.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    "line",
    [
        "--initial 011011",
        "--pattern 01,1 --pattern 01,1",
        "2,4,1 --output-relu",
        "2,4,3,2 --output-relu --box 0:1",
    ],
)
def test_a_certificate_of_relations_is_accepted(cli, tmp_path, line):
    assert cli("relations", *line.split(), "--certificate", tmp_path / "c.json").status == 0
    assert cli("check", tmp_path / "c.json").status == 0
