"""Clusters made of the dense cells of a grid: `STING` and `CLIQUE`.

`_sting` and `_clique` have the two methods. They share the grid in `_mesh`, whose default ranges
come from `_scan`, the cell statistics in `_tree`, and the search for density peaks in `_peaks`.
"""

from kmcore._public_names import publish
from kmcore.grid._clique._covers import Box, SubspaceCluster
from kmcore.grid._clique._estimator import CLIQUE
from kmcore.grid._sting import STING
from kmcore.grid._tree import Cells, Regions

__all__ = ["CLIQUE", "STING", "Box", "Cells", "Regions", "SubspaceCluster"]

publish(__name__)
