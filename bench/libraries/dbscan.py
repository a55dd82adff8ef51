"""The dbscan package, a parallel DBSCAN on a grid."""

from importlib.metadata import version

import numpy as np
from dbscan import DBSCAN

from bench.libraries import Outcome
from bench.libraries.density import density_outcome
from bench.meter import Meter
from bench.workloads import Workload


def describe() -> str:
    """Return the version."""
    return f"dbscan {version('dbscan')}"


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    dbscan(meter, workload, eps=1.0, min_samples=5)


def dbscan(meter: Meter, workload: Workload, eps: float, min_samples: int) -> Outcome:
    """Fit on all processors."""
    X = np.ascontiguousarray(workload.X, np.float64)
    labels, is_core = meter(lambda: DBSCAN(X, eps=eps, min_samples=min_samples))
    return density_outcome(workload, labels, np.flatnonzero(is_core))
