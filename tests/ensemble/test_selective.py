"""The selective ensemble, against a slow reference and with members of every kind."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import adversary
import kmcore
from kmcore import KMeans, SelectiveEnsemble


def scripted(*partitions):
    """Return an estimator whose copies answer in turn with these labels for rows 0, 1, ..."""
    turns = iter(partitions)

    class Scripted:
        def fit(self, X, sample_weight=None):
            self.answers = np.array(next(turns))

        def predict(self, X):
            return self.answers[X[:, 0].astype(int)]

    return Scripted()


def vote_on(k, *partitions, **arguments):
    model = SelectiveEnsemble(k, estimator=scripted(*partitions), n_members=len(partitions))
    return model.fit(np.arange(len(partitions[0]))[:, None], **arguments)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("is_guided", [False, True])
def test_it_equals_a_slow_reference_on_repeated_rows(is_weighted, is_guided):
    rng, k = np.random.default_rng(0), 5
    X = rng.random((600, 3))
    repeats = rng.integers(4, size=600) if is_weighted else np.ones(600, int)
    y = np.where(np.arange(600) < 90 * is_guided, (k * X[:, 0]).astype(int), -1)
    model = SelectiveEnsemble(k, estimator=KMeans(), n_members=12, random_state=0)
    model.fit(X, sample_weight=repeats if is_weighted else None, known_labels=y)
    assert_array_equal(model.predict(X), model.labels_, strict=True)

    rows = np.repeat(np.arange(600), repeats)
    X, y = X[rows], y[rows]
    parts = [member.predict(X) for member in model.members_]
    merit = np.array([sum(normalized_mutual_info_score(a, b) for b in parts) - 1 for a in parts])
    if is_guided:
        merit *= [normalized_mutual_info_score(y[y >= 0], part[y >= 0]) for part in parts]
    weights = np.where(merit >= merit.mean(), merit, 0)
    weights /= weights.sum()
    assert_allclose(model.member_weights_, weights, atol=1e-6)
    table, one_hot = np.zeros((len(X), k)), np.eye(k)
    for part, weight in zip(parts, weights, strict=True):
        overlaps = one_hot[part].T @ one_hot[parts[merit.argmax()]]
        table += weight * one_hot[linear_sum_assignment(-overlaps)[1][part]]
    labels, disputed = table.argmax(axis=1), table.max(axis=1) <= 0.5
    centers = [X[~disputed & (labels == each)].mean(axis=0) for each in range(k)]
    labels[disputed] = cdist(X[disputed], centers).argmin(axis=1)
    assert 0 < disputed.sum() < len(X) / 2
    assert_allclose(model.agreement_[rows], table.max(axis=1), atol=1e-6)
    assert_array_equal(model.disputed_[rows], disputed)
    assert adjusted_rand_score(labels, model.labels_[rows]) == 1
    assert_allclose(model.cluster_centers_[model.labels_[rows]], np.array(centers)[labels])


def test_an_even_split_is_disputed_and_goes_to_the_nearest_center():
    model = vote_on(2, [0, 0, 0, 0, 1, 1, 1, 0], [*"bbbbaaaa"])
    assert model.member_weights_.tolist() == [0.5, 0.5]
    assert model.agreement_.tolist() == [1] * 7 + [0.5]
    assert model.labels_.tolist() == [0, 0, 0, 0, 1, 1, 1, 1]
    assert model.cluster_centers_.tolist() == [[1.5], [5]]


def test_labels_select_a_minority_and_number_the_clusters():
    halves, odd = [0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1, 1, 1]
    members = halves, halves, halves, odd, odd
    assert vote_on(2, *members).labels_.tolist() == halves
    model = vote_on(2, *members, known_labels=["z", "z", "a", "a", None, None, "a", None])
    assert model.member_weights_.tolist() == [0, 0, 0, 0.5, 0.5]
    assert model.labels_.tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
    assert model.predict_classes([[1], [5]]).tolist() == ["z", "a"]
    assert vote_on(2, *members, known_labels=[1, *[-1] * 6, 1]).labels_.max() == 1


def test_members_with_noise_and_with_too_many_or_too_few_clusters():
    model = vote_on(2, [7, 7, 7, -1, 3, 9, 9, 9])
    assert model.labels_.tolist() == [0, 0, 0, 0, 1, 1, 1, 1]
    assert np.flatnonzero(model.disputed_).tolist() == [3, 4]
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(2\)"):
        assert vote_on(3, [-1, 4, 4, 6, 6]).labels_.tolist() == [0, 0, 0, 1, 1]
    with pytest.raises(ValueError, match="puts no row in a cluster"):
        vote_on(2, [-1, -1, -1])


def test_a_cluster_that_is_outvoted_everywhere_follows_the_best_member(blobs):
    X, lacking = blobs[0], 0
    for seed in range(5):  # The members disagree on which of the four groups to split.
        model = SelectiveEnsemble(6, estimator=KMeans(), random_state=seed).fit(X)
        assert np.bincount(model.labels_, minlength=6).all()
        assert_array_equal(model.predict(X), model.labels_)
        best = model.members_[model.member_weights_.argmax()].predict(X)
        lacking += any(
            np.array_equal(best == each, model.labels_ == each)
            and model.agreement_[best == each].max() < 0.9
            for each in range(6)
        )
    assert lacking


def test_default_members_start_from_the_labels():
    X = np.repeat([[0.0, 0], [0, 9], [10, 0], [10, 9]], 30, axis=0)
    upper = (X[:, 1] > 0).astype(int)
    model = SelectiveEnsemble(2, random_state=0)
    assert adjusted_rand_score(X[:, 0], model.fit_predict(X)) == 1
    assert_array_equal(
        model.fit_predict(X, known_labels=np.where(np.arange(120) % 3, -1, upper)), upper
    )


def test_alignment_is_one_to_one_beside_very_heavy_rows():
    model = vote_on(2, [0, 0, 1, 1], sample_weight=[1e30, 1, 1, 1], known_labels=[0, -1, 0, -1])
    assert model.labels_.tolist() == [0, 0, 1, 1]


def test_bootstrap_samples_cover_the_rows_of_positive_weight():
    class Recorder:
        def fit(self, X, sample_weight):
            self.rows, self.weights = X[:, 0], sample_weight

        def predict(self, X):
            return X[:, 0] > 500

    X = np.arange(1500)[:, None]
    model = SelectiveEnsemble(2, estimator=Recorder(), n_members=3, random_state=0)
    members = model.fit(X, sample_weight=X[:, 0] % 3).members_
    assert {row for each in members for row in each.rows} == {r for r in range(1500) if r % 3}
    for member in members:
        assert len(member.rows) == 1000
        assert len(set(member.rows)) == pytest.approx(1000 * (1 - np.exp(-2 / 3) * 2 / 3), abs=40)
        assert_array_equal(member.weights, member.rows % 3)


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        kmcore.KMedoids(),
        sklearn.cluster.KMeans(),
        make_pipeline(StandardScaler(with_mean=False), sklearn.cluster.KMeans(4)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_members_of_other_kinds_are_copied_and_seeded(estimator, form, blobs):
    X, before = form(blobs[0]), pickle.dumps(estimator)
    one, other = (SelectiveEnsemble(4, estimator=estimator, n_members=5) for _ in range(2))
    for model in one, other:
        model.set_params(random_state=2**63).fit(X)
    assert adjusted_rand_score(blobs[1], one.labels_) == 1
    assert_array_equal(one.labels_, other.labels_)
    assert_array_equal(pickle.loads(pickle.dumps(one)).predict(X), one.labels_)
    assert pickle.dumps(estimator) == before


def test_a_mixture_gets_the_number_of_clusters(blobs):
    model = SelectiveEnsemble(4, estimator=kmcore.GaussianMixture(), n_members=3, random_state=0)
    assert adjusted_rand_score(blobs[1], model.fit_predict(blobs[0])) == 1


def test_a_member_cannot_change_the_rows(blobs):
    class InPlace:
        def fit(self, X):
            X *= 2

        predict = fit

    X = blobs[0].copy()
    with pytest.raises(ValueError, match="read-only"):
        SelectiveEnsemble(2, estimator=InPlace()).fit(X)
    assert_array_equal(X, blobs[0])


def test_it_beats_single_random_restarts_on_wine():
    X, classes = load_wine(return_X_y=True)
    ours, simple = (
        np.mean([adjusted_rand_score(classes, make(s).fit_predict(scale(X))) for s in range(10)])
        for make in (
            lambda seed: SelectiveEnsemble(3, random_state=seed),
            lambda seed: KMeans(3, init="random", n_init=1, random_state=seed),
        )
    )
    assert ours > simple


def streaks():
    """Return three slanted groups that round clusters cut wrongly, and their numbers."""
    groups = np.arange(450) % 3
    X = np.random.default_rng(0).normal(size=(450, 2)) * [2, 0.3]
    return X + groups[:, None] * [4.0, 2.0], groups


@pytest.mark.parametrize("seed", range(3))
def test_small_clusters_beside_large_ones_are_found(seed):
    groups = np.repeat(np.arange(8), [700] * 3 + [30] * 5)
    centers = np.c_[[0, 12, 24, 100, 125, 150, 110, 140], [0, 0, 0, 0, 0, 0, 25, 25]]
    X = np.random.default_rng(seed).normal(size=(len(groups), 2)) + centers[groups]
    assert adjusted_rand_score(groups, SelectiveEnsemble(8, random_state=seed).fit_predict(X)) == 1
    by_segments = SelectiveEnsemble(8, estimator="segment-mean", random_state=seed)
    assert adjusted_rand_score(groups, by_segments.fit_predict(X)) < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_uneven_groups_in_many_columns_are_found(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(12), np.geomspace(20, 1000, 12).astype(int))
    X = rng.normal(size=(len(groups), 40)) + 8 * np.eye(12, 40)[groups]
    assert adjusted_rand_score(groups, SelectiveEnsemble(12, random_state=0).fit_predict(X)) == 1


def test_no_member_misses_a_round_group_of_another_spread():
    rng, groups = np.random.default_rng(0), np.arange(3600) % 36
    X = rng.normal(size=(3600, 2)) * rng.uniform(0.2, 1, (36, 1))[groups]
    X += 8 * np.c_[groups // 6, groups % 6]
    for member in SelectiveEnsemble(36, random_state=0).fit(X).members_:
        assert isinstance(member, kmcore.GaussianMixture)
        assert adjusted_rand_score(groups, member.predict(X)) > 0.99


def test_members_become_mixtures_only_where_clusters_are_not_round(form, blobs):
    X, groups = streaks()
    model = SelectiveEnsemble(3, random_state=0).fit(form(X))
    assert {type(each) for each in model.members_} == {kmcore.GaussianMixture}
    assert adjusted_rand_score(groups, model.labels_) > 0.97
    assert adjusted_rand_score(groups, KMeans(3, random_state=0).fit_predict(X)) < 0.8
    assert_array_equal(model.predict(form(X)), model.labels_)
    model = SelectiveEnsemble(4, random_state=0).fit(form(blobs[0]))
    assert sum(isinstance(each, KMeans) for each in model.members_) > 15


def test_mixture_members_ignore_units_and_threads():
    X, _ = streaks()

    def fit(rows, threads=1):
        return SelectiveEnsemble(3, n_members=6, random_state=0, n_threads=threads).fit(rows)

    expected = fit(X)
    assert_array_equal(fit(X, 3).agreement_, expected.agreement_)
    for rows in X * 1e-6, X * 1e6, X + 1e6, np.c_[X, np.full(450, 7.0)], X.round(5):
        assert_array_equal(fit(rows).labels_, expected.labels_)
    assert_array_equal(fit((X * 1e-25).astype("f4")).labels_, expected.labels_)


def test_degenerate_rows(form):
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(3\)") as caught:
        model = SelectiveEnsemble(5, random_state=0).fit(form([[0.1, 0], [1, 3], [0, 5]] * 7))
    assert len(caught) == 1
    assert np.isfinite(model.cluster_centers_).all()
    X = form(np.arange(12.0)[:, None] ** 2)
    assert sorted(SelectiveEnsemble(12, random_state=0).fit_predict(X)) == list(range(12))
    assert SelectiveEnsemble(1).fit(form([[3.0]])).agreement_.tolist() == [1]
    model = SelectiveEnsemble(2, random_state=0)
    model.fit(form([[0.0], [1], [10], [11], [500]]), sample_weight=[1, 1, 1, 1, 0])
    assert sorted(model.cluster_centers_.ravel()) == [0.5, 10.5]


def test_float32_rows_keep_their_type_and_their_labels(form):
    X = adversary.portable_rows(4000, 9).astype("f4")
    X, model = form(X * (X > 3)), SelectiveEnsemble(6, n_members=4, random_state=0)
    model.fit(X, sample_weight=1 / (1 + np.arange(4000) % 7))
    assert_array_equal(model.predict(X), model.labels_)
    assert model.cluster_centers_.dtype == np.float32


def test_no_table_of_rows_by_clusters_is_held():
    n_rows, k = 30_000, 300
    partition = np.arange(n_rows) % k
    vote_on(2, [0, 0, 1, 1], [0, 1, 1, 1])  # Imports what the count needs.
    tracemalloc.start()
    try:
        assert_array_equal(vote_on(k, partition, partition).labels_, partition)
        assert tracemalloc.get_traced_memory()[1] < n_rows * k
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"n_members": 0}, {}, "n_members must be"),
        ({"estimator": "kmeans"}, {}, "estimator must be"),
        ({"estimator": KMeans}, {}, "estimator must be None or an instance"),
        ({"estimator": sklearn.cluster.DBSCAN()}, {}, "fit and predict"),
        ({"estimator": sklearn.cluster.Birch()}, {"sample_weight": 2}, "takes no sample_weight"),
        ({}, {"known_labels": [0, 1]}, "known_labels has shape"),
        ({}, {"known_labels": [0, 1, 2, -1]}, "3 classes, but n_clusters=2"),
        ({}, {"known_labels": pd.Series([0, 1, 0, 1], [3, 2, 1, 0])}, "another index"),
    ],
)
def test_bad_input(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        SelectiveEnsemble(2, **settings).fit(pd.DataFrame(np.eye(4)), **arguments)


def test_too_many_members_are_refused():
    with pytest.raises(MemoryError, match="members needs"):
        SelectiveEnsemble(2, n_members=10**9).fit(np.eye(4))


def test_verbose_shows_a_bar(blobs, capsys):
    SelectiveEnsemble(4, verbose=True).fit(blobs[0])
    assert "20/20" in capsys.readouterr().err
