"""The loss of some medoids, computed without any library under test."""

from typing import Any

from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from bench.libraries import Outcome
from bench.workloads import Workload


def medoid_outcome(workload: Workload, rows: NDArray[Any], iterations: int) -> Outcome:
    """Return the medoids with their float64 sum of Euclidean distances, as the extra "loss"."""
    centers = workload.X[rows]
    loss = float(cdist(workload.X, centers).min(axis=1).sum())
    return Outcome(centers, None, iterations, {"loss": loss})
