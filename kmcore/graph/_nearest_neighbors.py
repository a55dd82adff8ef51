"""Exact k-nearest-neighbor search among rows, in memory linear in the answer, for `_nodes`.

It uses SciPy's k-d tree for few columns, and brute force for many.
"""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Int64s
from kmcore._distances import Distances
from kmcore._input import Data

# With more columns a tree prunes too little to beat tiles of all distances.
_MOST_TREE_COLUMNS = 12
# Batches are small enough that Ctrl-C is answered between them.
_QUERIES_AT_ONCE = 512
_DISTANCES_AT_ONCE = 2**21


def nearest_rows(
    data: Data, queries: Int64s, among: Int64s, count: int, n_threads: int
) -> tuple[Floats, Int32s]:
    """Return each query's distances to its `count` nearest rows, rising, and their places.

    `queries` and `among` are numbers of rows, and a place is an index into `among`.
    """
    distances = np.empty((len(queries), count))
    places = np.empty((len(queries), count), np.int32)
    space = Distances(data, "euclidean", n_threads)
    if data.shape[1] <= _MOST_TREE_COLUMNS:
        from scipy.spatial import cKDTree

        tree = cKDTree(space.take(among), balanced_tree=False)
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            batch = slice(start, start + _QUERIES_AT_ONCE)
            ranks = range(1, count + 1)
            distances[batch], places[batch] = tree.query(space.take(queries[batch]), ranks)
        return distances, places

    height = max(8, _DISTANCES_AT_ONCE // data.shape[0])
    for start in range(0, len(queries), height):
        batch = slice(start, start + height)
        matrix = np.ascontiguousarray(space.matrix(queries[batch])[among].T)
        distances[batch], places[batch] = _smallest(matrix, count)
    return distances, places


def _smallest(matrix: Floats, count: int) -> tuple[Floats, Indices]:
    # Which of equal values argpartition keeps depends on the CPU. Here it is the first.
    limits = np.partition(matrix, count - 1)[:, count - 1, None]
    rows, columns = np.nonzero(matrix <= limits)
    values = matrix[rows, columns]
    firsts = np.searchsorted(rows, np.arange(len(matrix)))
    kept = np.lexsort((values, rows))[firsts[:, None] + np.arange(count)]
    return values[kept], columns[kept]
