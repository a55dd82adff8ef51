"""Clusters as regions where rows lie close together."""

from kmcore.density._dbscan import DBSCAN
from kmcore.density._hdbscan import HDBSCAN

__all__ = ["DBSCAN", "HDBSCAN"]
