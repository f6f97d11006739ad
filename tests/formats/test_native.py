import gzip
from fractions import Fraction
from pathlib import Path

import pytest

import exactfd as fd
from exactfd.formats.native.writer import to_json
from tests.formats.support import assert_same, refusal, written

VERSION_1 = Path(__file__).with_name("version-1.json")


def test_version_1_still_opens():
    net = fd.load(VERSION_1)
    assert (net.architecture, net.parameters, net.gates) == ((1, 2, 2, 1), 11, 3)
    # 100 is clamped to 4, which becomes 3, then (3, 0), (6, 0), 7 and 69.
    assert net([100]) == (69,)
    assert net([-1]) == (Fraction(37, 3),)


@pytest.mark.parametrize("name", ["net.json", "NET.JSON.GZ"])
def test_saving_loses_nothing(tmp_path, name):
    extremes = fd.Network([([[5e-324, 1.7e308, "1/3", 2**70 + 1]], None)])
    for net in fd.load(VERSION_1), fd.Network.random((2, 5, 3), 1), extremes:
        net.save(tmp_path / name)
        assert_same(loaded := fd.load(tmp_path / name), net)
        assert loaded.notes == net.notes


def test_decimals_are_exact(tmp_path):
    text = '\ufeff{"layers": [{"weights": [[0.1, 1e-400, 0.30000000000000000001]]}]}'
    [weights] = fd.load(written(tmp_path / "n.json", text)).layers[0].weights.tolist()
    assert weights == [Fraction(1, 10), Fraction(1, 10**400), Fraction(3, 10) + Fraction(1, 10**20)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"layers": [{"weights": [[1, NaN]]}]}', "layer1.weights, row 1, column 2"),
        ('{"layers": [{"weights": [[1]], "biases": [-Infinity]}]}', "layer1.biases"),
        ('{"layers": [{"weights": [[1e999999999]]}]}', "limit of 2000 digits"),
        ('{"layers": [{"weights": [[' + "9" * 5000 + "]]}]}", "too many digits"),
        ('{"layers": [{"weights": [[true]]}]}', "not numbers"),
        ('{"layers": [{"weights": [[null]]}]}', "row 1, column 1"),
        ('{"layers": [{"weights": [["1/0"]]}]}', "'1/0'"),
        ('{"layers": [{"weights": [[1], [1, 2]]}]}', "differ in length"),
        ('{"layers": [{"weights": [[1]]}, {"weights": [[1, 2]]}]}', "layer2: it takes 2 inputs"),
        ('{"layers": [{"weights": [[1]], "bias": [1]}]}', "unknown key 'bias'"),
        ('{"layers": [{"biases": [1]}]}', "lacks the key 'weights'"),
        ('{"layers": [{"weights": [[1]], "weights": [[2]]}]}', "'weights' appears twice"),
        ('{"layers": [{"weights": [[1]]}], "output_relu": "false"}', "true or false"),
        ('{"layers": [{"weights": [[1]], "relu": true}], "output_relu": false}', "contradicts"),
        ('{"version": 3, "stages": []}', "version 3"),
        ('{"format": "exactfd-certificate"}', "exactfd-certificate"),
        ('{"layers": []}', "one or more layers"),
        ('{"layers": [{"weights": [[1', "ends too early"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "expected an object"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_name_and_the_place(tmp_path, text, words):
    message = refusal(written(tmp_path / "n.json", text))
    assert words in message
    assert message.count("n.json") == 1


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("exactfd.formats.native.reader.MAX_TEXT_BYTES", 1 << 20)
    (tmp_path / "n.json.gz").write_bytes(gzip.compress(b" " * (2 << 20)))
    assert "limit of 1 MB" in refusal(tmp_path / "n.json.gz")


def test_a_key_that_chooses_nothing_is_refused():
    assert "only one network" in refusal(VERSION_1, "actor")


def test_version_1_migrates_to_the_steps_of_its_chain():
    migrated = to_json(fd.load(VERSION_1).graph)
    assert migrated["version"] == 2
    net = fd.load(VERSION_1)
    by_layers = fd.Network(net.layers, input_map=net.input_map, output_map=net.output_map, clamp=net.clamp)
    assert to_json(by_layers.graph) | {"notes": []} == migrated | {"notes": []}


TYPED = {
    "input_shape": [1, 4],
    "tensors": [{"name": "w", "values": [[1, 2], [3, "1/3"]], "mask": [[1, 0], [1, 1]]}],
    "steps": [
        {"kind": "convolution", "weights": [[[1, -1]]], "window": {"padding": [[1, 0]]}},
        {"kind": "leaky_relu", "slopes": "1/10"},
        {"kind": "max_pool", "name": "pooled", "window": {"size": 2}},
        {"kind": "dense", "weights": "w", "biases": [0, -1]},
        {"kind": "clip", "high": 6},
        {"kind": "dense", "name": "again", "weights": "w"},
        {"kind": "sum", "sources": ["pooled", "again"]},
        {"kind": "select", "indices": [1, -1, 0]},
    ],
    "softmax": True,
}


def test_short_forms_of_version_2():
    net = fd.load(TYPED)
    assert (net.parameters, net.softmax) == (7, ((0, 1, 2),))
    # The convolution gives (-1, -2, 3, -4), the pool (-1/10, 3), and the first dense step (-1/10, -3/10).
    assert net([1, 3, 0, 4]) == (Fraction(13, 5), 0, Fraction(-1, 5))


def test_steps_that_change_nothing_are_kept():
    steps = [{"kind": "scale", "factors": 2}, {"kind": "relu"}, {"kind": "relu"}]
    net = fd.load({"input_shape": 1, "steps": steps})
    assert (len(net.graph.steps), net.input_map) == (3, None)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([{"kind": "tanh"}], '"kind" is one of dense'),
        ([{"kind": "dense"}], "lacks the key 'weights'"),
        ([{"kind": "dense", "weights": "v"}], "names no tensor"),
        ([{"kind": "relu"}], "no step holds the tensor 'w'"),
        ([{"kind": "relu", "sources": ["later"]}], "reads 'later'"),
        ([{"kind": "relu", "name": "input"}], "named 'input'"),
        (
            [{"kind": "relu"}, {"kind": "scale", "factors": "w", "sources": ["input"]}],
            "no step reads 'relu1'",
        ),
        ([{"kind": "select", "indices": [0.5]}], "whole numbers"),
        ([{"kind": "max_pool", "window": {"size": 2}}], "spatial axes"),
    ],
)
def test_bad_steps_are_refused_by_place(steps, words):
    assert words in refusal(
        {"input_shape": [2], "tensors": [{"name": "w", "values": [1, 2]}], "steps": steps}
    )
