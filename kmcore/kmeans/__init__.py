"""k-means and its relatives."""

from typing import TYPE_CHECKING

from kmcore._lazy_imports import lazy_names as _lazy_names
from kmcore._lloyd import Iteration

if TYPE_CHECKING:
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

# A script that uses `KMeans` does not wait for the solvers of the others.
_HOMES = {
    "BisectingKMeans": "_bisecting",
    "CoarseQuantizer": "_quantizer",
    "ConstrainedKMeans": "_constrained",
    "FuzzyCMeans": "_fuzzy",
    "GuidedKMeans": "_guided",
    "KMeans": "_kmeans",
    "MiniBatchKMeans": "_minibatch",
    "SeededKMeans": "_seeded",
    "SelfOrganizingMap": "_som",
    "assign": "_assign",
}
__getattr__, __dir__ = _lazy_names(__name__, _HOMES)
