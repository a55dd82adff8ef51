"""A tree as the outcome of a task, cut without any library under test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster

from bench.libraries import Outcome
from bench.workloads import Workload


def tree_outcome(workload: Workload, tree: NDArray[Any]) -> Outcome:
    """Return the clusters of a linkage matrix, and the sum of its heights as an extra."""
    labels = fcluster(tree, workload.k, "maxclust") - 1
    centers = np.array([workload.X[labels == j].mean(axis=0) for j in range(labels.max() + 1)])
    return Outcome(centers, labels, extras={"heights": float(tree[:, 2].sum())})
