"""`SemiSupervisedClustering` as users call it. tests/conformance has the common checks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading

import kmcore
from adversary import forced
from kmcore import SemiSupervisedClustering
from kmcore.constraints import pairs_from_labels
from kmcore.metrics import matched_accuracy
from kmcore.semi_supervised import _members, _training


def fit(X, y=None, k=None, n_threads=None, **pairs):
    return SemiSupervisedClustering(k, random_state=0, n_threads=n_threads).fit(X, y, **pairs)


def first(count, classes):
    return np.where(np.arange(len(classes)) < count, classes, -1)


def blobs(n=300, k=3, d=4):
    classes = np.arange(n) % k
    return 8 * np.eye(k, d)[classes] + np.random.default_rng(0).normal(size=(n, d)), classes


def documents(n=240, k=3):
    """Counts of 30 words each, of which a third come from the topic's own 40."""
    rng, classes = np.random.default_rng(0), np.arange(n) % k
    words = rng.integers(600, size=(n, 30))
    words[:, :10] = words[:, :10] % 40 + 40 * classes[:, None]
    return csr_array((np.ones(words.size), (np.arange(n).repeat(30), words.ravel()))), classes


def some_pairs(classes, count):
    together, apart = pairs_from_labels(classes, count, random_state=0)
    return {"must_link": together, "cannot_link": apart}


def test_on_digits_it_beats_the_peers_on_average():
    X, classes = (each[:800] for each in load_digits(return_X_y=True))
    accuracies = []
    for seed in range(4):
        is_given = np.random.default_rng(seed).permutation(800) < 50
        y = np.where(is_given, classes, -1)
        found = (
            fit(X, y).labels_,
            LogisticRegression(max_iter=500).fit(X[is_given], y[is_given]).predict(X),
            LabelSpreading("knn", n_neighbors=10).fit(X, y).transduction_,
        )
        accuracies.append([np.mean((labels == classes)[~is_given]) for labels in found])
    assert np.mean(accuracies, axis=0).argmax() == 0


def test_rings_from_labels_and_from_pairs():
    X, classes = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    assert np.mean(fit(X, first(16, classes)).labels_ == classes) > 0.98
    assert matched_accuracy(classes, fit(X, k=2, **some_pairs(classes, 400)).labels_) > 0.98


def test_separated_groups_need_no_graph_and_give_the_same_bits_anywhere(monkeypatch):
    X, classes = blobs(5000)
    monkeypatch.delattr(_members, "Graph")
    for given in {"y": first(60, classes)}, {"k": 3, **some_pairs(classes, 100)}:
        model = fit(X, n_threads=1, **given)
        assert matched_accuracy(classes, model.labels_) == 1
        with forced("baseline"):
            assert_array_equal(
                fit(X, n_threads=3, **given).predict_proba(X), model.predict_proba(X)
            )


@pytest.mark.parametrize("n_others", [0, 2400])
def test_labels_that_a_line_separates_do_not_hide_winding_clusters(n_others, monkeypatch):
    moons, sides = make_moons(400, noise=0.04, random_state=0)
    round_groups, groups = blobs(n_others, d=3)
    X = np.vstack((np.c_[8 * moons, np.zeros(400)], round_groups + 30))
    classes = np.append(sides, groups + 2)
    is_given = np.append(np.abs(moons[:, 1] - 0.25) > 0.65, np.arange(n_others) < 60)
    y = np.where(is_given, classes, -1)
    by_default = np.mean(fit(X, y).labels_ == classes)
    monkeypatch.setattr(_members, "has_clear_borders", lambda *_: True)
    assert by_default > np.mean(fit(X, y).labels_ == classes)


def test_pairs_choose_between_two_groupings():
    rng = np.random.default_rng(0)
    sides = rng.integers(2, size=(300, 2))
    X = np.c_[8 * sides, np.zeros((300, 3))] + rng.normal(size=(300, 5))
    for classes in sides.T:
        assert matched_accuracy(classes, fit(X, k=2, **some_pairs(classes, 40)).labels_) > 0.99


def test_a_cluster_without_labels_is_found():
    X, classes = blobs()
    y = np.where(first(30, classes) == 0, "a", np.where(first(30, classes) == 1, "b", None))
    model = fit(X, y, 3)
    assert_array_equal(model.labels_, classes)
    assert model.predict_classes(X[:3]).tolist() == ["a", "b", None]


def test_wrong_labels_are_overruled_and_listed():
    X, classes = blobs()
    y = first(60, classes)
    assert fit(X, y).suspect_rows_.size == 0
    y[[4, 20, 33]] = (y[[4, 20, 33]] + 1) % 3
    model = fit(X, y)
    assert sorted(model.suspect_rows_) == [4, 20, 33]
    assert_array_equal(model.labels_, classes)


def test_wrong_pairs_are_listed_by_the_index():
    X, classes = blobs()
    pairs = some_pairs(classes, 200)
    together = np.vstack((pairs["must_link"], [(0, 1)])) + 1000
    apart = np.vstack((pairs["cannot_link"], [(5, 2), (7, 7)])) + 1000
    frame = pd.DataFrame(X, index=1000 + np.arange(300))
    model = fit(frame, k=3, must_link=together, cannot_link=apart, pairs_by="index")
    assert sorted(model.suspect_pairs_.tolist()) == [[1000, 1001], [1002, 1005], [1007, 1007]]
    assert matched_accuracy(classes, model.labels_) == 1


def test_predictions_agree_and_do_not_depend_on_the_other_rows():
    X, classes = blobs()
    X += np.random.default_rng(1).normal(0, 3, X.shape)
    model = fit(X, first(30, classes))
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))
    assert_array_equal(model.labels_[30:], model.predict(X[30:]))
    assert_array_equal(model.predict_proba(X[77:78]), probabilities[77:78])
    confidence, accuracy = probabilities.max(axis=1).mean(), np.mean(model.labels_ == classes)
    assert confidence == pytest.approx(accuracy, abs=0.1)
    assert np.isfinite(model.predict_proba(1e100 * X[:5])).all()


def test_text_is_read_by_direction():
    X, classes = documents()
    model = fit(X, first(9, classes))
    assert np.mean(model.labels_ == classes) > 0.97
    assert_allclose(model.predict_proba(5 * X.toarray()), model.predict_proba(X), atol=1e-9)
    assert_allclose(model.predict_proba(csr_array((1, X.shape[1]))).sum(), 1)


def test_narrow_sparse_rows_give_the_dense_result():
    X, classes = blobs()
    X[X < 1] = 0
    dense, sparse = (fit(rows, first(30, classes)) for rows in (X, csr_array(X)))
    assert_array_equal(dense.predict_proba(X), sparse.predict_proba(csr_array(X)))


@pytest.mark.parametrize("make", [documents, lambda: blobs(d=140)], ids=["text", "wide"])
def test_labels_and_pairs_give_the_same_bits_anywhere_and_after_pickling(make):
    X, classes = make()
    given = {"y": first(2, classes), "k": 3, **some_pairs(classes, 100)}
    model = fit(X, n_threads=1, **given)
    assert np.mean(model.labels_ == classes) > 0.95
    with forced("baseline"):
        threaded = fit(X, n_threads=3, **given)
    for other in threaded, pickle.loads(pickle.dumps(model)):
        assert_array_equal(other.labels_, model.labels_)
        assert_array_equal(other.suspect_pairs_, model.suspect_pairs_)
        assert_array_equal(other.predict_proba(X), model.predict_proba(X))


def test_supervision_outside_the_sample_is_judged_too(monkeypatch):
    for name in "_MOST_LABELS", "_MOST_PAIRS", "_MOST_OTHERS":
        monkeypatch.setattr(_training, name, 50)
    X, classes = blobs(3000)
    y, wrong = first(1000, classes), np.arange(0, 1000, 100)
    y[wrong] = (y[wrong] + 1) % 3
    model = fit(X, y, **some_pairs(classes, 1000))
    assert_array_equal(np.sort(model.suspect_rows_), wrong)
    assert_array_equal(model.labels_, classes)


@pytest.mark.parametrize(
    "given",
    [{}, {"y": first(1, np.zeros(300, int))}, {"must_link": [(0, 3)]}, {"cannot_link": [(0, 1)]}],
    ids=["nothing", "label", "must-link", "cannot-link"],
)
def test_the_least_supervision(given):
    X, classes = blobs()
    assert matched_accuracy(classes, fit(X, k=3, **given).labels_) == 1


def test_every_row_is_labelled_and_alone_in_its_class():
    assert fit([[0], [1], [5]], [2, 0, 1]).labels_.tolist() == [2, 0, 1]


def test_equal_rows_warn():
    with pytest.warns(kmcore.ConvergenceWarning, match=r"support no more.*label more\.$"):
        model = fit(np.ones((20, 2)), k=3)
    assert np.isfinite(model.predict_proba([[1, 1], [2, 3]])).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"must_link": [(0, 1)]}, "set n_clusters"),
        ({"y": [0, 1]}, "y"),
        ({"y": [0, 1, 2, -1], "k": 2}, "3 classes"),
        ({"k": 5}, "n_clusters"),
        ({"k": 2, "must_link": [(0, 4)]}, "must_link"),
        ({"k": 2, "cannot_link": [(0, 1, 2)]}, "cannot_link"),
        ({"y": [0, 1, -1, -1], "known_labels": [0, 1, -1, -1]}, "known_labels"),
    ],
)
def test_bad_supervision(given, message):
    with pytest.raises(ValueError, match=message):
        fit(np.eye(4), **given)


@pytest.mark.parametrize("n_columns", [100, 400])
@pytest.mark.parametrize("has_id", [False, True])
def test_few_telling_columns_among_many_of_one_unit_are_found(n_columns, has_id):
    classes = np.arange(300) % 3
    X = np.random.default_rng(0).normal(size=(300, n_columns))
    X[:, :3] += 6 * np.eye(3)[classes]
    if has_id:
        X[:, -1] = 1000 * np.arange(300)
    assert (fit(X, first(12, classes)).labels_ == classes).mean() > 0.95


def test_a_small_far_part_of_a_class_keeps_its_labels():
    rng, classes = np.random.default_rng(0), np.append(np.arange(3000) % 2, np.zeros(12, int))
    X = rng.normal(size=(3012, 2)) + np.outer(classes, (20, 0))
    X[3000:] = (30, 0) + 0.3 * rng.normal(size=(12, 2))
    model = SemiSupervisedClustering(random_state=0).fit(X, classes)
    assert (model.labels_ == classes).all()
    assert model.predict([(30, 0)]).tolist() == [0]
