import subprocess
import sys

import pytest


def test_the_headline(cli, networks):
    done = cli("dim", networks / "arch_single_pendulum.onnx")
    assert (done.status, done.out.splitlines()[0]) == (0, "The dimension is 604 of at most 701, proved.")


def test_json_with_a_box_and_the_float_rank(cli):
    found = cli("dim", "2,5,5,1", "--box", "-1:1", "--numeric", "--json").json
    expected = {
        "dimension": 37,
        "lower": 37,
        "upper": 37,
        "status": "proved",
        "parameters": 51,
        "nonsmooth": 0,
    }
    assert found.items() >= expected.items()
    assert found["numeric"]["rank"] + found["numeric"]["missed"] + found["numeric"]["rounding"] == 37


def test_points_from_a_file(cli, tmp_path):
    (tmp_path / "points.csv").write_text("x;y\n0,5;1\n2;-3\n0,5;1\n")
    assert cli("dim", "2,5,5,1", "--points", tmp_path / "points.csv", "--json").json["dimension"] == 2


def test_bounds_exit_with_3(cli):
    done = cli("dim", "2,16,16,1", "--budget", "0", "--json")
    assert (done.status, done.json["dimension"], done.json["status"]) == (3, None, "bounded")


@pytest.mark.parametrize(
    "line",
    [
        "dim",
        "dim 2",
        "dim 2,0,1",
        "dim 99999999,99999999,1",
        "dim absent.json",
        "dim 2,3,1 --box 1:0",
        "dim 2,3,1 --box 0:1,0:1,0:1",
        "dim 2,3,1 --box 0:1e999999999",
        "dim 2,3,1 --box nan:1",
        "dim 2,3,1 --budget nan",
        "dim 2,3,1 --seed -1",
        "dim 2,3,1 --measure normal",
        "dim 784,256,10 --numeric",
        "dimension 2,3,1",
    ],
)
def test_bad_input_gets_one_line(cli, line):
    done = cli(*line.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)


def test_help_imports_nothing_heavy():
    code = "import sys; from exactfd.cli.main import run; run(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize("options", ["--budget 0", "--box 1e400:1e401"])
def test_a_float_rank_that_fails_does_not_cost_the_result(cli, options):
    done = cli("dim", "2,4,1", "--numeric", "--json", *options.split())
    assert done.json["numeric"] is None and done.json["upper"] <= 13 and "no float rank" in done.err
