import numpy as np
import pytest
from matplotlib.figure import Figure

from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.plots.regions import plot_regions
from tests import reference, reference_graphs
from tests.cases import CASES
from tests.graphs import GRAPHS

UNDRAWABLE = ("thin box", "huge box")


def drawn(net, box=None, through=None):
    return plot_regions(net, box, through, Figure().subplots())


def test_one_input_shows_the_function_and_its_breakpoints():
    net = Network([([[1], [-1]], [0, 2]), ([[1, 0]], [-1]), ([[3]], [0])])
    ax = drawn(net)
    graph, first_layer, second_layer = ax.lines[:3]
    assert graph.get_ydata() == pytest.approx([float(net([x])[0]) for x in graph.get_xdata()])
    assert first_layer.get_xdata() == pytest.approx([0, 2])
    assert second_layer.get_xdata() == pytest.approx([1])
    assert ax.get_title() == "4 regions"
    assert ax.get_xlim()[0] < 0 < 2 < ax.get_xlim()[1]


def test_each_wall_is_drawn_in_the_layer_that_changes_across_it():
    net = Network.random((2, 4, 4, 1))
    ax = drawn(net, (-1, 1))
    for layer, walls in enumerate(reversed(ax.collections)):
        assert walls.get_segments()
        for a, b in walls.get_segments():
            step = 1e-6 * np.array([a[1] - b[1], b[0] - a[0]])
            sides = [reference.signs_at(net, (a + b) / 2 + sign * step) for sign in (1, -1)]
            assert np.flatnonzero(np.subtract(*sides))[0] // 4 == layer


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted(set(CASES) - set(UNDRAWABLE)))
def test_degenerate_networks(name):
    ax = drawn(*CASES[name])
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()
    assert "region" in ax.get_title()


@pytest.mark.parametrize("name", UNDRAWABLE)
def test_a_box_that_floats_cannot_hold(name):
    with pytest.raises(InputError, match="floats"):
        drawn(*CASES[name])


def test_the_window_finds_parallel_walls_far_from_the_origin():
    assert drawn(Network([([[1, 0], [1, 0]], [-100, -101]), ([[1, 1]], None)])).get_title() == "3 regions"


@pytest.mark.parametrize("slope", [1, -1])
def test_darker_is_always_higher(slope):
    (image,) = drawn(Network([([[1, 0]], [0]), ([[slope]], [0])]), (-1, 1)).images
    assert sum(image.cmap(0.0)) > sum(image.cmap(1.0))


def test_a_picture_shows_no_wall_between_the_losers_of_a_maximum():
    ax = drawn(GRAPHS["maximum_of_four"], (-9, 9))
    segments = [segment for walls in ax.collections for segment in walls.get_segments()]
    assert segments
    for a, b in segments:
        step = 1e-6 * np.array([a[1] - b[1], b[0] - a[0]])
        sides = [
            reference_graphs.choices_at(GRAPHS["maximum_of_four"], (a + b) / 2 + s * step) for s in (1, -1)
        ]
        assert sides[0] != sides[1]


def test_slices_say_where_they_are():
    net = Network.random((4, 5, 3))
    assert drawn(net, (0, 1)).get_title().endswith("at $x_3 = 0.5$, $x_4 = 0.5$")
    assert drawn(net, "1:1,0:1,2:2,0:1").get_xlabel() == "$x_2$"
    assert drawn(net, None, np.identity(4)[:2]).get_title().endswith("on the line")
    assert drawn(net, (0, 1), np.identity(4)[:3]).get_title().endswith("on the plane")
