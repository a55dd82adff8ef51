"""Recursive spectral bisection under the min-max cut objective, for `MinMaxCut`.

A cluster is ordered by its Fiedler vector, split by the best sweep cut of that order, and refined
by moving single nodes.
"""

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Indices, Int32s
from kmcore._input._labels import by_first_row
from kmcore._native import engine
from kmcore.graph._fiedler import fiedler_vector
from kmcore.graph._multilevel import MOST_PASSES

if TYPE_CHECKING:
    from kmcore._progress import Progress


class _Split(NamedTuple):
    """A cluster's best split. The first three fields rank splits, and never all tie."""

    rise: float
    minus_size: int
    label: int
    leaving: Indices


def connected_parts(graph: Any) -> tuple[int, Int32s]:
    """Return the number of connected parts, and each node's."""
    from scipy.sparse.csgraph import connected_components

    # In a symmetric graph these are the same as the weak ones, and need no transpose.
    count, parts = connected_components(graph, connection="strong")
    return int(count), by_first_row(parts)


def total_cost(graph: Any, labels: Int32s, outer: Array | None = None) -> float:
    """Return the sum of cut / inside over the clusters.

    `outer` is each node's affinity to nodes that are not in `graph`, which is cut too.
    """
    homes = np.repeat(labels, np.diff(graph.indptr))
    is_cut, count = homes != labels[graph.indices], labels.max() + 1
    cuts = np.bincount(homes[is_cut], graph.data[is_cut], count).astype(float)
    insides = np.bincount(homes, np.where(is_cut, 0, graph.data), count)
    if outer is not None:
        cuts += np.bincount(labels, outer)
    with np.errstate(divide="ignore"):
        return float((cuts[cuts > 0] / insides[cuts > 0]).sum())


def bisect(graph: Any) -> Int32s:
    """Return a side, 0 or 1, for each of two nodes or more."""
    n_parts, parts = connected_parts(graph)
    if n_parts > 1:
        return np.asarray(parts != np.bincount(parts).argmax(), np.int32)
    order = np.argsort(fiedler_vector(graph), kind="stable").astype(np.int32)
    native = engine.Graph(graph)
    sides = np.zeros(len(order), np.int32)
    sides[order[native.sweep_cut(order) :]] = 1
    native.move_nodes(sides, 2, MOST_PASSES)
    return sides


def recursive_bisection(graph: Any, labels: Int32s, n_clusters: int, bar: Progress) -> Int32s:
    """Return `labels` with `n_clusters` clusters, by the splits that raise the cost least."""
    labels = labels.copy()
    count = int(labels.max()) + 1
    untried = list(range(count))
    splits: list[_Split] = []
    for new in range(count, n_clusters):
        for label in untried:
            if np.count_nonzero(labels == label) > 1:
                heapq.heappush(splits, _best_split(graph, labels, label))
        split = heapq.heappop(splits)
        labels[split.leaving] = new
        untried = [split.label, new]
        bar.advance()
    engine.Graph(graph).move_nodes(labels, n_clusters, MOST_PASSES)
    return labels


def _best_split(graph: Any, labels: Int32s, label: int) -> _Split:
    nodes = np.flatnonzero(labels == label)
    part, outer = graph, None
    if len(nodes) < len(labels):
        part = graph[nodes]
        outer = part @ (labels != label).astype(float)
        part = part[:, nodes]
    sides = bisect(part)
    before, after = total_cost(part, np.zeros_like(sides), outer), total_cost(part, sides, outer)
    rise = after if after == np.inf else after - before
    return _Split(rise, -len(nodes), label, nodes[sides == 1])
