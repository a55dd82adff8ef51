"""Clustering that learns from labels and pairs."""

from kmcore.semi_supervised._estimator import SemiSupervisedClustering

__all__ = ["SemiSupervisedClustering"]
