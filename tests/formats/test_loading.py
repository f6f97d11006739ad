import random
import re
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import exactfd as fd
from exactfd.errors import MissingExtra
from exactfd.formats import read_table
from tests.formats import test_nnet, test_onnx
from tests.formats.support import refusal, written


def test_every_public_network_has_its_listed_architecture(networks):
    for row in (networks / "INDEX.tsv").read_text().splitlines()[1:]:
        name, *_, listed = row.split("\t")[:7]
        if not re.search(r"\.(onnx|nnet)", name) or not re.fullmatch(r"[-\dx]+", listed) or "leaky" in name:
            continue  # the others are no dense chains, or need an extra and are compared with it
        parts = [part.strip("()").partition("x") for part in listed.partition(";")[0].split("-")]
        widths = tuple(int(width) for width, _, times in parts for _ in range(int(times or 1)))
        assert fd.load(networks / name).architecture == widths


def test_what_is_no_network(tmp_path):
    assert "no such file" in refusal(tmp_path / "missing")
    assert "cannot read" in refusal(tmp_path / "missing.onnx")
    assert ".nnet" in refusal(written(tmp_path / "notes.txt", "hello"))
    assert "type int" in refusal(3)


@pytest.mark.parametrize(
    "suffix", ["json", "nnet", "onnx", "onnx.gz", "npz", "safetensors", "keras", "h5", "zip"]
)
def test_a_file_of_another_kind_is_refused_by_name(tmp_path, suffix):
    if package := {"safetensors": "safetensors", "h5": "h5py"}.get(suffix):
        pytest.importorskip(package)
    for content in "", "hello":
        assert f"n.{suffix}" in refusal(written(tmp_path / f"n.{suffix}", content))


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("n.pt", "torch", "torch"), ("n.h5", "h5py", "keras"), ("n.safetensors", "safetensors", "safetensors")],
)
def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtra, match=rf"pip install .*\[{extra}\]"):
        fd.load(written(tmp_path / name, "anything"))


def read_both_ways(path):
    table = read_table(path)
    assert all(len(row) == table.width for row in table.cells())
    with suppress(fd.InputError):
        floats = table.floats()
        assert floats.shape == (len(table), table.width)
        assert np.array_equal(table.exact().astype(float), floats)
    table.exact()


SEEDS = {
    "n.json": (Path(__file__).with_name("version-1.json").read_bytes(), fd.load),
    "n.nnet": (test_nnet.CLEAN.encode(), fd.load),
    "n.onnx": (test_onnx.CASES["computed shape"].SerializeToString(), fd.load),
    "a.csv": (b'x,y\n1.5,"-2"\n3e2,1/3\n', read_both_ways),
    "b.csv": (b"title\n;x;y\n0;1,5;2\n1;3;4\n", read_both_ways),
}
TOKENS = [
    *(bytes([byte]) for byte in b',;\t\n\r "#[]{}:-./e019\0\xff'),
    b"",
    b"null",
    b"true",
    b"nan",
    b"[[]]",
]
TOKENS += [
    b"1e999999999",
    b"9" * 5000,
    b"sep=",
    "\N{SUPERSCRIPT TWO}".encode(),
    "\N{NO-BREAK SPACE}".encode(),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rounds", [200, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SEEDS)
def test_damaged_files_are_read_or_refused_in_one_line(tmp_path, name, rounds):
    rng, refused = random.Random(rounds), 0
    original, reader = SEEDS[name]
    for _ in range(rounds):
        data = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 1, 1, 1, 4, 30])] = rng.choice(TOKENS)
        (tmp_path / name).write_bytes(data)
        try:
            reader(tmp_path / name)
        except fd.InputError as error:
            assert "\n" not in str(error) and len(str(error)) < 600, data
            refused += 1
    assert 0 < refused < rounds
