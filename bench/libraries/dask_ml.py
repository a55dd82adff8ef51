"""dask-ml's KMeans."""

from typing import Any

import dask_ml
import numpy as np
from dask_ml.cluster import KMeans

from bench.large import on_cluster
from bench.libraries import ITERATIONS, Outcome
from bench.meter import Meter
from bench.workloads import Workload


def describe() -> str:
    """Return the version."""
    return f"dask-ml {dask_ml.__version__}"


def warm_up(meter: Meter, workload: Workload) -> None:
    """Do nothing here: it is the workers that import and compile."""


def cluster(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit rows that the workers already hold, and fetch the labels."""
    with on_cluster(len(workload.X)) as X:
        KMeans(2, init=workload.start[:2], max_iter=1).fit(X[::1000])
        settings = {"init": workload.start, "max_iter": ITERATIONS, "tol": 0, **settings}
        model = KMeans(workload.k, random_state=0, **settings)
        meter(lambda: np.asarray(model.fit(X).labels_))
        centers = np.asarray(model.cluster_centers_)
    return Outcome(centers, iterations=model.n_iter_)
