"""Demands and pairs with sizes on so many rows that each keeps only a few candidate clusters."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kmcore import ConstrainedKMeans, constraints
from kmcore._native.generalized_assignment import Assignment
from kmcore.kmeans._constrained import _solver

N, K = 4200, 16
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 2))
DEMAND = RNG.lognormal(sigma=0.5, size=N)
EVEN = {"balanced": True, "balance_tolerance": 0.05}
GIVEN = {
    "demands": {"size_weight": DEMAND},
    "some without demand": {"size_weight": DEMAND * (np.arange(N) % 3 > 0)},
    "pairs": {"cannot_link": RNG.permutation(N)[:400].reshape(-1, 2)},
    "groups and labels": {
        "must_link_groups": np.where(np.arange(N) < 200, np.arange(N) // 2, -1),
        "known_labels": np.where(np.arange(N) >= N - 3, np.arange(N) % 3, -1),
    },
}


@pytest.fixture
def fallbacks(monkeypatch):
    """List the calls that build the slower assigner."""
    calls, build = [], _solver.assigner_for
    monkeypatch.setattr(_solver, "assigner_for", lambda *args: calls.append(1) or build(*args))
    return calls


@pytest.mark.parametrize("case", GIVEN)
def test_the_shortcut_meets_the_constraints_on_any_threads(case, fallbacks):
    one, three = (
        ConstrainedKMeans(K, **EVEN, random_state=0, n_threads=count).fit(X, **GIVEN[case])
        for count in (1, 3)
    )
    assert not fallbacks
    assert not constraints.violations(one.labels_, **EVEN, **GIVEN[case])
    assert (one.labels_ == three.labels_).all()
    assert (one.cluster_centers_ == three.cluster_centers_).all()


@pytest.mark.parametrize("sample_weight", [DEMAND, np.ones(N)], ids=["by demand", "alike"])
def test_its_labels_cost_about_what_those_of_the_flow_do(sample_weight):
    given = {"sample_weight": sample_weight, "size_weight": DEMAND}
    model = ConstrainedKMeans(K, **EVEN, random_state=0).fit(X, **given)
    labels = model.predict_constrained(X, **given)
    costs = cdist(X, model.cluster_centers_, "sqeuclidean")[np.arange(N), labels]
    assert model.inertia_ <= 1.002 * (sample_weight @ costs)


def test_under_slack_bounds_each_row_has_its_nearest_center():
    model = ConstrainedKMeans(K, size_max=DEMAND.sum() / 2, random_state=0)
    assert (model.fit_predict(X, size_weight=DEMAND) == model.predict(X)).all()


@pytest.mark.parametrize("max_iter", [1, 3, 300])
def test_the_longer_search_goes_on_where_quick_labels_are_poor(max_iter, fallbacks):
    demand, bounds = DEMAND**3, {"balanced": True, "balance_tolerance": 1e-5}
    model = ConstrainedKMeans(K, **bounds, max_iter=max_iter, tol=1e-2, random_state=0)
    labels = model.fit_predict(X, size_weight=demand)
    assert fallbacks
    assert model.n_iter_ <= max_iter
    assert not constraints.violations(labels, **bounds, size_weight=demand)


def test_candidates_are_the_cheapest_allowed_whatever_came_before():
    rng, n, k, width = np.random.default_rng(1), 200, 9, 4
    mask = rng.random((n, k)) < 0.6
    mask[:, 0] = True
    edges = np.zeros(n + 1, np.int64), np.empty(0, np.int32), np.empty(0)
    pins, labels = np.full((2, n), -1, np.int32)
    bounds, potentials = np.zeros((k, 1), np.int64), np.zeros((k, 1))
    bits, demands = np.packbits(mask, axis=1, bitorder="little"), np.ones((n, 1), np.int64)
    problem = Assignment(*edges, pins, bits, demands, bounds, bounds, potentials, labels, width)
    for _ in range(3):
        costs = rng.integers(5, size=(n, k)).astype(float)
        labels[:], potentials[:] = -1, rng.integers(3, size=(k, 1))
        problem.add_costs(costs, np.full(n, 2.0), np.arange(n, dtype=np.int32))
        keys = np.where(mask, 2 * costs + potentials.T, np.inf)
        order = np.argsort(keys, kind="stable")[:, :width]
        order = np.where(np.take_along_axis(mask, order, 1), order, order[:, :1])
        clusters, listed = problem.candidates()
        assert (order == clusters.T).all()
        assert (2 * np.take_along_axis(costs, order, 1) == listed.T).all()


def test_a_node_keeps_its_candidates_only_while_they_are_the_cheapest():
    rng, n, k, width = np.random.default_rng(2), 300, 9, 3
    edges = np.zeros(n + 1, np.int64), np.empty(0, np.int32), np.empty(0)
    pins, labels = np.full((2, n), -1, np.int32)
    bounds, potentials = np.zeros((k, 1), np.int64), rng.random((k, 1))
    demands, costs = np.ones((n, 1), np.int64), rng.random((n, k))
    problem = Assignment(*edges, pins, None, demands, bounds, bounds, potentials, labels, width)
    for _ in range(4):
        costs += rng.random((n, k)) / 20
        problem.add_costs(costs, np.ones(n), np.arange(n, dtype=np.int32))
        clusters, listed = (each.T for each in problem.candidates())
        cheapest = np.argsort(costs + potentials.T)[:, : width - 1]
        assert (cheapest[:, :, None] == clusters[:, None]).any(axis=2).all()
        assert (listed == np.take_along_axis(costs, clusters, 1)).all()
