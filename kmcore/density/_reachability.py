"""The mutual reachability graph that `HDBSCAN` keeps, and the edges from new rows into it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._input import Csr, Data, as_data
from kmcore._input._sparse import is_sparse
from kmcore._metric_names import check_metric
from kmcore._neighbors import NeighborIndex
from kmcore._precomputed import FORBIDDEN, as_pairwise

if TYPE_CHECKING:
    from kmcore._metric_names import Metric


class Graph(NamedTuple):
    """The mutual reachability graph of the finite rows: what defines it, and its spanning tree."""

    rows: Any  # A copy, dense or SciPy's; None under "precomputed".
    metric: Metric
    metric_params: dict[str, Any]
    min_samples: int
    alpha: float
    core_distances: Floats
    pairs: Int32s
    lengths: Floats


def read_distances(X: Any, n_threads: int) -> Data:
    """Check the distances among the rows of a fit."""
    # A sparse matrix is usually a graph of nearest neighbors, which is not symmetric.
    return as_pairwise(
        finite(X),
        n_threads,
        takes_sparse=True,
        needs_symmetry=not is_sparse(X),
        ignores_diagonal=True,
    )


def finite(X: Any) -> Any:
    """Turn infinite distances in an array, which scikit-learn takes, into forbidden pairs."""
    if isinstance(X, np.ndarray) and X.dtype.kind == "f" and X.max(initial=0) == np.inf:
        return np.minimum(X, FORBIDDEN, dtype=float)
    return X


def as_levels(lengths: Floats, alpha: float) -> Floats:
    """Make the edges of forbidden pairs infinite."""
    return np.where(lengths >= FORBIDDEN / max(alpha, 1), np.inf, lengths)


def index_of(graph: Graph, n_threads: int) -> NeighborIndex:
    """Return the index that answers queries."""
    if graph.rows is not None:
        metric = check_metric(graph.metric, graph.metric_params)
        return NeighborIndex(as_data(graph.rows, n_threads), metric, n_threads)
    # Precomputed queries bring their own distances, so an empty matrix stands for the fit's.
    n = len(graph.core_distances)
    empty = Csr(np.empty(0), np.empty(0, np.int32), np.zeros(n + 1, np.int64), (n, n))
    return NeighborIndex(read_distances(empty.to_scipy(), n_threads), "precomputed", n_threads)


def shortest_edges(graph: Graph, index: NeighborIndex, queries: Data) -> tuple[Int32s, Floats]:
    """Return the row at the least mutual reachability distance from each query, and that distance.

    A query's core distance counts only the rows of the fit, so each of those gets its own again.
    """
    cores, alpha = graph.core_distances, graph.alpha
    rows, reach = index.nearest_reachable(queries, cores if alpha == 1 else cores * alpha)
    # Scaling a core distance up and down again could change its last bit.
    reach = np.where(reach == cores[rows] * alpha, cores[rows], reach / alpha)
    reach = np.maximum(reach, index.kth_distances(graph.min_samples, queries))
    return rows, as_levels(reach, alpha)
