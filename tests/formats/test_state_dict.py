import zipfile

import numpy as np
import pytest

import exactfd as fd
from tests.formats.support import assert_same, noted, refusal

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
    net = fd.load(tmp_path / "n.npz")
    assert_same(net, NET)
    assert noted(net, "ReLU assumed")


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"W1": B, "W2": B + 1}, "both as (out, in) and as (in, out)"),
        ({"W1": A, "b1": a, "mean": a}, "key 'mean'"),
        ({"W1": A, "b2": a}, "key 'b2' has no weights"),
        ({"fc.weight": A, "mu.weight": C, "value.weight": C + 1}, "several heads"),
        ({"pi.0.weight": A, "pi.2.weight": B, "q.0.weight": B + 1, "q.2.weight": C}, "networks, 'pi', 'q'"),
        ({"conv.weight": np.ones((2, 1, 3, 3))}, "convolution"),
        ({"0.weight": A * np.inf}, "key '0.weight'"),
        ({"0.weight": A * 1j}, "expected a finite number"),
        ({"0.weight": np.array([[{}]])}, "allow_pickle"),
        ({"x": A}, "no weights; the keys are 'x'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_or_left_over_is_refused(tmp_path, arrays, words):
    np.savez(tmp_path / "n.npz", **arrays)
    assert words in refusal(tmp_path / "n.npz")


def test_the_key_orders_layers_where_the_file_does_not(tmp_path):
    path = tmp_path / "n.safetensors"
    arrays = {"encode.weight": np.ones((1, 3)), "decode.weight": np.ones((3, 1))}
    pytest.importorskip("safetensors.numpy").save_file(arrays, path)
    assert "several orders" in refusal(path)
    assert fd.load(path, "encode, decode").architecture == (3, 1, 3)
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
