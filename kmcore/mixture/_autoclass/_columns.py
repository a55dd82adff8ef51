"""What AutoClass learns of each column before it looks for classes: its unit and its prior.

Numbers are centered on the median and scaled by the median absolute deviation. AutoClass takes each
to have a measurement error, whose variance is called the *blur* here. It keeps a class from
collapsing onto one value. The estimator measures the columns once, and `_model` works in their
units.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s, Mask
from kmcore._numerics import weighted_quantiles

if TYPE_CHECKING:
    from collections.abc import Iterator

    from kmcore._input import Table

# Numbers count as at most this many scales from their center, so that sums of squares are finite.
_FARTHEST = 1e100

# A scale is a normal number, whose logarithm the engine can take.
_LEAST_SCALE = 1e-300

# A number is read as blurred by triangular noise that reaches to the neighboring values, and this
# is its variance in squared steps. The 1 / 12 of mere rounding is too little: a column of zeros
# with a few ones would then be two classes.
_BLUR = 1 / 6

# Values that differ by no more than this share of their size differ by rounding error alone.
_ROUNDING = 2.0**-50

# A spike is a value that holds this part of a column, in this many rows or more, and this many
# times as much as each value next to it. A column keeps its heaviest few.
_SPIKE_SHARE, _SPIKE_ROWS, _SPIKE_RATIO, _MOST_SPIKES = 0.01, 10, 5, 3

# A column with fewer distinct values is not finely measured, and its blur suffices.
_FINE_VALUES = 10

# Copies of a finely measured row count as at most this many rows, which a bootstrap sample reaches.
_MOST_COPIES = 2

# Equal rows are copies, and no coincidence, if two columns each have a distinct value for every so
# many distinct rows.
_ROWS_PER_VALUE = 4


class Columns(NamedTuple):
    """The numeric columns' units, and the categories of all other columns in one sequence.

    Attributes
    ----------
    centers, scales, blurs : ndarray, shape (n_numeric,)
        The median, the median distance of the other values from it, and the variance of a cell in
        squared scales. A column without two distinct values has NaN as its scale, and is ignored.
    starts : ndarray, shape (n_categorical + 1,)
        The number of each column's first category.
    pseudocounts : ndarray, shape (n_categories,)
        One row, shared by a column's categories. Those that have no weight get none.
    spikes : tuple of (column, value, blur)
        Values that many rows share in a finely measured column, such as an exact zero, in scales.
        Such a cell has this further blur, or else a class of no width would form around it.
    """

    centers: Floats
    scales: Floats
    blurs: Floats
    starts: Int64s
    pseudocounts: Floats
    spikes: tuple[tuple[int, float, float], ...] = ()

    def only(self, kept: Mask) -> Columns:
        """Return these of the numeric columns, which must include all that have spikes."""
        places = np.cumsum(kept) - 1
        return self._replace(
            centers=self.centers[kept],
            scales=self.scales[kept],
            blurs=self.blurs[kept],
            spikes=tuple((int(places[at]), value, blur) for at, value, blur in self.spikes),
        )

    def spiked(self, standardized: Floats) -> Int32s:
        """Return a column of codes for each spike: 0 in the rows that have it, and else -1."""
        codes = np.empty((len(standardized), len(self.spikes)), np.int32)
        for place, (column, value, _) in enumerate(self.spikes):
            codes[:, place] = np.where(standardized[:, column] == value, 0, -1)
        return codes

    def standardize(self, numbers: Floats) -> Floats:
        """Return each number's distance from its center, in scales."""
        return _in_scales(numbers, self.centers, self.scales)

    def split(self, values: Floats) -> list[Floats]:
        """Cut (n_categories, k) values into one (k, n_values) array for each column."""
        return [part.T.copy() for part in np.split(values, self.starts[1:])[:-1]]

    def column_sums(self, values: Floats) -> Floats:
        """Add up (n_categories, k) values within each column that has categories."""
        return np.add.reduceat(values, self.starts[:-1][self.starts[:-1] < self.starts[1:]])

    def proportions(self, values: Floats) -> Floats:
        """Divide (n_categories, k) values by their columns' sums, unless those are zero."""
        if not len(values):
            return values
        sizes, sums = np.diff(self.starts), self.column_sums(values)
        divisors: Floats = np.repeat(np.where(sums > 0, sums, 1), sizes[sizes > 0], axis=0)
        return values / divisors


def measure_columns(table: Table, weights: Floats) -> Columns:
    """Measure the columns. Rows without weight have no part in the result."""
    counted = weights > 0
    units = [_units(column[counted], weights[counted]) for column in table.numbers.T]
    centers, scales, blurs = np.array(units).reshape(-1, 3).T.copy()
    pseudocounts = [np.empty(0)]
    for codes, values in zip(table.codes.T, table.categories, strict=True):
        occurs = np.bincount(codes[counted & (codes >= 0)], minlength=len(values)) > 0
        pseudocounts.append(occurs / max(occurs.sum(), 1))
    starts = np.cumsum([len(part) for part in pseudocounts], dtype=np.int64)
    return Columns(centers, scales, blurs, starts, np.concatenate(pseudocounts))


def with_spikes(columns: Columns, numbers: Floats, weights: Floats) -> Columns:
    """Find the spikes, and measure their columns again without them.

    A median that lies next to a spike would otherwise take that small gap as the scale.
    """
    numbers, weights = numbers[weights > 0], weights[weights > 0]
    centers, scales, blurs = columns.centers.copy(), columns.scales.copy(), columns.blurs.copy()
    spikes: list[tuple[int, float, float]] = []
    for at, column in enumerate(numbers.T):
        if found := dict(_spikes(column, weights)):
            others = ~np.isin(column, list(found))
            centers[at], scales[at], blurs[at] = _units(column[others], weights[others])
            values = _in_scales(np.array(list(found)), centers[at], scales[at])
            reaches = _in_scales(np.array(list(found.values())), 0, scales[at])
            # The blur is that of even noise within the reach.
            spikes += zip(
                [at] * len(found), values.tolist(), (reaches * reaches / 3).tolist(), strict=True
            )
    return columns._replace(centers=centers, scales=scales, blurs=blurs, spikes=tuple(spikes))


def discount_copies(table: Table, weights: Floats, most_classes: int) -> Floats:
    """Scale the weights down if they, or repeats, make copies of finely measured rows.

    Copies are not independent draws, and as evidence they would earn each row a class of no width.
    That is the right answer only for so few distinct rows that each can have one.
    """
    counted = weights > 0
    numbers = table.numbers[counted]
    n_values = sorted(len(np.unique(column)) for column in numbers.T)
    if len(n_values) < 2 or _ROWS_PER_VALUE * n_values[-2] <= most_classes:
        return weights
    sizes = weights[counted]
    if n_values[-1] < len(numbers):
        rows = np.ascontiguousarray(np.c_[numbers, table.codes[counted]])
        _, places = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)
        sizes = np.asarray(np.bincount(places, sizes), np.float64)
    if not most_classes < len(sizes) <= _ROWS_PER_VALUE * n_values[-2]:
        return weights
    copies = float((sizes / sizes.sum() * sizes).sum())  # The total over Kish's effective size.
    return weights * (_MOST_COPIES / max(copies, _MOST_COPIES))


def _in_scales(numbers: Floats, centers: Floats | float, scales: Floats | float) -> Floats:
    with np.errstate(over="ignore", under="ignore"):
        steps = (numbers - centers) / scales
    return np.clip(steps, -_FARTHEST, _FARTHEST, out=steps)


def _spikes(numbers: Floats, weights: Floats) -> Iterator[tuple[float, float]]:
    """Yield each spike and its reach: how far as many of the nearest other rows are spread."""
    present = ~np.isnan(numbers)
    values, places, counts = np.unique(numbers[present], return_inverse=True, return_counts=True)
    if len(values) < _FINE_VALUES:
        return
    sizes = np.asarray(np.bincount(places, weights[present]), np.float64)
    beside = np.maximum(np.r_[0, sizes[:-1]], np.r_[sizes[1:], 0])
    least = np.maximum(_SPIKE_SHARE * sizes.sum(), _SPIKE_RATIO * beside)
    found = np.flatnonzero((sizes >= least) & (counts >= _SPIKE_ROWS))
    for at in found[np.argsort(-sizes[found], kind="stable")[:_MOST_SPIKES]]:
        distances, others = np.delete(np.abs(values - values[at]), at), np.delete(sizes, at)
        reach = (
            weighted_quantiles(distances, others, min(sizes[at] / others.sum(), 0.5))
            - distances.min()
        )
        yield float(values[at]), float(reach)


def _units(numbers: Floats, weights: Floats) -> tuple[float, float, float]:
    present = ~np.isnan(numbers)
    values, places = np.unique(numbers[present] + 0.0, return_inverse=True)  # -0.0 becomes 0.0.
    if len(values) < 2 or values[-1] - values[0] <= _ROUNDING * abs(values[0]):
        return values[0] if len(values) else np.nan, np.nan, 0.0
    sizes = np.asarray(np.bincount(places, weights[present]), np.float64)
    center = weighted_quantiles(values, sizes, 0.5)
    others = values != center
    scale = max(
        weighted_quantiles(np.abs(values[others] - center), sizes[others], 0.5), _LEAST_SCALE
    )
    # The median gap, unlike the least, is the grid's even if a few values lie off the grid.
    step = min(float(np.sort(np.diff(values))[(len(values) - 2) // 2]), scale) / scale
    return center, scale, _BLUR * step * step
