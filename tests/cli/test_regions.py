import json

import pytest

from exactfd.geometry import listing
from tests import reference
from tests.cases import CASES, random_case


def test_counts(cli):
    assert cli("regions", "2,5,5,1").out == "60 regions in R^2\n"
    assert cli("regions", "2,5,5,1", "--box", "-1:1", "--json").json == {
        "count": 45,
        "nonsmooth": 0,
        "lower": 45,
    }


def test_a_non_smooth_region_names_its_neuron(cli, tmp_path):
    CASES["zeroed neuron"][0].save(tmp_path / "net.json")
    assert "6 not parametrically smooth: layer 1, neuron 2" in cli("regions", tmp_path / "net.json").out


def test_one_input_and_one_hidden_layer_are_counted_by_sorting(cli, tmp_path):
    for seed in range(60):
        net, _ = random_case(seed, inputs=1, width=5, depth=1)
        net.save(tmp_path / "net.json")
        found, expected = cli("regions", tmp_path / "net.json", "--json").json, reference.regions(net)
        assert found["count"] == len(expected)
        assert found["nonsmooth"] == sum(not reference.is_smooth(net, signs) for signs in expected)


def test_output_and_plot(cli, tmp_path):
    result = cli(
        "regions", "2,5,5,1", "--box=-1:1", "--output", tmp_path / "r.csv", "--plot", tmp_path / "r.svg"
    )
    table = pytest.importorskip("pandas").read_csv(tmp_path / "r.csv")
    assert (result.status, len(table), table.volume.sum()) == (0, 45, pytest.approx(4))
    assert "45 regions" in (tmp_path / "r.svg").read_text()


def test_the_certificate_is_accepted(cli, tmp_path):
    cli("regions", "2,5,5,1", "--box=-1:1", "--certificate", tmp_path / "c.json")
    assert json.loads((tmp_path / "c.json").read_text())["claim"]["count"] == 45
    assert cli("check", tmp_path / "c.json").status == 0


def test_a_slice_through_typed_or_saved_points(cli, tmp_path):
    (tmp_path / "points.csv").write_text("x,y,z\n0,0,0\n1,0.5,-1\n")
    results = [
        cli("regions", "3,8,8,1", "--through", points, *more).out
        for points, *more in (
            ["0,0,0;1,0.5,-1", "--plot", tmp_path / "line.png"],
            ["(0, 0, 0); (1, 1/2, -1);"],
            [tmp_path / "points.csv"],
        )
    ]
    assert len(set(results)) == 1
    assert results[0].endswith("regions on the line\n")


def test_the_budget_gives_a_lower_bound_and_no_file(cli, tmp_path):
    result = cli("regions", "4,64,64,64,1", "--budget", 0.2, "--json", "--output", tmp_path / "r.csv")
    assert (result.status, result.json["count"]) == (3, None)
    assert "r.csv was not written" in result.err
    assert not list(tmp_path.iterdir())


def test_a_slice_is_drawn_where_the_regions_cannot_be_counted(cli, tmp_path):
    assert cli("regions", "30,300,1", "--box=0:1").status == 2
    result = cli("regions", "30,300,1", "--box=0:1", "--plot", tmp_path / "r.svg")
    assert (result.status, (tmp_path / "r.svg").exists()) == (3, True)
    assert "smaller box" in result.err


def test_ctrl_c_gives_a_lower_bound(cli, monkeypatch):
    def interrupted(*arguments, stream=listing.stream):
        yield next(stream(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(listing, "stream", interrupted)
    result = cli("regions", "2,5,5,1")
    assert (result.status, result.out) == (3, "at least 60 regions in R^2\n")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--box", "2:1"],
        ["--plot", "r.gif"],
        ["--output", "r.txt"],
        ["--output", "missing/r.csv"],
        ["--through", "0,0"],
        ["--through", "0,0;1"],
        ["--through", "missing.csv"],
        ["--through", "0,0;1,1", "--output", "r.csv"],
        ["--certificate", "missing/c.json"],
        ["--budget", "nan"],
    ],
)
def test_bad_input_gets_one_line(cli, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("regions", "2,3,1", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert not list(tmp_path.iterdir())
