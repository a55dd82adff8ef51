"""k-means||."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import containers
import kmcore
from kmcore.seeding import kmeans_parallel, kmeans_plusplus


def cost(X, centers):
    return ((X[:, None] - centers) ** 2).sum(axis=2).min(axis=1).sum()


def test_it_starts_no_worse_than_plus_plus(form):
    X = containers.blobs(2000, 5, 30, np.float64)
    ours = [cost(X, kmeans_parallel(form(X), 30, random_state=seed)) for seed in range(5)]
    theirs = [cost(X, kmeans_plusplus(X, 30, random_state=seed)[0]) for seed in range(5)]
    assert len(set(ours)) == 5
    assert np.mean(ours) < np.mean(theirs)


@pytest.mark.parametrize("seed", range(5))
def test_small_far_groups_are_found_and_weightless_ones_are_not(seed):
    X = np.random.default_rng(seed).normal(size=(5000, 1))
    X[:4, 0] = 1e3, 1e6, -1e9, 1e12
    weights = np.where(X[:, 0] == 1e12, 0, 0.3)
    centers = kmeans_parallel(X, 4, sample_weight=weights, random_state=seed)
    assert np.sort(centers[:, 0]) == pytest.approx([-1e9, 0, 1e3, 1e6], abs=0.5)


def test_copies_that_fill_the_rounds_do_not_hide_other_rows():
    X = np.repeat(20.0 ** np.arange(12), 200)[:, None]
    assert_array_equal(np.sort(kmeans_parallel(X, 12, random_state=0), axis=0), X[::200])
    assert set(kmeans_parallel(X[:400], 5, random_state=0)[:, 0]) == {1, 20}


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_as_init(metric):
    X, settings = containers.blobs(), {"metric": metric, "random_state": 4}
    initial = kmeans_parallel(X, 9, **settings)
    assert initial.dtype == np.float32
    by_name, by_array = (
        kmcore.KMeans(9, init=init, max_iter=1, **settings).fit(X)
        for init in ("k-means||", initial)
    )
    assert_array_equal(by_name.cluster_centers_, by_array.cluster_centers_)


def test_it_continues_from_labelled_rows(blobs):
    X, groups = blobs
    y = np.where(groups < 2, groups, -1)
    labels = kmcore.SeededKMeans(4, init="k-means||", random_state=0).fit_predict(X, y)
    assert_array_equal(labels[y >= 0], y[y >= 0])
    assert len(set(zip(labels, groups, strict=True))) == 4
