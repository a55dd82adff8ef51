"""active-semi-supervised-clustering's COPKMeans, its one method with hard pairs."""

import random
import signal

import numpy as np
from active_semi_clustering.exceptions import ClusteringNotFoundException, EmptyClustersException
from active_semi_clustering.semi_supervised.pairwise_constraints import COPKMeans

from bench.libraries import Library, Outcome
from bench.meter import Meter
from bench.workloads import Workload

# The import makes NumPy raise on every float error, even an underflow.
np.seterr(all="warn", under="ignore")


def constrained(
    library: Library, meter: Meter, workload: Workload, time_limit: float = 1, random_state: int = 0
) -> Outcome | None:
    """Fit with the defaults, and give up after ``time_limit`` seconds."""
    ml, cl = (workload.constraints[kind].tolist() for kind in ("must_link", "cannot_link"))
    random.seed(random_state)
    np.random.seed(random_state)
    signal.signal(signal.SIGALRM, _time_out)

    def work() -> Outcome | None:
        model = COPKMeans(workload.k)
        try:
            signal.setitimer(signal.ITIMER_REAL, time_limit)
            model.fit(workload.X, ml=ml, cl=cl)
        except (ClusteringNotFoundException, EmptyClustersException, TimeoutError):
            return None
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        return Outcome(model.cluster_centers_, np.asarray(model.labels_))

    return meter(work)


def _time_out(*_: object) -> None:
    raise TimeoutError
