"""Faces, adjacency and facets, against Euler's formula and against faces built from exact vertices."""

import math
from fractions import Fraction
from itertools import combinations

import networkx
import numpy as np
import pytest
from flint import fmpq, fmpq_mat

from exactfd.core.budget import Budget
from exactfd.errors import InputError, OutOfBudget
from exactfd.formats import read_points
from exactfd.geometry import region_at, regions
from exactfd.geometry.faces import complex as face_complex
from exactfd.network import Network, load
from tests import reference_graphs
from tests.cases import CASES, random_case
from tests.graphs import GRAPHS, random_graph_case


def rank(rows):
    return fmpq_mat([[fmpq(x.numerator, x.denominator) for x in row] for row in rows]).rank() if rows else 0


def dimension_of(points):
    return rank([(*point, 1) for point in points]) - 1


def faces_from_vertices(found):
    """In a bounded box, by brute force: a hyperplane through some vertices that has all on one side."""
    faces = set()
    pending = {frozenset(region.vertices) for region in found}
    while pending:
        face = pending.pop()
        faces.add(face)
        size = dimension_of(face)
        for base in combinations(face, size):
            if size and dimension_of(base) == size - 1:
                flat = frozenset(v for v in face if dimension_of((*base, v)) == size - 1)
                apex = next(iter(face - flat))
                if flat not in faces and all(height(base, apex, v) > 0 for v in face - flat):
                    pending.add(flat)
    return faces


def height(base, apex, point):
    """The point's share of the apex, as an affine combination of that and the base."""
    columns = [[*vertex, Fraction(1)] for vertex in (*base, apex, point)]
    echelon, _ = fmpq_mat([[fmpq(*x.as_integer_ratio()) for x in row] for row in columns]).transpose().rref()
    return echelon[len(base), len(base) + 1]


def small_cases():
    yield from ((net, None) for net in GRAPHS.values())
    for seed in range(30):
        yield random_case(seed)
        yield random_graph_case(seed)


def test_faces_and_graphs_agree_with_brute_force():
    for net, _ in small_cases():
        if net.inputs > 3 or net.clamp is not None:
            continue
        found = regions(net, (-1, 1))
        if len(found) > 16 // max(net.inputs - 1, 1):
            continue
        sizes = [dimension_of(face) for face in faces_from_vertices(found)]
        assert list(found.f_vector) == np.bincount(sizes).tolist()
        corners = [set(region.vertices) for region in found]
        pairs = combinations(range(len(found)), 2)
        expected = {(i, j) for i, j in pairs if dimension_of(corners[i] & corners[j]) == net.inputs - 1}
        assert set(found.graph().edges) == expected


def test_eulers_formula():
    for net, box in [*CASES.values(), *small_cases()]:
        found = regions(net, box)
        # With compact supports, a closed interval counts 1, a half-line 0 and a line -1.
        expected = math.prod(1 - side.count(None) for side in found.domain.sides)
        assert sum((-1) ** k * count for k, count in enumerate(found.f_vector)) == expected
        assert found.f_vector[-1] == len(found)


def test_a_generic_arrangement_has_bucks_numbers_of_faces():
    expected = [math.comb(9, 4 - k) * sum(math.comb(9 - 4 + k, i) for i in range(k + 1)) for k in range(5)]
    assert list(regions(Network.random((4, 9, 1))).f_vector) == expected


def test_a_vertex_with_three_zeros_in_the_plane():
    net = Network([(np.identity(2), None), ([[1, -1]], None), ([[1]], None)])
    assert regions(net).f_vector == (1, 5, 5)


def test_patterns_that_differ_in_one_gate_need_not_meet():
    # The last gate is |x| - 1, which is off between the two regions that only the first tells apart.
    net = Network([([[1], [1]], [0, 10]), ([[2, -1]], [9]), ([[1]], None)])
    graph = regions(net, (-5, 5)).graph()
    labels = networkx.get_node_attributes(graph, "label")
    edges = {(labels[i], labels[j], gate) for i, j, gate in graph.edges(data="gate")}
    assert edges == {("-+,-", "-+,+", 2), ("-+,-", "++,-", 0), ("++,-", "++,+", 2)}


def test_facets_and_neighbours_by_programs_agree_with_the_graph():
    for net, box in [*CASES.values(), *small_cases()]:
        found = regions(net, box)
        graph = found.graph()
        for i in range(0, len(found), 1 + len(found) // 3):
            region = region_at(net, found[i].point, box)
            assert region.pattern == found[i].pattern
            assert sorted(other.label for other in region.neighbours) == sorted(
                graph.nodes[j]["label"] for j in graph[i]
            )
            for other in region.neighbours[:2]:
                assert region_at(net, other.point, box).pattern == other.pattern
            check_facets(found[i], region.inequalities)


def check_facets(region, inequalities):
    """Each holds on the region and is tight on a facet; in a plane, every vertex has two."""
    rays = [(*vertex, Fraction(1)) for vertex in region.vertices]
    rays += [(*ray, Fraction(0)) for ray in region.rays]
    heights = np.array(
        [[np.dot(ray, (*normal, offset)) for ray in rays] for normal, offset, _ in inequalities]
    )
    assert (heights >= 0).all()
    assert len({row[:2] for row in inequalities}) == len(inequalities)
    for row in heights:
        assert rank([ray for ray, value in zip(rays, row, strict=True) if value == 0]) == len(region.point)
    if len(region.point) == 2 and not region.rays:
        assert len(inequalities) == len(region.vertices)


def test_the_nearest_wall_is_the_nearest_facet():
    for net, _ in [*CASES.values(), *small_cases()]:
        for region in regions(net)[:3]:
            point = np.array(region.point)
            distances = [(point @ a + b) ** 2 / sum(x * x for x in a) for a, b, _ in region.inequalities]
            assert region.distance_squared == min(distances, default=None)


def test_the_graph_of_a_small_box_in_many_inputs_is_a_cube():
    net = Network.random((30, 3, 1), biases=False)
    graph = regions(net, (-1, 1)).graph()
    assert networkx.is_isomorphic(graph, networkx.hypercube_graph(3))
    assert sorted(gate for *_, gate in graph.edges(data="gate")) == [0] * 4 + [1] * 4 + [2] * 4


def test_a_region_among_784_inputs():
    net = Network.random((784, 12, 12, 3))
    point = np.random.default_rng(0).random(784)
    region = region_at(net, point)
    assert 12 <= len(region.inequalities) <= 24
    choices = reference_graphs.choices_at
    nearest = next(row for row in region.inequalities if row.gate == region.nearest_wall(Budget()).gate)
    normal = np.array(nearest.normal, float)
    step = normal / np.linalg.norm(normal) * math.sqrt(region.distance_squared)
    assert choices(net, point - 0.999 * step) == choices(net, point) != choices(net, point - 1.001 * step)


def test_a_region_of_a_slice_and_of_a_point():
    net = Network([([[1, 1, 0], [0, 1, 1]], [0, -1]), ([[1, 1]], None)])
    region = region_at(net, [1, 2, 3], "-5:5,2:2,-inf:inf")
    assert region.inequalities == (((1, 0, 0), 2, 0), ((0, 0, 1), 1, 1), ((-1, 0, 0), 5, None))
    assert region.distance_squared == 9
    alone = region_at(net, [1, 2, 3], "1:1,2:2,3:3")
    assert (alone.inequalities, alone.vertices, alone.distance_squared) == ((), ((1, 2, 3),), None)
    assert regions(net, "1:1,2:2,3:3").f_vector == (1,)


@pytest.mark.parametrize(
    ("point", "box", "cause"),
    [
        ([0, 1], None, "wall of layer 1, neuron 1"),
        ([1, 9], None, "clamp of input 2"),
        ([1, 10], None, "input 2 of the point is outside"),
        ([3, 1], (0, 2), "input 1 of the point is outside"),
        ([[1, 1], [2, 2]], None, "one point"),
        ([1, 1, 1], None, "2 coordinates"),
    ],
)
def test_points_in_no_region(point, box, cause):
    net = Network([(np.identity(2), None), ([[1, 1]], None)], clamp=(-9, 9))
    with pytest.raises(InputError, match=cause):
        region_at(net, point, box)


def test_limits(monkeypatch):
    net = Network.random((3, 8, 8, 1))
    with pytest.raises(OutOfBudget):
        _ = region_at(net, [1, 2, 3], budget=0).inequalities
    monkeypatch.setattr(face_complex, "MAX_FACE_BYTES", 10_000)
    with pytest.raises(InputError, match="smaller box"):
        _ = regions(net).f_vector


@pytest.mark.slow
def test_the_solver_does_not_stall_where_few_gates_are_on(networks):
    image = read_points(networks / "mnist_30x3_points.npy.gz")[0]
    region = region_at(load(networks / "mnist_256x2.onnx"), image, budget=200)
    assert region.nearest_wall(Budget()).gate in {facet.gate for facet in region.inequalities}
