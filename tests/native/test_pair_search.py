"""The local search under pairs, on graphs large enough for speculation, against NumPy."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import reference
from kmcore._native import engine

N, K = 3000, 12


def walk(strengths, n_columns, n_threads):
    """Search under drifting centers, check every result, and return them with the work."""
    rng = np.random.default_rng(0)
    X, weights, labels = rng.normal(size=(N, n_columns)), rng.random(N), rng.integers(K, size=N)
    one, other = np.unique(np.sort(rng.integers(N, size=(4 * N, 2))), axis=0).T
    values = rng.choice(strengths, len(one))
    kept = (one != other) & ((values < np.inf) | (labels[one] != labels[other]))
    one, other, values = one[kept], other[kept], values[kept]
    ends = np.r_[one, other], np.r_[other, one]
    graph = scipy.sparse.csr_matrix((np.tile(values, 2), ends), (N, N))
    labels, first_labels = labels.astype(np.int32), labels
    pins = np.where(rng.random(N) < 0.05, labels, -1).astype(np.int32)
    costs = engine.NodeCosts(engine.Rows(X), np.arange(N, dtype=np.int32), None, K, n_threads)
    search = engine.PairSearch(
        costs, graph.indptr.astype(np.int64), graph.indices, graph.data, weights, pins, labels
    )

    def penalty():
        return np.abs(values[(labels[one] == labels[other]) == (values > 0)]).sum()

    centers, results = X[:K], []
    for step in range(4):
        centers = centers + rng.normal(size=centers.shape) / 20
        sq_distances = reference.sq_distances(X, centers)
        costs.set_centers(centers)
        costs.nearest[:] = sq_distances.argmin(axis=1)
        if step == 2:  # The caller may change labels between calls.
            labels[:] = first_labels
        table = weights[:, None] * sq_distances
        before = table[np.arange(N), labels].sum() + penalty()
        search.improve(10**9, 1)
        assert table[np.arange(N), labels].sum() + penalty() < before
        assert search.penalty() == penalty() < np.inf
        assert_array_equal(labels[pins >= 0], pins[pins >= 0])
        np.add.at(table, (ends[0], labels[ends[1]]), np.tile(values, 2))
        gains = table[np.arange(N), labels] - table.min(axis=1)
        assert gains[pins < 0].max() < 1e-9
        results.append((labels.tobytes(), search.work))

    labels[one[:20]] = np.where(pins[one[:20]] < 0, labels[other[:20]], pins[one[:20]])
    assert search.penalty() == penalty()
    is_violated = search.relax(0.5)
    is_broken = (labels[one] == labels[other]) == (values > 0)
    assert is_violated == (np.abs(values[is_broken]) > 0.5).any()
    return [*results, labels.tobytes()]


@pytest.mark.parametrize(
    ("strengths", "n_columns"),
    # The readers share the bounds of rows as long as the last.
    [([np.inf], 3), ([0.25, 1, -0.5], 3), ([np.inf, 2, 10, -5], 16 * K)],
)
def test_no_single_move_gains_on_any_number_of_threads(strengths, n_columns):
    engine.peak_threads()
    assert walk(strengths, n_columns, 1) == walk(strengths, n_columns, 3)
    assert engine.peak_threads() == 3
