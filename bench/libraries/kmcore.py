"""The tasks for which kmcore's interface is its own."""

import io
from contextlib import redirect_stdout
from typing import Any

import kmcore
from bench.index_quality import index_outcome
from bench.libraries import Library, Outcome, tasks
from bench.libraries.outcomes import medoid_outcome, tree_outcome
from bench.meter import Meter
from bench.workloads import Workload
from kmcore._native import engine


def describe() -> str:
    """Return ``show_config`` on one line."""
    with redirect_stdout(io.StringIO()) as config:
        kmcore.show_config()
    return ", ".join(" ".join(line.split()) for line in config.getvalue().splitlines())


def constrained(
    library: Library, meter: Meter, workload: Workload, **settings: Any
) -> Outcome | None:
    """Fit under the workload's constraints, unless the search for labels gives up."""
    try:
        return tasks.constrained(library, meter, workload, **settings)
    except kmcore.ConstraintSearchError:
        return None


def serial_share(library: Library, meter: Meter, workload: Workload, n_threads: int = 2) -> Outcome:
    """Make a default fit, and add the extras "team" and "shortest" of `km_context`, in seconds."""
    model = kmcore.KMeans(workload.k, random_state=0, n_threads=n_threads)
    engine.team_seconds()
    meter(lambda: model.fit(workload.X))
    extras = dict(zip(("team", "shortest"), engine.team_seconds(), strict=True))
    return Outcome(model.cluster_centers_, extras=extras)


def assign(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Find each row's nearest shared center and its distance."""
    labels, _ = meter(lambda: kmcore.assign(workload.X, workload.centers))
    return Outcome(workload.centers, labels)


def predict(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Label all rows, which is one pass of the microkernel."""
    model = kmcore.KMeans.from_centers(workload.centers)
    return Outcome(workload.centers, meter(lambda: model.predict(workload.X)))


def query(
    library: Library,
    meter: Meter,
    workload: Workload,
    k: int = 2,
    n_rows: int = 1,
    n_nearest: int = 1,
    holds_centers: bool = False,
) -> None:
    """Query a model of the first ``k`` rows, which has answered before, with the last ``n_rows``.

    With ``holds_centers`` the caller keeps a reference through which the centers could be edited.
    """
    model, rows = kmcore.KMeans.from_centers(workload.X[:k]), workload.X[-n_rows:]
    _held = model.cluster_centers_ if holds_centers else None
    for _ in range(2):
        model.search(rows[:10], n_nearest)
    meter(lambda: model.predict(rows) if n_nearest == 1 else model.search(rows, n_nearest))


def tree(library: Library, meter: Meter, workload: Workload, linkage: str = "ward") -> Outcome:
    """Build the whole tree from the rows, and cut it."""
    model = kmcore.AgglomerativeClustering(workload.k, linkage=linkage)
    return tree_outcome(workload, meter(lambda: model.fit(workload.X)).linkage_matrix_)


def medoids(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit with the defaults, but for ``settings``."""
    model = meter(lambda: kmcore.KMedoids(workload.k, **settings).fit(workload.X))
    return medoid_outcome(workload, model.medoid_indices_, model.n_iter_)


def train(
    library: Library, meter: Meter, workload: Workload, kind: str = "KMeans", **settings: Any
) -> Outcome:
    """Fit the centers of an index with the defaults, but for ``settings``."""
    model = getattr(kmcore, kind)(workload.k, **{"random_state": 0, **settings})
    return index_outcome(workload, meter(lambda: model.fit(workload.X)).cluster_centers_)
