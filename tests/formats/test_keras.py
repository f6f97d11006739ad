import numpy as np
import pytest

import exactfd as fd
from tests.formats.support import assert_close, assert_same, noted, outputs, refusal, sample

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


def test_weights_alone(keras, tmp_path):
    model = deep(keras)
    model.save_weights(tmp_path / "m.weights.h5")
    net = fd.load(tmp_path / "m.weights.h5")
    assert_same(net, fd.load(model))
    assert noted(net, "ReLU assumed")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats_keep_their_values(keras, dtype):
    model = keras.Sequential([keras.Input((3,)), dense(keras, 2, dtype=dtype)])
    assert fd.load(model).layers[0].weights.tolist() == model.layers[0].kernel.value.T.tolist()


def test_the_key_chooses_an_output(keras):
    x = keras.Input((3,))
    h = dense(keras, 4, "relu")(x)
    heads = [dense(keras, 2, name="policy")(dense(keras, 4, "relu")(h)), dense(keras, 2, name="value")(h)]
    model = keras.Model(x, heads)
    assert "'policy', 'value'" in refusal(model)
    for key, expected in zip(("policy", "value"), model(sample(3)), strict=True):
        assert_close(outputs(fd.load(model, key), sample(3)), expected.detach().numpy())


def test_what_cannot_be_analysed_is_refused_by_name(keras):
    layers = keras.layers
    shared = dense(keras, 4)
    for middle in [
        dense(keras, 4, "tanh", name="culprit"),
        dense(keras, 4, "elu", name="culprit"),
        layers.ReLU(6, name="culprit"),
        layers.BatchNormalization(name="culprit"),
        lambda h: layers.Add(name="culprit")([h, shared(h)]),
        lambda h: (twice := dense(keras, 4, name="culprit"))(twice(h)),
    ]:
        x = keras.Input((3,))
        assert "'culprit'" in refusal(keras.Model(x, dense(keras, 1)(middle(dense(keras, 4)(x)))))


def test_keras_2_weights_follow_the_files_order(tmp_path):
    kernels = {"dense_7": sample(2, 2), "dense_3": sample(2, 2) + 1}
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file.attrs["layer_names"] = [b"dense_7", b"dropout", b"dense_3"]
        for name, kernel in kernels.items():
            file[f"{name}/{name}/kernel:0"] = kernel
            file[name].attrs["weight_names"] = [f"{name}/kernel:0".encode()]
    layers = fd.load(tmp_path / "w.h5").layers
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
