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
    """A row from either side of each merge, and its height. Of equals, a child comes first."""

    pairs: Int64s
    heights: Floats


def concatenate(parts: Sequence[Merges]) -> Merges:
    """Return the merges of all parts, in turn."""
    return Merges(
        np.concatenate([np.empty((0, 2), np.int64), *(part.pairs for part in parts)]),
        np.concatenate([np.empty(0), *(part.heights for part in parts)]),
    )


def linkage_matrix(merges: Merges) -> Floats:
    """Return a row for each merge, lowest first: its two children, its height and its size."""
    order = np.argsort(merges.heights, kind="stable")
    tree = engine.linkage_from_pairs(merges.pairs[order])
    tree[:, 2] = merges.heights[order]
    return tree


def cut_labels(tree: Floats, n_clusters: int) -> Int32s:
    """Return the clusters before the last ``n_clusters - 1`` merges, numbered by first row."""
    n_rows = len(tree) + 1
    made = np.arange(n_rows, 2 * n_rows - n_clusters)
    tops = np.arange(2 * n_rows - n_clusters)
    tops[tree[: len(made), :2].astype(np.intp)] = made[:, None]
    while not np.array_equal(higher := tops[tops], tops):
        tops = higher
    return by_first_row(tops[:n_rows])
