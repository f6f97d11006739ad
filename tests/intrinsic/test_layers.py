import numpy as np
import pytest

import exactfd as fd
from exactfd.core.normalisation import Normalisation
from exactfd.intrinsic import estimate, lid_through, neurons
from exactfd.intrinsic.activation_sets import neuron_type
from exactfd.intrinsic.cloud import distinct
from exactfd.intrinsic.subsets import Subsets

DATA = np.random.default_rng(0).normal(size=(150, 3))


def test_each_stage_is_the_estimate_on_the_exact_values():
    layers = fd.Network.random((3, 6, 5, 2), seed=3).layers
    fixed = {"input_map": Normalisation.of([1, 2, 5], [0, 1, 0]), "clamp": (-2, "inf")}
    stretch = Normalisation.of([1, 30], [0, 0])
    stages = lid_through(fd.Network(layers, output_map=stretch, **fixed), DATA, 8)
    assert [stage.width for stage in stages] == [3, 6, 5, 2]
    for depth in (1, 2, 3):
        front = fd.Network(layers[:depth], output_map=stretch if depth == 3 else None, **fixed)
        expected = estimate(np.array([front(point) for point in DATA], float), 8)
        assert stages[depth].estimates.distinct == expected.distinct
        assert stages[depth].estimates.mean == pytest.approx(expected.mean)


def test_a_dead_layer_says_so():
    stages = lid_through(fd.Network([([[1, 1, 1]], [-100]), ([[1]], [0])]), DATA, 8)
    assert stages[1].estimates is None and "only 1 distinct row" in stages[1].cause
    assert stages[2].to_json()["mean"] is None


@pytest.mark.parametrize("method", ["alid", "mle"])
def test_activation_sets_against_each_set_alone(method):
    net = fd.Network.random((3, 5, 4, 1), seed=1, init="normal")
    data = np.vstack([DATA, DATA[:9]])
    labels = np.array(["left", "mid", "right"])[np.digitize(data[:, 0], [-0.3, 0.6])]
    found, values, on = neurons(net, data, labels, k=4, method=method), data, []
    for layer in net.layers[:-1]:
        values = np.maximum(values @ layer.weights.T + layer.biases, 0)
        on += list(values.T > 0)
    assert [(n.layer, n.neuron) for n in found][4:6] == [(1, 5), (2, 1)]
    for neuron, high in zip(found, on, strict=True):
        for side, members in ((neuron.high, high), (neuron.low, ~high)):
            assert side.size == members.sum()
            if side.size:
                counts = {name: (labels[members] == name).mean() for name in set(labels)}
                assert counts[side.dominant] == max(counts.values()) == pytest.approx(side.share)
            enough = len(np.unique(data[members], axis=0)) > 4
            assert side.lid == (pytest.approx(estimate(data[members], 4, method).mean) if enough else None)


def test_a_subset_whose_members_are_not_in_the_shared_lists():
    members = np.r_[np.ones(100, bool), np.zeros(199, bool), True]
    data = np.r_[np.arange(100) ** 1.1, 1000 + np.arange(200) ** 1.1][:, None]
    assert Subsets(distinct(data), 3, "mle", None, 0).mean(members) == pytest.approx(
        estimate(data[members], 3).mean
    )


def test_a_sign_that_floats_get_wrong():
    net = fd.Network([([[1, 1, -1]], [0]), ([[1]], None)])
    assert neurons(net, [[1e17, 1, 1e17], [1, 0, 1]], method=None)[0].high.size == 1


def test_dead_neurons_are_counted():
    found = neurons(fd.Network([([[1], [0]], [0, 0]), ([[1, 1]], None)]), [1, 2, 3])
    assert repr(found) == "2 neurons: 1 normal, 0 balanced, 1 inverted (1 never on)"


def test_the_thresholds():
    assert [neuron_type(high, 9 - high) for high in (0, 3, 4, 5, 6)] == ["inverted"] * 2 + [
        "balanced"
    ] * 2 + ["normal"]


def test_labels_stay_text_in_a_notebook():
    page = neurons(fd.Network.random((3, 2, 1)), DATA, ["<b>"] * 150, method=None)._repr_html_()
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_mismatches():
    with pytest.raises(fd.InputError, match="3 columns but the network has 2 inputs"):
        lid_through(fd.Network.random((2, 2, 1)), DATA)
    with pytest.raises(fd.InputError, match="2 labels, but the data has 150 rows"):
        neurons(fd.Network.random((3, 2, 1)), DATA, [1, 2])
    with pytest.raises(fd.InputError, match="no ReLU"):
        neurons(fd.Network.random((3, 1)), DATA)


def small_cnn():
    """A network with a leaky ReLU, a maximum and a residual ReLU6; some data; and its values there."""
    rng = np.random.default_rng(0)
    filters, inner, last = rng.normal(size=(2, 1, 3)), rng.normal(size=(6, 6)), rng.normal(size=(4, 6))
    build = fd.Builder((1, 8))
    x = build.leaky_relu(build.convolution(build.input, filters), 0.25, name="leak")
    x = build.reshape(build.max_pool(x, 2, name="pool"), 6)
    y = build.clip(build.dense(x, inner), 0, 6, name="six")
    net = fd.Network(build.finish(build.dense(build.add(x, y), last, name="head")))
    data = rng.normal(size=(80, 1, 8))
    z = np.einsum(
        "npt,ft->nfp", np.lib.stride_tricks.sliding_window_view(data[:, 0], 3, axis=1), filters[:, 0]
    )
    leak = np.where(z > 0, z, z / 4).reshape(80, -1)
    pool = leak.reshape(80, 6, 2).max(axis=2)
    six = np.clip(pool @ inner.T, 0, 6)
    return net, data, {"leak": leak, "pool": pool, "six": six, "head": (pool + six) @ last.T}


def test_a_general_network_is_followed_by_its_own_layers():
    net, data, values = small_cnn()
    layers = lid_through(net, data, 9)[1:]
    assert [layer.name for layer in layers] == list(values)
    for layer in layers:
        assert layer.estimates.dimension == pytest.approx(estimate(values[layer.name], 9).dimension)


def test_the_neurons_of_a_general_network_are_its_activations():
    net, data, values = small_cnn()
    found = neurons(net, data, method=None)
    assert [neuron.step for neuron in found] == ["leak"] * 12 + ["six"] * 6
    on = np.hstack([values["leak"], values["six"]]) > 0
    assert [neuron.high.size for neuron in found] == on.sum(axis=0).tolist()


def test_images_with_their_channels_last_are_refused():
    build = fd.Builder((3, 4))
    net = fd.Network(build.finish(build.relu(build.convolution(build.input, np.ones((1, 3, 2))))))
    with pytest.raises(fd.InputError, match="expected"):
        neurons(net, np.ones((5, 4, 3)), method=None)
