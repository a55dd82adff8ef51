"""Multilevel partitioning, as in METIS (Karypis and Kumar 1998), for `MinMaxCut`.

The graph is coarsened along its heaviest edges, and the partition is refined at each level on the
way back. A coarse graph keeps the affinity inside each group as a loop, so a partition costs the
same there as in the fine graph. Moving one group does what no series of gainful single moves can.
"""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Int32s
from kmcore._native import engine

# Moves end by themselves within tens of passes. This only bounds the work.
MOST_PASSES = 1000


def multilevel_partition(graph: engine.Graph, n_clusters: int, initial: Int32s | None) -> Int32s:
    """Return labels for a graph of at most `n_clusters` connected parts.

    Without `initial` labels, the last groups are the clusters. With them, groups form inside their
    clusters, and the result costs no more than they do.
    """
    coarse, groups = graph, np.arange(graph.n_nodes, dtype=np.int32)
    # Only a graph of half the entries is kept for moves, so all together are linear in the first.
    while (merged := _coarsen(coarse, n_clusters, initial)) is not None:
        coarse, groups = coarse.contracted(merged, int(merged.max()) + 1)[0], merged.take(groups)
        if initial is not None:
            members, initial = initial, np.empty(coarse.n_nodes, np.int32)
            initial[merged] = members
        if 2 * coarse.n_entries <= graph.n_entries:
            initial = multilevel_partition(coarse, n_clusters, initial)
            break
    labels = groups if initial is None else initial.take(groups)
    graph.move_nodes(labels, n_clusters, MOST_PASSES)
    return labels


def _coarsen(graph: engine.Graph, n_clusters: int, labels: Int32s | None) -> Int32s | None:
    """Return each node's group after a round of merges, or None if none is left to make."""
    # The nodes that depend most on one neighbor join it. The other half waits, so a group that
    # stands apart is left alone until the rest have caught up.
    n_spare = graph.n_nodes - n_clusters
    return graph.merge_closest(labels, max(1, n_spare // 2)) if n_spare else None
