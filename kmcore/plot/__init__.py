"""Pictures of a clustering. They need matplotlib: ``pip install ".[plot]"`` in a clone.

Each function draws on the Axes `ax`, or without one on a new pyplot figure, and returns the Axes.
"""

from kmcore.plot._choice import choice
from kmcore.plot._clusters import clusters
from kmcore.plot._condensed_tree import condensed_tree
from kmcore.plot._constraints import constraints
from kmcore.plot._dendrogram import dendrogram
from kmcore.plot._k_distances import k_distances
from kmcore.plot._profiles import profiles
from kmcore.plot._silhouettes import silhouettes
from kmcore.plot._u_matrix import u_matrix

__all__ = [
    "choice",
    "clusters",
    "condensed_tree",
    "constraints",
    "dendrogram",
    "k_distances",
    "profiles",
    "silhouettes",
    "u_matrix",
]
