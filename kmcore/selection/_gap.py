"""The gap statistic (Tibshirani, Walther and Hastie 2001), and a test for any clusters at all.

The reference is a uniform box along the principal axes. It has the rows' variances where the paper
takes their ranges, which an outlier or a long tail stretches. k-means is blind to rotation, so the
variances are all that it takes to draw one.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._input import as_data
from kmcore._lloyd import Source, group_means
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._random import Purpose, stream_for
from kmcore.selection._criteria import log_shares
from kmcore.selection._path import Path
from kmcore.selection._spectrum import principal_variances

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._progress import Progress
    from kmcore.selection._path import Solution

# A gap shows structure if it exceeds so many standard errors, enough for a look at dozens of k...
_ERRORS = 3

# ...and then this much over the effective number of columns. One convex shape can suit some k a
# little better than a box does, as a disc suits 3, and enough rows make that significant.
_MARGIN = 0.1

# A sample can miss a tiny or heavy cluster. All rows show it if their gap passes the bound by this
# much, the logarithm of 2, which is far more than the luck of a fair sample explains.
_MISSED = 0.693


class Gap(NamedTuple):
    """The gap and its standard error for each k, and whether any shows structure."""

    values: NDArray[np.float64]
    errors: NDArray[np.float64]
    has_structure: bool


class _Box(NamedTuple):
    middle: NDArray[np.float64]
    variances: NDArray[np.float64]

    def draw(self, stream: int, n_rows: int) -> NDArray[np.float64]:
        numbers = engine.integers(stream, n_rows * len(self.middle)).reshape(n_rows, -1)
        return np.asarray(self.middle + (numbers * 2.0**-64 - 0.5) * np.sqrt(12 * self.variances))

    def effective_columns(self) -> float:
        """Return how many equal variances would be as evenly spread as these."""
        shares = self.variances / math.fsum(self.variances)
        return 1 / math.fsum(shares * shares)


def gap_statistic(
    source: Source,
    found: list[Solution],
    overall: list[Solution],
    ks: list[int],
    n_references: int,
    seed: int,
    bar: Progress,
) -> Gap:
    """Compare the solutions of dense rows with those of boxes, found with the same effort.

    Each box has as many rows, with the same weights. `found` may end early, at no cost.
    `overall` holds the solutions for all rows, of which `source` may be a sample.
    """
    if len(found) == 1:
        return Gap(np.zeros(len(ks)), np.zeros(len(ks)), len(ks) > 1)
    box, n_rows, threads = _box_like(source), source.data.shape[0], source.n_threads
    curves = np.empty((n_references, len(ks)))
    for attempt, curve in enumerate(curves):
        rows = box.draw(stream_for(seed, Purpose.GAP_ROWS, attempt), n_rows)
        reference = Source(as_data(rows, threads), source.weights, source.metric, threads)
        path = Path(reference, stream_for(seed, Purpose.GAP_STARTS, attempt))
        curve[:] = log_shares(path.solve(ks, bar), len(ks))
    with np.errstate(invalid="ignore"):  # Weights can be so uneven that a box too ends at no cost.
        values = curves.mean(axis=0) - log_shares(found, len(ks))
        overall_values = curves.mean(axis=0) - log_shares(overall, len(ks))
        errors = curves.std(axis=0, ddof=1) * math.sqrt(1 + 1 / n_references)
    bound = _ERRORS * errors + _MARGIN / box.effective_columns()
    return Gap(values, errors, bool((np.fmax(values, overall_values - _MISSED) > bound).any()))


def _box_like(source: Source) -> _Box:
    data, threads = source.data, source.n_threads
    n_rows, n_columns = data.shape
    require_memory(32 * n_rows * n_columns, "The gap statistic")
    weights = np.ones(n_rows) if source.weights is None else source.weights
    mean = group_means(data, None, 1, source.weights, threads)[0]
    offsets = (np.asarray(data.values) - mean) * np.sqrt(weights / math.fsum(weights))[:, None]
    length = math.sqrt(math.fsum(mean * mean)) if source.metric == "cosine" else 0
    if length == 0:
        variances = principal_variances(offsets / np.abs(offsets).max(), threads)
        return _Box(np.zeros(len(variances)), variances)
    # Directions depend on where the box lies, so the mean's direction is an axis of its own.
    along = engine.project(engine.Rows(offsets), np.zeros(n_columns), mean / length, threads)
    across = principal_variances(offsets - along[:, None] * (mean / length), threads)
    return _Box(np.append(length, 0 * across), np.append(math.fsum(along * along), across))
