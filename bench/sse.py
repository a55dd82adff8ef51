"""The float64 sum of squared errors, computed without any library under test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A float64 block of this many values stays in the second-level cache.
_BLOCK_VALUES = 1 << 15
# Enough rows to keep a matrix product efficient.
_PRODUCT_ROWS = 2048


def sse(X: Any, centers: NDArray[Any], labels: NDArray[Any] | None) -> float:
    """Return the SSE of the given labels, or of each row's nearest center if there are none."""
    centers = np.asarray(centers, dtype=np.float64)
    if labels is None:
        labels = _nearest(X, centers)
    if labels.shape != (X.shape[0],):
        raise ValueError(f"Expected a label for each of {X.shape[0]} rows, got {labels.shape}.")
    if not isinstance(X, np.ndarray):
        return _sparse_sse(X, centers, labels)
    step = max(1, _BLOCK_VALUES // X.shape[1])
    total = 0.0
    for first in range(0, len(X), step):
        errors = centers.take(labels[first : first + step], axis=0)
        errors -= X[first : first + step]
        total += np.einsum("ij,ij->", errors, errors)
    return float(total)


def _sparse_sse(X: Any, centers: NDArray[Any], labels: NDArray[Any]) -> float:
    # |x - c|^2 = |c|^2 + the sum, over the non-zeros of x, of x_j (x_j - 2 c_j).
    matching = centers[np.repeat(labels, np.diff(X.indptr)), X.indices]
    norms = np.einsum("ij,ij->i", centers, centers)
    return float(norms[labels].sum() + (X.data * (X.data - 2 * matching)).sum())


def _nearest(X: NDArray[Any], centers: NDArray[Any]) -> NDArray[Any]:
    half_norms = np.einsum("ij,ij->i", centers, centers) / 2
    blocks = (X[first : first + _PRODUCT_ROWS] for first in range(0, len(X), _PRODUCT_ROWS))
    return np.concatenate([(half_norms - block @ centers.T).argmin(axis=1) for block in blocks])
