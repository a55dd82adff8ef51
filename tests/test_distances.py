"""Distances between rows, against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

import adversary
import kmcore
from kmcore._distances import Distances
from kmcore._input import as_data
from kmcore._metric_names import check_metric
from kmcore._native import engine

NAMES = "euclidean sqeuclidean cityblock chebyshev cosine correlation"
NAMES += " hamming jaccard canberra braycurtis"
METRICS = {name: (name, {}) for name in NAMES.split()}
METRICS |= {f"minkowski-{p}": ("minkowski", {"p": p}) for p in (0.5, 3, 7.25)}
every_metric = pytest.mark.parametrize("metric", METRICS)


def rows(n, d, dtype=np.float64):
    rng = np.random.default_rng(n + d)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.4)
    X[np.arange(n), rng.integers(d, size=n)] += 1
    return X.astype(dtype)


def matrix(X, metric, points=None, n_threads=1):
    points = np.arange(X.shape[0]) if points is None else points
    return distances(X, metric, n_threads).matrix(points)


def distances(X, metric, n_threads=1):
    metric = check_metric(*METRICS.get(metric, (metric,)))
    return Distances(as_data(X, 1), metric, n_threads)


def scipys(X, metric):
    name, params = METRICS[metric]
    X = X != 0 if name == "jaccard" else X
    with np.errstate(all="ignore"):
        return cdist(X, X, name, **params)


@every_metric
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "d"), [(1, 2), (7, 3), (261, 8), (141, 29)])
def test_against_scipy(form, metric, dtype, n, d):
    X = rows(n, d, dtype)
    found = matrix(form(X), metric)
    assert_allclose(found, scipys(X, metric), rtol=1e-13, atol=4e-15)
    assert_array_equal(found, found.T)
    assert not found.diagonal().any()


@every_metric
@pytest.mark.parametrize(("n", "d"), [(1100, 5), (270, 27)])
def test_same_bits_everywhere(form, metric, n, d):
    X = rows(n, d)
    points = np.random.default_rng(0).integers(len(X), size=43)
    expected = matrix(form(X), metric, points)
    if n < 1000 or metric == "euclidean":
        assert_array_equal(matrix(form(X), metric, n_threads=2)[:, points], expected)
    for isa in engine.instruction_sets():
        with adversary.forced(isa):
            assert_array_equal(matrix(form(X), metric, points, n_threads=3), expected)
    strided = np.hstack([X, X])[:, :d]
    assert_array_equal(matrix(form(strided), metric, as_data(X[points], 1)), expected)
    assert_array_equal(matrix(form(X), metric, as_data(sparse.csr_array(X[points]), 1)), expected)
    ours = distances(form(X), metric, 2)
    for count in (1, 5):
        order = expected.argsort(axis=1, kind="stable")[:, :count]
        labels, least = ours.ranked(points, count)
        assert_array_equal(labels, order)
        assert_array_equal(least, np.take_along_axis(expected, order, axis=1))
    at = np.argwhere(np.random.default_rng(1).random(expected.shape) < 0.25)[:1500]
    pairs = np.column_stack([at[:, 0], points[at[:, 1]]])
    assert_array_equal(ours.between(pairs), expected[tuple(at.T)])


def test_haversine(form):
    places = np.random.default_rng(0).uniform(-1, 1, (150, 2)) * [np.pi / 2, np.pi]
    found = matrix(form(places), "haversine")
    assert_allclose(found, haversine_distances(places), rtol=1e-12)
    for isa in engine.instruction_sets():
        with adversary.forced(isa):
            assert_array_equal(matrix(form(places), "haversine"), found)
    assert matrix(form([[0, 0], [0, np.pi]]), "haversine")[0, 1] == pytest.approx(np.pi)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_weighted_columns(form, p):
    X, params = rows(30, 4), {"p": p, "w": np.array([2, 0, 0.3, 1])}
    ours = Distances(as_data(form(X), 1), check_metric("minkowski", params), 1)
    assert_allclose(ours.matrix(as_data(X[:9], 1)), cdist(X, X[:9], "minkowski", **params))


@pytest.mark.parametrize("scale", [1e-130, 1e130])
def test_high_powers_neither_overflow_nor_vanish(form, scale):
    X, name = rows(20, 4), "minkowski-7.25"
    assert_allclose(matrix(form(X * scale), name), scipys(X, name) * scale, rtol=1e-13)


def test_correlation_of_shifted_and_constant_rows(form):
    X = np.rint(rows(20, 6) * 1024)
    shifted = np.vstack([X + 2.0**45 * (np.arange(20) % 2)[:, None], np.full(6, 0.1)])
    found = matrix(form(shifted), "correlation")
    assert_allclose(found[:20, :20], scipys(X, "correlation"), atol=1e-14)
    assert (found[20] == 1).all()


@pytest.mark.parametrize("metric", ["jaccard", "canberra", "braycurtis"])
def test_zero_over_zero_is_zero(form, metric):
    found = matrix(form([[0.0, 0], [0, 0], [0, 2]]), metric)
    assert found.tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize("metric", ["hamming", "correlation"])
def test_empty_columns_count_where_they_should(metric):
    X = np.pad(rows(9, 5), ((0, 0), (0, 5000)))
    points = as_data(sparse.csr_array(X), 1)
    assert_allclose(matrix(sparse.csr_array(X), metric, points), scipys(X, metric), atol=1e-14)


def test_dense_rows_take_the_reference_formula():
    X = rows(100, 37)
    assert_array_equal(matrix(X, "euclidean"), kmcore.KMeans.from_centers(X).transform(X))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_a_large_column_does_not_cancel_the_small_ones(form, metric):
    X = rows(40, 6)
    X[:, 2] = 1e30
    assert_allclose(matrix(form(X), metric), scipys(X, metric), rtol=1e-12)


@every_metric
def test_stored_zeros_change_nothing(metric):
    X = rows(30, 12)
    padded = sparse.csr_array(np.ones_like(X))
    padded.data[:] = X.ravel()
    assert_array_equal(matrix(padded, metric), matrix(sparse.csr_array(X), metric))


def test_rows_of_zeros_have_cosine_distance_one(form):
    assert matrix(form([[0.0, 0], [3, 0], [-1, 0]]), "cosine").tolist() == [
        [1, 1, 1],
        [1, 0, 2],
        [1, 2, 0],
    ]


def test_precomputed_points_are_columns():
    given, points = np.abs(rows(300, 11, np.float32)), np.array([10, 0, 3])
    assert_array_equal(matrix(given, "precomputed", points), given[:, points])
