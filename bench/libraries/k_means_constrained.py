"""k-means-constrained, which solves a flow problem in each iteration."""

from importlib.metadata import version
from typing import Any

from k_means_constrained import KMeansConstrained

from bench.libraries import Outcome
from bench.meter import Meter
from bench.workloads import Workload


def describe() -> str:
    """Return the version."""
    return f"k-means-constrained {version('k-means-constrained')}"


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    constrained(meter, workload, size_min=1, n_init=1)


def constrained(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit with the defaults, but for ``settings``."""
    model = meter(lambda: KMeansConstrained(workload.k, **settings).fit(workload.X))
    return Outcome(model.cluster_centers_, model.labels_, int(model.n_iter_))
