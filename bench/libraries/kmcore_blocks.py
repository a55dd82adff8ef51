"""kmcore's KMeans on a mapped file, on a cluster, and on the same rows in memory."""

import resource
import zlib
from typing import Any

import numpy as np

import kmcore
from bench.large import on_cluster
from bench.libraries import ITERATIONS, Outcome
from bench.libraries.kmcore import describe, same_work
from bench.meter import Meter
from bench.workloads import Workload

__all__ = ["cluster", "describe", "file", "memory", "same_work"]


def file(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit the memmap. The peak is that of the whole process, interpreter included."""
    outcome = _fit(meter, workload, workload.X, settings)
    outcome.extras["resident"] = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return outcome


def memory(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit a copy in memory, which is made before the timing."""
    X = np.fromfile(workload.X.filename, np.float32, workload.X.size, offset=workload.X.offset)
    return file(
        meter, Workload("", X.reshape(workload.X.shape), workload.k, workload.start), **settings
    )


def cluster(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit rows that the workers already hold."""
    with on_cluster(len(workload.X)) as X:
        kmcore.KMeans(2, init=workload.start[:2], max_iter=1).fit(X[::1000])  # The workers import.
        return _fit(meter, workload, X, settings)


def _fit(meter: Meter, workload: Workload, X: Any, settings: dict[str, Any]) -> Outcome:
    """Time a fit and the fetching of its labels, and sum up the result in one number."""
    settings = {"init": workload.start, "max_iter": ITERATIONS, "tol": 0, **settings}
    model = kmcore.KMeans(workload.k, random_state=0, **settings)
    labels = meter(lambda: np.asarray(model.fit_predict(X)))
    checksum = zlib.crc32(labels, zlib.crc32(model.cluster_centers_))
    extras = {"inertia": model.inertia_, "checksum": checksum}
    return Outcome(model.cluster_centers_, iterations=model.n_iter_, extras=extras)
