"""The tasks of bench/figures/summaries.py, each of which serves kmcore and its peers."""

from math import nan
from typing import Any

import numpy as np

from bench.libraries import Library, Outcome
from bench.meter import Meter
from bench.workloads import Workload


def _ari(workload: Workload, labels: Any) -> float:
    from sklearn.metrics import adjusted_rand_score

    return nan if workload.groups is None else float(adjusted_rand_score(workload.groups, labels))


def birch(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Fit, and add the rows' mean squared distance to their nearest subcluster."""
    import kmcore

    X, extras = workload.X, {}
    if library.distribution == "betulars":
        from betulars import Betula

        rows = np.asarray(X, np.float64)
        centers = np.array([leaf.centroid for leaf in meter(lambda: Betula(rows)).leaf_clusters])
    else:
        kind = library["Birch"]
        model = meter(lambda: kind(**settings).fit(X))
        centers = model.subcluster_centers_
        if hasattr(model, "labels_"):
            extras["ARI"] = _ari(workload, model.labels_)
    extras |= {"subclusters": len(centers), "error": float(kmcore.assign(X, centers)[1].mean())}
    return Outcome(workload.centers, extras=extras)


def cure(library: Library, meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Merge all rows, with 10 representatives that shrink by 0.3."""
    X, k, kind = workload.X, workload.k, library["CURE"]
    if library.distribution == "kmcore":
        labels = meter(lambda: kind(k, max_samples=None, **settings).fit(X)).labels_
    else:
        rows, labels = X.tolist(), np.empty(len(X), int)
        clusters = meter(lambda: kind(rows, k, 10, 0.3).process().get_clusters())
        for label, members in enumerate(clusters):
            labels[members] = label
    return Outcome(workload.centers, extras={"ARI": _ari(workload, labels)})


def som(
    library: Library, meter: Meter, workload: Workload, side: int = 2, **settings: Any
) -> Outcome:
    """Train a square map. kmcore's time includes the labels and both errors, and MiniSom's none."""
    X, kind = workload.X, library["map"]
    if library.distribution == "kmcore":
        model = meter(lambda: kind((side, side), random_state=0, **settings).fit(X))
    else:
        model = kind(side, side, X.shape[1], random_seed=0)
        model.random_weights_init(X)
        meter(lambda: model.train(X, settings.get("steps", 10), random_order=True))
    errors = {"error": model.quantization_error(X), "topographic error": model.topographic_error(X)}
    return Outcome(workload.centers, extras={name: float(each) for name, each in errors.items()})
