"""Statistics of the columns that a default grid needs: far outliers, constants and rounding.

Far outliers are found by fences around the bulk of a column, as in Tukey's box plot. They and the
rounding step come from a systematic sample. STING and CLIQUE use it to place their intervals.

A rounded column, such as ages in years, has few distinct values, its *levels*, and its *step* is
the gap between them. An interval that held one level more than its neighbors would look like a peak
of density, so `ColumnScan.mesh` gives each interval equally many.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array
from kmcore._native import engine
from kmcore._numerics import weighted_quantiles
from kmcore._sampling import golden_fractions
from kmcore.grid._mesh import NARROWEST_RANGE, SMALLEST_SHARE, Mesh, blocks

SAMPLE_ROWS = 2**13
# The bulk of a column leaves out SMALLEST_SHARE of the rows at each end, or this many rows if that
# is more, but never more than this share.
FEW_ROWS = 10
LARGEST_TAIL = 1 / 25
# The core of a column leaves out LARGEST_TAIL at each end. Rows more than this many of its widths
# beyond it are strays, unless they form groups.
STRAY_WIDTHS = 3
# Values that differ by no more than this share of their size differ by rounding error.
CONSTANT_SPREAD = 2.0**-50
# An interval that spans more steps than this hardly gains from holding one more than the next.
MOST_STEPS = 16
# The same limit where the user gives the density threshold. Past it, the intervals simply divide
# the column's range.
MOST_PLAIN_STEPS = 4
# A rounded column has this share of its rows within a tenth of a step of the multiples.
ROUNDED_SHARE = 0.9
# Fewer distinct values may be codes of separate groups. They count as rounded if they tail off.
FEWEST_LEVELS = 5
# Uneven steps are recognized from this many distinct values on, if the two gaps beside a value
# differ by at most this factor. Between random values that holds a third of the time.
FEWEST_UNEVEN_LEVELS = 12
GAP_RATIO = 2.1


class ColumnScan(NamedTuple):
    """Some columns, without the rows that have no weight or are far outliers in any of them."""

    columns: Array
    ranges: Array  # (2, axes): lows and highs
    is_kept: Array  # (rows,)
    n_rows: int
    sample: Array  # the positions of at most SAMPLE_ROWS of the rows
    values: Array  # (sample, axes)

    @property
    def varies(self) -> Array:
        """Whether each column is more than a constant."""
        low, high = self.ranges
        varies: Array = high - low > np.maximum(NARROWEST_RANGE, abs(low) * CONSTANT_SPREAD)
        return varies

    def mesh(self, n_intervals: int, has_threshold: bool) -> Mesh:
        """Return a mesh whose intervals each hold equally many values of a rounded column."""
        bounds = self.ranges.copy()
        for axis, varies in enumerate(self.varies):
            low, high = bounds[:, axis].tolist()
            if not varies:
                width = max(1 / n_intervals, abs(low) * 2.0**-30)
                bounds[:, axis] = low - width / 2, low + (n_intervals - 0.5) * width
            elif step := rounding_step(self.values[:, axis]):
                n_levels = round((high - low) / step) + 1
                n_steps = -(-n_levels // n_intervals)
                if n_steps <= (MOST_PLAIN_STEPS if has_threshold else MOST_STEPS):
                    step = (high - low) / (n_levels - 1)
                    bounds[:, axis] = low - step / 2, low + (n_intervals * n_steps - 0.5) * step
                elif not has_threshold:
                    # No value then lies on an edge, where its last bit would decide its side.
                    bounds[0, axis] -= step / math.pi
            elif (width := 2 * uneven_step(self.values[:, axis])) * n_intervals > high - low:
                # Each interval holds two values or more, so one more makes no false peak.
                bounds[:, axis] = low - width / math.pi + np.array([0, (n_intervals + 1) * width])
        return Mesh(self.columns, bounds, n_intervals)


def scan_columns(values: Array, weights: Array | None, columns: Array) -> ColumnScan:
    """Scan the columns in one pass over the rows."""
    is_kept = np.ones(len(values), bool) if weights is None else weights > 0
    n_rows, sample = _sample(is_kept)
    limits = np.repeat([[-np.inf], [np.inf]], values.shape[1], axis=1)
    sampled = values[sample][:, columns].astype(np.float64)
    row_weights = None if weights is None else weights[sample]
    for number, column in zip(columns, sampled.T, strict=True):
        low, high = stray_limits(column, row_weights, codes=True)
        is_near = (column >= low) & (column <= high)
        limits[:, number] = fences(
            column[is_near], None if row_weights is None else row_weights[is_near], n_rows
        )
    if not _within(values[sample], limits).any():
        limits[:] = [[-np.inf], [np.inf]]

    empty = np.repeat([[np.inf], [-np.inf]], values.shape[1], axis=1)
    ranges = empty.copy()
    for block in blocks(values):
        rows, ends = values[block], empty.copy()
        engine.widen_ranges(engine.Rows(rows), ends)
        for column in np.flatnonzero((ends[0] < limits[0]) | (ends[1] > limits[1])):
            is_kept[block] &= _within(rows[:, column, None], limits[:, column, None])
        if is_kept[block].all():
            ranges = np.array([np.minimum(ranges[0], ends[0]), np.maximum(ranges[1], ends[1])])
        elif is_kept[block].any():
            engine.widen_ranges(engine.Rows(rows.compress(is_kept[block], axis=0)), ranges)
    if np.count_nonzero(is_kept) < n_rows:
        n_rows, sample = _sample(is_kept)
        sampled = values[sample][:, columns].astype(np.float64)
    return ColumnScan(
        columns, np.ascontiguousarray(ranges[:, columns]), is_kept, n_rows, sample, sampled
    )


def fences(column: Array, weights: Array | None, n_rows: float) -> tuple[float, float]:
    """Return the limits beyond which a value is a far outlier: the bulk's width past its ends.

    For a Gaussian they lie at least five standard deviations from the mean.
    """
    tail = max(SMALLEST_SHARE, min(LARGEST_TAIL, (FEW_ROWS + 0.5) / n_rows))
    low, high = _ends(column, weights, tail)
    margin = max(high - low, abs(low) * CONSTANT_SPREAD)
    return low - margin, high + margin


def rounding_step(column: Array) -> float:
    """Return the step to which the values were rounded, from any origin, or else zero."""
    levels, counts = _levels(column)
    if len(levels) in (1, len(column)):
        return 0
    if len(levels) < FEWEST_LEVELS and 2 * max(counts[0], counts[-1]) > counts.max():
        return 0
    gaps = np.diff(levels)
    typical = np.sort(gaps)[(len(gaps) - 1) // 4]
    single = gaps[abs(gaps - typical) < typical / 10]
    step = math.fsum(single.tolist()) / len(single)
    # Empty steps between full ones are left by a conversion, as from whole miles to whole km.
    full = gaps[np.minimum(counts[:-1], counts[1:]) >= FEW_ROWS]
    if (full < 1.5 * step).sum() < ROUNDED_SHARE * len(full) and uneven_step(column):
        return 0
    multiples = (levels - levels[counts.argmax()]) / step
    is_rounded = abs(multiples - np.rint(multiples)) < 0.1
    return step if counts[is_rounded].sum() >= ROUNDED_SHARE * len(column) else 0


def uneven_step(column: Array) -> float:
    """Return a wide step of values that were rounded and then transformed, or else zero.

    Examples are the logarithms of counts, and whole inches that were converted to whole cm.
    """
    levels, counts = _levels(column)
    if len(levels) < FEWEST_UNEVEN_LEVELS or 2 * len(levels) > len(column):
        return 0
    gaps, counts = np.diff(levels), counts[1:-1]
    narrow, wide = np.sort([gaps[:-1], gaps[1:]], axis=0)
    is_regular = wide <= GAP_RATIO * narrow
    if counts[is_regular].sum() < ROUNDED_SHARE * counts.sum():
        return 0
    return _ends(wide[is_regular], counts[is_regular], LARGEST_TAIL)[1]


def _levels(column: Array) -> tuple[Array, Array]:
    """Return the distinct values and their counts."""
    levels, counts = np.unique(column, return_counts=True)
    if len(levels) == len(column):
        return levels, counts
    # Arithmetic after the rounding can leave one level as several that differ in the last bits.
    starts = np.flatnonzero(np.diff(levels, prepend=-np.inf) > (levels[-1] - levels[0]) * 2.0**-20)
    return levels[starts], np.add.reduceat(counts, starts)


def _ends(column: Array, weights: Array | None, tail: float) -> tuple[float, float]:
    """Return the least and the greatest value once this share is left out at each end."""
    if weights is None:
        skipped = int(tail * len(column))
        low, high = np.sort(column)[[skipped, -1 - skipped]].tolist()
    else:
        low, high = weighted_quantiles(column, weights, [tail, 1 - tail])
    return low, high


def stray_limits(column: Array, weights: Array | None, *, codes: bool) -> tuple[float, float]:
    """Return the limits beyond which values are scattered, or with `codes` one code, such as -9999.

    There may be too many of those for the fences, which must leave room for small clusters. A side
    that has a far group has no limit.
    """
    low, high = _ends(column, weights, LARGEST_TAIL)
    if (width := high - low) <= abs(low) * CONSTANT_SPREAD:
        return -math.inf, math.inf

    def is_group(far: Array) -> bool:
        far = np.sort(far)
        gaps, is_close = np.diff(far), far[FEW_ROWS:] - far[:-FEW_ROWS] <= width
        is_code = codes and not ((gaps > 0) & (gaps <= width)).any()
        # So few rows are left to the fences.
        return not len(is_close) or (4 * is_close.sum() > len(is_close) and not is_code)

    low, high = low - STRAY_WIDTHS * width, high + STRAY_WIDTHS * width
    return (
        -math.inf if is_group(column[column < low]) else low,
        math.inf if is_group(column[column > high]) else high,
    )


def _within(rows: Array, limits: Array) -> Array:
    is_within: Array = ((rows >= limits[0]) & (rows <= limits[1])).all(axis=1)
    return is_within


def _sample(is_kept: Array) -> tuple[int, Array]:
    """Return how many rows are kept, and one of them from each of SAMPLE_ROWS equal strata."""
    n_rows = int(np.count_nonzero(is_kept))
    if n_rows <= SAMPLE_ROWS:
        return n_rows, np.flatnonzero(is_kept)
    # Multiples of the golden ratio place the row in its stratum, so that no period is followed.
    ends = np.arange(SAMPLE_ROWS + 1) * n_rows // SAMPLE_ROWS
    offsets = golden_fractions(SAMPLE_ROWS, 0) * np.diff(ends)
    sample = ends[:-1] + offsets.astype(np.int64)
    return n_rows, sample if n_rows == len(is_kept) else np.flatnonzero(is_kept)[sample]
