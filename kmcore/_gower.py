"""Tables of numbers, categories, dates and blanks, encoded for Gower's distance (Gower 1971).

Each number becomes a share of its column's range, each category a whole-number code, and each blank
NaN. One formula then serves every kind of column: the difference, capped at 1. It is in
src/kernels/exact/metric_formulas.h. `KMedoids`, the trees, the silhouette and `choose_k` read their
rows here, and pass them to `Distances`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int64s
from kmcore._columns import COLUMN, Column, TypedTable, read_like, read_table
from kmcore._estimator import each, record
from kmcore._input import MISSING, Data, as_data
from kmcore._memory import require_memory
from kmcore._metric_names import GowerMetric, Metric


class GowerScale(NamedTuple):
    """How a fit read its columns, and the least value and the range of each."""

    columns: list[Column]
    lows: Floats
    ranges: Floats

    @classmethod
    def of(cls, table: TypedTable) -> GowerScale:
        """Measure the columns of numbers and dates. The others keep their codes."""
        lows, ranges = np.zeros(table.shape[1]), np.ones(table.shape[1])
        for at, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
            if values is not None and column.kind != "category":
                lows[at] = np.fmin.reduce(values)
                ranges[at] = np.fmax.reduce(values) - lows[at] or np.inf
        return cls(table.columns, lows, ranges)

    def encode(self, table: TypedTable) -> Data:
        """Return the rows that the formula takes. A column that is left out is all NaN."""
        require_memory(8 * table.n_rows * table.shape[1], "X encoded for Gower's distance")
        rows = np.full(table.shape, np.nan)
        for at, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
            if values is not None and column.kind == "category":
                rows[:, at] = np.where(values == MISSING, np.nan, values)
            elif values is not None:
                with np.errstate(under="ignore", over="ignore"):
                    # Further out, a new row is at the cap from every row of the fit anyway.
                    rows[:, at] = ((values - self.lows[at]) / self.ranges[at]).clip(-1, 2)
        return encoded_data(rows)._replace(names=table.names, labels=table.labels)

    def read(self, X: Any, n_threads: int) -> Data:
        """Read and encode new rows as those of the fit."""
        return self.encode(read_like(X, self.columns, n_threads))


GOWER_SCALE = record(GowerScale, "lows", "ranges", columns=("columns", each(COLUMN)))


def encoded_data(rows: Floats) -> Data:
    """Wrap encoded rows. No method reads their magnitudes, since no distance exceeds 1."""
    return Data(rows, rows.dtype, rows.shape, None, 1.0, 1.0)


def read_gower(X: Any, metric: GowerMetric, n_threads: int) -> TypedTable:
    """Learn what the columns of a table hold, and refuse one that has nothing to compare."""
    table = read_table(X, **metric.options, n_threads=n_threads)
    if not table.used:
        first = table.columns[0]
        raise ValueError(
            "metric='gower' has no column to compare: all are left out, as "
            f"{first.name!r} is ({first.reason})."
        )
    return table


def as_rows(X: Any, metric: Metric, n_threads: int) -> Data:
    """Check rows as `as_data` does, or under Gower's distance encode a table."""
    if not isinstance(metric, GowerMetric):
        return as_data(X, n_threads)
    table = read_gower(X, metric, n_threads)
    return GowerScale.of(table).encode(table)


def users_cells(table: TypedTable, rows: Int64s) -> Array:
    """Return some rows as numbers, categories and dates, with None where blank or left out."""
    cells = np.empty((len(rows), table.shape[1]), object)
    for at, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
        for row, value in enumerate([] if values is None else values[rows].tolist()):
            if column.kind == "category":
                cells[row, at] = column.categories[value] if value >= 0 else None
            elif not np.isnan(value):
                is_date = column.kind == "date"
                cells[row, at] = np.datetime64(round(value), "s") if is_date else value
    return cells
