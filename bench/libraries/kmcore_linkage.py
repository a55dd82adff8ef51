"""kmcore's AgglomerativeClustering."""

import kmcore
from bench.libraries import Outcome
from bench.libraries.kmcore import describe
from bench.meter import Meter
from bench.tree_outcome import tree_outcome
from bench.workloads import Workload

__all__ = ["describe", "tree", "warm_up"]


def warm_up(meter: Meter, workload: Workload) -> None:
    """Finish the lazy imports."""
    tree(meter, workload, "ward")


def tree(meter: Meter, workload: Workload, linkage: str) -> Outcome:
    """Build the whole tree from the rows, and cut it."""
    model = kmcore.AgglomerativeClustering(workload.k, linkage=linkage)
    return tree_outcome(workload, meter(lambda: model.fit(workload.X)).linkage_matrix_)
