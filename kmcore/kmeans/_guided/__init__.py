"""Guided k-means: semi-supervised clusters of any shape, made of many small k-means clusters.

`_estimator` is the public class. `_initialization` seeds the sub-clusters, `_links` joins them in a
weighted graph, and `_label_propagation` spreads the known labels over that graph.
"""

from kmcore.kmeans._guided._estimator import GuidedKMeans

__all__ = ["GuidedKMeans"]
