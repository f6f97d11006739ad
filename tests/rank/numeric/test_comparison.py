import numpy as np
import pytest

import exactfd as fd
from exactfd.rank.numeric import core


def test_rounding_is_told_from_missed_regions():
    near = fd.numeric_rank(fd.Network([([[1]], [0])]), points=[[1], [1 + 2.0**-52]])
    assert (near.rank, near.exact_at_points, near.cause) == (1, 2, "rounding")
    far = fd.numeric_rank(fd.Network([([[1]], [-100]), ([[1]], [0])]))
    assert (far.rank, far.missed, far.cause) == (1, 2, "missed regions")
    assert fd.numeric_rank(fd.Network([([[1]], [0]), ([[1]], [0])])).cause == "none"


def test_singular_values_do_not_depend_on_the_chunks(monkeypatch):
    net, points = fd.Network.random((2, 3, 2)), np.random.default_rng(0).normal(size=(500, 2))
    monkeypatch.setattr(core, "_CHUNK", 1)
    expected = np.linalg.svd(core.jacobian(net, points), compute_uv=False)
    assert np.allclose(core.singular_values(net, points)[0], expected)


def test_samples_stay_in_the_box():
    net = fd.Network.random((3, 2, 1))
    points = core.sample(net, net.inner_box("5:6,2:inf,-inf:-3"))
    assert (points.min(axis=0)[:2] >= [5, 2]).all() and (points.max(axis=0)[::2] <= [6, -3]).all()


def test_a_jacobian_too_large_for_floats_is_refused():
    with pytest.raises(fd.InputError, match="limit"):
        fd.numeric_rank(fd.Network.random((784, 256, 10)))
