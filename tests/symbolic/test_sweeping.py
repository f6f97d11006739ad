import json
import math
import tracemalloc
from itertools import product

import numpy as np
import pytest
from flint import fmpz_mat

import exactfd as fd
from exactfd.symbolic import sequence, sweep, sweeping
from exactfd.symbolic.elimination import eliminate


@pytest.mark.parametrize("width", range(1, 15))
def test_the_elimination_agrees_with_the_hermite_form_on_every_pattern(width):
    ranks, found = eliminate(sweeping.column_choices(width), 0, 2**width)
    for initial, rank, relation in zip(product((0, 1), repeat=width), ranks, found.tolist(), strict=True):
        form, transform = fmpz_mat(sequence(initial)).hnf(True)
        assert rank == form.rank() == width
        assert [transform[width, i] for i in range(width + 1)] in (relation, [-c for c in relation])


def test_the_elimination_is_general():
    rng = np.random.default_rng(0)
    for _ in range(100):
        columns, rows = rng.integers(1, 6, 2)
        choices = rng.integers(-3, 4, (columns, 2, rows)) * rng.integers(0, 2, (columns, 2, rows))
        start = int(rng.integers(2**columns))
        all_bits = list(product((0, 1), repeat=columns))[start:]
        for bits, rank, relation in zip(all_bits, *eliminate(choices, start, 2**columns), strict=True):
            matrix = choices[np.arange(columns), bits]
            assert rank == fmpz_mat(matrix.tolist()).rank()
            assert not (matrix @ relation).any() and math.gcd(*relation.tolist()) == (rank < rows)


def test_the_elimination_refuses_to_overflow():
    with pytest.raises(fd.ExactfdError, match="outgrown"):
        eliminate(np.random.default_rng(0).integers(1, 10**5, (5, 2, 6)), 0, 1)


def test_twenty_in_little_memory():
    sweep(2)
    tracemalloc.start()
    result = sweep(20, jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.patterns, result.nontrivial, result.mismatches) == (2**20, 1_048_555, 0)
    assert result.by_support == {k: math.comb(21, k) for k in range(1, 22, 2)}
    assert peak < 4 << 20


def test_a_wrong_closed_form_is_noticed(monkeypatch):
    monkeypatch.setattr(sweeping, "closed_form", lambda bits: -np.diff(bits, prepend=1, append=1))
    assert sweep(5).mismatches == 32


def test_dimensions():
    result = sweep(5, dimension=True, jobs=1)
    assert (result.dimensions, result.numeric_mismatches) == ({11: 32}, 0)


def test_shards_add_up_and_resume(tmp_path, monkeypatch):
    whole = sweep(9)
    monkeypatch.setattr(sweeping, "_SHARD_BITS", 6)
    assert sweep(9, jobs=1, out=tmp_path) == whole
    monkeypatch.setattr(sweeping, "column_choices", None)
    assert sweep(9, jobs=1, out=tmp_path) == whole
    with pytest.raises(fd.InputError, match="width"):
        sweep(8, out=tmp_path)


@pytest.mark.parametrize("width", [0, -1, 33, 10**9, 2.5, "4"])
def test_refusals(width):
    with pytest.raises(fd.InputError, match="limit"):
        sweep(width)


@pytest.mark.parametrize("edit", [[["rank", 99, 16]], [["rank", 4, 17]], [["rank"]], None, {}])
def test_an_edited_shard_with_no_checksum_is_done_again(tmp_path, edit):
    whole = sweep(4, jobs=1, out=tmp_path)
    path = tmp_path / "shards" / "000000.json"
    shard = json.loads(path.read_text())
    result = edit + shard["result"][1:] if isinstance(edit, list) else edit
    path.write_text(json.dumps({"task": shard["task"], "result": result}))
    assert sweep(4, jobs=1, out=tmp_path) == whole
