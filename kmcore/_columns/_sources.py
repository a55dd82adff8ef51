"""The columns of pandas, polars, Arrow and NumPy behind one interface.

Nothing is converted until it is asked for, and text is dictionary-encoded by the library that holds
it. So a column of a million ids costs a look at a few thousand of them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from kmcore._arrays import Array, Floats, Indices
from kmcore._columns._spellings import in_seconds
from kmcore._input._cells import Column, split_columns
from kmcore._input._frames import arrow_features, is_arrow_table, is_frame
from kmcore._input._rules import check_shape


class Source:
    """A column in a NumPy array. `title` names it in messages.

    `declared` is the kind that the column's type implies, or None if its cells must tell.
    """

    def __init__(self, cells: Any, title: str) -> None:
        self.cells, self.title = cells, title
        self.declared = self._declared()

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: Indices) -> Source:
        """Return some of the cells."""
        return type(self)(self.cells[rows], self.title)

    def distinct(self) -> tuple[Array, list[Any]]:
        """Return each cell's place among the distinct values, and those, missing ones included."""
        return Column(self.cells, self.title).distinct()

    def floats(self) -> Floats:
        """Return a column that is declared as numbers or dates, with NaN for a missing cell."""
        cells = self._array()
        return np.asarray(in_seconds(cells) if cells.dtype.kind in "Mm" else cells, np.float64)

    def plain_numbers(self, dtype: str, blanks: list[str]) -> Floats | None:
        """Return text as numbers, if the library can parse every cell but `blanks` as `dtype`."""
        return None

    def is_nested(self) -> bool:
        """Tell whether most of the filled cells are lists, records or the like."""
        if self.cells.dtype.kind != "O" or self.declared:
            return False
        filled = [cell for cell in self.cells if cell is not None and not isinstance(cell, float)]
        n_nested = sum(isinstance(cell, list | dict | set | np.ndarray) for cell in filled)
        return 2 * n_nested > max(len(filled), len(self) // 2)

    def _declared(self) -> str | None:
        kinds = {"b": "category", "M": "date", **dict.fromkeys("iufm", "number")}
        return kinds.get(self.cells.dtype.kind)

    def _array(self) -> Array:
        return np.asarray(self.cells)


class _Pandas(Source):
    def take(self, rows: Indices) -> Source:
        return _Pandas(self.cells.iloc[rows], self.title)

    def _declared(self) -> str | None:
        return "category" if self.cells.dtype.name == "category" else super()._declared()

    def _array(self) -> Array:
        cells = self.cells
        if getattr(cells.dtype, "tz", None):
            cells = cells.dt.tz_convert(None)
        if isinstance(cells.dtype, np.dtype):
            return np.asarray(cells)
        return np.asarray(cells.to_numpy(np.float64, na_value=np.nan))


class _Polars(Source):
    def distinct(self) -> tuple[Array, list[Any]]:
        polars, cells = sys.modules["polars"], self.cells
        if cells.dtype not in (polars.String, polars.Categorical, polars.Enum, polars.Boolean):
            return Column(np.fromiter(cells.to_list(), object, len(cells)), self.title).distinct()
        if cells.dtype == polars.Boolean:
            return cells.cast(polars.Int8).fill_null(2).to_numpy(), [False, True, None]
        values = cells.drop_nulls().unique(maintain_order=True).to_list()
        places = cells.cast(polars.Enum(values)).to_physical().cast(polars.Int32)
        return places.fill_null(len(values)).to_numpy(), [*values, None]

    def is_nested(self) -> bool:
        return bool(self.cells.dtype.is_nested())

    def _declared(self) -> str | None:
        dtype, name = self.cells.dtype, type(self.cells.dtype).__name__
        if dtype.is_numeric() or name == "Duration":
            return "number"
        if name in ("Date", "Datetime"):
            return "date"
        return "category" if name in ("Boolean", "Categorical", "Enum") else None

    def _array(self) -> Array:
        cells = self.cells.cast(float) if self.cells.dtype.is_numeric() else self.cells
        return np.asarray(cells.to_numpy())


class _Arrow(Source):
    def take(self, rows: Indices) -> Source:
        if len(rows) == len(self):
            return self
        # Taking from a chunked array would first join its chunks.
        starts = np.cumsum([0, *map(len, self.cells.chunks)])
        parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        chunks = zip(self.cells.chunks, parts, starts, strict=False)
        taken = [chunk.take(part - start) for chunk, part, start in chunks]
        return _Arrow(sys.modules["pyarrow"].chunked_array(taken), self.title)

    def distinct(self) -> tuple[Array, list[Any]]:
        arrow, cells = sys.modules["pyarrow"], self.cells
        if arrow.types.is_null(cells.type):
            return np.zeros(len(cells), np.intp), [None]
        encoded = cells.dictionary_encode().combine_chunks()
        values = encoded.dictionary.to_pylist()
        places = encoded.indices.cast("int64").fill_null(len(values))
        return places.to_numpy(), [*values, None]

    def plain_numbers(self, dtype: str, blanks: list[str]) -> Floats | None:
        from pyarrow import compute

        arrow, cells = sys.modules["pyarrow"], self.cells
        if str(cells.type) not in ("string", "large_string"):
            return None
        if blanks:
            cells = compute.if_else(compute.is_in(cells, arrow.array(blanks)), None, cells)
        try:
            values = np.asarray(cells.cast(dtype).to_numpy(), np.float64)
        except arrow.ArrowInvalid:
            return None
        return None if np.isinf(values).any() else values

    def is_nested(self) -> bool:
        return bool(sys.modules["pyarrow"].types.is_nested(self.cells.type))

    def _declared(self) -> str | None:
        types, dtype = sys.modules["pyarrow"].types, self.cells.type
        numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_duration)
        if any(test(dtype) for test in numeric):
            return "number"
        if types.is_timestamp(dtype) or types.is_date(dtype):
            return "date"
        return "category" if types.is_boolean(dtype) or types.is_dictionary(dtype) else None

    def _array(self) -> Array:
        is_time = sys.modules["pyarrow"].types.is_temporal(self.cells.type)
        cells = self.cells if is_time else self.cells.cast("float64", safe=False)
        return np.asarray(cells.to_numpy())


def _from_arrow(cells: Any, title: str) -> Source:
    arrow = sys.modules["pyarrow"]
    cells = arrow.chunked_array(getattr(cells, "chunks", [cells]), cells.type)
    if isinstance(cells.type, arrow.BaseExtensionType):
        cells = cells.cast(cells.type.storage_type)
    if str(cells.type) in ("string_view", "binary_view"):  # Arrow cannot take from these.
        cells = cells.cast("large_" + str(cells.type).removesuffix("_view"))
    return _Arrow(cells, title)


def _from_pandas(series: Any, title: str) -> Source:
    is_arrow = hasattr(series.dtype, "pyarrow_dtype")
    if is_arrow or getattr(series.dtype, "storage", None) == "pyarrow":
        return _from_arrow(series.array.__arrow_array__(), title)
    return _Pandas(series, title)


def sources_of(X: Any) -> list[Source]:
    """Return the columns of a frame, an Arrow table, an array or a list of rows."""
    read: Callable[[Any, str], Source]
    if is_frame(X, "pandas"):
        read, named = _from_pandas, list(X.items())
    elif is_frame(X, "polars"):
        read, named = _Polars, list(zip(X.columns, X.get_columns(), strict=True))
    elif is_arrow_table(X):
        X = arrow_features(X)
        read, named = _from_arrow, list(zip(X.schema.names, X.columns, strict=True))
    else:
        return [Source(column.cells, column.title) for column in split_columns(X)[0]]
    check_shape(X.shape, "X")
    return [read(cells, f"Column {name!r} of X") for name, cells in named]
