"""Hard pairs and labels in SpectralClustering, HDBSCAN and AgglomerativeClustering."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.spatial.distance import cdist

import kmcore
from kmcore import HDBSCAN, AgglomerativeClustering, SpectralClustering
from kmcore.constraints._hard import constrained_tree
from kmcore.metrics import adjusted_rand_score

LINKAGES = ["ward", "average", "complete", "single"]
MAKERS = {
    "spectral": lambda k: SpectralClustering(k, random_state=0),
    "kernel": lambda k: SpectralClustering(k, gamma=1, random_state=0),
    "hdbscan": lambda k: HDBSCAN(allow_single_cluster=True),
    **{name: lambda k, name=name: AgglomerativeClustering(k, linkage=name) for name in LINKAGES},
}
every_method = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def true_pairs(groups, count, rng):
    pairs = rng.integers(len(groups), size=(count, 2))
    is_same = groups[pairs[:, 0]] == groups[pairs[:, 1]]
    return {"must_link": pairs[is_same], "cannot_link": pairs[~is_same]}


def assert_kept(labels, must_link, cannot_link):
    assert_array_equal(*labels[must_link].T)
    one, other = labels[cannot_link].T
    assert ((one != other) | (one < 0)).all()


@every_method
@pytest.mark.parametrize("seed", range(6))
def test_constraints_that_go_against_the_rows_all_hold(make, seed):
    rng, k = np.random.default_rng(seed), 2 + seed % 3
    X, groups = np.round(rng.normal(size=(80, 2)), seed % 2 + 1), rng.integers(k, size=80)
    pairs = true_pairs(groups, 60, rng)
    known = np.where(rng.random(80) < 0.1 * (seed > 2), k - 1 - groups, -1)
    model = make(k).fit(X, known_labels=known, **pairs)
    assert_kept(model.labels_, **pairs)
    labelled = np.array(list(itertools.product(np.flatnonzero(known >= 0), repeat=2)), int)
    labelled = labelled.reshape(-1, 2)
    is_same = np.equal(*known[labelled].T)
    assert_kept(model.labels_, labelled[is_same], labelled[~is_same])
    assert isinstance(model, HDBSCAN) or len(set(model.labels_)) == model.n_clusters_ == k


@pytest.mark.parametrize("name", ["spectral", *LINKAGES])
@pytest.mark.parametrize("seed", range(3))
def test_rows_of_zero_weight_keep_their_pairs(name, seed):
    rng = np.random.default_rng(seed)
    X, pairs = rng.normal(size=(60, 2)), true_pairs(np.arange(60) % 3, 60, rng)
    model = MAKERS[name](3).fit(X, sample_weight=rng.integers(3, size=60), **pairs)
    assert_kept(model.labels_, **pairs)
    assert model.n_clusters_ == 3


@every_method
def test_no_pairs_change_nothing(make):
    X = np.random.default_rng(0).normal(size=(60, 2))
    nothing = {"must_link": [], "cannot_link": [], "known_labels": [None] * 60}
    assert_array_equal(make(3).fit_predict(X, **nothing), make(3).fit_predict(X))


@every_method
def test_a_contradiction_is_named_by_the_index(make):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 2)), list("abcdefgh"))
    with pytest.raises(kmcore.InfeasibleConstraintsError) as caught:
        make(2).fit(X, must_link=[("a", "b"), ("b", "c")], cannot_link=[("c", "a")])
    assert sorted(caught.value.rows) == ["a", "b", "c"]
    if not isinstance(make(2), HDBSCAN):
        with pytest.raises(kmcore.InfeasibleConstraintsError, match="n_clusters=2"):
            make(2).fit(X, cannot_link=[("a", "b"), ("b", "c"), ("c", "a")])


@pytest.mark.parametrize("name", ["spectral", "hdbscan", "ward", "single"])
def test_pairs_choose_between_two_groupings_for_all_rows(name):
    rng, corners = np.random.default_rng(0), np.arange(200) % 4
    X = rng.normal(np.c_[corners % 2, corners // 2] * [5, 8], 0.5)
    labels = MAKERS[name](2).fit_predict(X, **true_pairs(corners[:100] % 2, 60, rng))
    assert adjusted_rand_score(corners[100:] % 2, labels[100:]) > 0.9


@pytest.mark.parametrize("linkage", LINKAGES[:3])
@pytest.mark.parametrize("seed", range(3))
def test_the_tree_makes_the_cheapest_allowed_merge_each_time(linkage, seed):
    rng = np.random.default_rng(seed)
    X, w = rng.normal(size=(20, 3)), rng.integers(1, 4, size=20)
    apart = [(0, 5), (6, 7), (7, 8), (3, 9)]
    model = AgglomerativeClustering(None, distance_threshold=1e9, linkage=linkage)
    model.fit(X, sample_weight=w, must_link=[(0, 1), (1, 2), (3, 4)], cannot_link=apart)

    def height(a, b):
        if any({i, j} <= {*a, *b} for i, j in apart):
            return np.inf
        if linkage == "ward":
            gap = np.average(X[a], 0, w[a]) - np.average(X[b], 0, w[b])
            return np.sqrt(2 * (gap @ gap) / (1 / w[a].sum() + 1 / w[b].sum()))
        D = cdist(X[a], X[b])
        return D.max() if linkage == "complete" else np.average(D, weights=np.outer(w[a], w[b]))

    clusters, heights = [[0, 1, 2], [3, 4], *([row] for row in range(5, 20))], [0] * 3
    while (best := min((height(*p), p) for p in itertools.combinations(clusters, 2)))[0] < np.inf:
        clusters = [each for each in clusters if each not in best[1]] + [best[1][0] + best[1][1]]
        heights.append(best[0])
    assert is_valid_linkage(model.linkage_matrix_)
    assert_allclose(model.distances_[: len(heights)], heights)
    assert_allclose(model.distances_[len(heights) :], 2 * heights[-1])
    assert model.n_clusters_ == len(clusters)
    assert all(len(set(model.labels_[rows])) == 1 for rows in clusters)


@pytest.mark.parametrize("seed", range(10))
def test_the_spanning_tree_skips_just_the_edges_that_join_a_cannot_link(seed):
    rng, n = np.random.default_rng(seed), 30
    edges = rng.permutation(np.r_[np.c_[: n - 1, 1:n], rng.integers(n, size=(20, 2))])
    apart = rng.permutation(list(itertools.combinations(range(n), 2)))[: 2 * seed]
    groups, taken = np.arange(n), []
    for at, (a, b) in enumerate(edges):
        joined = np.where(groups == groups[a], groups[b], groups)
        if groups[a] != groups[b] and np.not_equal(*joined[apart].T).all():
            groups, taken = joined, [*taken, at]
    lengths = constrained_tree(edges, np.arange(len(edges), dtype=float), n, apart)[1]
    assert lengths.tolist() == taken + [np.inf] * (n - 1 - len(taken))


def test_hdbscan_counts_the_rows_that_it_leaves_out():
    X = np.r_[np.nan, np.arange(12), 50 + np.arange(12)][:, None]
    labels = HDBSCAN(3).fit_predict(X, cannot_link=[(1, 12)], must_link=[(12, 24)])
    assert labels[0] == -3
    assert 0 <= labels[12] == labels[24] != labels[1]
    with pytest.raises(ValueError, match="Row 0 holds NaN"):
        HDBSCAN(3).fit(X, must_link=[(0, 1)])


def test_settings_that_cannot_keep_pairs_are_refused():
    X, pairs = np.arange(6.0)[:, None], {"must_link": [(0, 5)]}
    with pytest.raises(ValueError, match="connectivity cannot"):
        AgglomerativeClustering(connectivity=np.ones((6, 6))).fit(X, **pairs)
    with pytest.raises(ValueError, match="assign_labels='kmeans'"):
        SpectralClustering(2, assign_labels="cluster_qr").fit(X, **pairs)
