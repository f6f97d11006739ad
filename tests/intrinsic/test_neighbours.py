import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from exactfd.core.budget import Budget
from exactfd.intrinsic.cloud import Cloud, distinct, first_occurrences
from exactfd.intrinsic.neighbours import shortlist, tiles, tree
from exactfd.intrinsic.neighbours.frame import frame_of

ROUTES = pytest.mark.parametrize("route", [tree, tiles], ids=["tree", "tiles"])


def cloud_of(kind, rng, count, width):
    normal = rng.normal(size=(count, width))
    if kind == "clusters":
        return normal * 1e-6 + 1e6 * rng.normal(size=(3, width))[rng.integers(3, size=count)]
    if kind == "nested scales":
        return normal * 10.0 ** rng.integers(-30, 1, (count, 1))
    if kind == "outlier":
        normal[0] = 1e25
    if kind == "near ties":
        return rng.integers(0, 5, (count, width)) + 1e-9 * normal
    return rng.integers(0, 7, (count, width)).astype(float) if kind == "grid" else normal


def check(route, reference, queries, keep, ties=False):
    squares, rows = np.full((2, len(queries), keep), -1.0)
    for positions, found, at in route.search(
        reference, queries, keep, frame_of(reference, queries), Budget()
    ):
        assert (squares[positions] == -1).all()
        squares[positions], rows[positions] = found, at
    everything = cdist(queries.data[queries.rows], reference.data, "sqeuclidean")
    order = np.argsort(everything[:, reference.rows], axis=1, kind="stable")[:, :keep]
    np.testing.assert_allclose(squares, np.take_along_axis(everything, reference.rows[order], 1), rtol=1e-13)
    np.testing.assert_allclose(squares, np.take_along_axis(everything, rows.astype(int), 1), rtol=1e-13)
    if ties:
        assert (rows == reference.rows[order]).all()


KINDS = ["normal", "clusters", "nested scales", "outlier", "near ties", "grid"]


@ROUTES
@given(st.sampled_from(KINDS), st.integers(20, 400), st.sampled_from([1, 2, 3, 7, 40]), st.integers(0, 10**6))
def test_the_search_is_that_of_every_distance(route, kind, count, width, seed):
    rng = np.random.default_rng(seed)
    data = cloud_of(kind, rng, count + 10, width)
    reference = distinct(data[:count])
    keep = int(rng.integers(1, min(len(reference), 60) + 1))
    check(route, reference, reference, keep, ties=kind == "grid")
    check(route, reference, Cloud(data[count - 5 :], np.arange(15)), keep, ties=kind == "grid")


@ROUTES
@pytest.mark.parametrize("kind", KINDS)
def test_many_tiles_leaves_and_blocks(route, kind, monkeypatch):
    monkeypatch.setattr(tiles, "TILE", 100)
    monkeypatch.setattr(tiles, "_KEPT_BYTES", 5000)
    monkeypatch.setattr(tree, "_LIST_ENTRIES", 5000)
    cloud = distinct(cloud_of(kind, np.random.default_rng(1), 900, 5))
    check(route, cloud, cloud, 12, ties=kind == "grid")
    monkeypatch.setattr(tiles, "_LIST_ENTRIES", 4000)
    check(route, cloud, cloud, 12, ties=kind == "grid")


@given(st.lists(st.integers(0, 5), min_size=1, max_size=40), st.randoms())
def test_cut_keeps_the_smallest(numbers, random):
    keep, labels = random.randint(1, len(numbers)), random.sample(range(100), len(numbers))
    expected = sorted(zip(numbers, labels, strict=True))[:keep]
    values, names = np.array(numbers, float), np.array(labels, np.int32)
    assert shortlist.cut(values, names, len(numbers), keep) == expected[-1][0]
    assert sorted(zip(values[:keep], names[:keep], strict=True)) == expected


def test_rows_that_project_alike_are_still_told_apart():
    data = np.array([[1e20, 1], [1e20, 2], [1e20, 1], [1e20, 0.0], [1e20, -0.0]])
    assert first_occurrences(data).tolist() == [0, 1, 0, 3, 3]
