"""Guided k-means: semi-supervised clusters of any shape, made of many small k-means clusters.

`_estimator` is the public class. `_subclusters` finds the small clusters, `_links` joins them in a
weighted graph, and `_label_propagation` spreads the known labels over that graph. That is one of
the `_voters`, whose `_vote` gives each row its class.
"""

from kmcore.kmeans._guided._estimator import GuidedKMeans

__all__ = ["GuidedKMeans"]
