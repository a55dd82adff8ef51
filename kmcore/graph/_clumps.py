"""Rows that nearly coincide, which the graph of nearest neighbors treats as one node.

More than `n_neighbors` such rows choose only each other. No edge of any weight would then leave
them, so they would take up a cluster, although they are repeats of one point of a larger shape.
In the directed graph of choices, they are a strongly connected component that no edge leaves.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A clump has less than this share of the weight of an average cluster.
_SHARE = 0.5
# The rows around a clump lie at least so many times as far apart as its own. A small cluster of
# ordinary density is no clump.
_TIGHTNESS = 4


def first_of_clumps(
    distances: NDArray[Any], places: NDArray[Any], weights: NDArray[Any], n_clusters: int
) -> NDArray[np.intp]:
    """Return the first node of each node's clump, or the node itself if it is in none.

    `distances` and `places` list each node's nearest others. A small closed group is a clump if a
    much sparser row of a large component chose one of its rows. If such groups hold most of the
    weight, they are too many to be the clusters, and all are clumps.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    (n, count), nodes = places.shape, np.arange(len(places))
    starts = np.arange(n + 1) * count
    choices = sparse.csr_array((np.ones(places.size), places.ravel(), starts), (n, n))
    groups = connected_components(choices, connection="strong")[1]
    masses, reaches = np.bincount(groups, weights), distances[:, -1]
    is_small = masses < _SHARE * masses.sum() / n_clusters
    choosers, ranks = np.nonzero(groups[places] != groups[:, None])
    is_clump = is_small.copy()
    is_clump[groups[choosers]] = False
    if 2 * masses[is_clump].sum() <= masses.sum():
        own, around = np.zeros(len(masses)), np.zeros(len(masses))
        np.maximum.at(own, groups, reaches)
        chosen = groups[places[choosers, ranks]]
        np.maximum.at(around, chosen, np.where(is_small[groups[choosers]], 0, reaches[choosers]))
        is_clump &= around > _TIGHTNESS * own
    firsts = np.full(len(masses), n)
    np.minimum.at(firsts, groups, nodes)
    return np.where(is_clump[groups], firsts[groups], nodes)
