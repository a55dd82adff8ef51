"""kmcore's KMedoids."""

from typing import Any

import kmcore
from bench.libraries import Outcome
from bench.libraries.kmcore import describe
from bench.medoid_loss import medoid_outcome
from bench.meter import Meter
from bench.workloads import Workload

__all__ = ["describe", "medoids", "warm_up"]


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    medoids(meter, workload, random_state=0)


def medoids(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit with the defaults, but for ``settings``."""
    model = meter(lambda: kmcore.KMedoids(workload.k, **settings).fit(workload.X))
    return medoid_outcome(workload, model.medoid_indices_, model.n_iter_)
