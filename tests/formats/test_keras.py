import json
import shutil

import numpy as np
import pytest

import exactfd as fd
from exactfd.core.passes import floats
from tests.formats.support import assert_close, assert_same, outputs, refusal, sample

h5py = pytest.importorskip("h5py")
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def keras():
    pytest.importorskip("torch")
    return pytest.importorskip("keras")


def dense(keras, units, activation=None, **options):
    return keras.layers.Dense(units, activation, bias_initializer="random_normal", **options)


def deep(keras):
    hidden = [dense(keras, 3, "relu", name=f"z{20 - i}") for i in range(11)]
    return keras.Sequential([keras.Input((3,)), *hidden, dense(keras, 2, use_bias=False)])


def preprocessed(keras):
    layers = keras.layers
    adapted = layers.Normalization()
    adapted.adapt(sample(6) * 3 + 1)
    front = [layers.Rescaling(0.5, 1), layers.Normalization(axis=1, mean=[1, 2], variance=[3, 4])]
    back = [dense(keras, 4), layers.ReLU(), layers.Dropout(0.5), dense(keras, 2), layers.Activation("relu")]
    return keras.Sequential([keras.Input((2, 3)), *front, layers.Flatten("channels_first"), adapted, *back])


def nested(keras):
    x = keras.Input((3,))
    inner = keras.Sequential([keras.Input((4,)), dense(keras, 4, "relu"), dense(keras, 4)])
    return keras.Model(x, dense(keras, 1)(inner(dense(keras, 4, "relu")(x))))


def wired(keras, shape, function):
    x = keras.Input(shape)
    return keras.Model(x, dense(keras, 2)(keras.layers.Flatten()(function(x))))


def gates(keras):
    layers = keras.layers
    activations = [
        layers.LeakyReLU(0.25),
        layers.PReLU("random_normal"),
        layers.ReLU(1, 0.5),
        "relu6",
        "leaky_relu",
    ]
    hidden = [part for gate in activations for part in (dense(keras, 3), keras_gate(keras, gate))]
    return keras.Sequential([keras.Input((2,)), *hidden, dense(keras, 2, layers.LeakyReLU(0.5))])


def keras_gate(keras, gate):
    return keras.layers.Activation(gate) if isinstance(gate, str) else gate


def merged(keras):
    def function(x):
        layers = keras.layers
        a, b, c = (dense(keras, 2)(x) for _ in range(3))
        joined = [layers.Maximum()([a, b, c]), layers.Subtract()([a, layers.Minimum()([b, c])])]
        return layers.Concatenate()([layers.Add()(joined), layers.Average()([a, x])])

    return wired(keras, (2,), function)


def arithmetic(keras):
    return wired(keras, (3,), lambda x: (1 - keras.ops.relu(dense(keras, 3)(x * 2) + x))[..., 1:] / 3)


def shared(keras):
    twice = dense(keras, 3, "relu")
    inner = wired(keras, (3,), lambda x: dense(keras, 3, "relu")(x))
    return wired(keras, (3,), lambda x: inner(twice(twice(x))) + inner(x))


def partly_frozen(keras):
    norm = keras.layers.BatchNormalization(
        moving_mean_initializer="random_normal",
        moving_variance_initializer=keras.initializers.RandomUniform(1, 2),
    )
    body = keras.Sequential([keras.Input((3,)), dense(keras, 4, "relu"), dense(keras, 4)])
    body.trainable = False
    body.layers[1].trainable = True
    return keras.Sequential(
        [keras.Input((3,)), body, dense(keras, 3), norm, keras.layers.ReLU(), dense(keras, 1)]
    )


def convolutional(keras):
    layers = keras.layers
    steps = [
        layers.ZeroPadding2D(((1, 0), (0, 1))),
        layers.Conv2D(2, (2, 3), (2, 1), "same", activation="relu", bias_initializer="random_normal"),
        layers.MaxPooling2D(2, padding="same"),
        layers.UpSampling2D((1, 2)),
        layers.Cropping2D(((0, 0), (1, 0))),
        layers.DepthwiseConv2D(2, depth_multiplier=2, bias_initializer="random_normal"),
        layers.AveragePooling2D((1, 2)),
        layers.Flatten(),
    ]
    return keras.Sequential([keras.Input((4, 4, 2)), *steps, dense(keras, 2)])


def temporal(keras):
    layers = keras.layers
    steps = [
        layers.Conv1D(2, 2, padding="causal", dilation_rate=2, groups=2),
        layers.SeparableConv1D(3, 2, 2, "same", depth_multiplier=2, bias_initializer="random_normal"),
        layers.Permute((2, 1)),
        layers.GlobalMaxPooling1D("channels_first"),
    ]
    return keras.Sequential([keras.Input((5, 2)), *steps, dense(keras, 2)])


def assert_agrees(net, model, count=24):
    autograd = pytest.importorskip("tests.formats.autograd")
    free = [variable.value for variable in model.trainable_weights]
    assert net.parameters == sum(tensor.numel() for tensor in free)
    points = autograd.dyadic_points(net.input_shape, count)
    assert fd.dimension(net, points=points).value == autograd.batch_rank(model, free, points, 1e-6)


@pytest.mark.parametrize("build", [deep, preprocessed, nested])
def test_outputs_match_keras(keras, tmp_path, build):
    keras.utils.set_random_seed(0)
    model = build(keras)
    net = fd.load(model)
    points = sample(net.inputs)
    assert_close(outputs(net, points), model(points.reshape(-1, *model.input_shape[1:])).detach().numpy())
    for name in "m.keras", "m.h5":
        model.save(tmp_path / name)
        assert_same(fd.load(tmp_path / name), net)


@pytest.mark.parametrize("build", [gates, merged, arithmetic, shared, partly_frozen, convolutional, temporal])
def test_graphs_agree_with_autograd_live_and_stored(keras, tmp_path, build):
    keras.utils.set_random_seed(0)
    model = build(keras)
    net = fd.load(model)
    assert_agrees(net, model)
    for name in "m.keras", "m.h5":
        if build is not arithmetic or name == "m.keras":
            model.save(tmp_path / name)
            assert fd.load(tmp_path / name).to_json() == net.to_json()


def test_a_layer_that_nested_models_share(keras, tmp_path):
    twice = dense(keras, 3, "relu")
    inner = keras.Sequential([keras.Input((3,)), twice])
    model = wired(keras, (3,), lambda x: twice(inner(x)))
    assert_agrees(fd.load(model), model)
    model.save(tmp_path / "m.keras")
    assert "lacks its weights" in refusal(tmp_path / "m.keras")  # Keras cannot load this file either
    model.save(tmp_path / "m.h5")
    assert "whether its copies are one layer" in refusal(tmp_path / "m.h5")


def test_a_sequential_that_reuses_its_layers(keras):
    twice = dense(keras, 3)
    relu = keras.layers.ReLU()
    model = keras.Sequential([keras.Input((3,)), twice, relu, twice, relu, dense(keras, 1)])
    assert fd.load(model).gates == 6
    assert_agrees(fd.load(model), model)


def test_an_adapter_is_read_from_the_live_model_only(keras, tmp_path):
    model = keras.Sequential([keras.Input((3,)), dense(keras, 4, "relu"), dense(keras, 1)])
    model.layers[0].enable_lora(1, lora_alpha=2, b_initializer="random_normal")
    assert_agrees(fd.load(model), model)
    model.save(tmp_path / "m.keras")
    assert "merged its adapter" in refusal(tmp_path / "m.keras")


def test_a_model_with_nothing_to_train_is_a_copy_for_inference(keras):
    model = keras.Sequential([keras.Input((3,)), dense(keras, 2), keras.layers.BatchNormalization()])
    model.trainable = False
    assert fd.load(model).parameters == 12
    assert fd.load(model, free="*/kernel").parameters == 6


@pytest.mark.parametrize("ending", ["softmax", "log_softmax", "exponential", "sigmoid"])
def test_endings(keras, ending):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((2,)), dense(keras, 3, "relu"), dense(keras, 3, ending)])
    assert bool(fd.load(model).softmax) == ("softmax" in ending)
    assert_agrees(fd.load(model), model)


def test_several_inputs_are_one_row_and_an_open_size_is_asked_for(keras):
    x = keras.Input((2,))
    y = keras.Input((1, 3))
    model = keras.Model([y, x], dense(keras, 1)(x) - dense(keras, 1)(keras.layers.Flatten()(y)))
    assert fd.load(model).input_shape == (5,)
    model = keras.Sequential([keras.Input((None, 2)), keras.layers.Conv1D(1, 2)])
    assert "--input-shape" in refusal(model)
    assert "the model takes (None, 2)" in refusal(model, input_shape=(4, 3))
    assert fd.load(model, input_shape=(4, 2)).outputs == 3


def test_weights_alone(keras, tmp_path):
    path = tmp_path / "m.weights.h5"
    model = deep(keras)
    model.compile("adam", "mse", metrics=["mae"])
    model.train_on_batch(sample(3), sample(2))
    model.save_weights(path)
    assert_same(fd.load(path, activation="relu"), fd.load(model))
    assert "add --activation" in refusal(path)


def test_weights_alone_must_fit_the_layers_that_they_list(keras, tmp_path):
    layers = keras.layers
    path = tmp_path / "m.weights.h5"

    def save(function):
        wired(keras, (3,), lambda x: function(dense(keras, 3)(x))).save_weights(path)
        return path

    assert "'add'" in refusal(save(lambda h: layers.Add()([h, h])), activation="relu")
    assert "batch_normalization" in refusal(save(layers.BatchNormalization()), activation="relu")
    assert "--softmax" in refusal(save(layers.Softmax()), activation="relu")
    assert "1 leaky ReLU" in refusal(save(layers.LeakyReLU(0.5)), activation="relu")
    assert fd.load(path, activation="leaky:0.5").gates == 3
    assert fd.load(save(lambda h: layers.Dropout(0.5)(layers.ReLU()(h))), activation="relu").gates == 3


def test_quantised_models_are_refused(keras, tmp_path):
    model = keras.Sequential([keras.Input((3,)), *(keras.layers.Dense(n, use_bias=False) for n in (4, 2))])
    model.quantize("int8")
    model.save_weights(tmp_path / "m.weights.h5")
    model.save(tmp_path / "m.keras")
    assert "quantised" in refusal(tmp_path / "m.weights.h5", activation="relu")
    assert "quantised" in refusal(tmp_path / "m.keras")
    assert "quantised" in refusal(model)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats_keep_their_values(keras, dtype):
    model = keras.Sequential([keras.Input((3,)), dense(keras, 2, dtype=dtype)])
    assert fd.load(model).layers[0].weights.tolist() == model.layers[0].kernel.value.T.tolist()


def test_the_key_chooses_an_output(keras):
    x = keras.Input((3,))
    h = dense(keras, 4, "relu")(x)
    heads = [dense(keras, 2, name="policy")(dense(keras, 4, "relu")(h)), dense(keras, 2, name="value")(h)]
    model = keras.Model(x, heads)
    assert "'policy', 'value'" in refusal(model, "other")
    assert fd.load(model).outputs == 4
    for key, expected in zip(("policy", "value"), model(sample(3)), strict=True):
        assert_close(outputs(fd.load(model, key), sample(3)), expected.detach().numpy())


def test_what_cannot_be_analysed_is_refused_by_name(keras):
    layers = keras.layers
    for middle in [
        dense(keras, 4, "tanh", name="culprit"),
        dense(keras, 4, "elu", name="culprit"),
        layers.ReLU(threshold=1, name="culprit"),
        layers.LayerNormalization(name="culprit"),
        layers.Lambda(lambda h: h, name="culprit"),
        lambda h: layers.Multiply(name="culprit")([h, h]),
        lambda h: layers.BatchNormalization(name="culprit")(h, training=True),
    ]:
        x = keras.Input((3,))
        assert "'culprit'" in refusal(keras.Model(x, dense(keras, 1)(middle(dense(keras, 4)(x)))))


def test_a_description_as_keras_2_writes_it(tmp_path):
    """y = 1 - (d(d(x)) + x), where d is a frozen model whose own layer says that it is trainable."""

    def layer(kind, name, calls, **config):
        return {"class_name": kind, "name": name, "config": {"name": name, **config}, "inbound_nodes": calls}

    def ends(first, last):
        return {"input_layers": [[first, 0, 0]], "output_layers": [[last, 0, 0]]}

    inner = [
        layer("InputLayer", "h", [], batch_input_shape=[None, 2]),
        layer("Dense", "fc", [[["h", 0, 0, {}]]], activation="relu", use_bias=False),
    ]
    layers = [
        layer("InputLayer", "x", [], batch_input_shape=[None, 2]),
        layer(
            "Model",
            "d",
            [[["x", 0, 0, {}]], [["d", 1, 0, {}]]],
            layers=inner,
            trainable=False,
            **ends("h", "fc"),
        ),
        layer("TFOpLambda", "sum", [["d", 2, 0, {"y": ["x", 0, 0]}]], function="__operators__.add"),
        layer(
            "TFOpLambda", "y", [["_CONSTANT_VALUE", -1, 1, {"y": ["sum", 0, 0]}]], function="math.subtract"
        ),
        layer("Dense", "head", [[["y", 0, 0, {}]]], use_bias=False),
    ]
    kernel = sample(2, 2)
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.attrs["keras_version"] = "2.14.0"
        file.attrs["model_config"] = json.dumps(layer("Model", "m", [], layers=layers, **ends("x", "head")))
        for group, name in ("d", "fc/kernel:0"), ("head", "head/kernel:0"):
            file[f"model_weights/{group}/{name}"] = kernel
            file[f"model_weights/{group}"].attrs["weight_names"] = [name]
    net = fd.load(tmp_path / "m.h5")
    x = sample(2)
    assert_close(outputs(net, x), (1 - (np.maximum(np.maximum(x @ kernel, 0) @ kernel, 0) + x)) @ kernel)
    assert net.parameters == 4


def test_keras_2_weights_follow_the_files_order(tmp_path):
    kernels = {"dense_7": sample(2, 2), "metrics_head": sample(2, 2) + 1}
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file.attrs["layer_names"] = [b"dense_7", b"dropout", b"metrics_head"]
        for name, kernel in kernels.items():
            file[f"{name}/{name}/kernel:0"] = kernel
            file[name].attrs["weight_names"] = [f"{name}/kernel:0".encode()]
    layers = fd.load(tmp_path / "w.h5", activation="relu").layers
    assert [layer.weights.tolist() for layer in layers] == [kernel.T.tolist() for kernel in kernels.values()]


def test_data_sets_that_are_huge_or_elsewhere_are_not_read(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("kernel", (10**6, 10**6), "f4", chunks=True)
    assert "limit" in refusal(tmp_path / "huge.h5")
    np.ones(1, "f4").tofile(tmp_path / "other.bin")
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file.create_dataset("kernel", (1, 1), "f4", external=[(tmp_path / "other.bin", 0, 4)])
    assert "inside this file" in refusal(tmp_path / "link.h5")


def test_the_keras_2_pendulum_is_its_onnx_export(networks):
    assert_same(*(fd.load(networks / f"arch_single_pendulum.{suffix}") for suffix in ("h5", "onnx")))


def test_the_public_archive_matches_keras(keras, networks):
    path = networks / "omlt_131_relu.keras"
    expected = keras.saving.load_model(path, compile=False)(sample(1)).detach().numpy()
    assert_close(outputs(fd.load(path), sample(1)), expected)


@pytest.mark.parametrize(
    ("name", "parameters"), [("mlperf_resnet8.h5", 78_186), ("mlperf_wakeword.h5", 46_875)]
)
def test_public_convolutional_networks_match_keras(keras, networks, tmp_path, name, parameters):
    # Keras 3 rejects a setting that Keras 2 wrote for depthwise convolutions, and never used.
    copy = shutil.copyfile(networks / name, tmp_path / name)
    with h5py.File(copy, "r+") as file:
        file.attrs["model_config"] = file.attrs["model_config"].replace('"groups": 1, ', "")
    model = keras.saving.load_model(copy, compile=False)
    net = fd.load(networks / name)
    assert net.parameters == sum(variable.value.numel() for variable in model.trainable_weights) == parameters
    points = sample(net.inputs, 2).astype(float)
    odds = np.exp(floats.outputs(net, points))
    assert_close(
        odds / odds.sum(1, keepdims=True), model(points.reshape(2, *net.input_shape)).detach().numpy()
    )
