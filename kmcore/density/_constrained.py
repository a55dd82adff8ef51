"""HDBSCAN's spanning tree under hard pairs and labels."""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Mask
from kmcore._neighbors import SpanningTree
from kmcore.constraints._hard import HardConstraints, constrained_tree


def constrained(tree: SpanningTree, hard: HardConstraints, is_finite: Mask | None) -> SpanningTree:
    """Return the tree with edges for the must-links, and split at infinity by the cannot-links.

    `is_finite` marks the rows of X that are in the tree, if not all are.
    """
    together, apart, cores = hard.together(), hard.apart, tree.core_distances
    if is_finite is not None:
        rows = np.append(together, apart)
        if len(bad := rows[~is_finite[rows]]):
            raise ValueError(
                f"Row {hard.known.named(bad[:1]).item()!r} holds NaN or infinity and so is in no "
                "cluster, but it has a pair or a known label. Drop those, or fill the row in."
            )
        places = np.cumsum(is_finite, dtype=np.int64) - 1
        together, apart = places[together], places[apart]
    # No edge at a group is shorter than its least core distance, so edges of that length make it
    # leave every cluster whole. At a length of zero it would be infinitely dense.
    least = cores.copy()
    np.minimum.at(least, together[:, 0], cores[together[:, 1]])
    pairs, lengths = np.r_[together, tree.pairs], np.r_[least[together[:, 0]], tree.lengths]
    return SpanningTree(*constrained_tree(pairs, lengths, len(cores), apart), cores)
