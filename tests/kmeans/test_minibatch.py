"""MiniBatchKMeans: its draws, its steps and partial_fit."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

import adversary
import reference
from kmcore import KMeans, MiniBatchKMeans
from kmcore.kmeans._minibatch import _batches
from kmcore.seeding._rows import source_to_cluster


def mixture(n, d=4):
    return adversary.make("blobs", 0, n, d, float)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("groups", [[0], [-1e5, 1e5], range(-200_000, 200_000, 10_000)], ids=len)
def test_a_small_far_group_gets_a_cluster_even_amid_others(groups, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20_010, 2))
    X[:, 0] += [*rng.choice(groups, 20_000), *[1000] * 10]
    model = MiniBatchKMeans(len(groups) + 1, init_size=300, random_state=seed).fit(X)
    assert_array_equal(np.flatnonzero(model.labels_ == model.labels_[-1]), range(20_000, 20_010))


def test_a_long_fit_keeps_the_center_of_a_small_far_group():
    X = np.random.default_rng(0).normal(size=(20_010, 1))
    X[:10] += 1000
    model = MiniBatchKMeans(2, init=[[0], [990]], batch_size=64, max_iter=1, random_state=0)
    model.set_params(max_no_improvement=None).fit(X)
    assert model.cluster_centers_[1, 0] == pytest.approx(X[:10].mean(), abs=0.1)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("init", ["k-means++", "random", "segment-mean"])
@pytest.mark.parametrize("copies", [1, 300])
def test_no_cluster_is_empty(form, init, copies, seed):
    X = form(mixture(20).repeat([copies] + [1] * 19, axis=0))
    model = MiniBatchKMeans(15, init=init, batch_size=10, max_iter=1, random_state=seed)
    assert len(set(copy.copy(model).partial_fit(X).labels_)) == 15
    assert len(set(model.set_params(compute_labels=False).fit(X).predict(X))) == 15


@pytest.mark.parametrize("favored", [False, True])
@pytest.mark.parametrize("weights", [None, np.arange(40) % 5])
def test_batches_give_each_row_its_weight_in_expectation(weights, favored):
    X = np.arange(40.0)[:, None]
    source, _ = source_to_cluster(X, 2, weights, "euclidean", 1)
    sampler, totals = _batches.BatchSampler(source), np.zeros(40)
    if favored:
        sampler.favor(np.array([[3.0], [4.0]]))
    for batch in sampler.batches(0, 30, 3000):
        np.add.at(totals, batch.source.data.values[:, 0].astype(int), batch.weights)
    assert_allclose(totals / 3000, 1 if weights is None else source.weights, rtol=0.2)
    assert totals.sum() / 3000 == pytest.approx(sampler.whole.total, rel=0.01)


def test_weights_act_like_repeats_in_expectation(form):
    X = np.linspace(0, 1, 500)[:, None] + 10 * (np.arange(500)[:, None] % 2)
    counts = np.arange(500) // 50

    def mean_centers(rows, weights):
        models = (MiniBatchKMeans(2, init=X[:2], batch_size=64, random_state=s) for s in range(10))
        return np.mean([m.fit(form(rows), None, weights).cluster_centers_ for m in models], axis=0)

    exact = reference.lloyd(X, X[:2], 9, counts)[0]
    assert_allclose(mean_centers(X, counts), exact, atol=0.005)
    assert_allclose(mean_centers(X.repeat(counts, axis=0), None), exact, atol=0.005)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_batch_of_all_rows_takes_lloyd_s_steps(form, metric):
    X, counts = mixture(200), np.arange(200) % 4 + 1
    params = {"init": X[:6], "max_iter": 3, "metric": metric}
    expected = KMeans(6, **params).fit(form(X), sample_weight=counts).cluster_centers_
    for rows, weights in (X, counts), (X.repeat(counts, axis=0), None):
        model = MiniBatchKMeans(6, **params).fit(form(rows), sample_weight=weights)
        assert_allclose(model.cluster_centers_, expected, atol=1e-12)


def test_it_ends_near_a_local_optimum():
    X = mixture(30_000, 8)
    model = MiniBatchKMeans(30, random_state=0).fit(X)
    assert model.inertia_ < 1.02 * KMeans(30, init=model.cluster_centers_).fit(X).inertia_


def test_the_stopping_rules():
    def fit(**params):
        model = MiniBatchKMeans(5, batch_size=64, max_iter=20, random_state=0, **params)
        return model.fit(mixture(1000)).n_steps_, model.n_iter_, model.converged_

    assert fit(max_no_improvement=None) == (312, 20, False)
    assert fit(max_no_improvement=2) < fit(max_no_improvement=20) < (312,)
    loose, tight = (fit(max_no_improvement=None, tol=tol) for tol in (0.1, 0.003))
    assert loose < tight < (312,)
    assert tight[1:] == (np.ceil(tight[0] * 64 / 1000), True)


def test_the_best_of_the_restarts_is_run(blobs):
    X, groups = blobs
    initializations, shapes = (
        [X[:4] * 0.01, X[np.unique(groups, return_index=True)[1]], X[:4] + 99],
        [],
    )

    def init(rows, n_clusters, random_state):
        shapes.append(rows.shape)
        return initializations[len(shapes) - 1]

    assert_array_equal(MiniBatchKMeans(4, init=init, init_size=50).fit_predict(X), groups)
    assert shapes == [(50, 3)] * 3


def test_too_small_an_init_size_is_raised(blobs):
    with pytest.warns(RuntimeWarning, match="init_size=3 should be larger") as caught:
        MiniBatchKMeans(4, init_size=3, random_state=0).fit(blobs[0])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("weighted", [False, True])
def test_partial_fit_gives_scikit_learn_s_centers(form, weighted):
    X, rng = mixture(900), np.random.default_rng(0)
    X[abs(X) < 1] = 0
    params = {"init": X[:7], "reassignment_ratio": 0}
    ours, theirs = MiniBatchKMeans(7, **params), sklearn.cluster.MiniBatchKMeans(7, **params)
    for chunk, scale in zip(np.split(X, [100, 101, 400]), [1, 1000, 0.01, 7], strict=True):
        weights = scale * rng.random(len(chunk)) if weighted and scale != 7 else None
        for model in ours, theirs:
            model.partial_fit(form(chunk), sample_weight=weights)
        assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
        assert_array_equal(ours.labels_, theirs.labels_)
        assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.n_steps_ == 4


def test_cosine_partial_fit_keeps_the_direction_of_the_sum(form):
    X, model = mixture(90) + 1, MiniBatchKMeans(1, metric="cosine", random_state=0)
    for chunk in X[:5], X[5:60], np.zeros((3, 4)), X[60:]:
        model.partial_fit(form(chunk))
    total = (X / np.linalg.norm(X, axis=1, keepdims=True)).sum(axis=0)
    assert_allclose(model.cluster_centers_[0], total / np.linalg.norm(total))


def test_after_a_fit_each_row_counts_once():
    model = MiniBatchKMeans(1, batch_size=8, random_state=0).fit(np.zeros((99, 1)), None, 3)
    assert model.partial_fit([[100]], None, 3).cluster_centers_.item() == pytest.approx(1)
    assert model.fit([[5]]).cluster_centers_.item() == 5


@pytest.mark.parametrize(("heavy", "light"), [(1e308, 1e-308), (1e30, 1)])
def test_chunks_of_very_unequal_weight(heavy, light):
    model = MiniBatchKMeans(1, random_state=0).partial_fit([[5], [7]], None, light)
    model.partial_fit([[1], [1]], None, heavy).partial_fit([[9]], None, light)
    assert model.cluster_centers_.item() == pytest.approx(1)


@pytest.mark.parametrize(("ratio", "moves"), [(0, False), (0.01, True)])
def test_a_center_without_rows_is_reassigned(ratio, moves):
    model = MiniBatchKMeans(3, reassignment_ratio=ratio, random_state=0)
    model.partial_fit([[0], [1], [1.001]])
    for chunk in np.random.default_rng(0).normal(size=(10, 100, 1)) - 50:
        model.partial_fit(chunk)
    assert (model.cluster_centers_.max() < 1) == moves


def test_a_reassigned_center_gathers_rows_in_many_columns():
    X = np.random.default_rng(0).normal(size=(6000, 200))
    model = MiniBatchKMeans(4, init=[*X[:3] / 99, X[3] * 99], batch_size=256, random_state=0)
    assert np.bincount(model.fit_predict(X)).min() > 100


EMPTY = [[], np.empty((0, 4)), scipy.sparse.csr_array((0, 4)), pd.DataFrame(), pl.DataFrame()]


@pytest.mark.parametrize("chunk", EMPTY, ids=lambda chunk: type(chunk).__name__)
def test_an_empty_chunk_changes_nothing(chunk):
    model = MiniBatchKMeans(3, random_state=0)
    for _ in range(2):
        before = copy.deepcopy(vars(model))
        np.testing.assert_equal(vars(model.partial_fit(chunk, sample_weight=[])), before)
        model.partial_fit(mixture(50))


def test_a_failed_call_loses_nothing(monkeypatch):
    X = mixture(100).astype(np.float32)
    model = MiniBatchKMeans(3, random_state=0)
    with pytest.raises(ValueError, match="n_samples=2"):
        model.partial_fit(X[:2])
    before = copy.deepcopy(vars(model.partial_fit(X)))
    for chunk, weights, message in [
        (X * np.nan, None, "NaN"),
        (X[:, :2], None, "2 features"),
        (X, -1, "negative"),
        (np.full((1, 4), 1e60), None, "range of float32"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(chunk, sample_weight=weights)
    with pytest.raises(ValueError, match="the 3 clusters so far"):
        model.set_params(n_clusters=4).partial_fit(X)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(_batches.BatchSampler, "label", interrupt)
    for method in model.set_params(n_clusters=3).partial_fit, model.fit:
        with pytest.raises(KeyboardInterrupt):
            method(X + 1)
    np.testing.assert_equal(vars(model), before)


def test_partial_fit_goes_on_after_a_pickle():
    first, second = np.split(mixture(400), 2)
    model = MiniBatchKMeans(15, reassignment_ratio=0.9).partial_fit(first)
    twin = pickle.loads(pickle.dumps(model))
    np.testing.assert_equal(vars(twin.partial_fit(second)), vars(model.partial_fit(second)))


def test_the_first_chunk_sets_the_type_and_the_names():
    frame = pd.DataFrame(mixture(50), columns=[*"abcd"], dtype=np.float32)
    model = MiniBatchKMeans(3, random_state=0).partial_fit(frame)
    model.set_params(compute_labels=False).partial_fit(scipy.sparse.csr_array(mixture(9)))
    assert (model.cluster_centers_.dtype, model.feature_names_in_.tolist()) == ("f4", [*"abcd"])
    assert not hasattr(model, "labels_")


def test_weights_can_be_routed_to_partial_fit():
    with sklearn.config_context(enable_metadata_routing=True):
        model = MiniBatchKMeans().set_partial_fit_request(sample_weight=True)
        assert model.get_metadata_routing().partial_fit.requests == {"sample_weight": True}


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array])
def test_sorted_chunks_find_every_group(metric, form):
    rng, truth = np.random.default_rng(0), np.arange(6).repeat(200)
    X = 20 * np.eye(6)[truth] + rng.normal(size=(1200, 6))
    model = MiniBatchKMeans(6, metric=metric, random_state=0)
    for chunk in np.array_split(X, 8):
        model.partial_fit(form(chunk), sample_weight=rng.uniform(1, 2, len(chunk)))
    labels = model.predict(X)
    assert len(set(labels)) == len(set(zip(truth, labels, strict=True))) == 6


def test_tol_stops_about_where_that_of_scikit_learn_does():
    from sklearn import cluster

    X = np.random.default_rng(0).normal(size=(3000, 2)) + 9 * (np.arange(3000) % 3)[:, None]
    params = {"init": X[:3], "n_init": 1, "batch_size": 50, "tol": 1e-6, "max_no_improvement": None}
    ours, theirs = (
        np.mean([kind(3, random_state=seed, **params).fit(X).n_steps_ for seed in range(6)])
        for kind in (MiniBatchKMeans, cluster.MiniBatchKMeans)
    )
    assert ours == pytest.approx(theirs, rel=0.4)
