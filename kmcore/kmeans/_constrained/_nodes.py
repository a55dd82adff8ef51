"""The nodes of the constraint graph as weighted points.

Rows that must stay together act as one point at their mean. The assigners for pairs and for bin
packing get their costs here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._data import MemoryDataset, group_means
from kmcore._input import Csr
from kmcore._native import engine

if TYPE_CHECKING:
    from kmcore.constraints._graph import Graph

# A cost table has an entry for every node and center if that makes no more than so many a node,
# or in all. Otherwise it has this many a node.
_FEW_CENTERS, _FEW_ENTRIES = 16, 2**17
_NEAR_CENTERS = 8


class Nodes:
    """A group costs its weight times the squared distance from its mean, plus a constant.

    Attributes
    ----------
    rows, of_rows : ndarray
        The rows that belong to nodes, and the node of each.
    weights : ndarray
        The weight of each node.
    counts : ndarray
        Its rows of positive weight.
    singles : ndarray of int32
        The row of each node that is a single one.
    means : engine.Rows or None
        The means of the movable groups.
    """

    def __init__(self, source: MemoryDataset, graph: Graph) -> None:
        self.source, self.graph = source, graph
        self.rows = np.flatnonzero(graph.node_of >= 0)
        self.of_rows = graph.node_of.take(self.rows).astype(np.intp)
        size = len(graph.pins)
        if source.weights is None:
            self.counts = np.bincount(self.of_rows, minlength=size)
            self.weights = self.counts.astype(np.float64)
        else:
            weights = source.weights[self.rows]
            self.counts = np.bincount(self.of_rows[weights > 0], minlength=size)
            self.weights = np.bincount(self.of_rows, weights, size).astype(np.float64, copy=False)
        self.singles = self.rows.compress(self.of_rows < graph.n_singles).astype(np.int32)
        self.means = None
        if graph.n_movable > graph.n_singles:
            node_of = graph.node_of
            rows = np.flatnonzero((node_of >= graph.n_singles) & (node_of < graph.n_movable))
            nodes = node_of.take(rows).astype(np.intp)
            weights = np.ones(len(rows)) if source.weights is None else source.weights[rows]
            # A group without weight still needs a place, to have a nearest center.
            weights[self.weights.take(nodes) == 0] = 1
            self.means = engine.Rows(_means(source, rows, nodes - graph.n_singles, weights))

    def costs(self, n_clusters: int, factors: Floats | None) -> engine.NodeCosts:
        """Return new costs of the movable nodes, with potentials if they have factors."""
        source = self.source
        return engine.NodeCosts(
            source.rows, self.singles, self.means, n_clusters, source.n_threads, factors
        )

    def cost_table(self, costs: engine.NodeCosts, n_clusters: int) -> engine.CostTable:
        """Return a new table of these costs."""
        is_small = n_clusters <= _FEW_CENTERS or n_clusters * self.graph.n_movable <= _FEW_ENTRIES
        return engine.CostTable(costs, n_clusters if is_small else _NEAR_CENTERS)

    def group_sq_distances(self, centers: Floats, labels: Int32s) -> Floats:
        """Return the squared distance of each movable group's mean, given all nodes' labels."""
        if self.means is None:
            return np.empty(0)
        own = labels[self.graph.n_singles : self.graph.n_movable]
        return engine.distances_to(self.means, centers, own, self.source.n_threads)

    def point(self, node: int) -> Floats:
        """Return where a movable node lies, as a matrix of one row."""
        if node < self.graph.n_singles or self.means is None:
            return self.source.rows.take(self.singles[[node]].astype(np.int64))
        return self.means.take(np.array([node - self.graph.n_singles], np.int64))


def _means(source: MemoryDataset, rows: Indices, groups: Indices, weights: Floats) -> Any:
    """Return the weighted mean of each group, dense or sparse as the rows are."""
    data, count = source.data, int(groups.max()) + 1
    if not isinstance(data.values, Csr):
        labels, factors = np.full(data.shape[0], -1, np.int32), np.zeros(data.shape[0])
        labels[rows], factors[rows] = groups, weights
        return group_means(
            source if source.weights is None else source.reweighted(factors), labels, count
        )
    members: Any = source.subset(rows).data.values
    lengths, n_columns = np.diff(members.indptr), data.shape[1]
    cells = np.repeat(groups.astype(np.int64), lengths) * n_columns + members.indices
    cells, places = np.unique(cells, return_inverse=True)
    shares = np.repeat(weights / np.bincount(groups, weights)[groups], lengths)
    owners, columns = np.divmod(cells, n_columns)
    return Csr(
        np.bincount(places, shares * members.data).astype(np.float64, copy=False),
        columns.astype(np.int32),
        np.searchsorted(owners, np.arange(count + 1)).astype(np.int64),
        (count, n_columns),
    )
