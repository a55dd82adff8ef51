"""The search past the first local optimum."""

import hashlib
import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import adversary
import reference
from kmcore import KMeans, SeededKMeans
from kmcore._lloyd._hartigan import move_rows
from kmcore._native import engine
from kmcore.seeding._rows import source_to_cluster


def cost(X, labels, weights, metric):
    """Return the objective of a partition with its best centers."""
    total = 0
    for cluster in np.unique(labels):
        rows, row_weight = X[labels == cluster], weights[labels == cluster]
        if metric == "cosine":
            units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
            total += row_weight.sum() - np.linalg.norm(row_weight @ units)
        else:
            total += row_weight @ ((rows - np.average(rows, 0, row_weight)) ** 2).sum(axis=1)
    return total


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("seed", range(6))
def test_the_optimum_of_a_tiny_problem(form, metric, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(8, 3)), rng.integers(1, 4, size=8)
    partitions = (np.array([0, *rest]) for rest in itertools.product(range(3), repeat=7))
    best = min(cost(X, labels, weights, metric) for labels in partitions)
    model = KMeans(3, metric=metric, refine=True, random_state=seed)
    assert model.fit(form(X), sample_weight=weights).inertia_ == pytest.approx(best)


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_single_moves_are_found_exactly_when_one_gains(metric):
    outcomes = set()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, weights = rng.normal(size=(15, 3)), rng.uniform(0.1, 1, size=15)
        model = KMeans(3, init="k-means++", metric=metric, tol=0, random_state=0)
        model.fit(X, sample_weight=weights)
        neighbors = (
            np.where(np.arange(15) == row, cluster, model.labels_)
            for row, cluster in itertools.product(range(15), range(3))
        )
        least = min(cost(X, labels, weights, metric) for labels in neighbors)
        source, _ = source_to_cluster(X, 3, weights, metric, 1)
        centers = move_rows(source, model.cluster_centers_)
        assert (centers is not None) == (least < model.inertia_ * (1 - 1e-9))
        if centers is not None:
            moved = KMeans.from_centers(centers, metric=metric)
            assert -moved.score(X, sample_weight=weights) <= least * (1 + 1e-9)
        outcomes.add(centers is None)
    assert outcomes == {False, True}


@pytest.mark.sampled(every=3)
@pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")
@pytest.mark.parametrize("kind", adversary.KINDS)
@pytest.mark.parametrize(
    "settings", [{}, {"max_samples": 40}, {"max_iter": 1}, {"metric": "cosine"}], ids=str
)
@pytest.mark.parametrize("init", ["auto", "k-means++"])
def test_never_worse_and_consistent(kind, settings, init):
    X, weights = adversary.make(kind, 0, 150, 3, np.float32), np.arange(150) % 4
    plain, refined = (
        KMeans(6, init=init, refine=refine, random_state=1, **settings).fit(X, None, weights)
        for refine in ("auto", True)
    )
    assert refined.inertia_ <= plain.inertia_
    assert_array_equal(refined.labels_, refined.predict(X))
    assert refined.inertia_ == -refined.score(X, sample_weight=weights)
    assert len(set(refined.labels_[weights > 0])) >= len(set(plain.labels_[weights > 0]))


def test_every_group_of_a_grid_is_found_from_a_bad_initialization():
    corners = 10.0 * np.array(list(itertools.product(range(6), repeat=2)))
    X = np.repeat(corners, 30, axis=0) + np.random.default_rng(0).normal(size=(1080, 2))
    assert (
        len(set(reference.assign(KMeans(36, init=X[:36]).fit(X).cluster_centers_, corners)[0])) < 36
    )
    model = KMeans(36, init=X[:36], refine=True, random_state=0).fit(X)
    assert len(set(reference.assign(model.cluster_centers_, corners)[0])) == 36


@pytest.mark.parametrize("k", [1, 2, 5, 6])
def test_few_rows(k):
    X = np.arange(6.0)[:, None] ** 2
    assert len(set(KMeans(k, refine=2, random_state=0).fit_predict(X))) == k


def test_the_same_bits_everywhere():
    X = (engine.integers(0, 3000) % np.uint64(100)).reshape(-1, 3)
    hashes = set()
    for setting in [("", ""), ("baseline", "reference"), ("", "boxes"), ("", "bounds+codes")]:
        with adversary.forced(*setting):
            model = KMeans(24, init="k-means++", refine=True, random_state=0).fit(X)
        hashes.add(hashlib.sha256(model.cluster_centers_.tobytes()).hexdigest()[:12])
    assert hashes == {"5ec29f90150e"}


def test_seeded_classes_follow_their_centers(blobs):
    X, groups = blobs
    y = np.where((groups < 2) & (np.arange(200) < 30), groups, -1)
    for seed in range(5):
        model = SeededKMeans(4, init="random", n_init=1, refine=True, random_state=seed).fit(X, y)
        assert_array_equal(model.predict_classes(X), np.where(groups < 2, groups, -1))


@pytest.mark.parametrize("refine", [-1, 0.5, "yes", None])
def test_bad_effort(blobs, refine):
    with pytest.raises(ValueError, match="refine must be"):
        KMeans(2, refine=refine).fit(blobs[0])
