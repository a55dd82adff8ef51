"""The tasks of the peers that offer one function each, and no estimator."""

from typing import Any

import numpy as np

from bench.libraries import Library, Outcome
from bench.libraries.outcomes import density_outcome, medoid_outcome, tree_outcome
from bench.meter import Meter
from bench.workloads import Workload


def fit(library: Library, meter: Meter, workload: Workload, method: str = "linear") -> Outcome:
    """Find the optimal partition of the first column with ckwrap, on its one thread."""
    from ckwrap import ckmeans

    column = np.ascontiguousarray(workload.X[:, 0], np.float64)
    result = meter(lambda: ckmeans(column, workload.k, method=method))
    return Outcome(result.centers[:, None], result.labels)


def assign(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Build SciPy's k-d tree of the shared centers, and query it on all cores."""
    from scipy.spatial import cKDTree

    _, labels = meter(lambda: cKDTree(workload.centers).query(workload.X, workers=-1))
    return Outcome(workload.centers, labels)


def tree(library: Library, meter: Meter, workload: Workload, linkage: str = "average") -> Outcome:
    """Build the whole tree with fastcluster, on its one thread, without a matrix where it can."""
    import fastcluster

    build = fastcluster.linkage_vector if linkage in ("ward", "single") else fastcluster.linkage
    return tree_outcome(workload, meter(lambda: build(workload.X, linkage)))


def medoids(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Compute the distances by matrix products, and run the kmedoids package's FasterPAM."""
    from kmedoids import fasterpam
    from sklearn.metrics import euclidean_distances

    result = meter(lambda: fasterpam(euclidean_distances(workload.X), workload.k, **settings))
    return medoid_outcome(workload, result.medoids, result.n_iter)


def dbscan(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Run the dbscan package, a parallel DBSCAN on a grid."""
    from dbscan import DBSCAN

    X = np.ascontiguousarray(workload.X, np.float64)
    labels, is_core = meter(lambda: DBSCAN(X, **settings))
    return density_outcome(workload, labels, np.flatnonzero(is_core))
