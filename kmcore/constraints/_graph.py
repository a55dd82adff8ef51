"""The constraint graph: rows that must stay together, contracted into nodes.

The transitive closure of must-links, groups and labels is found as connected components. Each
component is named by its first row, its leader. The other pairs become edges between the nodes. The
feasibility test and the assigners of `ConstrainedKMeans` work on this graph.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Int32s, Int64s, Mask
from kmcore._native.pair_graph import count_ends, first_connected, merged_edges

if TYPE_CHECKING:
    from kmcore.constraints._knowledge import Knowledge


class Edges(NamedTuple):
    """A symmetric graph in CSR form, without loops or repeats. Neighbors are in no order.

    An edge of positive strength costs that much while its ends share a cluster, and one of
    negative strength while they do not.
    """

    starts: Int64s
    neighbors: Int32s
    strengths: Floats

    def where(self, kept: Mask) -> Edges:
        """Return the edges that a symmetric mask keeps."""
        if kept.all():
            return self
        starts = np.concatenate(([0], np.cumsum(kept, dtype=np.int64)))[self.starts]
        return Edges(starts, self.neighbors[kept], self.strengths[kept])

    def matrix(self) -> Any:
        """Return the adjacency matrix, for `scipy.sparse.csgraph`."""
        from scipy.sparse import csr_matrix

        size = len(self.starts) - 1
        return csr_matrix((np.ones(len(self.neighbors)), self.neighbors, self.starts), (size, size))


class Graph(NamedTuple):
    """Single rows come first among the nodes, then groups, then the groups that labels pin.

    Attributes
    ----------
    node_of : ndarray of int32
        Each row's node, or -1 for a free row, which no constraint touches.
    pins : ndarray of int32
        The cluster of each node's labelled rows, or -1.
    """

    node_of: Int32s
    n_singles: int
    n_movable: int
    pins: Int32s
    edges: Edges

    def row_pins(self) -> Int32s:
        """Return the cluster that labels pin each row to, directly or through its group, or -1."""
        return np.append(self.pins, np.int32(-1))[self.node_of]


def first_of_group(groups: Array, rows: Indices) -> Indices:
    """Return for each of the `rows` the first one in its group, given the group of each."""
    firsts = np.full(int(groups.max(initial=-1)) + 1, np.iinfo(np.intp).max)
    np.minimum.at(firsts, groups, rows)
    return firsts.take(groups)


def leader_pins(known: Knowledge, leaders: Indices) -> Int32s:
    """Return the cluster of its group's labelled rows at each leader, and -1 elsewhere."""
    pins, labelled = np.full(known.n_rows, -1, np.int32), known.pins >= 0
    pins[leaders[labelled]] = known.pins[labelled]
    return pins


def must_link_graph(known: Knowledge) -> Any:
    """Return the sparse matrix of all that holds rows together.

    Its vertices are the rows, then one for each cluster, then one for each must-link group.
    """
    from scipy.sparse import csr_matrix

    links, size = _links(known)
    return csr_matrix((np.ones(len(links)), tuple(links.T)), (size, size))


def _links(known: Knowledge) -> tuple[Int64s, int]:
    """Return the edges of `must_link_graph`, and its number of vertices."""
    links, first_group = known.must_link.hard(), known.n_rows + known.n_clusters
    for first, codes in (known.n_rows, known.pins), (first_group, known.groups):
        if len(rows := np.flatnonzero(codes >= 0)):
            links = np.concatenate((links, np.column_stack((rows, first + codes[rows]))))
    return links, first_group + int(known.groups.max()) + 1


def find_leaders(known: Knowledge) -> Indices:
    """Return for each row the first of those that must share its cluster."""
    return first_connected(*_links(known))[: known.n_rows].astype(np.intp)


def contract(known: Knowledge, leaders: Indices, with_free: bool = False) -> Graph:
    """Return the graph, `with_free` rows as nodes too. No group may hold two different labels."""
    kinds = (*known.cannot_link, 1.0), (*known.must_link, -1.0)
    degrees, narrow_leaders = np.zeros(known.n_rows, np.int64), leaders.astype(np.int32)
    for pairs, weights, _ in kinds:
        count_ends(pairs, weights, narrow_leaders, degrees)
    pins, sizes = leader_pins(known, leaders), np.bincount(leaders, minlength=known.n_rows)
    is_single = (sizes == 1) & ((degrees > 0) | with_free)
    masks = is_single & (pins < 0), (sizes > 1) & (pins < 0), pins >= 0
    singles, groups, pinned = map(np.flatnonzero, masks)
    nodes = np.concatenate((singles, groups, pinned))
    numbers = np.full(known.n_rows, -1, np.int32)
    numbers[nodes] = np.arange(len(nodes))
    node_of = numbers.take(leaders)
    edges = Edges(*merged_edges(kinds, node_of, degrees.take(nodes)))
    return Graph(node_of, len(singles), len(singles) + len(groups), pins.take(nodes), edges)
