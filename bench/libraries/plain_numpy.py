"""Lloyd's algorithm as one would write it in NumPy: the baseline."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.libraries import ITERATIONS, Library, Outcome
from bench.meter import Meter
from bench.workloads import Workload


def same_work(
    library: Library, meter: Meter, workload: Workload, max_iter: int = ITERATIONS
) -> Outcome:
    """Iterate from the shared centers."""
    return meter(lambda: _lloyd(workload.X, workload.centers.copy(), max_iter))


def _lloyd(X: NDArray[Any], centers: NDArray[Any], iterations: int) -> Outcome:
    for _ in range(iterations):
        labels = _nearest(X, centers)
        for cluster in np.unique(labels):
            centers[cluster] = X[labels == cluster].mean(axis=0)
    return Outcome(centers, _nearest(X, centers), iterations)


def _nearest(X: NDArray[Any], centers: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(((centers**2).sum(axis=1) - 2 * (X @ centers.T)).argmin(axis=1))
