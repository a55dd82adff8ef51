"""Trees of nested clusters, built from the bottom or from the top."""

from kmcore.hierarchy._agglomerative import AgglomerativeClustering
from kmcore.hierarchy._birch import Birch
from kmcore.hierarchy._cure import CURE
from kmcore.hierarchy._divisive import DivisiveClustering

__all__ = ["CURE", "AgglomerativeClustering", "Birch", "DivisiveClustering"]
