"""The kmedoids package, whose FasterPAM takes a matrix of distances."""

from importlib.metadata import version
from typing import Any

import kmedoids
from sklearn.metrics import euclidean_distances

from bench.libraries import Outcome
from bench.medoid_loss import medoid_outcome
from bench.meter import Meter
from bench.workloads import Workload


def describe() -> str:
    """Return the version."""
    return f"kmedoids {version('kmedoids')}"


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    medoids(meter, workload, random_state=0)


def medoids(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Compute the distances by matrix products, and run FasterPAM on all processors."""

    def work() -> Any:
        distances = euclidean_distances(workload.X)
        return kmedoids.fasterpam(distances, workload.k, **settings)

    result = meter(work)
    return medoid_outcome(workload, result.medoids, result.n_iter)
