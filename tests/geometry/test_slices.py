import numpy as np
import pytest

from exactfd.core.budget import Budget
from exactfd.errors import InputError
from exactfd.geometry import regions
from exactfd.geometry.faces import outlines as module
from exactfd.geometry.faces.outlines import outlines
from exactfd.geometry.slices import slice_of
from exactfd.network import Network
from tests import reference
from tests.cases import CASES, random_case


def slice_patterns(section):
    """Each pattern, checked at a point of the slice in the source network's own inputs."""
    found = set()
    for block, inside in section.blocks(Budget()):
        for i in inside:
            s = block.point(i)
            x = section.frame @ np.append(s, 1)
            pattern = tuple(block.signs[i, section.extra_gates :].tolist())
            assert reference.signs_at(section.source, x) == pattern
            assert section.network(s) == section.source(x)
            assert pattern not in found
            found.add(pattern)
    return found


@pytest.mark.parametrize("name", ["generic", "walls on the box", "zero biases", "normalised and clamped"])
def test_a_skew_plane_that_covers_the_box_meets_every_region(name):
    net, _ = CASES[name]
    section = slice_of(net, (-1, 1), [[-1, -4], [7, 0], [-5, 4]])
    assert section.outline is not None
    assert slice_patterns(section) == set(reference.regions(net, (-1, 1)))


def test_slices_of_random_networks():
    for seed in range(40):
        net, box = random_case(seed, inputs=4)
        assert slice_patterns(slice_of(net, box))
        assert slice_patterns(slice_of(net, None, np.eye(2, net.inputs)))


def test_a_slice_may_lie_in_a_face_of_the_box():
    section = slice_of(Network.random((3, 5, 1)), (0, 1), [[0, 0, 0], [1, 0, 0], [0.5, 1, 0]])
    assert {tuple(corner) for corner in section.outline} == {
        (0, 0),
        (1, 0),
        (0.5, 1),
        (-0.25, 1),
        (-0.25, 0.5),
    }


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([[0, 0]], "2 or 3 points"),
        ([], "2 or 3 points"),
        ([[0, 0, 0], [1, 1, 1]], "2 coordinates"),
        ([[1, 1], [1, 1]], "coincide"),
        ([[0, 0], [1, 1], [2, 2]], "one line"),
        ([[5, 5], [6, 5]], "misses"),
        ([[0, 2], [2, 0]], "misses"),
        ([[0, "x"], [2, 0]], "finite number"),
    ],
)
def test_bad_points(points, cause):
    with pytest.raises(InputError, match=cause):
        slice_of(Network.random((2, 3, 1)), (-1, 1), points)


@pytest.mark.parametrize(
    "net", [Network.random((2, 8, 8, 1)), CASES["octahedron"][0], CASES["walls one ulp apart"][0]]
)
def test_outlines_satisfy_eulers_formula(net):
    section = slice_of(net, (-2, 2))
    found = outlines(section, Budget())
    vertices = {v for region in regions(section.network, (-2, 2)) for v in region.vertices}
    interior = sum(max(map(abs, v)) < 2 for v in vertices)
    assert len(found.ends) == found.count + interior - 1
    distances = np.abs(found.ends.reshape(-1, 1, 2) - np.array(list(vertices), float)).max(axis=2)
    assert distances.min(axis=1).max() < 1e-4


def test_outlines_along_a_line_are_in_order(monkeypatch):
    net = Network([([[-1], [1], [1]], [2, 0, -1]), ([[1, 1, 1]], None)])
    found = outlines(slice_of(net, (-5, 5)), Budget())
    assert found.signs.tolist() == [[1, -1, -1], [1, 1, -1], [1, 1, 1], [-1, 1, 1]]
    assert found.ends.ravel()[np.argsort(found.gates)] == pytest.approx([2, 0, 1])
    monkeypatch.setattr(module, "MAX_DRAWN", 3)
    with pytest.raises(InputError, match="smaller box"):
        outlines(slice_of(net), Budget())
