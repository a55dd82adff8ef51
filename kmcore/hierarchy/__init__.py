"""Trees of nested clusters, built from the bottom or from the top."""

from kmcore.hierarchy._agglomerative import AgglomerativeClustering
from kmcore.hierarchy._divisive import DivisiveClustering

__all__ = ["AgglomerativeClustering", "DivisiveClustering"]
