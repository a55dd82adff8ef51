"""Training for many clusters: its quality against Lloyd's algorithm, on every kind of rows."""

import numpy as np
import pytest
import scipy.sparse

import kmcore
from adversary import forced
from kmcore._data import MemoryDataset
from kmcore._lloyd import train_large_k
from kmcore._native import engine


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


def is_quantized(X, k):
    return engine.train_large_k(engine.Rows(X), None, False, k, 0, True, 7, 1) is not None


@pytest.mark.parametrize(("even", "n_passes"), [(False, 2), (True, 3), (True, 0)])
@pytest.mark.parametrize(
    ("n_columns", "metric"), [(3, "euclidean"), (37, "euclidean"), (37, "cosine")]
)
def test_probed_passes_give_the_same_bits_on_every_cpu(n_columns, metric, even, n_passes):
    X, weights = cloud(4001, n_columns), np.random.default_rng(1).integers(9, size=4001) / 3
    assert is_quantized(X, 450)
    expected = train(X, 450, weights, metric, 1, even=even, n_passes=n_passes)
    for n_threads, isa in enumerate(engine.instruction_sets(), 2):
        with forced(isa):
            found = train(X, 450, weights, metric, n_threads, even=even, n_passes=n_passes)
        assert np.array_equal(found, expected), isa


def test_every_separate_group_gets_a_center():
    rng = np.random.default_rng(0)
    means = rng.uniform(-10, 10, (500, 24))
    groups = np.sort(np.r_[np.arange(500).repeat(5), rng.integers(250, size=8000)])
    centers = train(means[groups] + rng.normal(size=(len(groups), 24)), 500)
    assert len(np.unique(kmcore.assign(means, centers)[0])) == 500


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize("far", [10, 1e4, 1e12])
def test_fine_clusters_are_resolved_beside_a_far_half_of_the_rows(far, even):
    X = cloud(6000, 8, np.float64)
    X[::2] += far
    assert is_quantized(X, 200) == (far == 10)
    lloyd = kmcore.KMeans(200, init="random", n_init=1, max_iter=10, random_state=0).fit(X)
    assert inertia(X, train(X, 200, even=even)) < 1.02 * lloyd.inertia_


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize("far", [1e5, 1e30])
def test_an_outlier_gets_a_center_of_its_own(far, even):
    X = cloud(4000, 20)
    clean = inertia(X, train(X, 100, even=even))
    X[1234] *= far
    assert inertia(X, train(X, 100, even=even)) < 1.03 * clean


@pytest.mark.parametrize("even", [False, True])
def test_copies_of_one_row_waste_no_centers(even):
    X = cloud(5000, 20)
    centers = train(np.vstack([X, X[:1].repeat(5000, axis=0)]), 450, even=even)
    assert inertia(X, centers) < 1.03 * inertia(X, train(X, 450, even=even))
