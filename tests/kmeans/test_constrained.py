"""What a constrained fit promises, under each kind of input and setting."""

import copy
import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kmcore
import puzzles
import reference
from kmcore import ConstrainedKMeans, KMeans


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    "params",
    [
        {"tol": 0},
        {"max_iter": 1},
        {"max_iter": 2},
        {"max_samples": 20},
        {"init": "random", "n_init": 2},
        {"init": "segment-middle"},
        {"algorithm": "elkan"},
    ],
    ids=str,
)
def test_promises(form, params, metric, weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6)) * (rng.random((300, 6)) < 0.7) + np.eye(6)[0]
    knowledge = puzzles.knowledge_within(rng, rng.integers(5, size=300), 30, 120)
    weights = rng.integers(4, size=300) * 2.5 if weighted else np.ones(300)
    given = copy.deepcopy((knowledge, weights))
    model = ConstrainedKMeans(5, metric=metric, random_state=0, **params)
    labels = model.fit_predict(form(X), sample_weight=weights if weighted else None, **knowledge)

    np.testing.assert_equal((knowledge, weights), given)
    assert puzzles.meets(labels, **knowledge)
    assert_array_equal(np.unique(labels[weights > 0]), np.arange(5, dtype=np.int32), strict=True)
    assert 1 <= model.n_iter_ <= model.max_iter
    assert (model.objective_, len(model.violations_)) == (model.inertia_, 0)
    rows = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    sq_distances = reference.sq_distances(rows, model.cluster_centers_) / (1 + (metric == "cosine"))
    assert model.inertia_ == pytest.approx(weights @ sq_distances[np.arange(300), labels])
    assert_array_equal(model.predict(form(X)), sq_distances.argmin(axis=1))
    free = (knowledge["known_labels"] < 0) & (knowledge["must_link_groups"] < 0)
    free[knowledge["must_link"]] = free[knowledge["cannot_link"]] = False
    assert_array_equal(labels[free], sq_distances.argmin(axis=1)[free])
    if model.tol == 0:
        assert model.inertia_ == pytest.approx(puzzles.costs(X, labels, weights, metric))


def assert_same_fit(model, expected):
    for name in "cluster_centers_", "labels_", "inertia_", "n_iter_", "converged_":
        assert_array_equal(getattr(model, name), getattr(expected, name), name, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "params",
    [{}, {"metric": "cosine"}, {"max_iter": 1}, {"init": "random"}, {"init": "segment-mean"}],
    ids=str,
)
def test_constraints_that_never_bind_change_no_bit(form, dtype, params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3)) + np.repeat([[50, 0, 0], [0, 50, 0]], 200, axis=0)
    X[1], X[3] = X[0], X[2]
    X, weights = form(X.astype(dtype)), rng.random(400)
    params = {"n_clusters": 12, "random_state": 0, **params}
    expected = KMeans(**params).fit(X, sample_weight=weights)
    for knowledge in (
        {},
        {
            "must_link": [(0, 1), (2, 3), (9, 9)],
            "cannot_link": rng.integers(200, size=(150, 2)) + np.array([0, 200]),
        },
        {"must_link": [(0, 399)], "must_link_weight": 0},
    ):
        model = ConstrainedKMeans(**params).fit(X, sample_weight=weights, **knowledge)
        assert_same_fit(model, expected)


def test_y_is_ignored(blobs):
    X, y = blobs[0], np.arange(200) % 4
    expected = KMeans(4, random_state=0, max_samples=50).fit(X)
    assert_same_fit(ConstrainedKMeans(4, random_state=0, max_samples=50).fit(X, y), expected)


def test_known_labels_against_lloyd_with_pins(form):
    rng = np.random.default_rng(0)
    X, known = rng.normal(size=(200, 3)), np.where(np.arange(200) < 20, np.arange(200) % 4, -1)
    labels = known
    for _ in range(100):
        centers = np.array([X[labels == cluster].mean(axis=0) for cluster in range(4)])
        labels = np.where(known < 0, reference.assign(X, centers)[0], known)
    model = ConstrainedKMeans(4, tol=0).fit(form(X), known_labels=known)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centers)


def test_two_rows_that_must_both_avoid_a_third(form):
    for seed in range(30):
        model = ConstrainedKMeans(2, random_state=seed)
        labels = model.fit_predict(form([[0], [10], [5]]), cannot_link=[(0, 2), (1, 2)])
        assert labels[0] == labels[1] != labels[2]


def test_a_shuffled_chain_of_cannot_links_alternates():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        order = rng.permutation(40)
        chain = rng.permutation(np.column_stack((order[:-1], order[1:])))
        model = ConstrainedKMeans(2, random_state=seed, search_budget=0)
        assert np.diff(model.fit_predict(rng.normal(size=(40, 2)), cannot_link=chain)[order]).all()


@pytest.mark.parametrize("kind", ["must_link", "cannot_link"])
def test_a_chain_of_100_000(kind):
    rng = np.random.default_rng(0)
    order = rng.permutation(100_010)[:100_000]
    knowledge = {kind: np.column_stack((order[:-1], order[1:]))}
    model = ConstrainedKMeans(2, random_state=0).fit(rng.normal(size=(100_010, 2)), **knowledge)
    assert puzzles.meets(model.labels_, **knowledge)
    assert len(set(model.labels_)) == 2


def test_a_group_of_a_million_rows_takes_linear_memory():
    X = np.random.default_rng(0).normal(size=(1_000_100, 2))
    groups = np.where(np.arange(len(X)) < 1_000_000, 7, -1)
    tracemalloc.start()
    try:
        labels = ConstrainedKMeans(3, random_state=0).fit_predict(X, must_link_groups=groups)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (np.ptp(labels[:1_000_000]), len(np.unique(labels))) == (0, 3)
    assert peak < 200 * len(X)


def test_as_many_groups_as_clusters_and_then_too_few(form):
    X, groups = form(np.random.default_rng(0).normal(size=(12, 2))), np.arange(12) % 4
    for seed in range(20):
        labels = ConstrainedKMeans(4, random_state=seed).fit_predict(X, must_link_groups=groups)
        assert len(set(labels)) == len(set(zip(labels, groups, strict=True))) == 4
    with pytest.raises(kmcore.InfeasibleConstraintsError, match=r"only 4 groups .* n_clusters=5"):
        ConstrainedKMeans(5).fit(X, must_link_groups=groups)


def test_one_cluster_and_one_for_each_row(form):
    X = np.random.default_rng(0).normal(size=(9, 2))
    model = ConstrainedKMeans(1, refine=True, cannot_link_weight=2.5)
    model.fit(form(X), must_link=[(0, 1)], cannot_link=[(0, 1), (2, 3), (4, 4)])
    assert model.objective_ == pytest.approx(9 * X.var(axis=0).sum() + 7.5)
    model = ConstrainedKMeans(9, random_state=0, must_link_weight=1e6)
    model.fit(form(X), known_labels=[8] + [-1] * 8, must_link=[(1, 2)], cannot_link=[(0, 1)])
    assert (model.labels_[0], len(set(model.labels_)), model.objective_) == (8, 9, 1e6)


def test_cosine_rows_of_zeros_obey_their_constraints(form):
    X = form([[1.0, 0], [0, 1], [0, 0], [0, 0], [0, 0], [0, 0]])
    model = ConstrainedKMeans(2, metric="cosine", random_state=0)
    model.fit(X, known_labels=[0, 1, 1, -1, -1, -1], must_link=[(1, 3)], cannot_link=[(0, 4)])
    assert (model.labels_.tolist(), model.inertia_) == ([0, 1, 1, 1, 1, 0], 4)


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_the_scale_of_the_rows_or_weights_changes_no_label(scale):
    rng = np.random.default_rng(0)
    X, knowledge = (
        rng.normal(size=(99, 2)),
        puzzles.knowledge_within(rng, np.arange(99) % 4, 9, 200),
    )
    model = ConstrainedKMeans(4, random_state=0, must_link_weight="auto")
    expected = model.fit_predict(X, **knowledge)
    assert_array_equal(model.fit_predict(X * scale, **knowledge), expected)
    assert_array_equal(model.fit_predict(X, None, np.full(99, scale), **knowledge), expected)


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_empty_clusters_are_refilled_from_any_initialization(form, metric):
    rng = np.random.default_rng(0)
    for _ in range(120):
        n, k = int(rng.integers(5, 13)), int(rng.integers(2, 6))
        knowledge = puzzles.random_knowledge(rng, n, k, n)
        if not kmcore.constraints.check(n, k, **knowledge):
            continue
        initial = np.full((k, 2), 50.0) if rng.integers(2) else rng.normal(scale=50, size=(k, 2))
        model = ConstrainedKMeans(k, init=initial, metric=metric, max_iter=rng.choice([1, 3, 300]))
        model.set_params(must_link_weight=rng.choice([np.inf, 1e4]))
        labels = model.fit_predict(form(rng.normal(size=(n, 2))), **knowledge)
        if model.must_link_weight < np.inf:
            del knowledge["must_link"]
        assert puzzles.meets(labels, **knowledge)
        assert len(set(labels)) == k


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_equal_and_weightless_rows_end_the_refilling_with_one_warning(form, metric):
    rng, outcomes = np.random.default_rng(0), set()
    for seed in range(150):
        n, k = int(rng.integers(5, 13)), int(rng.integers(2, 6))
        knowledge = puzzles.random_knowledge(rng, n, k, n)
        if not kmcore.constraints.check(n, k, **knowledge):
            continue
        X, weights = rng.integers(-1, 2, size=(n, 2)) / 10, rng.integers(3, size=n)
        X[0], weights[0] = 0.1, 1
        model = ConstrainedKMeans(k, metric=metric, random_state=seed, tol=0)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            labels = model.fit_predict(form(X), None, weights, **knowledge)
        counted = (weights > 0) & (X.any(axis=1) | (metric != "cosine"))
        is_short = len(set(labels[counted])) < k
        assert puzzles.meets(labels, **knowledge)
        assert model.converged_, seed
        assert np.isfinite(model.cluster_centers_).all()
        assert [issubclass(w.category, kmcore.ConvergenceWarning) for w in caught] == [
            True
        ] * is_short
        outcomes.add(is_short)
    assert outcomes == {False, True}


def test_soft_pairs_that_empty_a_cluster_again_do_not_keep_the_fit_going():
    rng = np.random.default_rng(0)
    for seed in range(100):
        X, together = rng.normal(size=(6, 2)), puzzles.random_pairs(rng, 6, 7)
        model = ConstrainedKMeans(4, random_state=seed, must_link_weight="auto", max_iter=60)
        model.fit(X, must_link=together, must_link_weight=rng.choice([1, 10, 100], 7))
        assert (model.converged_, len(set(model.labels_))) == (True, 4), seed


def test_a_weightless_row_makes_way_in_an_empty_cluster():
    X, weights = [[0.1, 0.1], [0.2, -0.1], [-1.5, -1.5], [-0.9, -1.2]], [1, 1, 0, 2]
    apart = [(2, 1), (2, 0), (1, 3), (3, 0), (3, 2)]
    penalties = {"must_link_weight": 10, "cannot_link_weight": [2, 0.003, 0.3, 0.3, np.inf]}
    for seed in range(10):
        model = ConstrainedKMeans(3, random_state=seed)
        labels = model.fit_predict(
            X, None, weights, must_link=[(0, 3)], cannot_link=apart, **penalties
        )
        assert sorted(labels[[0, 1, 3]]) == [0, 1, 2]
        assert labels[2] != labels[3]


@pytest.mark.parametrize(
    "params", [{"refine": -1}, {"refine": "yes"}, {"search_budget": 0.5}, {"n_clusters": 0}]
)
def test_bad_parameters(blobs, params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        ConstrainedKMeans(**params).fit(blobs[0])
