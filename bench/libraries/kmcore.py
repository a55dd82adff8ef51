"""kmcore, through its public names."""

import io
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import kmcore
from bench.libraries import ITERATIONS, Outcome, estimator
from bench.meter import Meter
from bench.workloads import Workload
from kmcore.seeding import kmeans_plusplus

fit = partial(estimator.fit, kmcore.KMeans)
same_work = partial(estimator.same_work, kmcore.KMeans)
predict_one_row = partial(estimator.predict_one_row, kmcore.KMeans)
silhouette = partial(estimator.silhouette, kmcore.metrics.silhouette_score)


def describe() -> str:
    """Return ``show_config`` on one line."""
    with redirect_stdout(io.StringIO()) as config:
        kmcore.show_config()
    return ", ".join(" ".join(line.split()) for line in config.getvalue().splitlines())


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports of both estimators."""
    same_work(meter, workload)
    kmcore.ConstrainedKMeans(workload.k).fit(workload.X, must_link=[(0, 1)], cannot_link=[(1, 2)])


def constrained(meter: Meter, workload: Workload, **settings: Any) -> Outcome | None:
    """Fit under the workload's constraints."""
    model = kmcore.ConstrainedKMeans(workload.k, **{"random_state": 0, **settings})

    def work() -> Outcome | None:
        try:
            model.fit(workload.X, **workload.constraints)
        except kmcore.ConstraintSearchError:
            return None
        return Outcome(model.cluster_centers_, model.labels_, model.n_iter_)

    return meter(work)


def balanced(meter: Meter, workload: Workload, max_iter: int = ITERATIONS) -> Outcome | None:
    """Do the same work with clusters of equal size."""
    start = workload.start.copy()
    return constrained(meter, workload, balanced=True, init=start, max_iter=max_iter, tol=0)


def seed(meter: Meter, workload: Workload) -> Outcome:
    """Run greedy k-means++."""
    centers, _ = meter(lambda: kmeans_plusplus(workload.X, workload.k, random_state=0))
    return Outcome(centers)


def assign(meter: Meter, workload: Workload) -> Outcome:
    """Find each row's nearest starting center and its distance."""
    labels, _ = meter(lambda: kmcore.assign(workload.X, workload.start))
    return Outcome(workload.start, labels)


def predict(meter: Meter, workload: Workload) -> Outcome:
    """Label all rows, which is one pass of the tile kernel."""
    model = kmcore.KMeans.from_centers(workload.start)
    return Outcome(workload.start, meter(lambda: model.predict(workload.X)))
