"""Labels choose the initial centers, and nothing after it."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
from kmcore import GuidedKMeans, KMeans, SeededKMeans, seeding

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4)) + 0.5
Y = np.where(np.arange(300) < 12, RNG.permutation(300) % 3 * 2, -1)
WEIGHTS = RNG.integers(4, size=300) / 3
INITS = ["k-means++", "random", "segment-mean", "segment-middle"]


def class_means(rows, weights):
    return np.array([reference.mean(rows[c == Y], weights[c == Y]) for c in (0, 2, 4)])


@pytest.mark.parametrize("weights", [np.ones(300), WEIGHTS])
def test_lloyd_from_the_class_means(form, weights):
    centers, labels, inertia, n_iter = reference.lloyd(X, class_means(X, weights), 300, weights)
    model = SeededKMeans(tol=0).fit(form(X), Y, weights)
    assert model.n_clusters is None
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centers, atol=1e-14)
    assert (model.inertia_, model.n_iter_) == (pytest.approx(inertia), n_iter)
    assert_array_equal(model.predict_classes(form(X)), 2 * labels)


def test_cosine_takes_the_means_of_unit_rows(form):
    initial = class_means(X / np.linalg.norm(X, axis=1, keepdims=True), np.ones(300))
    expected = KMeans(3, init=initial, metric="cosine", max_iter=1).fit(X)
    model = SeededKMeans(metric="cosine", max_iter=1).fit(form(X), Y)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize(
    ("init", "segment"),
    [("segment-mean", seeding.segment_means), ("segment-middle", seeding.segment_middles)],
)
def test_segment_initializations_follow_their_formula(form, init, segment):
    segments, means = segment(X, 5), class_means(X, np.ones(300))
    matches = map(list, itertools.permutations(range(5), 3))
    best = min(matches, key=lambda match: ((segments[match] - means) ** 2).sum())
    sizes, initial = np.bincount(Y[Y >= 0])[::2, None], np.empty((5, 4))
    initial[::2] = (sizes * means + segments[best]) / (sizes + 1)
    initial[1::2] = np.delete(segments, best, axis=0)
    model = SeededKMeans(5, init=init, max_iter=1).fit(form(X), Y)
    assert_allclose(model.cluster_centers_, reference.lloyd(X, initial, 1)[0])


def test_an_array_starts_only_the_unlabelled_clusters():
    given, initial = X[20:25].copy(), X[20:25].copy()
    initial[::2] = class_means(X, np.ones(300))
    model = SeededKMeans(5, init=given, max_iter=1).fit(X, Y)
    assert_allclose(model.cluster_centers_, reference.lloyd(X, initial, 1)[0])
    assert_array_equal(given, X[20:25])


@pytest.mark.parametrize("max_samples", [None, 40])
def test_a_wrong_label_is_overruled_and_new_groups_are_found(form, blobs, max_samples):
    rows, groups = blobs
    y = np.where(groups % 2, groups, -1)
    y[np.flatnonzero(groups == 1)[0]] = 3
    for seed in range(10):
        model = SeededKMeans(4, max_samples=max_samples, random_state=seed)
        labels = model.fit_predict(form(rows), y)
        assert_array_equal(labels[groups % 2 == 1], groups[groups % 2 == 1])
        assert len(set(zip(labels, groups, strict=True))) == len(set(labels)) == 4


@pytest.mark.parametrize("init", INITS)
def test_without_labels_of_positive_weight_it_is_kmeans(init):
    expected = KMeans(5, init=init, random_state=0).fit(X, sample_weight=Y < 0)
    for y in None, Y:
        model = SeededKMeans(5, init=init, random_state=0).fit(X, y, Y < 0)
        assert_array_equal(model.cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("k", [2, 3, 6])
def test_classes_that_share_a_mean_at_the_origin(form, init, metric, k):
    rows = form(np.array([[1, 0], [-1, 0], [0, 1], [0, -1], [3, 4], [-4, 3]], np.float32))
    model = SeededKMeans(k, init=init, metric=metric, random_state=0)
    labels = model.fit_predict(rows, [0, 0, 1, 1, -1, -1])
    assert len(set(labels)) == k
    assert model.cluster_centers_.dtype == np.float32
    assert_array_equal(labels, model.predict(rows))


@pytest.mark.parametrize(
    "model", [SeededKMeans(), SeededKMeans(memory_limit="64MB"), GuidedKMeans(random_state=0)]
)
def test_known_labels_stands_for_y(model):
    X, y = np.array([[0.0], [1], [2], [8], [9], [10]]), [1, -1, -1, -1, -1, 0]
    assert model.fit_predict(X, known_labels=y).tolist() == [1, 1, 1, 0, 0, 0]
    with pytest.raises(ValueError, match="y and known_labels both"):
        model.fit(X, y, known_labels=y)
    with pytest.raises(ValueError, match="known_labels has shape"):
        model.fit(X, known_labels=y[1:])


def test_fit_transform_uses_the_labels():
    assert_array_equal(SeededKMeans().fit_transform(X, Y), SeededKMeans().fit(X, Y).transform(X))


@pytest.mark.parametrize(
    ("k", "y", "message"),
    [(None, None, "no labelled row"), (0, Y, "n_clusters must be"), (301, Y, "n_clusters=301")],
)
def test_bad_numbers_of_clusters(k, y, message):
    with pytest.raises(ValueError, match=message):
        SeededKMeans(k).fit(X, y)
