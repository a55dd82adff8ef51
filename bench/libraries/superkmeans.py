"""SuperKMeans. For the same work it is flat, without sampling or early stopping.

It prunes approximately and takes no initial centers, so its SSE differs from the others'.
"""

from typing import Any

import numpy as np
import superkmeans

from bench.index_quality import index_outcome
from bench.libraries import ITERATIONS, Library, Outcome
from bench.meter import Meter
from bench.workloads import Workload


def same_work(
    library: Library,
    meter: Meter,
    workload: Workload,
    max_iter: int = ITERATIONS,
    quantizer: str = "f32",
) -> Outcome:
    """Train, then label the rows by the call that reuses the training state."""

    def work() -> Outcome:
        X = np.ascontiguousarray(workload.X, dtype=np.float32)
        model = superkmeans.SuperKMeans(
            workload.k,
            X.shape[1],
            # Above 100,000 rows the default is a two-level method that ignores `iters`.
            hierarchical=False,
            quantizer=quantizer,
            iters=max_iter,
            sampling_fraction=1.0,
            max_points_per_cluster=len(X),
            early_termination=False,
        )
        centers = model.train(X)
        labels = model.assign_training_points(X, centers)
        return Outcome(centers, labels, len(model.iteration_stats))

    return meter(work)


def predict(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Label all rows by the shared centers. Converting float64 rows is timed."""
    model = superkmeans.SuperKMeans(workload.k, workload.X.shape[1])
    centers = workload.centers.astype(np.float32)
    labels = meter(lambda: model.assign(workload.X.astype(np.float32, copy=False), centers))
    return Outcome(workload.centers, labels)


def train(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Train with the library's defaults, but for ``settings``."""
    size = workload.k, workload.X.shape[1]
    centers = meter(lambda: superkmeans.SuperKMeans(*size, **settings).train(workload.X))
    return index_outcome(workload, centers)
