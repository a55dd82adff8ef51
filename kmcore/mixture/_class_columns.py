"""What AutoClass learns of each column before it looks for classes: units and priors."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._input import Table
    from kmcore.mixture._spreads import Floats

# Numbers count as at most this many scales from their center, so that sums of squares are finite.
_FARTHEST = 1e100

# A scale is a normal number, whose logarithm the engine can take.
_LEAST_SCALE = 1e-300

# A number is read as blurred by triangular noise that reaches to the neighboring values, and this
# is its variance in squared steps. The 1 / 12 of mere rounding is too little: a column of zeros
# with a few ones would then be two classes.
_BLUR = 1 / 6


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
    """

    centers: Floats
    scales: Floats
    blurs: Floats
    starts: NDArray[np.int64]
    pseudocounts: Floats

    def standardize(self, numbers: Floats) -> Floats:
        """Return each number's distance from its center, in scales."""
        with np.errstate(over="ignore", under="ignore"):
            steps = (numbers - self.centers) / self.scales
        return np.clip(steps, -_FARTHEST, _FARTHEST, out=steps)

    def split(self, values: Floats) -> list[Floats]:
        """Cut (n_categories, k) values into one (k, n_values) array for each column."""
        return [part.T.copy() for part in np.split(values, self.starts[1:])[:-1]]

    def column_sums(self, values: Floats) -> Floats:
        """Add up (n_categories, k) values within each column that has categories."""
        return np.add.reduceat(values, self.starts[:-1][self.starts[:-1] < self.starts[1:]])

    def proportions(self, values: Floats) -> Floats:
        """Divide (n_categories, k) values by their columns' sums, unless those are zero."""
        sizes, sums = np.diff(self.starts), self.column_sums(values)
        divisors: Floats = np.repeat(np.where(sums > 0, sums, 1), sizes[sizes > 0], axis=0)
        return values / divisors


def survey(table: Table, weights: Floats) -> Columns:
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


def _units(numbers: Floats, weights: Floats) -> tuple[float, float, float]:
    present = ~np.isnan(numbers)
    values, places = np.unique(numbers[present] + 0.0, return_inverse=True)  # -0.0 becomes 0.0.
    if len(values) < 2:
        return values[0] if len(values) else np.nan, np.nan, 0.0
    masses = np.asarray(np.bincount(places, weights[present]), np.float64)
    center = _median(values, masses)
    others = values != center
    scale = max(_median(np.abs(values[others] - center), masses[others]), _LEAST_SCALE)
    # The median gap, unlike the least, is the grid's even if a few values lie off the grid.
    step = min(float(np.sort(np.diff(values))[(len(values) - 2) // 2]), scale) / scale
    return center, scale, _BLUR * step * step


def _median(values: Floats, masses: Floats) -> float:
    order = np.argsort(values, kind="stable")
    ends = np.cumsum(masses[order])
    return float(values[order[np.searchsorted(ends, ends[-1] / 2)]])
