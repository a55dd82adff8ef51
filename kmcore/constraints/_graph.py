"""The constraint graph: rows that must stay together, contracted into nodes.

The transitive closure of must-links, groups and labels is found as connected components. Each
component is named by its first row, its leader. The other pairs become edges between the nodes. The
feasibility test and the assigners of `ConstrainedKMeans` work on this graph.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Int32s, Int64s, Mask

if TYPE_CHECKING:
    from kmcore.constraints._knowledge import Knowledge


class Edges(NamedTuple):
    """A symmetric graph in CSR form, without loops.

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

    n_rows, first_group = known.n_rows, known.n_rows + known.n_clusters
    labelled, grouped = np.flatnonzero(known.pins >= 0), np.flatnonzero(known.groups >= 0)
    first, second = known.must_link.hard().T
    tails = np.concatenate((first, labelled, grouped))
    heads = np.concatenate(
        (second, n_rows + known.pins[labelled], first_group + known.groups[grouped])
    )
    size = first_group + int(known.groups.max()) + 1
    return csr_matrix((np.ones(len(tails)), (tails, heads)), (size, size))


def find_leaders(known: Knowledge) -> Indices:
    """Return for each row the first of those that must share its cluster."""
    from scipy.sparse.csgraph import connected_components

    _, components = connected_components(must_link_graph(known), directed=False)
    return first_of_group(components[: known.n_rows], np.arange(known.n_rows))


def contract(known: Knowledge, leaders: Indices, with_free: bool = False) -> Graph:
    """Return the graph, `with_free` rows as nodes too. No group may hold two different labels."""
    together, apart = known.must_link, known.cannot_link
    first, second = leaders[np.concatenate((apart.rows, together.rows))].T
    strengths = np.concatenate((apart.weights, -together.weights))
    kept = (first != second) & (strengths != 0)
    first, second, strengths = first[kept], second[kept], strengths[kept]

    pins = leader_pins(known, leaders)
    is_group = np.bincount(leaders, minlength=known.n_rows) > 1
    is_node = leaders == np.arange(known.n_rows) if with_free else np.zeros(known.n_rows, bool)
    is_node[first] = is_node[second] = True
    kinds = is_node & ~is_group & (pins < 0), is_group & (pins < 0), pins >= 0
    singles, groups, pinned = map(np.flatnonzero, kinds)
    nodes = np.concatenate((singles, groups, pinned))
    numbers = np.full(known.n_rows, -1, np.int32)
    numbers[nodes] = np.arange(len(nodes))
    edges = _merge_edges(numbers[first], numbers[second], strengths, len(nodes))
    return Graph(numbers[leaders], len(singles), len(singles) + len(groups), pins[nodes], edges)


def _merge_edges(first: Int32s, second: Int32s, strengths: Floats, size: int) -> Edges:
    """Add up the edges between the same nodes, in a fixed order."""
    from scipy.sparse import csr_matrix

    keys = np.minimum(first, second).astype(np.int64) * size + np.maximum(first, second)
    # Integers sort many times faster than they argsort, so each key carries its place if it can.
    bits = len(keys).bit_length()
    if size * size << bits < 2**63:
        order = np.sort(keys << bits | np.arange(len(keys))) & (1 << bits) - 1
    else:
        order = np.argsort(keys, kind="stable")
    keys, strengths = keys[order], strengths[order]
    is_new = np.diff(keys, prepend=-1) != 0
    merged, limit = np.cumsum(is_new) - 1, np.finfo(np.float64).max / (1 + len(keys))
    # Soft strengths must not add up to infinity.
    sums = np.bincount(
        merged, np.where(strengths == math.inf, math.inf, strengths.clip(-limit, limit))
    )
    low, high = (half.astype(np.int32) for half in np.divmod(keys[is_new], max(size, 1)))
    matrix = csr_matrix(
        (np.tile(sums, 2), (np.concatenate((high, low)), np.concatenate((low, high)))),
        (size, size),
        np.float64,
    )
    matrix.eliminate_zeros()
    return Edges(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)
