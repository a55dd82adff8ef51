"""kmcore's KModes and KPrototypes."""

from typing import Any

import kmcore
from bench.libraries import Outcome
from bench.libraries.kmcore import describe
from bench.meter import Meter
from bench.mode_workloads import mode_outcome, planted, text_columns
from bench.workloads import Workload

__all__ = ["describe", "modes", "prototypes", "warm_up"]


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    modes(meter, planted(50, 4, 2))


def modes(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Encode and fit with the defaults, but for ``settings``."""
    X = workload.X
    model = meter(lambda: kmcore.KModes(workload.k, **settings).fit(X))
    return mode_outcome(X, model, list(range(X.shape[1])))


def prototypes(meter: Meter, workload: Workload, **settings: Any) -> Outcome:
    """Do the same for numbers and strings, unscaled as in kmodes, so that the costs compare."""
    settings = {"standardize": False, **settings}
    X, columns = workload.X, text_columns(workload.X)
    model = meter(lambda: kmcore.KPrototypes(workload.k, **settings).fit(X, categorical=columns))
    return mode_outcome(X, model, columns)
