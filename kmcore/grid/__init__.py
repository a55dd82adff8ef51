"""Clusters made of the dense cells of a grid."""

from kmcore._public_names import publish
from kmcore.grid._clique._covers import Box, SubspaceCluster
from kmcore.grid._clique._estimator import CLIQUE
from kmcore.grid._sting import STING
from kmcore.grid._tree import Cells, Regions

__all__ = ["CLIQUE", "STING", "Box", "Cells", "Regions", "SubspaceCluster"]

publish(__name__)
