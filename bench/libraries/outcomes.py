"""The outcomes of tasks other than k-means, scored without any library under test."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import cdist

from bench.libraries import Outcome
from bench.workloads import Workload


def density_outcome(workload: Workload, labels: NDArray[Any], cores: NDArray[Any]) -> Outcome:
    """Count what was found, with a checksum of the core rows, their partition and the noise.

    Libraries differ in how they number clusters, and in which one a shared border row joins.
    """
    _, firsts, clusters = np.unique(labels[cores], return_index=True, return_inverse=True)
    noise = np.flatnonzero(labels < 0)
    found = np.concatenate([cores, firsts[clusters], noise]).astype(np.int64)
    counts = {"clusters": len(firsts), "cores": len(cores), "noise": len(noise)}
    return Outcome(workload.centers, extras={**counts, "checksum": zlib.crc32(found.tobytes())})


def medoid_outcome(workload: Workload, rows: NDArray[Any], iterations: int) -> Outcome:
    """Return the medoids with their float64 sum of Euclidean distances, as the extra "loss"."""
    centers = workload.X[rows]
    loss = float(cdist(workload.X, centers).min(axis=1).sum())
    return Outcome(centers, None, iterations, {"loss": loss})


def tree_outcome(workload: Workload, tree: NDArray[Any]) -> Outcome:
    """Return the clusters of a linkage matrix, and the sum of its heights as an extra."""
    labels = fcluster(tree, workload.k, "maxclust") - 1
    centers = np.array([workload.X[labels == j].mean(axis=0) for j in range(labels.max() + 1)])
    return Outcome(centers, labels, extras={"heights": float(tree[:, 2].sum())})
