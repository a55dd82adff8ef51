"""The silhouette's mean distances in linear time, for metrics that are a squared Euclidean one.

The mean squared distance from a row to a cluster is that to the cluster's mean, plus the cluster's
variance. Neither term is negative, so nothing cancels. The cosine and the correlation are half the
squared distance of rows at unit length, so this serves them too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._data import MemoryDataset, group_means
from kmcore._input import Csr, Data
from kmcore._input._sparse import without_empty_columns
from kmcore._native import engine

if TYPE_CHECKING:
    from kmcore._distances import Distances

# So many distances are held at a time.
_DISTANCES_AT_ONCE = 2**20
# Means are dense, so sparse rows get them up to so many cells for each stored value.
_CELLS_A_VALUE = 16
# Pairs of rows are as fast where clusters have fewer rows than this, on average.
_FEWEST_ROWS = 8


def mean_distances(distances: Distances, clusters: Int32s) -> tuple[Floats, Floats] | None:
    """Return each row's mean distance within its cluster and the least to another.

    Under the cosine both are doubled. Returns None where pairs of rows must serve.
    """
    rows = distances.rows
    if rows is None or rows.formula not in ("cosine", "sqeuclidean"):
        return None
    sizes = np.bincount(clusters)
    values, threads = rows.values, distances.n_threads
    if isinstance(values, Csr):
        (values,) = without_empty_columns(values)
        if len(sizes) * values.shape[1] > _CELLS_A_VALUE * len(values.data):
            return None
    if len(sizes) * _FEWEST_ROWS > len(clusters):
        return None
    extent = engine.extent(values.data if isinstance(values, Csr) else values, threads)
    data = Data(values, np.dtype(np.float64), values.shape, None, *extent)
    dataset = MemoryDataset(data, None, "euclidean", threads)

    # A row without a direction is at distance 1 from every other, which is a square of 2.
    is_zero = np.zeros(len(clusters), bool) if rows.is_zero is None else rows.is_zero
    means = group_means(dataset, np.where(is_zero, np.int32(-1), clusters), len(sizes))
    counts = np.bincount(clusters, ~is_zero)
    within, between = np.empty(len(clusters)), np.full(len(clusters), np.inf)
    step = 8 + _DISTANCES_AT_ONCE // len(clusters)
    with np.errstate(under="ignore"):
        for start in range(0, len(sizes), step):
            part = slice(start, start + step)
            squares = engine.distance_matrix(dataset.rows, means[part], False, np.float64, threads)
            inside = np.flatnonzero((start <= clusters) & (clusters < start + step))
            columns = clusters[inside] - start
            own = 2 * squares[inside, columns]  # Without a root, the engine halves them.
            rests = np.bincount(columns, np.where(is_zero[inside], 2.0, own))
            totals = counts[part][columns] * own + rests[columns]
            within[inside] = totals / np.maximum(sizes[part] - 1, 1)[columns]
            squares *= (2 * counts / sizes)[part]
            squares += rests / sizes[part]
            squares[inside, columns] = np.inf
            np.minimum(between, squares.min(axis=1), out=between)
    within[is_zero] = between[is_zero] = 2
    return within, between
