"""The search for misplaced centers that the default fit makes."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import adversary
from adversary import KINDS, SETTINGS, forced
from kmcore import KMeans
from kmcore._data import MemoryDataset
from kmcore._lloyd import repair_centers, search_centers

GRID = 8.0 * np.indices((7, 7)).reshape(2, -1).T


def rows(X, weights=None, metric="euclidean", n_threads=1):
    return MemoryDataset.of(X, weights, metric, n_threads)


def around(truth, sizes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.permutation(np.repeat(truth, sizes, axis=0))
    return X + rng.normal(size=X.shape)


def finds_all(truth, centers):
    gaps = cdist(truth, centers)
    return len(set(gaps.argmin(0))) == len(set(gaps.argmin(1))) == len(truth) == len(centers)


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(10))
def test_every_blob_of_a_grid_gets_a_center(seed):
    model = KMeans(49, random_state=seed).fit(around(GRID, 100, seed))
    assert finds_all(GRID, model.cluster_centers_)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("k", "d"), [(300, 10), (120, 30), (40, 100), (20, 600)])
def test_clusters_of_unequal_sizes_in_many_columns(k, d, seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(k, d)) * 100 / np.sqrt(d)
    X = around(truth, (4 * 30 ** rng.random(k)).astype(int), seed).astype(np.float32)
    assert finds_all(truth, KMeans(k, random_state=seed).fit(X).cluster_centers_)


@pytest.mark.parametrize("seed", range(3))
def test_single_far_rows_at_every_scale(seed):
    truth = np.vstack([GRID[:5], np.outer(300 * (-1.5) ** np.arange(25), [1, 1])])
    X = around(truth, [1000] * 5 + [1] * 25, seed)
    assert finds_all(truth, search_centers(rows(X), 30, seed))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [10, 100])
def test_sparse_topics_under_the_cosine(size, dtype):
    rng = np.random.default_rng(0)
    topics = np.kron(np.eye(15), np.ones(4))
    X = np.repeat(topics, size, axis=0) * rng.uniform(1, 2, (15 * size, 60))
    X = np.vstack([X * rng.lognormal(size=(len(X), 1)), np.zeros((3, 60))]).astype(dtype)
    centers = search_centers(rows(scipy.sparse.csr_array(X), metric="cosine"), 15, 0)
    assert finds_all(unit(topics), centers)
    assert_allclose(np.linalg.norm(centers, axis=1), 1, rtol=1e-6)
    assert_array_equal(centers, centers.astype(dtype))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_tiny_jobs_reach_the_optimum_of_brute_force(metric, seed, form):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(9, 3)), rng.integers(1, 6, 9).astype(float)
    points = unit(X) if metric == "cosine" else X
    labels = np.array(list(itertools.product(range(3), repeat=9)))
    shares = (labels[:, None, :] == np.arange(3)[:, None]) * weights
    lengths = np.linalg.norm(shares @ points, axis=2)
    if metric == "cosine":
        costs = weights.sum() - lengths.sum(axis=1)
    else:
        costs = weights @ (X**2).sum(axis=1) - (lengths**2 / shares.sum(axis=2).clip(1)).sum(axis=1)
    centers = search_centers(rows(form(X), weights, metric), 3, seed)
    distances = cdist(X, centers, "cosine" if metric == "cosine" else "sqeuclidean")
    assert weights @ distances.min(axis=1) == pytest.approx(costs.min())


@pytest.mark.parametrize("size", [5, 100])
def test_rows_without_weight_attract_no_center(size):
    X = np.vstack([around(GRID[:14], size), around(GRID + 1000, 5)])
    weights = (X[:, 0] < 500).astype(float)
    assert finds_all(GRID[:14], search_centers(rows(X, weights), 14, 0))


@pytest.mark.parametrize(("copies", "k"), [(1, 49), (1, 48), (40, 49), (40, 60), (3, 147)])
def test_about_as_many_centers_as_distinct_rows(copies, k):
    X = np.vstack([np.tile(GRID, (copies, 1)), np.zeros((100 * (copies - 1), 2))])
    cost = cdist(X, search_centers(rows(X), k, 0), "sqeuclidean").min(axis=1).sum()
    assert cost == (32 if k == 48 else 0)


def test_one_center_is_the_mean():
    X, weights = around(GRID, 30), np.random.default_rng(0).random(1470)
    assert_allclose(search_centers(rows(X, weights), 1, 0)[0], np.average(X, 0, weights))


@pytest.mark.parametrize("size", [10, 200])
@pytest.mark.parametrize("is_fixed", [False, True])
def test_leading_centers_stay_with_their_rows(is_fixed, size):
    truth = 5 * GRID[:6]
    dataset = rows(around(truth, size))
    # Two centers share the first blob, and one has the last two.
    start = np.vstack([[-1, 0], [1, 0], truth[1:4], truth[4:].mean(axis=0)])
    assert finds_all(truth, repair_centers(dataset, start, 0))
    if is_fixed:
        dataset.fix_centers(2)
    for spares in ([], [truth[1] + 1], [[0, 1]]):
        centers = repair_centers(dataset, np.vstack([start, *spares]), 0, n_kept=2 * (not is_fixed))
        assert cdist(centers[:2], truth[:1]).max() < 3
        assert finds_all(truth[1:], centers[2:]) == bool(spares)
        assert np.array_equal(centers[:2], start[:2]) == is_fixed


@pytest.mark.parametrize("exponent", [-400, 400])
@pytest.mark.parametrize("n", [200, 3000])
def test_units_do_not_matter(n, exponent):
    X = np.random.default_rng(0).normal(size=(n, 3))
    scaled = search_centers(rows(np.ldexp(X, exponent)), 12, 0)
    assert_array_equal(np.ldexp(scaled, -exponent), search_centers(rows(X), 12, 0))


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d", "dtype"), [(1500, 3, np.float32), (200, 20, np.float64)])
def test_every_strategy_and_instruction_set(kind, n, d, dtype):
    X = adversary.make(kind, 0, n, d, dtype)
    expected = search_centers(rows(X), 10, 0)
    assert np.isfinite(expected).all()
    for setting in SETTINGS:
        with forced(*setting):
            assert_array_equal(search_centers(rows(X), 10, 0), expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_any_number_of_threads(metric, form):
    rng = np.random.default_rng(0)
    X, weights = form(rng.exponential(size=(6000, 12)) ** 3), rng.random(6000)
    first, *others = (search_centers(rows(X, weights, metric, n), 30, 0) for n in (1, 2, 5))
    for centers in others:
        assert_array_equal(centers, first)
