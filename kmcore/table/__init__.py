"""Clustering of a table as people keep it, from its raw columns to its labels."""

from kmcore.table._estimator import TableClustering

__all__ = ["TableClustering"]
