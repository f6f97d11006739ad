import pytest

from exactfd.errors import InputError
from exactfd.plots.canvas import figure


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_formats(tmp_path, name, start):
    with figure(tmp_path / name, (1, 1)):
        pass
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("name", ["a.jpg", "a", "missing/a.png"])
def test_a_bad_path_is_refused_before_any_work(tmp_path, name):
    with pytest.raises(InputError), figure(tmp_path / name):
        pytest.fail("the block ran")


def test_a_failure_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.png"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), figure(path):
        raise ZeroDivisionError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
