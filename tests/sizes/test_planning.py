"""The radius, the fewest clusters, new batches on fitted loads, and the weights of demands."""

import numpy as np
import pytest
from scipy.optimize import minimize

import reference
from kmcore import ConstrainedKMeans, ConstraintSearchError, InfeasibleConstraintsError
from kmcore.kmeans._constrained._fewest import fit_fewest

X = np.random.default_rng(0).lognormal(sigma=0.5, size=(400, 2))
DEMAND = np.random.default_rng(1).lognormal(size=400)


def reach(model, rows):
    return model.transform(rows)[np.arange(rows.shape[0]), model.labels_].max()


@pytest.mark.parametrize("n_columns", [1, 2, 10])
def test_a_center_is_the_nearest_to_the_mean_that_covers_its_rows(n_columns):
    rows = np.random.default_rng(n_columns).lognormal(size=(60, n_columns))
    mean = rows.mean(axis=0)
    radius = 0.85 * np.linalg.norm(rows - mean, axis=1).max()
    model = ConstrainedKMeans(1, max_radius=radius).fit(rows)
    within = {"type": "ineq", "fun": lambda c: radius**2 - np.square(rows - c).sum(axis=1)}
    best = minimize(lambda c: np.square(c - mean).sum(), mean, constraints=within, tol=1e-10)
    assert reach(model, rows) <= radius
    np.testing.assert_allclose(model.cluster_centers_[0], best.x, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("bounds", [{}, {"size_max": 150}])
def test_the_radius_holds(form, dtype, metric, bounds):
    rows = form(X.astype(dtype))
    model = ConstrainedKMeans(5, metric=metric, random_state=0, **bounds).fit(rows)
    radius = 0.8 * float(reach(model, rows))
    assert reach(model.set_params(max_radius=radius).fit(rows), rows) <= radius * (1 + 2e-7)
    assert model.loads_.max() <= bounds.get("size_max", 400)


def test_a_center_moves_to_an_outlier():
    rows = np.vstack((X, [[12, 12]]))
    model = ConstrainedKMeans(3, max_radius=4, init=X[:3]).fit(rows)
    assert model.cluster_centers_[model.labels_[-1]].tolist() == [12, 12]


def test_a_radius_that_is_too_small_names_rows():
    rows = [[0.0], [1], [5], [10]]
    with pytest.raises(InfeasibleConstraintsError, match="two of these 3 rows") as error:
        ConstrainedKMeans(2, max_radius=2).fit(rows)
    assert error.value.rows.tolist() == [0, 2, 3]
    with pytest.raises(InfeasibleConstraintsError, match=r"may join no cluster: 2\."):
        ConstrainedKMeans(2, max_radius=1, fixed_centers=[[0], [10]]).fit(rows)
    # No two corners of this triangle are too far apart, but its circumradius is 0.577.
    with pytest.raises(ConstraintSearchError, match="leave out these rows"):
        ConstrainedKMeans(1, max_radius=0.55).fit([[0, 0], [1, 0], [0.5, 0.866]])


def test_fixed_and_free_centers_share_a_radius():
    model = ConstrainedKMeans(2, max_radius=2.5, fixed_centers=[[0]], random_state=0)
    assert model.fit_predict([[2], [3], [7], [7], [7]]).tolist() == [0, 1, 1, 1, 1]
    assert model.cluster_centers_[1, 0] == pytest.approx(5.5, abs=1e-5)
    with pytest.raises(InfeasibleConstraintsError, match=r"may join no cluster: 1\."):
        model.predict_constrained([[1], [8.1]])


@pytest.mark.parametrize(
    ("settings", "arguments", "count"),
    [
        ({"size_max": 7}, {}, 3),
        ({"size_max": 20}, {}, 1),
        ({"size_max": 7, "balanced": True}, {}, 3),
        ({"size_max": [[7, 10]]}, {"size_weight": [[1, 2]] * 20}, 4),
        ({"size_max": 10}, {"size_weight": [6] * 17 + [1] * 3}, 17),
        ({"size_max": 10}, {"cannot_link": [(0, 1), (1, 2), (0, 2)]}, 3),
        ({"size_max": 10}, {"known_labels": [*"abcd", *[None] * 16]}, 4),
        ({"max_radius": 2.2}, {}, 4),
    ],
)
def test_auto_takes_the_fewest_clusters(settings, arguments, count):
    model = ConstrainedKMeans("auto", random_state=0, **settings)
    assert model.fit(np.arange(20.0)[:, None], **arguments).n_clusters_ == count
    assert not model.violations_


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {}, "needs size_max or max_radius"),
        ({"size_max": [300, 300]}, {}, "the same size_max for all clusters"),
        ({"size_max": 9}, {"allowed": np.ones((400, 50))}, "cannot take allowed"),
        ({"size_max": 9}, {"must_link_groups": [0] * 400}, "400 rows that must stay together"),
        ({"size_min": 250, "size_max": 300}, {}, "lower bounds on the sizes ask for 2 x 250"),
    ],
)
def test_auto_refuses(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        ConstrainedKMeans("auto", **settings).fit(X, **arguments)


def test_a_new_batch_starts_from_the_fitted_loads():
    model = ConstrainedKMeans(4, size_max=105, random_state=0).fit(X[:300])
    assert (model.loads_ + np.bincount(model.predict_constrained(X[300:]))).max() > 105
    labels = model.predict_constrained(X[300:], loads="fitted")
    assert (model.loads_ + np.bincount(labels, minlength=4)).max() == 105
    assert (labels == model.predict_constrained(X[300:], size_max=105 - model.loads_)).all()
    with pytest.raises(InfeasibleConstraintsError, match="hold 120 in all, too little for the 121"):
        model.predict_constrained(X[:121], loads="fitted")
    with pytest.raises(InfeasibleConstraintsError, match="Cluster 1 already has a size of 106"):
        model.predict_constrained(X[:1], loads=[0, 106, 0, 0])
    with pytest.raises(ValueError, match="same kind as in the fit, which had no size_weight"):
        model.predict_constrained(X, size_weight=DEMAND, loads="fitted")


@pytest.mark.parametrize(("name", "bound"), [("size_min", 1), ("size_max", 900)])
def test_rows_are_not_counted_against_bounds_on_demands(name, bound):
    model = ConstrainedKMeans(4, random_state=0, **{name: bound}).fit(X[:100], size_weight=9)
    with pytest.raises(ValueError, match=f"fitted with size_weight, so its {name} bounds sums"):
        model.predict_constrained(X[:40])
    assert np.bincount(model.predict_constrained(X[:40], **{name: 10})).tolist() == [10] * 4


def test_balance_of_demands_carries_over_to_a_batch_without_them():
    model = ConstrainedKMeans(4, balanced=True, balance_tolerance=0.01, random_state=0)
    model.fit(X[:100], size_weight=9)
    assert np.bincount(model.predict_constrained(X[:40])).tolist() == [10] * 4


def test_balance_counts_the_loads_and_the_batch_together():
    demands = np.column_stack((np.ones(400), DEMAND))
    model = ConstrainedKMeans(4, balanced=True, balance_tolerance=0.03, random_state=0)
    model.fit(X[:300], size_weight=demands[:300])
    labels = model.predict_constrained(X[300:], size_weight=demands[300:], loads="fitted")
    loads = model.loads_ + np.eye(4)[labels].T @ demands[300:]
    assert np.abs(loads / demands.sum(axis=0) * 4 - 1).max() <= 0.03 + 1e-12


def test_a_batch_may_lack_one_kind_of_demand():
    model = ConstrainedKMeans(2, size_max=[[2, 5]], fixed_centers=[[0], [9]])
    model.fit([[0], [0], [9]], size_weight=[[1, 2], [1, 0], [1, 5]])
    assert model.predict_constrained([[0]], size_weight=[[1, 0]], loads="fitted").tolist() == [1]


def test_decimal_loads_fill_up_exactly():
    model = ConstrainedKMeans(2, size_max=1, fixed_centers=[[0], [9]])
    model.fit([[0]] * 10 + [[9]] * 7, size_weight=0.1)
    assert model.predict_constrained([[0]] * 3, size_weight=0.1, loads="fitted").tolist() == [1] * 3


def test_demands_are_the_default_weights():
    model = ConstrainedKMeans(4, balanced=True, balance_tolerance=0.05, random_state=0)
    both = model.fit(X, sample_weight=DEMAND, size_weight=DEMAND).cluster_centers_
    assert (model.fit(X, size_weight=DEMAND).cluster_centers_ == both).all()
    # Rows without demand still count, so a quota leaves the objective as it is.
    model.set_params(balanced=False, balance_tolerance=0, size_max=3)
    model.fit(X, size_weight=np.arange(400) < 12)
    own = reference.sq_distances(X, model.cluster_centers_)[np.arange(400), model.labels_]
    assert model.inertia_ == pytest.approx(own.sum())


def test_the_last_search_gains_where_some_demands_are_very_large(monkeypatch):
    model = ConstrainedKMeans(6, balanced=True, balance_tolerance=0.002, random_state=0)
    demands = np.random.default_rng(0).lognormal(sigma=1.3, size=(4, 400))
    polished = np.array([model.fit(X, size_weight=each).inertia_ for each in demands])
    assert np.abs(model.loads_ / demands[-1].sum() * 6 - 1).max() <= 0.002 + 1e-12
    monkeypatch.setattr("kmcore.kmeans._constrained._solver.polish_rounds", lambda *_: 0)
    plain = np.array([model.fit(X, size_weight=each).inertia_ for each in demands])
    assert (polished <= plain).all()
    assert polished.sum() < plain.sum()


@pytest.mark.parametrize("n_columns", [1, 2, 8])
def test_a_radius_just_over_that_of_the_smallest_ball_is_met(n_columns):
    inside = np.random.default_rng(0).uniform(0, 1 / n_columns, (50, n_columns))
    rows = np.vstack((inside, np.eye(n_columns), -np.eye(n_columns)))
    assert reach(ConstrainedKMeans(1, max_radius=1.0001).fit(rows), rows) <= 1.0001


@pytest.mark.parametrize("least", [1, 2, 7, 40, 99, 100])
def test_the_way_down_finds_the_fewest_with_few_failed_searches(least):
    failures = []

    def fit(count, is_brief):
        if count < least * (1.2 if is_brief else 1):
            failures.append(is_brief)
            raise ConstraintSearchError("")
        return count

    assert fit_fewest(range(1, 101), fit, True) == least
    assert failures.count(False) <= 3
