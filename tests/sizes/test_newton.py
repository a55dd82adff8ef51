"""Newton's method nearly balances the loads, and fits that use it still end with exact labels."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import adversary
import reference
from kmcore import ConstrainedKMeans
from kmcore._data import MemoryDataset
from kmcore._native import engine
from kmcore.kmeans._constrained import _min_cost_flow

pytestmark = pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")

N, K = 12_000, 20


def solver_for(X, rates=None, supplies=None):
    rows = np.arange(len(X), dtype=np.int32)
    solver = engine.MinCostFlow(engine.Rows(X), rows, rates, supplies, K, 2)
    solver.margins[:] = 0.1
    return solver


def bounds(lower, upper):
    return np.full(K, lower), np.full(K, upper)


def cheapest(X, centers, potentials):
    return (reference.sq_distances(X, centers) + potentials[:K]).argmin(axis=1)


def misses(labels, size):
    return np.abs(np.bincount(labels, minlength=K) - size).sum() / 2


@pytest.fixture
def solved():
    """Rows, centers a few iterations into a fit, and their exact solution."""
    X = np.random.default_rng(0).normal(size=(N, 3))
    centers = ConstrainedKMeans(K, balanced=True, init=X[:K], max_iter=3).fit(X).cluster_centers_
    solver, potentials = solver_for(X), np.zeros(K + 1)
    for _ in range(4):  # The margins adapt with each pass.
        solver.solve(centers, *bounds(N // K, N // K), potentials, False)
    return X, centers, solver, potentials


@pytest.mark.parametrize(("lower", "upper"), [(600, 600), (550, 650), (0, 620), (580, N)])
def test_the_loads_come_within_the_tolerance_at_nearly_the_least_cost(solved, lower, upper):
    X, centers, solver, _ = solved
    potentials = np.zeros(K + 1)
    *_, is_met, imbalance = solver.approximate(
        centers, *bounds(lower, upper), potentials, 60, np.inf, False
    )
    loads = np.bincount(solver.labels, minlength=K)
    assert is_met
    assert_array_equal(solver.loads, loads)
    assert np.abs(loads - loads.clip(lower, upper)).sum() / 2 <= imbalance <= 60
    assert np.count_nonzero(solver.labels != cheapest(X, centers, potentials)) <= 15
    sq_distances = reference.sq_distances(X, centers)
    cost = sq_distances[np.arange(N), solver.labels].sum()
    solver.solve(centers, *bounds(lower, upper), potentials, False)
    assert cost == pytest.approx(sq_distances[np.arange(N), solver.labels].sum(), rel=2e-3)


def test_unequal_supplies_are_balanced(solved):
    X, centers, _, _ = solved
    supplies = np.random.default_rng(1).integers(1, 20, size=N)
    solver, size = solver_for(X, None, supplies), supplies.sum() // K
    is_met = solver.approximate(centers, *bounds(size, size + 1), np.zeros(K + 1), 60, np.inf, 0)[2]
    assert is_met
    assert np.abs(np.bincount(solver.labels, supplies) - size).sum() / 2 <= 61 * supplies.mean()


def test_the_prediction_follows_the_centers(solved):
    X, centers, solver, potentials = solved
    moved = centers * 1.02 + 0.03
    stale = misses(cheapest(X, moved, potentials), N // K)
    solver.predict(moved, *bounds(N // K, N // K), potentials)
    assert misses(cheapest(X, moved, potentials), N // K) < stale / 3


def test_only_rows_near_a_boundary_move_in_a_pass_over_the_open_ones(solved):
    X, centers, solver, potentials = solved
    before = solver.labels.copy()
    solver.approximate(centers[::-1].copy(), *bounds(0, N), np.zeros(K + 1), N, np.inf, True)
    moved = solver.labels != before
    assert 0 < moved.sum() <= solver.n_open < N / 2
    assert_array_equal(solver.labels[moved], cheapest(X, centers[::-1], np.zeros(K))[moved])
    assert_array_equal(solver.loads, np.bincount(solver.labels, minlength=K))
    costs = np.sort(reference.sq_distances(X, centers) + potentials[:K], axis=1)
    gaps = costs[:, 1] - costs[:, 0]
    assert np.median(gaps[moved]) < np.median(gaps[~moved]) / 3


def test_hopeless_potentials_are_refused(solved):
    _, centers, solver, potentials = solved
    potentials[0] = -1e3
    problem = centers, *bounds(N // K, N // K), potentials
    assert solver.approximate(*problem, 60, N / 2, False)[1:] == (1, False, N - N // K)
    assert solver.solve(*problem, False, N / 2) is None


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("kind", adversary.KINDS)
@pytest.mark.parametrize("max_iter", [1, 7])
def test_a_fit_ends_with_the_best_labels_and_the_same_bits(kind, max_iter):
    X = adversary.make(kind, 2, 6000, 5, np.float32)
    settings = {"balanced": True, "max_iter": max_iter, "random_state": 0}
    model = ConstrainedKMeans(K, **settings).fit(X)
    assert_array_equal(np.bincount(model.labels_), 300)
    assert reference.gain_of_best_cycle(X, model.cluster_centers_, model.labels_) <= 0
    for setting in ("baseline", "plain"), ("", "reference"):
        with adversary.forced(*setting):
            other = ConstrainedKMeans(K, n_threads=3, **settings).fit(X)
        assert_array_equal(other.labels_, model.labels_)


def test_a_callback_may_stop_a_fit_of_sparse_rows_at_any_iteration():
    X = scipy.sparse.csr_array(np.random.default_rng(0).normal(size=(6000, 4)).clip(0))
    model = ConstrainedKMeans(K, balanced=True, callback=lambda state: state.n_iter == 2)
    assert model.set_params(random_state=0).fit(X).n_iter_ == 2
    assert_array_equal(np.bincount(model.labels_), 300)
    assert reference.gain_of_best_cycle(X, model.cluster_centers_, model.labels_) <= 0


def test_fits_end_as_low_as_with_exact_steps_alone(monkeypatch):
    X = np.random.default_rng(0).lognormal(sigma=0.5, size=(8000, 3))

    def inertias():
        models = (ConstrainedKMeans(K, balanced=True, init=X[i::400]) for i in range(4))
        return [model.fit(X).inertia_ for model in models]

    with_newton = inertias()
    monkeypatch.setattr(_min_cost_flow, "_NEWTON_TOTAL", np.inf)
    assert with_newton != (exact := inertias())
    assert np.mean(with_newton) < 1.003 * np.mean(exact)


def far_groups(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(N, 8)) + 1000 * rng.normal(size=(3, 8))[rng.choice(3, N)]


@pytest.mark.parametrize("seed", range(3))
def test_clusters_that_span_far_groups_settle_as_soon_as_with_exact_steps(seed, monkeypatch):
    model, X = ConstrainedKMeans(K, balanced=True, random_state=0), far_groups(seed)
    n_iter = model.fit(X).n_iter_
    monkeypatch.setattr(_min_cost_flow, "_NEWTON_TOTAL", np.inf)
    assert n_iter <= model.fit(X).n_iter_ + 1


def test_a_small_move_of_a_center_does_not_send_a_far_group_down_the_paths():
    X = far_groups(0)
    centers = ConstrainedKMeans(K, balanced=True, random_state=0).fit(X).cluster_centers_
    flow = _min_cost_flow.MultiscaleFlow(
        MemoryDataset.of(X, None, "euclidean", 1), np.arange(N), None, K
    )
    for _ in range(2):  # The second solution changes no label, so no sample is due after it.
        flow.solve(centers, *bounds(N // K, N // K))
    centers = centers + np.random.default_rng(1).normal(size=centers.shape)
    flow.solve(centers, *bounds(N // K, N // K))
    assert flow._levels[0].solver.work["paths"] < N / 8
    assert reference.gain_of_best_cycle(X, centers, flow.labels) <= 0
