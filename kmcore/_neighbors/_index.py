"""`NeighborIndex`: exact searches for near rows, in memory linear in the rows and the answer.

It prepares the rows for their metric and checks the memory. src/neighbors/search.h searches, and
docs/internals/neighbors.md has the design.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int32s, Int64s
from kmcore._distances import Distances
from kmcore._errors import ParameterError
from kmcore._input import Csr, Data, as_data
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._neighbors._duplicates import first_duplicates
from kmcore._precomputed import as_pairwise

if TYPE_CHECKING:
    from kmcore._metric_names import Metric

# Sparse rows this narrow are hardly larger as dense ones, which a tree can serve.
_FEW_COLUMNS = 16
# The bytes of a search for each row, and for each dense value with its share of the boxes.
_ROW_BYTES, _VALUE_BYTES = 112, 12
# A spanning tree's bytes for each row, with the most neighbors listed; and for a graph's entry.
_TREE_BYTES, _ENTRY_BYTES = 304, 64
# Each thread keeps the nearest rows so far for 64 queries, at 16 bytes each.
_RANK_BYTES = 1024
_MOST_ROWS = 2**31 - 1
# The formulas that no box bounds, so that the tree does not gather equal rows.
_WITHOUT_BOXES = ("hamming", "jaccard", "canberra", "braycurtis")


class SpanningTree(NamedTuple):
    """The edges of a minimum spanning tree, shortest first, and the rows' core distances."""

    pairs: Int64s
    lengths: Floats
    core_distances: Floats


def read_rows(X: Any, metric: Metric, n_threads: int) -> Data:
    """Check rows, or the distances among them, which need not be dense or symmetric."""
    if metric == "precomputed":
        return as_pairwise(X, n_threads, takes_sparse=True, ignores_diagonal=True)
    _refuse_gower(metric)
    return as_data(X, n_threads)


class NeighborIndex:
    """Rows under a metric. A search without queries is from each row, and leaves that row out.

    Queries have the columns of the rows; under "precomputed" they are distances to the rows. A
    neighbor that does not exist is row -1 at infinity. Which of equally near rows is returned
    depends on the data alone.
    """

    def __init__(
        self, data: Data, metric: Metric, n_threads: int, prepared: Distances | None = None
    ) -> None:
        self.data, self.metric, self.n_threads = data, metric, n_threads
        self.n_rows, n_columns = data.shape
        _check_count(self.n_rows)
        if prepared is None:
            _refuse_gower(metric)
        if metric == "precomputed":
            return
        is_dense = not isinstance(data.values, Csr) or n_columns <= _FEW_COLUMNS
        needed = self.n_rows * (_ROW_BYTES + _VALUE_BYTES * n_columns * is_dense)
        require_memory(needed, f"An index of {self.n_rows:,} rows")
        if is_dense and isinstance(data.values, Csr):
            dense = data.values.to_scipy().toarray()
            data, prepared = data._replace(values=dense), None
        self._distances = prepared or Distances(data, metric, n_threads)

    @classmethod
    def of(cls, distances: Distances) -> NeighborIndex:
        """Return the index of rows that are prepared for their metric already."""
        return cls(distances.data, distances.metric, distances.n_threads, distances)

    @functools.cached_property
    def search(self) -> engine.Search:
        """The native index, for searches from the rows themselves."""
        if self.metric == "precomputed":
            return engine.Search(engine.Rows(self.data.values), self.n_threads)
        source = self._distances.space or engine.Rows(self._distances.tabulated().data.values)
        return engine.Search(source, self.n_threads)

    def without_spare_copies(self, most: int) -> tuple[NeighborIndex, Int64s, Int64s] | None:
        """Leave out all but the first `most` of equal rows, if the search would compare them all.

        Returns a smaller index, the rows that it has, and each row's place in it, which for a row
        that is left out is that of its first copy. Returns None if too little would be saved.
        """
        rows = None if self.metric == "precomputed" else self._distances.rows
        if rows is None or not (isinstance(rows.values, Csr) or rows.formula in _WITHOUT_BOXES):
            return None
        numbers = np.arange(self.n_rows, dtype=np.int64)
        firsts = first_duplicates(self._distances.data, numbers, self.n_threads, most + 1)
        if rows.is_zero is not None:  # These are not even near their copies.
            firsts[rows.is_zero] = numbers[rows.is_zero]
        order = np.argsort(firsts, kind="stable")
        spare = order[most:][firsts[order[most:]] == firsts[order[:-most]]]
        if 16 * len(spare) < self.n_rows:
            return None
        kept = np.delete(numbers, spare)
        numbers[spare] = firsts[spare]
        return NeighborIndex.of(self._distances.subset(kept)), kept, kept.searchsorted(numbers)

    def search_for(self, queries: Data) -> tuple[engine.Search, engine.Space | engine.Rows]:
        """Return a native index that serves these queries, and the queries in its form."""
        _check_count(queries.shape[0])
        if self.metric == "precomputed":
            return self.search, engine.Rows(queries.values)
        if spaces := self._distances.spaces_for(queries):
            is_own = spaces[0] is self._distances.space
            return self.search if is_own else engine.Search(spaces[0], self.n_threads), spaces[1]
        given = engine.Rows(np.ascontiguousarray(self._distances.matrix(queries).T))
        return engine.Search(given, self.n_threads), given

    def nearest(self, count: int, queries: Data | None = None) -> tuple[Int32s, Floats]:
        """Return the nearest rows of each query, nearest first, and their distances."""
        n_queries = (queries or self.data).shape[0]
        if not count:
            return np.empty((n_queries, 0), np.int32), np.empty((n_queries, 0))
        needed = count * (12 * n_queries + _RANK_BYTES * self.n_threads)
        require_memory(needed, f"Listing {count:,} neighbors of {n_queries:,} rows")
        search, source = self._open(queries)
        return search.nearest(source, count, 0)[:2]

    def kth_distances(self, rank: int, queries: Data | None = None) -> Floats:
        """Return each query's distance to its nearest row of this rank; zero for a rank of zero."""
        if not 0 < rank <= self.n_rows:
            return np.full((queries or self.data).shape[0], math.inf if rank else 0.0)
        require_memory(_RANK_BYTES * rank * self.n_threads, f"A search for {rank:,} neighbors")
        search, source = self._open(queries)
        return search.nearest(source, 0, rank)[2]

    def within(self, radius: float, queries: Data | None = None) -> tuple[Int64s, Int32s, Floats]:
        """Return the rows within a radius of each query as CSR arrays: starts, rows, distances."""
        search, source = self._open(queries)
        starts, rows, distances = search.within(
            source, radius, lambda size: require_memory(40 * size, f"Listing {size:,} near pairs")
        )
        order = np.lexsort((rows, np.repeat(np.arange(len(starts) - 1), np.diff(starts))))
        return starts, rows[order], distances[order]

    def nearest_reachable(self, queries: Data, core_distances: Floats) -> tuple[Int32s, Floats]:
        """Return each query's row with the least maximum of distance and core distance."""
        search, source = self.search_for(queries)
        return search.nearest_allowed(source, None, np.ascontiguousarray(core_distances, float))

    def nearest_outside(self, groups: Array) -> tuple[Int32s, Floats]:
        """Return each row's nearest row of another group. Groups are numbered from zero."""
        return self.search.nearest_allowed(None, groups.astype(np.int32), None)

    def spanning_tree(self, rank: int = 0, alpha: float = 1.0) -> SpanningTree:
        """Return the minimum spanning tree under the mutual reachability distance.

        That is the greatest of the distance over `alpha` and both ends' `kth_distances(rank)`.
        Edges of infinite length join the parts of a sparse matrix of distances.
        """
        require_memory(
            _TREE_BYTES * self.n_rows + _RANK_BYTES * min(rank, self.n_rows) * self.n_threads,
            f"A spanning tree of {self.n_rows:,} rows",
        )
        if rank >= self.n_rows:
            nothing = np.empty((0, 2), np.int64)
            return _kruskal(nothing, np.empty(0), self.kth_distances(rank))
        if smaller := self.without_spare_copies(rank + 1):
            index, kept, places = smaller
            pairs, lengths, cores = index.spanning_tree(rank, alpha)
            spare = np.delete(np.arange(self.n_rows), kept)
            pairs = np.concatenate([np.column_stack([kept[places[spare]], spare]), kept[pairs]])
            return SpanningTree(pairs, np.append(np.zeros(len(spare)), lengths), cores[places])
        graph = self.data.values
        if self.metric != "precomputed" or not isinstance(graph, Csr):
            return SpanningTree(*self.search.spanning_tree(rank, alpha))
        size = len(graph.data)
        require_memory(_ENTRY_BYTES * size, f"A spanning tree of {size:,} stored distances")
        cores, owners = self.kth_distances(rank), np.arange(self.n_rows, dtype=np.int64)
        pairs = np.column_stack([owners.repeat(np.diff(graph.indptr)), graph.indices])
        with np.errstate(over="ignore", under="ignore"):
            lengths = np.maximum(graph.data.astype(float) / alpha, cores[pairs].max(axis=1))
        return _kruskal(pairs, lengths, cores)

    def _open(
        self, queries: Data | None
    ) -> tuple[engine.Search, engine.Space | engine.Rows | None]:
        return (self.search, None) if queries is None else self.search_for(queries)


def _refuse_gower(metric: Metric) -> None:
    """Refuse a metric whose rows only `kmcore._gower` can prepare."""
    if metric == "gower":
        raise ParameterError(
            "metric='gower' is for KMedoids, the trees, the silhouette and choose_k. Here, encode "
            "the table as numbers, or pass metric='precomputed'."
        )


def _check_count(n_rows: int) -> None:
    if n_rows > _MOST_ROWS:
        raise ValueError(f"X has {n_rows:,} rows; the most is {_MOST_ROWS:,}.")


def _kruskal(pairs: Int64s, lengths: Floats, cores: Floats) -> SpanningTree:
    """Return the spanning tree of these edges, and of infinite ones from row 0 to all others."""
    rows, order = np.arange(len(cores), dtype=np.int64), np.argsort(lengths, kind="stable")
    pairs = np.concatenate([pairs[order], np.column_stack([0 * rows, rows])])
    lengths = np.concatenate([lengths[order], np.full(len(rows), np.inf)])
    is_kept = engine.union_groups(rows, pairs)
    return SpanningTree(pairs[is_kept], lengths[is_kept], cores)
