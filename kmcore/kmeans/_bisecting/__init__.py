"""Bisecting k-means (Steinbach, Karypis and Kumar 2000).

`_estimator` is the public class. `_tree` chooses the clusters to split, and `_two_means` is the
assigner with which Lloyd's loop splits one.
"""

from kmcore.kmeans._bisecting._estimator import BisectingKMeans

__all__ = ["BisectingKMeans"]
