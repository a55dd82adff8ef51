"""Data frames of pandas and polars and tables of Arrow, recognized without importing any.

`as_data` reads their rows through this module, and the checks of names read their column labels.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._input._dense import allocate, copy_rows
from kmcore._input._rules import (
    FLOAT32,
    REAL_KINDS,
    DType,
    check_shape,
    float_types,
    from_objects,
    not_real,
)

# A frame converts to column-major order, so converting it whole would copy it twice. Slices
# keep the extra to a small share; each costs a call per column, so there are only a few.
_MAX_SLICES = 32
_MIN_SLICE_CELLS = 2**16
# Threads copy a slice together, so each adds so many cells to it.
_CELLS_A_THREAD = 2**19

# The NumPy types that stand for polars's. Any other number counts as float64.
_POLARS_TYPES = {
    "Boolean": "bool",
    "Int8": "int8",
    "UInt8": "uint8",
    "Int16": "int16",
    "UInt16": "uint16",
    "Float16": "float16",
    "Float32": "float32",
    "Null": "float64",
    "String": "str",
    "Categorical": "str",
    "Enum": "str",
    "Binary": "bytes",
}

# What Arrow calls the columns in which it keeps the unnamed index of a pandas frame.
_ARROW_INDEX = re.compile(r"__index_level_\d+__")


def is_frame(X: object, library: str) -> bool:
    """Tell whether `X` is a data frame of `library`, "pandas" or "polars"."""
    return isinstance(X, getattr(sys.modules.get(library), "DataFrame", ()))


def is_arrow_table(X: object) -> bool:
    """Tell whether `X` is a Table or a RecordBatch of pyarrow."""
    arrow = sys.modules.get("pyarrow")
    return isinstance(X, (getattr(arrow, "Table", ()), getattr(arrow, "RecordBatch", ())))


def arrow_features(table: Any) -> Any:
    """Return an Arrow table without the row index that it may have taken over from pandas."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    is_index = [name in index or _ARROW_INDEX.fullmatch(name) for name in table.schema.names]
    return table.select([at for at, skip in enumerate(is_index) if not skip])


def as_list(values: Any) -> list[Any]:
    """Return the items of any iterable. Those of an Arrow array become plain Python values."""
    return list(values.to_pylist() if is_arrow_array(values) else values)


def is_arrow_array(values: object) -> bool:
    """Tell whether `values` is an Array or a ChunkedArray of pyarrow."""
    arrow = sys.modules.get("pyarrow")
    return isinstance(values, (getattr(arrow, "Array", ()), getattr(arrow, "ChunkedArray", ())))


def column_labels(X: Any) -> list[Any] | None:
    """Return a frame's column labels, of whatever types, and None for anything else."""
    if type(X) is np.ndarray:
        return None
    if is_arrow_table(X):
        return list(arrow_features(X).schema.names)
    if is_frame(X, "pandas"):
        return list(X.columns.tolist())  # Several times as fast as iterating over the index.
    return list(X.columns) if is_frame(X, "polars") else None


def column_names(X: Any) -> Array | None:
    """Return a frame's column labels as an object array if all are strings, else None."""
    labels = column_labels(X)
    if labels is not None and all(isinstance(label, str) for label in labels):
        return np.array(labels, dtype=object)
    return None


def frame_type(X: Any, name: str) -> DType:
    """Return the type of the plain array that a frame or an Arrow table stands for."""
    if is_arrow_table(X):
        table = arrow_features(X)
        return _common_type(table, table.schema.types, name, arrow_type, REAL_KINDS)
    if is_frame(X, "pandas"):
        return _common_type(X, X.dtypes, name, _pandas_type, REAL_KINDS + "O")
    return _common_type(X, X.dtypes, name, _polars_type, REAL_KINDS)


def from_pandas(frame: Any, name: str, n_threads: int) -> tuple[Array, DType]:
    """Return a pandas frame's rows, with NaN for NA, and the model's float type."""
    check_shape(frame.shape, name)
    source = frame_type(frame, name)
    storage, dtype = float_types(source)

    def read(start: int, stop: int) -> Any:
        part = frame.iloc[start:stop]
        if source.kind == "O":
            return from_objects(part.to_numpy(dtype=object), name, list(frame.columns), start)
        return part.to_numpy(dtype=storage, na_value=np.nan)

    return _gather(read, frame.shape, storage, name, n_threads), dtype


def from_polars(frame: Any, name: str, n_threads: int) -> tuple[Array, DType]:
    """Return a polars frame's rows, with NaN for null, and the model's float type."""
    check_shape(frame.shape, name)
    storage, dtype = float_types(frame_type(frame, name))
    polars = sys.modules["polars"]
    target = polars.Float32 if storage == FLOAT32 else polars.Float64

    def read(start: int, stop: int) -> Any:
        return frame[start:stop].cast(target).to_numpy()

    return _gather(read, frame.shape, storage, name, n_threads), dtype


def from_arrow(table: Any, name: str, n_threads: int) -> tuple[Array, DType]:
    """Return an Arrow table's rows, with NaN for null, and the model's float type."""
    table = arrow_features(table)
    check_shape(table.shape, name)
    storage, dtype = float_types(frame_type(table, name))

    def read(start: int, stop: int) -> Any:
        columns = table.slice(start, stop - start).columns
        return np.array([np.asarray(each.cast(storage.name, safe=False)) for each in columns]).T

    return _gather(read, table.shape, storage, name, n_threads), dtype


def arrow_type(column_type: Any) -> DType:
    """Return the NumPy type that stands for an Arrow type."""
    types = sys.modules["pyarrow"].types
    if types.is_dictionary(column_type):
        return arrow_type(column_type.value_type)
    if types.is_integer(column_type) or types.is_floating(column_type):
        kind = (
            "f" if types.is_floating(column_type) else "iu"[types.is_unsigned_integer(column_type)]
        )
        return np.dtype(f"{kind}{column_type.bit_width // 8}")
    if types.is_decimal(column_type) or types.is_null(column_type):
        return np.dtype("float64")
    if types.is_temporal(column_type):
        return np.dtype("datetime64")
    family = str(column_type).removeprefix("large_").removesuffix("_view")
    return np.dtype({"bool": "bool", "string": "str", "binary": "bytes"}.get(family, "O"))


def _common_type(
    frame: Any,
    column_types: Iterable[Any],
    name: str,
    numpy_type: Callable[[Any], DType],
    allowed: str,
) -> DType:
    """Return the type of the equivalent plain array, or name a column that cannot be in one."""
    types = set()
    for column, column_type in enumerate(column_types):
        equivalent = numpy_type(column_type)
        if equivalent.kind not in allowed:
            subject = f"Column {(column_labels(frame) or [])[column]!r} of {name}"
            raise not_real(equivalent.kind, subject, f"dtype {column_type}")
        types.add(equivalent)
    return np.result_type(*types)


def _pandas_type(column_type: Any) -> DType:
    if isinstance(column_type, np.dtype):
        return column_type
    if column_type.kind in "Mm":
        return np.dtype("datetime64")
    # Nullable and Arrow types have a `numpy_dtype`. The rest name the class of their cells.
    equivalent: DType = np.dtype(getattr(column_type, "numpy_dtype", column_type.type))
    return equivalent


def _polars_type(column_type: Any) -> DType:
    other = "float64" if column_type.is_numeric() else "M" if column_type.is_temporal() else "O"
    return np.dtype(_POLARS_TYPES.get(type(column_type).__name__, other))


def _gather(
    read: Callable[[int, int], Array],
    shape: tuple[int, int],
    storage: DType,
    name: str,
    n_threads: int,
) -> Array:
    values = allocate(shape, storage, name)
    cells = _MIN_SLICE_CELLS + _CELLS_A_THREAD * (n_threads - 1)
    height = 1 + max(shape[0] // _MAX_SLICES, cells // shape[1])
    for start in range(0, shape[0], height):
        copy_rows(read(start, start + height), values[start : start + height], n_threads)
    return values
