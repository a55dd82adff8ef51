"""CURE against a plain statement of the method, and against the linkages at its two ends."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist

import kmcore
from kmcore import CURE
from kmcore.metrics import adjusted_rand_score


def reference(X, n_clusters, count, shrink):
    """Return the rows and the representatives of each cluster, comparing all pairs every time."""
    clusters = [([row], X[[row]], X[[row]]) for row in range(len(X))]
    while len(clusters) > n_clusters:
        a, b = min(
            itertools.combinations(range(len(clusters)), 2),
            key=lambda pair: cdist(clusters[pair[0]][2], clusters[pair[1]][2]).min(),
        )
        rows, pool = clusters[a][0] + clusters[b][0], np.r_[clusters[a][1], clusters[b][1]]
        mean = X[rows].mean(axis=0)
        chosen = [cdist(pool, [mean]).argmax()]
        while len(chosen) < min(count, len(pool)):
            chosen.append(cdist(pool, pool[chosen]).min(axis=1).argmax())
        clusters[a] = rows, pool[chosen], (1 - shrink) * pool[chosen] + shrink * mean
        del clusters[b]
    return clusters


@pytest.mark.parametrize(("d", "count", "shrink"), [(2, 3, 0.3), (9, 5, 0.6), (600, 4, 0.1)])
def test_the_merges(d, count, shrink):
    X = np.random.default_rng(d).normal(size=(45, d))
    model = CURE(3, n_representatives=count, shrink=shrink, remove_outliers=False).fit(X)
    for label, (rows, _, points) in enumerate(reference(X, 3, count, shrink)):
        assert_array_equal(np.flatnonzero(model.sample_labels_ == label), sorted(rows))
        own = model.representatives_[model.representative_labels_ == label]
        assert_allclose(np.sort(own, axis=0), np.sort(points, axis=0), atol=1e-12)
        assert_allclose(model.cluster_centers_[label], X[rows].mean(axis=0), atol=1e-12)
    nearest = cdist(X, model.representatives_).argmin(axis=1)
    assert_array_equal(model.labels_, model.representative_labels_[nearest])


@pytest.mark.parametrize(("method", "shrink"), [("single", 0), ("centroid", 1)])
def test_the_two_ends_are_linkages(method, shrink):
    X = np.random.default_rng(0).normal(size=(400, 3))
    expected = np.arange(400)
    for step, pair in enumerate(linkage(X, method)[:-12, :2]):
        expected[np.isin(expected, pair)] = 400 + step
    model = CURE(13, n_representatives=10**9, shrink=shrink, remove_outliers=False).fit(X)
    assert adjusted_rand_score(expected, model.sample_labels_) == 1


def test_long_clusters_among_noise_from_a_sample():
    rng = np.random.default_rng(0)
    truth = np.arange(30_000) % 3
    bars = rng.random((30_000, 2)) * [6, 1] + np.outer(truth, [0, 2.2])
    X = np.r_[bars, rng.uniform(-4, 10, (900, 2))]
    model = CURE(3, random_state=0).fit(X)
    assert adjusted_rand_score(truth, model.labels_[:30_000]) > 0.99
    assert len(model.sample_indices_) == 2500
    assert (model.sample_labels_[model.sample_indices_ >= 30_000] == -1).mean() > 0.5
    for other in CURE(3, remove_outliers=False, random_state=0), kmcore.KMeans(3, random_state=0):
        assert adjusted_rand_score(truth, other.fit_predict(X)[:30_000]) < 0.7


def test_a_sparse_cluster_is_no_outlier():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [1000, 1000, 100])
    X = (
        rng.normal(size=(2100, 2)) * np.array([[1], [1], [8]])[truth]
        + np.array([[0], [12], [90]])[truth]
    )
    assert adjusted_rand_score(truth, CURE(3).fit_predict(X)) == 1


def test_too_few_distinct_rows_or_too_small_a_sample():
    X = np.repeat([[0.0], [1.0]], 100, axis=0)
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(2\)"):
        assert adjusted_rand_score(X[:, 0], CURE(3).fit_predict(X)) == 1
    with pytest.raises(ValueError, match="max_samples must be an integer of at least 3"):
        CURE(3, max_samples=2).fit(X)
