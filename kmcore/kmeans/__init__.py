"""k-means and its relatives."""

from kmcore.kmeans._assign import assign
from kmcore.kmeans._kmeans import KMeans

__all__ = ["KMeans", "assign"]
