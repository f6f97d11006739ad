import gzip

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import exactfd as fd
from tests.formats.support import assert_close, assert_same, noted, outputs, refusal, sample

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def model(shape, *steps, opset=17, dtype=TensorProto.FLOAT, outputs=None):
    """Each step is (operator, operands..., attributes). "." is the last result, and "t3" the fourth."""
    nodes, tensors, last = [], [], "x"
    for i, (operator, *operands) in enumerate(steps):
        given = operands.pop() if operands and isinstance(operands[-1], dict) else {}
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                tensors.append(numpy_helper.from_array(np.asarray(operand), operand := f"c{len(tensors)}"))
            names.append(last if operand == "." else operand)
        nodes.append(helper.make_node(operator, names, [last := f"t{i}"], f"n{i}", **given))
    ends = [helper.make_tensor_value_info(name, dtype, None) for name in outputs or [last]]
    graph = helper.make_graph(nodes, "g", [helper.make_tensor_value_info("x", dtype, shape)], ends, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


@pytest.fixture
def saved(tmp_path):
    def save(proto):
        onnx.save(proto, tmp_path / "m.onnx")
        return tmp_path / "m.onnx"

    return save


def run(data, x):
    session = pytest.importorskip("onnxruntime").InferenceSession(data, providers=["CPUExecutionProvider"])
    return session.run(None, {session.get_inputs()[0].name: x})[0]


RELU = ("Relu", ".")
FIRST, LAST = ("Gemm", ".", normal(3, 4), normal(4)), ("Gemm", ".", normal(4, 2), normal(2))
SCALED = {"alpha": 0.3, "beta": -1.7, "transB": 1}
ZERO = np.float32(0)

CASES = {
    "gemm": model(["N", 3], ("Gemm", ".", normal(4, 3), normal(1, 4), SCALED), RELU, LAST),
    "gemm transA": model([3, 1], ("Gemm", ".", normal(3, 4), normal(4), {"transA": 1}), RELU, LAST),
    "gemm input as B": model(
        [1, 3],
        ("Gemm", normal(3, 4), ".", normal(4, 1), {"transA": 1, "transB": 1}),
        RELU,
        ("Gemm", normal(2, 4), "."),
    ),
    "gemm single bias": model([1, 3], ("Gemm", ".", normal(3, 4), normal(1)), RELU, LAST),
    "weight on the left": model(
        [3], ("MatMul", normal(4, 3), "."), ("Add", normal(4), "."), RELU, ("MatMul", normal(2, 4), ".")
    ),
    "vector as the last weight": model([1, 3], FIRST, RELU, ("MatMul", ".", normal(4))),
    "conv": model(
        [1, 2, 1, 3],
        ("Conv", ".", normal(4, 2, 1, 3), normal(4)),
        RELU,
        ("Conv", ".", normal(2, 4, 1, 1), {"auto_pad": "SAME_UPPER"}),
        ("Flatten", "."),
    ),
    "transposed image": model(
        ["N", 2, 3, 2],
        ("Sub", ".", normal(3, 1)),
        ("Transpose", ".", {"perm": [0, 2, 3, 1]}),
        ("Div", ".", normal(2)),
        ("Reshape", ".", ints(0, -1)),
        ("Gemm", ".", normal(12, 4)),
        RELU,
        LAST,
    ),
    "computed shape": model(
        ["N", 3, 1],
        ("Shape", "x"),
        ("Gather", ".", np.int64(0)),
        ("Unsqueeze", ".", ints(0)),
        ("Concat", ".", ints(-1), {"axis": 0}),
        ("Reshape", "x", "."),
        FIRST,
    ),
    "constant nodes": model(
        [1, 3],
        ("Constant", {"value": numpy_helper.from_array(normal(4, 3).astype(np.float16))}),
        ("Cast", ".", {"to": TensorProto.FLOAT}),
        ("Transpose", "."),
        ("MatMul", "x", "."),
    ),
    "old squeeze": model(
        [1, 1, 3], ("Squeeze", ".", {"axes": [1]}), FIRST, ("Dropout", "."), RELU, LAST, opset=9
    ),
    "normalised": model(
        [1, 3], ("Sub", normal(3), "."), FIRST, RELU, LAST, ("Mul", ".", normal(2)), ("Add", ".", normal(1))
    ),
    "other relus": model([1, 3], FIRST, ("Clip", ".", ZERO), ("Identity", "."), LAST, ("Max", ZERO, ".")),
    "no activation": model([1, 3], FIRST, LAST),
}


@pytest.mark.parametrize("name", CASES)
def test_outputs_match_onnxruntime(saved, name):
    net = fd.load(saved(CASES[name]))
    shape = [axis.dim_value or 1 for axis in CASES[name].graph.input[0].type.tensor_type.shape.dim]
    points = sample(net.inputs, 4)
    assert_close(
        outputs(net, points), [run(CASES[name].SerializeToString(), x.reshape(shape)) for x in points]
    )


@pytest.mark.parametrize("shape", [[7, 3], [3, 3], [None, None], None, [-1, 3], [1, 1, 1, 3]])
def test_the_batch_axis_may_be_fixed_open_or_missing(saved, shape):
    expected = fd.load(saved(model([1, 3], FIRST, RELU, LAST)))
    assert_same(fd.load(saved(model(shape, FIRST, RELU, LAST))), expected)


def test_each_step_is_stated(saved):
    plain = fd.load(saved(CASES["no activation"]))
    assert plain.architecture == (3, 4, 2) and plain.gates == 0 and noted(plain, "no activation")
    normalised = fd.load(saved(CASES["normalised"]))
    assert (
        normalised.parameters == 26 and noted(normalised, "input norm") and noted(normalised, "output norm")
    )
    expected = fd.load(saved(model([1, 3], FIRST, RELU, LAST)))
    for ending in "Tanh", "Sigmoid", "Softmax":
        net = fd.load(saved(model([1, 3], FIRST, RELU, LAST, (ending, "."), ("Mul", ".", normal(1)))))
        assert_same(net, expected)
        assert noted(net, ending.lower()) and noted(net, "scaling after")


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE])
def test_every_float_type_keeps_its_exact_values(saved, dtype):
    weights = (RNG.normal(size=(3, 2))).astype(helper.tensor_dtype_to_np_dtype(dtype))
    net = fd.load(saved(model([1, 3], ("MatMul", ".", weights), dtype=dtype)))
    assert net.layers[0].weights.tolist() == weights.astype(float).T.tolist()


SQUARE = ("Gemm", ".", normal(4, 4))
REFUSED = {
    "'n1' (Tanh)": model([1, 3], FIRST, ("Tanh", "."), LAST),
    "'n1' (LeakyRelu)": model([1, 3], FIRST, ("LeakyRelu", "."), LAST),
    "'n1' (Clip)": model([1, 3], FIRST, ("Clip", ".", ZERO, ZERO + 6), LAST),
    "'n1' (Cast)": model([1, 3], FIRST, ("Cast", ".", {"to": TensorProto.INT32})),
    "'n0' (Relu)": model([1, 3], RELU, FIRST),
    "'n1' (BatchNormalization)": model([1, 3], FIRST, ("BatchNormalization", ".", *normal(4, 4)), RELU, LAST),
    "'n1' (Mul)": model([1, 3], FIRST, ("Mul", ".", normal(4)), RELU, LAST),
    "'n3' (Add) cannot be analysed: it joins": model([1, 3], FIRST, RELU, SQUARE, ("Add", ".", "t1"), LAST),
    "real convolution": model([1, 1, 4, 4], ("Conv", ".", normal(2, 1, 3, 3))),
    "'n0' (Conv)": model([1, 1, 3, 3], ("Conv", ".", normal(2, 1, 3, 3), {"pads": [1] * 4})),
    "several parts": model(["N", 5, 3], ("MatMul", ".", normal(3, 4)), RELU),
    "shares its weights": model([1, 4], SQUARE, RELU, ("Identity", "c0"), ("Gemm", "t1", ".")),
    "takes 4 inputs but is given 3": model([1, 3], LAST),
    "row 1, column 1 is nan": model([1, 1], ("MatMul", ".", np.full((1, 1), np.nan))),
    "the input has more than the limit": model([1, 10**12], FIRST),
    "'t0', 't2': choose one with --key": model([1, 3], FIRST, RELU, LAST, outputs=["t0", "t2"]),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_analysed_is_refused_by_name(saved, words):
    assert words in refusal(saved(REFUSED[words]))


def test_the_key_chooses_an_output(saved):
    path = saved(model([1, 3], FIRST, RELU, LAST, ("Gemm", "t1", normal(4, 1)), outputs=["t2", "t3"]))
    assert [fd.load(path, key).outputs for key in ("t2", "t3")] == [2, 1]


def test_external_data_must_lie_in_the_models_folder(tmp_path, saved):
    (tmp_path / "inner").mkdir()
    expected = fd.load(saved(model([1, 3], FIRST)))
    path = tmp_path / "inner" / "m.onnx"
    onnx.save(model([1, 3], FIRST), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert_same(fd.load(path), expected)
    outside = (tmp_path / "inner" / "w.bin").rename(tmp_path / "w.bin")
    assert "not beside the model" in refusal(path)
    (tmp_path / "inner" / "link.bin").symlink_to(outside)
    proto = onnx.load(path, load_external_data=False)
    for location in "../w.bin", str(outside), "link.bin":
        proto.graph.initializer[0].external_data[0].value = location
        path.write_bytes(proto.SerializeToString())
        assert "outside the model's folder" in refusal(path)


@pytest.mark.parametrize(
    "name",
    [
        *("acasxu_1_1.onnx", "arch_single_pendulum.onnx", "arch_tora.onnx", "mnist_256x2.onnx"),
        *("nnet_TestNetwork2.onnx", "tll_N8_0.onnx.gz", "vdp.onnx.gz"),
    ],
)
def test_public_networks_match_onnxruntime(networks, name):
    data = (networks / name).read_bytes()
    data = gzip.decompress(data) if name.endswith(".gz") else data
    graph = onnx.load_model_from_string(data).graph
    [value] = [value for value in graph.input if value.name not in {t.name for t in graph.initializer}]
    shape = [axis.dim_value or 1 for axis in value.type.tensor_type.shape.dim]
    net = fd.load(networks / name)
    points = sample(net.inputs, 2)
    assert_close(outputs(net, points), [run(data, x.reshape(shape)) for x in points])


def test_the_opset_6_controller_that_onnxruntime_rejects(networks):
    graph = onnx.load(networks / "arch_acc.onnx").graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    h = sample(5) - 1
    for node in graph.node[1:]:
        h = (
            np.maximum(h, 0)
            if node.op_type == "Relu"
            else h @ stored[node.input[1]].T + stored[node.input[2]]
        )
    assert_close(outputs(fd.load(networks / "arch_acc.onnx"), sample(5)), h)
