"""Scores of a clustering by its rows, against scikit-learn and the definitions."""

import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, chebyshev

import adversary
from bad_input import BAD_ROWS
from kmcore import metrics
from kmcore._native import engine

SCORES = ["silhouette_score", "calinski_harabasz_score", "davies_bouldin_score"]


def clustering(n, d=5, k=6):
    rng = np.random.default_rng(n)
    X = adversary.blobs(rng, n, d) * (rng.random((n, d)) < 0.7)
    labels = 2 * cdist(X, X[:k]).argmin(axis=1) - 1
    labels[-1] = 99
    return X, labels


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "l1", "cosine"])
@pytest.mark.parametrize(("n", "k"), [(9, 4), (33, 6), (1100, 2), (1100, 6), (1100, 400)])
def test_silhouettes_are_scikit_learns(form, metric, n, k):
    X, labels = clustering(n, k=k)
    expected = sklearn.metrics.silhouette_samples(X, labels, metric=metric)
    assert_allclose(metrics.silhouette_samples(form(X), labels, metric=metric), expected, atol=1e-7)


def test_clusters_that_end_with_a_block_of_rows():
    X, labels = clustering(1024)[0], np.repeat(range(5), [256, 512, 8, 247, 1])
    expected = sklearn.metrics.silhouette_samples(X, labels)
    assert_allclose(metrics.silhouette_samples(X, labels), expected, atol=1e-7)


def test_precomputed_and_callable_metrics():
    X, labels = clustering(40)
    expected = sklearn.metrics.silhouette_samples(X, labels, metric="chebyshev")
    matrix = cdist(X, X, "chebyshev")
    assert_allclose(metrics.silhouette_samples(matrix, labels, metric="precomputed"), expected)
    assert_allclose(metrics.silhouette_samples(X, labels, metric=chebyshev), expected)


@pytest.mark.parametrize("name", SCORES)
def test_scores_are_scikit_learns_at_any_scale_and_offset(form, name):
    (X, labels), score = clustering(300), getattr(metrics, name)
    expected = getattr(sklearn.metrics, name)(X, labels)
    for rows in X, X * 1e-100, X * 1e100, X + 1e7:
        assert score(form(rows), labels) == pytest.approx(expected)
    assert score(X, [f"c{label}" for label in labels]) == pytest.approx(expected)
    kept = labels >= 0
    assert score(form(X), labels, noise="drop") == pytest.approx(score(X[kept], labels[kept]))
    equal = [[0], [0], [1], [1]], [0, 0, 1, 1]
    assert score(*equal) == getattr(sklearn.metrics, name)(*equal)


def test_small_silhouettes():
    assert_allclose(metrics.silhouette_samples([[0], [1], [10]], [4, 4, 9]), [0.9, 8 / 9, 0])
    assert_array_equal(metrics.silhouette_samples(np.ones((4, 1)), [0, 0, 1, 1]), 0)
    values = metrics.silhouette_samples([[0], [5], [1], [10]], [4, None, 4, 9], noise="drop")
    assert_allclose(values, [0.9, np.nan, 8 / 9, 0])


def test_a_sample_keeps_small_clusters_and_their_true_share():
    X = np.random.default_rng(0).normal(size=(5002, 2))
    X[-2:] += 4
    labels = np.arange(5002) >= 5000
    exact = metrics.silhouette_score(X, labels)
    estimates = [
        metrics.silhouette_score(X, labels, sample_size=200, random_state=s) for s in range(20)
    ]
    assert len(set(estimates)) == 20
    assert np.mean(estimates) == pytest.approx(exact, abs=0.01)
    assert np.isfinite(metrics.silhouette_score(X, labels, sample_size=1))
    assert metrics.silhouette_score(X, labels, sample_size=10**6) == exact


def test_silhouettes_have_the_same_bits_everywhere():
    X, labels = clustering(700)
    expected = metrics.silhouette_samples(X, labels, n_threads=1)
    for isa in engine.instruction_sets():
        with adversary.forced(isa):
            assert_array_equal(metrics.silhouette_samples(X, labels, n_threads=3), expected)


@pytest.mark.parametrize("name", [*SCORES, "silhouette_samples"])
def test_bad_input(name):
    score, X = getattr(metrics, name), np.arange(4.0)[:, None]
    for labels, message in [
        ([0] * 4, "Number of labels is 1"),
        (range(4), "Number of labels is 4"),
        ([0, 1, 1], r"labels has shape \(3,\)"),
        (None, "labels has shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            score(X, labels)
    for rows, error, message in BAD_ROWS.values():
        with pytest.raises(error, match=message):
            score(rows, [0, 0, 1, 1])


def test_centroid_index():
    truth = [[0], [10], [20], [30]]
    assert metrics.centroid_index(truth, [[31], [1], [19], [12]]) == 0
    assert metrics.centroid_index(truth, [[-1], [0], [1], [26]]) == 2
    assert metrics.centroid_index(truth, truth[:3]) == metrics.centroid_index(truth[:3], truth) == 1
    with pytest.raises(ValueError, match="1 columns and centers_pred has 2"):
        metrics.centroid_index(truth, [[0, 0]])


def test_hopkins_tells_uniform_clustered_and_regular_rows_apart(blobs):
    uniform = np.random.default_rng(0).random((70_000, 2))
    value = metrics.hopkins(uniform, random_state=0)
    assert value == pytest.approx(0.5, abs=0.04)
    padded = np.column_stack((uniform * 2.0**300, np.full(70_000, 7)))
    assert metrics.hopkins(padded, random_state=0) == pytest.approx(0.5, abs=0.04)
    assert metrics.hopkins(blobs[0], random_state=0) > 0.99
    # On a unit grid w is 1, and u^2 has a mean of 1/6.
    grid = np.mgrid[:40, :40].reshape(2, -1).T
    assert metrics.hopkins(grid, 1600, random_state=0) == pytest.approx(1 / 7, abs=0.01)
    assert 0 <= metrics.hopkins(np.random.default_rng(0).random((50, 3000)) * 1e9) <= 1


@pytest.mark.parametrize(
    ("X", "count", "message"),
    [([[1, 2]], None, "are equal"), ([[0], [1]], 3, "exceeds"), ([[0], [1]], 0, "n_samples")],
)
def test_bad_input_to_hopkins(X, count, message):
    with pytest.raises(ValueError, match=message):
        metrics.hopkins(X, count)
