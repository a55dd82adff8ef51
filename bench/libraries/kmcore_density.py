"""kmcore's DBSCAN."""

import kmcore
from bench.libraries import Outcome
from bench.libraries.density import density_outcome
from bench.libraries.kmcore import describe
from bench.meter import Meter
from bench.workloads import Workload

__all__ = ["dbscan", "describe", "warm_up"]


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    dbscan(meter, workload, eps=1.0, min_samples=5)


def dbscan(meter: Meter, workload: Workload, eps: float, min_samples: int) -> Outcome:
    """Fit on all processors."""
    model = meter(lambda: kmcore.DBSCAN(eps, min_samples=min_samples).fit(workload.X))
    return density_outcome(workload, model.labels_, model.core_sample_indices_)
