"""The default fit: its samples, its passes with momentum, and its meaning with other parameters."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import adversary
from containers import Sliced, blobs, fit
from kmcore import ConstrainedKMeans, KMeans, SeededKMeans
from kmcore._data import MemoryDataset, cost_as_float
from kmcore._lloyd import Momentum, lloyd, lloyd_with_momentum
from kmcore._native import engine
from kmcore._progress import Progress
from kmcore.seeding._auto import _draw_coresets

# So many rows, with so many clusters, are enough for both samples and for the loop with momentum.
N, K = 60_000, 40


@pytest.fixture(scope="module")
def X():
    return adversary.portable_rows(N, 8).astype(np.float32)


def default(X, weights=None, **params):
    return fit(KMeans, X, None, weights, **{"n_clusters": K, "max_iter": 300, **params})


def inertia(X, n_clusters, weights=None, **params):
    return default(X, weights, n_clusters=n_clusters, **params)[-2]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_same_bits_in_memory_and_under_any_limit(X, metric, is_weighted):
    X = np.where(np.arange(N)[:, None] % 1000 == 7, 0, X)
    weights = np.arange(N) % 5 * 0.3 if is_weighted else None
    expected = default(X, weights, metric=metric, n_threads=1)
    assert default(X, weights, metric=metric, n_threads=3, algorithm="lloyd") == expected
    # The first limit has no room for the larger sample, and the second has.
    for limit in "3MB", "15MB":
        assert default(Sliced(X), weights, metric=metric, memory_limit=limit) == expected


def test_the_same_bits_with_every_instruction_set(X):
    results = set()
    for isa in engine.instruction_sets():
        with adversary.forced(isa):
            results.add(default(X))
    assert len(results) == 1


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_fit_is_consistent_and_as_good_as_plain_lloyd(X, form, metric):
    model = KMeans(K, metric=metric, random_state=0).fit(form(X))
    assert model.converged_
    assert_array_equal(model.labels_, model.predict(form(X)))
    assert model.inertia_ == -model.score(form(X))
    assert len(set(model.labels_)) == K
    assert model.inertia_ < 1.005 * inertia(X, K, init="k-means++", metric=metric)
    assert inertia(X, K, init=model.cluster_centers_, metric=metric) > 0.997 * model.inertia_


@pytest.mark.parametrize("max_iter", [1, 3, 300])
def test_the_last_update_gives_the_means_of_the_last_labels(X, max_iter):
    seen = []
    model = KMeans(K, max_iter=max_iter, random_state=0, callback=seen.append).fit(X)
    assert len(seen) == model.n_iter_ <= max_iter
    assert model.converged_ == (max_iter == 300)
    labels = KMeans.from_centers(seen[-1].centers).predict(X)
    means = [X[labels == cluster].mean(axis=0, dtype=float) for cluster in range(K)]
    assert_allclose(model.cluster_centers_, means, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_fit_resumes_from_every_iteration(X, metric):
    seen, whole = [], default(X, metric=metric)
    assert default(X, metric=metric, callback=seen.append) == whole
    assert len(seen) > 3
    for each in seen[:3] + seen[-2:]:
        saved = pickle.loads(pickle.dumps(each))
        assert saved.momentum is not None
        assert default(X, metric=metric, init=saved) == whole
    assert default(X, metric=metric, init=saved) == whole  # The first time left it unchanged.
    stopped = default(X, metric=metric, callback=lambda iteration: iteration.n_iter == 2)
    assert (stopped[1], stopped[-1]) == (seen[2].centers.tobytes(), 2)


@pytest.mark.parametrize(("n_rows", "settings"), [(N, {"tol": 1e-4}), (20_000, {})])
def test_a_given_tol_or_a_small_job_resumes_from_the_centers_alone(X, n_rows, settings):
    seen = []
    whole = default(X[:n_rows], callback=seen.append, **settings)
    last = seen[len(seen) // 2]
    assert last.n_iter > 0
    assert last.momentum is None
    assert default(X[:n_rows], init=last.centers, max_iter=300 - last.n_iter)[:-1] == whole[:-1]
    assert default(X[:n_rows], init=last) == whole


def test_more_effort_is_never_worse(X):
    small = X[:3000]
    for seed in range(3):
        plain = inertia(small, K, random_state=seed)
        assert inertia(small, K, random_state=seed, refine=True) <= plain
        assert inertia(small, K, random_state=seed, n_init=3) <= plain


@pytest.mark.parametrize("n_local_trials", [None, 1])
def test_a_small_fit_without_the_search_is_plain_lloyd(X, n_local_trials):
    settings = {"refine": False, "n_local_trials": n_local_trials}
    assert default(X[:3000], **settings) == default(X[:3000], init="k-means++", **settings)


def test_a_coreset_estimates_the_inertia():
    rng = np.random.default_rng(0)
    X, weights = rng.standard_t(2.5, size=(50_000, 3)), rng.pareto(1.5, 50_000)
    source = MemoryDataset.of(X, weights, "euclidean", 1)
    exact = cost_as_float(source.cost(X[:9], source.label(X[:9])))
    for sample in _draw_coresets(source, 9, 4000, 3, 0):
        rows = sample.load(source)
        cost = cost_as_float(rows.cost(X[:9], rows.label(X[:9])))
        assert sample.in_datasets_units(cost) == pytest.approx(exact, rel=0.04)


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_single_far_rows_get_centers_at_every_scale(order):
    """Each far row hides the next from a sample that is drawn by distance only once."""
    rng = np.random.default_rng(0)
    groups = np.repeat(20 * np.eye(4), 25_000, axis=0) + 1e-3 * rng.normal(size=(100_000, 4))
    X = np.concatenate((groups, [[1e12] * 4, [-1e6] * 4, [-10] * 4]))
    X = X if order == "sorted" else rng.permutation(X)
    for seed in range(4):
        labels = KMeans(7, random_state=seed).fit(X).labels_
        assert sorted(np.bincount(labels)) == [1] * 3 + [25_000] * 4


def test_heavy_rows_and_rare_values_get_centers():
    X, weights = np.random.default_rng(0).random((50_000, 2)), np.ones(50_000)
    heavy = [5, 20_000, 49_999]
    weights[heavy] = 1e30, 1e20, 1e10
    centers = KMeans(6, random_state=0).fit(X, sample_weight=weights).cluster_centers_
    assert -KMeans.from_centers(centers).score(X[heavy]) < 1e-10
    values = np.zeros((50_000, 2))
    values[::2], values[1::5000, 0] = 100, np.arange(1, 11)
    assert inertia(values, 12) == 0
    assert inertia(X, 12, np.arange(50_000) < 12) == 0


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("kind", adversary.KINDS)
def test_hard_rows_fare_as_with_plain_lloyd(kind):
    X = adversary.make(kind, 0, 50_000, 6, np.float32)
    *_, found, n_iter = default(X, n_clusters=50)
    assert found <= 1.02 * inertia(X, 50, init="k-means++")
    assert n_iter < 100


def test_momentum_tracks_the_inertia_and_saves_iterations():
    X = np.random.default_rng(0).normal(size=(20_000, 8)) + 1000
    source, seen = MemoryDataset.of(X, None, "euclidean", 1), []

    def record(n_iter, centers, shift, state):
        labels = source.label(centers)
        means = np.array([X[labels == cluster].mean(axis=0) for cluster in range(30)])
        seen.append((((X - means[labels]) ** 2).sum(), state.inertia))

    fast, slow = source.assigner("auto", 20), source.assigner("auto", 20)
    outcome, _ = lloyd_with_momentum(fast, X[:30].copy(), 300, 1e-4, Progress(), Momentum(), record)
    for (exact, _), (_, tracked) in itertools.pairwise(seen):
        assert tracked == pytest.approx(exact, rel=1e-9)
    lloyd(slow, X[:30].copy(), 2 * outcome.n_iter, 0, Progress())
    assert fast.cost() < slow.cost()


def test_groups_too_far_apart_to_measure_gains_still_converge():
    X = np.random.default_rng(0).random((20_000, 2)) + np.repeat([[0], [1e9]], 10_000, axis=0)
    assigner = MemoryDataset.of(X, None, "euclidean", 1).assigner("auto", 20)
    outcome, _ = lloyd_with_momentum(assigner, X[::500].copy(), 300, 1e-4, Progress(), Momentum())
    found = assigner.cost()
    lloyd(assigner, outcome.centers, 300, 0, Progress())
    assert outcome.converged
    assert 1000 * assigner.cost() > 998 * found


def test_a_file_takes_few_passes():
    source = Sliced(blobs(200_000, 8, 30))
    KMeans(30, memory_limit="40MB", random_state=0).fit(source)
    assert source.passes() < 10


def test_the_limit_covers_the_samples():
    X, limit = blobs(200_000, 8, 30), 12_000_000
    tracemalloc.start()
    KMeans(30, memory_limit=limit, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < limit


def test_a_large_sample_is_refused_under_a_small_limit():
    X = np.broadcast_to(np.arange(1000, dtype=np.float32), (9000, 1000))
    with pytest.raises(MemoryError, match=r"rows that init='auto' .* need .*k-means\|\|"):
        KMeans(2, memory_limit="10MB").fit(X)


def test_classes_keep_their_clusters_and_the_others_are_searched_for():
    rng = np.random.default_rng(0)
    groups = rng.integers(36, size=30_000)
    X = 10.0 * np.column_stack(divmod(groups, 6)) + rng.normal(size=(30_000, 2))
    y = np.where((np.arange(30_000) < 500) & (groups % 7 == 3), groups, -1)
    for seed in range(3):
        model = SeededKMeans(36, random_state=seed).fit(X, y)
        assert model.inertia_ < 2.05 * len(X)
        assert_array_equal(model.labels_[y >= 0], y[y >= 0])
    one, other = (SeededKMeans(random_state=seed).fit(X, groups // 2) for seed in (1, 2))
    assert_array_equal(one.cluster_centers_, other.cluster_centers_)


def test_constrained_fits_start_from_the_search():
    groups = np.arange(1800) % 36
    X = 6.0 * np.column_stack(divmod(groups, 6)) + np.random.default_rng(0).normal(size=(1800, 2))
    for seed in range(5):
        model = ConstrainedKMeans(36, random_state=seed).fit(X, must_link=[(0, 36)])
        assert model.inertia_ < 2.05 * len(X)


@pytest.mark.parametrize("refine", ["auto", False])
@pytest.mark.parametrize(
    ("form", "n_columns", "spread"),
    [(np.asarray, 2, 1e5), (np.asarray, 16, 1e3), (scipy.sparse.csr_array, 4, 1e4)],
)
def test_many_clusters_that_are_not_quantized_are_all_found(form, n_columns, spread, refine):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(16_000, n_columns))
    X = spread * rng.normal(size=(1100, n_columns))[rng.integers(1100, size=16_000)] + noise
    assert inertia(form(X), 1100, refine=refine) < np.square(noise).sum()


@pytest.mark.parametrize("seed", range(2))
def test_many_clusters_of_very_unequal_sizes_are_all_found(seed):
    rng = np.random.default_rng(seed)
    chances, noise = 1 / np.arange(1, 1201), rng.normal(size=(30_000, 16))
    X = 100 * rng.normal(size=(1200, 16))[rng.choice(1200, 30_000, p=chances / chances.sum())]
    assert inertia(X + noise, 1200) < np.square(noise).sum()


def test_many_clusters_of_few_rows_end_below_plain_lloyd():
    X = np.random.default_rng(0).normal(size=(2000, 32))
    assert inertia(X, 1030) < inertia(X, 1030, init="k-means++")
