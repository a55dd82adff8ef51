"""faiss. It computes in float32 only, so converting float64 rows is timed."""

import faiss
import numpy as np

from bench.index_quality import index_outcome
from bench.libraries import ITERATIONS, Library, Outcome
from bench.meter import Meter
from bench.workloads import Workload


def describe() -> str:
    """Return the version and the instruction set that faiss dispatches to."""
    return f"faiss {faiss.__version__}, {faiss.SIMDConfig.get_level_name()}"


def same_work(
    library: Library,
    meter: Meter,
    workload: Workload,
    max_iter: int = ITERATIONS,
    stop_when_settled: bool = False,
    kind: str = "Kmeans",
) -> Outcome:
    """Train without sampling, and then label the rows. "SuperKmeans" takes no initial centers."""
    settings: dict[str, float] = {"niter": max_iter, "max_points_per_centroid": len(workload.X)}
    if is_exact := kind == "Kmeans":
        # At its default of zero, training ends once the float32 objective repeats.
        settings["early_stop_threshold"] = 0.0 if stop_when_settled else -1.0

    def work() -> Outcome:
        X = np.ascontiguousarray(workload.X, dtype=np.float32)
        model = getattr(faiss, kind)(X.shape[1], workload.k, min_points_per_centroid=1, **settings)
        model.train(X, init_centroids=workload.centers.astype(np.float32) if is_exact else None)
        _, labels = model.assign(X)
        return Outcome(model.centroids, labels, len(model.obj))

    return meter(work)


def predict(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Search a flat index of the shared centers, which is built beforehand."""
    index = faiss.IndexFlatL2(workload.X.shape[1])
    index.add(workload.centers)
    return Outcome(workload.centers, meter(lambda: index.search(workload.X, 1))[1].ravel())


def assign(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Search a flat index of the initial centers for each row's nearest."""

    def work() -> Outcome:
        index = faiss.IndexFlatL2(workload.X.shape[1])
        index.add(workload.centers)
        _, labels = index.search(workload.X, 1)
        return Outcome(workload.centers, labels.ravel())

    return meter(work)


def query(
    library: Library,
    meter: Meter,
    workload: Workload,
    k: int = 2,
    n_rows: int = 1,
    n_nearest: int = 1,
    holds_centers: bool = False,
) -> None:
    """Search a flat index of the first ``k`` rows for the last ``n_rows``."""
    index, rows = faiss.IndexFlatL2(workload.X.shape[1]), workload.X[-n_rows:]
    index.add(workload.X[:k])
    index.search(rows[:10], n_nearest)
    meter(lambda: index.search(rows, n_nearest))


def train(
    library: Library, meter: Meter, workload: Workload, kind: str = "Kmeans", niter: int = 10
) -> Outcome:
    """Train as an IVF index does. The final assignment is timed apart, as the extra "labelling"."""
    model = getattr(faiss, kind)(workload.X.shape[1], workload.k, niter=niter)
    meter(lambda: model.train(workload.X))
    labelling = Meter()
    labelling(lambda: model.assign(workload.X))
    return index_outcome(workload, model.centroids, labelling=labelling.seconds)
