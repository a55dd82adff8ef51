"""SpectralClustering against dense eigenvectors, scikit-learn, and the cases of its tests."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets, manifold, neighbors, preprocessing
from sklearn.metrics.pairwise import pairwise_kernels

import kmcore
from kmcore import SpectralClustering, _memory
from kmcore._native import engine
from kmcore.graph import _eigenvectors
from kmcore.graph._embedding import embed
from kmcore.graph._kernels import KERNELS
from kmcore.metrics import adjusted_rand_score, matched_accuracy

ASSIGNMENTS = ["kmeans", "discretize", "cluster_qr"]
BLOBS, GROUPS = datasets.make_blobs(90, centers=[[1, 1], [4, 1], [1, 4]], random_state=0)


def fit(X, k=2, **params):
    return SpectralClustering(k, random_state=0, **params).fit(X)


def kernel(n, width, gamma, n_parts=1):
    X = np.random.default_rng(n).random((n, width))
    parts = np.arange(n) % n_parts
    return np.exp(-gamma * cdist(X, X, "sqeuclidean")) * (parts[:, None] == parts) - np.eye(n)


@pytest.mark.parametrize(
    ("W", "count"),
    [
        (kernel(2, 1, 1), 2),
        (kernel(7, 2, 3), 7),
        (kernel(12, 2, 3), 6),
        (kernel(300, 2, 200), 2),
        (kernel(300, 1, 3000), 4),
        (kernel(300, 2, 200), 20),
        (kernel(300, 20, 0.05), 3),
        (kernel(300, 2, 50, n_parts=3), 8),
        (sparse.csgraph.laplacian(np.eye(99, k=1) + np.eye(99, k=-1)).clip(max=0) * -1, 5),
    ],
)
@pytest.mark.parametrize("tolerance", [1e-2, 0])
def test_the_embedding_has_the_least_generalized_eigenvalues(W, count, tolerance):
    D = np.diag(W.sum(axis=1))
    expected = linalg.eigvalsh(D - W, D)[:count]
    Q = embed(engine.Graph(sparse.csr_array(W)), count, tolerance, 1)
    assert_allclose(Q.T @ D @ Q, np.eye(count), atol=1e-6)
    error = expected[-1] * max(20 * tolerance**2, 1e-6)
    assert_allclose(Q.T @ (D - W) @ Q, np.diag(expected), atol=error)


@pytest.mark.parametrize("faint", [1e-6, 1e-10, 1e-14, 1e-40])
def test_nearly_disconnected_parts_converge(faint):
    parts = np.arange(90) % 3
    W = kernel(90, 2, 20) * np.where(parts[:, None] == parts, 1, faint)
    assert_array_equal(fit(W, 3, affinity="precomputed").labels_, parts)


def test_vectors_that_do_not_converge_are_reported(monkeypatch):
    monkeypatch.setattr(_eigenvectors, "_MOST_STEPS", 2)
    with pytest.warns(kmcore.ConvergenceWarning, match="eigen_tol"):
        fit(BLOBS, 3)


@pytest.mark.parametrize("assign_labels", ASSIGNMENTS)
def test_two_cliques_that_share_a_node(form, assign_labels):
    W = linalg.block_diag(np.ones((3, 3)), np.ones((4, 4)))
    W[3, :3] = W[:3, 3] = 0.2
    model = fit(form(W), affinity="precomputed", assign_labels=assign_labels, eigen_solver="amg")
    assert_array_equal(model.labels_, [0, 0, 0, 1, 1, 1, 1])
    assert_array_equal(sparse.csr_array(model.affinity_matrix_).toarray(), W)


@pytest.mark.parametrize("gamma", [0.3, 1])
def test_each_assignment_solves_its_problem_on_scikit_learns_embedding(gamma):
    W = pairwise_kernels(BLOBS, metric="rbf", gamma=gamma)
    Q = manifold.spectral_embedding(W, n_components=3, drop_first=False, random_state=0)
    ours, theirs = (
        {
            way: kind(3, gamma=gamma, assign_labels=way, random_state=0).fit_predict(BLOBS)
            for way in ASSIGNMENTS
        }
        for kind in (SpectralClustering, cluster.SpectralClustering)
    )

    def sum_of_squares(labels):
        return sum(
            Q[labels == label].var(axis=0).sum() * (labels == label).sum() for label in range(3)
        )

    assert adjusted_rand_score(ours["cluster_qr"], theirs["cluster_qr"]) == 1
    assert sum_of_squares(ours["kmeans"]) <= 1.01 * sum_of_squares(theirs["kmeans"])
    rows = preprocessing.normalize(preprocessing.normalize(Q, axis=0))
    rotation = linalg.orthogonal_procrustes(rows, np.eye(3)[ours["discretize"]])[0]
    assert_array_equal((rows @ rotation).argmax(axis=1), ours["discretize"])


@pytest.mark.parametrize("name", KERNELS)
def test_the_kernels_are_scikit_learns(form, name):
    X, params = np.abs(BLOBS[:30]), {"gamma": 0.2, "degree": 2.5, "coef0": 0.5}
    expected = pairwise_kernels(X, metric=name, filter_params=True, **params)
    assert_allclose(fit(form(X), affinity=name, **params).affinity_matrix_, expected)


def test_a_callable_gets_its_keywords():
    def gaussian(x, y, *, rate):
        return np.exp(-rate * ((x - y) ** 2).sum())

    called = fit(BLOBS[:30], 3, affinity=gaussian, kernel_params={"rate": 2})
    assert_array_equal(called.labels_, fit(BLOBS[:30], 3, gamma=2).labels_)
    assert fit(BLOBS[:10], affinity=lambda x, y: 1).n_clusters_ == 2


@pytest.mark.parametrize("stored", [10, 20])
def test_given_neighbors_are_filtered_as_in_scikit_learn(stored):
    graph = neighbors.kneighbors_graph(BLOBS, stored, mode="distance", include_self=True)
    params = {"affinity": "precomputed_nearest_neighbors", "random_state": 0}
    ours, theirs = (
        kind(3, **params).fit(graph) for kind in (SpectralClustering, cluster.SpectralClustering)
    )
    assert_array_equal(ours.affinity_matrix_.toarray(), theirs.affinity_matrix_.toarray())
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize("assign_labels", ASSIGNMENTS)
def test_defaults_separate_moons_at_any_scale(scale, assign_labels):
    X, groups = datasets.make_moons(1000, noise=0.1, random_state=0)
    model = fit(X * scale, assign_labels=assign_labels)
    assert model.n_connected_components_ == 1
    assert matched_accuracy(groups, model.labels_) > 0.99


def test_the_graph_is_that_of_min_max_cut():
    W = fit(np.r_[BLOBS[:1], BLOBS], 3).affinity_matrix_
    assert W[[1]].nnz == abs(W - W.T).sum() == 0
    W = fit(BLOBS, 3).affinity_matrix_
    given = kmcore.MinMaxCut(3, affinity="precomputed").fit(W)
    assert_allclose(given.objective_, kmcore.MinMaxCut(3).fit(BLOBS).objective_)


@pytest.mark.parametrize("assign_labels", ASSIGNMENTS)
def test_disconnected_parts_come_first(assign_labels):
    places = np.repeat([0, 100, 80], [40, 40, 15])
    X = (places + np.linspace(0, 1, len(places)))[:, None]
    assert_array_equal(fit(X, assign_labels=assign_labels).labels_, places > 50)
    labels = fit(X, 5, assign_labels=assign_labels).labels_
    assert len(set(zip(labels, places, strict=True))) == len(set(labels)) == 5


def test_n_components_changes_the_embedding():
    labels = fit(BLOBS, 8).labels_
    assert_array_equal(fit(BLOBS, 8, n_components=8).labels_, labels)
    assert (fit(BLOBS, 8, n_components=2).labels_ != labels).any()


def test_equal_rows_stay_together():
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(3\)"):
        assert_array_equal(fit(np.tile([[0], [2], [7]], (5, 1)), 4).labels_, np.tile([0, 1, 2], 5))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"affinity": "linear"}, "zero or more"),
        ({"affinity": lambda x, y: np.nan}, "finite"),
        ({"affinity": "chi2"}, "negative"),
        ({"affinity": "poly", "degree": 400}, "overflows"),
        ({"gamma": 1e9}, "ties no two rows"),
        ({"affinity": "precomputed"}, "square"),
    ],
)
def test_bad_affinities(params, message):
    with pytest.raises(ValueError, match=message):
        fit(BLOBS[:20] - 2, **params)


def test_a_job_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(_memory, "_capacity", lambda: 2**25)
    X = np.random.default_rng(0).random((2000, 2))
    with pytest.raises(MemoryError, match=r"nearest_neighbors.* needs"):
        fit(X, gamma=1)
    with pytest.raises(MemoryError, match=r"499 eigenvectors.* needs"):
        fit(X, 500)
