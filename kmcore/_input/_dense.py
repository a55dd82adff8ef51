"""Read arrays, and lists or other objects that NumPy can read as arrays, as rows of numbers.

`as_data` calls this for anything that is neither a frame nor sparse.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._input._narrow import NarrowRows, narrow_storage
from kmcore._input._rules import (
    FILL_ADVICE,
    FLOAT32,
    FLOAT64,
    REAL_KINDS,
    DType,
    MissingCellError,
    check_shape,
    float_types,
    from_objects,
    kind_of,
    not_real,
    place,
)
from kmcore._input._tensors import from_tensor
from kmcore._memory import require_memory
from kmcore._native import engine

# A transposing copy reads one cache line from each column. With a power-of-two column stride
# they compete for the same cache sets; tiles this narrow copy up to three times faster.
_TILE_COLUMNS = 32
_TILE_CELLS = 2**15


def from_array(
    X: Any, name: str, first_row: int, n_threads: int
) -> tuple[Array | NarrowRows, DType]:
    """Return rows with contiguous columns, copied only if needed, and the model's float type."""
    array = _as_array(from_tensor(X, name), name)
    narrow = narrow_storage(array.dtype)
    if narrow is None and kind_of(array.dtype) == "V":
        raise not_real("V", name, f"dtype {array.dtype}")
    check_shape(array.shape, name)
    check_unmasked(X, name, first_row)
    if array.dtype.kind in "UST" and isinstance(X, (list, tuple)):
        # NumPy turns a list's numbers into text too, which hides the column at fault.
        array = np.array(X, dtype=object)
    if array.dtype.kind == "O":
        return from_objects(array, name), FLOAT64
    if narrow is not None:
        bits = array.view(narrow if array.dtype.isnative else narrow.newbyteorder())
        return NarrowRows(_by_rows(bits, narrow, name, n_threads)), FLOAT32
    if kind_of(array.dtype) not in REAL_KINDS:
        raise not_real(array.dtype.kind, name, f"dtype {array.dtype}")
    storage, dtype = float_types(array.dtype)
    return _by_rows(array, storage, name, n_threads), dtype


def widened(values: Array | NarrowRows, name: str = "X") -> Array:
    """Return dense rows as an array, which is a float32 copy if they are narrow."""
    if isinstance(values, NarrowRows):
        require_memory(values.size * FLOAT32.itemsize, f"A float32 copy of {name}")
    return np.asarray(values)


def is_read_in_place(array: Array) -> bool:
    """Tell whether `from_array` returns a view of this matrix of real numbers."""
    is_stored = narrow_storage(array.dtype) is not None or array.dtype in (FLOAT32, FLOAT64)
    has_rows = array.strides[1] == array.itemsize or array.shape[1] == 1
    return is_stored and has_rows and array.dtype.isnative and array.flags.aligned


def _by_rows(array: Array, storage: DType, name: str, n_threads: int) -> Array:
    """Return the array under this type, aligned and with contiguous columns."""
    if array.dtype == storage and array.flags.aligned:
        if array.dtype.char != storage.char:  # A long double that is only a double, as on Windows.
            array = array.view(storage)
        if array.strides[1] == array.itemsize:
            return array
        if array.shape[1] == 1:
            strides = (array.strides[0], array.itemsize)
            return np.lib.stride_tricks.as_strided(array, strides=strides)
    values = allocate(array.shape, storage, name)
    copy_rows(array, values, n_threads)
    return values


def allocate(shape: tuple[int, ...], storage: DType, name: str) -> Array:
    """Return uninitialized room for a copy of the input."""
    require_memory(shape[0] * shape[1] * storage.itemsize, f"A {storage} copy of {name}")
    return np.empty(shape, storage)


def copy_rows(source: Array, target: Array, n_threads: int) -> None:
    """Copy and convert `source` into the C-ordered `target`, a cache-sized tile at a time."""
    n_rows, n_columns = source.shape
    transposing = abs(source.strides[0]) < abs(source.strides[1])
    if transposing and source.dtype == target.dtype:
        engine.copy_rows(source, None, target, n_threads)
        return
    width = min(n_columns, _TILE_COLUMNS) if transposing else n_columns
    height = max(1, _TILE_CELLS // width)
    # A long double that overflows becomes infinite, and is reported with its place later.
    with np.errstate(all="ignore"):
        for row in range(0, n_rows, height):
            for column in range(0, n_columns, width):
                tile = slice(row, row + height), slice(column, column + width)
                target[tile] = source[tile]


def copy_of(values: Array, n_threads: int) -> Array:
    """Return a C-ordered copy of a matrix, which the threads make together."""
    copy = np.empty(values.shape, values.dtype)
    engine.copy_rows(values, None, copy, n_threads)
    return copy


def _as_array(X: Any, name: str) -> Array:
    try:
        array = np.asarray(X)
    except ValueError as error:
        if not isinstance(X, (list, tuple)):
            raise
        raise _ragged(X, name) from error
    if array.ndim == 0 and kind_of(array.dtype) not in REAL_KINDS:
        raise TypeError(
            f"{name} must be an array, a list of rows, a data frame or a SciPy sparse matrix; "
            f"got {type(X).__name__}. Load or collect the data first."
        )
    return array


def _ragged(rows: Any, name: str) -> ValueError:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = next((i for i, length in enumerate(lengths) if length != lengths[0]), None)
    cause = (
        "it mixes numbers and sequences"
        if odd is None
        else f"row 0 has length {lengths[0]} and row {odd} has length {lengths[odd]}"
    )
    return ValueError(f"{name} is ragged: {cause}. Give every row one number per column.")


def check_unmasked(X: Any, name: str, first_row: int) -> None:
    """Refuse masked entries, whose hidden values `numpy.asarray` would expose."""
    ma = sys.modules.get("numpy.ma")
    if ma is None:
        return
    if isinstance(X, (list, tuple)) and ma.MaskedArray in set(map(type, X)):
        X = ma.array(X)
    if isinstance(X, ma.MaskedArray) and X.mask.any():
        row, column = divmod(int(X.mask.argmax()), X.shape[1])
        where = place(first_row + row, column)
        raise MissingCellError(f"{name} has a masked entry at {where}. {FILL_ADVICE}")
