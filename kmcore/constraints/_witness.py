"""Witnesses of infeasibility: the user's rows and pairs that contradict each other.

The search proves that some nodes have no coloring. Shortest paths along the must-links lead from
those nodes back to a small set of constraints, which `_feasibility` puts in its error.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Array, Indices, Int32s, Int64s
from kmcore.constraints._graph import Edges, Graph, must_link_graph

if TYPE_CHECKING:
    from collections.abc import Iterable

    from kmcore.constraints._knowledge import Knowledge

# A message lists this many rows, or pairs.
_MOST_SHOWN = 12


class Witness(NamedTuple):
    """Pairs that cannot all be met, given the labels and groups of these rows."""

    rows: Array
    must_link: Array
    cannot_link: Array
    description: str


def witness_of_rows(known: Knowledge, leaders: Indices, apart: Int64s, rows: Indices) -> Witness:
    """Return these cannot-links and rows, with the shortest links among those of one group."""
    from scipy.sparse.csgraph import dijkstra

    rows = np.union1d(rows, apart)
    _, first = np.unique(leaders[rows], return_index=True)
    _, parents, _ = dijkstra(
        must_link_graph(known),
        False,
        rows[first],
        return_predecessors=True,
        unweighted=True,
        min_only=True,
    )
    seen: set[int] = set()
    for vertex in rows.tolist():
        while vertex >= 0 and vertex not in seen:
            seen.add(vertex)
            vertex = int(parents[vertex])  # noqa: PLW2901
    vertices = np.array(sorted(seen))
    rows = vertices[vertices < known.n_rows]
    linked = rows[(parents[rows] >= 0) & (parents[rows] < known.n_rows)]
    together = np.unique(np.sort(np.column_stack((linked, parents[linked]))), axis=0)

    parts = [f"Rows: {listed(known.named(rows))}."]
    parts += [f"Must-links: {listed(known.named(together))}."] * (len(together) > 0)
    parts += [f"Cannot-links: {listed(known.named(apart))}."] * (len(apart) > 0)
    if vertices[-1] >= known.n_rows + known.n_clusters:
        parts.append(f"In must_link_groups: {listed(known.named(rows[known.groups[rows] >= 0]))}.")
    if len(labelled := rows[known.pins[rows] >= 0]):
        classes = known.labels.classes[known.labels.codes[labelled]].tolist()
        names = known.named(labelled).tolist()
        items = [f"{name!r} as {label!r}" for name, label in zip(names, classes, strict=True)]
        parts.append(f"Labelled: {_shortened(items, len(items))}.")
    return Witness(known.named(rows), known.named(together), known.named(apart), " ".join(parts))


def witness_of_nodes(
    known: Knowledge, leaders: Indices, graph: Graph, nodes: Int32s, by_labels: bool
) -> Witness:
    """Return one cannot-link for each edge among the nodes; `by_labels`, also to pinned ones."""
    apart = known.cannot_link.hard()
    ends = graph.node_of[apart]
    inside = np.isin(ends, nodes)
    pinned = (graph.pins[ends] >= 0) & by_labels
    kept = (inside | pinned).all(axis=1) & inside.any(axis=1)
    _, first = np.unique(np.sort(ends[kept]), axis=0, return_index=True)
    labelled = np.flatnonzero(known.pins >= 0)
    labelled = labelled[np.isin(graph.node_of[labelled], ends[kept][pinned[kept]])]
    _, first_labelled = np.unique(known.pins[labelled], return_index=True)
    return witness_of_rows(known, leaders, apart[kept][np.sort(first)], labelled[first_labelled])


def odd_cycle(edges: Edges, root: int) -> Int32s | None:
    """Return the nodes of a cycle of odd length that is connected to `root`, if there is one."""
    from scipy.sparse.csgraph import dijkstra

    depths, parents = dijkstra(edges.matrix(), indices=root, return_predecessors=True)
    tails = np.repeat(np.arange(len(depths)), np.diff(edges.starts))
    level = np.where(depths[tails] == depths[edges.neighbors], depths[tails], np.inf)
    if level[edge := level.argmin()] == np.inf:
        return None
    one, other, cycle = tails[edge], edges.neighbors[edge], []
    while one != other:
        cycle += [one, other]
        one, other = parents[one], parents[other]
    return np.array([*cycle, one], np.int32)


def listed(values: Array) -> str:
    """Return the first few rows, pairs or clusters as text."""
    shown = values[:_MOST_SHOWN].tolist()
    return _shortened(map(repr, map(tuple, shown) if values.ndim == 2 else shown), len(values))


def _shortened(items: Iterable[str], count: int) -> str:
    text = ", ".join(list(items)[:_MOST_SHOWN])
    return text if count <= _MOST_SHOWN else f"{text} and {count - _MOST_SHOWN:,} more"
