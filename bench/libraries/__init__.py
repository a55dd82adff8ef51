"""One adapter a library. Each is imported only in that library's timing process.

An adapter has ``describe()`` and one function a task, ``task(meter, workload, **settings)``, which
hands the timed work to ``meter``. All have the task ``same_work``: the workload's starting centers,
a fixed number of iterations, all rows, with input checks, conversions and final labels timed.
The constrained peers have ``constrained`` and ``warm_up`` instead. A task that finds no solution
returns None.
"""

from dataclasses import dataclass, field
from math import nan
from typing import Any

from numpy.typing import NDArray

ADAPTERS = {
    "kmcore": "bench.libraries.kmcore",
    "scikit-learn": "bench.libraries.scikit_learn",
    "intelex": "bench.libraries.intelex",
    "faiss": "bench.libraries.faiss",
    "SuperKMeans": "bench.libraries.superkmeans",
    "NumPy": "bench.libraries.plain_numpy",
    "bkmeans": "bench.libraries.bkmeans",
    "greedy": "bench.libraries.greedy",
    "active-semi": "bench.libraries.active_semi",
    "kmcore-family": "bench.libraries.kmcore_family",
    "scikit-learn-family": "bench.libraries.scikit_learn_family",
    "k-means-constrained": "bench.libraries.k_means_constrained",
    "kmcore-mixture": "bench.libraries.kmcore_mixture",
    "scikit-learn-mixture": "bench.libraries.scikit_learn_mixture",
    "kmcore-medoids": "bench.libraries.kmcore_medoids",
    "kmedoids": "bench.libraries.kmedoids",
    "kmcore-linkage": "bench.libraries.kmcore_linkage",
    "fastcluster": "bench.libraries.fastcluster",
    "kmcore-modes": "bench.libraries.kmcore_modes",
    "kmodes": "bench.libraries.kmodes",
    "kmcore-density": "bench.libraries.kmcore_density",
    "scikit-learn-density": "bench.libraries.scikit_learn_density",
    "dbscan": "bench.libraries.dbscan",
    "kmcore-blocks": "bench.libraries.kmcore_blocks",
    "dask-ml": "bench.libraries.dask_ml",
    "kmcore-graph": "bench.libraries.kmcore_graph",
    "scikit-learn-graph": "bench.libraries.scikit_learn_graph",
}
EXACT_PEERS = ("scikit-learn", "intelex", "faiss")
PEERS = (*EXACT_PEERS, "SuperKMeans")
CONSTRAINED_PEERS = ("active-semi", "k-means-constrained")

ITERATIONS = 25

_MOST_COLUMNS_FOR_BOXES = 8


def engines(d: int = 1) -> list[str]:
    """Return the values of ``KMCORE_ENGINE`` that apply to rows of ``d`` columns."""
    return ["plain", "bounds", "codes", "bounds+codes"] + ["boxes"] * (d <= _MOST_COLUMNS_FOR_BOXES)


@dataclass(frozen=True)
class Outcome:
    """What a task found. Without labels, each row counts toward its nearest center."""

    centers: NDArray[Any]
    labels: NDArray[Any] | None = None
    iterations: float = nan
    extras: dict[str, float] = field(default_factory=dict)
