"""Exact searches for near rows, by blocks of all distances."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s
from kmcore._distances import Distances, least_in_rows
from kmcore._input import Csr, Data, as_data
from kmcore._precomputed import as_pairwise

if TYPE_CHECKING:
    from kmcore._metric_names import Metric


class SpanningTree(NamedTuple):
    """The edges of a minimum spanning tree, shortest first, and the rows' core distances."""

    pairs: Int64s
    lengths: Floats
    core_distances: Floats


def read_rows(X: Any, metric: Metric, n_threads: int) -> Data:
    """Check rows, or the distances among them, which need not be dense or symmetric."""
    if metric == "precomputed":
        return as_pairwise(X, n_threads, takes_sparse=True, ignores_diagonal=True)
    return as_data(X, n_threads)


class NeighborIndex:
    """Rows under a metric. A search without queries is from each row, and leaves that row out."""

    def __init__(self, data: Data, metric: Metric, n_threads: int) -> None:
        self.data, self.metric, self.n_rows = data, metric, data.shape[0]
        self._distances = Distances(data, metric, n_threads)

    def nearest(self, count: int, queries: Data | None = None) -> tuple[Int32s, Floats]:
        """Return the nearest rows of each query and their distances, then -1 and infinity."""
        n_queries, most = (queries or self.data).shape[0], min(count, self.n_rows)
        rows, distances = least_in_rows(
            lambda start, stop: self._block(start, stop, queries), n_queries, self.n_rows, most
        )
        padding = ((0, 0), (0, count - most))
        distances = np.pad(distances, padding, constant_values=np.inf)
        return np.where(distances < np.inf, np.pad(rows, padding), -1), distances

    def kth_distances(self, rank: int, queries: Data | None = None) -> Floats:
        """Return each query's distance to its nearest row of this rank; zero for a rank of zero."""
        if not rank:
            return np.zeros((queries or self.data).shape[0])
        return self.nearest(rank, queries)[1][:, -1].copy()

    def within(self, radius: float, queries: Data | None = None) -> tuple[Int64s, Int32s, Floats]:
        """Return the rows within a radius of each query as CSR arrays: starts, rows, distances."""
        rows, distances = [], []
        for query in range((queries or self.data).shape[0]):
            line = self._block(query, query + 1, queries)[0]
            rows.append(np.flatnonzero((line <= radius) & (line < np.inf)).astype(np.int32))
            distances.append(line[rows[-1]])
        return np.cumsum([0, *map(len, rows)]), np.concatenate(rows), np.concatenate(distances)

    def nearest_reachable(self, queries: Data, core_distances: Floats) -> tuple[Int32s, Floats]:
        """Return each query's row with the least maximum of distance and core distance."""
        rows, reach = least_in_rows(
            lambda start, stop: np.maximum(self._block(start, stop, queries), core_distances),
            queries.shape[0],
            self.n_rows,
            1,
        )
        return np.where(reach < np.inf, rows, -1)[:, 0], reach[:, 0]

    def spanning_tree(self, rank: int = 0, alpha: float = 1.0) -> SpanningTree:
        """Return the minimum spanning tree under mutual reachability, by Prim's algorithm."""
        cores = self.kth_distances(rank)
        pairs, lengths = np.empty((self.n_rows - 1, 2), np.int64), np.empty(self.n_rows - 1)
        best, sources = np.full(self.n_rows, np.inf), np.zeros(self.n_rows, np.int64)
        outside, row = np.arange(1, self.n_rows), 0
        for edge in range(self.n_rows - 1):
            line = np.maximum(self._block(row, row + 1, None)[0] / alpha, cores).clip(cores[row])
            sources[line < best], best = row, np.minimum(best, line)
            row = int(outside[best[outside].argmin()])
            outside = outside[outside != row]
            pairs[edge], lengths[edge] = (sources[row], row), best[row]
        order = np.argsort(lengths, kind="stable")
        return SpanningTree(pairs[order], lengths[order], cores)

    def _block(self, start: int, stop: int, queries: Data | None) -> Floats:
        listed, values = np.arange(start, stop), (queries or self.data).values
        taken = values.take(listed) if isinstance(values, Csr) else values[start:stop]
        if self.metric != "precomputed":
            points = (queries or self.data)._replace(values=taken, shape=taken.shape)
            block = self._distances.matrix(points).T.copy()
        elif isinstance(taken, Csr):
            block, entries = np.full(taken.shape, np.inf), taken.to_scipy().tocoo()
            block[entries.row, entries.col] = entries.data
        else:
            block = taken.astype(np.float64)
        if queries is None:
            block[listed - start, listed] = np.inf
        return np.maximum(block, 0)
