"""fastcluster, which runs on one thread."""

from importlib.metadata import version

import fastcluster

from bench.libraries import Outcome
from bench.meter import Meter
from bench.tree_outcome import tree_outcome
from bench.workloads import Workload


def describe() -> str:
    """Return the version."""
    return f"fastcluster {version('fastcluster')}"


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    tree(meter, workload, "average")


def tree(meter: Meter, workload: Workload, linkage: str) -> Outcome:
    """Build the whole tree from the rows, without a matrix where fastcluster can."""
    build = fastcluster.linkage_vector if linkage in ("ward", "single") else fastcluster.linkage
    return tree_outcome(workload, meter(lambda: build(workload.X, linkage)))
