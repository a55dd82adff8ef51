"""Guided k-means: its accuracy on shapes, its steps against plain references, and its input."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.datasets import make_circles, make_moons
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import adversary
import kmcore
from kmcore import GuidedKMeans
from kmcore.kmeans._guided._label_propagation import walk
from kmcore.kmeans._guided._links import row_shares, shared_weight
from kmcore.kmeans._guided._subclusters import seed_classes
from kmcore.kmeans._guided._voters import Problem, discriminant, first_guess
from kmcore.seeding._rows import source_to_cluster


def shape(name, seed):
    if name == "moons":
        return make_moons(500, noise=0.08, random_state=seed)
    if name == "circles":
        return make_circles(500, noise=0.06, factor=0.5, random_state=seed)
    path = Path(os.environ.get("KMCORE_DATA", ""), "shapes", f"{name}.csv.gz")
    if not path.exists():
        pytest.skip(f"KMCORE_DATA does not hold shapes/{name}.csv.gz")
    table = pd.read_csv(path).to_numpy()
    return table[:, :2].astype(float), np.unique(table[:, 2], return_inverse=True)[1]


def first_of_each(classes, count=1):
    return np.where(pd.Series(classes).groupby(classes).cumcount() < count, classes, -1)


def as_source(X, weights=None):
    return source_to_cluster(X, 1, weights, "euclidean", 1)[0]


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize(("noise", "target"), [(0, 0.97), (0.1, 0.93)])
@pytest.mark.parametrize("name", ["moons", "circles", "jain", "flame"])
def test_accuracy_on_shapes(name, noise, target):
    scores = []
    for seed in range(100, 110):
        (X, classes), rng = shape(name, seed), np.random.default_rng(seed)
        hidden = rng.permutation(len(X)) >= round(0.05 * len(X))
        added = rng.uniform(X.min(axis=0), X.max(axis=0), (round(noise * len(X)), 2))
        y = np.append(np.where(hidden, -1, classes), np.full(len(added), -1))
        labels = GuidedKMeans(2, random_state=seed).fit_predict(np.vstack((X, added)), y)
        scores.append((labels[: len(X)] == classes)[hidden].mean())
    assert np.mean(scores) >= target


def test_a_thin_line_of_rows_does_not_bridge_a_gap(form):
    X, classes = make_circles(2000, noise=0.04, factor=0.5, random_state=0)
    bridge = np.c_[np.linspace(0.55, 0.95, 7), np.zeros(7)]
    y = np.full(2007, -1)  # The outer label is far from the bridge, and the inner one beside it.
    y[X[:, 0].argmin()], y[np.where(classes == 1, X[:, 0], 0).argmax()] = 0, 1
    labels = GuidedKMeans(random_state=0).fit_predict(form(np.vstack((X, bridge))), y)
    assert (labels[:2000] == classes).mean() > 0.995


def test_sub_clusters_of_one_row_keep_a_chain_whole():
    X, y = np.r_[0:20, 25:28][:, None], [0] + [-1] * 21 + [1]
    for seed in range(30):
        assert GuidedKMeans(random_state=seed).fit_predict(X, y).tolist() == [0] * 20 + [1] * 3


def test_walks_solve_the_linear_system():
    rng = np.random.default_rng(0)
    links = np.triu(rng.random((30, 30)) * (rng.random((30, 30)) < 0.1), 1) + np.eye(30, k=1)
    links += links.T
    votes, weights = rng.random((30, 3)) * (np.arange(30) % 7 == 2)[:, None], rng.random(30)
    chances, durations = walk(links, votes, weights, 1)
    free, laplacian = ~votes.any(axis=1), np.diag(links.sum(axis=1)) - links
    assert_allclose(chances[~free], votes[~free] / votes[~free].sum(axis=1, keepdims=True))
    assert_allclose((laplacian @ chances)[free], 0, atol=1e-12)
    assert_allclose((laplacian @ durations)[free], weights[free])
    assert not durations[~free].any()


def test_walks_are_exact_across_very_weak_links():
    links = np.diag([3e-100, 1, 1e-100], 1)
    votes = np.array([[1.0, 0], [0, 0], [0, 0], [0, 1]])
    assert_allclose(walk(links + links.T, votes, np.ones(4), 1).chances[1:3], [[0.75, 0.25]] * 2)


def test_shared_weight_equals_that_of_repeated_rows():
    rng = np.random.default_rng(0)
    X, centers, repeats = rng.random((90, 2)), rng.random((8, 2)), rng.integers(4, size=90)
    nearest, sq_distances = kmcore.assign(np.repeat(X, repeats, axis=0), centers, n_nearest=3)
    shares = np.zeros((len(nearest), 8))
    softening = (
        sq_distances[:, 1:2].clip(max=np.quantile(sq_distances[:, 1], 0.5, method="lower")) / 4
    )
    np.put_along_axis(shares, nearest, (sq_distances + softening) ** -2, axis=1)
    shares /= shares.sum(axis=1, keepdims=True)
    (nearest, sq_distances), weights = kmcore.assign(X, centers, n_nearest=3), repeats.astype(float)
    found = shared_weight(nearest, row_shares(sq_distances, weights), weights, 8)
    assert_allclose(found, shares.T @ shares * (1 - np.eye(8)))


def test_the_default_guess_is_the_nearest_neighbor(form):
    X = np.random.default_rng(0).random((200, 4))
    known = np.where(np.arange(200) < 20, np.arange(200) % 3 * 2, -1).astype(np.int32)
    expected = KNeighborsClassifier(1).fit(X[:20], known[:20]).predict(X)
    for classifier in None, KNeighborsClassifier(1):
        problem = Problem(as_source(form(X)), known, 5)
        guessed = first_guess(problem, classifier, 0, np.arange(20))
        assert_array_equal(problem.most_likely(guessed), expected)


def test_classes_get_centers_by_weight_but_at_least_one_and_at_most_one_a_row():
    classes = np.repeat(np.arange(4, dtype=np.int32), [40, 40, 40, 2])
    weights = np.array([1, 3, 1e-9, 1e3])[classes]
    seeds = seed_classes(as_source(np.arange(122.0)[:, None], weights), classes, 15, 0)
    centers = np.concatenate([centers for _, _, centers in seeds])
    assert np.bincount(classes[centers[:, 0].astype(int)]).tolist() == [3, 9, 1, 2]


@pytest.mark.parametrize("classifier", [LogisticRegression(), ExtraTreesClassifier(2)], ids=repr)
def test_a_classifier_is_copied_and_seeded(classifier, form):
    (X, classes), before = shape("moons", 0), pickle.dumps(classifier)
    y, weights = first_of_each(classes, 10), 1 + np.arange(500) % 2
    one, other, plain = (
        GuidedKMeans(classifier=each, random_state=0).fit(form(X), y, weights)
        for each in (classifier, classifier, None)
    )
    assert (one.labels_ == classes).mean() > 0.97
    assert_array_equal(one.subcluster_centers_, other.subcluster_centers_)
    assert not np.array_equal(one.subcluster_centers_, plain.subcluster_centers_)
    assert pickle.dumps(classifier) == before


@pytest.mark.parametrize("n_columns", [3, 40])
def test_the_discriminant_equals_its_formula(n_columns, form):
    X, y = np.random.default_rng(0).random((60, n_columns)), np.arange(20, dtype=np.int32) % 3
    means = np.array([X[:20][y == each].mean(axis=0) for each in range(3)])
    scatter = (X[:20] - means[y]).T @ (X[:20] - means[y])
    ridge = (scatter.trace() + X[:20].var(axis=0).sum()) / 18
    precision = np.linalg.inv((scatter + ridge * np.eye(n_columns)) / (17 + n_columns))
    gaps = X[:, None] - means
    scores = np.log(np.bincount(y)) - np.einsum("rci,ij,rcj->rc", gaps, precision, gaps) / 2
    problem = Problem(as_source(form(X)), np.pad(y, (0, 40), constant_values=-1), 3)
    found = discriminant(problem, np.arange(20))(np.arange(60))
    assert_allclose(found, special.softmax(scores, axis=1))


def test_it_beats_its_first_guess_where_classes_touch():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 10))
    classes = (X[:, 0] + X[:, 1] > 0).astype(int)
    y = np.where(np.arange(1200) < 100, classes, -1)
    guess = KNeighborsClassifier(1).fit(X[:100], y[:100]).score(X[100:], classes[100:])
    assert (GuidedKMeans(random_state=0).fit_predict(X, y) == classes)[100:].mean() > guess + 0.08


class Rule:
    """Knows the four quadrants, or claims one class for everything."""

    def __init__(self, is_right):
        self.is_right = is_right

    def fit(self, X, y):
        pass

    def predict(self, X):
        return (X[:, 0] * X[:, 1] > 0) * int(self.is_right)


def test_a_good_classifier_decides_and_a_bad_one_is_outvoted():
    scores = np.zeros((3, 4))  # One fit's accuracy varies by several points, so take a mean.
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(1500, 5))
        classes = Rule(True).predict(X)
        y = np.where(np.arange(1500) < 100, classes, -1)
        for place, each in enumerate((Rule(True), None, Rule(False))):
            labels = GuidedKMeans(classifier=each, random_state=seed).fit_predict(X, y)
            scores[place, seed] = (labels == classes).mean()
    good, plain, bad = scores.mean(axis=1)
    assert good > plain + 0.1
    assert bad > plain - 0.05


def test_a_classifier_may_refuse_the_smaller_folds(blobs):
    (X, groups), model = blobs, GuidedKMeans(classifier=KNeighborsClassifier(8), random_state=0)
    assert_array_equal(model.fit_predict(X, first_of_each(groups, 2)), groups)


def test_texts_are_classified_as_well_as_by_seeded_cosine_kmeans():
    rng = np.random.default_rng(0)
    classes, words = np.arange(900) % 3, rng.integers(2000, size=(900, 30))
    words[:, :8] = 100 * classes[:, None] + rng.integers(100, size=(900, 8))
    X = np.zeros((900, 2000))
    np.put_along_axis(X[:-1], words[:-1], 1, axis=1)  # The last text has no word.
    X = sparse.csr_array(X / np.linalg.norm(X, axis=1, keepdims=True).clip(1))
    y, model = first_of_each(classes, 15), GuidedKMeans(random_state=0)
    seeded = kmcore.SeededKMeans(metric="cosine").fit_predict(X, y)
    assert (model.fit_predict(X, y) == classes).mean() > (seeded == classes).mean() - 0.01
    assert_array_equal(model.predict(X), model.labels_)


def test_more_clusters_than_classes_find_the_unlabelled_groups(blobs, form):
    X, groups = blobs
    y = np.where(groups % 2 == 0, first_of_each(groups), -1)
    model = GuidedKMeans(4, random_state=0).fit(form(X), y)
    assert adjusted_rand_score(groups, model.labels_) == 1
    assert_array_equal(model.predict_classes(form(X)), np.where(groups % 2, -1, groups))
    X, classes = shape("circles", 0)
    y = np.where(classes == 0, first_of_each(classes, 3), -1)
    assert (GuidedKMeans(2, random_state=0).fit_predict(form(X), y) == classes).mean() > 0.99


def test_cosine_follows_directions_whatever_the_lengths(form):
    rng = np.random.default_rng(0)
    classes = np.arange(600) % 2
    # A long arc and a short one, whose boundary is not halfway between their labelled rows.
    angles = np.where(classes, rng.uniform(2.6, 3, 600), rng.uniform(0, 2.2, 600))
    angles[:2] = 0, 2.6
    X = np.column_stack((np.cos(angles), np.sin(angles))) * rng.lognormal(0, 3, (600, 1))
    X[-1] = 0
    y = np.where(np.arange(600) < 2, classes, -1)
    model = GuidedKMeans(metric="cosine", n_subclusters=20, random_state=0).fit(form(X), y)
    assert_array_equal(model.labels_[:-1], classes[:-1])
    assert_array_equal(model.predict(form(4 * X)), model.labels_)
    assert_allclose(np.linalg.norm(model.subcluster_centers_, axis=1), 1, rtol=1e-6)


def test_a_group_that_nothing_links_joins_the_nearest_class():
    X = np.concatenate([start + np.arange(40.0) for start in (0, 1000, 1600)])[:, None]
    y = ["near"] + [None] * 118 + ["far"]
    model = GuidedKMeans(random_state=0).fit(X, y)
    assert model.predict_classes(X).tolist() == ["near"] * 40 + ["far"] * 80


def test_majorities_go_by_weight_and_every_class_keeps_a_cluster():
    X, model = [[0], [0], [0], [5], [9]], GuidedKMeans(random_state=0)
    assert model.fit_predict(X, [0, 1, 1, 0, 1]).tolist() == [1, 1, 1, 0, 1]
    assert model.fit_predict(X, [0, 1, 1, 0, 1], [3, 1, 1, 1, 1]).tolist() == [0, 0, 0, 0, 1]
    assert model.fit_predict(X, [0, 1, 1, 1, 1]).tolist() == [0, 0, 0, 1, 1]
    assert model.fit_predict(X, [0, 1, -1, 0, 1]).tolist() == [0, 0, 0, 0, 1]
    assert model.fit_predict(X, [0, 1, -1, 1, 0]).tolist() == [1, 1, 1, 1, 0]


def test_rows_without_weight_change_nothing(blobs, form):
    X, y = blobs[0], first_of_each(blobs[1], 2)
    expected = GuidedKMeans(random_state=0).fit(form(X), y, np.ones(200))
    rows, labels = np.vstack((X + 0.01, X)), np.append(3 - blobs[1], y)
    model = GuidedKMeans(random_state=0).fit(form(rows), labels, np.repeat([0, 1], 200))
    assert_array_equal(model.subcluster_centers_, expected.subcluster_centers_)
    assert_array_equal(model.labels_, np.tile(blobs[1], 2))


def test_degenerate_rows(form):
    X, y = form([[0.1, 0], [1, 3], [0, 5]] * 7), [0, 1] + [-1] * 19
    assert len(GuidedKMeans().fit(X, y).subcluster_centers_) == 3
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(3\)") as caught:
        GuidedKMeans(5).fit(X, y)
    assert len(caught) == 1
    assert GuidedKMeans(1).fit(form([[3.0]]), ["a"]).predict_classes([[0]]).tolist() == ["a"]
    assert GuidedKMeans().fit_predict(form(np.eye(5)), range(5)).tolist() == [*range(5)]


@pytest.mark.parametrize("exponent", [-440, 440])
def test_the_scales_of_rows_and_weights_do_not_matter(exponent):
    (X, classes), weights = shape("moons", 0), 1.0 + np.arange(500) % 3
    y, model = first_of_each(classes), GuidedKMeans(4, random_state=0)
    expected = model.fit_predict(X, y, weights)
    found = model.fit_predict(np.ldexp(X, exponent), y, np.ldexp(weights, -2 * exponent))
    assert_array_equal(found, expected)


def test_float32_rows_keep_their_type_and_their_labels(form):
    X = adversary.portable_rows(3000, 9).astype("f4")
    X, y = form(X * (X > 3)), np.where(np.arange(3000) < 30, np.arange(3000) % 3, -1)
    model = GuidedKMeans(4, random_state=0).fit(X, y, 1 / (1 + np.arange(3000) % 7))
    assert_array_equal(model.predict(X), model.labels_, strict=True)
    assert model.subcluster_centers_.dtype == np.float32


class Stranger:
    def fit(self, X, y):
        pass

    def predict(self, X):
        return np.full(len(X), 7)


@pytest.mark.parametrize(
    ("settings", "y", "weights", "message"),
    [
        ({}, None, None, "requires y"),
        ({}, [-1, None, np.nan, -1], None, "no labelled row"),
        ({"n_clusters": 2}, [0, 1, -1, -1], [0, 0, 1, 1], "no labelled row of positive weight"),
        ({}, [0, 1], None, "y has shape"),
        ({"n_clusters": 2}, [0, 1, 2, 2], None, "3 classes, but n_clusters=2"),
        ({"n_subclusters": 1}, [0, 1, 1, -1], None, "n_subclusters must be .* at least 2"),
        ({"classifier": "knn"}, [0, 1, 1, -1], None, "classifier must be"),
        ({"classifier": Stranger()}, [0, 1, 1, -1], None, "one of the classes"),
    ],
)
def test_bad_input(settings, y, weights, message):
    with pytest.raises(ValueError, match=message):
        GuidedKMeans(**settings).fit(np.eye(4), y, weights)


def test_too_many_subclusters_are_refused():
    with pytest.raises(MemoryError, match="sub-clusters needs"):
        GuidedKMeans(1, n_subclusters=10**6).fit(np.zeros((10**6, 1)), np.zeros(10**6, int))
