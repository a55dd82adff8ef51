"""The affinities of `SpectralClustering` that follow scikit-learn's definitions.

They are its pairwise kernels, as dense matrices, and the unweighted graph of given neighbors.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kmcore._arrays import Floats
from kmcore._distances import Distances
from kmcore._input import Csr, Data
from kmcore._neighbors import NeighborIndex
from kmcore._numerics import exp, log_or_zero, matmul

# The parameters that each kernel reads.
KERNELS = {
    "rbf": ("gamma",),
    "laplacian": ("gamma",),
    "chi2": ("gamma",),
    "cosine": (),
    "linear": (),
    "poly": ("gamma", "degree", "coef0"),
    "polynomial": ("gamma", "degree", "coef0"),
    "sigmoid": ("gamma", "coef0"),
}
_METRICS = {"rbf": "sqeuclidean", "laplacian": "manhattan", "cosine": "cosine"}
# Beyond this the exponential overflows.
_LARGEST_EXPONENT = 709
# A band of so many values stays in the cache.
_VALUES_AT_ONCE = 2**15


def kernel_matrix(
    data: Data, kernel: str, gamma: float, degree: float, coef0: float, n_threads: int
) -> Floats:
    """Return a named kernel's values for all pairs of rows."""
    with np.errstate(over="ignore", under="ignore"):
        if kernel == "chi2":
            return exp(-gamma * _chi_squares(_dense(data)))
        if kernel in _METRICS:
            rows = np.arange(data.shape[0], dtype=np.int64)
            matrix = Distances(data, _METRICS[kernel], n_threads).matrix(rows)
            for band in np.array_split(matrix, 1 + matrix.size // _VALUES_AT_ONCE):
                band[:] = 1 - band if kernel == "cosine" else exp(-gamma * band)
            return matrix
        products = _products(data, n_threads)
        if kernel == "linear":
            return products
        products = gamma * products + coef0
        if kernel == "sigmoid":
            decays = exp(-2 * np.abs(products))
            return np.asarray(np.sign(products) * (1 - decays) / (1 + decays))
        exponents = degree * log_or_zero(np.abs(products))
        if exponents.max() > _LARGEST_EXPONENT:
            raise ValueError(f"affinity={kernel!r} overflows. Lower gamma or degree, or scale X.")
        signs = np.sign(products)
        return np.asarray(exp(exponents) * (signs if degree % 2 else signs * signs))


def called_matrix(data: Data, kernel: Callable[..., float], keywords: dict[str, Any]) -> Floats:
    """Call a symmetric kernel once for each pair of rows."""
    rows = _dense(data)
    matrix = np.empty((len(rows), len(rows)))
    for at, row in enumerate(rows):
        matrix[at, at:] = matrix[at:, at] = [kernel(row, other, **keywords) for other in rows[at:]]
    return matrix


def connectivity_matrix(distances: Data, n_neighbors: int, n_threads: int) -> Any:
    """Return 1 for rows that are among each other's nearest, and a half if only one of them is."""
    from scipy import sparse

    n = distances.shape[0]
    index = NeighborIndex(distances, "precomputed", n_threads)
    nearest = index.nearest(min(n_neighbors, n), distances)[0]
    rows, ranks = np.nonzero(nearest >= 0)
    chosen = sparse.csr_array((np.full(len(rows), 0.5), (rows, nearest[rows, ranks])), (n, n))
    return chosen + chosen.T


def _dense(data: Data) -> Floats:
    values = data.values
    rows = values.take_dense(np.arange(data.shape[0]), "X") if isinstance(values, Csr) else values
    return np.array(rows, float)


def _products(data: Data, n_threads: int) -> Floats:
    if isinstance(data.values, Csr):
        stored = data.values.to_scipy().astype(float)
        return np.asarray((stored @ stored.T).toarray())
    rows = _dense(data)
    return matmul(rows, rows.T, n_threads)


def _chi_squares(rows: Floats) -> Floats:
    if rows.min() < 0:
        raise ValueError("X has negative values, but affinity='chi2' compares counts or shares.")
    squares = np.empty((len(rows), len(rows)))
    for at, row in enumerate(rows):
        sums = rows + row
        squares[at] = ((rows - row) ** 2 / np.where(sums > 0, sums, 1)).sum(axis=1)
    return squares
