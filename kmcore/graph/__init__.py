"""Clustering by cuts of a graph."""

from kmcore.graph._min_max_cut import MinMaxCut

__all__ = ["MinMaxCut"]
