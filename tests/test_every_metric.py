"""Every method that takes a metric gives under each name what it gives on SciPy's distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, minkowski
from sklearn import metrics

import kmcore
from kmcore.metrics import silhouette_samples

NAMES = [
    "sqeuclidean",
    "chebyshev",
    "cosine",
    "correlation",
    "hamming",
    "jaccard",
    "canberra",
    "braycurtis",
]
RNG = np.random.default_rng(0)
X = RNG.random((48, 12)) * (RNG.random((48, 12)) < 0.7)
CASES = [
    (name, {}, cdist(X != 0, X != 0, name) if name == "jaccard" else cdist(X, X, name))
    for name in NAMES
]
CASES += [(each, {"p": 3}, cdist(X, X, "minkowski", p=3)) for each in ("minkowski", minkowski)]


@pytest.mark.parametrize(("metric", "params", "D"), CASES, ids=[*NAMES, "minkowski", "callable"])
def test_names_equal_precomputed(metric, params, D, form):
    def both(kind, attribute, **settings):
        named = kind(metric=metric, metric_params=params, **settings).fit(form(X))
        given = kind(metric="precomputed", **settings).fit(D)
        assert_allclose(getattr(named, attribute), getattr(given, attribute))

    both(kmcore.KMedoids, "inertia_", n_clusters=1)
    both(kmcore.DivisiveClustering, "distances_")
    both(kmcore.AgglomerativeClustering, "distances_", linkage="single")
    both(kmcore.AgglomerativeClustering, "distances_", linkage="complete")
    both(kmcore.DBSCAN, "labels_", eps=np.quantile(D, 0.05) + 1e-9, min_samples=2)
    labels = np.arange(48) % 3
    expected = metrics.silhouette_samples(D * (1 - np.eye(48)), labels, metric="precomputed")
    assert_allclose(
        silhouette_samples(form(X), labels, metric=metric, **params), expected, atol=1e-12
    )


def test_the_linear_silhouette_with_zero_rows_copies_and_blocks(form, monkeypatch):
    monkeypatch.setattr("kmcore.metrics._centroid_distances._DISTANCES_AT_ONCE", 1)
    rows, labels = np.random.default_rng(1).normal(size=(300, 5)), np.arange(300) % 19
    rows[::7], rows[labels == 3], labels[5] = 0, 0, 19
    expected = metrics.silhouette_samples(rows, labels, metric="cosine")
    assert_allclose(silhouette_samples(form(rows), labels, metric="cosine"), expected, atol=1e-12)
    copies = np.tile([0.1, 0.7, 0.3], (50, 1))
    assert not silhouette_samples(copies, np.arange(50) % 3, metric="cosine").any()


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_many_medoids_rank_as_their_distances_do(metric):
    """Tenths give squares that differ in the last bit, and have one root."""
    rows = np.random.default_rng(2).integers(1, 6, size=(6000, 6)) / 10
    model = kmcore.KMedoids(64, metric=metric, random_state=0).fit(rows[:200])
    matrix = model.transform(rows)
    labels, distances = model.search(rows, 3)
    assert_array_equal(labels, matrix.argsort(kind="stable")[:, :3])
    assert_array_equal(distances, np.sort(matrix)[:, :3])
    assert_array_equal(model.predict(rows), labels[:, 0])
