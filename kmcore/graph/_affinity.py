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
from kmcore._native import engine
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
        affinities = 1 / (1 + (distances / scales[:, None]) * (distances / scales.take(places)) / 8)
        for _ in range(3):
            affinities *= affinities
    # Local scales make a thin gap as well tied as a cluster's core, and a short cut across a long
    # shape then beats the long cut around it. So a pair counts by the density at its thinner end.
    densities = _densities(distances, places)
    affinities *= np.minimum(densities[:, None], densities.take(places))
    # A heavy node is several equal rows, fully tied to each other but not to themselves.
    loops = densities * (1 - weights.min() / weights)
    values, columns, starts = engine.symmetrize_choices(places, affinities, _ONE_SIDED, loops)
    return weighted(_as_scipy(Csr(values, columns, starts, (n, n))), weights)


def given_graph(X: Any, data: Data, keeps_loops: bool = True) -> Any:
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
        graph = _as_scipy(values).copy()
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
    graph = graph + mirror
    return graph if keeps_loops and not _has_even_diagonal(graph) else _without_loops(graph)


def dense_graph(matrix: Floats, source: str) -> Any:
    """Return the graph of a kernel's symmetric values, without the diagonal."""
    least, largest = float(matrix.min()), float(matrix.max())
    if not math.isfinite(largest) or not is_rounding(-least, largest):
        raise ValueError(
            f"{source} gave the value {least if math.isfinite(largest) else largest:g}, but "
            "affinities must be finite, and zero or more. Use a kernel such as 'rbf'."
        )
    is_edge = matrix > _LEAST_AFFINITY * largest
    np.fill_diagonal(is_edge, False)
    if len(matrix) > 1 and not is_edge.any():
        raise ValueError(f"{source} ties no two rows. Lower gamma, or scale X.")
    n = len(matrix)
    columns = np.broadcast_to(np.arange(n, dtype=np.int32), (n, n))[is_edge]
    starts = np.append(0, np.count_nonzero(is_edge, axis=1).cumsum())
    return _as_scipy(Csr(matrix[is_edge], columns, starts, (n, n)))


def _has_even_diagonal(graph: Any) -> bool:
    """Tell a kernel's diagonal, which is the same for all rows but makes an outlier cheap."""
    diagonal = graph.diagonal()
    filled = diagonal[diagonal > 0]  # An empty document has a zero there.
    return bool(len(filled) > 1 and filled.min() >= (1 - _ASYMMETRY) * filled.max())


def _without_loops(graph: Any) -> Any:
    rows = np.arange(graph.shape[0], dtype=graph.indices.dtype).repeat(np.diff(graph.indptr))
    graph.data[graph.indices == rows] = 0
    graph.eliminate_zeros()
    return graph


def weighted(graph: Any, weights: Array) -> Any:
    """Multiply, in place, each affinity by the weights of both ends, and bring all below 1."""
    shares, values = weights / weights.max(), graph.data
    with np.errstate(under="ignore"):
        if shares.min() < 1:
            values *= np.repeat(shares, np.diff(graph.indptr)) * shares.take(graph.indices)
        np.ldexp(values, -math.frexp(values.max(initial=0))[1], out=values)
    if values.min(initial=1) < _LEAST_AFFINITY:
        values[values < _LEAST_AFFINITY] = 0
        graph.eliminate_zeros()
    return graph


def _densities(distances: Array, places: Array) -> Floats:
    """Return each row's spacing to the power -2, which in a plane is its density."""
    own = np.maximum(distances.mean(axis=1), np.finfo(float).tiny)
    # One row's distances are too noisy a measure: chance gaps would look like borders.
    spacings = own + own.take(places).sum(axis=1)
    median = np.median(spacings)
    spacings = np.clip(spacings, median / _SPACING_RANGE, median * _SPACING_RANGE) / median
    return np.asarray(1 / (spacings * spacings))


def _as_scipy(rows: Csr) -> Any:
    from scipy import sparse

    # SciPy widens the columns to the type of the starts, which copies them.
    starts = rows.indptr.astype(np.int32) if len(rows.data) < 2**31 else rows.indptr
    return sparse.csr_array((rows.data, rows.indices, starts), rows.shape, dtype=float)
