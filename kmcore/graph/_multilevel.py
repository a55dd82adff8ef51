"""Multilevel partitioning, as in METIS (Karypis and Kumar 1998), for `MinMaxCut`.

The graph is coarsened along its heaviest edges, and the partition is refined at each level on the
way back. A coarse graph keeps the affinity inside each group as a loop, so a partition costs the
same there as in the fine graph. Moving one group does what no series of gainful single moves can.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Int32s
from kmcore._native import engine

# Moves end by themselves within tens of passes. This only bounds the work.
MOST_PASSES = 1000


def contracted(graph: Any, groups: Int32s) -> Any:
    """Return the graph that has a node for each group."""
    from scipy import sparse

    n = len(groups)
    members = sparse.csr_array((np.ones(n), groups, np.arange(n + 1, dtype=np.int32)))
    return members.T.tocsr() @ (graph @ members)


def multilevel_partition(graph: Any, n_clusters: int, initial: Int32s | None) -> Int32s:
    """Return labels for a graph of at most `n_clusters` connected parts.

    Without `initial` labels, the last groups are the clusters. With them, groups form inside their
    clusters, and the result costs no more than they do.
    """
    coarse, groups = graph, np.arange(graph.shape[0], dtype=np.int32)
    # Only a graph of half the entries is kept for moves, so all together are linear in the first.
    while (merged := _coarsen(coarse, n_clusters, initial)) is not None:
        coarse, groups = contracted(coarse, merged), merged[groups]
        if initial is not None:
            members, initial = initial, np.empty(coarse.shape[0], np.int32)
            initial[merged] = members
        if 2 * coarse.nnz <= graph.nnz:
            initial = multilevel_partition(coarse, n_clusters, initial)
            break
    labels = groups if initial is None else initial[groups]
    engine.Graph(graph).move_nodes(labels, n_clusters, MOST_PASSES)
    return labels


def _coarsen(graph: Any, n_clusters: int, labels: Int32s | None) -> Int32s | None:
    """Return each node's group after a round of merges, or None if none is left to make."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    n = graph.shape[0]
    closest, heaviest = engine.Graph(graph).heaviest_edges(labels)
    linked = np.flatnonzero(heaviest)
    if n == n_clusters or not len(linked):
        return None
    # The nodes that depend most on one neighbor join it. The other half waits, so a group that
    # stands apart is left alone until the rest have caught up.
    shares = heaviest[linked] / (graph @ np.ones(n))[linked]
    joining = linked[np.argsort(-shares, kind="stable")[: max(1, (n - n_clusters) // 2)]]
    links = sparse.csr_array(
        (np.ones(len(joining)), (joining.astype(np.int32), closest[joining])), (n, n)
    )
    return np.asarray(connected_components(links, directed=False)[1], np.int32)
