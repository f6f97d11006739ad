from fractions import Fraction

import numpy as np
import pytest

import exactfd as fd
from tests.formats.support import assert_same, noted, refusal, written

HEADER = "// a comment\n2,2,1,2,\n2,2,1,\n0,\n-1,0,\n1,10,\n0,5,100,\n2,10,3,\n"
BODY = "1.5,-1,\n0.1,2,\n0,\n1e-1,\n1,-2,\n0.25,\n"
CLEAN = HEADER + BODY


@pytest.fixture
def read(tmp_path):
    return lambda text: fd.load(written(tmp_path / "n.nnet", text))


def test_inputs_are_clamped_and_normalised_and_outputs_scaled(read):
    net = read(CLEAN)
    # (7, 0) is clamped to (1, 0) and becomes (1/2, -1/2), then (5/4, 0), then 3/2.
    assert net([7, 0]) == (Fraction(3, 2) * 3 + 100,)
    assert net.layers[0].matrix[1, 0] == Fraction(1, 10)
    assert (net.parameters, str(net.domain())) == (9, "[-1, 1] x [0, 10]")
    assert noted(net, "clamps") and noted(net, "input normalisation") and noted(net, "output normalisation")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",\n", "\n"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",\n", ",,,\n,,,\n"),
        CLEAN.replace("2,2,1,2,", "2"),
        CLEAN.replace("\n2,2,1,\n", "\n2,2,1,1\n"),
        "\ufeffMy controller\n" + CLEAN.upper().strip(),
    ],
)
def test_other_spellings_give_the_same_network(read, text):
    assert_same(read(text), read(CLEAN))


@pytest.mark.parametrize(
    "lines", ["0\n0\n0\n0\n", "0.0,0\n0,0\n0,0,0\n0,0,0\n", "-inf,-inf\ninf,inf\n0,0\n1,1\n"]
)
def test_placeholders_mean_no_normalisation(read, lines):
    net = read("2\n2,2,1\n0\n" + lines + BODY)
    assert (net.clamp, net.input_map, net.output_map, net.notes) == (None, None, None, ())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "ends before the number of layers"),
        (CLEAN.removesuffix("0.25,\n"), "ends before the bias of layer 2, neuron 1"),
        (CLEAN + "1,\n", "line 15"),
        (CLEAN.replace("0.1,2,", "0.1,"), "line 10: expected 2 entries"),
        (CLEAN.replace("0.1,2,", "nan,2"), "layer 1 weights, row 2, column 1"),
        (CLEAN.replace("0.1,2,", "1e999999999,2"), "limit"),
        (CLEAN.replace("2,10,3,", "2,0,3"), "line 8"),
        (CLEAN.replace("1,10,\n0,5", "1,-10,\n0,5"), "empty"),
        (CLEAN.replace("2,2,1,2,", "2,3,1,2"), "differ on the number of inputs"),
        ("1\n999999999,999999999\n", "limit"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_file_is_refused_by_place(tmp_path, text, words):
    assert words in refusal(written(tmp_path / "n.nnet", text))


def test_acas_xu_has_the_weights_of_its_onnx_export(networks):
    text, binary = (fd.load(networks / f"acasxu_1_1.{suffix}") for suffix in ("nnet", "onnx"))
    for a, b in zip(text.layers, binary.layers, strict=True):
        assert np.array_equal(a.floats.astype(np.float32), b.floats)


def test_an_input_whose_ends_are_equal_is_held_fixed(read):
    net = read(CLEAN.replace("-1,0,\n1,10,", "0,5,\n1,5,"))
    assert net([1, 7]) == read(CLEAN)([1, 5])
    assert net.clamp.fixed == {1: 5}
