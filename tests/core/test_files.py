import gzip
import os

import pytest

from exactfd import InputError
from exactfd.core import files


@pytest.mark.parametrize("name", ["a.txt", "a.txt.GZ"])
def test_text_comes_back(tmp_path, name):
    files.write_text(tmp_path / name, "é\n")
    assert files.read_text(tmp_path / name) == "é\n"
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_limit_is_on_the_unpacked_size(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(bytes(1001)))
    assert len(files.read_bytes(tmp_path / "a.gz", 1001)) == 1001
    with pytest.raises(InputError, match="limit"):
        files.read_bytes(tmp_path / "a.gz", 1000)


def test_what_cannot_be_read(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"hello")[:-5])
    (tmp_path / "wide.txt").write_text("hello", "utf-16")
    for name in "cut.gz", "wide.txt", "missing", ".":
        with pytest.raises(InputError, match=tmp_path.name):
            files.read_text(tmp_path / name)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    files.write_text(path := tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_what_cannot_be_written(tmp_path):
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    for name in "folder", "missing/a.txt", "pipe", "pipe/a.txt", "a" * 300:
        with pytest.raises(InputError, match="cannot write"):
            files.write_text(tmp_path / name, "text")
        with pytest.raises(InputError, match="cannot write"):
            files.check_writable(None, tmp_path / "good.txt", tmp_path / name)
    assert sorted(os.listdir(tmp_path)) == ["folder", "pipe"] and (tmp_path / "pipe").is_fifo()


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "latest.txt").symlink_to("run-1")
    files.write_text(tmp_path / "latest.txt", "text")
    assert (tmp_path / "latest.txt").is_symlink() and (tmp_path / "run-1").read_text() == "text"
