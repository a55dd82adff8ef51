"""The scale of each column, which keeps the defaults of `GaussianMixture` free of units.

The standard deviation is the natural scale, but gaps between groups and far outliers inflate it
without bound. So it is capped by a multiple of the *local spread*, which is measured from the
spacings of the sorted values and passes over the gaps.

The default regularization and `_short_runs` use these scales.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Mask
from kmcore._input import copy_of
from kmcore._sampling import fixed_sample
from kmcore.mixture._gaussian._covariances import CovarianceForm
from kmcore.mixture._gaussian._em import EmSteps, Ridge

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import MemoryDataset

# Spacings are measured on at most this many rows.
_SAMPLE_ROWS = 1024

# The median of 1 / density over a standard normal sample: 1 / pdf(0.6745).
_NORMAL_SPACING = 3.147

# The cap on the scale, in local spreads. Ordinary skewed columns stay under it.
_LOCAL_SPREADS = 3

# The middle 80% of a single group spans less than this many local spreads: 2.56 if it is normal.
_BULK_SPREADS = 3

# scikit-learn's default `reg_covar`, which here is a share of each column's squared scale.
_RIDGE = 1e-6

# Each variance also grows by this share of itself, by the bytes of the model's float type. Then
# rounding cannot make a covariance singular, however wide its component is.
_RELATIVE_RIDGE = {4: 1e-6, 8: 1e-10}

# A column is constant if its deviation is at most this share of its values: a few roundings.
_ROUNDING = 2.0**-51

# No scale is a smaller share of the deviation, so that scaled rows can still be squared.
_LEAST_SHARE = 1e-50


class ColumnScales(NamedTuple):
    """Measures of each column, in its own unit.

    Attributes
    ----------
    medians, deviations : ndarray
        The middle value, and the weighted standard deviation.
    scales : ndarray
        The deviation, capped by a multiple of the local spread.
    filled : ndarray
        About the share of the range of the bulk of the values that is not gaps: 1 for one group.
    steps : ndarray
        The least difference between two values, or 0: the step to which the column is rounded.
    varies : ndarray of bool
        Whether the column is not constant.
    """

    medians: Floats
    deviations: Floats
    scales: Floats
    filled: Floats
    steps: Floats
    varies: Mask

    @classmethod
    def of(cls, source: MemoryDataset) -> ColumnScales:
        """Measure the rows of positive weight."""
        n_rows, n_columns = source.data.shape
        rows = fixed_sample(_SAMPLE_ROWS, n_rows, source.weights)
        ordered = copy_of(source.take(rows).T, 1)
        ordered.sort()
        medians = ordered[:, len(rows) // 2].copy()
        whole = EmSteps(source, None, CovarianceForm("diag", 1, n_columns, source.n_threads), 0.0)
        variances = whole.from_labels(medians[None]).covariances
        deviations = np.sqrt(np.maximum(variances[0], 0))
        steps = _least_gaps(ordered)
        local = np.maximum(local_spreads(ordered), _LEAST_SHARE * deviations)
        # A lone gap, as between a constant and a rare value, says little of the resolution.
        steps = np.where(np.isfinite(steps), np.minimum(steps, 4 * deviations), 0)
        scales = np.minimum(deviations, _LOCAL_SPREADS * local)
        tenth = len(rows) // 10
        bulk = (ordered[:, -1 - tenth] - ordered[:, tenth]) / _BULK_SPREADS
        filled = np.divide(local, bulk, out=np.ones(n_columns), where=bulk > local)
        varies = deviations > _ROUNDING * np.abs(medians)
        return cls(medians, deviations, scales, filled, steps, varies)

    def ridge(self, source: MemoryDataset, kind: str, *, with_rounding: bool = False) -> Ridge:
        """Return the default regularization, and on request the variance of rounding with it."""
        amounts = _RIDGE * np.square(self.scales)
        if with_rounding:
            amounts += np.square(self.steps) / 12
        relative = _RELATIVE_RIDGE[source.data.dtype.itemsize]
        if kind == "spherical":
            return Ridge(float(amounts[self.varies].mean()) if self.varies.any() else _RIDGE)
        # Any variance serves a constant column, if it is far above what rounding left there.
        idle = np.maximum(_RIDGE, np.square(np.where(self.varies, 0, self.deviations)) / _RIDGE)
        return Ridge(np.where(self.varies, amounts, idle), relative)


def _least_gaps(ordered: Floats) -> Floats:
    """Return the least positive difference in each sorted line of a matrix, or infinity."""
    gaps = np.diff(ordered)
    gaps[gaps == 0] = np.inf
    least: Floats = gaps.min(axis=1, initial=np.inf)
    return least


def local_spreads(ordered: NDArray[np.floating]) -> Floats:
    """Return the local spread of each sorted line of a matrix, or infinity if it is constant.

    It is the median m-spacing, scaled to equal the standard deviation of a normal sample. For g
    separate normal groups of equal size it is g times their own deviation, however far apart they
    lie. Spacings of zero, which come from repeated values, do not count.
    """
    n_lines, n_values = ordered.shape
    if n_values < 2:
        return np.full(n_lines, np.inf)
    lag = max(math.isqrt(n_values) // 2, 1)
    stride = max(lag // 4, 1)  # Neighboring spacings overlap, and tell nearly the same.
    spacings = ordered[:, lag::stride] - ordered[:, :-lag:stride]
    spacings.sort()
    n_zeros = np.count_nonzero(spacings == 0, axis=1)
    middles = spacings[np.arange(n_lines), (n_zeros + spacings.shape[1] - 1) // 2]
    return np.where(middles > 0, middles * (n_values / lag / _NORMAL_SPACING), np.inf)
