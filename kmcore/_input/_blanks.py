"""Rows of numbers that may have blanks, for ``KMeans(missing="ignore")``."""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._input._cells import split_columns
from kmcore._input._data import convert_rows
from kmcore._input._dense import widened
from kmcore._input._lazy_arrays import is_lazy_array
from kmcore._input._rules import FLOAT64, DType, MissingCellError
from kmcore._input._sparse import Csr, is_sparse
from kmcore._input._vectors import from_vectors, vector_column


def dense_with_blanks(X: Any, n_threads: int) -> tuple[Array, DType] | None:
    """Return unchecked rows with NaN in their blanks, and the model's float type.

    Sparse rows and those in a file or in Dask give None.
    """
    if is_sparse(X) or is_lazy_array(X):
        return None
    if (column := vector_column(X, "X")) is not None:
        X = from_vectors(column, "X")
    try:
        values, dtype = convert_rows(X, "X", 0, n_threads)
    except MissingCellError:  # Only the reader of tables takes None, NA and masks.
        columns = [column.numbers() for column in split_columns(X)[0]]
        return np.column_stack(columns), FLOAT64
    assert not isinstance(values, Csr)
    return widened(values), dtype
