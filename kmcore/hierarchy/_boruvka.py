"""Single linkage as a minimum spanning tree (Gower and Ross 1969), by Borůvka's algorithm.

Distances are computed as needed, so memory is linear in the rows. `AgglomerativeClustering` uses
it.
"""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Floats, Int64s
from kmcore._native import engine
from kmcore.hierarchy._tree import Merges, concatenate


def nearest_outside(space: engine.Space, rows: Int64s, groups: Int64s) -> tuple[Int64s, Floats]:
    """Return each listed row's nearest row in another group, and its distance."""
    return engine.nearest_outside(space, rows, groups, np.full(len(groups), 0.5), False)


def minimum_spanning_tree(space: engine.Space, n_rows: int) -> Merges:
    """Let every group take its shortest edge to another, until one group is left.

    A row's neighbor holds until it joins the row's group. Its distance is then a lower bound, and
    the row searches again only if that is below the best edge that its group still knows.
    """
    groups = np.arange(n_rows, dtype=np.int64)
    nearest, lengths = groups.copy(), np.zeros(n_rows)
    rounds = []
    while (sizes := np.bincount(groups)).max() < n_rows:
        # The largest group has the most rows to search from, and the others reach it anyway.
        seeks = groups != sizes.argmax()
        known = groups[nearest] != groups
        best = np.full(n_rows, np.inf)
        np.minimum.at(best, groups[known], lengths[known])
        stale = np.flatnonzero(seeks & ~known & (lengths < best[groups]))
        if len(stale):
            nearest[stale], lengths[stale] = nearest_outside(space, stale, groups)
            known[stale] = True
        rows = np.flatnonzero(seeks & known)
        rows = rows[np.argsort(lengths[rows], kind="stable")]
        rows = rows[np.unique(groups[rows], return_index=True)[1]]
        pairs = np.column_stack([rows, nearest[rows]])
        # Edges that close a cycle are all of one length, so any of them can go.
        joins = engine.union_groups(groups, pairs)
        rounds.append(Merges(pairs[joins], lengths[rows[joins]]))
    return concatenate(rounds)
