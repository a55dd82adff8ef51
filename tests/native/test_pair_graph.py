"""From lists of pairs to the constraint graph, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components

from kmcore._native import pair_graph

SHAPES = [(1, 3), (9, 200), (500, 300)]


@pytest.mark.parametrize(("n", "count"), SHAPES)
def test_distinct_pairs(n, count):
    rng = np.random.default_rng(0)
    pairs, weights = rng.integers(n, size=(2, count)).T, rng.random(count)
    expected, places = np.unique(np.sort(pairs), axis=0, return_inverse=True)
    largest = np.zeros(len(expected))
    np.maximum.at(largest, places.ravel(), weights)
    assert_array_equal(pair_graph.distinct_pairs(pairs, None, n)[0], expected)
    rows, found = pair_graph.distinct_pairs(pairs, weights, n)
    assert_array_equal(rows, expected)
    assert_array_equal(found, largest)


@pytest.mark.parametrize(("n", "count"), SHAPES)
def test_first_connected(n, count):
    pairs = np.random.default_rng(0).integers(n, size=(count, 2))
    matrix = scipy.sparse.csr_matrix((np.ones(count), tuple(pairs.T)), (n, n))
    components = connected_components(matrix, directed=False)[1]
    firsts = np.unique(components, return_index=True)[1]
    assert_array_equal(pair_graph.first_connected(pairs, n), firsts[components])


@pytest.mark.parametrize(("n", "count"), SHAPES)
def test_edges_add_up_and_may_cancel(n, count):
    rng = np.random.default_rng(0)
    node_of = rng.integers(n, size=2 * n, dtype=np.int32)
    kinds = [
        (rng.integers(2 * n, size=(count, 2)), rng.choice(values, count), sign)
        for values, sign in (([0, 1, 1, 1, 2, np.inf], 1.0), ([0.0, 1, 2], -1.0))
    ]
    degrees, expected = np.zeros(n, np.int64), np.zeros((n, n))
    for pairs, weights, sign in kinds:
        pair_graph.count_ends(pairs, weights, node_of, degrees)
        np.add.at(expected, tuple(node_of[pairs].T), sign * weights)
    expected += expected.T
    np.fill_diagonal(expected, 0)
    starts, neighbors, strengths = pair_graph.merged_edges(kinds, node_of, degrees)
    assert len(neighbors) == np.count_nonzero(expected)
    matrix = scipy.sparse.csr_matrix((strengths, neighbors, starts), (n, n))
    assert_array_equal(matrix.toarray(), expected)
