"""The tasks of every library that has scikit-learn's interface, given its ``KMeans`` class."""

from typing import Any

from scipy.spatial.distance import cdist

from bench.libraries import ITERATIONS, Outcome
from bench.meter import Meter
from bench.workloads import Workload


def fit(
    kmeans: Any, meter: Meter, workload: Workload, random_state: int = 0, **settings: Any
) -> Outcome:
    """Fit with the library's defaults, but for ``settings``."""
    model = meter(lambda: kmeans(workload.k, random_state=random_state, **settings).fit(workload.X))
    return Outcome(model.cluster_centers_, model.labels_, int(model.n_iter_))


def same_work(
    kmeans: Any, meter: Meter, workload: Workload, max_iter: int = ITERATIONS, **settings: Any
) -> Outcome:
    """Fit from the shared start. With ``tol=0``, only a fixed point ends the fit early."""
    start = workload.start.copy()
    return fit(kmeans, meter, workload, init=start, n_init=1, max_iter=max_iter, tol=0, **settings)


def predict_one_row(kmeans: Any, meter: Meter, workload: Workload) -> None:
    """Label one row with a fitted model."""
    model = kmeans(workload.k, init=workload.start, n_init=1, max_iter=1).fit(workload.X)
    row = workload.X[:1]
    meter(lambda: model.predict(row))


def silhouette(score: Any, meter: Meter, workload: Workload) -> Outcome:
    """Score the clusters around the shared start, with the library's ``silhouette_score``."""
    labels = cdist(workload.X, workload.start).argmin(axis=1)
    value = meter(lambda: score(workload.X, labels))
    return Outcome(workload.start, labels, extras={"silhouette": value})
