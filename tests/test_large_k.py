"""Training for many clusters: its quality against Lloyd's algorithm, on every kind of rows."""

import numpy as np
import pytest
import scipy.sparse

import kmcore
from kmcore._data import MemoryDataset
from kmcore._lloyd import train_large_k


def train(X, k, weights=None, metric="euclidean", n_threads=2, **options):
    return train_large_k(MemoryDataset.of(X, weights, metric, n_threads), k, 7, **options)


def inertia(X, centers, weights=None, metric="euclidean"):
    distances = kmcore.assign(X, centers, metric=metric)[1]
    return distances.sum() if weights is None else distances @ weights


def cloud(n_rows, n_columns, dtype=np.float32):
    """Overlapping groups, on columns of falling spread."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, n_columns))[rng.integers(40, size=n_rows)]
    rows += rng.normal(size=rows.shape)
    return (rows / np.sqrt(1 + np.arange(n_columns))).astype(dtype)


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ["float32", "float64", "sparse", "weighted"])
def test_inertia_is_that_of_ten_lloyd_iterations(kind, metric, even):
    X = cloud(6000, 24, np.float64 if kind == "float64" else np.float32)
    weights = np.random.default_rng(1).integers(4, size=len(X)) if kind == "weighted" else None
    if kind == "sparse":
        X = scipy.sparse.csr_array(X * (abs(X) > 0.2))
    centers = train(X, 200, weights, metric, even=even)
    lloyd = kmcore.KMeans(200, init="random", n_init=1, max_iter=10, metric=metric, random_state=0)
    assert inertia(X, centers, weights, metric) < 1.02 * lloyd.fit(X, None, weights).inertia_
    assert centers.shape == (200, 24)
    assert np.array_equal(centers, centers.astype(X.dtype))
    if metric == "cosine":
        np.testing.assert_allclose(np.linalg.norm(centers, axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize(("n_distinct", "copies"), [(1, 400), (90, 30), (300, 1), (300, 9)])
def test_every_distinct_row_gets_a_center_if_there_are_enough(n_distinct, copies, even):
    X = np.tile(cloud(n_distinct, 20), (copies, 1))
    centers = train(X, 300, even=even)
    assert centers.shape == (300, 20)
    assert inertia(X, centers) == 0


def test_rows_without_weight_draw_no_center():
    X = cloud(3000, 20)
    X[100:] += 1000
    centers = train(X, 150, np.arange(3000) < 100)
    assert centers.shape == (150, 20)
    assert centers.max() < 100
