import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import exactfd as fd
from exactfd.intrinsic import estimate, nearest_neighbours, scales
from tests.intrinsic import plain

LOCAL = ["mle", "alid", "mom", "tle"]
ALL = [*LOCAL, "twonn"]


def normal(count, width, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width))


def grid(side, width):
    return np.array(list(itertools.product(range(side), repeat=width)), float)


@pytest.mark.parametrize("method", LOCAL)
@pytest.mark.parametrize("width", [1, 2, 6, 150])
def test_the_definitions(method, width):
    data, queries = normal(80, width), normal(4, width, 1)
    queries[0] = data[3]
    expected = [plain.estimate_at(data, point, 9, method) for point in (*data[:6], *queries)]
    found = [*fd.lid(data, 9, method)[:6], *fd.lid(data, 9, method, queries=queries)]
    np.testing.assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("method", LOCAL)
@pytest.mark.parametrize("width", [2, 150])
def test_the_definitions_with_ties_and_opposite_neighbours(method, width):
    data = np.pad(grid(7, 2), ((0, 0), (0, width - 2)))
    expected = [plain.estimate_at(data, point, 10, method) for point in data[::4]]
    np.testing.assert_allclose(fd.lid(data, 10, method)[::4], expected, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:skdim")
@pytest.mark.parametrize("width", [8, 200])
def test_agreement_with_scikit_dimension(width):
    peers = pytest.importorskip("skdim").id
    data = normal(250, width)
    for ours, peer in [
        ({}, peers.MLE()),
        ({"convention": "k-2"}, peers.MLE(unbiased=True)),
        ({"method": "mom"}, peers.MOM()),
        ({"method": "tle"}, peers.TLE()),
    ]:
        expected = peer.fit(data, n_neighbors=30).dimension_pw_
        if "method" not in ours:
            assert estimate(data, 30, **ours).dimension == pytest.approx(peer.dimension_)
        np.testing.assert_allclose(fd.lid(data, 30, **ours), expected, rtol=0, atol=1e-6)
    np.testing.assert_allclose(fd.lid(data, method="twonn"), peers.TwoNN().fit(data).dimension_, rtol=1e-9)


@pytest.mark.parametrize("method", ALL)
def test_a_planted_dimension_is_found(method):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (3000, 3))
    torus = np.hstack([np.cos(angles), np.sin(angles)]) @ np.linalg.qr(normal(20, 6))[0].T
    assert estimate(torus, 30, method).mean == pytest.approx(3, rel=0.15)


def test_conventions():
    data = normal(50, 3)
    np.testing.assert_allclose(fd.lid(data, 10, convention="k") / 10, fd.lid(data, 10) / 9)
    np.testing.assert_allclose(fd.lid(data, 10, convention="k-2") / 8, fd.lid(data, 10) / 9)


@pytest.mark.parametrize("method", ALL)
def test_repeated_rows_count_once(method):
    data = normal(100, 4)
    copies = np.r_[np.arange(100), [7] * 40, 3]
    with pytest.warns(UserWarning, match="41 repeated rows"):
        np.testing.assert_allclose(fd.lid(data[copies], 10, method), fd.lid(data, 10, method)[copies])
    found = estimate(data[copies], 10, method)
    assert (found.points, found.repeats) == (100, 41)
    assert found.mean == pytest.approx(estimate(data, 10, method).mean)


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize("width", [1, 3, 140])
def test_shifts_and_scales_change_nothing(method, width):
    data = np.round(normal(200, width) * 2**28) / 2**28  # so that adding 1e6 rounds nothing
    expected = fd.lid(data, 12, method)
    for moved in (data + 1e6, data * 1e-6, data * 1e-300, data * 1e300):
        np.testing.assert_allclose(fd.lid(moved, 12, method), expected, rtol=1e-7)


@pytest.mark.parametrize("method", LOCAL)
@pytest.mark.parametrize("width", [3, 50])
def test_far_apart_tight_clusters(method, width):
    clusters = [1e-3 * normal(150, width, seed) + 1e6 * normal(1, width, seed + 9) for seed in range(3)]
    alone = np.concatenate([fd.lid(points - points[0], 15, method) for points in clusters])
    np.testing.assert_allclose(
        fd.lid(np.vstack(clusters), 15, method), alone, rtol=1e-3 if method == "alid" else 1e-9
    )


def test_a_sample_is_seeded_and_keeps_all_neighbours():
    data = normal(300, 5)
    first, again, other = (estimate(data, 10, sample=40, seed=seed) for seed in (1, 1, 2))
    assert first.points == 40 and (first.rows == again.rows).all() and (first.rows != other.rows).any()
    np.testing.assert_allclose(first.values, fd.lid(data, 10)[first.rows])
    assert estimate(data, 10, sample=1000).points == 300


def test_any_container_gives_the_same():
    images = plain.pictures(60, (3, 4))
    expected = fd.lid(images.reshape(60, -1).astype(float), 8)
    for form in (images, images.tolist(), images.astype(">i8") - 100, np.asfortranarray(images, np.float16)):
        np.testing.assert_allclose(fd.lid(form, 8), expected)


@pytest.mark.parametrize("method", LOCAL)
@pytest.mark.parametrize("move", [lambda x: x, lambda x: x * 0.1, lambda x: x * 0.1 + 1e6])
def test_neighbours_at_one_distance(method, move):
    with pytest.raises(fd.InputError, match=r"row 7 \(and of 8 more\) are all at one distance"):
        fd.lid(move(grid(5, 2)), 4, method)
    lenient = estimate(move(grid(5, 2)), 4, method, strict=False)
    assert (lenient.undefined, lenient.points) == (9, 16) and 0 < lenient.mean < 100


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[0, 1], [2, np.nan], [np.nan, 1]], {}, r"row 2, column 2 is NaN \(2 rows"),
        ([[0, 1], [-np.inf, 1]], {}, "row 2, column 1 is infinite"),
        ([[0, 1], [2, None]], {}, "row 2, column 2 is NaN"),
        (
            normal(20, 2),
            {},
            "k is 100, too large: the data has only 20 distinct rows; choose k of at most 19",
        ),
        (np.ones((200, 2)), {}, "only 1 distinct row among its 200"),
        (np.eye(20), {"k": 5}, "all at one distance"),
        (grid(9, 2), {"method": "twonn"}, "as on a grid"),
        ([0, 1e-200, 1, 2, 3], {"k": 2}, "underflows"),
        ([[1, i * 1e-200] for i in range(5)], {"k": 2}, "underflows"),
        (normal(20, 2), {"k": 1}, "k is 1"),
        (normal(20, 2), {"k": 2.5}, "k is 2.5"),
        (normal(20, 2), {"k": 2, "convention": "k-2"}, "3 or more"),
        (normal(20, 2), {"k": 10**9}, "limit"),
        (normal(20, 2), {"method": "pca"}, "expected one of mle, alid"),
        (normal(20, 2), {"method": "tle", "convention": "k"}, "belongs to mle"),
        (normal(20, 2), {"k": 3, "sample": 0}, "sample is 0"),
        (normal(20, 2), {"k": 3, "queries": normal(3, 3)}, "3 columns but the data has 2"),
        ([[1, 2], [3]], {}, "one length"),
        ([["a", "b"]], {}, "rows of numbers"),
        ([], {}, "a row for each point"),
        ([[1j]], {}, "complex"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(fd.InputError, match=message):
        fd.lid(data, **options)


def test_the_scikit_learn_estimator():
    pytest.importorskip("sklearn")
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from exactfd.intrinsic import LocalIntrinsicDimension

    data = normal(100, 3) * [1, 10, 100]
    pipeline = make_pipeline(StandardScaler(), LocalIntrinsicDimension(10, "alid"))
    expected = fd.lid(data / data.std(axis=0), 10, "alid")[:, None]
    np.testing.assert_allclose(pipeline.fit_transform(data), expected)
    np.testing.assert_allclose(pipeline.transform(data[:7]), expected[:7])
    assert pipeline[-1].dimension_ == pytest.approx(1 / np.mean(1 / expected))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    from exactfd.intrinsic import LocalIntrinsicDimension

    results = checks.check_estimator(LocalIntrinsicDimension(k=6), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def torus(count, dimension, rng):
    angles = rng.uniform(0, 2 * np.pi, (count, dimension))
    return np.hstack([np.cos(angles), np.sin(angles)])


def test_one_outlier_does_not_move_the_headline():
    data = normal(1000, 3)
    clean, spoilt = estimate(data), estimate(np.vstack([data, [[1e6, 0, 0]]]))
    assert spoilt.mean > 1000 and spoilt.dimension == pytest.approx(clean.dimension, rel=0.002)


@pytest.mark.parametrize("options", [{}, {"sample": 30}, {"method": "twonn"}, {"method": "tle"}])
def test_the_interval_covers_and_is_not_wide(options):
    rng = np.random.default_rng(0)
    found = [estimate(torus(400, 2, rng), 8, **options) for _ in range(150)]
    values = np.array([each.dimension for each in found])
    low, high = np.array([each.interval for each in found]).T
    target = values.mean() if "method" in options else 2  # those two have a bias, which no interval holds
    assert np.mean((low < target) & (target < high)) > 0.88
    assert np.mean(high - low) < 1.6 * 2 * 1.96 * values.std()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("method", ["twonn", "mle"])
def test_rows_a_rounding_apart_are_repeats(dtype, method):
    data = normal(300, 5).astype(dtype)
    data[::7, 1] = 0
    found = estimate(np.vstack([data, np.nextafter(data, 9), data[:1]]), 9, method)
    assert found.repeats == 301
    np.testing.assert_allclose(found.values[:600], np.tile(fd.lid(data, 9, method), 2))
    asked = estimate(data, 9, queries=np.nextafter(data, 9))
    assert asked.dimension == pytest.approx(estimate(data, 9).dimension, rel=0.01)


def test_close_points_that_differ_in_a_small_column_are_no_repeats():
    data = np.c_[np.full(200, 1e9), normal(200, 2)].astype("f")
    assert estimate(data, 9).repeats == 0


@pytest.mark.parametrize(("count", "width"), [(600, 2), (90, 40)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_each_metric_against_all_distances(metric, count, width):
    data = normal(count, width + (metric == "cosine"))
    rows = data / np.linalg.norm(data, axis=1)[:, None] if metric == "cosine" else data
    distances = cdist(rows, rows, "cityblock" if metric == "manhattan" else "euclidean")
    order = np.argsort(distances, axis=1)[:, 1:8]
    radii = np.take_along_axis(distances, order, axis=1)
    expected = 6 / np.log(radii[:, -1:] / radii).sum(axis=1)
    for given, name in (data, metric), (distances, "precomputed"):
        np.testing.assert_allclose(fd.lid(given, 7, metric=name), expected)
        np.testing.assert_allclose(fd.lid(given, 7, metric=name, queries=given[:5]), expected[:5])
        found = nearest_neighbours(given, 7, metric=name)
        np.testing.assert_allclose(found[0], radii)
        assert (found[1] == order).all()


def test_repeats_under_other_metrics():
    data = normal(60, 4)
    longer = np.vstack([data, 3.7 * data[:5]])
    assert estimate(longer, 7, metric="cosine").repeats == 5
    twice = np.vstack([data, data[:5]])
    found = estimate(cdist(twice, twice), 7, metric="precomputed")
    assert found.repeats == 5 and found.dimension == pytest.approx(estimate(data, 7).dimension)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d, {}, "--metric precomputed"),
        (lambda d: d[1:], {"metric": "precomputed"}, "19 rows and 20 columns"),
        (np.triu, {"metric": "precomputed"}, "not symmetric"),
        (lambda d: np.exp(-d), {"metric": "precomputed"}, "diagonal"),
        (lambda d: d, {"metric": "precomputed", "method": "tle"}, "Euclidean coordinates"),
        (lambda d: d * (np.arange(20) != 3)[:, None], {"metric": "cosine"}, "row 4 is zero"),
        (lambda d: d, {"metric": "hamming"}, "expected one of"),
    ],
)
def test_what_a_metric_refuses(change, options, message):
    with pytest.raises(fd.InputError, match=message):
        fd.lid(change(cdist(normal(20, 2), normal(20, 2))), 5, **options)


def test_scales_maximise_the_likelihood_of_the_ratios():
    data = normal(200, 4)
    radii = np.sort(cdist(data, data), axis=1)
    found = scales(data * 1e250)
    assert [scale.k for scale in found] == [2, 4, 8, 16, 32, 64]
    d = np.linspace(1, 6, 5001)[:, None]
    for scale in found:
        n = scale.k // 2
        mu = radii[:, 2 * n] / radii[:, n]
        likelihood = 199 * np.log(d[:, 0]) + ((n - 1) * np.log(mu**d - 1) - (2 * n - 1) * d * np.log(mu)).sum(
            axis=1
        )
        assert scale.dimension == pytest.approx(d[likelihood.argmax(), 0], abs=1e-3)
        assert scale.radius == pytest.approx(1e250 * radii[:, [n, 2 * n]].mean())


def test_the_scales_intervals_cover():
    rng = np.random.default_rng(0)
    intervals = np.array([[scale.interval for scale in scales(torus(500, 2, rng), 8)] for _ in range(150)])
    coverage = np.mean((intervals[..., 0] < 2) & (intervals[..., 1] > 2), axis=0)
    assert (coverage > 0.88).all() and coverage.mean() < 0.995


def test_scales_on_a_grid_and_on_few_points():
    found = scales(grid(12, 2))
    assert found[0].dimension is None and found[-1].dimension == pytest.approx(2, abs=0.6)
    assert [scale.k for scale in scales(normal(9, 2))] == [2, 4, 8]


@pytest.mark.slow  # DADApy asks for numpy 1, so it cannot be installed with the other optional packages
def test_agreement_with_dadapy():
    peer = pytest.importorskip("dadapy.id_estimation").IdEstimation(normal(500, 6))
    dimensions, _, radii = peer.return_id_scaling_gride()
    found = scales(normal(500, 6))
    np.testing.assert_allclose([scale.dimension for scale in found], dimensions, rtol=1e-6)
    np.testing.assert_allclose([scale.radius for scale in found], radii, rtol=1e-6)


def test_scikit_dimension_takes_our_neighbours():
    peers = pytest.importorskip("skdim").id
    data = normal(150, 4)
    given = peers.MADA().fit(data, precomputed_knn_arrays=nearest_neighbours(data, 20))
    assert given.dimension_ == pytest.approx(peers.MADA().fit(data, n_neighbors=20).dimension_)
