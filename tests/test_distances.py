"""Distances between rows, against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import adversary
import kmcore
from kmcore._distances import Distances
from kmcore._input import as_data
from kmcore._native import engine

SCIPY_NAMES = {"euclidean": "euclidean", "manhattan": "cityblock", "cosine": "cosine"}
every_metric = pytest.mark.parametrize("metric", SCIPY_NAMES)


def rows(n, d, dtype=np.float64):
    rng = np.random.default_rng(n + d)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.4)
    X[np.arange(n), rng.integers(d, size=n)] += 1
    return X.astype(dtype)


def matrix(X, metric, points=None, n_threads=1):
    points = np.arange(X.shape[0]) if points is None else points
    return Distances(as_data(X, 1), metric, n_threads).matrix(points)


@every_metric
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "d"), [(1, 1), (7, 3), (261, 8), (1031, 21)])
def test_against_scipy(form, metric, dtype, n, d):
    X = rows(n, d, dtype)
    found = matrix(form(X), metric)
    assert_allclose(found, cdist(X, X, SCIPY_NAMES[metric]), rtol=1e-13, atol=2e-15)
    assert_array_equal(found, found.T)
    assert not found.diagonal().any()


@every_metric
def test_same_bits_everywhere(form, metric):
    X = rows(1100, 19)
    points = np.random.default_rng(0).integers(len(X), size=139)
    expected = matrix(form(X), metric)[:, points]
    for isa in engine.instruction_sets():
        with adversary.forced(isa):
            assert_array_equal(matrix(form(X), metric, points, n_threads=3), expected)
    strided = np.hstack([X, X])[:, :19]
    assert_array_equal(matrix(form(strided), metric, as_data(X[points], 1)), expected)
    assert_array_equal(matrix(form(X), metric, as_data(sparse.csr_array(X[points]), 1)), expected)
    labels, least = Distances(as_data(form(X), 1), metric, 2).nearest(points)
    assert_array_equal(labels, expected.argmin(axis=1))
    assert_array_equal(least, expected.min(axis=1))


def test_dense_rows_take_the_reference_formula():
    X = rows(100, 37)
    assert_array_equal(matrix(X, "euclidean"), kmcore.KMeans.from_centers(X).transform(X))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_large_column_does_not_cancel_the_small_ones(form, metric):
    X = rows(40, 6)
    X[:, 2] = 1e30
    assert_allclose(matrix(form(X), metric), cdist(X, X, SCIPY_NAMES[metric]), rtol=1e-12)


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
