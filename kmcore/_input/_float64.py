"""Reads float16, uint8 and int8 rows as float64, for models from pickles of format 1.

Those models answered such rows in float64, and must go on giving the same answers. `Clusterer`
passes their queries through `narrow_in_float64`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._input._data import as_data
from kmcore._input._frames import column_labels, frame_type, is_frame
from kmcore._input._lazy_arrays import is_dask_array, is_lazy_array
from kmcore._input._narrow import narrow_storage
from kmcore._input._rules import FLOAT64
from kmcore._input._sparse import is_sparse
from kmcore._input._tensors import from_tensor
from kmcore._input._vectors import vector_column
from kmcore._memory import require_memory


def narrow_in_float64(X: Any) -> Any:
    """Return `X` in float64 if its type is narrow. Rows that are read in chunks stay so."""
    if vector_column(X, "X") is not None:
        return X
    rows = from_tensor(X, "X")
    if column_labels(rows):
        dtype: object = frame_type(rows, "X")
    elif is_lazy_array(rows):
        dtype = np.dtype(rows.dtype)
    else:
        dtype = getattr(rows[0] if isinstance(rows, list | tuple) and rows else rows, "dtype", None)
    if not isinstance(dtype, np.dtype) or dtype.kind == "V" or narrow_storage(dtype) is None:
        return X
    if is_dask_array(X) or is_sparse(X) or is_frame(X, "pandas"):
        return X.astype(FLOAT64)
    if is_lazy_array(X) or isinstance(X, np.memmap):
        return _Float64Slices(X)
    values = np.asarray(as_data(rows, 1).values)
    require_memory(2 * values.nbytes, "A float64 copy of X")
    return values.astype(FLOAT64)


class _Float64Slices:
    dtype = FLOAT64

    def __init__(self, container: Any) -> None:
        self._container, self.shape = container, container.shape

    def __getitem__(self, rows: slice) -> Array:
        return np.asanyarray(self._container[rows], FLOAT64)
