"""The tasks of every library that has scikit-learn's ``GaussianMixture``, given that class."""

import warnings
from typing import Any

import numpy as np

from bench.libraries import Outcome
from bench.meter import Meter
from bench.workloads import Workload

ITERATIONS = 30


def same_work(mixture: Any, meter: Meter, workload: Workload, kind: str = "full") -> Outcome:
    """Run EM from equal weights, the shared centers as means, and the columns' variances."""
    X, k = workload.X, workload.k
    precisions = 1 / X.var(axis=0)
    start = {
        "full": np.tile(np.diag(precisions), (k, 1, 1)),
        "tied": np.diag(precisions),
        "diag": np.tile(precisions, (k, 1)),
        "spherical": np.full(k, 1 / X.var(axis=0).mean()),
    }
    model = mixture(
        k,
        covariance_type=kind,
        weights_init=np.full(k, 1 / k),
        means_init=workload.start,
        precisions_init=start[kind],
        tol=0,
        reg_covar=1e-6,
        max_iter=ITERATIONS,
    )
    return _timed(model, meter, X)


def default_fit(mixture: Any, meter: Meter, workload: Workload) -> Outcome:
    """Fit with the library's own start, regularization and stop."""
    return _timed(mixture(workload.k, random_state=0), meter, workload.X)


def _timed(model: Any, meter: Meter, X: Any) -> Outcome:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*did not converge")
        labels = meter(lambda: model.fit_predict(X))
    return Outcome(model.means_, labels, model.n_iter_, {"likelihood": float(model.score(X))})
