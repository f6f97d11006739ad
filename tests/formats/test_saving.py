import json
from fractions import Fraction

import numpy as np
import onnx
import pytest

import exactfd as fd
from exactfd.core.chains import as_chain
from exactfd.core.lowering import lower
from exactfd.core.normalisation import Normalisation
from exactfd.formats import writers
from exactfd.formats.native.writer import to_json
from tests.formats.support import assert_close, assert_same, sample
from tests.formats.test_onnx import assert_runs_alike
from tests.graphs import GRAPHS, random_graph_case

NETS = [*GRAPHS.values(), *(random_graph_case(seed)[0] for seed in range(60))]


def test_json_gives_back_the_very_steps(tmp_path):
    for net in NETS:
        net.save(tmp_path / "n.json")
        loaded = fd.load(tmp_path / "n.json")
        assert to_json(loaded.graph) == to_json(net.graph)
        assert loaded.theta.tolist() == net.theta.tolist()


@pytest.mark.parametrize(("dtype", "encoding"), [("f4", "float32"), ("f8", "float64")])
def test_a_large_tensor_is_stored_by_its_bits(tmp_path, dtype, encoding):
    weights = np.random.default_rng(0).normal(size=(70, 70)).astype(dtype)
    weights[0, 0] = np.float32(1e-45)
    net = fd.Network([(weights, None)])
    net.save(tmp_path / "n.json")
    assert set(json.loads((tmp_path / "n.json").read_text())["tensors"][0]) == {"name", "shape", encoding}
    assert_same(fd.load(tmp_path / "n.json"), net)


def test_onnx_keeps_the_function_and_the_parameters(tmp_path):
    path = tmp_path / "n.onnx"
    exact = 0
    for net in NETS:
        rounded = writers.write(net.graph, net, path, rounding=True)
        onnx.checker.check_model(path, full_check=True)
        loaded = fd.load(path)
        assert loaded.parameters == net.parameters
        assert sorted(map(sorted, loaded.softmax)) == sorted(map(sorted, net.softmax))
        for point in sample(net.inputs, 2):
            assert_close(np.array(loaded(point), float), np.array(net(point), float))
            assert rounded or loaded(point) == net(point)
        exact += not rounded
    assert exact > len(NETS) // 2


def test_onnxruntime_runs_what_is_written(tmp_path):
    ran = 0
    for net in GRAPHS.values():
        writers.write(net.graph, net, tmp_path / "n.onnx", rounding=True)
        proto = onnx.load(tmp_path / "n.onnx")
        if proto.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            assert_runs_alike(net, proto)
            ran += 1
    assert ran > 10


@pytest.mark.parametrize("name", ["n.nnet", "n.nnet.gz", "n.onnx", "N.ONNX.GZ"])
def test_a_normalised_chain_comes_back_the_same(tmp_path, name):
    net = fd.Network(
        fd.Network.random((2, 3, 2)).layers,
        input_map=Normalisation.of(["1/3", "1/255"], ["-1/3", "-2/255"]),
        output_map=Normalisation.of([2, 2], [0.5, 0.5]),
        clamp=[(0, None), (5, 5)] if "nnet" in name else None,
    )
    net.save(tmp_path / name)
    assert_same(fd.load(tmp_path / name), net)


THIRD = fd.Network([([["1/3", 1]], [0])])
PLAIN = fd.Network.random((2, 3, 2))


@pytest.mark.parametrize(
    ("net", "name", "words"),
    [
        (THIRD, "n.onnx", "layer1.weights, which has a number that is no float64"),
        (THIRD, "n.nnet", "1/3, which is no decimal"),
        (fd.Network(PLAIN.graph, clamp=(0, 1)), "n.onnx", "clamped"),
        (fd.Network(PLAIN.graph.with_softmax(True)), "n.nnet", "softmax"),
        (PLAIN.with_output_relu(), "n.nnet", "free dense layers"),
        (fd.Network.random((2, 3, 2), biases=False), "n.nnet", "without biases"),
        (fd.Network(PLAIN.graph, output_map=Normalisation.of([1, 2], [0, 0])), "n.nnet", "differently"),
        (PLAIN, "n.pt", ".json .onnx .nnet"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_nothing_is_written(tmp_path, net, name, words):
    with pytest.raises(fd.InputError, match=words):
        net.save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_rounding_is_reported(tmp_path):
    assert writers.write(THIRD.graph, THIRD, tmp_path / "n.onnx", rounding=True)
    assert fd.load(tmp_path / "n.onnx")([1, 0]) == (Fraction(1 / 3),)
    assert not writers.write(PLAIN.graph, PLAIN, tmp_path / "n.onnx", rounding=True)


def test_the_short_way_for_chains_gives_what_lowering_does():
    linear = fd.Network([([[1, 2]], None, False), ([["1/3"], [2]], [1, 2]), ([[1, 1]], [0])], True)
    for net in [linear, PLAIN, *NETS]:
        short = as_chain(net.graph)
        assert short is not None or net not in (linear, PLAIN)
        if short is not None:
            long = lower(net.graph)
            assert short.gate_offsets == long.gate_offsets
            assert [a.matrix.tolist() for a in short.layers] == [a.matrix.tolist() for a in long.layers]
            assert short.provenance.places.tolist() == long.provenance.places.tolist()


def test_onnx_gives_back_a_block_of_padding_alone(tmp_path):
    build = fd.Builder(2)
    zeros = build.shift(build.select(build.input, [-1, -1, -1]), [1, 2, 3])
    net = fd.Network(build.finish(build.add(zeros, build.dense(build.input, np.ones((3, 2))))))
    net.save(tmp_path / "n.onnx")
    assert fd.load(tmp_path / "n.onnx")([1, 2]) == (4, 5, 6)
