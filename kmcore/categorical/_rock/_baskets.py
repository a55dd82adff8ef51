"""Rows as sets of numbered items, which market basket analysis calls baskets.

ROCK reads a table, collections of items and a sparse matrix all into this one form.
"""

from __future__ import annotations

import itertools
import reprlib
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Int32s, Int64s
from kmcore._input import MISSING, UNSEEN, Csr, Table, as_data
from kmcore._input._categories import (
    NARROW_FLOATS,
    NUMPY_TIMES,
    float_bits,
    is_missing,
    match_rounded,
    sorted_values,
)
from kmcore._input._frames import is_frame
from kmcore._input._lazy_arrays import refuse_collection
from kmcore._input._sparse import is_sparse
from kmcore.categorical._values import starts_of

# Indexing with this finds the spare last place of an array that has one place per item.
UNKNOWN = -1

_KEPT_TYPES = (*NUMPY_TIMES, *NARROW_FLOATS)


class Baskets(NamedTuple):
    """Row i holds ``items[starts[i]:starts[i + 1]]``: distinct numbers, and any UNKNOWN ones."""

    starts: Int64s
    items: Int32s
    n_items: int

    @property
    def sizes(self) -> Int64s:
        """Each row's number of items."""
        return np.diff(self.starts)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and items."""
        return len(self.starts) - 1, self.n_items

    def take(self, rows: Array) -> Baskets:
        """Return a copy of the given rows."""
        taken = Csr(self.items, self.items, self.starts, self.shape).take(rows)
        return Baskets(taken.indptr, taken.indices, self.n_items)

    def universal_items(self) -> list[int]:
        """Return the items that every row holds, unless there are no others."""
        counts = np.bincount(self.items)
        is_universal = counts == self.shape[0]
        return np.flatnonzero(is_universal).tolist() if counts[~is_universal].any() else []

    def without(self, items: Sequence[int]) -> Baskets:
        """Return the rows without some items. The others keep their numbers."""
        if not items:
            return self
        is_kept = ~np.isin(self.items, items)
        return Baskets(starts_of(is_kept)[self.starts], self.items[is_kept], self.n_items)


def holds_baskets(X: Any) -> bool:
    """Tell whether `X` can only mean baskets: it is sparse, or its first row is a set."""
    if is_sparse(X):
        return True
    is_sequence = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return is_sequence and isinstance(next(iter(X), None), AbstractSet)


def from_table(table: Table) -> Baskets:
    """Return each row's (column, value) items, numbered in the order of `table_items`."""
    firsts = starts_of(np.array([len(values) for values in table.categories]))
    is_present = table.codes != MISSING
    items = np.where(table.codes == UNSEEN, UNKNOWN, table.codes + firsts[:-1].astype(np.int32))
    return Baskets(starts_of(is_present.sum(axis=1)), items[is_present], int(firsts[-1]))


def table_items(table: Table) -> Array:
    """Return the (column, value) pairs of a table, with the columns' names if they all differ."""
    pairs = zip(table.keys, table.categories, strict=True)
    return np.fromiter(((column, value) for column, values in pairs for value in values), object)


def read_baskets(X: Any, known: Array | None, n_threads: int) -> tuple[Baskets, Array]:
    """Return the baskets and the values that their numbers stand for, which may be `known`."""
    if is_sparse(X):
        return _from_sparse(X, known, n_threads)
    refuse_collection(X, "X")
    sets = _as_sets(X)
    distinct = list(set().union(*sets))
    values = sorted_values(distinct) if known is None else known
    starts = starts_of(np.fromiter(map(len, sets), np.int64, len(sets)))
    items = _numbers(itertools.chain.from_iterable(sets), distinct, values)
    return Baskets(starts, items, len(values)), values


def _numbers(items: Any, distinct: list[Any], values: Array) -> Int32s:
    numbered = {value: number for number, value in enumerate(values)}
    if unseen := [item for item in distinct if item not in numbered]:
        matches = match_rounded(unseen, values, float_bits([*unseen, *values]))
        numbered.update({unseen[place]: number for place, number in matches.items()})
    return np.fromiter(map(numbered.get, items, itertools.repeat(UNKNOWN)), np.int32)


def _from_sparse(X: Any, known: Array | None, n_threads: int) -> tuple[Baskets, Array]:
    rows = as_data(X, n_threads).values
    assert isinstance(rows, Csr)
    is_present = rows.data != 0
    columns, places = np.unique(rows.indices[is_present], return_inverse=True)
    values = columns.astype(object) if known is None else known
    items = _numbers(columns.tolist(), [], values)[places]
    return Baskets(starts_of(is_present)[rows.indptr], items, len(values)), values


def _as_sets(X: Any) -> list[set[Any]]:
    if is_frame(X, "pandas") or is_frame(X, "polars") or len(getattr(X, "shape", ())) > 1:
        raise TypeError(
            "X is a table, but baskets are expected. If its cells mark which items are present, "
            "pass scipy.sparse.csr_array(X); if they name the items, pass its rows as lists."
        )
    if not _is_collection(X) or isinstance(X, AbstractSet):
        raise TypeError(f"X must be a list of baskets or a sparse matrix; got {type(X).__name__}.")
    sets = [_as_set(basket, row) for row, basket in enumerate(X)]
    if not sets:
        raise ValueError("X is empty. Pass at least one basket.")
    missing = {item for item in set().union(*sets) if is_missing(item)}
    return [basket - missing for basket in sets] if missing else sets


def _as_set(basket: Any, row: int) -> set[Any]:
    if not _is_collection(basket):
        raise TypeError(
            f"Row {row} of X is {reprlib.repr(basket)}, but a basket must be a list, a tuple, "
            "a set or an array of items."
        )
    # As Python's values, times in nanoseconds would be integers, and narrow floats wide.
    is_plain = isinstance(basket, np.ndarray) and basket.dtype.type not in _KEPT_TYPES
    try:
        return set(basket.tolist() if is_plain else basket)
    except TypeError as error:
        raise TypeError(
            f"Row {row} of X, {reprlib.repr(basket)}, has an unhashable item. Make each item one "
            "value, such as a string or a number."
        ) from error


def _is_collection(value: Any) -> bool:
    is_sized = hasattr(value, "__len__") and np.iterable(value)
    return is_sized and not isinstance(value, str | bytes | Mapping)
