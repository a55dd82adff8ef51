"""The equal intervals that cut each column, and what STING and CLIQUE do alike with them.

A `Mesh` gives each row a *place*, which is its interval on each axis. The rest reads rows in
cache-sized blocks, and has the checks and defaults that the two estimators share.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array
from kmcore._errors import ParameterError
from kmcore._input import Csr, Data, as_list, as_weights
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._parameters import FLAG, NON_NEGATIVE, NONE, Rules, integer, is_int

# A pass takes this many values at a time: they stay in the cache, and Ctrl-C is heard in between.
BLOCK_VALUES = 2**17
# An interval's number fits in 16 bits.
MAX_INTERVALS = 2**16
# With fewer, no empty interval can lie between two clusters.
FEWEST_AUTO_INTERVALS = 3
# By default a region lighter than this share of the rows is taken for a chance lump of noise.
SMALLEST_SHARE = 1 / 500
# A narrower range would make the intervals' width underflow.
NARROWEST_RANGE = 1e-300

# The rules for the parameters that STING and CLIQUE share.
GRID_RULES: Rules = {
    "n_intervals": integer(1, MAX_INTERVALS) | NONE,
    "min_count": NON_NEGATIVE | NONE,
    "min_cluster_size": NON_NEGATIVE | NONE,
    "adaptive": FLAG,
}


class Mesh(NamedTuple):
    """Some columns, each cut into `n_intervals` between its low and its high."""

    columns: Array
    bounds: Array  # (2, axes): lows and highs
    n_intervals: int

    def locate(self, values: Array, n_threads: int) -> Array:
        """Return each row's interval on each axis. They go on beyond the bounds."""
        return engine.locate(engine.Rows(values), *self, n_threads)

    def edges(self, places: Array) -> Array:
        """Return the lower edges of the intervals at `places`, whose last dimension is the axis."""
        low, high = self.bounds
        edges: Array = np.where(
            places == self.n_intervals, high, low + places * ((high - low) / self.n_intervals)
        )
        return edges


def blocks(values: Array) -> Iterator[slice]:
    """Yield consecutive ranges of rows."""
    height = 1 + BLOCK_VALUES // values.shape[1]
    return (slice(start, start + height) for start in range(0, len(values), height))


def weighted_blocks(values: Array, weights: Array | None) -> Iterator[tuple[Array, Array | None]]:
    """Yield the rows of positive weight and their weights, a block at a time."""
    for block in blocks(values):
        if weights is None:
            yield values[block], None
        elif (present := weights[block] > 0).all():
            yield values[block], weights[block]
        elif present.any():
            yield np.ascontiguousarray(values[block][present]), weights[block][present]


def dense_values(data: Data) -> Array:
    """Return the values of data that is known to be dense."""
    assert not isinstance(data.values, Csr)
    return data.values


def weigh(sample_weight: Any, n_rows: int, before: float = 0) -> tuple[Array | None, int, float]:
    """Return the checked weights, how many are positive, and their sum."""
    weights = as_weights(sample_weight, n_rows)
    if weights is None:
        return None, n_rows, float(n_rows)
    with np.errstate(over="ignore"):
        total = float(weights.sum())
    # The factor leaves room for sums in another order.
    if math.isinf(2 * (before + total)):
        raise ValueError("The sum of sample_weight is beyond float64's range. Rescale it.")
    return weights, int(np.count_nonzero(weights)), total


def make_mesh(
    values: Array, weights: Array | None, columns: Array, n_intervals: int, bounds: Any = None
) -> Mesh:
    """Return a mesh over `bounds`, or else over the rows of positive weight."""
    if bounds is not None:
        return Mesh(columns, _check_bounds(bounds, len(columns)), n_intervals)
    ranges = np.repeat([[np.inf], [-np.inf]], values.shape[1], axis=1)
    for rows, _ in weighted_blocks(values, weights):
        engine.widen_ranges(engine.Rows(rows), ranges)
    low, high = ranges[:, columns]
    # A constant column gets a range of 1, or more where its magnitude would swallow that.
    margin = np.where(high - low < NARROWEST_RANGE, np.maximum(0.5, abs(low) * 2.0**-30), 0)
    return Mesh(columns, np.array([low - margin, high + margin]), n_intervals)


def _check_bounds(bounds: Any, n_axes: int) -> Array:
    error = ParameterError(
        f"bounds must hold a finite (low, high) with low < high for each of the {n_axes} columns "
        f"of the grid; got {bounds!r}."
    )
    try:
        pairs = np.array(bounds, np.float64)
    except (TypeError, ValueError):
        raise error from None
    if pairs.shape != (n_axes, 2):
        raise error
    if not all(NARROWEST_RANGE <= high - low < math.inf for low, high in pairs.tolist()):
        raise error
    return np.ascontiguousarray(pairs.T)


def auto_intervals(n_rows: int, n_axes: int) -> int:
    """Return the most intervals that make at most 4 n^(3/4) cells, and at most 2 n^(1/2).

    More rows thus buy both finer cells and steadier counts. The second limit binds on a single
    axis, where no path leads around a cell that is thin by chance. Integers decide, so that no
    machine's `pow` does.
    """
    count, most = FEWEST_AUTO_INTERVALS, min(MAX_INTERVALS, math.isqrt(4 * n_rows))
    while count < most and (count + 1) ** (4 * n_axes) <= 4**4 * n_rows**3:
        count += 1
    return count


def auto_min_count(counts: Array) -> float:
    """Return half the mean weight of the occupied cells: a level that a cluster's rim reaches."""
    return math.fsum(counts.tolist()) / len(counts) / 2


def column_numbers(name: str, given: Any, names: Array | None, n_columns: int) -> list[int]:
    """Return the positions of distinct columns that are given by position or by name."""
    known = [] if names is None else names.tolist()
    if isinstance(given, str) or not np.iterable(given):
        raise ParameterError(f"{name} must be a list of columns; got {given!r}.")
    numbers = []
    for column in as_list(given):
        if is_int(column) and 0 <= column < n_columns:
            numbers.append(int(column))
        elif isinstance(column, str) and known.count(column) == 1:
            numbers.append(known.index(column))
        else:
            raise ParameterError(
                f"{name} holds {column!r}, which is neither the name of one column nor a position "
                f"from 0 to {n_columns - 1}."
            )
    if not numbers or len(set(numbers)) < len(numbers):
        raise ParameterError(f"{name} must name at least one column, each once; got {given!r}.")
    return numbers


def table_of(places: Array, capacity: int = 0) -> engine.CellTable:
    """Return a table that numbers these distinct cells in order."""
    table = engine.CellTable(places.shape[1], max(capacity, len(places)))
    for block in blocks(places):
        table.add(np.ascontiguousarray(places[block], np.int64))
    return table


def require_room(n_bytes: int, what: str, alternative: str) -> None:
    """Refuse as `require_memory` does, and say what would fit."""
    try:
        require_memory(n_bytes, what)
    except MemoryError as error:
        raise MemoryError(f"{error} {alternative}") from None
