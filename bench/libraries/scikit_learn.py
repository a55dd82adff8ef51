"""scikit-learn, with its default ``algorithm="lloyd"``."""

from functools import partial

import sklearn
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.metrics import silhouette_score

from bench.libraries import Outcome, estimator
from bench.meter import Meter
from bench.workloads import Workload

fit = partial(estimator.fit, KMeans)
same_work = partial(estimator.same_work, KMeans)
predict_one_row = partial(estimator.predict_one_row, KMeans)
silhouette = partial(estimator.silhouette, silhouette_score)


def describe() -> str:
    """Return the version."""
    return f"scikit-learn {sklearn.__version__}"


def seed(meter: Meter, workload: Workload) -> Outcome:
    """Run greedy k-means++."""
    centers, _ = meter(lambda: kmeans_plusplus(workload.X, workload.k, random_state=0))
    return Outcome(centers)
