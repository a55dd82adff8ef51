"""kmcore's MinMaxCut."""

import kmcore
from bench.libraries import Outcome
from bench.libraries.kmcore import describe
from bench.meter import Meter
from bench.moons import moon_outcome, moons
from bench.workloads import Workload

__all__ = ["cut", "describe", "warm_up"]


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    cut(meter, moons(500))


def cut(meter: Meter, workload: Workload) -> Outcome:
    """Build the graph and cut it, with the defaults."""
    return moon_outcome(meter(lambda: kmcore.MinMaxCut(workload.k).fit_predict(workload.X)))
