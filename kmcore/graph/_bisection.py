"""Recursive spectral bisection under the min-max cut objective, for `MinMaxCut`.

A cluster is ordered by its Fiedler vector, split by the best sweep cut of that order, and refined
by moving single nodes.
"""

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Array, Indices, Int32s
from kmcore._native import engine
from kmcore.graph._eigenvectors import least_eigenvectors
from kmcore.graph._multilevel import MOST_PASSES

if TYPE_CHECKING:
    from kmcore._progress import Progress


class _Split(NamedTuple):
    """A cluster's best split. The first three fields rank splits, and never all tie."""

    rise: float
    minus_size: int
    label: int
    leaving: Indices


def total_cost(graph: engine.Graph, labels: Int32s, outer: Array | None = None) -> float:
    """Return the sum of cut / inside over the clusters.

    `outer` is each node's affinity to nodes that are not in `graph`, which is cut too.
    """
    cuts, insides = graph.sides(labels, int(labels.max()) + 1)
    if outer is not None:
        cuts += np.bincount(labels, outer)
    with np.errstate(divide="ignore"):
        return float((cuts[cuts > 0] / insides[cuts > 0]).sum())


def bisect(graph: engine.Graph, n_threads: int) -> Int32s:
    """Return a side, 0 or 1, for each of two nodes or more."""
    n_parts, parts = graph.connected_parts()
    if n_parts > 1:
        return np.asarray(parts != np.bincount(parts).argmax(), np.int32)
    # A vector that has not converged still gives an order, and the moves mend it near the cut.
    fiedler = least_eigenvectors(graph, 1, n_threads)[0][:, 0]
    order = np.argsort(fiedler, kind="stable").astype(np.int32)
    sides = np.zeros(len(order), np.int32)
    sides[order[graph.sweep_cut(order) :]] = 1
    graph.move_nodes(sides, 2, MOST_PASSES)
    return sides


def recursive_bisection(
    graph: engine.Graph, labels: Int32s, n_clusters: int, n_threads: int, bar: Progress
) -> Int32s:
    """Return `labels` with `n_clusters` clusters, by the splits that raise the cost least."""
    labels = labels.copy()
    count = int(labels.max()) + 1
    untried = list(range(count))
    splits: list[_Split] = []
    for new in range(count, n_clusters):
        for label in untried:
            if len(nodes := np.flatnonzero(labels == label)) > 1:
                heapq.heappush(splits, _best_split(graph, nodes, label, n_threads))
        split = heapq.heappop(splits)
        labels[split.leaving] = new
        untried = [split.label, new]
        bar.advance()
    graph.move_nodes(labels, n_clusters, MOST_PASSES)
    return labels


def _best_split(graph: engine.Graph, nodes: Indices, label: int, n_threads: int) -> _Split:
    part, outer = graph, None
    if len(nodes) < graph.n_nodes:
        places = np.full(graph.n_nodes, -1, np.int32)
        places[nodes] = np.arange(len(nodes))
        part, outer = graph.contracted(places, len(nodes))
    sides = bisect(part, n_threads)
    before, after = total_cost(part, np.zeros_like(sides), outer), total_cost(part, sides, outer)
    rise = after if after == np.inf else after - before
    return _Split(rise, -len(nodes), label, nodes[sides == 1])
