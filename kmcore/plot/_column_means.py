"""What `plot.profiles` draws: each cluster's mean of each number, and its share of each category.

Rows of numbers may be sparse or very wide, and are averaged by the engine. Any other table is read
as `TableClustering` reads it, and averaged a column at a time over the cells that are present.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._columns import Column, TypedTable
from kmcore._data import MemoryDataset, group_means
from kmcore._input import Csr, Data

# More digits than this overflow a cell.
_MOST_DIGITS = 6

# Dense rows are read about so many values at a time.
_VALUES_AT_ONCE = 2**20

_DAY = 86_400


class ColumnMeans(NamedTuple):
    """The columns of the picture. A category is a column of zeros and ones.

    Attributes
    ----------
    means : ndarray, shape (n_clusters, n_columns)
        NaN where all of a cluster's cells are blank.
    middles, spreads : ndarray, shape (n_columns,)
        The mean and the standard deviation over all rows.
    source : callable
        From a column to its position in X, and its category or None.
    text : callable
        From a column and a mean to what its cell shows.
    """

    means: Floats
    middles: Floats
    spreads: Floats
    source: Callable[[int], tuple[int, Any]]
    text: Callable[[int, float], str]


def of_numbers(data: Data, clusters: Int32s, count: int, n_threads: int) -> ColumnMeans:
    """Average rows of numbers."""
    dataset = MemoryDataset(data, None, "euclidean", n_threads)
    middles = group_means(dataset)[0]
    spreads = _spreads(data, middles)
    return ColumnMeans(
        group_means(dataset, clusters, count),
        middles,
        spreads,
        lambda at: (at, None),
        lambda at, mean: _number(spreads[at], mean),
    )


def of_table(table: TypedTable, clusters: Int32s, count: int, most: int) -> ColumnMeans:
    """Average a table of any kinds, with the `most` commonest categories of each column."""
    if not table.used:
        raise ValueError("X has no column to profile: all are ids, constants, free text or empty.")
    groups, found = clusters + 1, []
    for at, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
        if values is None:
            continue
        is_there = values >= 0 if column.kind == "category" else ~np.isnan(values)
        own = groups[is_there]
        sizes = np.bincount(own, minlength=count + 1)[1:]
        for category, cells, text in _indicators(column, values[is_there], most):
            sums = np.bincount(own, cells, count + 1)[1:]
            means = np.divide(sums, sizes, np.full(count, np.nan), where=sizes > 0)
            found.append((means, cells.mean(), cells.std(), (at, category), text))
    columns, middles, spreads, sources, texts = zip(*found, strict=True)
    return ColumnMeans(
        np.column_stack(columns),
        np.array(middles),
        np.array(spreads),
        sources.__getitem__,
        lambda at, mean: "" if np.isnan(mean) else texts[at](mean),
    )


def _indicators(
    column: Column, values: Array, most: int
) -> Iterator[tuple[Any, Array, Callable[[float], str]]]:
    """Yield the category, the cells and the format of each column of the picture."""
    if column.kind == "date":
        yield None, values, lambda mean: column.show(mean - mean % _DAY)
    elif column.kind == "number":
        yield None, values, functools.partial(_number, values.std())
    else:
        codes = np.sort(np.argsort(-np.bincount(values), kind="stable")[:most])
        # Of two categories, the share of one says it all.
        for code in codes[-1:] if len(column.categories) == 2 else codes:
            yield column.categories[code], values == code, "{:.0%}".format


def _number(spread: float, mean: float) -> str:
    """Write three digits, and more if it takes those to tell means a spread apart."""
    digits = 3
    while digits < _MOST_DIGITS and 0 < spread < abs(mean) * 10.0 ** (1 - digits):
        digits += 1
    return f"{mean:,.0f}" if 10 ** (digits - 1) <= abs(mean) < 1e6 else f"{mean:,.{digits}g}"


def _spreads(data: Data, means: Floats) -> Any:
    """Return the standard deviation of each column, without a centered copy of the rows."""
    values, (n_rows, width) = data.values, data.shape
    if isinstance(values, Csr):
        stored = np.bincount(values.indices, (values.data - means[values.indices]) ** 2, width)
        sum_of_squares = stored + (n_rows - np.bincount(values.indices, minlength=width)) * means**2
    else:
        step = 1 + _VALUES_AT_ONCE // width
        batches = (values[first : first + step] - means for first in range(0, n_rows, step))
        sum_of_squares = sum(((batch**2).sum(axis=0) for batch in batches), np.zeros(width))
    return np.sqrt(sum_of_squares / n_rows)
