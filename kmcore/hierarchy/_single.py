"""Single linkage, which is the minimum spanning tree (Gower and Ross 1969).

`_neighbors` finds that tree. For few rows, src/methods/hierarchy/prim.h is faster than its index.
It serves only where the heights are distinct, so both ways give the same tree.
"""

from __future__ import annotations

from kmcore._distances import Distances
from kmcore._input import Csr
from kmcore._native import engine
from kmcore._neighbors import NeighborIndex
from kmcore.hierarchy._tree import Merges

# Prim's algorithm serves up to so many rows, with so many values in all.
_FEW_ROWS, _FEW_VALUES = 800, 2**15


def single_merges(distances: Distances) -> Merges:
    """Return the merges, with the least distances between their sides as their heights."""
    data = distances.data
    n_rows, n_columns = data.shape
    is_small = n_rows <= _FEW_ROWS and n_rows * n_columns <= _FEW_VALUES
    if is_small and distances.metric == "euclidean" and not isinstance(data.values, Csr):
        assert distances.space is not None
        if found := engine.prim_linkage(distances.space):
            return Merges(*found)
    return Merges(*NeighborIndex.of(distances).spanning_tree()[:2])
