"""Agglomerative clustering along a graph, as scikit-learn's `connectivity` defines it.

This reads and completes the graph, and src/methods/hierarchy/graph_linkage.c makes the merges.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Floats, Int64s
from kmcore._errors import warn_caller
from kmcore._input import Csr, as_data
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore.hierarchy._tree import Merges
from kmcore.hierarchy._ward import DenseMeans, values_of

if TYPE_CHECKING:
    from kmcore._distances import Distances

# The most that an edge takes at any stage, with its copies.
_EDGE_BYTES = 96


def connected_edges(connectivity: Any, distances: Distances) -> tuple[Int64s, int]:
    """Return the distinct edges of a graph, made connected, and how many components it had."""
    n_rows = distances.data.shape[0]
    edges = _read_edges(connectivity, n_rows, distances.n_threads)
    groups = np.arange(n_rows, dtype=np.int64)
    count = n_rows - int(np.count_nonzero(engine.union_groups(groups, edges)))
    if count > 1:
        require_memory(
            _EDGE_BYTES * (len(edges) + count * (count - 1) // 2),
            f"Joining every two of the {count:,} components of connectivity",
        )
        # Code written for scikit-learn looks for the words of the second sentence.
        warn_caller(
            UserWarning(
                f"connectivity has {count:,} connected components. Completing it to avoid stopping "
                "the tree early: every two get an edge between their nearest rows."
            )
        )
        edges = np.concatenate([edges, *_bridges(distances, groups)])
    return edges, count


def merge_along(edges: Int64s, distances: Distances, weights: Floats, linkage: str) -> Merges:
    """Merge clusters that share an edge, cheapest first. Ward's heights are the costs."""
    if len(weights) == 1:
        return Merges(edges, np.empty(0))
    if linkage == "ward":
        costs, means = np.empty(len(edges)), DenseMeans(values_of(distances), 1).means
    else:
        costs, means = distances.between(edges), None
    if linkage == "single":  # Kruskal's algorithm.
        order = np.argsort(costs, kind="stable")
        order = order[engine.union_groups(np.arange(len(weights), dtype=np.int64), edges[order])]
        return Merges(edges[order], costs[order])
    pairs, heights = engine.graph_linkage(linkage, edges.copy(), costs, weights.copy(), means)
    return Merges(pairs, heights, is_ordered=True)


def _read_edges(connectivity: Any, n_rows: int, n_threads: int) -> Int64s:
    graph = as_data(connectivity, n_threads, "connectivity")
    if graph.shape != (n_rows, n_rows):
        raise ValueError(
            f"connectivity has shape {graph.shape}. It needs a row and a column for each of the "
            f"{n_rows} rows of X."
        )
    matrix: Any = graph.values
    n_entries = int(np.count_nonzero(matrix.data if isinstance(matrix, Csr) else matrix))
    require_memory(_EDGE_BYTES * n_entries, f"A graph of {n_entries:,} edges")
    one, other = (matrix.to_scipy() if isinstance(matrix, Csr) else matrix).nonzero()
    keys = np.minimum(one, other).astype(np.int64) * n_rows + np.maximum(one, other)
    keys = np.sort(keys[one != other])
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], n_rows))


def _bridges(distances: Distances, groups: Int64s) -> list[Int64s]:
    """Return the nearest pair of rows for every two groups."""
    order = np.argsort(groups, kind="stable").astype(np.int64)
    is_first = np.diff(groups[order], prepend=-1) > 0
    starts, ranks = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    bridges = []
    for rank, members in enumerate(np.split(order, starts[1:])[1:], 1):
        earlier = order[: starts[rank]]
        places, lengths = distances.nearest(members)
        least = np.minimum.reduceat(lengths[earlier], starts[:rank])
        found = np.flatnonzero(lengths[earlier] == least[ranks[: len(earlier)]])
        rows = earlier[found[found.searchsorted(starts[:rank])]]
        bridges.append(np.column_stack([rows, members[places[rows]]]))
    return bridges
