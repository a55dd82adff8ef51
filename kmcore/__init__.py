"""Fast, exact and reproducible clustering with scikit-learn's interface."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

# Not lazy, since forks and threadpoolctl may come before the first fit.
from kmcore import _native  # noqa: F401
from kmcore._lazy_imports import lazy_names as _lazy_names
from kmcore._public_names import Format1Finder as _Format1Finder

if TYPE_CHECKING:
    from kmcore import constraints, metrics, plot, seeding
    from kmcore._config import show_config
    from kmcore._errors import (
        ConstraintSearchError,
        ConvergenceWarning,
        InfeasibleConstraintsError,
        NotFittedError,
        ParameterError,
    )
    from kmcore._model_file import load, save
    from kmcore.categorical import CACTUS, ROCK, STIRR, KModes, KPrototypes
    from kmcore.conceptual import COBWEB, Cluster2
    from kmcore.density import DBSCAN, HDBSCAN
    from kmcore.description import describe
    from kmcore.ensemble import SelectiveEnsemble
    from kmcore.graph import MinMaxCut, SpectralClustering, SpectralCoclustering
    from kmcore.grid import CLIQUE, STING
    from kmcore.hierarchy import CURE, AgglomerativeClustering, Birch, DivisiveClustering
    from kmcore.kmeans import (
        BisectingKMeans,
        CoarseQuantizer,
        ConstrainedKMeans,
        FuzzyCMeans,
        GuidedKMeans,
        Iteration,
        KMeans,
        MiniBatchKMeans,
        SeededKMeans,
        SelfOrganizingMap,
        assign,
    )
    from kmcore.medoids import KMedoids
    from kmcore.mixture import AutoClass, GaussianMixture
    from kmcore.selection import choose_k
    from kmcore.semi_supervised import SemiSupervisedClustering
    from kmcore.table import TableClustering

__version__ = "0.2.0"
__all__ = [
    "CACTUS",
    "CLIQUE",
    "COBWEB",
    "CURE",
    "DBSCAN",
    "HDBSCAN",
    "ROCK",
    "STING",
    "STIRR",
    "AgglomerativeClustering",
    "AutoClass",
    "Birch",
    "BisectingKMeans",
    "Cluster2",
    "CoarseQuantizer",
    "ConstrainedKMeans",
    "ConstraintSearchError",
    "ConvergenceWarning",
    "DivisiveClustering",
    "FuzzyCMeans",
    "GaussianMixture",
    "GuidedKMeans",
    "InfeasibleConstraintsError",
    "Iteration",
    "KMeans",
    "KMedoids",
    "KModes",
    "KPrototypes",
    "MinMaxCut",
    "MiniBatchKMeans",
    "NotFittedError",
    "ParameterError",
    "SeededKMeans",
    "SelectiveEnsemble",
    "SelfOrganizingMap",
    "SemiSupervisedClustering",
    "SpectralClustering",
    "SpectralCoclustering",
    "TableClustering",
    "assign",
    "choose_k",
    "constraints",
    "describe",
    "load",
    "metrics",
    "plot",
    "save",
    "seeding",
    "show_config",
]

# Each name is imported from its module when it is first used.
_HOMES = {
    "AgglomerativeClustering": "hierarchy",
    "AutoClass": "mixture",
    "Birch": "hierarchy",
    "BisectingKMeans": "kmeans",
    "CoarseQuantizer": "kmeans",
    "CACTUS": "categorical",
    "CLIQUE": "grid",
    "CURE": "hierarchy",
    "ConstrainedKMeans": "kmeans",
    "ConstraintSearchError": "_errors",
    "ConvergenceWarning": "_errors",
    "DBSCAN": "density",
    "HDBSCAN": "density",
    "DivisiveClustering": "hierarchy",
    "FuzzyCMeans": "kmeans",
    "GaussianMixture": "mixture",
    "GuidedKMeans": "kmeans",
    "InfeasibleConstraintsError": "_errors",
    "Iteration": "kmeans",
    "KMeans": "kmeans",
    "KMedoids": "medoids",
    "KModes": "categorical",
    "KPrototypes": "categorical",
    "MinMaxCut": "graph",
    "MiniBatchKMeans": "kmeans",
    "NotFittedError": "_errors",
    "ParameterError": "_errors",
    "ROCK": "categorical",
    "STING": "grid",
    "STIRR": "categorical",
    "SeededKMeans": "kmeans",
    "SelectiveEnsemble": "ensemble",
    "SelfOrganizingMap": "kmeans",
    "SemiSupervisedClustering": "semi_supervised",
    "SpectralClustering": "graph",
    "SpectralCoclustering": "graph",
    "COBWEB": "conceptual",
    "Cluster2": "conceptual",
    "TableClustering": "table",
    "assign": "kmeans",
    "choose_k": "selection",
    "constraints": "constraints",
    "load": "_model_file",
    "describe": "description",
    "metrics": "metrics",
    "plot": "plot",
    "save": "_model_file",
    "seeding": "seeding",
    "show_config": "_config",
}
__getattr__, __dir__ = _lazy_names(__name__, _HOMES)

# Unpickling imports this package before any module in it, so the finder is there in time.
sys.meta_path.append(_Format1Finder())
