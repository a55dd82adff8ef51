"""KModes and KPrototypes against slow references, on hard cases, and in others' code."""

import itertools
import os
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kmcore import ConvergenceWarning, KModes, KPrototypes, NotFittedError
from kmcore._input import encode_table
from kmcore._lloyd._prototypes import Rows, Weights
from kmcore.categorical._prototypes._initialization import cao

INITS = ["cao", "huang", "random"]
UNSCALED = {KModes: {}, KPrototypes: {"standardize": False}}


def mixed(n_rows, missing=0.0):
    """Return rows of objects: text in columns 0, 2 and 4, and numbers between them."""
    rng = np.random.default_rng(0)
    X = np.empty((n_rows, 5), object)
    X[:, ::2] = rng.choice(list("abcd"), (n_rows, 3), p=[0.4, 0.3, 0.2, 0.1])
    X[:, 1::2] = rng.normal(size=(n_rows, 2)) * [1, 2]
    X[rng.random(X.shape) < missing] = None
    return X


def distances(X, centers, is_categorical, gamma):
    differ = X[:, None, is_categorical] != centers[:, is_categorical]
    gaps = X[:, None, ~is_categorical].astype(float) - centers[:, ~is_categorical].astype(float)
    return gamma * differ.sum(axis=2) + np.nansum(gaps**2, axis=2)


def slow_fit(X, centers, is_categorical, gamma, weights):
    centers, labels = centers.copy(), None
    while True:
        matrix = distances(X, centers, is_categorical, gamma)
        if np.array_equal(labels, labels := matrix.argmin(axis=1)):
            return labels, centers, weights @ matrix.min(axis=1)
        for cluster, j in np.ndindex(centers.shape):
            totals = Counter()
            for cell, weight in zip(
                X[labels == cluster, j], weights[labels == cluster], strict=True
            ):
                totals[cell] += weight
            if is_categorical[j]:
                centers[cluster, j] = min((-w, v is None, v) for v, w in totals.items())[2]
            else:
                del totals[None]
                centers[cluster, j] = np.average(list(totals), weights=list(totals.values()))


@pytest.mark.parametrize("missing", [0, 0.25])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("estimator", [KModes, KPrototypes])
def test_equals_the_textbook_loop(estimator, weighted, missing):
    columns = slice(None, None, 2 if estimator is KModes else 1)
    X, initial = mixed(300, missing)[:, columns], mixed(4)[:, columns]
    initial[:, 0] = list("abcd")
    weights = np.random.default_rng(1).random(300) * 50 if weighted else np.ones(300)
    model = estimator(4, init=initial, **UNSCALED[estimator]).fit(
        X, sample_weight=weights if weighted else None
    )
    kinds = model.is_categorical_
    labels, centers, cost = slow_fit(X, initial, kinds, getattr(model, "gamma_", 1.0), weights)

    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.predict(X), labels)
    assert_array_equal(model.cluster_centers_[:, kinds], centers[:, kinds])
    assert_allclose(*(each[:, ~kinds].astype(float) for each in (model.cluster_centers_, centers)))
    assert model.cost_ == pytest.approx(cost) == -model.score(X, sample_weight=weights)
    assert model.converged_
    assert model.epoch_costs_ == sorted(model.epoch_costs_, reverse=True)


@pytest.mark.parametrize(
    ("n_columns", "n_values"), [(600, 2), (255, 1), (3, 254), (3, 255), (3, 256), (3, 600)]
)
def test_counts_and_codes_beyond_a_byte(n_columns, n_values):
    rng = np.random.default_rng(0)
    cells = np.arange(2 * n_values + 50) % n_values
    X = np.column_stack([rng.permutation(cells) for _ in range(n_columns)]).astype(object)
    X[:3, 0], X[3:6] = None, n_values - 1
    model = KModes(3, init=X[[0, 3, 9]], max_iter=1)
    if n_values == 1:
        model.set_params(n_clusters=2, init=X[[0, 3]])
    model.fit(X)
    rows = np.vstack([X, np.full((1, n_columns), -7), np.full((1, n_columns), None)])
    matrix = distances(rows, model.cluster_centers_, model.is_categorical_, 1)
    assert_array_equal(model.predict(rows), matrix.argmin(axis=1))
    assert model.score(rows) == -matrix.min(axis=1).sum()


@pytest.mark.parametrize("k", [128, 129])
def test_labels_beyond_a_key(k):
    X = np.random.default_rng(0).integers(4, size=(400, 8))
    model = KModes(k, n_init=1).fit(X)
    matrix = distances(X, model.cluster_centers_, model.is_categorical_, 1)
    assert_array_equal(model.labels_, matrix.argmin(axis=1))
    assert len(set(model.labels_)) == k


def test_later_cao_restarts_find_the_only_rows_that_differ():
    X = np.zeros((1000, 2), int)
    X[[255, 256, 700, 999], 0] = 1, 2, 3, 4
    initializations = cao(Rows(encode_table(X), Weights(np.ones(1000), 0), 1, False, 1), 5, 0)
    for initial in itertools.islice(initializations, 10):
        assert sorted(initial.modes[:, 0]) == [0, 1, 2, 3, 4]


def test_the_first_cao_initialization_is_the_published_one():
    X = np.random.default_rng(0).integers(5, size=(200, 8))
    matches = (X[:, None] == X).sum(axis=2)
    density = matches.sum(axis=1)
    chosen = [density.argmax()]
    while len(chosen) < 6:
        chosen.append((density * (8 - matches[chosen]).min(axis=0)).argmax())
    model = KModes(6, n_init=1).fit(X)
    assert model.epoch_costs_[0] == (8 - matches[chosen]).min(axis=0).sum()
    assert_array_equal(model.labels_, KModes(6, init=X[chosen]).fit_predict(X))


@pytest.mark.parametrize("n_init", [1, 10])
def test_soybean(n_init):
    path = Path(os.environ.get("KMCORE_DATA", ""), "categorical", "soybean_small.csv.gz")
    if not path.exists():
        pytest.skip("KMCORE_DATA does not hold categorical/soybean_small.csv.gz")
    X = pd.read_csv(path).drop(columns="class")
    model = KModes(4, init="cao", n_init=n_init).fit(X)
    assert model.cost_ == (X.to_numpy() != model.cluster_centers_[model.labels_]).sum() <= 199


@pytest.mark.parametrize("init", INITS)
def test_more_restarts_are_no_worse(init):
    X = mixed(300)
    one, five = (
        np.array(
            [KPrototypes(9, init=init, n_init=n, random_state=s).fit(X).cost_ for s in range(6)]
        )
        for n in (1, 5)
    )
    assert (five <= one).all()
    assert (five < one).any()


def test_cao_needs_no_seed():
    X = mixed(300)
    assert KPrototypes(9).fit(X).cost_ == KPrototypes(9, random_state=0).fit(X).cost_


@pytest.mark.parametrize("init", ["cao", "huang"])
def test_weights_are_repeats(init):
    X, counts = mixed(200, 0.1), np.random.default_rng(0).integers(4, size=200)
    model = KPrototypes(5, init=init, n_init=1, random_state=0)
    labels, cost = model.fit_predict(X, sample_weight=counts), model.cost_
    model.fit(X.repeat(counts, axis=0))
    assert_array_equal(model.predict(X), labels)
    assert model.cost_ == pytest.approx(cost)


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1000])
def test_the_scale_of_weights_does_not_matter(scale):
    X = mixed(100)
    model, plain = KPrototypes(4).fit(X, sample_weight=scale), KPrototypes(4).fit(X)
    assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert model.cost_ == plain.cost_ * scale


@pytest.mark.parametrize("init", INITS)
def test_heavy_tails_leave_no_cluster_empty(init):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.lognormal(0, 3, 150), rng.integers(2, size=150)])
        model = KPrototypes(12, init=init, n_init=1, random_state=seed).fit(X, categorical=[1])
        assert len(set(model.labels_)) == 12


@pytest.mark.parametrize("max_iter", [1, 100])
@pytest.mark.parametrize("init", [*INITS, "equal"])
@pytest.mark.parametrize("estimator", [KModes, KPrototypes])
def test_as_many_clusters_as_distinct_rows(estimator, init, max_iter):
    X = [["a", 0.1]] * 60 + [["a", 0.7]] * 3 + [["b", 0.1], [None, 0.1], ["z", 9.0]]
    weights = [1] * 65 + [0]

    def fit(k):
        initial = X[:1] * k if init == "equal" else init
        model = estimator(k, init=initial, n_init=1, max_iter=max_iter, random_state=0)
        return model.fit(X, sample_weight=weights)

    model = fit(4)
    assert (len(set(model.labels_[:65])), model.cost_) == (4, 0)
    with pytest.warns(ConvergenceWarning, match=r"clusters \(4\) found") as caught:
        assert fit(6).converged_
    assert len(caught) == 1


def test_missing_numbers():
    X = [["a", 1, None], ["a", 3, None], ["b", None, None], ["b", None, None]]
    model = KPrototypes(2, gamma=10, init=[X[0], X[2]]).fit(X, categorical=0)
    assert_array_equal(model.cluster_centers_[:, 1:].astype(float), [[2, np.nan]] * 2)
    assert (model.cost_, model.labels_.tolist()) == (2, [0, 0, 1, 1])
    assert KPrototypes(2).fit(X, categorical=0).gamma_ == 0.5


def test_unseen_matches_nothing_not_even_missing():
    model = KModes(2, init=[["a", "x"], [None, "y"]]).fit([["a", "x"], [None, "y"]])
    assert model.predict([["new", "new"], [np.nan, "new"], [pd.NA, "new"]]).tolist() == [0, 1, 1]
    assert model.score([["new", "new"]]) == -2


def test_gamma():
    X = [[0, "a"], [0, "b"], [4, "a"], [4, "b"]]
    assert KPrototypes(2, standardize=False).fit(X).gamma_ == 1
    assert KPrototypes(2).fit([[0.1, "a"]] * 7 + [[0.1, "b"]]).gamma_ == 1
    assert KPrototypes(2, standardize=False).fit([[0, 0, "a"], [4, 20, "b"]]).gamma_ == 3
    for gamma, labels in ((0, [0, 0, 1, 1]), (100, [0, 1, 0, 1])):
        assert KPrototypes(2, gamma=gamma, init=[X[0], X[3]]).fit_predict(X).tolist() == labels


def test_containers_agree():
    X, names = mixed(100, 0.1), list("vwxyz")
    frame = pd.DataFrame(X, columns=names).infer_objects()
    expected = KPrototypes(4).fit(X)
    polars = pl.DataFrame(X.tolist(), names, orient="row")
    for table in (X.tolist(), np.asfortranarray(X), frame.astype({"v": "category"}), polars):
        model = pickle.loads(pickle.dumps(KPrototypes(4).fit(table)))
        assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
        assert_array_equal(model.predict(table), expected.labels_)
    assert_array_equal(X, mixed(100, 0.1))


def test_calls_written_for_the_kmodes_package():
    X = mixed(60)
    model = KPrototypes(n_clusters=3, init="Huang", n_init=2, n_jobs=-1, random_state=0)
    labels = model.fit_predict(X, categorical=[4, 0, 2])
    assert_array_equal(model.predict(X, categorical=[4, 0, 2]), labels)
    assert_array_equal(model.cluster_centroids_, model.cluster_centers_[:, [1, 3, 4, 0, 2]])

    model.set_params(init=np.hsplit(model.cluster_centroids_, [2])).fit(X, None, (4, 0, 2))
    assert (model.n_iter_, model.labels_.tolist()) == (1, labels.tolist())

    assert KModes(2, init="CAO").fit([[1, 2], [3, 4]]).cluster_centroids_.dtype.kind == "i"
    assert KModes(2).fit([["a"], ["b"]]).cluster_centroids_.dtype.kind == "U"
    assert KModes(1).fit([[2**60 + 1, 0.5]]).cluster_centroids_.tolist() == [[2**60 + 1, 0.5]]
    centroids = KPrototypes(1).fit([[7, 1], [7, 2]], categorical=[0]).cluster_centroids_
    assert (centroids.dtype, centroids.tolist()) == (np.float64, [[1.5, 7]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 4}, "n_samples=3 should be >= n_clusters=4"),
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_init": 0}, "n_init must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"standardize": 1}, "standardize must be"),
        ({"gamma": -1}, "gamma must be"),
        ({"gamma": 1e308}, "gamma must be at most"),
        ({"init": "k-means++"}, "init must be one of"),
        ({"init": None}, "init must be 'cao'"),
        ({"init": [["a", 1]]}, r"init has shape \(1, 2\)"),
        ({"init": [["a", 1], ["q", 2]]}, "Column 0 of init has a category at row 1"),
        ({"init": [["a", 1], ["b", np.inf]]}, "Column 1 of init has infinity"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        KPrototypes(**{"n_clusters": 2, **settings}).fit([["a", 1], ["b", 2], ["b", 3]])


def test_bad_queries():
    X = mixed(20)
    with pytest.raises(NotFittedError):
        KPrototypes().predict(X, categorical=[0])
    with pytest.raises(ValueError, match=r"the fit had \[0, 2, 4\]"):
        KPrototypes(2).fit(X).predict(X, categorical=[0, 2])


def test_verbose_shows_the_cost(capsys):
    KModes(2, verbose=1).fit([["a"], ["b"]])
    assert "cost=0" in capsys.readouterr().err


@pytest.mark.parametrize("kind", UNSCALED)
def test_search_ranks_the_centers_with_ties_in_order(kind, monkeypatch):
    monkeypatch.setattr("kmcore._distances._RANKED_AT_ONCE", 500)
    X = mixed(300, missing=0.1)[:, :: 2 if kind is KModes else 1]
    model = kind(9, n_init=1, random_state=0, **UNSCALED[kind]).fit(X)
    gamma = getattr(model, "gamma_", 1)
    expected = distances(X, model.cluster_centers_, model.is_categorical_, gamma)
    labels, found = model.search(X, 4)
    assert_array_equal(labels, expected.argsort(axis=1, kind="stable")[:, :4])
    assert_allclose(found, np.sort(expected)[:, :4])
    assert found[:, 0].sum() == pytest.approx(model.cost_)


def test_transform_gives_the_distances_that_the_cost_sums():
    X = pd.DataFrame({"plan": ["a", "a", "b", "b"], "age": [1, 3, 8, None]}, index=[*"wxyz"])
    model = KPrototypes(2, gamma=5, init=X[1:3]).set_output(transform="pandas")
    found = model.fit_transform(X)
    assert found.to_numpy().tolist() == [[1, 54], [1, 30], [41, 0], [5, 0]]
    assert (list(found.index), found.min(axis=1).sum()) == ([*"wxyz"], model.cost_)
    assert model.transform(X[:1].assign(plan="new")).to_numpy().tolist() == [[6, 54]]
