"""k-means and its relatives."""

from kmcore._lloyd import Iteration
from kmcore.kmeans._assign import assign
from kmcore.kmeans._bisecting import BisectingKMeans
from kmcore.kmeans._constrained import ConstrainedKMeans
from kmcore.kmeans._fuzzy import FuzzyCMeans
from kmcore.kmeans._guided import GuidedKMeans
from kmcore.kmeans._kmeans import KMeans
from kmcore.kmeans._minibatch import MiniBatchKMeans
from kmcore.kmeans._quantizer import CoarseQuantizer
from kmcore.kmeans._seeded import SeededKMeans
from kmcore.kmeans._som import SelfOrganizingMap

__all__ = [
    "BisectingKMeans",
    "CoarseQuantizer",
    "ConstrainedKMeans",
    "FuzzyCMeans",
    "GuidedKMeans",
    "Iteration",
    "KMeans",
    "MiniBatchKMeans",
    "SeededKMeans",
    "SelfOrganizingMap",
    "assign",
]
