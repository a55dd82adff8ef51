"""k-means++ draws by the published distribution and keeps the best candidate."""

import collections
import itertools

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_array_equal

import adversary
import kmcore
import reference
from adversary import KINDS, SETTINGS, forced
from kmcore._native import engine
from kmcore.seeding import kmeans_plusplus, random_rows


def assert_follows(draws, chances):
    counts = collections.Counter(draws)
    possible = [outcome for outcome, chance in chances.items() if chance > 0]
    assert set(counts) <= set(possible)
    expected = [chances[outcome] * counts.total() for outcome in possible]
    assert scipy.stats.chisquare([counts[outcome] for outcome in possible], expected).pvalue > 1e-3


@pytest.mark.parametrize("weights", [None, np.array([1, 0.5, 0, 3, 2])])
def test_plain_draws_follow_weight_times_squared_distance(weights):
    X = np.array([[0.0], [1], [2], [3], [5]])
    w = np.ones(5) if weights is None else weights
    d2_weights = w * reference.sq_distances(X, X)
    chances = {
        (i, j): w[i] / w.sum() * d2_weights[i, j] / d2_weights[i].sum()
        for i, j in itertools.product(range(5), repeat=2)
    }
    draws = (
        tuple(kmeans_plusplus(X, 2, sample_weight=weights, random_state=seed, n_local_trials=1)[1])
        for seed in range(4000)
    )
    assert_follows(draws, chances)


@pytest.mark.parametrize("weights", [None, np.array([1, 0.5, 0, 3, 2])])
def test_random_rows_follow_the_weights_without_replacement(weights):
    w = np.ones(5) if weights is None else weights
    chances = {
        (i, j): w[i] / w.sum() * w[j] / (w.sum() - w[i])
        for i, j in itertools.permutations(range(5), 2)
    }
    X = np.arange(5.0)[:, None]
    draws = (
        tuple(random_rows(X, 2, sample_weight=weights, random_state=seed)[:, 0])
        for seed in range(4000)
    )
    assert_follows(draws, chances)


def test_the_generator_is_splitmix64():
    """The published first outputs for the seed 1234567."""
    outputs = [engine.subkey(1234567, index) for index in range(3)]
    assert outputs == [6457827717110365317, 3203168211198807973, 9817491932198370423]


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize(("n_trials", "d"), [(5, 110), (40, 26)])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_each_step_keeps_the_best_candidate_and_every_rows_nearest_seed(kind, sparse, n_trials, d):
    rng = np.random.default_rng(0)
    X = values = adversary.make(kind, 0, 400, d, np.float64)
    if sparse:
        X = scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.5))
        values = X.data, X.indices, X.indptr.astype(np.int64), X.shape
    weights = rng.random(400) ** 4 * (np.arange(400) % 7 > 0)
    sq_distances = reference.sq_distances(X, X)
    candidates = [rng.integers(400, size=n_trials if step else 1) for step in range(15)]
    choices = set()
    for setting in SETTINGS:
        with forced(*setting):
            seeds = engine.Seeds(engine.Rows(values), weights, 15, 1)
        chosen = [seeds.add_best(rows) for rows in candidates]
        assert_array_equal(
            seeds.labels, sq_distances[:, chosen].argmin(axis=1), err_msg=str(setting)
        )
        assert_array_equal(seeds.sq_dists, sq_distances[:, chosen].min(axis=1))
        choices.add(tuple(chosen))
    assert len(choices) == 1
    for step in range(1, 15):
        closest = sq_distances[:, chosen[:step]].min(axis=1)
        objective = weights @ np.minimum(sq_distances, closest[:, None])
        assert (
            objective[chosen[step]] <= objective[candidates[step]].min() + 1e-9 * weights @ closest
        )


def test_a_far_row_does_not_blur_the_later_draws():
    X = np.concatenate([[1e30], np.repeat(np.arange(9.0), 30)])[:, None]
    for seed in range(20):
        centers, _ = kmeans_plusplus(X, 10, random_state=seed, n_local_trials=1)
        assert_array_equal(np.sort(centers[:, 0]), np.unique(X))


def test_rows_differ_even_when_values_repeat():
    X = np.repeat([[1.0], [2.0]], 4, axis=0)
    centers, indices = kmeans_plusplus(X, 7, sample_weight=[0, 1, 1, 1, 1, 1, 1, 1], random_state=0)
    assert sorted(indices) == [1, 2, 3, 4, 5, 6, 7]
    assert_array_equal(centers, X[indices])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_fit_starts_where_the_functions_say(dtype):
    """The fit takes over the labels and bounds of its seeding; the fit from an array has none."""
    X = adversary.make("blobs", 0, 9000, 12, dtype)
    initializations = {
        "k-means++": kmeans_plusplus(X, 40, random_state=3)[0],
        "random": random_rows(X, 40, random_state=3),
    }
    for init, initial in initializations.items():
        assert initial.dtype == dtype
        seeded = kmcore.KMeans(40, init=init, n_init=1, random_state=3, max_iter=4).fit(X)
        given = kmcore.KMeans(40, init=initial, max_iter=4).fit(X)
        assert_array_equal(seeded.cluster_centers_, given.cluster_centers_)


def test_the_bounds_from_seeding_spare_the_next_pass():
    rng = np.random.default_rng(0)
    means = 50 * rng.normal(size=(32, 12))
    X = means[np.arange(9000) % 32] + rng.normal(size=(9000, 12))
    native = engine.Assigner(engine.Rows(X), "elkan", 30, 1)
    native.adopt(X[:32], *reference.assign(X, X[:32]))
    native.assign(means)
    assert_array_equal(native.labels, np.arange(9000) % 32)
    assert sum(native.work.values()) == 0


def test_squared_norms_are_accepted_as_in_scikit_learn():
    X = np.arange(20.0).reshape(10, 2)
    _, rows = kmeans_plusplus(X, 3, x_squared_norms=(X**2).sum(axis=1), random_state=0)
    assert rows.tolist() == kmeans_plusplus(X, 3, random_state=0)[1].tolist()
    with pytest.raises(ValueError, match="length of x_squared_norms"):
        kmeans_plusplus(X, 3, x_squared_norms=[1, 2])
