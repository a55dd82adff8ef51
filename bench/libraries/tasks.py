"""The tasks of every library that has scikit-learn's interface.

Input checks, conversions and the final labels are always part of the time.
"""

import resource
import warnings
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from bench.large import on_cluster
from bench.libraries import ITERATIONS, Library, Outcome
from bench.libraries.outcomes import density_outcome
from bench.meter import Meter
from bench.mode_workloads import mode_outcome, planted, text_columns
from bench.moons import moon_outcome, moons
from bench.workloads import Workload, generate

EM_ITERATIONS = 30


def fit(
    library: Library, meter: Meter, workload: Workload, role: str = "KMeans", **settings: Any
) -> Outcome:
    """Fit with the library's defaults, but for ``settings``."""
    model = library[role](n_clusters=workload.k, **{"random_state": 0, **settings})
    meter(lambda: model.fit(workload.X, **workload.constraints))
    return Outcome(model.cluster_centers_, model.labels_, float(getattr(model, "n_iter_", np.nan)))


def same_work(
    library: Library, meter: Meter, workload: Workload, max_iter: int = ITERATIONS, **settings: Any
) -> Outcome:
    """Fit from the shared centers. With ``tol=0``, only a fixed point ends the fit early."""
    init = workload.centers.copy()
    return fit(library, meter, workload, init=init, n_init=1, max_iter=max_iter, tol=0, **settings)


mini_batch = partial(fit, role="MiniBatchKMeans")
bisecting = partial(fit, role="BisectingKMeans")
constrained = partial(fit, role="ConstrainedKMeans")
balanced = partial(same_work, role="ConstrainedKMeans", balanced=True)


def semi_supervised(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Learn from the workload's labels and pairs, and score the rows without a label."""
    model, hidden = library["semi_supervised"](), workload.constraints["y"] < 0
    meter(lambda: model.fit(workload.X, **workload.constraints))
    labels = model.labels_ if hasattr(model, "labels_") else model.transduction_
    accuracy = float(np.mean(labels[hidden] == workload.groups[hidden]))
    return Outcome(workload.centers, extras={"accuracy": accuracy})


def seed(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Run greedy k-means++."""
    kmeans_plusplus = library["kmeans_plusplus"]
    return Outcome(meter(lambda: kmeans_plusplus(workload.X, workload.k, random_state=0))[0])


def predict(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Label all rows with a model of the shared centers, which a fit on themselves leaves alone."""
    model = library["KMeans"](workload.k, init=workload.centers, n_init=1, max_iter=1)
    # intelex uses its own code only if there are more rows than centers.
    model.fit(workload.centers.repeat(2, axis=0))
    return Outcome(workload.centers, meter(lambda: model.predict(workload.X)))


def predict_one_row(library: Library, meter: Meter, workload: Workload) -> None:
    """Label one row with a fitted model."""
    model = library["KMeans"](workload.k, init=workload.centers, n_init=1, max_iter=1)
    model.fit(workload.X)
    row = workload.X[:1]
    meter(lambda: model.predict(row))


def silhouette(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Score the clusters around the shared centers."""
    labels, score = cdist(workload.X, workload.centers).argmin(axis=1), library["silhouette_score"]
    value = meter(lambda: score(workload.X, labels))
    return Outcome(workload.centers, labels, extras={"silhouette": value})


def mixture(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit a Gaussian mixture with the library's defaults, but for ``settings``."""
    model = library["GaussianMixture"](workload.k, random_state=0, **settings)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*did not converge")
        labels = meter(lambda: model.fit_predict(workload.X))
    extras = {"likelihood": float(model.score(workload.X))}
    return Outcome(model.means_, labels, model.n_iter_, extras)


def same_em(library: Library, meter: Meter, workload: Workload, kind: str = "full") -> Outcome:
    """Run EM from equal weights, the shared centers as means, and the columns' variances."""
    variances, k = workload.X.var(axis=0), workload.k
    precisions = {
        "full": np.tile(np.diag(1 / variances), (k, 1, 1)),
        "tied": np.diag(1 / variances),
        "diag": np.tile(1 / variances, (k, 1)),
        "spherical": np.full(k, 1 / variances.mean()),
    }
    return mixture(
        library,
        meter,
        workload,
        covariance_type=kind,
        weights_init=np.full(k, 1 / k),
        means_init=workload.centers,
        precisions_init=precisions[kind],
        tol=0,
        reg_covar=1e-6,
        max_iter=EM_ITERATIONS,
    )


def modes(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Encode a table of categories and fit k-modes."""
    X, model = workload.X, library["KModes"](workload.k, **settings)
    return mode_outcome(X, meter(lambda: model.fit(X)), list(range(X.shape[1])))


def prototypes(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Encode a table of numbers and strings and fit k-prototypes."""
    X, model = workload.X, library["KPrototypes"](workload.k, **settings)
    columns = text_columns(X)
    return mode_outcome(X, meter(lambda: model.fit(X, categorical=columns)), columns)


def dbscan(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit on all processors."""
    model = library["DBSCAN"](**settings)
    meter(lambda: model.fit(workload.X))
    return density_outcome(workload, model.labels_, model.core_sample_indices_)


def cut(library: Library, meter: Meter, workload: Workload) -> Outcome:
    """Build the graph of 10 neighbors and cut it."""
    model = library["cut"](workload.k)
    return moon_outcome(meter(lambda: model.fit_predict(workload.X)))


def file(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit large rows and fetch the labels. The peak is that of the whole process."""
    settings = {"init": workload.centers, "max_iter": ITERATIONS, "tol": 0, **settings}
    model = library["KMeans"](workload.k, random_state=0, **settings)
    labels = meter(lambda: np.asarray(model.fit(workload.X).labels_))
    centers = np.ascontiguousarray(model.cluster_centers_)
    extras = {
        "inertia": model.inertia_,
        "checksum": zlib.crc32(labels, zlib.crc32(centers)),
        "resident": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }
    return Outcome(centers, iterations=model.n_iter_, extras=extras)


def memory(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Do the same on a copy in memory, which is made before the timing."""
    X = np.fromfile(workload.X.filename, np.float32, workload.X.size, offset=workload.X.offset)
    return file(library, meter, replace(workload, X=X.reshape(workload.X.shape)), **settings)


def cluster(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Do the same on rows that Dask's workers already hold."""
    with on_cluster(len(workload.X)) as X:
        # The workers import the library.
        library["KMeans"](2, init=workload.centers[:2], max_iter=1).fit(X[::1000])
        return file(library, meter, replace(workload, X=X), **settings)


def warm_up(name: str, task: Callable[..., Any], library: Library, workload: Workload) -> None:
    """Run a task on a tiny workload, which finishes its lazy imports before anything is timed."""
    tiny = generate(256, 4, 2, "float32", clustered=True)
    if name in ("file", "memory", "cluster"):
        fit(library, Meter(), tiny, init=tiny.centers, max_iter=1)
    elif name in ("modes", "prototypes"):
        modes(library, Meter(), planted(50, 4, 2))
    elif name == "semi_supervised":
        library[name]().fit(tiny.X, np.arange(len(tiny.X)) % 3 - 1)
    elif name == "cut":
        task(library, Meter(), moons(500))
    else:
        pairs = {"must_link": np.array([(0, 1)]), "cannot_link": np.array([(1, 2)])}
        task(library, Meter(), replace(tiny, constraints=pairs) if workload.constraints else tiny)
