import gzip
import tracemalloc
from fractions import Fraction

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
    """Each step is (operator, operands..., attributes). "." is the last result, and "t3" the fourth.

    A Split has a second result, such as "u3".
    """
    nodes, tensors, last = [], [], "x"
    for i, (operator, *operands) in enumerate(steps):
        given = operands.pop() if operands and isinstance(operands[-1], dict) else {}
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                tensors.append(numpy_helper.from_array(np.asarray(operand), operand := f"c{len(tensors)}"))
            names.append(last if operand == "." else operand)
        last = f"t{i}"
        results = [last, f"u{i}"] if operator == "Split" else [last]
        nodes.append(helper.make_node(operator, names, results, f"n{i}", **given))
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
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL  # some fusions round
    session = runtime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    results = session.run(None, {session.get_inputs()[0].name: x})
    return np.concatenate([result.ravel() for result in results])


def model_outputs(net, points):
    """Exact, and then through any softmax."""
    rows = np.array([net(point) for point in points], float)
    for group in map(list, net.softmax):
        rows[:, group] = np.exp(rows[:, group]) / np.exp(rows[:, group]).sum(axis=1, keepdims=True)
    return rows


def assert_runs_alike(net, proto, count=3):
    graph = proto.graph
    [value] = [value for value in graph.input if value.name not in {t.name for t in graph.initializer}]
    shape = [axis.dim_value or 1 for axis in value.type.tensor_type.shape.dim]
    points = sample(net.inputs, count)
    data = proto.SerializeToString()
    assert_close(model_outputs(net, points), [run(data, x.reshape(shape)) for x in points])


RELU = ("Relu", ".")
FIRST, LAST = ("Gemm", ".", normal(3, 4), normal(4)), ("Gemm", ".", normal(4, 2), normal(2))
SCALED = {"alpha": 0.3, "beta": -1.7, "transB": 1}
ZERO = np.float32(0)
SQUARE = ("Gemm", ".", normal(4, 4))
IMAGE = ["N", 2, 4, 5]
CONV = ("Conv", ".", normal(2, 2, 2, 3))


def branch(name, operator, *operands):
    result = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
    return helper.make_graph([helper.make_node(operator, operands, [name])], name, [], [result])


SQUEEZE_IF_ONE = {
    "then_branch": branch("a", "Squeeze", "x", "c0"),
    "else_branch": branch("b", "Identity", "x"),
}

CASES = {
    "if": model(
        ["N", 3, 1],
        ("Shape", "x"),
        ("Gather", ".", ints(2)),
        ("Equal", ".", ints(1)),
        ("If", ".", SQUEEZE_IF_ONE),
        FIRST,
    ),
    "cast like": model(["N", 3], ("CastLike", np.float64(0.5), "x"), ("Mul", "x", "."), FIRST),
    "stored as bytes": model(
        ["N", 3],
        ("DequantizeLinear", np.arange(12, dtype="i1").reshape(3, 4), ZERO + 0.25),
        ("Gemm", "x", "."),
    ),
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
    "leaky and absolute": model(
        ["N", 3], FIRST, ("LeakyRelu", "."), SQUARE, ("Abs", "."), ("Neg", "."), LAST
    ),
    "prelu": model(IMAGE, ("PRelu", ".", normal(2, 1, 1)), ("PRelu", ".", normal(1))),
    "clips": model(
        ["N", 3], ("Clip", ".", "", ZERO + 1), FIRST, ("Clip", ".", ZERO, ZERO + 2), ("HardSigmoid", ".")
    ),
    "old clip": model([1, 3], FIRST, ("Clip", ".", {"min": -0.5}), opset=9),
    "scaled between layers": model(
        ["N", 3], FIRST, RELU, ("Div", ".", normal(4)), ("Sub", normal(4), "."), LAST
    ),
    "residual": model(["N", 3], FIRST, RELU, SQUARE, ("Sub", ".", "t1"), ("Mean", ".", "t0", "t1"), LAST),
    "max of three": model(["N", 3], FIRST, SQUARE, SQUARE, ("Max", "t0", "t1", "t2", normal(4))),
    "min": model(["N", 3], FIRST, SQUARE, ("Min", "t0", "t1"), ("Min", normal(4), ".")),
    "max that broadcasts": model([1, 1], ("MatMul", ".", normal(1, 1)), ("Max", ".", np.zeros((1, 3), "f"))),
    "dueling": model(["N", 3], FIRST, ("ReduceMean", ".", {"axes": [1]}), ("Sub", "t0", ".")),
    "split": model(
        ["N", 3], FIRST, ("Split", ".", {"axis": 1}), RELU, ("Concat", "u1", ".", {"axis": 1}), LAST
    ),
    "constant joined": model([1, 2], ("Concat", ".", normal(1, 1), {"axis": -1}), FIRST),
    "several outputs": model(["N", 3], FIRST, RELU, LAST, outputs=["t2", "t0"]),
    "batch norm": model(IMAGE, CONV, ("BatchNormalization", ".", *normal(3, 2), np.ones(2, "f")), RELU),
    "old batch norm": model([1, 3], FIRST, ("BatchNormalization", ".", *abs(normal(4, 4))), RELU, opset=9),
    "channels last": model(
        ["N", 4, 5, 2],
        ("Mul", ".", normal(2)),
        ("Transpose", ".", {"perm": [0, 3, 1, 2]}),
        CONV,
        ("Transpose", ".", {"perm": [0, 2, 3, 1]}),
        ("Add", ".", normal(2)),
        RELU,
    ),
    "global pools": model(
        IMAGE, CONV, ("GlobalMaxPool", "."), ("GlobalAveragePool", "t0"), ("Add", "t1", ".")
    ),
    "reductions": model(
        IMAGE,
        ("ReduceSum", ".", ints(-1), {"keepdims": 0}),
        ("ReduceMin", ".", {"axes": [1]}),
        ("ReduceMax", ".", {"axes": [1, 2], "keepdims": 0}),
    ),
    "pads": model(
        IMAGE,
        ("Pad", ".", ints(0, 0, 1, 0, 0, 1, 0, 2), ZERO + 3),
        ("Pad", ".", ints(0, 0, 1, 0, 0, 0, 0, 2), {"mode": "reflect"}),
        ("Pad", ".", ints(0, 0, 0, 1, 0, 0, 0, 0)),
        RELU,
    ),
    "old pad and slice": model(
        IMAGE,
        ("Pad", ".", {"pads": [0, 0, 1, 0, 0, 0, 0, 1], "value": 2.0}),
        ("Slice", ".", {"starts": [0], "ends": [-2], "axes": [2]}),
        opset=9,
    ),
    "upsampled": model(IMAGE, ("Resize", ".", "", np.array([1, 1, 2, 2], "f")), CONV),
    "position by position": model(["N", 5, 3], ("MatMul", ".", normal(3, 4)), ("Add", ".", normal(4)), RELU),
    "batch merged": model(["N", 5, 3], ("Reshape", ".", ints(-1, 3)), FIRST, ("Reshape", ".", ints(-1, 20))),
    "batch called open": model(["N", 3], ("Reshape", ".", ints(1, -1)), FIRST),
    "tied": model(["N", 4], SQUARE, RELU, ("Gemm", ".", "c0")),
    "tied transposed": model(["N", 3], FIRST, RELU, ("Gemm", ".", "c0", {"transB": 1})),
    "tied sliced": model(
        ["N", 3],
        FIRST,
        ("Slice", "c1", ints(1), ints(3)),
        ("Slice", "c0", ints(0, 0), ints(3, 2)),
        ("Gemm", "x", "t2", "t1"),
        ("Concat", "t0", ".", {"axis": 1}),
    ),
    "pruned": model(["N", 3], ("Mul", normal(3, 4), np.eye(3, 4, dtype="f")), ("MatMul", "x", ".")),
    "softmax": model(["N", 3], FIRST, ("Softmax", ".")),
    "softmax by channel": model(IMAGE, CONV, ("Softmax", ".", {"axis": 1})),
    "old softmax": model(IMAGE, CONV, ("Softmax", ".", {"axis": 2}), opset=11),
    "softmax beside its logits": model(["N", 3], FIRST, ("Softmax", "."), outputs=["t1", "t0"]),
}


@pytest.mark.parametrize("name", CASES)
def test_outputs_match_onnxruntime(saved, name):
    assert_runs_alike(fd.load(saved(CASES[name])), CASES[name])


def random_window(rng):
    axes = int(rng.integers(1, 3))
    size = rng.integers(1, 4, axes)
    kind = str(rng.choice(["Conv", "MaxPool", "AveragePool"]))
    settings = {"kernel_shape": size.tolist(), "strides": rng.integers(1, 4, axes).tolist()}
    if rng.random() < 0.3:
        settings["auto_pad"] = str(rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
        settings["strides"] = np.minimum(settings["strides"], size).tolist()
    else:
        settings["pads"] = rng.integers(0, np.tile(size, 2)).tolist()
        settings["dilations"] = rng.integers(1, 3, axes).tolist()
        if kind != "Conv":
            settings["ceil_mode"] = int(rng.integers(2))
    operands = []
    if kind == "Conv":
        settings["group"] = int(rng.integers(1, 3))
        operands = [normal(4, 2 // settings["group"], *size), normal(4)]
    if kind == "AveragePool":
        settings["count_include_pad"] = int(rng.integers(2))
    return model(["N", 2, *rng.integers(5, 8, axes).tolist()], (kind, ".", *operands, settings), opset=19)


def test_random_windows_match_onnxruntime(saved):
    rng = np.random.default_rng(1)
    for _ in range(150):
        proto = random_window(rng)
        assert_runs_alike(fd.load(saved(proto)), proto, count=1)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("gemm single bias", 12 + 1 + 10),
        ("normalised", 16 + 10),
        ("scaled between layers", 16 + 10),
        ("prelu", 2 + 1),
        ("batch norm", 24 + 2 + 2),
        ("channels last", 24 + 2),
        ("position by position", 12 + 4),
        ("tied", 16),
        ("tied transposed", 16),
        ("tied sliced", 16),
        ("pruned", 3),
        ("stored as bytes", 12),
    ],
)
def test_what_is_a_parameter(saved, name, parameters):
    assert fd.load(saved(CASES[name])).parameters == parameters


def test_free_can_name_a_learnt_offset(saved):
    path = saved(model([1, 3], ("Add", ".", normal(3)), FIRST))
    assert [fd.load(path, free=free).parameters for free in (None, "*", "c*", "c0")] == [16, 16, 19, 3]


def test_a_change_of_layout_leaves_no_step(saved):
    steps = fd.load(saved(CASES["channels last"])).graph.steps
    assert [type(step).__name__ for step in steps] == ["Select", "Convolution", "Relu", "Select"]


@pytest.mark.parametrize("shape", [[7, 3], [3, 3], [10**9, 3], [None, None], None, [-1, 3], [1, 1, 1, 3]])
def test_the_batch_axis_may_be_fixed_open_or_missing(saved, shape):
    expected = fd.load(saved(model([1, 3], FIRST, RELU, LAST)))
    assert_same(fd.load(saved(model(shape, FIRST, RELU, LAST))), expected)


@pytest.mark.parametrize("target", [ints(65536, -1), ints(-1, 784), ints(0, 784)])
def test_a_large_declared_batch_costs_nothing(saved, target):
    proto = model([65536, 28, 28], ("Reshape", ".", target), ("Gemm", ".", normal(784, 4)), RELU, LAST)
    tracemalloc.start()
    net = fd.load(saved(proto))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert net.architecture == (784, 4, 2)
    assert peak < 30e6


def test_an_open_shape_is_asked_for(saved):
    path = saved(model(["N", 2, "H", "W"], CONV))
    assert "--input-shape" in refusal(path)
    assert fd.load(path, input_shape="2,3,3").outputs == 4
    with pytest.raises(fd.InputError, match="does not fit"):
        fd.load(path, input_shape=(3, 3, 3))


def test_an_input_of_bytes_is_taken_as_real(saved):
    proto = model(["N", 3], ("Cast", ".", {"to": TensorProto.FLOAT}), ("Div", ".", ZERO + 255), FIRST)
    proto.graph.input[0].type.tensor_type.elem_type = TensorProto.UINT8
    assert fd.load(saved(proto)).input_map.scale == (Fraction(1, 255),) * 3


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_rounding_in_a_deep_model_of_short_floats_is_no_mismatch(saved, dtype):
    weights = (normal(20, 64, 64) / 5.6).astype(helper.tensor_dtype_to_np_dtype(dtype))
    steps = [step for matrix in weights for step in (("MatMul", ".", matrix), RELU)]
    assert fd.load(saved(model(["N", 64], *steps, ("Softmax", "."), dtype=dtype))).gates == 20 * 64


def test_several_inputs_are_joined(saved):
    proto = model(["N", 2], ("Concat", "y", "x", {"axis": 1}), FIRST)
    proto.graph.input.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, ["N", 1]))
    assert fd.load(saved(proto))([1, 2, 3]) == fd.load(saved(model([1, 3], FIRST)))([3, 1, 2])


@pytest.mark.parametrize("ending", ["Tanh", "Sigmoid", "Exp", "Softmax", "LogSoftmax"])
def test_an_ending_and_its_scaling_are_left_out(saved, ending):
    expected = fd.load(saved(model([1, 3], FIRST, RELU, LAST)))
    path = saved(model([1, 3], FIRST, RELU, LAST, (ending, "."), ("Mul", ".", normal(1))))
    net = fd.load(path)
    assert_same(net, expected)
    assert net.softmax == (((0, 1),) if "Softmax" in ending else ())
    assert fd.load(path, softmax=False).softmax == ()


def test_all_probabilities_but_one_say_as_much_as_all(saved):
    path = saved(model(["N", 3], FIRST, ("Softmax", "."), ("Gather", ".", ints(0, 1, 3), {"axis": 1})))
    assert fd.load(path).softmax == ((0, 1, 2, 3),)


def test_two_probabilities_from_one_sigmoid_are_one_output(saved):
    steps = [("Gemm", ".", normal(3, 1)), ("Sigmoid", "."), ("Sub", ZERO + 1, ".")]
    proto = model(["N", 3], *steps, ("Concat", ".", "t1", {"axis": 1}), ("ArgMax", "."), outputs=["t4", "t3"])
    net = fd.load(saved(proto))
    assert (net.architecture, net.softmax) == ((3, 1), ())
    assert noted(net, "left out: 't4'")


def test_a_pipelines_projection_is_fixed_and_its_labels_are_left_out(saved):
    steps = [
        ("MatMul", ".", normal(3, 2)),
        ("MatMul", ".", normal(2, 2)),
        ("Sigmoid", "."),
        ("Binarizer", "."),
    ]
    proto = model(["N", 3], *steps, outputs=["t3", "t2"])
    proto.producer_name = "skl2onnx"
    proto.graph.initializer[1].name = proto.graph.node[1].input[1] = "coefficient"
    net = fd.load(saved(proto))
    assert (net.parameters, net.outputs) == (4, 2)


def test_a_misreading_is_caught(saved, monkeypatch):
    from exactfd.formats.onnx import operators

    monkeypatch.setitem(operators._RULES, "LeakyRelu", operators._RULES["Relu"])
    for ending in [], [("Softmax", ".")], [("Sigmoid", ".")]:
        path = saved(model([1, 3], FIRST, ("LeakyRelu", ".", {"alpha": 0.05}), LAST, *ending))
        assert "does not compute what the model does" in refusal(path)


@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_the_comparison_goes_by_scale(saved, size):
    """Large means cancel in the input's normalisation, and large terms in the last layer."""
    twice = np.float32(size) * np.tile(normal(3, 1), 2)
    steps = [("Mul", ".", ZERO + 0.3), ("Sub", ".", ZERO + 1e5), ("MatMul", ".", twice), RELU]
    assert fd.load(saved(model([1, 3], *steps, ("MatMul", ".", np.array([1, -1.000001], "f"))))).gates == 2


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE])
def test_every_float_type_keeps_its_exact_values(saved, dtype):
    weights = (RNG.normal(size=(3, 2))).astype(helper.tensor_dtype_to_np_dtype(dtype))
    net = fd.load(saved(model([1, 3], ("MatMul", ".", weights), dtype=dtype)))
    assert net.layers[0].weights.tolist() == weights.astype(float).T.tolist()


REFUSED = {
    "'n1' (Tanh)": model([1, 3], FIRST, ("Tanh", "."), LAST),
    "'n1' (Softmax)": model([1, 3], FIRST, ("Softmax", "."), RELU),
    "'n1' (Sigmoid)": model([1, 3], FIRST, ("Sigmoid", "."), ("Softmax", ".")),
    "'n1' (Elu)": model([1, 3], FIRST, ("Elu", "."), LAST),
    "'n1' (Log)": model([1, 3], FIRST, ("Log", ".")),
    "'n1' (Cast)": model([1, 3], FIRST, ("Cast", ".", {"to": TensorProto.INT32})),
    "'n1' (Mul) cannot be analysed: it multiplies": model([1, 3], FIRST, ("Mul", ".", ".")),
    "'n1' (Softmax) cannot be analysed: it mixes": model(["N", 3], FIRST, ("Softmax", ".", {"axis": 0})),
    "'n0' (ReduceMean) cannot be analysed: it mixes": model(["N", 3], ("ReduceMean", ".")),
    "'n0' (Gather) cannot be analysed: it mixes": model(["N", 3], ("Gather", ".", ints(1, 1))),
    "only some of its probabilities": model(
        [1, 3], FIRST, ("Softmax", "."), ("Gather", ".", ints(0), {"axis": 1})
    ),
    "computed by nodes": model([1, 3], ("MatMul", normal(3, 1), normal(1, 4)), ("MatMul", "x", ".")),
    "'n0' (RandomNormal)": model([1, 3], ("RandomNormal", {"shape": [3]}), ("Add", "x", ".")),
    "'n0' (ConstantOfShape) has more": model(
        [1, 3], ("ConstantOfShape", ints(10**6, 10**6)), ("Add", "x", ".")
    ),
    "'n0' (Tile) has more": model([1, 3], ("Tile", ".", ints(1, 10**11))),
    "takes 4 inputs but is given 3": model([1, 3], LAST),
    "row 1, column 1 is nan": model([1, 1], ("MatMul", ".", np.full((1, 1), np.nan))),
    "the input has shape": model([1, 10**12], FIRST),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_analysed_is_refused_by_name(saved, words):
    assert words in refusal(saved(REFUSED[words]))


def test_the_key_chooses_an_output(saved):
    path = saved(model([1, 3], FIRST, RELU, LAST, ("Gemm", "t1", normal(4, 1)), outputs=["t2", "t3"]))
    assert [fd.load(path, key).outputs for key in ("t2", "t3", None)] == [2, 1, 3]
    assert "'t2', 't3': choose one with --key" in refusal(path, "t")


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


def test_public_networks_match_onnxruntime(networks):
    paths = sorted(networks.parent.glob("*/*.onnx*"))
    assert paths
    for path in paths:
        net = fd.load(path)
        data = path.read_bytes()
        proto = onnx.load_model_from_string(gzip.decompress(data) if path.suffix == ".gz" else data)
        if path.name.startswith(("arch_acc", "log_softmax", "sklearn")):
            continue  # onnxruntime rejects the first, and the others end in more than a softmax
        assert_runs_alike(net, proto, count=1)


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
