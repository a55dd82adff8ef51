"""The map from rows to the nodes of a graph and back, for the estimators here.

Duplicates and near duplicates share a node. Rows of zero weight, isolated rows and surplus
connected components, about which the graph says nothing, get their clusters here.
"""

from __future__ import annotations

import heapq
from typing import Any

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Int32s, Int64s
from kmcore._distances import Distances
from kmcore._input import Data
from kmcore._input._data import check_resolvable
from kmcore._neighbors import NeighborIndex, first_duplicates
from kmcore.graph._affinity import neighbor_graph, require_graph, weighted

# A group of near duplicates has less than this share of the weight of an average cluster.
_DUPLICATES_SHARE = 0.5
# The rows around it lie at least so many times as far apart as its own, which rules out a small
# cluster of ordinary density.
_TIGHTNESS = 4


class VectorNodes:
    """A node for each distinct row of positive weight, or for each group of near duplicates."""

    n_isolated = 0

    def __init__(
        self, data: Data, weights: Array, n_neighbors: int, n_clusters: int, n_threads: int
    ) -> None:
        check_resolvable(data)
        self._data, self._n_threads = data, n_threads
        kept, idle = np.flatnonzero(weights > 0), np.flatnonzero(weights == 0)
        n = len(kept)
        require_graph(n, n * min(2 * n_neighbors, n), "lower n_neighbors")
        copies = first_duplicates(data, kept, n_threads)
        self._rows = kept[copies == kept]
        self.of_row = np.zeros(len(weights), np.intp)
        self.of_row[self._rows] = np.arange(len(self._rows))
        self.of_row[kept] = self.of_row[copies]
        if len(idle):
            self.of_row[idle] = self._nearest_among(self._rows, idle)[0]
        self.weights = np.bincount(self.of_row, weights)
        neighbors = self._neighbors(n_neighbors)
        if len(self._rows) > n_neighbors + 1:
            firsts = _first_near_duplicates(*neighbors, self.weights, n_clusters)
            leaders = np.flatnonzero(firsts == np.arange(len(firsts)))
            if n_clusters <= len(leaders) < len(firsts):
                self._rows = self._rows[leaders]
                self.of_row = leaders.searchsorted(firsts)[self.of_row]
                self.weights = np.bincount(self.of_row, weights)
                neighbors = self._neighbors(n_neighbors)
        self.graph = neighbor_graph(*neighbors, self.weights)

    def label_rows(self, labels: Int32s) -> Int32s:
        """Return the rows' clusters, given the nodes'."""
        return labels[self.of_row]

    def row_graph(self) -> tuple[Floats, Int32s, Int64s]:
        """Return the graph as CSR arrays over all rows, with each node at its first row."""
        graph, starts = self.graph, np.zeros(len(self.of_row) + 1, np.int64)
        starts[self._rows + 1] = np.diff(graph.indptr)
        return graph.data.copy(), self._rows.astype(np.int32).take(graph.indices), starts.cumsum()

    def _neighbors(self, n_neighbors: int) -> tuple[Floats, Int32s]:
        count = min(n_neighbors, len(self._rows) - 1)
        places, distances = self._index(self._rows).nearest(count)
        return distances, places

    def _index(self, rows: Int64s) -> NeighborIndex:
        return NeighborIndex(self._taken(rows), "euclidean", self._n_threads)

    def _taken(self, rows: Int64s) -> Data:
        return Distances(self._data, "euclidean", self._n_threads).subset(rows).data

    def _nearest_among(self, rows: Int64s, queries: Int64s) -> tuple[Int32s, Floats]:
        """Return the place in `rows` of each query's nearest one, and its distance."""
        places, distances = self._index(rows).nearest(1, self._taken(queries))
        return places[:, 0], distances[:, 0]

    def join_parts(self, parts: Int32s, n_clusters: int) -> Int32s:
        """Make clusters of the heaviest parts, and give each other part to the nearest."""
        heaviest = np.argsort(-np.bincount(parts, self.weights), kind="stable")[:n_clusters]
        clusters = np.full(parts.max() + 1, -1, np.int32)
        clusters[heaviest] = np.arange(n_clusters)
        placed, loose = np.flatnonzero(clusters[parts] >= 0), np.flatnonzero(clusters[parts] < 0)
        places, distances = self._nearest_among(self._rows[placed], self._rows[loose])
        order = np.argsort(distances, kind="stable")
        joining, closest = np.unique(parts[loose[order]], return_index=True)
        clusters[joining] = clusters[parts[placed[places[order[closest]]]]]
        return clusters[parts]


class GivenNodes:
    """A node for each row of positive weight in a matrix of affinities.

    A row without any affinity would be a cluster at no cost. So these `n_isolated` rows get no
    node, unless the others are too few to give each cluster two.
    """

    def __init__(self, graph: Any, weights: Array, n_clusters: int) -> None:
        kept, idle = np.flatnonzero(weights > 0), np.flatnonzero(weights == 0)
        self.of_row = np.zeros(len(weights), np.intp)
        self.of_row[kept] = np.arange(len(kept))
        if len(idle):
            graph = graph[:, kept]
            self.of_row[idle] = graph[idle].argmax(axis=1).ravel()
            graph = graph[kept]
        self.weights = weights[kept]
        self.graph = weighted(graph, self.weights)
        is_tied = np.diff(self.graph.indptr) > 0
        tied, self.n_isolated = np.flatnonzero(is_tied), 0
        if 2 * n_clusters <= len(tied) < len(kept):
            self.n_isolated = len(kept) - len(tied)
            self.of_row = np.where(is_tied, is_tied.cumsum() - 1, -1)[self.of_row]
            self.graph, self.weights = self.graph[tied][:, tied], self.weights[tied]

    def label_rows(self, labels: Int32s) -> Int32s:
        """Return the rows' clusters, given the nodes'. Rows without a node join the lightest."""
        lightest = np.int32(np.bincount(labels, self.weights).argmin())
        return np.append(labels, lightest)[self.of_row]

    def join_parts(self, parts: Int32s, n_clusters: int) -> Int32s:
        """Give each part, the heaviest first, to the cluster that is lightest so far."""
        group_weights = np.bincount(parts, self.weights)
        clusters = np.empty(len(group_weights), np.int32)
        loads = [(0.0, cluster) for cluster in range(n_clusters)]
        for part in np.argsort(-group_weights, kind="stable"):
            load, cluster = loads[0]
            clusters[part] = cluster
            heapq.heapreplace(loads, (load + group_weights[part], cluster))
        return clusters[parts]


def _first_near_duplicates(
    distances: Array, places: Array, weights: Array, n_clusters: int
) -> Indices:
    """Return the first of each node's near duplicates, or the node itself if it has none.

    More than `n_neighbors` rows that nearly coincide choose only each other. No edge would leave
    them, so they would take up a cluster, although they repeat one point of a larger shape. In the
    directed graph of choices they are a closed group: a strongly connected component with no exit.

    `distances` and `places` list each node's nearest others. A small closed group counts as near
    duplicates if a much sparser row of a large component chose one of its rows. If such groups hold
    most of the weight, they are too many to be the clusters, and all count.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    (n, count), nodes = places.shape, np.arange(len(places))
    starts = np.arange(n + 1) * count
    choices = sparse.csr_array((np.ones(places.size), places.ravel(), starts), (n, n))
    groups = connected_components(choices, connection="strong")[1]
    group_weights, reaches = np.bincount(groups, weights), distances[:, -1]
    is_small = group_weights < _DUPLICATES_SHARE * group_weights.sum() / n_clusters
    if not is_small.any():
        return nodes
    choosers, ranks = np.divmod(np.flatnonzero(groups.take(places) != groups[:, None]), count)
    is_duplicate = is_small.copy()
    is_duplicate[groups[choosers]] = False
    if 2 * group_weights[is_duplicate].sum() <= group_weights.sum():
        own, around = np.zeros(len(group_weights)), np.zeros(len(group_weights))
        np.maximum.at(own, groups, reaches)
        chosen = groups[places[choosers, ranks]]
        np.maximum.at(around, chosen, np.where(is_small[groups[choosers]], 0, reaches[choosers]))
        is_duplicate &= around > _TIGHTNESS * own
    firsts = np.full(len(group_weights), n)
    np.minimum.at(firsts, groups, nodes)
    return np.where(is_duplicate[groups], firsts[groups], nodes)
