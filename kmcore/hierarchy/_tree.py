"""Dendrograms as SciPy's linkage matrices: making one from merges, and cutting it.

Every algorithm in this package returns `Merges`, which `_base` turns into the fitted tree.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s
from kmcore._input._labels import by_first_row
from kmcore._native import engine


class Merges(NamedTuple):
    """A row from either side of each merge, and its height. Of equals, a child comes first.

    With `is_ordered`, the merges are in the tree's order already, and a height may fall.
    """

    pairs: Int64s
    heights: Floats
    is_ordered: bool = False


def concatenate(parts: Sequence[Merges]) -> Merges:
    """Return the merges of all parts, in turn."""
    return Merges(
        np.concatenate([np.empty((0, 2), np.int64), *(part.pairs for part in parts)]),
        np.concatenate([np.empty(0), *(part.heights for part in parts)]),
    )


def linkage_matrix(merges: Merges) -> Floats:
    """Return a row for each merge, lowest first: its two children, its height and its size."""
    pairs, heights, is_ordered = merges
    if not is_ordered:
        order = heights.argsort(kind="stable")
        pairs, heights = pairs.take(order, axis=0), heights[order]
    tree = engine.linkage_from_pairs(pairs)
    tree[:, 2] = heights
    return tree


def cut_labels(tree: Floats, n_clusters: int) -> Int32s:
    """Return the clusters before the last ``n_clusters - 1`` merges, numbered by first row."""
    return by_first_row(engine.top_nodes(tree, np.arange(len(tree)) <= len(tree) - n_clusters))


def cut_by_size(
    tree: Floats, n_clusters: int | None, n_splits: int, size_min: int, size_max: int
) -> Int32s:
    """Undo the last `n_splits` merges and all that are too large, then more for `n_clusters`.

    A branch that is too small gets the label -1, and does not count as a cluster.
    """
    n_rows = len(tree) + 1
    sizes = np.concatenate([np.ones(n_rows), tree[:, 3]])
    is_split = tree[:, 3] > size_max
    is_split[len(tree) - n_splits :] = True
    if n_clusters is not None:
        counts = sizes >= size_min
        n_heirs = counts[tree[:, :2].astype(np.intp)].sum(axis=1)
        gains = n_heirs - counts[n_rows:]
        # A cluster stays whole if both of its parts would be too small.
        optional = np.flatnonzero(~is_split & (n_heirs > 0))[::-1]
        totals = np.cumsum(np.append(counts[-1] + gains[is_split].sum(), gains[optional]))
        if not totals[0] <= n_clusters <= totals[-1]:
            raise ValueError(
                f"No cut of this tree has n_clusters={n_clusters} clusters of {size_min} to "
                f"{size_max} rows. The cuts have from {totals[0]} to {totals[-1]}."
            )
        is_split[optional[: totals.searchsorted(n_clusters)]] = True
    tops = engine.top_nodes(tree, ~is_split)
    labels, is_kept = np.full(n_rows, -1, np.int32), sizes[tops] >= size_min
    if is_kept.any():
        labels[is_kept] = by_first_row(tops[is_kept])
    return labels
