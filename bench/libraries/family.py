"""The tasks of the libraries that have ``MiniBatchKMeans`` and ``BisectingKMeans``."""

from types import ModuleType
from typing import Any

from bench.libraries import Outcome
from bench.meter import Meter
from bench.workloads import Workload


def fit(kind: Any, meter: Meter, workload: Workload, random_state: int = 0) -> Outcome:
    """Fit with the library's defaults."""
    model = meter(lambda: kind(workload.k, random_state=random_state).fit(workload.X))
    return Outcome(model.cluster_centers_, model.labels_)


def warm_up(library: ModuleType, meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports of both estimators."""
    for kind in library.MiniBatchKMeans, library.BisectingKMeans:
        fit(kind, meter, workload)
