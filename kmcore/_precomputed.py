"""Matrices of distances as users compute them, for every method that takes "precomputed".

Such a matrix is seldom clean. Rounding leaves tiny negative values and slight asymmetry, an empty
document is at cosine distance 1 from itself, and the largest float stands in for a forbidden pair.
All of these pass, without a copy: the readers clip values as they go. What is refused is what would
be misread, such as similarities, or rows and columns in different orders.
"""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Mask
from kmcore._input import Csr, Data, as_data, column_labels, row_index
from kmcore._input._alignment import titles
from kmcore._input._data import LARGEST_MAGNITUDE
from kmcore._input._frames import is_arrow_array
from kmcore._input._sparse import is_sparse
from kmcore._memory import require_memory

# The most that rounding in float32 leaves, as shares of the largest distance: below zero, between
# an entry and its mirror image, and on the diagonal, where a root has magnified it.
_NEGATIVE_NOISE, _ASYMMETRY, _DIAGONAL_NOISE = 1e-5, 1e-3, 1e-2
# A cosine errs by fewer than so many steps between the floats just below 1.
_COSINE_STEPS = 256

# Values from the first on forbid a pair, and so does the second, in either float type.
FORBIDDEN, _FORBIDDEN_IN_FLOAT32 = 1e300, float(np.finfo(np.float32).max)

# The side of a square tile that stays in the cache with its mirror image.
_TILE_SIDE = 256


def is_forbidden(values: Array) -> Mask:
    """Mark the values that stand for a forbidden pair, and not for a distance."""
    wide = values.astype(np.float64, copy=False)
    return np.asarray((wide >= FORBIDDEN) | (wide == _FORBIDDEN_IN_FLOAT32))


def is_rounding(error: float, largest: float, share: float = _NEGATIVE_NOISE) -> bool:
    """Tell whether rounding explains an error of this size among values up to `largest`.

    Among near copies, all cosine distances are tiny, and the errors are relative to the 1 that the
    cosines were taken from. Such errors are whole steps of float32 or of float64.
    """
    return error <= share * largest or any(
        error <= _COSINE_STEPS * step and error % step == 0 for step in (2.0**-24, 2.0**-53)
    )


def row_and_column(csr: Any, entry: int) -> tuple[int, int]:
    """Return where a stored entry of a CSR matrix lies."""
    return int(np.searchsorted(csr.indptr, entry, side="right")) - 1, int(csr.indices[entry])


def as_distances(X: Any, n_threads: int, takes_sparse: bool = False) -> Data:
    """Check distances of any shape. The result's `largest` leaves out the forbidden pairs."""
    data = as_data(X, n_threads, limit=sys.float_info.max)
    values = data.values
    if isinstance(values, Csr) and not takes_sparse:
        raise TypeError(
            "metric='precomputed' does not take sparse input here, whose missing entries would be "
            "distances of zero. Pass a dense matrix with every distance."
        )
    stored = values.data if isinstance(values, Csr) else values
    if data.largest >= _FORBIDDEN_IN_FLOAT32:
        data = data._replace(largest=_largest_allowed(stored))
    least = float(stored.min(initial=0))
    if not is_rounding(-least, data.largest):
        if isinstance(values, Csr):
            row, column = row_and_column(values, int(stored.argmin()))
        else:
            row = int(values.min(axis=1).argmin())
            column = int(values[row].argmin())
        # scikit-learn's estimator checks look for the opening words.
        raise ValueError(
            f"Negative values in data: X has {least:g} at row {row}, column {column}. "
            "metric='precomputed' needs distances of zero or more."
        )
    return data


def as_pairwise(
    X: Any,
    n_threads: int,
    *,
    takes_sparse: bool = False,
    needs_symmetry: bool = False,
    ignores_diagonal: bool = False,
) -> Data:
    """Check the distances among rows, given as a square matrix or in SciPy's condensed form.

    With `ignores_diagonal`, the diagonal is refused only if it shows a matrix of similarities.
    """
    data = as_distances(_expanded(X, n_threads), n_threads, takes_sparse)
    if data.shape[0] != data.shape[1]:
        # Code written for scikit-learn looks for the first sentence.
        raise ValueError(
            f"Distance matrix should be square, got matrix of shape {data.shape}. With "
            "metric='precomputed', pass the distances among the rows, or else name their metric."
        )
    if ignores_diagonal and isinstance(data.values, Csr):
        return data
    diagonal, odd, n_varied = _rows_far_from_themselves(data)
    check_same_order(X, not len(odd))
    if ignores_diagonal:
        odd = odd[~is_forbidden(diagonal[odd])]
    if len(odd) and (not ignores_diagonal or (2 * len(odd) > n_varied and not _asymmetry(data))):
        raise ValueError(
            f"The diagonal of X contains non-zero values: row {odd[0]} is at distance "
            f"{diagonal[odd[0]]:g} from itself, and nearer to another row. metric='precomputed' "
            "needs distances, not similarities, with the columns in the order of the rows."
        )
    if needs_symmetry and (place := _asymmetry(data)):
        (i, j), matrix = place, np.asarray(data.values)
        raise ValueError(
            f"X[{i}, {j}] is {matrix[i, j]:g}, but X[{j}, {i}] is {matrix[j, i]:g}. A tree needs "
            "symmetric distances: pass X / 2 + X.T / 2, or numpy.maximum(X, X.T)."
        )
    return data


def check_same_order(X: Any, is_plausible: bool) -> None:
    """Refuse a square frame whose index and columns hold the same names in different orders.

    The names 0, 1, 2, ... may be there by default. They count only if the values, as they stand,
    are not plausible.
    """
    if (index := row_index(X)) is None:
        return
    rows, columns = titles(index) or [], titles(column_labels(X)) or []
    if rows == columns or sorted(rows) != sorted(columns):
        return
    if not (is_plausible and titles(range(len(rows))) in (rows, columns)):
        place = next(at for at, name in enumerate(rows) if name != columns[at])
        raise ValueError(
            f"The index and the columns of X are in different orders: row {place} is "
            f"{rows[place]!r}, but column {place} is {columns[place]!r}. Put the columns in the "
            "order of the rows, as X.loc[:, X.index] does."
        )


def _expanded(X: Any, n_threads: int) -> Any:
    """Return the square matrix of a condensed one, and anything else as it is."""
    is_flat_list = isinstance(X, list | tuple) and len(X) > 0 and np.isscalar(X[0])
    is_flat = is_flat_list or is_arrow_array(X) or len(getattr(X, "shape", ())) == 1
    if is_sparse(X) or not is_flat or not len(X):
        return X
    n_rows = math.isqrt(2 * len(X)) + 1
    if n_rows * (n_rows - 1) != 2 * len(X):
        raise ValueError(
            f"X is 1-D with {len(X)} values, but condensed distances among n rows number "
            "n (n - 1) / 2. Reshape your data to a square matrix, or pass all of SciPy's pdist."
        )
    from scipy.spatial.distance import squareform

    flat = np.asarray(as_data(np.asanyarray(X)[None], n_threads, limit=sys.float_info.max).values)
    require_memory(flat.itemsize * n_rows**2, f"A square matrix of {n_rows:,} rows")
    return squareform(flat[0])


def _largest_allowed(stored: Array) -> float:
    height = _TILE_SIDE**2 if stored.ndim == 1 else 1 + _TILE_SIDE**2 // stored.shape[1]
    batches = (stored[top : top + height] for top in range(0, len(stored), height))
    largest = max(float(batch.max(initial=0, where=~is_forbidden(batch))) for batch in batches)
    if largest > LARGEST_MAGNITUDE:
        raise ValueError(
            f"X holds the distance {largest:.3g}, above the supported {LARGEST_MAGNITUDE:g}. "
            "Rescale X, or use numpy.finfo(float).max to forbid a pair."
        )
    return largest


def _rows_far_from_themselves(data: Data) -> tuple[Floats, Indices, int]:
    """Return the diagonal, the rows that are nearer to another row, and how many rows could be.

    The row of an empty document is constant, and so is not among them.
    """
    matrix: Any = data.values
    if is_csr := isinstance(matrix, Csr):
        matrix = matrix.to_scipy()
    diagonal = matrix.diagonal().astype(np.float64)
    if is_rounding(float(diagonal.max()), data.largest, _DIAGONAL_NOISE):
        return diagonal, np.empty(0, np.intp), len(diagonal)
    least, most = (
        (ends.toarray().ravel() if is_csr else ends).astype(np.float64)
        for ends in (matrix.min(axis=1), matrix.max(axis=1))
    )
    is_odd = diagonal > _DIAGONAL_NOISE * data.largest
    is_odd &= diagonal - least > _NEGATIVE_NOISE * data.largest
    return diagonal, np.flatnonzero(is_odd), int(np.count_nonzero(most > least))


def _asymmetry(data: Data) -> tuple[int, int] | None:
    """Return the place of an entry that differs from its mirror image by more than rounding."""
    matrix = np.asarray(data.values)
    for top in range(0, len(matrix), _TILE_SIDE):
        for left in range(top, len(matrix), _TILE_SIDE):
            rows, columns = slice(top, top + _TILE_SIDE), slice(left, left + _TILE_SIDE)
            gaps = np.abs(matrix[rows, columns] - matrix[columns, rows].T)
            if not is_rounding(float(gaps.max()), data.largest, _ASYMMETRY):
                i, j = np.unravel_index(gaps.argmax(), gaps.shape)
                return top + int(i), left + int(j)
    return None
