"""The searches, against textbook versions, brute force and proved optima."""

import csv
import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from kmcore import KMedoids
from kmcore._distances import Distances
from kmcore._input import as_data
from kmcore._sampling import Purpose, derive_key
from kmcore.medoids._clara import _sample
from kmcore.medoids._problem import Problem


def instance(seed, n):
    """Whole, asymmetric distances and whole weights: sums are exact, and ties abound."""
    rng = np.random.default_rng(seed)
    D = rng.integers(1, 30, (n, n)).astype(float)
    np.fill_diagonal(D, 0)
    return D, rng.integers(0, 4, n).astype(float)


def loss(D, weights, medoids):
    return weights @ D[:, list(medoids)].min(axis=1)


def swaps_for(D, weights, medoids, row):
    """Yield the loss and the medoids after each way of bringing `row` in."""
    for slot in range(len(medoids)):
        trial = [*medoids[:slot], row, *medoids[slot + 1 :]]
        yield loss(D, weights, trial), trial


def first_best(options):
    return min(options, key=lambda option: option[0])


def textbook_build(D, weights, k):
    medoids = []
    for _ in range(k):
        others = [row for row in np.flatnonzero(weights) if row not in medoids]
        medoids.append(min(others, key=lambda row: loss(D, weights, [*medoids, row])))
    return medoids


def textbook_pam(D, weights, medoids):
    while True:
        rows = np.flatnonzero(weights)
        cost, trial = first_best(o for row in rows for o in swaps_for(D, weights, medoids, row))
        if cost >= loss(D, weights, medoids):
            return medoids
        medoids = trial


def textbook_fasterpam(D, weights, medoids):
    before = None
    while before != medoids:
        before = medoids
        for row in np.flatnonzero(weights):
            cost, trial = first_best(swaps_for(D, weights, medoids, row))
            if cost < loss(D, weights, medoids):
                medoids = trial
    return medoids


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("stores", [False, True])
@pytest.mark.parametrize(("n", "k"), [(9, 1), (21, 2), (50, 7), (150, 12)])
@pytest.mark.parametrize("seed", range(3))
def test_every_step_is_the_textbook_s(seed, n, k, stores):
    D, weights = instance(seed, n)

    def fit(**params):
        model = KMedoids(k, metric="precomputed", store_distances=stores, **params)
        model.fit(D, sample_weight=weights)
        assert model.inertia_ == loss(D, weights, model.medoid_indices_)
        assert_array_equal(model.labels_, D[:, model.medoid_indices_].argmin(axis=1))
        return model.medoid_indices_.tolist()

    built, first = textbook_build(D, weights, k), np.flatnonzero(weights)[:k].tolist()
    assert fit(init="build", max_iter=0) == built
    assert fit(method="pam") == textbook_pam(D, weights, built)
    assert fit(method="pam", init=first) == textbook_pam(D, weights, first)
    assert fit(init=first) == textbook_fasterpam(D, weights, first)


def test_refinement_reaches_the_optimum_of_brute_force():
    plain_misses = 0
    for seed in range(15):
        D, weights = instance(seed, 20)
        choices = itertools.combinations(np.flatnonzero(weights), 4)
        best = min(loss(D, weights, each) for each in choices)
        plain, refined = (
            KMedoids(4, metric="precomputed", refine=refine, random_state=seed)
            .fit(D, sample_weight=weights)
            .inertia_
            for refine in (False, True)
        )
        assert refined == best
        plain_misses += plain > best
    assert plain_misses


@pytest.mark.parametrize("method", ["fasterpam", "pam", "clara"])
@pytest.mark.parametrize("max_iter", [1, 300])
def test_more_effort_is_never_worse(method, max_iter):
    X, gained = np.random.default_rng(0).random((200, 2)), False
    for seed in range(3):
        models = [
            KMedoids(9, method=method, max_iter=max_iter, refine=refine, random_state=seed).fit(X)
            for refine in (False, True, 3)
        ]
        losses = [model.inertia_ for model in models]
        assert losses == sorted(losses, reverse=True)
        gained |= losses[-1] < losses[0]
        assert_array_equal(models[-1].labels_, models[-1].predict(X))
    assert gained


@pytest.mark.parametrize(
    "part",
    [
        pytest.param(slice(3), id="first"),
        pytest.param(slice(3, None), marks=pytest.mark.exhaustive, id="rest"),
    ],
)
def test_proved_optima(part):
    listing = Path(os.environ.get("KMCORE_DATA", ""), "pmed", "optima.csv")
    if not listing.exists():
        pytest.skip("KMCORE_DATA does not hold pmed/")
    for row in list(csv.DictReader(listing.read_text().splitlines()))[part]:
        D = np.loadtxt(listing.with_name(f"{row['instance']}.csv.gz"), delimiter=",", skiprows=1)
        model = KMedoids(int(row["k"]), metric="precomputed", refine=True, random_state=0).fit(D)
        assert 1 <= model.inertia_ / float(row["objective"]) <= 1.001, row["instance"]


def test_max_iter_counts_passes():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = KMedoids(6, method="pam", init=range(6), max_iter=2).fit(X)
    assert (model.n_iter_, model.converged_) == (2, False)
    assert np.count_nonzero(model.medoid_indices_ != np.arange(6)) == 2
    converged = model.set_params(max_iter=300).fit(X).medoid_indices_
    again = KMedoids(6, init=converged).fit(X)
    assert (again.n_iter_, again.converged_) == (1, True)
    assert_array_equal(again.medoid_indices_, converged)


def test_the_sampled_initialization_is_near_a_local_optimum():
    X = np.random.default_rng(0).normal(size=(1500, 8))
    initial, drawn = (
        KMedoids(8, init=init, max_iter=0, random_state=0).fit(X).inertia_
        for init in ("sampled", "k-medoids++")
    )
    end = KMedoids(8, random_state=0).fit(X).inertia_
    assert end <= initial < end + (drawn - end) / 5


def test_clara_is_near_the_full_search_and_scores_on_all_rows():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    full, sampled = (KMedoids(5, method=m, random_state=0).fit(X) for m in ("fasterpam", "clara"))
    assert sampled.inertia_ == pytest.approx(cdist(X, sampled.cluster_centers_).min(axis=1).sum())
    assert sampled.inertia_ < 1.05 * full.inertia_
    whole = KMedoids(5, method="clara", max_samples=3000, random_state=0).fit(X)
    expected = KMedoids(5, init="k-medoids++", random_state=0).fit(X)
    assert_array_equal(whole.medoid_indices_, expected.medoid_indices_)
    resumed = KMedoids(5, method="clara", init=full.medoid_indices_, random_state=0).fit(X)
    assert resumed.inertia_ <= full.inertia_


def test_clara_does_not_miss_a_heavy_row():
    X, weights = np.random.default_rng(0).normal(size=(5000, 2)), np.ones(5000)
    X[1234], weights[1234] = 50, 1e4
    model = KMedoids(2, method="clara", n_draws=1, random_state=0).fit(X, sample_weight=weights)
    assert 1234 in model.medoid_indices_


@pytest.mark.parametrize("favor", [1, np.array([1, 3, 1, 1, 2, 1, 4, 1, 1, 1])])
def test_clara_s_samples_are_unbiased(favor):
    weights = np.array([0, 1, 1, 2, 2, 3, 5, 8, 20, 64]) / 64
    problem = Problem(Distances(as_data(np.eye(10), 1), "euclidean", 1), weights, 1)
    totals = np.zeros(10)
    for draw in range(4000):
        rng_key = derive_key(0, Purpose.MEDOID_SAMPLES, draw)
        rows, stand_ins = _sample(problem, 6, np.array([2]), weights * favor, rng_key)
        assert len(rows) == 6
        totals[rows] += stand_ins
    assert totals / 4000 == pytest.approx(weights, rel=0.1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_stored_distances_give_the_sampled_initialization_of_computed_ones(metric):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(901, 130)), rng.integers(0, 9, 901)
    X[:5] = 0
    stored, computed = (
        KMedoids(5, metric=metric, max_iter=0, store_distances=stores, random_state=0)
        .fit(X, sample_weight=weights)
        .medoid_indices_
        for stores in (True, False)
    )
    assert_array_equal(stored, computed)
