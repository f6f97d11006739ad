import json
from unittest import mock

import pytest

import exactfd as fd


@pytest.fixture
def good(cli, tmp_path):
    assert cli("dim", "2,5,5,1", "--box", "-1:1", "--certificate", tmp_path / "good.json").status == 0
    return tmp_path / "good.json"


def test_a_valid_certificate(cli, good):
    done = cli("check", good)
    assert done.status == 0 and "valid" in done.out
    assert "2,5,5,1" in done.out and "on [-1, 1]^2, with zeros=off, is 37" in done.out


def test_one_rejection_fails_a_folder(cli, good, tmp_path):
    certificate = json.loads(good.read_text())
    certificate["claim"]["upper"] = certificate["claim"]["lower"] = 38
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "bad.json").write_text(json.dumps(certificate))
    (tmp_path / "notes.md").write_text("no certificate")
    done = cli("check", tmp_path, "--json")
    assert done.status == 1 and [entry["valid"] for entry in done.json] == [True, False]
    assert done.json[0]["file"] == str(good) and done.json[1]["claim"].endswith("is 38")
    assert "it gives 37, but the claim is 38" in cli("check", tmp_path).out
    assert fd.check(good) and not fd.check(tmp_path)


def test_nothing_to_check_is_an_error(cli, good, tmp_path):
    (tmp_path / "empty").mkdir()
    for paths in [(), (tmp_path / "empty",), (good, tmp_path / "absent.json"), ("",)]:
        done = cli("check", *paths)
        assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("name", ["absent/c.json", ".", "c" * 300])
def test_an_unwritable_path_is_refused_before_the_work(cli, tmp_path, name):
    with mock.patch("exactfd.rank.functional.dimension") as dimension:
        done = cli("dim", "2,5,5,1", "--certificate", tmp_path / name)
    assert done.status == 2 and "cannot write" in done.err and not dimension.called


def test_bounds_have_a_certificate(cli, tmp_path):
    assert cli("dim", "9,9,9,1", "--budget", 0, "--certificate", tmp_path / "c.json.gz").status == 3
    assert "is between" in cli("check", tmp_path).out


def test_an_undefined_dimension_has_none(cli, tmp_path):
    fd.Network([([[0]], [0]), ([[1]], [0])]).save(tmp_path / "net.json")
    done = cli("dim", tmp_path / "net.json", "--zeros", "exclude", "--certificate", tmp_path / "c.json")
    assert done.status == 3 and "not written" in done.err and not (tmp_path / "c.json").exists()


@pytest.mark.slow
def test_a_network_too_large_to_enumerate(cli, tmp_path):
    assert cli("dim", "784,256,256,10", "--certificate", tmp_path / "c.json").status == 0
    done = cli("check", tmp_path / "c.json")
    assert done.status == 0 and "is 268,810" in done.out
