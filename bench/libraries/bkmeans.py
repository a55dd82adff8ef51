"""bkmeans, Fritzke's breathing k-means on scikit-learn's KMeans."""

from importlib.metadata import version
from typing import Any

from bkmeans import BKMeans

from bench.libraries import Outcome
from bench.meter import Meter
from bench.workloads import Workload


def describe() -> str:
    """Return the version."""
    return f"bkmeans {version('bkmeans')}"


def fit(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit with the defaults, but for ``settings``."""
    model = BKMeans(n_clusters=workload.k, random_state=0, **settings)
    return Outcome(meter(lambda: model.fit(workload.X) or model).cluster_centers_)


warm_up = fit
