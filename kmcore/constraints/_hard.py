"""Hard pairs and labels for the methods without centers: spectral clustering, HDBSCAN and trees.

They are read and checked as in `ConstrainedKMeans`. Rows with one label must be together, and rows
with two labels apart. `constrained_tree` applies them to a spanning tree.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from kmcore._arrays import Array, Floats, Int32s, Int64s, Mask
from kmcore._input import as_labels, row_index
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore.constraints._feasibility import SEARCH_BUDGET, Problem, refute_contradictions
from kmcore.constraints._graph import find_leaders
from kmcore.constraints._knowledge import Knowledge, read_knowledge

# A pair that must be apart, with its places in the lists and sets of `_allowed_edges`.
_BYTES_A_PAIR = 300


class HardConstraints:
    """Constraints without a contradiction, and without a quick refutation for `n_clusters`.

    Attributes
    ----------
    leaders : ndarray
        For each row, the first of those that must share its cluster.
    apart : ndarray, shape (m, 2)
        The leaders of the cannot-links, and of every two labels.
    """

    def __init__(self, known: Knowledge, has_count: bool) -> None:
        self.known, self.leaders = known, find_leaders(known)
        refute_contradictions(known, self.leaders)
        self.n_clusters = known.n_clusters if has_count else None
        self._problem = Problem(known, SEARCH_BUDGET) if has_count else None

    @functools.cached_property
    def apart(self) -> Int64s:
        """See the class."""
        classes = all_pairs(np.unique(self.leaders[self.known.pins >= 0]))
        return np.concatenate([self.leaders[self.known.cannot_link.rows], classes])

    def together(self) -> Int64s:
        """Return pairs that connect each row to its leader."""
        rows = np.flatnonzero(self.leaders != np.arange(len(self.leaders)))
        return np.column_stack([self.leaders[rows], rows]).astype(np.int64)

    def allows(self, labels: Int32s) -> bool:
        """Tell whether these clusters keep apart all rows that must be."""
        return bool((labels[self.apart[:, 0]] != labels[self.apart[:, 1]]).all())

    def require_feasible(self) -> None:
        """Search for any `n_clusters` clusters that meet the constraints, and raise if in vain."""
        assert self._problem is not None
        self._problem.coloring(None)

    def arguments(self) -> dict[str, Any]:
        """Return the constraints as keywords of a fit on an array."""
        known = self.known
        pairs = {"must_link": known.must_link.rows, "cannot_link": known.cannot_link.rows}
        return {"known_labels": known.pins, **pairs}


def read_hard_constraints(
    X: Any,
    n_rows: int,
    n_clusters: int | None,
    known_labels: Any,
    must_link: Any,
    cannot_link: Any,
    pairs_by: object,
) -> HardConstraints | None:
    """Check the arguments of a fit, whose number of clusters may be open. None if nothing binds."""
    if known_labels is None and must_link is None and cannot_link is None and pairs_by is None:
        return None
    index = row_index(X)
    labels = as_labels(known_labels, n_rows, "known_labels", index)
    count = n_clusters or max(1, len(labels.classes))
    known = read_knowledge(
        n_rows,
        count,
        index,
        must_link=must_link,
        cannot_link=cannot_link,
        labels=labels,
        pairs_by=pairs_by,
    )
    if not (len(known.must_link.rows) or len(known.cannot_link.rows) or len(labels.classes)):
        return None
    return HardConstraints(known, n_clusters is not None)


def all_pairs(rows: Array) -> Int64s:
    """Return every two of these rows."""
    require_memory(_BYTES_A_PAIR * len(rows) ** 2 // 2, f"Keeping {len(rows):,} classes apart")
    return rows[np.column_stack(np.triu_indices(len(rows), 1))].astype(np.int64)


def constrained_tree(
    pairs: Int64s, lengths: Floats, n_rows: int, apart: Int64s
) -> tuple[Int64s, Floats]:
    """Return a spanning tree of edges that connect all rows, shortest first.

    The edges join the rows into parts, in their order, except for those that would join rows that
    are `apart`. Edges between the parts complete the tree, at an infinite length.
    """
    parts = np.arange(n_rows, dtype=np.int64)
    engine.union_groups(parts, pairs[_allowed_edges(pairs, n_rows, apart)])
    is_between = parts[pairs[:, 0]] != parts[pairs[:, 1]]
    lengths = np.where(is_between, np.inf, lengths)
    order = np.lexsort((is_between, lengths))
    order = order[engine.union_groups(np.arange(n_rows, dtype=np.int64), pairs[order])]
    return pairs[order], lengths[order]


def _allowed_edges(edges: Int64s, n_rows: int, apart: Int64s) -> Mask:
    """Mark the edges that Kruskal's algorithm takes, in their order, if it never joins `apart`."""
    # An edge that joins a part without any such row is always taken. Those are the edges that
    # remain if all such rows count as one from the start, and only the few others need a check.
    ends = np.unique(apart)
    groups = np.arange(n_rows, dtype=np.int64)
    groups[ends] = ends[:1]
    is_taken = engine.union_groups(groups, edges)
    groups = np.arange(n_rows, dtype=np.int64)
    engine.union_groups(groups, edges[is_taken])
    doubtful = np.flatnonzero(~is_taken)
    doubtful = doubtful[groups[edges[doubtful, 0]] != groups[edges[doubtful, 1]]]

    parents = {group: group for group in groups[ends].tolist()}
    rivals: dict[int, set[int]] = {group: set() for group in parents}
    for one, other in groups[apart].tolist():
        rivals[one].add(other)
        rivals[other].add(one)

    def root(group: int) -> int:
        while parents[group] != group:
            parents[group] = parents[parents[group]]
            group = parents[group]
        return group

    for at, pair in zip(doubtful, groups[edges[doubtful]].tolist(), strict=True):
        lesser, greater = sorted(map(root, pair), key=lambda group: len(rivals[group]))
        if lesser == greater or lesser in rivals[greater]:
            continue
        is_taken[at], parents[lesser] = True, greater
        for rival in rivals.pop(lesser):
            rivals[rival].remove(lesser)
            rivals[rival].add(greater)
            rivals[greater].add(rival)
    return is_taken
