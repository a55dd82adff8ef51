"""Affinity graphs: the k-nearest-neighbor graph of vectors, or the user's own matrix.

Neighbors are weighted with local scaling (Zelnik-Manor and Perona 2004). Throughout this package, a
graph is a symmetric SciPy CSR array of positive float64 values. `_nodes` calls this module.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._input import Csr, Data
from kmcore._memory import require_memory
from kmcore._precomputed import check_same_order, is_rounding, row_and_column

# The graph, a part of it, that part's Laplacian and coarser graphs, and SciPy's temporaries.
_BYTES_AN_ENTRY = 72
# Vectors of the eigensolver and the table of distinct rows.
_BYTES_A_NODE = 400
# Beside the largest, smaller affinities count as none, so that no product underflows.
_LEAST_AFFINITY = 1e-100
# Kernels computed in float32 are symmetric to about this share of the largest value.
_ASYMMETRY = 1e-4
_VALUES_AT_ONCE = 2**21
# What a pair counts if only one row chose the other. Such pairs bridge the gaps between thin
# shapes, but without them every outlier would be a disconnected part.
_ONE_SIDED = 0.1
# A row's spacing counts as within this factor of the median. That keeps densities within a million
# of each other, so that the eigensolver still resolves a sparse cluster beside a tight one.
_SPACING_RANGE = 32


def require_graph(n_nodes: int, n_entries: int, remedy: str) -> None:
    """Raise MemoryError if such a graph cannot be cut."""
    what = f"A graph of {n_nodes:,} rows and {n_entries:,} affinities ({remedy})"
    require_memory(_BYTES_A_NODE * n_nodes + _BYTES_AN_ENTRY * n_entries, what)


def neighbor_graph(distances: Array, places: Array, weights: Array) -> Any:
    """Return the locally scaled graph of nodes with these nearest others and positive weights."""
    from scipy import sparse

    n, count = places.shape
    if count == 0:
        return sparse.csr_array((1, 1))
    scales = np.maximum(distances[:, (count - 1) // 3], np.finfo(float).tiny)
    with np.errstate(over="ignore", under="ignore"):
        # (1 + t/8)^-8 is near exp(-t), has the same bits on every machine, and keeps outliers tied.
        affinities = 1 / (1 + (distances / scales[:, None]) * (distances / scales[places]) / 8)
        for _ in range(3):
            affinities *= affinities
    # Local scales make a thin gap as well tied as a cluster's core, and a short cut across a long
    # shape then beats the long cut around it. So a pair counts by the density at its thinner end.
    densities = _densities(distances, places)
    affinities *= np.minimum(densities[:, None], densities[places])
    chosen = _copied(Csr(affinities.ravel(), places.ravel(), np.arange(n + 1) * count, (n, n)))
    chosen.sort_indices()
    # A heavy node is several equal rows, fully tied to each other but not to themselves.
    loops = sparse.diags_array(densities * (1 - weights.min() / weights), format="csr")
    mirror = chosen.T.tocsr()
    graph = (1 - _ONE_SIDED) * chosen.minimum(mirror) + _ONE_SIDED * chosen.maximum(mirror)
    return weighted(graph + loops, weights)


def given_graph(X: Any, data: Data) -> Any:
    """Check the user's matrix of affinities, and return a copy as a graph."""
    from scipy import sparse

    values, (n, width) = data.values, data.shape
    if n != width:
        raise ValueError(
            f"X has shape {data.shape}, but affinity='precomputed' needs a square matrix of "
            "affinities. Pass that, or use affinity='nearest_neighbors' for vectors."
        )
    remedy = "keep only each row's largest, in a sparse matrix"
    if isinstance(values, Csr):
        require_graph(n, len(values.data), remedy)
        graph = _copied(values)
    else:
        height = 1 + _VALUES_AT_ONCE // n
        batches = [values[start : start + height] for start in range(0, n, height)]
        require_graph(n, sum(int(np.count_nonzero(batch)) for batch in batches), remedy)
        graph = sparse.vstack([sparse.csr_array(batch, dtype=float) for batch in batches], "csr")
    if not is_rounding(-float(graph.data.min(initial=0)), data.largest):
        row, column = row_and_column(graph, graph.data.argmin())
        # scikit-learn's estimator checks look for the opening words.
        raise ValueError(
            f"Negative values in data: X has {graph[row, column]:g} at row {row}, column "
            f"{column}. affinity='precomputed' needs affinities of zero or more."
        )
    np.maximum(graph.data, 0, out=graph.data)
    mirror = graph.T.tocsr()
    gaps = graph - mirror
    is_symmetric = gaps.data.max(initial=0) <= _ASYMMETRY * data.largest
    check_same_order(X, is_symmetric)
    if not is_symmetric:
        row, column = row_and_column(gaps, gaps.data.argmax())
        raise ValueError(
            f"X is not symmetric: it has {graph[row, column]:g} at row {row}, column {column}, "
            f"and {graph[column, row]:g} opposite. Pass (X + X.T) / 2."
        )
    return _without_even_diagonal(graph + mirror)


def _without_even_diagonal(graph: Any) -> Any:
    """Clear a kernel's diagonal, which is the same for all rows but makes an outlier cheap."""
    diagonal = graph.diagonal()
    filled = diagonal[diagonal > 0]  # An empty document has a zero there.
    if len(filled) > 1 and filled.min() >= (1 - _ASYMMETRY) * filled.max():
        graph.data[graph.indices == np.repeat(np.arange(len(diagonal)), np.diff(graph.indptr))] = 0
        graph.eliminate_zeros()
    return graph


def weighted(graph: Any, weights: Array) -> Any:
    """Multiply, in place, each affinity by the weights of both ends, and bring all below 1."""
    shares = weights / weights.max()
    with np.errstate(under="ignore"):
        graph.data *= np.repeat(shares, np.diff(graph.indptr)) * shares[graph.indices]
        graph.data = np.ldexp(graph.data, -math.frexp(graph.data.max(initial=0))[1])
    graph.data[graph.data < _LEAST_AFFINITY] = 0
    graph.eliminate_zeros()
    return graph


def _densities(distances: Array, places: Array) -> Floats:
    """Return each row's spacing to the power -2, which in a plane is its density."""
    own = np.maximum(distances.mean(axis=1), np.finfo(float).tiny)
    # One row's distances are too noisy a measure: chance gaps would look like borders.
    spacings = own + own[places].sum(axis=1)
    median = np.median(spacings)
    spacings = np.clip(spacings, median / _SPACING_RANGE, median * _SPACING_RANGE) / median
    return np.asarray(1 / (spacings * spacings))


def _copied(rows: Csr) -> Any:
    from scipy import sparse

    # SciPy widens the columns to the type of the starts, which makes every product slower.
    starts = rows.indptr.astype(np.int32) if len(rows.data) < 2**31 else rows.indptr
    return sparse.csr_array((rows.data, rows.indices, starts), rows.shape, dtype=float, copy=True)
