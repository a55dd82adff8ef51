"""scikit-learn's SpectralClustering."""

from sklearn.cluster import SpectralClustering

from bench.libraries import Outcome
from bench.libraries.scikit_learn import describe
from bench.meter import Meter
from bench.moons import moon_outcome, moons
from bench.workloads import Workload

__all__ = ["cut", "describe", "warm_up"]


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    cut(meter, moons(500))


def cut(meter: Meter, workload: Workload) -> Outcome:
    """Cut the graph of 10 neighbors, since the default affinity needs a full matrix."""
    model = SpectralClustering(workload.k, affinity="nearest_neighbors", random_state=0)
    return moon_outcome(meter(lambda: model.fit_predict(workload.X)))
