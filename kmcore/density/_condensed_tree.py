"""HDBSCAN's condensed tree, and what is read from it: labels, strengths and outlier scores.

src/methods/density/condensed_tree.h builds the tree and defines its terms. A *level* is a mutual
reachability distance, and so the inverse of the density lambda in the papers.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._native import engine
from kmcore._neighbors import SpanningTree

_RECORD = [("parent", "i8"), ("child", "i8"), ("lambda_val", "f8"), ("child_size", "i8")]


class CondensedTree(NamedTuple):
    """The tree, with its selected clusters. Children come before parents; the root is the last."""

    homes: Int32s  # The last node that holds each row.
    levels: Floats  # Where each row leaves that node.
    parents: Int32s
    sizes: Int32s
    births: Floats
    labels: Int32s  # The cluster that each node is or descends from, or -1.
    # For each cluster, and then for noise: the highest level at which a row belongs to it, and the
    # level from which on a row has full strength.
    limits: Floats
    deaths: Floats

    def membership(self, homes: Int32s, levels: Floats) -> tuple[Int32s, Floats]:
        """Return the cluster and strength of rows that connect to these nodes at these levels."""
        labels = self.labels.take(homes)
        labels[levels > self.limits.take(labels)] = -1
        return labels, _density_ratios(levels, self.deaths.take(labels))

    def records(self, rows: Array) -> Array:
        """Return a record for each node but the root, parents first, and then one for each row.

        `rows` tells which rows of X are in the tree. Nodes get the numbers after those of all rows.
        """
        n_below = len(self.parents) - 1
        root = len(rows) + n_below
        records = np.empty(n_below + len(self.homes), _RECORD)
        records["parent"] = root - np.r_[self.parents[-2::-1], self.homes].astype(np.int64)
        records["child"] = np.r_[len(rows) + 1 : root + 1, np.flatnonzero(rows)]
        with np.errstate(divide="ignore", over="ignore"):
            records["lambda_val"] = 1 / np.r_[self.births[-2::-1], self.levels]
        records["child_size"] = np.r_[self.sizes[-2::-1], np.ones_like(self.homes)]
        return records


def condense(
    spanning: SpanningTree,
    min_size: int,
    *,
    takes_leaves: bool,
    allows_root: bool,
    max_size: int | None,
    epsilon: float,
) -> tuple[CondensedTree, Floats]:
    """Return the tree, and the rows' outlier scores (GLOSH; Campello et al. 2015)."""
    n_rows = len(spanning.core_distances)
    homes, levels, parents, sizes, births, deaths, least_deaths, owners = engine.condense_tree(
        spanning.pairs,
        spanning.lengths,
        min_size,
        takes_leaves,
        allows_root and n_rows >= min_size,
        max_size or n_rows,
        epsilon,
    )
    limits = np.nextafter(births, 0)  # At its birth level a node is still part of its parent.
    if owners[-1] >= 0:
        # The root holds every row, however far out, so it gets a limit of its own.
        limits[-1] = min(epsilon or _last_level(levels, births), limits[-1])
        if levels.min() > limits[-1]:
            owners[:] = -1
    # Clusters are numbered by their first rows.
    firsts = np.full(len(owners) + 1, n_rows)
    np.minimum.at(firsts, owners.take(homes), np.arange(n_rows))
    selected = np.flatnonzero(owners == np.arange(len(owners)))
    selected = selected[firsts[selected].argsort()]
    numbers = np.full(len(owners) + 1, -1, np.int32)
    numbers[selected] = np.arange(len(selected))
    limits, deaths = np.append(limits[selected], np.inf), np.append(deaths[selected], 0)
    tree = CondensedTree(homes, levels, parents, sizes, births, numbers[owners], limits, deaths)
    return tree, 1 - _density_ratios(levels, least_deaths.take(homes))


def _last_level(levels: Floats, births: Floats) -> float:
    """Return the level at which the root splits, or loses its last rows."""
    return float(births[:-1].max() if len(births) > 1 else levels.min())


def _density_ratios(levels: Floats, peaks: Floats) -> Floats:
    """Return peaks / levels, within 0 and 1. A row at an infinite level has no density at all."""
    with np.errstate(all="ignore"):
        ratios = peaks / levels
    return np.fmin(np.fmax(ratios, 0, out=ratios), 1, out=ratios)
