"""The defaults of GaussianMixture find planted groups, in any units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from kmcore import ConvergenceWarning, GaussianMixture

every_kind = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


def groups(means, spreads, sizes, seed=0):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(truth), len(means[0])))
    return np.array(means)[truth] + np.array(spreads)[truth, None] * noise, truth


def two_blobs():
    return groups([[0, 0], [10, 10]], [1, 1], [200, 200])


def streaks(sizes, d=2, seed=0):
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(scale=10, size=(len(truth), d))
    X[:, 1] = 3 * truth + rng.normal(scale=0.3, size=len(truth))
    return X @ np.linalg.qr(rng.normal(size=(d, d)))[0], truth


def agreement(X, truth, seed=0, **params):
    model = GaussianMixture(truth.max() + 1, random_state=seed, **params)
    return adjusted_rand_score(model.fit_predict(X), truth)


CHANGES = {
    "small": lambda X: X * 1e-5,
    "large": lambda X: X * 1e6,
    "mixed": lambda X: X * [1e6, 1e-6],
    "shifted": lambda X: X + 1e8,
    "constant": lambda X: np.column_stack((np.full(len(X), 1e8 + 0.1), X * 1e-6, np.zeros(len(X)))),
    "nearly constant": lambda X: np.column_stack((X, np.resize([0.3, 0.1 + 0.2], len(X)))),
    "float32": lambda X: np.float32(X * [1e6, 1e-6]),
    "rounded": lambda X: X.round(2),
}
every_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


@every_kind
@every_change
def test_two_blobs_in_any_units(kind, change):
    X, truth = two_blobs()
    assert agreement(change(X), truth, covariance_type=kind) == 1


@every_change
def test_streaks_in_any_units(change):
    X, truth = streaks([200] * 3)
    assert agreement(change(X), truth) == 1


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
@pytest.mark.parametrize("n_rows", [500, 6000])
def test_the_whole_fit_follows_the_units_even_without_groups(kind, n_rows):
    X, units = np.random.default_rng(0).gamma(3, size=(n_rows, 3)), np.array([1e-6, 3, 1e6])
    plain, scaled = (
        GaussianMixture(4, covariance_type=kind, random_state=0).fit(rows)
        for rows in (X, (X + 7) * units)
    )
    assert_array_equal(scaled.labels_, plain.labels_)
    assert_allclose(scaled.means_ / units - 7, plain.means_, 1e-6)


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_money_columns_and_their_sum(kind, dtype):
    X, truth = two_blobs()
    X = 1e5 + 2e4 * X
    assert agreement(np.column_stack((X, X.sum(1))).astype(dtype), truth, covariance_type=kind) == 1


@every_kind
def test_a_given_reg_covar_is_added_as_it_is(kind):
    X = 1e-3 * two_blobs()[0]
    bare, added = (
        GaussianMixture(covariance_type=kind, reg_covar=amount).fit(X) for amount in (0, 0.5)
    )
    expected = 0.5 * np.eye(2) if kind in ("full", "tied") else 0.5
    assert_allclose(added.covariances_, bare.covariances_ + expected)


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("sizes", "d"),
    [
        ([300] * 3, 2),
        ([150] * 7, 2),
        ([150, 600, 150], 5),
        ([600, 200, 50], 3),
        ([300] * 4, 10),
        ([4000] * 3, 3),
    ],
)
def test_parallel_streaks(sizes, d, seed):
    assert agreement(*streaks(sizes, d, seed), seed) > 0.99


def test_bic_counts_the_streaks_and_labels_name_them():
    X, truth = streaks([300] * 3)
    assert np.argmin([GaussianMixture(k, random_state=0).fit(X).bic(X) for k in range(1, 7)]) == 2
    known = np.where(np.arange(900) % 150 == 0, 2 - truth, -1)
    model = GaussianMixture(3, random_state=0).fit(X, known_labels=known)
    assert_array_equal(model.labels_, 2 - truth)


@pytest.mark.parametrize("seed", range(3))
def test_unequal_sizes_and_a_rare_group_among_many_rows(seed):
    unequal = groups([[0, 0], [5, 2], [5, -2]], [1.2, 0.4, 0.4], [1200, 40, 40], seed)
    assert agreement(*unequal, seed) > 0.97
    assert agreement(*groups([[0, 0], [30, 0], [15, 20]], [1] * 3, [9000, 9000, 8], seed)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_columns_of_noise_and_flags_do_not_hide_the_groups(seed):
    assert agreement(*groups([[0] * 60, [10] + [0] * 59], [1, 1], [400, 400], seed), seed) == 1
    X, truth = groups([[0, 0, 0], [8, 0, 0]], [1, 1], [400, 400], seed)
    X[:, 2] = X[:, 2] > 0
    assert agreement(X, truth, seed) > 0.99


def test_the_stop_waits_for_slow_convergence():
    X, _ = groups([[0], [3]], [1, 1], [4500, 500])
    default, early, limit = (
        GaussianMixture(2, tol=tol, init_params="kmeans", random_state=0).fit(X).score(X)
        for tol in ("auto", 1e-3, 1e-9)
    )
    assert limit - default < 2e-4 < 1e-3 < limit - early


def test_given_means_start_from_their_nearest_rows():
    X, _ = groups([[0, 0], [20, 0]], [1, 3], [300, 100])
    for means, weights in (([[0, 0], [20, 0]], [0.75, 0.25]), ([[20, 0], [0, 0]], [0.25, 0.75])):
        model = GaussianMixture(2, means_init=means, max_iter=0).fit(X)
        assert_allclose(model.weights_, weights)
    assert GaussianMixture(2, means_init=[[9, 0], [40, 0]]).fit(X).weights_.min() > 0.2


@every_kind
def test_degenerate_rows(kind):
    model = GaussianMixture(2, covariance_type=kind, random_state=0)
    for X, weights in (([[3, 4]] * 9, None), ([[3, 4], [5, 6], [7, 7]], [1, 0, 0])):
        with pytest.warns(ConvergenceWarning, match="1 of the 2 components"):
            model.fit(X, sample_weight=weights)
        assert model.means_[model.weights_.argmax()].tolist() == [3, 4]
    X, truth = two_blobs()
    labels = model.set_params(n_components=3).fit_predict(np.vstack((X, [[1e30, 0]])))
    assert adjusted_rand_score(labels, [*truth, 2]) == 1
