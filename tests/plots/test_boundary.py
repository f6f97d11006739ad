import numpy as np
import pytest
from matplotlib.figure import Figure

from exactfd.network import Network
from exactfd.plots.boundary import plot_boundary
from tests.cases import CASES
from tests.graphs import GRAPHS
from tests.plots.test_regions import UNDRAWABLE


def drawn(net, box=None, through=None, **options):
    return plot_boundary(net, box, through, Figure().subplots(), **options)


def test_each_triangle_has_the_colour_of_its_class_and_they_fill_the_box():
    net = Network.random((2, 8, 8, 4), seed=3)
    ax = drawn(net, (-1, 1))
    classes = [int(text.get_text().removeprefix("class ")) for text in ax.get_legend().get_texts()]
    area = 0
    for label, pieces in zip(classes, ax.collections, strict=False):
        for path in pieces.get_paths():
            a, b, c = path.vertices[:3]
            assert np.argmax(net((a + b + c) / 3)) == label
            area += abs(np.linalg.det([b - a, c - a])) / 2
    assert len(classes) > 1
    assert area == pytest.approx(4)
    for a, b in ax.collections[-1].get_segments():
        *_, second, first = sorted(net((a + b) / 2))
        assert first - second < 1e-9


def test_a_lone_zero_and_a_whole_region_of_zeros_are_shown():
    cone = Network([([[1, 0], [0, 1], [-1, -1]], None), ([[1, 1, 1]], None)])
    assert drawn(cone).lines[0].get_xydata().tolist() == [[0, 0]]
    quadrant = Network([(np.identity(2), None), ([[1, 1]], None)])
    assert [text.get_text() for text in drawn(quadrant).get_legend().get_texts()] == ["positive", "zero"]


@pytest.mark.filterwarnings("error")
def test_degenerate_networks_and_slices():
    for name in sorted(set(CASES) - set(UNDRAWABLE)):
        assert "component" in drawn(*CASES[name]).get_title()
    net = GRAPHS["max_pool"]
    assert drawn(net, None, np.identity(4)[:2]).get_title().endswith("on the line")
    assert drawn(net, (0, 1), np.identity(4)[:3]).get_title().endswith("on the plane")
