"""A table whose columns have kinds, and the record of how each column was read."""

from __future__ import annotations

import datetime
import math
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array
from kmcore._columns._spellings import DAY, EPOCH
from kmcore._estimator import record
from kmcore._input import Table

KINDS = ("number", "category", "date", "ignore")


class Column(NamedTuple):
    """What a column holds.

    Attributes
    ----------
    name : str
        Its label as text, or its position.
    kind : {"number", "category", "date", "ignore"}
        Booleans are categories, and durations are numbers of seconds.
    reason : str
        A phrase that says why it has this kind.
    categories : list
        The value of each code.
    decimal : {".", ","}
    dayfirst : bool or None
        How its text was read. None if the fit could not tell.
    """

    name: str
    kind: str
    reason: str
    categories: list[Any] = []  # noqa: RUF012
    decimal: str = "."
    dayfirst: bool | None = None

    def show(self, value: float) -> str:
        """Return one of the column's values in the user's terms, or "" for a blank."""
        if self.kind == "category":
            return str(self.categories[int(value)]) if value >= 0 else ""
        if math.isnan(value):
            return ""
        if self.kind == "date":
            try:
                moment = EPOCH + datetime.timedelta(seconds=round(value))
            except OverflowError:  # NumPy's years go past 9999.
                return str(np.datetime64(round(value), "s"))
            return str(moment if value % DAY else moment.date())
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


COLUMN = record(Column, *Column._fields)


class TypedTable(NamedTuple):
    """The columns of a table, each as one array that may be the user's own memory.

    Attributes
    ----------
    columns : list of Column
    values : list of ndarray or None
        Numbers are float64, and dates float64 seconds since 1970 UTC, with NaN for a blank.
        Categories are int32 codes, or MISSING, or UNSEEN. An ignored column has None.
    n_rows : int
    names, labels
        As in `Table`.
    """

    columns: list[Column]
    values: list[Array | None]
    n_rows: int
    names: Array | None = None
    labels: list[Any] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.n_rows, len(self.columns)

    @property
    def used(self) -> list[tuple[Column, Array]]:
        """The columns that are not ignored, with their values."""
        pairs = zip(self.columns, self.values, strict=True)
        return [(column, values) for column, values in pairs if values is not None]

    def column(self, place: int) -> Array:
        """Return the values of a column that is not ignored."""
        values = self.values[place]
        assert values is not None
        return values

    def take(self, rows: Any) -> TypedTable:
        """Return the rows that a slice, a mask or an array of positions selects."""
        if isinstance(rows, slice):
            n_rows = len(range(self.n_rows)[rows])
        else:
            rows = np.asarray(rows)
            n_rows = int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        values = [None if each is None else each[rows] for each in self.values]
        return self._replace(values=values, n_rows=n_rows)

    def as_table(self) -> Table:
        """Return the used columns as the estimators for categories take them."""
        used = self.used
        is_categorical = np.array([column.kind == "category" for column, _ in used], bool)

        def matrix(is_chosen: Array, dtype: type) -> Array:
            columns = [used[at][1] for at in np.flatnonzero(is_chosen)]
            return np.array(columns, dtype).reshape(len(columns), self.n_rows).T.copy()

        categories = [np.fromiter(c.categories, object) for c, _ in used if c.kind == "category"]
        names = [column.name for column, _ in used]
        return Table(
            matrix(is_categorical, np.int32),
            matrix(~is_categorical, np.float64),
            is_categorical,
            categories,
            None if self.names is None else np.array(names, object),
            None if self.labels is None else names,
            [64] * len(categories),
        )
