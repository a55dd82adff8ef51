"""Checked rows: the one form in which numeric data reaches the algorithms.

`as_data` takes an array, a tensor, a data frame, a vector column or a sparse matrix, and refuses
values that are not finite or are out of range. Every estimator of numeric rows starts with it.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array
from kmcore._input._alignment import (
    check_series_order,
    column_order,
    in_named_order,
    is_list_of_series,
)
from kmcore._input._dense import from_array, widened
from kmcore._input._frames import (
    column_labels,
    column_names,
    from_arrow,
    from_pandas,
    from_polars,
    is_arrow_table,
    is_frame,
)
from kmcore._input._lazy_arrays import is_lazy_array, refuse_lazy_array
from kmcore._input._narrow import NarrowRows
from kmcore._input._rules import FILL_ADVICE, FLOAT32, FLOAT64, DType, place
from kmcore._input._sparse import Csr, from_sparse, is_sparse
from kmcore._input._vectors import from_vectors, vector_column
from kmcore._native import engine

# Squares of magnitudes in this range stay 28 orders inside float64's, which leaves room to
# sum them over rows and columns.
LARGEST_MAGNITUDE = 1e140
SMALLEST_MAGNITUDE = 1e-140

# The search for a bad value looks at this many cells at once, to need little memory.
_SEARCH_CELLS = 2**16


class Data(NamedTuple):
    """Finite rows that the engine can read. They may be the user's own memory: never write.

    Attributes
    ----------
    values : ndarray or Csr
        float32 or float64. An array is 2-D, aligned and native-endian, with contiguous
        columns and any row stride, even a zero or negative one. Only a `Dataset` puts anything
        else here: `NarrowRows`, which can be indexed like an array, or in a `ChunkedDataset` the
        user's container, which it reads by slices.
    dtype : numpy.dtype
        The model's float type: float32 for float32 and narrow input, else float64. Booleans and
        16-bit integers are stored as float32 although their `dtype` is float64.
    shape : tuple of int
        Rows and columns, both positive.
    names : ndarray of object, or None
        The column names, if all are strings.
    largest : float
        The largest magnitude.
    smallest : float
        The smallest magnitude above zero, or infinity if there is none.
    labels : list, or None
        A frame's column names, of whatever types.
    """

    values: Array | Csr
    dtype: DType
    shape: tuple[int, int]
    names: Array | None
    largest: float
    smallest: float
    labels: list[Any] | None = None


def as_data(
    X: Any,
    n_threads: int,
    name: str = "X",
    first_row: int = 0,
    limit: float = LARGEST_MAGNITUDE,
    keeps_narrow: bool = False,
) -> Data:
    """Check `X` and return it as `Data`, copying it at most once.

    Parameters
    ----------
    X : array-like, data frame or SciPy sparse matrix
        The rows.
    n_threads : int
        The most threads for the pass over the values.
    name : str
        What errors call `X`.
    first_row : int
        What errors call its first row, if it is a chunk of a larger array.
    limit : float
        The largest magnitude to accept.
    keeps_narrow : bool
        Whether the caller takes `NarrowRows`. Otherwise narrow rows are copied to float32.
    """
    values: Any
    names = labels = None
    if is_plain_matrix(X):
        values, stored, dtype = X, X, X.dtype
    else:
        if (column := vector_column(X, name)) is not None:
            X = from_vectors(column, name)
        values, dtype = convert_rows(X, name, first_row, n_threads)
        if isinstance(values, NarrowRows) and not keeps_narrow:
            values = widened(values, name)
        names, labels = column_names(X), column_labels(X)
        stored = values.data if isinstance(values, Csr) else values
    largest, smallest = engine.extent(stored, n_threads)
    if not largest <= limit:
        raise _bad_value(values, largest, name, names, first_row)
    return Data(values, dtype, values.shape, names, largest, smallest, labels)


def is_plain_matrix(X: Any) -> bool:
    """Tell whether `X` is an array of floats, not empty, that the engine reads as it is."""
    return (
        type(X) is np.ndarray
        and (X.dtype is FLOAT64 or X.dtype is FLOAT32)
        and X.ndim == 2
        and X.strides[1] == X.itemsize
        and X.size > 0
        and X.flags.aligned
    )


def as_finite_rows(X: Any, n_threads: int) -> tuple[Data, Array | None]:
    """Do as `as_data`, but leave out the rows that hold NaN or infinity, even if none remain.

    If there are such rows, also return each row's largest magnitude, which is NaN if any value is.
    """
    try:
        return as_data(X, n_threads), None
    except ValueError:
        column = vector_column(X, "X")
        X = X if column is None else from_vectors(column, "X")
        values, dtype = convert_rows(X, "X", 0, n_threads)  # Any other fault is raised again.
        if isinstance(values, NarrowRows):
            values = widened(values, "X")
        if isinstance(values, Csr):
            magnitudes = abs(values.to_scipy()).max(axis=1).toarray().ravel()
        else:
            magnitudes = np.maximum(values.max(axis=1), -values.min(axis=1))
        kept = np.flatnonzero(np.isfinite(magnitudes))
        if len(kept) == len(magnitudes):
            raise
    values = values.take(kept) if isinstance(values, Csr) else values[kept]
    extent = 0.0, math.inf
    if len(kept):
        extent = engine.extent(values.data if isinstance(values, Csr) else values, n_threads)
    if extent[0] > LARGEST_MAGNITUDE:
        raise _out_of_range("X", extent[0], "overflow")
    return Data(values, dtype, values.shape, column_names(X), *extent, column_labels(X)), magnitudes


def as_centers(
    centers: Any, n_threads: int, name: str, like: Data | None = None, owner: str = "X"
) -> Data:
    """Check `centers` as `as_data` does, and make the values dense and C-contiguous.

    If both have column names, the columns are put in the order of `like`, the rows of `owner`.
    """
    if type(centers) is not np.ndarray:
        if like is not None and is_list_of_series(centers):
            centers = [in_named_order(center, name, like.labels) for center in centers]
        elif is_lazy_array(centers):
            centers = np.asarray(centers[:])
    data = as_data(centers, n_threads, name)
    if isinstance(data.values, Csr):
        return data._replace(values=data.values.take_dense(np.arange(data.shape[0]), name))
    if data.labels and like and (order := column_order(data.labels, name, like.labels, owner)):
        values = np.ascontiguousarray(data.values[:, order])
        return data._replace(values=values, names=like.names, labels=like.labels)
    if data.values.flags.c_contiguous:
        return data
    return data._replace(values=np.ascontiguousarray(data.values))


def check_resolvable(data: Data, name: str = "X") -> None:
    """Refuse to fit rows so small that their squared distances would underflow."""
    if 0 < data.largest < SMALLEST_MAGNITUDE:
        raise _out_of_range(name, data.largest, "underflow")


def convert_rows(
    X: Any, name: str, first_row: int, n_threads: int
) -> tuple[Array | NarrowRows | Csr, DType]:
    """Return the values, which are yet to be checked, and the model's float type."""
    if is_sparse(X):
        return from_sparse(X, name)
    if is_frame(X, "pandas"):
        return from_pandas(X, name, n_threads)
    if is_frame(X, "polars"):
        return from_polars(X, name, n_threads)
    if is_arrow_table(X):
        return from_arrow(X, name, n_threads)
    refuse_lazy_array(X, name)
    check_series_order(X, name)
    return from_array(X, name, first_row, n_threads)


def _bad_value(
    values: Array | NarrowRows | Csr, largest: float, name: str, names: Array | None, first_row: int
) -> ValueError:
    if math.isfinite(largest):
        return _out_of_range(name, largest, "overflow")
    if isinstance(values, Csr):
        index, _ = _first_not_finite(values.data[:, None])
        row = int(np.searchsorted(values.indptr, index, side="right")) - 1
        column, value = int(values.indices[index]), values.data[index]
    else:
        row, column = _first_not_finite(values)
        value = values[row, column]
    where = place(first_row + row, column, names)
    if math.isnan(value):
        others = ' KMeans(missing="ignore") and TableClustering take blanks.' * (name == "X")
        return ValueError(
            f"{name} contains NaN (a missing value) at {where}. {FILL_ADVICE}{others}"
        )
    return ValueError(f"{name} contains infinity at {where}. Drop such rows or clip the values.")


def _first_not_finite(values: Array | NarrowRows) -> tuple[int, int]:
    height = 1 + _SEARCH_CELLS // values.shape[1]
    starts = range(0, len(values), height)
    start = next(row for row in starts if not np.isfinite(values[row : row + height]).all())
    row, column = np.argwhere(~np.isfinite(values[start : start + height]))[0]
    return start + int(row), int(column)


def _out_of_range(name: str, largest: float, outcome: str) -> ValueError:
    return ValueError(
        f"The largest magnitude in {name} is {largest:.3g}, outside the supported range "
        f"{SMALLEST_MAGNITUDE:g} to {LARGEST_MAGNITUDE:g}: squared distances would {outcome}. "
        f"Rescale {name}, for example by dividing it by that magnitude."
    )
