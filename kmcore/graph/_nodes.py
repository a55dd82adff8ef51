"""How rows become the nodes of a graph, and where those go that the graph says nothing about."""

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._input._data import check_resolvable
from kmcore.graph._affinity import given_graph, neighbor_graph, require_graph, weighted
from kmcore.graph._neighbors import first_copies, nearest_rows

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._input import Data


class VectorNodes:
    """A node for each distinct row of positive weight. `of_row` has every row's node."""

    def __init__(self, data: Data, weights: NDArray[Any], n_neighbors: int, n_threads: int) -> None:
        check_resolvable(data)
        self._data, self._n_threads = data, n_threads
        kept, idle = np.flatnonzero(weights > 0), np.flatnonzero(weights == 0)
        n = len(kept)
        require_graph(n, n * min(2 * n_neighbors, n), "lower n_neighbors")
        copies = first_copies(data, kept)
        self._rows = kept[copies == kept]
        self.of_row = np.zeros(len(weights), np.intp)
        self.of_row[self._rows] = np.arange(len(self._rows))
        self.of_row[kept] = self.of_row[copies]
        if len(idle):
            self.of_row[idle] = nearest_rows(data, idle, self._rows, 1, n_threads)[1][:, 0]
        self._weights = np.bincount(self.of_row, weights)
        self.graph = neighbor_graph(data, self._rows, self._weights, n_neighbors, n_threads)

    def join_parts(self, parts: NDArray[np.int32], n_clusters: int) -> NDArray[np.int32]:
        """Make clusters of the heaviest parts, and give each other part to the nearest."""
        heaviest = np.argsort(-np.bincount(parts, self._weights), kind="stable")[:n_clusters]
        clusters = np.full(parts.max() + 1, -1, np.int32)
        clusters[heaviest] = np.arange(n_clusters)
        placed, loose = np.flatnonzero(clusters[parts] >= 0), np.flatnonzero(clusters[parts] < 0)
        distances, places = nearest_rows(
            self._data, self._rows[loose], self._rows[placed], 1, self._n_threads
        )
        order = np.argsort(distances[:, 0], kind="stable")
        joining, closest = np.unique(parts[loose[order]], return_index=True)
        clusters[joining] = clusters[parts[placed[places[order[closest], 0]]]]
        return clusters[parts]


class GivenNodes:
    """A node for each row of positive weight in a matrix of affinities."""

    def __init__(self, data: Data, weights: NDArray[Any]) -> None:
        graph = given_graph(data)
        kept, idle = np.flatnonzero(weights > 0), np.flatnonzero(weights == 0)
        self.of_row = np.zeros(len(weights), np.intp)
        self.of_row[kept] = np.arange(len(kept))
        if len(idle):
            graph = graph[:, kept]
            self.of_row[idle] = graph[idle].argmax(axis=1).ravel()
            graph = graph[kept]
        self._weights = weights[kept]
        self.graph = weighted(graph, self._weights)

    def join_parts(self, parts: NDArray[np.int32], n_clusters: int) -> NDArray[np.int32]:
        """Give each part, the heaviest first, to the cluster that is lightest so far."""
        masses = np.bincount(parts, self._weights)
        clusters = np.empty(len(masses), np.int32)
        loads = [(0.0, cluster) for cluster in range(n_clusters)]
        for part in np.argsort(-masses, kind="stable"):
            load, cluster = loads[0]
            clusters[part] = cluster
            heapq.heapreplace(loads, (load + masses[part], cluster))
        return clusters[parts]
