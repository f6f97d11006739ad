"""The commands `region` and `boundary`, and `regions --faces`."""

import numpy as np
import pytest
import trimesh

from exactfd.geometry.faces import complex as face_complex
from exactfd.network import Network


@pytest.fixture
def triangle(tmp_path):
    path = tmp_path / "triangle.json"
    Network([([[1, 0], [0, 1], [-2, -2]], [0, 0, 2]), ([[1, 2, 3]], [-4])]).save(path)
    return path


def test_region_as_json_and_as_text(cli, triangle):
    result = cli("region", triangle, "--at", "0.25,1/2", "--json").json
    assert (result["pattern"], result["distance_squared"], result["nearest_gate"]) == ([1, 1, 1], "1/32", 2)
    assert result["inequalities"][2] == {"normal": [-1, -1], "offset": 1, "gate": 2}
    assert result["neighbours"] == ["-++", "+-+", "++-"]
    assert result["affine_map"] == {"weights": [[-5, -4]], "biases": [2]}
    text = cli("region", triangle, "--at", "0.25, 0.5").out
    assert "y1 = -5 x1 - 4 x2 + 2" in text
    assert "-x1 - x2 + 1 >= 0" in text
    assert "neuron 3, at a distance of 0.176777" in text


def test_the_point_may_be_in_a_file(cli, triangle, tmp_path):
    np.save(tmp_path / "x.npy", [[2.0, 3.0]])
    assert cli("region", triangle, "--at", tmp_path / "x.npy", "--json").json["label"] == "++-"


def test_the_distance_outlasts_the_budget(cli, triangle):
    result = cli("region", triangle, "--at", "2,3", "--budget", 0, "--json")
    assert (result.status, result.json["distance_squared"], result.json["inequalities"]) == (3, 4, None)
    assert result.json["facets_lower"] <= 3 <= result.json["facets_upper"]


def test_faces(cli, triangle, monkeypatch):
    assert cli("regions", "2,16,16,1", "--faces", "--json").json["f_vector"] == [419, 868, 450]
    assert "faces, from vertices up: 3, 9, 7" in cli("regions", triangle, "--faces").out
    assert cli("regions", triangle, "--faces", "--through", "0,1/2;1,1/2", "--json").json["f_vector"] == [
        4,
        3,
    ]
    monkeypatch.setattr(face_complex, "MAX_FACE_BYTES", 0)
    result = cli("regions", triangle, "--faces", "--json")
    assert (result.status, result.json["count"], result.json["f_vector"]) == (3, 7, None)


def test_boundary(cli, tmp_path):
    files = "--output", tmp_path / "a.ply", "--plot", tmp_path / "a.png"
    result = cli("boundary", "3,8,8,8,1", *files, "--json")
    assert result.json == {"f_vector": [471, 977, 507], "betti": [1, 0, 0], "bounded": False}
    assert "unbounded" in result.err
    assert len(trimesh.load(tmp_path / "a.ply").faces) > 500
    assert "Betti numbers modulo 2, from b0 up: 1, 0" in cli("boundary", "2,16,16,1").out


def test_a_boundary_past_the_budget_or_the_limits(cli, tmp_path):
    result = cli("boundary", "3,8,8,8,1", "--budget", 0, "--output", tmp_path / "a.obj", "--json")
    assert (result.status, result.json["betti"], list(tmp_path.iterdir())) == (3, None, [])
    assert cli("boundary", "100,100,3", "--plot", tmp_path / "a.svg").status == 3
    assert (tmp_path / "a.svg").exists()


@pytest.mark.parametrize(
    "line",
    [
        "region 2,3,1",
        "region 2,3,1 --at 1",
        "region 2,3,1 --at 1,x",
        "region 2,3,1 --at 1,2;3,4",
        "region 2,3,1 --at 1,2 --box 0:1",
        "region 2,3,1 --at missing.csv",
        "boundary 2,3,3 --classes 0,3",
        "boundary 2,3,3 --classes one",
        "boundary 2,3,1 --output a.ply",
        "boundary 3,3,1 --output a.stl",
        "boundary 3,3,1 --output a.ply --through 0,0,0;1,1,1",
        "boundary 100,100,3",
    ],
)
def test_bad_input_gets_one_line(cli, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli(*line.split())
    assert (result.status, result.out, result.err.count("\n"), list(tmp_path.iterdir())) == (2, "", 1, [])
