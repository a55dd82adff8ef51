"""Clustering by cuts of a graph."""

from kmcore.graph._coclustering import SpectralCoclustering
from kmcore.graph._min_max_cut import MinMaxCut
from kmcore.graph._spectral import SpectralClustering

__all__ = ["MinMaxCut", "SpectralClustering", "SpectralCoclustering"]
