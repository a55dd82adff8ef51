"""SpectralCoclustering against planted biclusters, a dense SVD and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn import cluster
from sklearn.datasets import make_biclusters
from sklearn.metrics import consensus_score

import kmcore
from kmcore import SpectralCoclustering
from kmcore._input import as_data
from kmcore.graph._bipartite import BipartiteGraph
from kmcore.metrics import adjusted_rand_score

each_method = pytest.mark.parametrize("method", ["regularized", "published"])


@pytest.mark.parametrize(
    ("method", "shape", "k"),
    [
        ("published", (120, 90), 5),
        ("published", (30, 200), 2),
        ("regularized", (120, 90), 5),
        ("regularized", (30, 200), 2),
        # The published method takes too few vectors for this one.
        ("regularized", (200, 150), 9),
    ],
)
def test_planted_biclusters(method, shape, k):
    X, *truth = make_biclusters(shape, k, noise=5, random_state=0)
    model = SpectralCoclustering(k, method=method, random_state=0).fit(X)
    assert consensus_score(model.biclusters_, tuple(truth)) == 1


def test_the_published_method_gives_the_clusters_of_scikit_learn():
    X = make_biclusters((100, 80), 4, noise=25, random_state=1)[0]
    params = {"init": "k-means++", "n_init": 10, "random_state": 0}
    ours = SpectralCoclustering(4, method="published", svd_method="arpack", **params).fit(X)
    theirs = cluster.SpectralCoclustering(4, **params).fit(X)
    assert consensus_score(ours.biclusters_, theirs.biclusters_) == 1
    assert theirs.get_params().keys() < ours.get_params().keys()
    same = theirs.row_labels_[ours.get_indices(2)[0][0]]
    assert ours.get_shape(2) == theirs.get_shape(same)
    assert_array_equal(ours.get_submatrix(2, X), theirs.get_submatrix(same, X))
    assert_array_equal(
        ours.get_submatrix(2, sparse.coo_array(X)).toarray(), ours.get_submatrix(2, X)
    )
    with pytest.raises(ValueError, match="data has shape"):
        ours.get_submatrix(0, X.T)


def banded(n):
    """Return a matrix whose singular values crowd near the first."""
    return np.triu(np.tril(np.random.default_rng(0).random((n, n + 2)) + 100, 2))


@pytest.mark.parametrize("regularizes", [True, False])
@pytest.mark.parametrize(
    "X",
    [np.random.default_rng(0).poisson(0.5, (70, 40)).astype(float), banded(150)],
    ids=["", "band"],
)
def test_the_points_are_those_of_a_dense_svd(X, regularizes):
    rows, columns = (1 / np.sqrt(s + regularizes * s.mean()) for s in (X.sum(1), X.sum(0)))
    left, values, right = np.linalg.svd(rows[:, None] * X * columns, full_matrices=False)
    vectors = np.vstack([left, right.T])
    if regularizes:
        expected = vectors[:, :4] * values[:4]
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    else:
        expected = vectors[:, 1:5] * np.r_[rows, columns][:, None]
    dense, stored = (
        BipartiteGraph(as_data(form(X), 1), regularizes, 1).embed(4, 33, 1e-9)
        for form in (np.asarray, sparse.csr_array)
    )
    assert_allclose(pdist(dense), pdist(expected), atol=1e-6)
    assert_allclose(pdist(stored), pdist(expected), atol=1e-6)


@each_method
def test_separate_blocks_and_empty_lines(method, form):
    blocks = sparse.block_diag([sparse.coo_array(np.ones((3 + i, 4))) for i in range(6)]).toarray()
    model = SpectralCoclustering(6, method=method, random_state=0).fit(form(np.pad(blocks, (0, 1))))
    assert_array_equal(model.row_labels_, np.repeat([*range(6), -1], [*range(3, 9), 1]))
    assert_array_equal(model.column_labels_, np.repeat([*range(6), -1], [4] * 6 + [1]))


def test_odd_documents_do_not_take_the_clusters():
    rng, topics = np.random.default_rng(0), np.arange(300) % 3
    counts = rng.poisson(np.where(topics[:, None] == np.arange(150) % 3, 0.4, 0.05))
    X = sparse.block_diag([sparse.coo_array(counts), np.eye(5)], "lil")
    X[300:, 0] = 0.05
    scores = [
        adjusted_rand_score(topics, model.fit_predict(X)[:300])
        for method in ("regularized", "published")
        for model in [SpectralCoclustering(3, method=method, random_state=0)]
    ]
    assert scores[0] > 0.95
    assert scores[1] < 0.6


@each_method
def test_a_matrix_without_structure(method):
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(1\)"):
        SpectralCoclustering(2, method=method).fit(np.outer([1, 2, 3], [4, 5]))


def test_bad_matrices(form):
    with pytest.raises(ValueError, match="Every entry of X is zero"):
        SpectralCoclustering(2).fit(form(np.zeros((3, 3))))
    with pytest.raises(ValueError, match="Negative values"):
        SpectralCoclustering(2).fit(sparse.csr_array(-np.eye(3)))
