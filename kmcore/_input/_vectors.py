"""Vector columns: one column whose every cell holds a whole row, as embeddings are often stored.

That is an Arrow array of lists, a pandas or polars series of lists or arrays, or a table with just
one such column. `as_data` reads the matrix of its vectors, which is a view of the column's memory
if that is in one piece.
"""

from __future__ import annotations

import reprlib
import sys
from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._input._categories import is_missing
from kmcore._input._frames import arrow_features, is_arrow_array, is_arrow_table, is_frame
from kmcore._input._rules import FILL_ADVICE, check_shape
from kmcore._input._tensors import in_numpy_type, is_tensor
from kmcore._memory import require_memory

# The classes of list types in polars, and in Arrow.
_LIST_TYPES = {
    "Array",
    "List",
    "FixedSizeListType",
    "LargeListType",
    "LargeListViewType",
    "ListType",
    "ListViewType",
}


def vector_column(X: Any, name: str) -> Any:
    """Return the vector column that `X` is or holds, or None. A table may hold nothing else."""
    if is_arrow_table(X):
        X = arrow_features(X)
        labels, types, column = X.schema.names, X.schema.types, X.column
    elif is_frame(X, "polars"):
        labels, types, column = X.columns, X.dtypes, X.to_series
    elif is_frame(X, "pandas"):
        labels, types, column = X.columns, X.dtypes, lambda at: X.iloc[:, at]
    else:
        return X if _holds_vectors(X) else None
    for at, column_type in enumerate(types):
        # Taking a column out of a frame is slow, so its type is asked first.
        if _may_hold_vectors(column_type) and _holds_vectors(column(at)):
            if others := [label for place, label in enumerate(labels) if place != at]:
                raise TypeError(
                    f"Column {labels[at]!r} of {name} holds vectors, but {name} also has the "
                    f"columns {reprlib.repr(others)}. Pass {name}[{labels[at]!r}] alone, or join "
                    "all that should count into one matrix."
                )
            return column(at)
    return None


def from_vectors(column: Any, name: str) -> Any:
    """Return the matrix of a vector column, with NaN for a null inside a vector."""
    if len(column) == 0:
        check_shape((0,), name)
    if is_arrow_array(column):
        return _from_arrow(column, name)
    if _is_series(column, "polars"):
        return _from_polars(column, name)
    if hasattr(column.dtype, "pyarrow_dtype"):
        return _from_arrow(column.array.__arrow_array__(), name)
    return _from_cells(column.tolist(), name)


def _is_series(X: object, library: str) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), "Series", ()))


def _may_hold_vectors(column_type: Any) -> bool:
    """Tell whether a type of any library is one of lists, or NumPy's type of objects."""
    if isinstance(column_type, np.dtype):
        return column_type.kind == "O"
    column_type = getattr(column_type, "pyarrow_dtype", column_type)
    column_type = getattr(column_type, "storage_type", column_type)
    return type(column_type).__name__ in _LIST_TYPES


def _holds_vectors(X: Any) -> bool:
    if is_arrow_array(X):
        return _may_hold_vectors(X.type)
    is_column = isinstance(X, np.ndarray) and X.ndim == 1
    if not (is_column or _is_series(X, "pandas") or _is_series(X, "polars")):
        return False
    if not isinstance(X.dtype, np.dtype):
        return _may_hold_vectors(X.dtype)
    cells = (cell for cell in X if _is_vector(cell) or not is_missing(cell))
    return X.dtype.kind == "O" and _is_vector(next(cells, None))


def _is_vector(cell: object) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0


def _from_arrow(column: Any, name: str) -> Array:
    if column.null_count:
        raise _missing(int(np.argmax(np.asarray(column.is_null()))), name)
    # An extension type, such as a fixed-shape tensor, keeps its lists as its storage.
    chunks = [getattr(chunk, "storage", chunk) for chunk in getattr(column, "chunks", [column])]
    chunks = [chunk for chunk in chunks if len(chunk)]
    if not hasattr(chunks[0].type, "list_size"):
        # In pyarrow 16, list views have only `sizes`.
        lengths = [
            each.sizes if hasattr(each, "sizes") else each.value_lengths() for each in chunks
        ]
        _check_lengths(np.concatenate(lengths), name)
    # Unlike `values`, `flatten` keeps to a slice.
    parts: list[Array] = [
        chunk.flatten().to_numpy(zero_copy_only=False).reshape(len(chunk), -1) for chunk in chunks
    ]
    if len(parts) == 1:
        return parts[0]
    require_memory(sum(part.nbytes for part in parts), f"A copy of {name} in one piece")
    return np.concatenate(parts)


def _from_polars(column: Any, name: str) -> Any:
    if column.null_count():
        raise _missing(column.is_null().arg_max(), name)
    if type(column.dtype).__name__ == "List":
        if (width := _check_lengths(column.list.len().to_numpy(), name)) == 0:
            check_shape((len(column), 0), name)
        column = column.list.to_array(width)
    return column.to_numpy()


def _from_cells(cells: list[Any], name: str) -> Any:
    for row, cell in enumerate(cells):
        if not _is_vector(cell):
            raise _missing(row, name, f" (it holds {reprlib.repr(cell)})")
    width = _check_lengths(np.fromiter(map(len, cells), np.intp, len(cells)), name)
    require_memory(len(cells) * width * getattr(cells[0], "itemsize", 8), f"A copy of {name}")
    return [in_numpy_type(cell, name) if is_tensor(cell) else cell for cell in cells]


def _check_lengths(lengths: Array, name: str) -> int:
    """Return the length that all vectors have."""
    if row := int(np.argmax(lengths != lengths[0])):
        raise ValueError(
            f"{name} is ragged: the vector at row 0 has length {lengths[0]} and that at row {row} "
            f"has length {lengths[row]}. Give every row a vector of the same length."
        )
    return int(lengths[0])


def _missing(row: int, name: str, detail: str = "") -> ValueError:
    return ValueError(f"{name} has a missing vector at row {row}{detail}. {FILL_ADVICE}")
