"""Clustering around rows of the data, under any distance."""

from kmcore.medoids._kmedoids import KMedoids

__all__ = ["KMedoids"]
