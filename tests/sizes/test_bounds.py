"""What the bounds on sizes mean, and those that are refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kmcore
from kmcore import ConstrainedKMeans, InfeasibleConstraintsError, KMeans
from kmcore.constraints import check, violations

SKEWED = np.random.default_rng(0).lognormal(size=(1000, 2))


@pytest.mark.parametrize(
    ("k", "settings", "lower", "upper"),
    [
        (7, {"balanced": True}, 142, 143),
        (7, {"balanced": True, "balance_tolerance": 1e-4}, 142, 143),
        (10, {"balanced": True, "balance_tolerance": 0.1}, 90, 110),
        (10, {"balanced": True, "balance_tolerance": 0.5, "size_min": 80}, 80, 150),
        (10, {"size_min": 60, "size_max": 120.0}, 60, 120),
        (10, {"size_min": 60, "size_max": 120, "max_samples": 150}, 60, 120),
    ],
)
def test_sizes_reach_their_bounds(k, settings, lower, upper):
    sizes = np.bincount(ConstrainedKMeans(k, **settings, random_state=0).fit_predict(SKEWED))
    assert (sizes.min(), sizes.max()) == (lower, upper)


def test_one_partition_at_every_scale():
    rng = np.random.default_rng(0)
    X = np.repeat([[0, 0], [3, 0], [0, 3]], 20, axis=0) + rng.normal(size=(60, 2))
    model = ConstrainedKMeans(3, size_min=20, size_max=20, random_state=0)
    labels = model.fit_predict(X)
    assert_array_equal(np.bincount(labels), 20)
    for scale in 1e-130, 1e-6, 1e6, 1e130:
        assert_array_equal(model.fit_predict(X * scale), labels)


@pytest.mark.parametrize(
    "settings",
    [{"size_max": 5000}, {"size_min": 0, "size_max": np.inf}, {"size_min": 1, "size_max": 999}],
)
def test_bounds_that_do_not_bind_give_plain_kmeans(settings):
    plain = KMeans(6, random_state=0).fit(SKEWED)
    model = ConstrainedKMeans(6, **settings, random_state=0).fit(SKEWED)
    assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert_array_equal(model.labels_, plain.labels_)
    assert (model.inertia_, model.n_iter_) == (plain.inertia_, plain.n_iter_)


def test_predict_ignores_the_bounds(blobs):
    X, _ = blobs
    model = ConstrainedKMeans(4, size_min=50, random_state=0).fit(X)
    assert model.predict(X[:1]) == model.labels_[0]
    with pytest.raises(InfeasibleConstraintsError, match="4 x 50 = 200, more than the 1 row"):
        model.predict_constrained(X[:1])
    with pytest.raises(kmcore.NotFittedError):
        ConstrainedKMeans().predict_constrained(X)


def test_equal_rows_are_spread():
    labels = ConstrainedKMeans(5, balanced=True).fit_predict(np.ones((5000, 2)))
    assert_array_equal(np.bincount(labels), 1000)


def test_an_upper_bound_leaves_no_cluster_empty():
    model = ConstrainedKMeans(3, size_max=600, init=[[1, 1], [2, 2], [-900, 0]], max_iter=1)
    assert np.bincount(model.fit_predict(SKEWED), minlength=3).min() > 0


def test_a_cluster_without_room_stays_empty():
    with pytest.warns(kmcore.ConvergenceWarning):
        labels = ConstrainedKMeans(3, size_max=[600, 0, 600], random_state=0).fit_predict(SKEWED)
    assert set(labels) == {0, 2}


@pytest.mark.parametrize(
    ("settings", "known", "message"),
    [
        ({"size_min": 4}, {}, "3 x 4 = 12, more than the 10 rows"),
        ({"size_min": [20, 0, 0]}, {}, "20 in all, more than the 10 rows"),
        ({"size_max": [3, 3, 2]}, {}, "hold 8 in all, too little for the 10 rows"),
        ({"size_min": [0, 5, 0], "size_max": 4}, {}, "Cluster 1 .* at least 5 and at most 4"),
        ({"balanced": True, "size_max": 2}, {}, "at least 3 and at most 2"),
        ({"size_max": 9}, {"size_weight": 2.5}, "multiples of 2.5"),
        ({"size_max": 5}, {"size_weight": [6] + [1] * 9}, "Row 0: a size of 6, .* more than 5"),
        ({"size_max": 4}, {"must_link_groups": [0] * 5 + [-1] * 5}, "5 rows that must stay"),
        ({"size_max": [9, 4, 9]}, {"known_labels": [1] * 5 + [-1] * 5}, "cluster 1 a size of 5"),
        ({"size_min": 3}, {"known_labels": [1] * 5 + [-1] * 5}, "ask for 6, but only 5"),
        ({"size_max": [3, 3, 5]}, {"must_link_groups": np.arange(10) // 2}, "multiple of 2"),
    ],
)
def test_arithmetic_refutes(settings, known, message):
    with pytest.raises(InfeasibleConstraintsError, match=message) as caught:
        ConstrainedKMeans(3, **settings).fit(SKEWED[:10], **known)
    assert check(10, 3, **settings, **known).reason == str(caught.value)


@pytest.mark.parametrize(
    ("settings", "size_weight", "message"),
    [
        ({"size_min": -1}, None, "size_min must be"),
        ({"size_min": np.inf}, None, "size_min must be"),
        ({"size_max": np.nan}, None, "size_max must be"),
        ({"size_max": "9"}, None, "size_max must be"),
        ({"size_max": [9, 9]}, None, "one for each of the 3 clusters"),
        ({"size_max": 0.5}, None, "must be whole"),
        ({"balanced": "yes"}, None, "balanced must be"),
        ({"balance_tolerance": 0.1}, None, "loosens balanced=True"),
        ({"balanced": True, "balance_tolerance": -1}, None, "balance_tolerance must be"),
        ({"balanced": True}, np.ones(10), "needs a balance_tolerance"),
        ({"size_max": 9}, [1, -1] * 5, "size_weight is negative at row 1"),
        ({"size_max": 9}, np.ones(9), r"size_weight has shape \(9,\)"),
        ({"size_max": 9}, np.full(10, 1e308), "size_weight adds up to inf"),
    ],
)
def test_bad_bounds(settings, size_weight, message):
    with pytest.raises(ValueError, match=message):
        ConstrainedKMeans(3, **settings).fit(SKEWED[:10], size_weight=size_weight)


def test_violations_name_the_clusters():
    labels = [0, 0, 0, 1, 2, 2]
    assert violations(labels, balanced=True).sizes.tolist() == [0, 1]
    assert violations(labels, size_min=[3, 1, 1, 1]).sizes.tolist() == [3]
    assert violations(labels, size_max=4, size_weight=[1, 1, 1, 5, 2, 2]).sizes.tolist() == [1]
    assert not violations(labels, size_min=1, size_max=3)


@pytest.mark.parametrize("bounds", [{"size_max": [2e30, 2, 2]}, {"size_min": [0, 4, 4]}])
def test_a_bound_lost_in_rounding_is_refused(bounds):
    with pytest.raises(ValueError, match=r"too small beside size_weight's total of 1e\+30"):
        ConstrainedKMeans(3, **bounds).fit(SKEWED[:10], size_weight=[1e30] + [1] * 9)


def test_rounding_does_not_swallow_tiny_bounds_or_demands():
    demands = np.random.default_rng(0).random(1000)
    model = ConstrainedKMeans(3, size_min=1e-12, fixed_centers=[[900, 900]], random_state=0)
    assert 0 in model.fit_predict(SKEWED, size_weight=demands)
    model = ConstrainedKMeans(3, size_max=[0, 99, 99], fixed_centers=[[1, 1]], random_state=0)
    assert 0 not in model.fit_predict(SKEWED, size_weight=demands**30)


def test_a_bound_that_cannot_bind_refines_as_kmeans_does():
    X, params = np.random.default_rng(0).normal(size=(80, 2)), {"refine": True, "random_state": 0}
    bounded = kmcore.ConstrainedKMeans(6, size_max=80, **params).fit(X)
    plain = kmcore.KMeans(6, **params).fit(X)
    np.testing.assert_array_equal(bounded.cluster_centers_, plain.cluster_centers_)
