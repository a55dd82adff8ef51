"""CoarseQuantizer, and the search of every center model, against brute force."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import kmcore

METRICS = ["euclidean", "cosine", "inner_product"]


def embeddings(n_rows, seed=0):
    """Groups of very different sizes, in rows of very different lengths."""
    rng = np.random.default_rng(seed)
    means = np.random.default_rng(9).normal(size=(30, 24))
    rows = means[rng.geometric(0.15, n_rows) % 30] + 0.7 * rng.normal(size=(n_rows, 24))
    return (rows * rng.lognormal(0, 0.4, (n_rows, 1))).astype(np.float32)


def brute_force(X, centers, metric):
    X, centers = X.astype(np.float64), centers.astype(np.float64)
    if metric == "euclidean":
        return np.square(X[:, None] - centers).sum(axis=2)
    products = X @ centers.T
    return 1 - products / np.linalg.norm(X, axis=1)[:, None] if metric == "cosine" else -products


def imbalance(labels, k):
    return k * np.square(np.bincount(labels) / len(labels)).sum()


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("metric", METRICS)
def test_queries_are_exact(metric, container):
    model = kmcore.CoarseQuantizer(60, metric=metric, random_state=0)
    model.fit(container(embeddings(3000)))
    queries = embeddings(200, seed=1) * np.float32(1e-6 if metric != "euclidean" else 1)
    expected = brute_force(queries, model.cluster_centers_, metric)
    labels, distances = model.search(container(queries), n_nearest=5)
    assert_array_equal(labels, expected.argsort(axis=1)[:, :5])
    assert_allclose(distances, np.sort(expected)[:, :5], rtol=1e-4)
    assert_array_equal(model.predict(container(queries)), labels[:, 0])
    matrix = np.sqrt(expected) if metric == "euclidean" else expected
    assert_allclose(model.transform(container(queries)), matrix, atol=1e-5 * abs(matrix).max())
    parts = expected.min(axis=1) + (metric == "inner_product") * np.linalg.norm(queries, axis=1)
    weights = np.arange(200.0)
    assert_allclose(model.score(container(queries), None, weights), -parts @ weights, rtol=1e-4)


def test_a_center_for_inner_products_is_the_direction_of_its_rows_sum():
    model = kmcore.CoarseQuantizer(1, metric="inner_product").fit([[3.0, 0], [0, 4], [0, 0]])
    assert_allclose(model.cluster_centers_, [[0.6, 0.8]])
    assert_allclose(model.search([[0, 0], [5, 0]])[1], [[0], [-3]])
    with pytest.raises(ValueError, match="all zeros"):
        model.fit(np.zeros((3, 2)))


@pytest.mark.parametrize("n_passes", [0, "auto"])
def test_lists_are_more_even_than_those_of_kmeans(n_passes):
    X = embeddings(12_000)
    labels = kmcore.CoarseQuantizer(450, n_passes=n_passes, random_state=0).fit_predict(X)
    kmeans = kmcore.KMeans(450, init="k-means++", max_iter=10, random_state=0).fit(X)
    assert imbalance(labels, 450) < 0.9 * imbalance(kmeans.labels_, 450)


def test_more_passes_lower_the_inertia():
    X = embeddings(12_000)
    models = [kmcore.CoarseQuantizer(450, n_passes=n, random_state=0).fit(X) for n in (0, 2, 8)]
    assert models[0].score(X) < models[1].score(X) < models[2].score(X)


@pytest.mark.parametrize("max_samples", [2000, None])
@pytest.mark.parametrize("metric", METRICS)
def test_files_and_dask_give_the_same_bits(metric, max_samples, tmp_path):
    X, weights = embeddings(9000), np.arange(9000) % 4
    np.save(tmp_path / "rows.npy", X)
    params = {"metric": metric, "max_samples": max_samples, "random_state": 3}
    expected = kmcore.CoarseQuantizer(40, **params).fit(X, sample_weight=weights)
    for rows in np.load(tmp_path / "rows.npy", mmap_mode="r"), da.from_array(X, (1700, 24)):
        model = kmcore.CoarseQuantizer(40, **params).fit(rows, sample_weight=weights)
        assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
        for found, wanted in zip(model.search(rows, 3), expected.search(X, 3), strict=True):
            assert_array_equal(found, wanted)
        assert model.score(rows) == expected.score(X)


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
@pytest.mark.parametrize("metric", METRICS)
def test_narrow_rows_give_the_bits_of_float32(metric, dtype):
    X = (embeddings(3000) * 5).astype(dtype)
    model = kmcore.CoarseQuantizer(50, metric=metric, random_state=0)
    expected = model.fit(X.astype(np.float32)).cluster_centers_
    assert_array_equal(model.fit(X).cluster_centers_, expected)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("n_passes", [0, "auto"])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("copies", [1, 5])
def test_as_many_centers_as_distinct_rows(copies, metric, n_passes, container):
    X = container(np.tile(embeddings(120), (copies, 1)))
    model = kmcore.CoarseQuantizer(120, n_passes=n_passes, metric=metric, random_state=0)
    assert_array_equal(np.bincount(model.fit_predict(X)), np.full(120, copies))


def test_a_sample_must_fit_within_a_given_memory_limit(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float32, (200_000, 24))
    rows[:3000] = embeddings(3000)
    with pytest.raises(MemoryError, match="max_samples=200000"):
        kmcore.CoarseQuantizer(9, max_samples=None, memory_limit="16MB").fit(rows)
    kmcore.CoarseQuantizer(9, max_samples=2000, memory_limit="16MB").fit(rows)


@pytest.mark.parametrize("kind", [kmcore.KMeans, kmcore.MiniBatchKMeans, kmcore.FuzzyCMeans])
def test_every_center_model_searches(kind):
    X = embeddings(300)
    model = kind(4, random_state=0).fit(X)
    expected = brute_force(X, model.cluster_centers_, "euclidean")
    assert_allclose(model.search(X, 4)[1], np.sort(expected))
    assert model.search(X)[0].shape == (300, 1)
    with pytest.raises(ValueError, match="n_nearest=5 exceeds the 4 centers"):
        model.search(X, 5)
