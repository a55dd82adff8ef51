"""Without pairs or demands, labels are optimal for their centers, by SciPy's solvers."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from scipy.optimize import linear_sum_assignment, linprog

import adversary
import reference
from kmcore import ConstrainedKMeans
from kmcore._native import engine
from kmcore.kmeans._constrained import _min_cost_flow


def least_cost(costs, lower, upper, supplies=None):
    """Solve the transport problem. `costs` are for whole rows, which may be split."""
    n, k = costs.shape
    supplies = np.ones(n) if supplies is None else supplies
    whole = scipy.sparse.kron(scipy.sparse.eye(n), np.ones((1, k)))
    loads = scipy.sparse.kron(supplies[None], scipy.sparse.eye(k))
    bounds = np.concatenate((np.broadcast_to(upper, k), -np.broadcast_to(lower, k)))
    scale = costs.mean() or 1
    result = linprog(
        costs.ravel() / scale, scipy.sparse.vstack((loads, -loads)), bounds, whole, np.ones(n)
    )
    assert result.success
    return result.fun * scale


def random_bounds(rng, total, k):
    sizes = rng.multinomial(total, rng.dirichlet(np.full(k, 3)))
    below, above = rng.integers(1 + total // k, size=(2, k)) * (rng.random((2, k)) < 0.6)
    return np.maximum(sizes - below, 0), sizes + above


@pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["blobs", "noise", "ties", "duplicates", "far offset"])
@pytest.mark.parametrize("seed", range(8))
def test_against_linear_programming(kind, seed):
    rng = np.random.default_rng(seed)
    n, d, k = rng.integers(30, 700), rng.integers(1, 20), rng.integers(2, 10)
    X = adversary.make(kind, seed, n, d, [np.float64, np.float32][seed % 2])
    X = scipy.sparse.csr_array(X) if seed % 3 == 0 else X
    weights = [np.ones(n), rng.random(n), rng.integers(3, size=n)][seed // 3]
    lower, upper = random_bounds(rng, n, k)
    model = ConstrainedKMeans(
        k, size_min=lower, size_max=upper, max_iter=1 + seed**2, random_state=seed
    ).fit(X, sample_weight=weights)
    sizes = np.bincount(model.labels_, minlength=k)
    assert ((lower <= sizes) & (sizes <= upper)).all()
    costs = weights[:, None] * reference.sq_distances(X, model.cluster_centers_)
    assert model.inertia_ == pytest.approx(costs[np.arange(n), model.labels_].sum(), rel=1e-12)
    assert model.inertia_ == pytest.approx(least_cost(costs, lower, upper), rel=1e-8)


@pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")
@pytest.mark.parametrize("kind", adversary.KINDS)
@pytest.mark.parametrize(("n", "k"), [(600, 5), (480, 40), (60, 60)])
def test_against_the_assignment_problem(kind, n, k):
    X = adversary.make(kind, 1, n, 4, np.float64)
    model = ConstrainedKMeans(k, balanced=True, max_iter=3, random_state=0).fit(X)
    assert_array_equal(np.bincount(model.labels_), n // k)
    seats = np.repeat(reference.sq_distances(X, model.cluster_centers_), n // k, axis=1)
    assert model.inertia_ == pytest.approx(seats[linear_sum_assignment(seats)].sum(), rel=1e-12)


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("kind", ["blobs", "noise", "ties", "duplicates", "far groups"])
def test_no_cycle_of_moves_gains_on_many_rows(kind):
    X, k = adversary.make(kind, 2, 40_000, 5, np.float32), 20
    model = ConstrainedKMeans(k, balanced=True, max_iter=6, random_state=0).fit(X)
    assert_array_equal(np.bincount(model.labels_), 2000)
    assert reference.gain_of_best_cycle(X, model.cluster_centers_, model.labels_) <= 0


@pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["noise", "ties", "blobs"])
@pytest.mark.parametrize(("lower", "upper"), [(10, 10), (8, 11)])
def test_after_newton_steps_and_with_more_clusters_than_near_arcs(kind, lower, upper, monkeypatch):
    monkeypatch.setattr(_min_cost_flow, "_NEWTON_TOTAL", 0)
    X, k = adversary.make(kind, 3, 450, 4, np.float64), 45
    settings = {"size_min": lower, "size_max": upper, "init": X[:k] / 4, "max_iter": 5, "tol": 0}
    model, other = (ConstrainedKMeans(k, n_threads=n, **settings).fit(X) for n in (1, 3))
    assert_array_equal(model.labels_, other.labels_)
    sizes = np.bincount(model.labels_, minlength=k)
    assert ((lower <= sizes) & (sizes <= upper)).all()
    costs = reference.sq_distances(X, model.cluster_centers_)
    assert model.inertia_ == pytest.approx(least_cost(costs, lower, upper), rel=1e-8)


def test_pinned_rows_use_up_room(blobs):
    X, _ = blobs
    known = np.where(np.arange(200) < 45, 0, -1)
    model = ConstrainedKMeans(4, balanced=True, random_state=0).fit(X, known_labels=known)
    assert_array_equal(model.labels_[:45], 0)
    assert_array_equal(np.bincount(model.labels_), 50)
    sq_distances, room = (
        reference.sq_distances(X, model.cluster_centers_),
        np.array([5, 50, 50, 50]),
    )
    best = sq_distances[:45, 0].sum() + least_cost(sq_distances[45:], room, room)
    assert model.inertia_ == pytest.approx(best, rel=1e-9)


def test_cosine(form):
    X = np.random.default_rng(0).random((90, 6)) ** 3
    X[:4] = 0
    model = ConstrainedKMeans(3, balanced=True, metric="cosine", random_state=0).fit(form(X))
    assert_array_equal(np.bincount(model.labels_), 30)
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    costs = 1 - X / np.where(lengths > 0, lengths, 1) @ model.cluster_centers_.T
    assert model.inertia_ == pytest.approx(least_cost(costs, 30, 30), rel=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predict_constrained_is_optimal_for_the_batch(blobs, dtype):
    X, groups = blobs
    model = ConstrainedKMeans(4, balanced=True, random_state=0).fit(X)
    batch = X[groups > 0][:42].astype(dtype)
    sq_distances = reference.sq_distances(batch, model.cluster_centers_)
    assert_array_equal(model.predict(batch), sq_distances.argmin(axis=1))
    cost = sq_distances[np.arange(42), model.predict_constrained(batch)].sum()
    assert cost == pytest.approx(least_cost(sq_distances, 10, 11), rel=1e-9)
    assert np.bincount(model.predict_constrained(batch[:3])).max() == 1

    model.set_params(balanced=False, size_min=50)
    labels = model.predict_constrained(batch, size_min=[1, 2, 3, 4], size_max=13)
    best = least_cost(sq_distances, np.arange(1, 5), 13)
    assert sq_distances[np.arange(42), labels].sum() == pytest.approx(best, rel=1e-9)
    assert_array_equal(model.predict_constrained(batch, size_min=0), model.predict(batch))


@pytest.mark.parametrize("seed", range(12))
def test_potentials_for_unequal_supplies_reach_the_dual_optimum(seed):
    rng = np.random.default_rng(seed)
    n, k = 150, 2 + seed
    X = adversary.make(["blobs", "ties", "duplicates"][seed % 3], seed, n, 3, np.float64)
    centers, supplies = X[:k].copy(), rng.integers(1, 10 ** (1 + seed % 4), size=n)
    rates, potentials = 1 - rng.random(n), np.zeros(k + 1)
    lower, upper = random_bounds(rng, supplies.sum(), k)
    solver = engine.MinCostFlow(engine.Rows(X), np.arange(n, dtype=np.int32), rates, supplies, k, 1)
    solver.solve(centers, lower, upper, potentials, False)
    assert_array_equal(solver.loads, np.bincount(solver.labels, supplies, k))
    units, potentials = (
        rates[:, None] * reference.sq_distances(X, centers),
        potentials[:k] - potentials[k],
    )
    dual = supplies @ (units + potentials).min(axis=1) - potentials @ np.where(
        potentials > 0, upper, lower
    )
    best = least_cost(supplies[:, None] * units, lower, upper, supplies)
    assert dual == pytest.approx(best, rel=1e-8)


def least_balanced_cost(costs):
    seats = np.repeat(costs, len(costs) // costs.shape[1], axis=1)
    return seats[linear_sum_assignment(seats)].sum()


@pytest.mark.parametrize("gap", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("seed", range(4))
def test_potentials_from_a_wide_gap_do_not_outlast_it(gap, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 2))
    X[rng.permutation(600)[:300], 0] += gap
    model = ConstrainedKMeans(10, balanced=True, random_state=seed).fit(X)
    sq_distances = reference.sq_distances(X, model.cluster_centers_)
    best = pytest.approx(least_balanced_cost(sq_distances), rel=1e-12)
    assert model.inertia_ == best
    assert sq_distances[np.arange(600), model.predict_constrained(X)].sum() == best


@pytest.mark.parametrize("heaviest", [1e10, 1e40, 1e100])
def test_light_rows_count_beside_a_heavy_one(heaviest):
    rng = np.random.default_rng(0)
    X, weights = rng.lognormal(size=(300, 2)), rng.lognormal(size=300)
    X[0], weights[0] = 1, heaviest
    model = ConstrainedKMeans(5, balanced=True, random_state=0).fit(X, sample_weight=weights)
    costs = weights[:, None] * reference.sq_distances(X, model.cluster_centers_)
    assert model.inertia_ == pytest.approx(least_balanced_cost(costs), rel=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_few_paths_for_supplies_of_all_sizes(seed):
    rng = np.random.default_rng(seed)
    n = k = 20
    X, supplies = rng.normal(size=(n, 3)), (10 ** (15 * rng.random(n))).astype(np.int64)
    rows, potentials = np.arange(n, dtype=np.int32), np.zeros(k + 1)
    solver = engine.MinCostFlow(engine.Rows(X), rows, supplies.min() / supplies, supplies, k, 1)
    solver.solve(X[::-1].copy(), supplies * 7 // 10, supplies * 13 // 10, potentials, False)
    assert solver.work["paths"] < n * k
