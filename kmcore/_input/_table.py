"""The one encoder for tables of categories and numbers.

Each category becomes an integer code (ordinal encoding), and the numeric columns a float matrix.
The categorical estimators and AutoClass fit on the result, and encode queries with the same codes.
"""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._errors import ParameterError, warn_caller
from kmcore._input._alignment import in_named_order, row_index
from kmcore._input._categories import canonical, is_missing, match_rounded, sorted_values
from kmcore._input._cells import Column, split_columns
from kmcore._input._frames import as_list, column_labels, column_names
from kmcore._parameters import is_int

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from kmcore._arrays import Array

MISSING, UNSEEN = -1, -2

# A column looks like an id if it has so many cells, and this share of them differ.
_ID_CELLS, _ID_SHARE = 20, 0.9


class Table(NamedTuple):
    """Rows as codes of categories, and as numbers.

    Attributes
    ----------
    codes : ndarray of int32, shape (n_rows, n_categorical)
        Each cell's place in its column's `categories`, or MISSING, or UNSEEN. Contiguous.
    numbers : ndarray of float64, shape (n_rows, n_numeric)
        Finite, or NaN where missing. Contiguous.
    is_categorical : ndarray of bool, shape (n_columns,)
    categories : list of ndarray of object
        The user's values in each categorical column, sorted, without the missing one.
    names : ndarray of object, or None
        The column names, if all are strings.
    labels : list, or None
        A frame's column names, of whatever types.
    float_bits : list of int, or None
        The width of the narrowest float in each categorical column: 16, 32 or 64.
    """

    codes: NDArray[np.int32]
    numbers: NDArray[np.float64]
    is_categorical: NDArray[np.bool_]
    categories: list[Array]
    names: Array | None = None
    labels: list[Any] | None = None
    float_bits: list[int] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.codes), len(self.is_categorical)

    @property
    def keys(self) -> list[Any]:
        """The columns' names if they tell them apart, and else their positions."""
        if self.labels is not None and len(set(self.labels)) == len(self.labels):
            return self.labels
        return list(range(self.shape[1]))

    def decode(self, codes: NDArray[Any], numbers: NDArray[np.float64] | None = None) -> Array:
        """Return rows of the user's values, in the columns' order, with None for a missing code."""
        cells = np.empty((len(codes), self.shape[1]), object)
        for column, places, values in zip(
            np.flatnonzero(self.is_categorical), codes.T, self.categories, strict=True
        ):
            cells[places >= 0, column] = values[places[places >= 0]]
        if numbers is not None:
            cells[:, ~self.is_categorical] = numbers
        return cells


def encode_table(X: Any, categorical: Any = True) -> Table:
    """Learn the categories of a table, and encode it.

    `categorical` is True for every column, None to go by the columns' types, or the names, the
    positions or a mask of the categorical columns. The others are numeric.
    """
    columns, n_rows = split_columns(X)
    if categorical is None:
        is_categorical = np.array([column.holds_categories() for column in columns])
    else:
        is_categorical = as_mask(categorical, len(columns), column_labels(X))
    table = encode_columns(columns, n_rows, is_categorical, None, None)
    return table._replace(names=column_names(X), labels=column_labels(X))


def as_mask(categorical: Any, n_columns: int, labels: list[Any] | None) -> NDArray[np.bool_]:
    """Return the columns that ``categorical=`` means."""
    if categorical is True:
        return np.ones(n_columns, bool)
    is_single = isinstance(categorical, str) or not np.iterable(categorical)
    items = [categorical] if is_single else listed_columns(categorical, labels)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_columns:
            raise ParameterError(
                f"categorical is a mask of length {len(items)}, but X has {n_columns} columns."
            )
        return np.array(items, bool)
    mask = np.zeros(n_columns, bool)
    for item in items:
        if is_int(item) and 0 <= item < n_columns:
            mask[item] = True
        elif is_int(item):
            raise ParameterError(
                f"categorical holds {item}, but an integer means a position, from 0 to "
                f"{n_columns - 1}. For names that are integers, pass X.columns.isin(names)."
            )
        elif any(named := [_is_same(label, item) for label in labels or ()]):
            mask |= named
        else:
            raise ParameterError(
                f"categorical holds {reprlib.repr(item)}, which is neither the name of a column "
                f"of X nor a position from 0 to {n_columns - 1}."
            )
    return mask


def listed_columns(categorical: Any, labels: list[Any] | None) -> list[Any]:
    """Return the items of ``categorical=``. A mask that has column names goes by those."""
    items = as_list(categorical)
    if (
        all(isinstance(item, bool | np.bool_) for item in items)
        and row_index(categorical) is not None
    ):
        return list(in_named_order(categorical, "categorical", labels))
    return items


def _is_same(label: Any, item: Any) -> bool:
    same = label == item  # This may be an array, or pd.NA.
    return isinstance(same, bool | np.bool_) and bool(same)


def encode_columns(
    columns: Sequence[Column],
    n_rows: int,
    is_categorical: NDArray[np.bool_],
    known: list[Array] | None,
    known_bits: list[int] | None,
) -> Table:
    """Encode rows, with the `known` categories of a fit and the widths of its floats, if given."""
    # Columns are filled one at a time, which is quickest while each is contiguous.
    codes = np.empty((np.count_nonzero(is_categorical), n_rows), np.int32)
    values = np.empty((len(columns) - len(codes), n_rows))
    categories, bits = [], []
    for at, place in enumerate(np.flatnonzero(is_categorical).tolist()):
        places, distinct = columns[place].distinct()
        keys = [None if is_missing(cell) else canonical(cell) for cell in distinct]
        cells = dict(zip(keys, distinct, strict=True)).values()
        categories.append(sorted_values(cells) if known is None else known[at])
        numbered = {canonical(value): code for code, value in enumerate(categories[-1])}
        found = [MISSING if key is None else numbered.get(key, UNSEEN) for key in keys]
        bits.append(min(columns[place].float_bits, known_bits[at] if known_bits else 64))
        if UNSEEN in found:
            for cell, code in match_rounded(distinct, categories[-1], bits[-1]).items():
                found[cell] = code if found[cell] == UNSEEN else found[cell]
        codes[at] = np.array(found, np.int32)[places]
        if known is None:
            _warn_of_id(columns[place], len(numbered), np.count_nonzero(codes[at] >= 0))
    for at, place in enumerate(np.flatnonzero(~is_categorical).tolist()):
        values[at] = columns[place].numbers()
    rows = np.ascontiguousarray(codes.T), np.ascontiguousarray(values.T)
    return Table(*rows, is_categorical, categories, float_bits=bits)


def _warn_of_id(column: Column, n_values: int, n_cells: Any) -> None:
    if n_cells >= _ID_CELLS and n_values >= _ID_SHARE * n_cells:
        warn_caller(
            UserWarning(
                f"{column.title} has {n_values} distinct values in {n_cells} rows, so they seldom "
                "match. Drop it if it is an id; if it is a measurement, bin it or use "
                "a method for mixed tables."
            )
        )
