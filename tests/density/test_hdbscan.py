"""HDBSCAN against the definitions in its papers, and against scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, euclidean
from sklearn import cluster, datasets, neighbors, preprocessing

import kmcore
from kmcore import HDBSCAN

# The rows of scikit-learn's own tests.
BLOBS, GROUPS = datasets.make_blobs(200, random_state=10)
BLOBS = preprocessing.scale(BLOBS)


def uneven(seed, n=150, width=2):
    rng = np.random.default_rng(seed)
    groups = rng.integers(6, size=n)
    return rng.normal(rng.uniform(0, 12, (6, width))[groups], 0.2 + groups[:, None] / 5)


def renumbered(labels):
    firsts = list(dict.fromkeys(labels[labels >= 0]))
    return np.array([label if label < 0 else firsts.index(label) for label in labels])


def reachability(D, min_samples, alpha=1.0):
    cores = np.sort(D)[:, min_samples - 1]
    return np.maximum(D / alpha, np.maximum.outer(cores, cores))


def by_definition(M, min_size):
    """Remove all edges of each length in turn. Return labels, strengths and outlier scores."""
    exits, scores = np.empty(len(M)), np.empty(len(M))

    def follow(rows, birth):
        """Return the best stability of a node, its clusters, and its least level."""
        left, own, children, steps = rows, [], [], []
        while len(left) and not children:
            edges = M[np.ix_(left, left)]
            level = np.sort(sparse.csgraph.minimum_spanning_tree(np.triu(edges, 1)).data)[-1]
            count, parts = connected_components(sparse.csr_array(edges < level))
            large = [left[parts == p] for p in range(count) if (parts == p).sum() >= min_size]
            kept = large[0] if len(large) == 1 else left[:0]
            steps.append((len(left) - len(kept)) * (1 / level - 1 / birth))
            leaving = np.setdiff1d(left, np.concatenate([left[:0], *large]))
            exits[leaving] = level
            own.extend(leaving)
            children = [follow(part, level) for part in large] if len(large) > 1 else []
            left = kept
        least = min([level, *(child[2] for child in children)])
        scores[own] = 1 - least / exits[own]
        below = sum(child[0] for child in children)
        if birth == np.inf or below > sum(steps):
            return below, [found for child in children for found in child[1]], least
        return sum(steps), [(rows, level)], least

    labels, strengths = np.full(len(M), -1), np.zeros(len(M))
    for label, (rows, death) in enumerate(follow(np.arange(len(M)), np.inf)[1]):
        labels[rows], strengths[rows] = label, np.minimum(1, death / exits[rows])
    return renumbered(labels), strengths, scores


@pytest.mark.parametrize(
    ("seed", "min_size", "min_samples", "alpha"),
    [(0, 5, 5, 1), (1, 3, 8, 1), (2, 8, 3, 2), (3, 2, 4, 1), (4, 4, 1, 1), (5, 4, 4, 0.5)],
)
def test_follows_the_definition_through_ties(seed, min_size, min_samples, alpha):
    X = uneven(seed, 70)
    X = np.unique(np.round(4 * X), axis=0) if seed % 2 else X
    labels, strengths, scores = by_definition(
        reachability(cdist(X, X), min_samples, alpha), min_size
    )
    model = HDBSCAN(min_size, min_samples, alpha=alpha).fit(X)
    assert model.n_clusters_ == labels.max() + 1 > 1
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.probabilities_, strengths)
    assert_allclose(model.outlier_scores_, scores, atol=1e-12)
    assert_array_equal(model.predict(X), labels)
    assert_allclose(model.membership(X)[1], strengths)


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_equals_scikit_learn_where_no_edges_tie(seed, single, method):
    X = uneven(seed) if seed % 4 else np.random.default_rng(seed).random((150, 2)) * 5
    params = {
        "min_cluster_size": 3 + seed,
        "min_samples": 1 + seed % 2,
        "cluster_selection_method": method,
        "allow_single_cluster": single,
        "max_cluster_size": 30 if seed % 3 == 1 and method == "eom" else None,
        "store_centers": "both",
    }
    ours, theirs = HDBSCAN(**params).fit(X), cluster.HDBSCAN(copy=True, **params).fit(X)
    assert_array_equal(ours.labels_, renumbered(theirs.labels_))
    assert_allclose(ours.probabilities_, theirs.probabilities_)
    order = list(dict.fromkeys(theirs.labels_[theirs.labels_ >= 0]))
    assert_allclose(ours.centroids_, theirs.centroids_[order])
    assert_allclose(ours.medoids_, theirs.medoids_[order])


@pytest.mark.parametrize("method", ["eom", "leaf"])
def test_epsilon_undoes_the_splits_below_it(method):
    X = (np.array([0, 2, 10, 13, 50, 60])[:, None] + np.linspace(0, 0.5, 6)).reshape(-1, 1)

    def clusters(epsilon, single=False):
        model = HDBSCAN(5, 2, epsilon, cluster_selection_method=method, allow_single_cluster=single)
        return model.fit_predict(X)[::6].tolist()

    assert clusters(1) == [0, 1, 2, 3, 4, 5]
    assert clusters(2) == [0, 0, 1, 2, 3, 4]
    assert clusters(8) == [0, 0, 0, 0, 1, 2]
    assert clusters(99) == [0, 0, 0, 0, 1, 1]
    assert clusters(99, single=True) == [0] * 6


def test_a_single_cluster_with_epsilon_as_in_scikit_learns_test():
    X = np.random.RandomState(0).rand(150, 2)
    labels = HDBSCAN(allow_single_cluster=True).fit_predict(X)
    assert set(labels) == {-1, 0}
    assert (labels == -1).sum() > 30
    labels = HDBSCAN(cluster_selection_epsilon=0.18, allow_single_cluster=True).fit_predict(X)
    assert np.bincount(labels + 1).tolist() == [2, 148]


def test_defaults_find_scikit_learns_clusters_of_unequal_density():
    centers, spreads = [[-0.85, -0.85], [-0.85, 0.85], [3, 3], [3, -3]], [0.2, 0.35, 1.35, 1.35]
    X, _ = datasets.make_blobs(750, centers=centers, cluster_std=spreads, random_state=0)
    model = HDBSCAN().fit(X)
    assert model.n_clusters_ == 4
    assert (model.labels_ != renumbered(cluster.HDBSCAN(copy=True).fit_predict(X))).sum() <= 3


def test_the_order_of_the_rows_does_not_matter():
    X = np.round(3 * uneven(0, 400))
    order = np.random.default_rng(0).permutation(len(X))
    model, shuffled = HDBSCAN().fit(X), HDBSCAN().fit(X[order])
    assert_array_equal(renumbered(model.labels_[order]), shuffled.labels_)
    assert_array_equal(model.probabilities_[order], shuffled.probabilities_)
    assert_array_equal(model.outlier_scores_[order], shuffled.outlier_scores_)


@pytest.mark.parametrize("size", [2, 7, 40, 67, 199])
def test_no_cluster_is_below_the_least_size(size):
    model = HDBSCAN(size, store_centers="both").fit(BLOBS)
    assert (np.bincount(model.labels_ + 1)[1:] >= size).all()
    assert model.centroids_.shape == model.medoids_.shape == (model.n_clusters_, 2)
    assert (model.n_clusters_ == 0) == (size > 66)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", euclidean])
def test_every_form_of_the_distances_gives_the_same_clusters(form, metric):
    X, new = uneven(1, 60, 4), uneven(1, 90, 4)
    D = cdist(X, X, metric)
    given = HDBSCAN(metric="precomputed").fit(D)
    model = pickle.loads(pickle.dumps(HDBSCAN(metric=metric).fit(form(X))))
    assert given.n_clusters_ > 1
    assert_array_equal(D, cdist(X, X, metric))
    assert_array_equal(model.labels_, given.labels_)
    assert_allclose(model.probabilities_, given.probabilities_)
    assert_array_equal(model.predict(form(new)), given.predict(cdist(new, X, metric)))


def test_a_disconnected_graph_of_neighbors_splits_at_infinity():
    X = np.r_[BLOBS + 9 * GROUPS[:, None], [[-99, 0]]]
    graph = neighbors.radius_neighbors_graph(X, 3, mode="distance")
    model = HDBSCAN(20, 5, metric="precomputed").fit(graph)
    assert_array_equal(model.labels_, np.r_[renumbered(GROUPS), -1])
    assert (model.probabilities_[-1], model.outlier_scores_[-1]) == (0, 1)
    assert HDBSCAN(metric="precomputed").fit(sparse.csr_array((9, 9))).n_clusters_ == 0


def test_an_infinite_distance_is_a_missing_edge():
    X = np.r_[BLOBS + 9 * GROUPS[:, None], [[-99, 0]]]
    D = np.where(cdist(X, X) > 3, np.inf, cdist(X, X))
    model = HDBSCAN(20, 5, metric="precomputed").fit(D)
    assert_array_equal(model.labels_, np.r_[renumbered(GROUPS), -1])
    assert_array_equal(model.predict(D), model.labels_)


def test_duplicates_leave_the_other_rows_their_strengths():
    X = np.r_[BLOBS, np.tile(BLOBS[GROUPS == 0].mean(axis=0), (20, 1))]
    model = HDBSCAN(15).fit(X)
    assert (model.probabilities_[model.labels_ >= 0] > 0).all()
    assert_array_equal(model.probabilities_[200:], 1)
    assert_array_equal(model.outlier_scores_[200:], 0)
    assert model.outlier_scores_.max() < 1
    same = np.ones((9, 2))
    assert_array_equal(HDBSCAN().fit_predict(same), -1)
    assert_array_equal(HDBSCAN(allow_single_cluster=True).fit(same).probabilities_, 1)


def test_a_new_row_joins_the_cluster_that_it_reaches_before_that_cluster_merges():
    X, new = uneven(2), np.random.default_rng(0).uniform(-2, 14, (300, 2))
    model = HDBSCAN(8).fit(X)
    M, D = reachability(cdist(X, X), 8), cdist(new, X)
    edges = np.maximum(np.maximum(D, M.diagonal()), np.sort(D)[:, 7:8])
    labels = model.predict(new)
    for label in range(model.n_clusters_):
        inside = model.labels_ == label
        birth = M[inside][:, ~inside].min()
        is_near = edges[:, inside].min(axis=1) < birth
        is_taken = edges[:, ~inside].min(axis=1) <= edges[:, inside].min(axis=1)
        assert_array_equal((labels == label)[~is_taken], is_near[~is_taken])
        assert is_near[labels == label].all()
    assert 30 < (labels >= 0).sum() < 270


def test_queries_follow_the_fit_and_not_later_changes():
    X = uneven(3)
    model = HDBSCAN().fit(rows := X.copy())
    rows[:] = 0
    model.set_params(min_samples=50, metric="cosine")
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.set_params(min_samples=3).fit(BLOBS).predict(BLOBS), model.labels_)


@pytest.mark.parametrize("cut", [0.1, 0.3, 1])
def test_a_cut_gives_the_core_rows_of_dbscan(cut):
    labels = HDBSCAN().fit(BLOBS).dbscan_clustering(cut)
    expected = cluster.HDBSCAN(copy=True).fit(BLOBS).dbscan_clustering(cut)
    assert_array_equal(labels, renumbered(expected))
    flat = kmcore.DBSCAN(cut).fit(BLOBS)
    cores = flat.core_sample_indices_
    found = HDBSCAN().fit(BLOBS).dbscan_clustering(cut, 1)
    assert_array_equal(renumbered(found[cores]), renumbered(flat.labels_[cores]))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
def test_rows_that_are_not_finite_are_marked_and_left_out(container):
    X = BLOBS.copy()
    X[[0, 2, 5]] = [-np.inf, 1], [1, np.nan], [np.inf, np.nan]
    kept = np.isfinite(X).all(axis=1)
    model, clean = HDBSCAN(store_centers="both").fit(container(X)), HDBSCAN().fit(X[kept])
    for labels, expected in (
        (model.labels_, clean.labels_),
        (model.predict(container(X)), clean.labels_),
        (model.dbscan_clustering(0.3), clean.dbscan_clustering(0.3)),
    ):
        assert_array_equal(labels[~kept], [-2, -3, -3])
        assert_array_equal(labels[kept], expected)
    assert_array_equal(model.probabilities_[~kept], [0, np.nan, np.nan])
    assert_array_equal(model.outlier_scores_[~kept], [1, np.nan, np.nan])
    assert_array_equal(model.predict(container(X[:1])), [-2])
    assert_array_equal(model.condensed_tree_["child"][-197:], np.flatnonzero(kept))
    with pytest.raises(ValueError, match="n_samples=1 without NaN"):
        HDBSCAN().fit(container(X[:3]))


def test_the_condensed_tree_is_scikit_learns_where_no_edges_tie():
    X = uneven(4)
    ours = HDBSCAN(6, 2).fit(X).condensed_tree_
    linkage = cluster.HDBSCAN(6, 2, copy=True).fit(X)._single_linkage_tree_
    theirs = cluster._hdbscan._tree._condense_tree(linkage, 6)

    def edges(tree):
        sizes = {len(X): len(X)} | {child: size for _, child, _, size in tree.tolist()}
        return sorted((min(c, len(X)), sizes[p], s, value) for p, c, value, s in tree.tolist())

    assert_allclose(edges(ours), edges(theirs))


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"min_samples": 201}, BLOBS, r"min_samples \(201\) must be at most"),
        ({"min_cluster_size": 1}, BLOBS, "min_cluster_size must be"),
        ({}, BLOBS[:1], "n_samples=1"),
        ({"metric": "precomputed"}, BLOBS**2, "should be square"),
        ({"metric": "precomputed"}, np.triu(cdist(BLOBS, BLOBS)), "symmetric"),
        ({"metric": "precomputed"}, np.full((9, 9), np.nan), "NaN"),
        ({"metric": "precomputed", "store_centers": "medoid"}, BLOBS, "Cannot store centers"),
    ],
)
def test_bad_input(params, X, message):
    with pytest.raises(ValueError, match=message):
        HDBSCAN(**params).fit(X)
