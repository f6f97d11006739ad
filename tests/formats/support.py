"""What the tests of the readers share."""

import numpy as np
import pytest

import exactfd as fd


def outputs(net, points):
    """The exact outputs, rounded."""
    return np.array([net(point) for point in np.reshape(points, (len(points), -1))], dtype=float)


def sample(inputs, count=8):
    return np.random.default_rng(0).normal(size=(count, inputs)).astype(np.float32)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.reshape(expected, np.shape(actual)), rtol=1e-4, atol=1e-4)


def assert_same(a, b):
    assert [(x.matrix.tolist(), x.has_bias, x.relu) for x in a.layers] == [
        (x.matrix.tolist(), x.has_bias, x.relu) for x in b.layers
    ]
    assert (a.input_map, a.output_map, a.clamp) == (b.input_map, b.output_map, b.clamp)


def refusal(source, key=None, **options):
    """The one line with which loading fails."""
    with pytest.raises(fd.InputError) as caught:
        fd.load(source, key, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def noted(net, words):
    return any(words in note for note in net.notes)


def written(path, text):
    path.write_bytes(text.encode())
    return path
