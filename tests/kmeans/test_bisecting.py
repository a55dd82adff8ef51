"""BisectingKMeans against a slow reference, and its assigner against the general one."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

import adversary
import reference
from kmcore import BisectingKMeans, KMeans
from kmcore._data import MemoryAssigner
from kmcore._native import engine
from kmcore.kmeans._bisecting import _scope
from kmcore.kmeans._bisecting._two_means import TwoMeansAssigner, root_cluster
from kmcore.seeding._rows import source_to_cluster

RANKS = {
    "biggest_inertia": lambda weight, cost: cost,
    "largest_cluster": lambda weight, cost: weight,
    "size_times_inertia": lambda weight, cost: weight * cost,
}


def extremes(X, n_clusters, random_state):
    """An initialization that repeating, shuffling or centering the rows does not change."""
    X = reference.dense(X)
    return X[[X[:, 0].argmin(), X[:, 0].argmax()]]


def uneven(n):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 3)) * rng.choice([0.2, 1, 5], (n, 1), p=[0.6, 0.3, 0.1])


def slow_bisecting(X, n_clusters, weights, rank):
    leaves = [(np.arange(len(X)), None, 0)]
    while len(leaves) < n_clusters:
        at = np.argmax([rank(weights[rows].sum(), cost) for rows, _, cost in leaves])
        rows = leaves[at][0]
        centers, sides, _, _ = reference.lloyd(X[rows], extremes(X[rows], 2, 0), 300, weights[rows])
        leaves[at : at + 1] = [
            (part, center, weights[part] @ ((X[part] - center) ** 2).sum(axis=1))
            for part, center in zip((rows[sides == 0], rows[sides == 1]), centers, strict=True)
        ]
    return leaves


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("strategy", RANKS)
def test_against_the_reference(form, strategy):
    X, weights = uneven(150), np.random.default_rng(1).uniform(0.5, 2, 150)
    model = BisectingKMeans(9, init=extremes, tol=0, bisecting_strategy=strategy)
    model.fit(form(X), sample_weight=weights)
    for label, (rows, center, cost) in enumerate(slow_bisecting(X, 9, weights, RANKS[strategy])):
        assert_array_equal(np.flatnonzero(model.labels_ == label), rows)
        assert_allclose(model.cluster_centers_[label], center, rtol=1e-14)
        assert model.tree_inertias_[model.tree_labels_ == label].item() == pytest.approx(cost)


def test_the_strategies_differ():
    fits = [BisectingKMeans(20, init=extremes, bisecting_strategy=name) for name in RANKS]
    assert len({model.fit(uneven(150)).inertia_ for model in fits}) == 3


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
def test_the_same_results_as_scikit_learn_from_the_same_initializations(strategy):
    pytest.importorskip("sklearn", "1.9", "version 1.6 refuses what a callable init returns")
    X, new = np.split(uneven(1200), [1000])
    params = {"init": extremes, "tol": 0, "bisecting_strategy": strategy}
    ours = BisectingKMeans(12, **params).fit(X)
    theirs = sklearn.cluster.BisectingKMeans(12, **params).fit(X)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_allclose(ours.transform(new), theirs.transform(new))
    assert_allclose([ours.inertia_, ours.score(new)], [theirs.inertia_, theirs.score(new)])


@pytest.mark.parametrize("strategy", RANKS)
def test_weights_act_like_repeats(form, strategy):
    X, counts = uneven(300), np.random.default_rng(1).integers(1, 9, 300)
    model = BisectingKMeans(10, init=extremes, tol=0.01, bisecting_strategy=strategy)
    weighted = dict(vars(model.fit(form(X), sample_weight=counts)))
    model.fit(form(X.repeat(counts, axis=0)))
    for name in "tree_children_", "tree_centers_", "tree_weights_", "tree_inertias_", "inertia_":
        assert_allclose(weighted[name], getattr(model, name), rtol=1e-12)


def test_labels_follow_the_tree_and_then_the_polish(form):
    X = uneven(800)
    model = BisectingKMeans(15, random_state=0).fit(form(X))
    sq_distances, nodes = reference.sq_distances(form(X), model.tree_centers_), np.zeros(800, int)
    for node, (left, right) in enumerate(model.tree_children_):
        here = nodes == node
        assert model.tree_weights_[node] == here.sum()
        assert model.tree_inertias_[node] == pytest.approx(sq_distances[here, node].sum())
        if left >= 0:
            nodes[here] = np.where(
                sq_distances[here, right] < sq_distances[here, left], right, left
            )
    assert_array_equal(model.tree_labels_[nodes], model.labels_)
    assert (reference.assign(X, model.cluster_centers_)[0] != model.labels_).any()

    polished = BisectingKMeans(15, random_state=0, polish=True).fit(form(X))
    plain = KMeans(15, init=model.cluster_centers_).fit(form(X))
    assert_array_equal(polished.cluster_centers_, plain.cluster_centers_)
    assert_array_equal(polished.predict(form(X)), plain.labels_)
    assert_array_equal(polished.tree_centers_, model.tree_centers_)
    assert polished.inertia_ == plain.inertia_ < model.inertia_


def test_a_smaller_tree_is_the_start_of_a_larger():
    small, large = (BisectingKMeans(k, random_state=3).fit(uneven(500)) for k in (5, 20))
    assert_array_equal(small.tree_centers_, large.tree_centers_[:9])


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_more_restarts_give_a_better_split(init):
    def costs(n_init):
        models = (BisectingKMeans(2, init=init, n_init=n_init, random_state=s) for s in range(8))
        return np.array([model.fit(uneven(300)).inertia_ for model in models])

    gains = costs(1) - costs(6)
    assert gains.min() >= 0
    assert gains.max() > 0


def test_max_iter_ends_a_split():
    model = BisectingKMeans(4, max_iter=2, random_state=0).fit(X := uneven(500))
    assert (model.n_iter_, model.converged_) == (2, False)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("seed", range(5))
def test_the_largest_cluster_is_passed_over_if_its_rows_are_equal(form, seed):
    X = np.vstack([np.full((50, 2), 0.1), np.arange(20).reshape(10, 2) + 30])
    model = BisectingKMeans(4, bisecting_strategy="largest_cluster", random_state=seed)
    assert np.bincount(model.fit_predict(form(X)), minlength=4).all()


@pytest.mark.parametrize("n_weighted", [3, 20_000])
def test_a_split_that_starts_on_a_sample_ends_at_the_means_of_all_rows(form, n_weighted):
    X, weights = uneven(20_000), (np.arange(20_000) < n_weighted) * (1 + np.arange(20_000) % 3)
    model = BisectingKMeans(2, tol=0, random_state=0).fit(form(X), sample_weight=weights)
    assert_array_equal(model.labels_, reference.assign(X, model.cluster_centers_)[0])
    for label, center in enumerate(model.cluster_centers_):
        assert_allclose(center, np.average(X, 0, weights * (model.labels_ == label)))


def test_an_initialization_far_from_all_rows():
    model = BisectingKMeans(6, init=lambda X, k, random_state: np.full((2, 3), 1e100))
    assert np.bincount(model.fit_predict(uneven(100)), minlength=6).all()


def test_too_few_centers_for_the_tree(blobs):
    model = BisectingKMeans(4, random_state=0).fit(blobs[0])
    model.cluster_centers_ = model.cluster_centers_[:3]
    with pytest.raises(ValueError, match="has 3 rows, but the tree has 4 leaves"):
        model.predict(blobs[0])


@pytest.mark.sampled(every=7)
@pytest.mark.parametrize("kind", adversary.KINDS)
@pytest.mark.parametrize(
    ("dtype", "d", "is_sparse"),
    [("f4", 1, False), ("f4", 16, False), ("f4", 70, False), ("f8", 11, False), ("f8", 11, True)],
)
def test_two_means_is_exact_while_its_plane_creeps_past_rows(kind, dtype, d, is_sparse):
    rng = np.random.default_rng(0)
    X = adversary.make(kind, 0, 400, d, dtype)
    pair = X[[0, np.argmax((X[0] != X).any(axis=1))]].astype(float)
    X = np.vstack([X, adversary.on_boundaries(rng, pair, 301).astype(dtype)])
    weights = rng.integers(3, size=len(X)) / 3 if d == 11 else None
    rows = scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.9)) if is_sparse else X
    gap = abs(pair[1] - pair[0]).max()
    sizes = [0, 1e-15, 1e-12, 1e-9, 1e-7, 1e-7, 1e-5, 1e-3, 1e-2, 0.1, 0.1, 3]
    path = [pair + size * gap * rng.normal(size=pair.shape) for size in sizes + sizes[::-1]]
    for isa in engine.instruction_sets():
        with adversary.forced(isa):
            source, _ = source_to_cluster(rows, 2, weights, "euclidean", 1)
            two_means = TwoMeansAssigner(source, root_cluster(source), "auto")
        with adversary.forced(isa, "reference"):
            general = MemoryAssigner(source, "auto", 1)
        for centers in [*path, pair[[0, 0]], pair]:
            records = two_means.step(centers).records
            assert_array_equal(records, general.step(centers).records)
            assert_array_equal(two_means.labels(), general.labels())
        assert two_means.cost() / general.cost() == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize(("algorithm", "low", "high"), [("auto", 1, 100), ("lloyd", 5000, 5000)])
def test_a_small_move_reads_few_rows(algorithm, low, high):
    source, _ = source_to_cluster(uneven(5000), 2, None, "euclidean", 1)
    assigner = TwoMeansAssigner(source, root_cluster(source), algorithm)
    assigner.step(np.eye(2, 3))
    assigner.step(np.eye(2, 3) * [1.001, 1, 1])
    assert low <= assigner._native.rows_read <= high


@pytest.mark.parametrize(("dtype", "is_weighted"), [(np.float32, False), (np.float64, True)])
def test_dropping_unused_columns_changes_no_bit(dtype, is_weighted, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 501)) * (rng.random((300, 501)) < 0.02)
    X[:80], X[80:90] = X[0], 0  # Copies leave a side empty, and a cluster may use no column.
    X = scipy.sparse.csr_array(X.astype(dtype))
    weights = rng.random(300) * (np.arange(300) % 7 > 0) if is_weighted else None
    expected = BisectingKMeans(60, random_state=0).fit(X, sample_weight=weights)
    widths, places = [], _scope._places
    monkeypatch.setattr(_scope, "_FEWEST_DROPPED", 1)
    monkeypatch.setattr(_scope, "_KEPT_SHARE", 1)
    monkeypatch.setattr(
        _scope, "_places", lambda at, width: widths.append(width) or places(at, width)
    )
    found = BisectingKMeans(60, random_state=0).fit(X, sample_weight=weights)
    assert min(widths) < 501  # A copy was made of a copy.
    for name in "tree_centers_", "tree_inertias_", "tree_weights_", "labels_", "n_iter_":
        assert_array_equal(getattr(found, name), getattr(expected, name), name)
