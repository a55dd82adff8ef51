"""The parallel passes over a graph of pairs, against SciPy and NumPy."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components

from kmcore._native import engine


@pytest.mark.parametrize("n_threads", [1, 3])
def test_components_and_flags(n_threads):
    rng, n = np.random.default_rng(0), 20_000
    ends = tuple(rng.integers(n, size=(2, 12_000)))
    half = scipy.sparse.triu(scipy.sparse.coo_array((rng.normal(size=12_000), ends), (n, n)), 1)
    matrix = scipy.sparse.csr_array(half + half.T)
    rows = engine.Rows(np.zeros((n, 1)))
    table = engine.CostTable(rows, np.arange(n, dtype=np.int32), None, 3, 3, n_threads)
    graph = engine.PairGraph(
        table, matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
    )
    components = connected_components(matrix)[1]
    assert_array_equal(graph.components(), np.unique(components, return_index=True)[1][components])

    def breaks_an_edge(labels):
        edges = matrix.tocoo()
        is_broken = (labels[edges.row] == labels[edges.col]) == (edges.data > 0)
        return np.bincount(edges.row, is_broken, n) > 0

    (labels, ideals), flags = rng.integers(3, size=(2, n), dtype=np.int32), np.empty(n, np.uint8)
    graph.scan(labels, ideals, flags)
    assert_array_equal(flags & 1, (labels != ideals) | breaks_an_edge(labels))
    assert_array_equal(flags >> 1, breaks_an_edge(ideals))
