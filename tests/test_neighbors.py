"""The neighbor search against brute force on the full matrix of distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from kmcore._distances import Distances
from kmcore._metric_names import check_metric
from kmcore._native import engine
from kmcore._neighbors import NeighborIndex, read_rows
from kmcore._precomputed import as_distances


def make_rows(kind, n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(n_rows, n_columns))
    centers = rng.uniform(-1, 1, (6, n_columns))[rng.integers(6, size=n_rows)]
    match kind:
        case "blobs":
            return centers + 0.08 * noise
        case "float32":
            return (centers + 0.3 * noise).astype(np.float32)
        case "lattice":  # It has ties, copies and rows of zeros.
            return np.rint(0.7 * noise) * (rng.random((n_rows, 1)) < 0.95)
        case "near copies":
            return centers + noise * 10.0 ** rng.choice([-12, -7, -3], (n_rows, 1))
        case "outliers":
            return noise * 10.0 ** rng.choice([-30, 0, 0, 0, 0, 0, 0, 30], (n_rows, 1))
        case "sparse":
            return sparse.csr_array(np.rint(2 * noise) * (rng.random(noise.shape) < 3 / n_columns))
    raise AssertionError(kind)


def prim_lengths(matrix):
    best, is_out, lengths = matrix[0].copy(), np.arange(len(matrix)) > 0, []
    while is_out.any():
        row = np.flatnonzero(is_out)[best[is_out].argmin()]
        lengths.append(best[row])
        is_out[row], best = False, np.minimum(best, matrix[row])
    return np.sort(lengths)


def check_searches(index, matrix, queries=None):
    """Compare with `matrix`, which has the distances from each query to the rows."""
    ordered, lines = np.sort(matrix), np.arange(len(matrix))[:, None]
    for count in 1, 7, 170:
        rows, distances = index.nearest(count, queries)
        assert_array_equal(distances, ordered[:, :count])
        assert_array_equal(np.where(rows < 0, np.inf, matrix[lines, rows]), distances)
        assert ((np.diff(np.sort(rows)) > 0) | (np.sort(rows)[:, 1:] < 0)).all()
        assert_array_equal(index.kth_distances(count, queries), ordered[:, count - 1])
    for rank in 2, 150:
        radius = np.sort(ordered[:, rank])[len(matrix) // 2]
        starts, rows, distances = index.within(radius, queries)
        is_near = (matrix <= radius) & (matrix < np.inf)
        assert_array_equal(np.diff(starts), is_near.sum(axis=1))
        assert_array_equal(rows, np.nonzero(is_near)[1])
        assert_array_equal(distances, matrix[is_near])
    if queries is None:
        groups = np.arange(len(matrix)) % 5 // 2
        outside = np.where(groups[:, None] == groups, np.inf, matrix)
        rows, distances = index.nearest_outside(groups)
    else:
        cores = index.kth_distances(4)
        outside = np.maximum(matrix, cores)
        rows, distances = index.nearest_reachable(queries, cores)
    assert_array_equal(distances, outside.min(axis=1))
    assert_array_equal(np.where(rows < 0, np.inf, outside[lines[:, 0], rows]), distances)


def check_trees(index, matrix):
    for rank, alpha in (0, 1), (4, 1), (30, 1), (4, 0.7):
        pairs, lengths, cores = index.spanning_tree(rank, alpha)
        assert_array_equal(cores, np.sort(matrix)[:, rank - 1] if rank else 0)
        reach = np.maximum(np.minimum(matrix, matrix.T) / alpha, np.maximum.outer(cores, cores))
        tolerance = 0 if alpha == 1 else 1e-14
        assert_allclose(lengths, prim_lengths(reach), rtol=tolerance)
        assert_allclose(reach[tuple(pairs.T)], lengths, rtol=tolerance)
        edges = sparse.coo_array((np.ones(len(pairs)), pairs.T), matrix.shape)
        assert connected_components(edges)[0] == 1


def check_rows(X, metric, n_queries=70):
    data, queries = (read_rows(part, metric, 2) for part in (X[n_queries:], X[:n_queries]))
    index, distances = NeighborIndex(data, metric, 2), Distances(data, metric, 2)
    matrix = distances.matrix(np.arange(index.n_rows))
    np.fill_diagonal(matrix, np.inf)
    check_searches(index, matrix)
    check_searches(index, distances.matrix(queries).T, queries)
    check_trees(index, matrix)


@pytest.mark.sampled(every=7)
@pytest.mark.parametrize("kind", ["blobs", "float32", "lattice", "near copies", "outliers"])
@pytest.mark.parametrize("n_columns", [1, 3, 8, 13, 70])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_dense_rows(metric, n_columns, kind):
    check_rows(make_rows(kind, 600 if n_columns > 48 else 400, n_columns), metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("scale", [1, 1e-5])
def test_clumps_that_float32_cannot_resolve(metric, scale):
    X = make_rows("blobs", 500, 20)
    check_rows(X[np.arange(500) % 3] + 1e-9 * scale * X, metric)


@pytest.mark.parametrize("metric", ["hamming", "cosine"])
def test_spare_copies_are_left_out(metric):
    X = make_rows("sparse", 40, 20)[np.random.default_rng(0).geometric(0.15, 300) % 40]
    X = X.toarray() if metric == "hamming" else sparse.vstack([X, 0 * X[:20]]).tocsr()
    index = NeighborIndex(read_rows(X, metric, 2), metric, 2)
    assert len(index.without_spare_copies(5)[1]) < 170
    check_rows(X, metric)


@pytest.mark.parametrize(
    "metric",
    [
        *["sqeuclidean", "manhattan", "chebyshev", "correlation", "hamming", "canberra"],
        check_metric("minkowski", {"p": 3}),
        check_metric("minkowski", {"p": 0.5, "w": [1, 2, 0.5, 3]}),
    ],
)
def test_other_metrics(metric):
    check_rows(make_rows("lattice" if metric == "hamming" else "blobs", 300, 4), metric)


@pytest.mark.parametrize("scale", [1e-6, 1])
def test_places_on_the_sphere(scale):
    check_rows(
        np.random.default_rng(0).uniform(-1.5, 1.5, (300, 2)) * [scale, 2 * scale], "haversine"
    )


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("n_columns", [20, 400])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "jaccard", "chebyshev"])
def test_sparse_rows(metric, n_columns):
    check_rows(make_rows("sparse", 400, n_columns), metric)


def test_empty_columns_cost_nothing():
    X = make_rows("sparse", 300, 900)
    check_rows(sparse.csr_array((X.data, X.indices * 2**20, X.indptr), (300, 2**30)), "euclidean")


def test_a_callable():
    check_rows(make_rows("blobs", 190, 1), lambda a, b: abs(a[0] - b[0]), n_queries=5)


@pytest.mark.parametrize("share", [None, 0.7, 0.004])
def test_precomputed_distances(share):
    X = make_rows("lattice", 300, 5)
    matrix = given = cdist(X, X)
    if share:
        is_stored = np.random.default_rng(1).random(matrix.shape) < share
        given = sparse.csr_array((matrix[is_stored], np.nonzero(is_stored)), matrix.shape)
        matrix = np.where(is_stored, matrix, np.inf)
    index = NeighborIndex(read_rows(given, "precomputed", 2), "precomputed", 2)
    check_searches(index, matrix[:50], as_distances(given[:50], 2, takes_sparse=True))
    matrix = np.where(np.eye(300, dtype=bool), np.inf, matrix)
    check_searches(index, matrix)
    check_trees(index, matrix)


def test_too_few_rows():
    index = NeighborIndex(read_rows([[0], [3]], "euclidean", 1), "euclidean", 1)
    rows, distances = index.nearest(3)
    assert (rows[0].tolist(), distances[0].tolist()) == ([1, -1, -1], [3, np.inf, np.inf])
    assert index.kth_distances(10**12).tolist() == [np.inf, np.inf]
    assert [index.spanning_tree(rank).lengths.tolist() for rank in (0, 1, 2)] == [
        [3],
        [3],
        [np.inf],
    ]


@pytest.mark.parametrize(("kind", "n_columns"), [("lattice", 4), ("lattice", 12), ("blobs", 50)])
def test_ties_fall_the_same_way_everywhere(monkeypatch, kind, n_columns):
    data, results = read_rows(np.rint(2 * make_rows(kind, 2500, n_columns)), "euclidean", 1), []
    for threads, name in enumerate(engine.instruction_sets(), 1):
        monkeypatch.setenv("KMCORE_ISA", name)
        index = NeighborIndex(data, "euclidean", threads)
        results.append((index.nearest(6)[0], index.spanning_tree(3).pairs))
    for rows, pairs in results[1:]:
        assert_array_equal(rows, results[0][0])
        assert_array_equal(pairs, results[0][1])


@pytest.mark.parametrize("n_columns", [2, 50])
def test_copies_are_not_compared_one_by_one(n_columns):
    # Comparing all pairs would take minutes.
    X = np.eye(2, n_columns, dtype=np.float32).repeat(50_000, axis=0)
    lengths = NeighborIndex(read_rows(X, "euclidean", 2), "euclidean", 2).spanning_tree(4).lengths
    assert (lengths[-2], lengths[-1]) == (0, np.sqrt(2))


def test_an_answer_that_cannot_fit_is_refused():
    index = NeighborIndex(read_rows(np.zeros((10**6, 1)), "euclidean", 1), "euclidean", 1)
    with pytest.raises(MemoryError, match="999,999 neighbors"):
        index.nearest(10**6 - 1)
