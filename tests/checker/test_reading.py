import gzip
import json

import pytest
from flint import fmpq

import exactfd as fd
from exactfd.checker import reading
from exactfd.checker.numbers import rational
from exactfd.checker.reading import Rejected
from tests.checker.truth import VERSION_1

TEXT = (VERSION_1 / "rows-kernel.json").read_text()


def verdict(tmp_path, data, name="c.json"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    (found,) = fd.check(tmp_path / name)
    return found


@pytest.mark.parametrize(
    "text",
    ["1 2", " 1", "1\n", "1_0", "+1", "1/0", "1/-2", "1/", ".5", "0x1", "\u0661", "1e9999", "nan", 0.5, True],
)
def test_a_doubtful_number_is_refused(text):
    with pytest.raises(Rejected):
        rational(text)


def test_numbers_are_read_exactly():
    assert [*map(rational, ["0.1", "-25e-2", "2/6", "1" + "0" * 5000])] == [
        fmpq(1, 10),
        fmpq(-1, 4),
        fmpq(1, 3),
        10**5000,
    ]


@pytest.mark.parametrize(("value", "valid"), [("0.3", True), ("0.30000000000000001", False)])
def test_a_decimal_in_a_file_is_not_rounded(tmp_path, value, valid):
    network = '{"layers": [{"weights": [[0.1]], "biases": [0.2]}]}'
    claim = f'{{"kind": "points", "network": {network}, "points": [{{"point": [1], "values": [{value}]}}]}}'
    text = f'{{"format": "exactfd-certificate", "version": 1, "claim": {claim}, "proof": {{}}}}'
    assert verdict(tmp_path, text).valid == valid


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ("", "not JSON"),
        (TEXT[:-20], "not JSON"),
        (TEXT + "{}", "not JSON"),
        (b"\xff" + TEXT.encode(), "not JSON"),
        ("9" * 5000, "not JSON"),
        ("[" * 200_000, "nested too deeply"),
        (TEXT.replace('"zeros"', '"lower":99,"zeros"'), "repeated"),
        (TEXT.replace('"zeros"', '"clamp":0,"zeros"'), "'clamp' is unknown"),
        (TEXT.replace('"epsilon":null', '"epsilon":NaN'), "NaN"),
        (TEXT.replace('"version": 1', '"version": 1.0'), "expected 1"),
        (TEXT.replace('"version": 1', '"version": true'), "expected 1"),
        (json.dumps(fd.Network.random((1, 1)).to_json()), "exactfd-certificate"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_malformed_file_is_rejected(tmp_path, data, reason):
    assert reason in verdict(tmp_path, data).reason


def test_layout_and_compression_do_not_matter(tmp_path):
    pretty = json.dumps(json.loads(TEXT), indent=2, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig")
    assert verdict(tmp_path, gzip.compress(pretty), "c.JSON.GZ").claim == verdict(tmp_path, TEXT).claim
    assert verdict(tmp_path, pretty)
    assert not verdict(tmp_path, gzip.compress(pretty)[:-9], "c.json.gz")
    assert not verdict(tmp_path, pretty, "c.json.gz")


@pytest.mark.parametrize(("limit", "word"), [("MAX_BYTES", "MB"), ("MAX_VALUES", "values")])
def test_an_oversized_file_is_rejected(tmp_path, monkeypatch, limit, word):
    monkeypatch.setattr(reading, limit, 1 << 20)
    reason = verdict(tmp_path, gzip.compress(b"[0," * (1 << 20), 1), "c.json.gz").reason
    assert "limit" in reason and word in reason


def test_the_claim_shows_a_changed_weight(tmp_path):
    assert verdict(tmp_path, TEXT).claim != verdict(tmp_path, TEXT.replace("[[1,0]", "[[2,0]")).claim
