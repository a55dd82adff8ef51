"""Clusters as regions where rows lie close together."""

from kmcore.density._dbscan import DBSCAN

__all__ = ["DBSCAN"]
