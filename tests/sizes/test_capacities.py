"""Several capacities and allowed clusters, against brute force and SciPy's `milp`."""

import hashlib
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

import reference
from kmcore import ConstrainedKMeans, InfeasibleConstraintsError, KMeans
from kmcore._native import engine
from kmcore.constraints import check, pairs_from_labels, violations

pytestmark = pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")

X = np.random.default_rng(0).random((300, 2))
DEMANDS = np.column_stack((np.ones(300), np.random.default_rng(1).lognormal(size=300)))


def tiny_case(seed):
    """Return rows, centers, bounds, the arguments of the fit, and all labels that meet them."""
    rng = np.random.default_rng(seed)
    n, k, m = rng.integers(4, 9), rng.integers(2, 4), rng.integers(1, 4)
    demands = rng.integers(1, 5, (n, m))
    mean = demands.sum(axis=0) // k
    lower, upper = (mean - rng.integers(0, 9, (k, m))).clip(0), mean + rng.integers(1, 6, (k, m))
    allowed = rng.random((n, k)) < rng.choice([0.85, 1])
    together, apart = (rng.integers(0, n, (rng.integers(3), 2)) for _ in range(2))
    pins = np.where(rng.random(n) < 0.1, 0, -1)
    labels = np.array(list(itertools.product(range(k), repeat=n)))
    loads = np.einsum("lnk,nm->lkm", np.eye(k, dtype=int)[labels], demands)
    fits = ((lower <= loads) & (loads <= upper)).all(axis=(1, 2))
    fits &= allowed[np.arange(n), labels].all(axis=1) & ((pins < 0) | (labels == pins)).all(axis=1)
    fits &= (labels[:, together[:, 0]] == labels[:, together[:, 1]]).all(axis=1)
    fits &= (labels[:, apart[:, 0]] != labels[:, apart[:, 1]]).all(axis=1)
    known = {"size_weight": demands, "allowed": allowed, "known_labels": pins}
    known |= {"must_link": together, "cannot_link": apart}
    bounds = {"size_min": lower, "size_max": upper}
    return rng.random((n, 2)), rng.random((k, 2)), bounds, known, labels[fits]


@pytest.mark.parametrize("first", [0, pytest.param(40, marks=pytest.mark.exhaustive)])
def test_tiny_problems_are_decided_and_solved_exactly(first):
    outcomes = set()
    for rows, centers, bounds, known, feasible in map(tiny_case, range(first, first + 40)):
        n, k = len(rows), len(centers)
        verdict = check(n, k, **bounds, **known)
        model = ConstrainedKMeans(k, fixed_centers=centers, **bounds)
        outcomes.add(verdict.status)
        if len(feasible) == 0:
            assert verdict.status == "infeasible"
            with pytest.raises(InfeasibleConstraintsError):
                model.fit(rows, **known)
            continue
        assert verdict.labels.tolist() in feasible.tolist()
        assert model.fit_predict(rows, sample_weight=1, **known).tolist() in feasible.tolist()
        if not known["allowed"].all():
            costs = reference.sq_distances(rows, centers)[np.arange(n), feasible].sum(axis=1)
            assert model.inertia_ == pytest.approx(costs.min())
        moving = ConstrainedKMeans(k, random_state=0, **bounds)
        assert moving.fit_predict(rows, **known).tolist() in feasible.tolist()
    assert outcomes == {"feasible", "infeasible"}


@pytest.mark.parametrize(("columns", "share"), [([0, 1], 1), ([0], 0.6), ([0, 1], 0.6)])
def test_the_cost_is_near_that_of_milp(columns, share):
    n, k, rng = 80, 4, np.random.default_rng(2)
    rows, demands = X[:n], DEMANDS[:n, columns]
    allowed = (rng.random((n, k)) < share) | np.eye(k, dtype=bool)[np.arange(n) % k]
    upper = np.tile(1.05 * demands.sum(axis=0) / k, (k, 1))
    model = ConstrainedKMeans(k, size_max=upper, random_state=0)
    model.fit(rows, sample_weight=1, size_weight=demands, allowed=allowed)
    best = milp(
        reference.sq_distances(rows, model.cluster_centers_).ravel(),
        constraints=[
            LinearConstraint(sparse.kron(demands.T, sparse.eye(k)), ub=upper.T.ravel()),
            LinearConstraint(sparse.kron(sparse.eye(n), np.ones((1, k))), 1, 1),
        ],
        integrality=1,
        bounds=Bounds(0, allowed.ravel()),
    )
    assert best.fun * (1 - 2e-4) <= model.inertia_ <= best.fun * 1.002
    np.testing.assert_allclose(model.loads_, np.eye(k)[model.labels_].T @ demands)
    assert (model.loads_ <= upper).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_everything_at_once(form, metric):
    truth = np.arange(300) % 5
    together, apart = pairs_from_labels(truth, 150, random_state=0)
    allowed = (np.random.default_rng(0).random((300, 5)) < 0.7) | np.eye(5, dtype=bool)[truth]
    known = {"must_link": together, "cannot_link": apart, "size_weight": DEMANDS}
    known |= {"allowed": sparse.csr_array(allowed), "known_labels": np.r_[0, 1, [-1] * 298]}
    bounds = {"balanced": True, "balance_tolerance": 0.05}
    model = ConstrainedKMeans(5, metric=metric, random_state=0, **bounds).fit(form(X), **known)
    assert not violations(model.labels_, **bounds, **known)
    assert allowed[np.arange(300), model.labels_].all()
    assert np.abs(model.loads_ / DEMANDS.sum(axis=0) * 5 - 1).max() <= 0.05 + 1e-12


def test_a_soft_pair_breaks_only_if_that_pays():
    rows, allowed = [[0.0], [1], [10], [11]], [[1, 0], [1, 1], [1, 1], [0, 1]]
    for weight, labels, objective in (50, [0, 0, 1, 1], 52), (90, [0, 1, 1, 1], 82):
        model = ConstrainedKMeans(2, fixed_centers=[[0], [10]], cannot_link_weight=weight)
        assert model.fit_predict(rows, cannot_link=[(0, 1)], allowed=allowed).tolist() == labels
        assert model.objective_ == objective


def test_centers_start_where_their_rows_are():
    corners = np.repeat(np.array(list(np.ndindex(3, 3))), 20, axis=0)
    rows, own = 10 * corners + X[:180], np.arange(180) // 20
    allowed = np.eye(9, dtype=bool)[own] | np.eye(9, dtype=bool)[(own + 1 + np.arange(180) % 2) % 9]
    assert (ConstrainedKMeans(9, random_state=0).fit_predict(rows, allowed=allowed) == own).all()


def test_what_cannot_bind_gives_kmeans():
    model = ConstrainedKMeans(4, size_max=[[300, 1e9]], random_state=0)
    model.fit(X, size_weight=DEMANDS, allowed=np.ones((300, 4)))
    assert (model.cluster_centers_ == KMeans(4, random_state=0).fit(X).cluster_centers_).all()


def test_frames_are_matched_by_name():
    depots = pd.DataFrame([[0.0, 0], [1, 1]], index=["south", "north"])
    bounds = pd.DataFrame({"load": [1e9, 50], "stops": [300, 100]}, index=["north", "south"])
    allowed = pd.DataFrame({"north": True, "south": np.arange(300) % 2 == 0})
    model = ConstrainedKMeans(2, fixed_centers=depots, size_max=bounds)
    model.fit(X, size_weight=pd.DataFrame(DEMANDS, columns=["stops", "load"]), allowed=allowed)
    assert 49 < model.loads_[0, 1] <= 50
    assert model.labels_[1::2].all()


def test_stored_hash_on_any_threads():
    rows = (engine.integers(1, 12_000) % np.uint64(50)).reshape(-1, 2)
    demands = np.column_stack((np.ones(6000), 1 + np.arange(6000) % 7))
    found = set()
    for n_threads in 1, 3:
        model = ConstrainedKMeans(12, balanced=True, balance_tolerance=0.02, max_radius=13)
        model.set_params(init="k-means++", max_iter=6, random_state=0, n_threads=n_threads)
        model.fit(rows, size_weight=demands)
        found.add(hashlib.sha256(model.labels_.tobytes() + model.cluster_centers_.tobytes()))
    assert {each.hexdigest()[:12] for each in found} == {"60acd9c3e89a"}


def mask(*texts):
    return np.array([[digit == "1" for digit in text] for text in texts])


@pytest.mark.parametrize(
    ("arguments", "message", "rows"),
    [
        ({"allowed": mask("111", "000", "111", "000")}, "may join no cluster: 1, 3", [1, 3]),
        (
            {"allowed": mask("011", "111", "111", "111"), "known_labels": [0, 0, -1, -1]},
            "clusters of their labels: 0",
            [0],
        ),
        (
            {"allowed": mask("100", "111", "011", "111"), "must_link": [(0, 2)]},
            "together have no cluster in common",
            [0, 2],
        ),
        (
            {"allowed": mask("110", "110", "111", "100"), "size_max": [1, 1, 4]},
            "room for 2 in clusters 0, 1, but rows of size 3 may join no other: 0, 1, 3",
            [0, 1, 3],
        ),
        (
            {"allowed": mask("110", "110", "111", "110"), "size_min": [0, 0, 2]},
            "ask for 2 in cluster 2, but only rows of size 1 may go there: 2",
            [2],
        ),
        (
            {"allowed": mask("100", "110", "010", "111"), "cannot_link": [(0, 1), (1, 2)]},
            "in their allowed clusters",
            [0, 1, 2],
        ),
        (
            {"size_weight": pd.DataFrame({"a": [1] * 4, "b": [1, 2, 9, 1]}), "size_max": [[2, 8]]},
            r"Sizes by size_weight\['b'\] cannot be met. Row 2: a size of 9",
            [2],
        ),
    ],
)
def test_an_infeasible_problem_names_its_fault(arguments, message, rows):
    verdict = check(4, 3, **arguments)
    assert (verdict.status, verdict.rows.tolist()) == ("infeasible", rows)
    bounds = {name: value for name, value in arguments.items() if name in ("size_min", "size_max")}
    known = {name: value for name, value in arguments.items() if name not in bounds}
    with pytest.raises(InfeasibleConstraintsError, match=message):
        ConstrainedKMeans(3, **bounds).fit(X[:4], **known)


def test_a_long_chain_of_allowed_clusters_is_followed():
    """Row i may join clusters i and i + 1, and only one way to place them all fits."""
    allowed = sparse.eye(200, dtype=bool) + sparse.eye(200, k=1, dtype=bool)
    assert (check(200, 200, size_max=1, allowed=allowed).labels == np.arange(200)).all()


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"allowed": np.ones((300, 2))}, r"allowed has shape \(300, 2\)"),
        ({}, {"allowed": np.full((300, 3), 0.5)}, "only True and False"),
        ({}, {"allowed": np.full((300, 3), np.nan)}, "only True and False"),
        ({"size_max": [200, 400]}, {"size_weight": DEMANDS}, r"shape \(1, 2\) or \(3, 2\)"),
        ({"size_max": 200}, {"size_weight": DEMANDS * [1, -1]}, r"size_weight\[:, 1\] is negative"),
        ({"size_max": 200}, {"size_weight": DEMANDS.T}, r"size_weight has shape \(2, 300\)"),
    ],
)
def test_bad_input(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        ConstrainedKMeans(3, **settings).fit(X, **arguments)


def test_violations_lists_barred_rows_and_either_capacity():
    demands, allowed = [[1, 5], [1, 1], [1, 1]], mask("100", "100", "010")
    broken = violations([0, 1, 1], allowed=allowed, size_weight=demands, size_max=[[2, 4]])
    assert (broken.allowed.tolist(), broken.sizes.tolist(), len(broken)) == ([1], [0], 2)
