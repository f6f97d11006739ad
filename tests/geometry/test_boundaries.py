"""Decision boundaries, against shapes of known topology and against a search that skips nothing."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import trimesh

from exactfd import boundary, load
from exactfd.core.builder import Builder
from exactfd.core.normalisation import Normalisation
from exactfd.errors import InputError, OutOfBudget
from exactfd.geometry.cutter import corners
from exactfd.geometry.faces import ties
from exactfd.network import Network
from tests.cases import CASES, random_case
from tests.graphs import GRAPHS, random_graph_case


def sphere(inputs, radius=1, **options):
    """The sum of the |x_j|, less the radius: its zero set is the surface of a cross-polytope."""
    unit = np.identity(inputs)
    return Network([(np.vstack([unit, -unit]), None), (np.ones((1, 2 * inputs)), [-radius])], **options)


def torus(holes=1):
    """The points at distance 1, in the sum norm, from a row of squares that touch at their corners."""
    b = Builder(3)
    x = b.input
    rings = []
    for k in range(holes):
        radius = b.dense(b.absolute(b.dense(x, np.eye(2, 3), [-6 * k, 0])), [[1, 1]], [-3])
        rings.append(b.dense(b.absolute(b.concatenate(radius, b.select(x, [2]))), [[-1, -1]], [1]))
    return Network(b.finish(b.maximum(*rings) if holes > 1 else rings[0]))


@pytest.mark.parametrize(
    ("net", "f_vector", "betti"),
    [
        (sphere(1), (2,), (2,)),
        (sphere(2), (4, 4), (1, 1)),
        (sphere(3), (6, 12, 8), (1, 0, 1)),
        (sphere(4), (8, 24, 32, 16), (1, 0, 0, 1)),
        (sphere(3, output_relu=True), (6, 12, 8), (1, 0, 1)),
        (sphere(3, radius=0), (1, 0, 0), (1, 0, 0)),
        (sphere(3, radius=-1), (0, 0, 0), (0, 0, 0)),
        (sphere(2, radius=-1, output_map=Normalisation.of([2], [-6])), (4, 4), (1, 1)),
        (torus(), (16, 32, 16), (1, 2, 1)),
        (Network([(np.identity(2), None), ([[1, 1]], None)]), (1, 2, 1), (1, 0)),  # a quadrant
        (Network([([[1, 0, 0], [-1, 0, 0]], None), ([[1, 1]], [-1])]), (0, 0, 2), (2, 0, 0)),
        (Network([(np.identity(2), None)]), (0, 1), (1, 0)),
        (Network([(np.identity(4), None)]), (0, 1, 4, 6), (1, 0, 0, 0)),  # the places of ties among four
    ],
)
def test_shapes(net, f_vector, betti):
    found = boundary(net)
    assert (found.f_vector, found.betti) == (f_vector, betti)


def test_a_surface_of_genus_three_and_its_slices():
    net = torus(3)
    assert boundary(net).betti == (1, 6, 1)
    assert boundary(net, "-inf:inf,-inf:inf,0:0").betti == (4, 4)
    assert boundary(net, "-inf:inf,-inf:inf,0:inf").betti == (1, 3, 0)
    assert boundary(net, through=[[-4, 0, 0], [20, 0, 0]]).betti == (8,)


def test_two_classes_tie_only_where_no_other_is_greater():
    net = Network([([[1, 0], [-1, 0], [0, 1]], None)])
    assert boundary(net).f_vector == (1, 3)
    assert boundary(net, classes=(1, 0)).f_vector == (1, 1)
    assert boundary(net, "-1:1,1:2", classes=(0, 1)).f_vector == (0, 0)


def test_pruning_loses_nothing_and_euler_holds(monkeypatch):
    cases = [*CASES.values(), *((net, (-2, 2)) for net in GRAPHS.values())]
    cases += [case(seed) for seed in range(50) for case in (random_case, random_graph_case)]
    cases += [(Network.random((2, 12, 12, 12, 12, 5), seed), None) for seed in range(5)]
    cases = [(net, box) for net, box in cases if len(net.softmax) < 2]
    pruned = [boundary(*case) for case in cases]
    monkeypatch.setattr(ties, "cell_lists", lambda plan, budget, _: corners.cell_lists(plan, budget))
    for case, found in zip(cases, pruned, strict=True):
        whole = boundary(*case)
        assert (found.f_vector, found.betti) == (whole.f_vector, whole.betti)
        if found.bounded:
            assert alternating(found.f_vector) == alternating(found.betti)
    assert sum(found.betti[0] > 0 for found in pruned) > 80


def alternating(counts):
    return sum(counts[::2]) - sum(counts[1::2])


def test_zeros_on_a_line_are_where_the_exact_values_change_sign():
    for seed in range(10):
        net = Network.random((1, 6, 6, 1), seed, init="normal")
        values = [net([Fraction(k, 200)])[0] for k in range(-600, 601)]
        changes = np.count_nonzero(np.diff(np.sign(values)))
        assert boundary(net, (-3, 3)).betti == (changes,)


@pytest.mark.parametrize(
    ("name", "f_vector", "betti"),
    [
        ("relucent_ckpt4630.pt", (1848, 5544, 5540, 1844), (1, 1, 1, 1)),
        ("relucent_ckpt5303.pt", (190, 628, 691, 254), (1, 0, 0, 0)),
        ("relucent_ckpt5490.pt", (682, 2377, 2766, 1072), (2, 1, 0, 0)),
    ],
)
def test_trained_networks(networks, name, f_vector, betti):
    pytest.importorskip("torch")
    found = boundary(load(networks / name, activation="relu"))
    assert (found.f_vector, found.betti) == (f_vector, betti)


@pytest.mark.parametrize("suffix", ["ply", "obj"])
def test_a_mesh_is_closed_and_faces_the_positive_side(suffix, tmp_path):
    path = tmp_path / f"mesh.{suffix}"
    mirror = Normalisation.of([-2, 1, 1], [6, 0, 0])
    boundary(sphere(3, input_map=mirror)).mesh().save(path)
    octahedron = trimesh.load(path)
    assert octahedron.volume == pytest.approx(2 / 3)
    assert octahedron.bounds.tolist() == [[2.5, -1, -1], [3.5, 1, 1]]
    boundary(torus(2)).mesh().save(path)
    surface = trimesh.load(path)
    assert surface.is_watertight
    assert surface.is_winding_consistent
    assert (surface.euler_number, surface.volume < 0) == (-2, True)


def test_an_unbounded_mesh_is_cut_off_and_lies_on_the_boundary():
    net = Network.random((4, 6, 6, 3))
    mesh = boundary(net, "-inf:inf,1:1,-inf:inf,-inf:inf").mesh()
    assert max(Counter(map(frozenset, mesh.triangles.tolist())).values()) == 1
    for x, z, w in mesh.vertices[mesh.triangles].mean(axis=1):
        *_, second, first = sorted(net([x, 1, z, w]))
        assert first - second < 1e-9


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: boundary(GRAPHS["softmax"], classes=(0, 3)), "from 0 to 2"),
        (lambda: boundary(GRAPHS["softmax"], classes=(1, 1)), "different"),
        (lambda: boundary(GRAPHS["softmax"], classes=1), "two"),
        (lambda: boundary(GRAPHS["two_heads"], classes=(0, 2)), "same one"),
        (lambda: boundary(sphere(2), (1, 1)), "every input"),
        (lambda: boundary(sphere(2)).mesh(), "three inputs"),
        (lambda: boundary(sphere(3)).mesh().save("mesh.stl"), r"\.ply or \.obj"),
        (lambda: boundary(Network.random((784, 100, 10)), (0, 1)), "limit"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_the_budget():
    with pytest.raises(OutOfBudget):
        boundary(Network.random((6, 64, 64, 2)), budget=0.1)
