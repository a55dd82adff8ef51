"""The columns of a table of any values, one at a time: as distinct values, or as numbers.

This hides the differences among pandas, polars, Arrow and NumPy from the encoder in `_table`.
"""

from __future__ import annotations

import datetime
import itertools
import math
import reprlib
import sys
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Array, Indices
from kmcore._input._alignment import check_series_order, is_list_of_series
from kmcore._input._categories import NUMPY_TIMES, float_bits, is_missing, is_number
from kmcore._input._data import LARGEST_MAGNITUDE
from kmcore._input._frames import arrow_features, arrow_type, is_arrow_table, is_frame
from kmcore._input._lazy_arrays import refuse_lazy_array
from kmcore._input._rules import REAL_KINDS, check_shape
from kmcore._input._sparse import is_sparse
from kmcore._input._tensors import in_numpy_type

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TIMES = (datetime.date, datetime.time, datetime.timedelta, *NUMPY_TIMES)


class Column:
    """One column, as a NumPy array or a pandas series. `title` names it in messages.

    `distinct` returns Python's floats, and records in `float_bits` how wide the cells were.
    """

    float_bits = 64

    def __init__(self, cells: Any, title: str, is_declared_categorical: bool = False) -> None:
        self.cells, self.title = cells, title
        self._is_declared = is_declared_categorical

    def holds_categories(self) -> bool:
        """Tell what the column's type implies, or its cells if they are objects."""
        kind = self.cells.dtype.kind
        if self._is_declared or kind in "bUST":
            return True
        if kind in "iuf":
            return False
        values = [value for value in self.distinct()[1] if not is_missing(value)]
        times = (*_TIMES, getattr(sys.modules.get("pandas"), "Period", ()))
        if kind in "Mm" or any(isinstance(value, times) for value in values):
            raise TypeError(
                f"{self.title} holds dates or times. Convert them to numbers, or list the "
                "categorical columns, this one too, in categorical=."
            )
        return not all(is_number(value) and not isinstance(value, bool) for value in values)

    def distinct(self) -> tuple[NDArray[np.intp], list[Any]]:
        """Return each cell's place among the distinct values, and those, missing ones included."""
        try:
            places, values = _factorize(self.cells)
        except (TypeError, NotImplementedError) as error:  # Arrow raises the second for lists.
            row, cell = next(
                (i, cell) for i, cell in enumerate(self.cells) if not _is_hashable(cell)
            )
            raise TypeError(
                f"{self.title} has {reprlib.repr(cell)} at row {row}, which is unhashable, so it "
                "cannot be a category. Give each cell one value, such as a string or a number."
            ) from error
        self.float_bits = float_bits(values)
        values = [
            value.item()
            if isinstance(value, np.number | np.bool_ | np.character)
            and not isinstance(value, np.timedelta64)
            else value
            for value in values
        ]
        for place, value in enumerate(values):
            if isinstance(value, complex):
                raise ValueError(f"Complex data not supported: {self.title} holds {value}.")
            if is_number(value) and value in (math.inf, -math.inf):
                raise _out_of_range(self.title, int((places == place).argmax()), value)
        return places, values

    def numbers(self) -> NDArray[np.float64]:
        """Return the cells as numbers, with NaN for missing ones."""
        cells = self.cells
        if isinstance(cells, np.ndarray) and cells.dtype.kind in REAL_KINDS:
            values = cells.astype(np.float64)
        else:
            places, distinct = self.distinct()
            values = np.array([self._number(value) for value in distinct], np.float64)[places]
        check_magnitudes(values, self.title)
        return values

    def _number(self, cell: Any) -> float:
        if is_missing(cell):
            return math.nan
        try:
            # An array of text has no other way to hold its numeric columns.
            is_text = isinstance(self.cells, np.ndarray) and self.cells.dtype.kind in "UST"
            if is_number(cell) or is_text:
                return float(cell)
        except OverflowError:
            return sys.float_info.max
        except ValueError:
            pass
        raise ValueError(
            f"{self.title} counts as numeric, but holds {reprlib.repr(cell)}. List it in "
            "categorical=, or give it numbers, with None or NaN for missing ones."
        )


def check_magnitudes(values: NDArray[np.float64], title: str, rows: Indices | None = None) -> None:
    """Refuse a column with an infinite number, or one whose square could overflow a sum.

    `rows` has the position of each value, if they are a sample of the column.
    """
    if max(np.fmax.reduce(values), -np.fmin.reduce(values)) > LARGEST_MAGNITUDE:
        at = int((np.abs(values) > LARGEST_MAGNITUDE).argmax())
        raise _out_of_range(title, at if rows is None else int(rows[at]), values[at])


def _out_of_range(title: str, row: int, value: float) -> ValueError:
    fault = "infinity" if math.isinf(value) else f"a value beyond {LARGEST_MAGNITUDE:g}"
    return ValueError(f"{title} has {fault} at row {row}. Replace it, with NaN if it is missing.")


def split_columns(X: Any) -> tuple[list[Column], int]:
    """Return the columns of a frame, an array or a list of rows, and the number of rows."""
    if is_frame(X, "pandas") or is_frame(X, "polars"):
        check_shape(X.shape, "X")
        read = _from_pandas if is_frame(X, "pandas") else _from_polars
        return [read(X, j, f"Column {name!r} of X") for j, name in enumerate(X.columns)], len(X)
    if is_arrow_table(X):
        X = arrow_features(X)
        check_shape(X.shape, "X")
        named = zip(X.columns, X.schema.names, strict=True)
        return [_from_arrow(cells, f"Column {name!r} of X") for cells, name in named], len(X)
    if is_sparse(X):
        raise TypeError(
            "A table of categories cannot be sparse input. Convert it with X.toarray()."
        )
    refuse_lazy_array(X, "X")
    X = in_numpy_type(X, "X")
    if not (hasattr(X, "__array__") or isinstance(X, list | tuple)):
        raise TypeError(
            f"X must be a data frame, an array or a list of rows; got {type(X).__name__}."
        )
    cells = _as_matrix(X)
    if cells.dtype.names or (cells.ndim == 1 and isinstance(next(iter(cells), None), Mapping)):
        raise TypeError("X holds records with named fields. Convert it with pandas.DataFrame(X).")
    check_shape(cells.shape, "X")
    return [Column(cells[:, j], f"Column {j} of X") for j in range(cells.shape[1])], len(cells)


def _as_matrix(X: Any) -> Array:
    if np.ma.is_masked(X):
        # A cast to objects would turn nanoseconds into integers.
        return np.where(X.mask, np.array(None), np.fromiter(X.data.flat, object).reshape(X.shape))
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    if is_list_of_series(X):
        check_series_order(X, "X")
    elif not X or not all(isinstance(row, list | tuple | np.ndarray) for row in X):
        return np.fromiter(X, object, len(X))
    width = len(X[0])
    for number, row in enumerate(X):
        if len(row) != width:
            raise ValueError(
                f"X is ragged: row 0 has length {width}, but row {number} has length {len(row)}. "
                "Fill the rows up with None."
            )
    # Left to itself, NumPy would look inside cells, and turn numbers beside text into text.
    cells = np.fromiter((cell for row in X for cell in row), object, len(X) * width)
    return cells.reshape(len(X), width)


def _from_pandas(frame: Any, place: int, title: str) -> Column:
    series = frame.iloc[:, place]
    is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in REAL_KINDS
    is_declared = series.dtype.name.startswith(("category", "dictionary<", "str", "large_string"))
    return Column(series.to_numpy() if is_plain else series, title, is_declared)


def _from_polars(frame: Any, place: int, title: str) -> Column:
    series = frame.to_series(place)
    kind = type(series.dtype).__name__
    fits_numpy = series.dtype.is_float() or (series.dtype.is_integer() and "128" not in kind)
    if fits_numpy and (series.dtype.is_float() or not series.null_count()):
        return Column(series.to_numpy(), title)
    is_declared = kind in ("Boolean", "String", "Categorical", "Enum", "Binary")
    return Column(np.fromiter(series.to_list(), object, len(series)), title, is_declared)


def _from_arrow(cells: Any, title: str) -> Column:
    kind, types = arrow_type(cells.type).kind, sys.modules["pyarrow"].types
    is_declared = kind in "bUS" or types.is_dictionary(cells.type)
    if kind in "iuf" and types.is_primitive(cells.type) and (kind == "f" or not cells.null_count):
        return Column(cells.to_numpy(zero_copy_only=False), title)
    return Column(np.fromiter(cells.to_pylist(), object, len(cells)), title, is_declared)


def _factorize(cells: Any) -> tuple[NDArray[np.intp], list[Any]]:
    if not isinstance(cells, np.ndarray):
        is_coded = cells.dtype.name == "category"  # Its own index is slow to build and to read.
        places, values = (cells.array if is_coded else cells).factorize()
        values = values.categories.take(values.codes) if is_coded else values
        if (plain := np.asarray(values)).dtype.kind == "f" and plain.itemsize < 8:
            values = plain  # An index would give Python's floats, which hide the type.
        return places % (len(values) + 1), [*values, None]
    cells = np.ascontiguousarray(cells)
    if cells.dtype.kind in "iu" and int(cells.min()) >= 0 and int(cells.max()) < len(cells):
        is_present = np.bincount(cells.astype(np.intp)) > 0
        return (np.cumsum(is_present) - 1)[cells], np.flatnonzero(is_present).tolist()
    if cells.dtype.kind in REAL_KINDS + "Mm":
        values, places = np.unique(cells, return_inverse=True)
        return places, list(values)
    listed = cells.tolist()
    numbered: dict[Any, int] = defaultdict(itertools.count().__next__)
    return np.fromiter(map(numbered.__getitem__, listed), np.intp, len(listed)), list(numbered)


def _is_hashable(cell: object) -> bool:
    try:
        hash(cell)
    except TypeError:
        return False
    return True
