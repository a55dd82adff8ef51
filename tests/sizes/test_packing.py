"""Sizes with demands, pairs and groups: feasible or refuted, by brute force on tiny cases."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import adversary
import reference
from kmcore import ConstrainedKMeans, ConstraintSearchError, InfeasibleConstraintsError
from kmcore.constraints import check, pairs_from_labels, violations

pytestmark = pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")


def tiny_case(seed):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(5, 9), rng.integers(2, 4)
    demands = rng.integers(seed % 2, 9, size=n) + (np.arange(n) == 0) if seed % 3 else None
    mean = (n if demands is None else demands.sum()) // k
    bounds = {
        "size_min": np.maximum(1, mean - rng.integers(3, size=k)),
        "size_max": mean + 1 + rng.integers(2, size=k),
    }
    known = {
        "size_weight": demands,
        "must_link": rng.integers(n, size=(rng.integers(3), 2)),
        "cannot_link": [rng.choice(n, 2, replace=False) for _ in range(rng.integers(4))],
        "known_labels": np.where(rng.random(n) < 0.15, rng.integers(k, size=n), -1),
    }
    return rng.normal(size=(n, 2)), k, bounds, known


def all_feasible(n, k, size_min, size_max, size_weight, must_link, cannot_link, known_labels):
    labels = np.array(list(itertools.product(range(k), repeat=n)))
    loads = np.einsum(
        "lnk,n->lk", np.eye(k)[labels], np.ones(n) if size_weight is None else size_weight
    )
    fits = ((size_min <= loads) & (loads <= size_max)).all(axis=1)
    fits &= ((known_labels < 0) | (labels == known_labels)).all(axis=1)
    for one, other in must_link:
        fits &= labels[:, one] == labels[:, other]
    for one, other in cannot_link:
        fits &= labels[:, one] != labels[:, other]
    return labels[fits]


def sse(X, labels):
    return sum(((X[labels == c] - X[labels == c].mean(axis=0)) ** 2).sum() for c in set(labels))


def test_verdicts_and_fits_against_brute_force():
    counts = {"feasible": 0, "infeasible": 0}
    for seed in range(300):
        X, k, bounds, known = tiny_case(seed)
        feasible = all_feasible(len(X), k, **bounds, **known).tolist()
        verdict = check(len(X), k, **bounds, **known)
        assert verdict.status == ("feasible" if feasible else "infeasible"), seed
        counts[verdict.status] += 1
        model = ConstrainedKMeans(k, **bounds, random_state=seed)
        if feasible:
            assert verdict.labels.tolist() in feasible, seed
            assert model.fit_predict(X, **known).tolist() in feasible, seed
        else:
            with pytest.raises(InfeasibleConstraintsError):
                model.fit(X, **known)
    assert min(counts.values()) > 50


@pytest.mark.sampled(every=4)
@pytest.mark.parametrize("seed", range(25))
def test_refine_finds_the_optimum(seed):
    cases = map(tiny_case, itertools.count(1000 + 50 * seed))
    X, k, bounds, known = next(c for c in cases if check(len(c[0]), c[1], **c[2], **c[3]))
    best = min(sse(X, labels) for labels in all_feasible(len(X), k, **bounds, **known))
    model = ConstrainedKMeans(k, **bounds, refine=True, random_state=0)
    model.fit(X, sample_weight=1, **known)
    assert model.inertia_ == pytest.approx(best)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("with_demands", [False, True])
def test_everything_at_once(form, metric, with_demands):
    rng = np.random.default_rng(0)
    X, truth = adversary.make("blobs", 0, 600, 5, np.float64), np.arange(600) % 6
    must_link, cannot_link = pairs_from_labels(truth, 400, random_state=0)
    demands = rng.integers(20, size=600) if with_demands else None
    labels = ConstrainedKMeans(
        6, balanced=True, balance_tolerance=0.01 * with_demands, metric=metric, random_state=0
    ).fit_predict(
        form(X),
        sample_weight=rng.integers(4, size=600),
        must_link=must_link,
        cannot_link=cannot_link,
        known_labels=np.where(np.arange(600) < 20, truth, -1),
        size_weight=demands,
    )
    loads = np.bincount(labels, demands)
    assert np.abs(loads / loads.mean() - 1).max() <= 0.01 * with_demands
    assert_array_equal(labels[:20], truth[:20])
    assert_array_equal(*labels[must_link].T)
    assert np.not_equal(*labels[cannot_link].T).all()


@pytest.mark.parametrize("with_pairs", [False, True])
def test_the_objective_never_rises_once_feasible(with_pairs, monkeypatch):
    from kmcore.kmeans._constrained._size_assigners import PackingAssigner

    rng = np.random.default_rng(1)
    X, costs, step = rng.normal(size=(500, 2)), [], PackingAssigner.step

    def spy(assigner, centers):
        totals = step(assigner, centers)
        if not assigner.warming:
            costs.append(
                reference.sq_distances(X, centers)[np.arange(500), assigner.labels()].sum()
            )
        return totals

    monkeypatch.setattr(PackingAssigner, "step", spy)
    monkeypatch.setattr("kmcore.kmeans._constrained._size_assigners._RELAXED_STEPS", 1)
    apart = pairs_from_labels(np.arange(500) % 8, 600 * with_pairs, random_state=0)[1]
    ConstrainedKMeans(8, balanced=True, balance_tolerance=0.01, tol=0, random_state=0).fit(
        X, sample_weight=1, size_weight=rng.lognormal(size=500), cannot_link=apart
    )
    assert len(costs) > 4
    assert (np.diff(costs) <= 1e-10).all()


def test_demands_are_apart_from_sample_weights():
    model = ConstrainedKMeans(2, init=[[0], [9]], size_max=4)
    model.fit([[0], [1], [2], [9]], sample_weight=[1, 3, 1, 1], size_weight=[3, 1, 1, 1])
    assert model.labels_.tolist() == [0, 0, 1, 1]
    assert model.cluster_centers_.tolist() == [[0.75], [5.5]]


def test_decimal_demands_fill_a_bound_exactly():
    demands = [0.1] * 10 + [0.3, 0.7]
    labels = ConstrainedKMeans(2, size_min=1, size_max=1, random_state=0).fit_predict(
        np.arange(12)[:, None], size_weight=demands
    )
    assert np.bincount(labels, demands) == pytest.approx([1, 1])
    assert not violations(labels, size_min=1, size_max=1, size_weight=demands)


def test_equal_demands_are_counts(blobs):
    X, _ = blobs
    counted = ConstrainedKMeans(5, size_max=41, random_state=0).fit(X)
    summed = ConstrainedKMeans(5, size_max=4.15, random_state=0).fit(X, size_weight=0.1)
    assert_array_equal(summed.cluster_centers_, counted.cluster_centers_)


def test_large_groups_among_loose_rows():
    X = np.random.default_rng(0).normal(size=(400, 2))
    groups = np.where(np.arange(400) < 270, np.arange(400) % 3, -1)
    for seed in range(5):
        model = ConstrainedKMeans(4, balanced=True, random_state=seed)
        labels = model.fit_predict(X, must_link_groups=groups)
        assert_array_equal(np.bincount(labels), 100)
        assert_array_equal(labels[:270], np.tile(labels[:3], 90))


def test_soft_pairs_yield_to_sizes():
    model = ConstrainedKMeans(2, balanced=True, must_link_weight=1000, random_state=0)
    model.fit([[0], [1], [2], [9]], must_link=[(0, 1), (1, 2)])
    assert model.violations_.must_link.tolist() == [[1, 2]]
    assert model.objective_ == 1025


def test_an_exhausted_search_says_what_to_try():
    demands = np.random.default_rng(0).random(60)
    bounds = {"balanced": True, "balance_tolerance": 1e-12, "search_budget": 1000}
    assert check(60, 6, size_weight=demands, **bounds).status == "unknown"
    with pytest.raises(ConstraintSearchError, match=r"search_budget=1000 .*balance_tolerance"):
        ConstrainedKMeans(6, **bounds).fit(demands[:, None], size_weight=demands)


@pytest.mark.parametrize("n_pairs", [0, 1500])
def test_an_outlier_leaves_the_other_clusters_compact(n_pairs):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[0] = 1e30
    apart = pairs_from_labels(np.arange(2000) % 10, n_pairs, random_state=0)[1]
    model = ConstrainedKMeans(10, balanced=True, balance_tolerance=0.02, random_state=0)
    labels = model.fit_predict(X, cannot_link=apart)
    others = labels != labels[0]
    assert sse(X[others], labels[others]) < (X[others] ** 2).sum() / 3
