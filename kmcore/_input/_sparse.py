"""SciPy sparse arrays and matrices, recognized without importing SciPy.

`as_data` turns every format into `Csr`, the compressed sparse rows that the engine reads.
"""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array
from kmcore._input._dense import allocate
from kmcore._input._rules import REAL_KINDS, DType, check_shape, float_types, not_real

_MAX_COLUMNS = 2**31 - 1


class Csr(NamedTuple):
    """Compressed sparse rows, with contiguous arrays that may be read-only views of the input.

    Attributes
    ----------
    data : ndarray of float32 or float64, shape (n_stored,)
        The stored values, which may include zeros.
    indices : ndarray of int32, shape (n_stored,)
        Their columns, in range and strictly increasing within each row.
    indptr : ndarray of int64, shape (n_rows + 1,)
        Where each row starts. It rises from 0 to ``n_stored``.
    shape : tuple of int
        Rows and columns.
    """

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]

    def take_dense(self, rows: Array, name: str = "the centers") -> Array:
        """Return the given rows, which should be few, as a new dense array."""
        dense = allocate((len(rows), self.shape[1]), self.data.dtype, name)
        dense.fill(0)
        for target, row in zip(dense, rows, strict=True):
            stored = slice(self.indptr[row], self.indptr[row + 1])
            target[self.indices[stored]] = self.data[stored]
        return dense

    def take(self, rows: Array) -> Csr:
        """Return a copy of the given rows."""
        starts = self.indptr[rows]
        lengths = self.indptr[rows + 1] - starts
        indptr = np.concatenate(([0], np.cumsum(lengths)))
        stored = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
        return Csr(self.data[stored], self.indices[stored], indptr, (len(rows), self.shape[1]))

    def to_scipy(self, dtype: DType | None = None) -> Any:
        """Return a SciPy array, which may share this memory."""
        from scipy.sparse import csr_array

        return csr_array(self[:3], shape=self.shape, dtype=dtype)


def without_empty_columns(*parts: Csr) -> list[Csr]:
    """Drop the columns that no part fills, in time and memory that follow the stored values."""
    used = np.unique(np.concatenate([part.indices for part in parts]))
    return [
        part._replace(
            indices=np.searchsorted(used, part.indices).astype(np.int32),
            shape=(part.shape[0], max(len(used), 1)),
        )
        for part in parts
    ]


def is_sparse(X: object) -> bool:
    """Tell whether `X` is a SciPy sparse array or matrix."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def from_sparse(X: Any, name: str) -> tuple[Csr, DType]:
    """Return `X` as a `Csr`, sharing the arrays that already fit, and the model's float type."""
    check_shape(X.shape, name)
    shape = int(X.shape[0]), int(X.shape[1])
    if shape[1] > _MAX_COLUMNS:
        raise ValueError(
            f"{name} has {shape[1]:,} columns, and sparse input may have at most "
            f"{_MAX_COLUMNS:,}. Drop the empty columns or hash them into fewer."
        )
    if X.dtype.kind not in REAL_KINDS:
        raise not_real(X.dtype.kind, name, f"dtype {X.dtype}")

    # SciPy's conversions trust the index arrays as much as the engine does.
    _check_structure(X, name)
    rows = X
    if X.format != "csr":
        rows = X.tocsr(copy=True)
        _check_structure(rows, name)
    if not _is_canonical(rows):
        # A new object drops SciPy's cached flags, which go stale when indices are edited.
        arrays = rows.data, rows.indices, rows.indptr
        rows = sys.modules["scipy.sparse"].csr_array(arrays, shape=shape, copy=rows is X)
        rows.sum_duplicates()

    storage, dtype = float_types(X.dtype)
    n_stored = rows.indptr[-1]
    data = _packed(rows.data[:n_stored], storage)
    indices = _packed(rows.indices[:n_stored], np.int32)
    return Csr(data, indices, _packed(rows.indptr, np.int64), shape), dtype


def _packed(array: Array, dtype: Any) -> Array:
    with np.errstate(all="ignore"):
        return np.require(array, dtype, ["C", "A"])


def _is_canonical(rows: Any) -> bool:
    n_stored = rows.indptr[-1]
    indices = rows.indices[:n_stored]
    in_order = np.empty(n_stored + 1, dtype=bool)
    np.greater(indices[1:], indices[:-1], out=in_order[1:n_stored])
    in_order[rows.indptr] = True
    return bool(in_order.all())


def _check_structure(X: Any, name: str) -> None:
    n_rows, n_columns = X.shape
    if X.format == "csr":
        sound = _is_compressed(X, n_rows, n_columns, 1)
    elif X.format == "csc":
        sound = _is_compressed(X, n_columns, n_rows, 1)
    elif X.format == "bsr":
        sound = _is_compressed(X, n_rows // X.blocksize[0], n_columns // X.blocksize[1], 3)
    elif X.format == "coo":
        same_length = X.row.shape == X.col.shape == X.data.shape
        sound = same_length and _are_below(X.row, n_rows) and _are_below(X.col, n_columns)
    else:
        return
    if not sound:
        raise ValueError(
            f"{name} is a corrupt sparse matrix: its index arrays do not agree with its data "
            f"or its shape {X.shape}. Build it again from its values and coordinates."
        )


def _is_compressed(X: Any, n_major: int, n_minor: int, data_ndim: int) -> bool:
    indptr = X.indptr
    return bool(
        indptr.shape == (n_major + 1,)
        and indptr.dtype.kind in "iu"
        and (X.indices.ndim, X.data.ndim) == (1, data_ndim)
        and indptr[0] == 0
        and indptr[-1] <= len(X.indices) == len(X.data)
        and (indptr[:-1] <= indptr[1:]).all()
        and _are_below(X.indices[: indptr[-1]], n_minor)
    )


def _are_below(indices: Array, end: int) -> bool:
    if indices.size == 0:
        return True
    return bool(indices.dtype.kind in "iu" and indices.min() >= 0 and indices.max() < end)
