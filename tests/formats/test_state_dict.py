import zipfile

import numpy as np
import pytest

import exactfd as fd
from tests.formats.support import assert_close, assert_same, noted, outputs, refusal, sample

NET = fd.Network.random((2, 3, 3, 1), 0)
(A, a), (B, b), (C, c) = ((layer.weights, layer.biases) for layer in NET.layers)


@pytest.mark.parametrize(
    "arrays",
    [
        {"W1": A, "b1": a, "W2": B, "b2": b, "W3": C, "b3": c},
        {"w_2": C.T, "w_0": A.T, "w_1": B.T, "b_0": a[None], "b_1": b[None], "b_2": c[None]},
        {f"arr_{i}": x for i, x in enumerate([A.T, a, B.T, b, C.T, c])},
        {"W_out": C, "b_out": c, "W_in": A, "b_in": a, "W_hidden": B, "b_hidden": b},
        {"weights.0": A, "weights.1": B, "weights.2": C, "biases.0": a, "biases.1": b, "biases.2": c},
        {"head.weight": C, "head.bias": c, "fc9.weight": A, "fc9.bias": a, "fc10.weight": B, "fc10.bias": b},
        {
            f"params/Dense_{i}/{role}": x
            for i, pair in enumerate([(A.T, a), (B.T, b), (C.T, c)])
            for role, x in zip(("kernel", "bias"), pair, strict=True)
        },
    ],
    ids=lambda arrays: next(iter(arrays)),
)
def test_the_usual_names_give_the_same_network(tmp_path, arrays):
    np.savez_compressed(tmp_path / "n.npz", **arrays)
    assert_same(fd.load(tmp_path / "n.npz", activation="relu"), NET)
    assert "add --activation relu" in refusal(tmp_path / "n.npz")


CHAIN = {"0.weight": A, "0.bias": a, "2.weight": B, "2.bias": b, "4.weight": C, "4.bias": c}


@pytest.mark.parametrize(
    ("activation", "first", "second"),
    [
        ("leaky:0.25", lambda z: np.maximum(z, z / 4), lambda z: np.maximum(z, z / 4)),
        ("none", np.positive, np.positive),
        ("abs, ReLU6", np.abs, lambda z: z.clip(0, 6)),
        (["none", "clip:-1:1/2"], np.positive, lambda z: z.clip(-1, 0.5)),
    ],
)
def test_the_activations_are_those_given(activation, first, second):
    points = 4 * sample(2)
    wanted = second(first(points @ A.T + a) @ B.T + b) @ C.T + c
    assert_close(outputs(fd.load(CHAIN, activation=activation), points), wanted)


@pytest.mark.parametrize(
    ("activation", "words"),
    [
        ("tanh", "piecewise linear"),
        ("leaky", "leaky:SLOPE"),
        ("leaky:x", "leaky:x"),
        ("relu,relu,relu", "2 hidden"),
    ],
)
def test_other_activations_are_refused(activation, words):
    assert words in refusal(CHAIN, activation=activation)


def test_one_layer_needs_no_activation_and_lists_are_weights_too():
    net = fd.load({"fc.weight": A, "fc.bias": a.tolist(), "n_averaged": np.array(3), "lr": 0.1})
    assert net.layers[0].biases.tolist() == a.tolist()
    assert noted(net, "not used: 'n_averaged'")


def test_numbered_steps_record_their_relus():
    steps = {"0.dense.A": A.T, "0.dense.b": a, "1.relu._": np.zeros(0), "2.dense.A": B.T, "3.dense.A": C.T}
    assert [layer.relu for layer in fd.load(steps).layers] == [True, False, False]
    assert fd.load(steps | {"4.relu._": np.zeros(0)}).output_relu
    assert "records the activation relu,none" in refusal(steps, activation="relu")
    assert "'4.tanh._'" in refusal(steps | {"4.tanh._": np.zeros(0)})


def test_one_array_under_two_names_is_tied():
    assert fd.load(CHAIN | {"2.bias": a}, activation="relu").parameters == 22
    net = fd.load({"0.weight": A, "2.weight": A.T}, activation="relu")
    assert net.parameters == 6
    assert_close(outputs(net, sample(2)), np.maximum(sample(2) @ A.T, 0) @ A)
    assert "a part of its memory" in refusal({"0.weight": B, "2.weight": B[:1]}, activation="relu")


@pytest.mark.parametrize(
    "stored",
    [
        {"decoder": {"kernel": np.ones((2, 4))}, "encoder": {"kernel": np.ones((4, 2))}},
        {"fc1.weight": A, "fc2.weight": B + 1, "proj1.weight": B, "proj2.weight": C},
    ],
)
def test_sorted_keys_say_nothing_of_the_order(stored):
    assert "--key" in refusal(stored, activation="relu")


def test_other_keys_give_the_order():
    stored = {"fc1.weight": A, "proj1.weight": B, "fc2.weight": B + 1, "proj2.weight": C}
    net = fd.load(stored, activation="relu")
    assert list(net.graph.tensors) == list(stored)
    assert_same(net, fd.load(dict(sorted(stored.items())), "fc1,proj1,fc2,proj2", activation="relu"))


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"W1": B, "W2": B + 1}, "both as (out, in) and as (in, out)"),
        ({"W1": A, "b1": a, "mean": a}, "key 'mean'"),
        ({"W1": A, "b2": a}, "key 'b2' has no weights"),
        ({"fc.weight": A, "mu.weight": C, "value.weight": C + 1}, "several heads"),
        ({"pi.0.weight": A, "pi.2.weight": B, "q.0.weight": B + 1, "q.2.weight": C}, "networks, 'pi', 'q'"),
        ({"conv.weight": np.ones((2, 1, 3, 3))}, "convolution"),
        ({"0.weight": A * np.inf}, "0.weight"),
        ({"0.weight": A * 1j}, "expected a finite number"),
        ({"0.weight": np.array([[{}]])}, "allow_pickle"),
        ({"x": A}, "no weights; the keys are 'x'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_or_left_over_is_refused(tmp_path, arrays, words):
    np.savez(tmp_path / "n.npz", **arrays)
    assert words in refusal(tmp_path / "n.npz", activation="relu")


def test_the_key_orders_layers_where_the_file_does_not(tmp_path):
    path = tmp_path / "n.safetensors"
    arrays = {"encode.weight": np.ones((1, 3)), "decode.weight": np.ones((3, 1))}
    pytest.importorskip("safetensors.numpy").save_file(arrays, path)
    assert "several orders" in refusal(path)
    assert fd.load(path, "encode, decode", activation="relu").architecture == (3, 1, 3)
    assert "under the key 'actor'" in refusal(path, "actor")


def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("exactfd.formats.guards.MAX_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "n.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("W1.npy", bytes(2 << 20))
    assert "unpacks to more than" in refusal(tmp_path / "n.npz")


def test_a_mapping_that_holds_itself_is_refused():
    endless = {}
    endless["again"] = endless
    assert "limit" in refusal(endless)


@pytest.mark.parametrize("names", [("trunk", "mu", "logvar"), ("fc1", "skip", "fc2")])
def test_neighbours_of_one_shape_are_not_put_in_the_order_of_their_definition(names):
    shapes = (4, 3), (4, 4), (4, 4)
    stored = {f"{name}.weight": np.ones(shape) for name, shape in zip(names, shapes, strict=True)}
    with pytest.raises(fd.InputError, match="several orders"):
        fd.load(stored, activation="relu")
    assert fd.load(stored, key=",".join(names), activation="relu").architecture == (3, 4, 4, 4)
