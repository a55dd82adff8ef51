"""The gap statistic (Tibshirani, Walther and Hastie 2001), which `choose_k` uses.

The reference is a uniform box along the principal axes. It has the rows' variances where the paper
takes their ranges, which an outlier or a long tail stretches. k-means is blind to rotation, so the
variances are all that it takes to draw one.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats
from kmcore._data import MemoryDataset, float_as_cost, group_means
from kmcore._input import as_data
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._numerics import log
from kmcore._sampling import Purpose, closed_uniform, derive_key
from kmcore.selection._criteria import log_shares
from kmcore.selection._path import Path, Solution
from kmcore.selection._rounding import dense_rows
from kmcore.selection._spectrum import principal_variances

if TYPE_CHECKING:
    from kmcore._progress import Progress

# A gap shows structure if it exceeds so many standard errors, enough for a look at dozens of k...
_ERRORS = 3

# ...and then this much over the effective number of columns. One convex shape can suit some k a
# little better than a box does, as a disc suits 3, and enough rows make that significant.
_MARGIN = 0.1

# A sample can miss a tiny or heavy cluster. All rows show it if their gap passes the bound by this
# much, the logarithm of 2, which is far more than the luck of a fair sample explains.
_MISSED = 0.693

# Corners alone give a gap of up to about 0.2, as in a uniform triangle. One past this bound needs
# either clusters or long tails.
_BEYOND_CORNERS = 0.3


class Gap(NamedTuple):
    """The gap and its standard error for each k, and what they show.

    `beats_box` says that some k fits the rows clearly better than it fits a box, and
    `is_conclusive` that neither corners nor long tails explain it. `references` has the boxes' mean
    log share of SSE for each k, and then for the solution beyond the largest.
    """

    values: Floats
    errors: Floats
    references: Floats
    n_references: int
    beats_box: bool
    is_conclusive: bool
    has_long_tails: bool


class _Box(NamedTuple):
    middle: Floats
    variances: Floats

    def draw(self, rng_key: int, n_rows: int) -> Floats:
        numbers = closed_uniform(rng_key, n_rows * len(self.middle)).reshape(n_rows, -1)
        return np.asarray(self.middle + (numbers - 0.5) * np.sqrt(12 * self.variances))

    def major_axes(self, k: int) -> _Box:
        """Return the box without the axes that k clusters would not cut. Variances must descend.

        This is reverse water-filling: an axis is cut only once all longer ones are cut to its size.
        """
        logs = log(self.variances)
        log_cells = (logs.cumsum() - logs * np.arange(1, len(logs) + 1)) / 2
        n_axes = np.count_nonzero(log_cells <= log(float(k)))
        return _Box(self.middle[:n_axes], self.variances[:n_axes])

    def effective_columns(self) -> float:
        """Return how many equal variances would be as evenly spread as these."""
        shares = self.variances / math.fsum(self.variances)
        return 1 / math.fsum(shares * shares)


def gap_statistic(
    source: MemoryDataset,
    found: list[Solution],
    overall: list[Solution],
    ks: list[int],
    steps: Floats,
    n_references: int,
    seed: int,
    bar: Progress,
    *,
    is_rough: bool = False,
) -> Gap:
    """Compare the solutions of the rows with those of boxes, found with the same effort.

    Each box has as many rows, with the same weights. `found` may end early, at no cost.
    `overall` holds the solutions for all rows, of which `source` may be a sample. The columns are
    rounded to `steps`. A rough gap takes less effort, and is no basis for a test.
    """
    if len(found) == 1:
        zeros = np.zeros(len(ks))
        return Gap(zeros, zeros, np.zeros(len(ks) + 1), 0, len(ks) > 1, len(ks) > 1, False)
    box, n_rows, threads = _box_like(source), source.data.shape[0], source.n_threads
    drawn = box.major_axes(ks[-1]) if is_rough else box
    minor = math.fsum(box.variances[len(drawn.variances) :])
    curves = np.empty((n_references, len(ks) + 1))
    for restart, curve in enumerate(curves):
        rows = drawn.draw(derive_key(seed, Purpose.GAP_ROWS, restart), n_rows)
        reference = MemoryDataset(as_data(rows, threads), source.weights, source.metric, threads)
        rng_key = derive_key(seed, Purpose.GAP_INITIALIZATION, restart)
        path = Path(reference, rng_key, is_rough=is_rough)
        *solutions, beyond = (
            _with_variance(each, minor * (1 - each.k / n_rows))
            for each in [*path.solve(ks, bar), path.beyond]
        )
        curve[:] = *log_shares(solutions, len(ks)), log_shares([solutions[0], beyond], 2)[1]
    with np.errstate(invalid="ignore"):  # Weights can be so uneven that a box too ends at no cost.
        means = curves.mean(axis=0)
        values, corrected, corrected_overall = (
            means[:-1] - log_shares(each, len(ks))
            for each in (found, _unrounded(found, steps), _unrounded(overall, steps))
        )
        errors = curves[:, :-1].std(axis=0, ddof=1) * math.sqrt(1 + 1 / n_references)
    columns = box.effective_columns()
    bound = _ERRORS * errors + _MARGIN / columns
    beats_box = bool((np.fmax(corrected, corrected_overall - _MISSED) > bound).any())
    is_large = bool((corrected > np.maximum(bound, _BEYOND_CORNERS)).any())
    # A Gaussian has this kurtosis of the distance from its mean.
    has_long_tails = _kurtosis(source, found[0]) > 1 + 2 / columns
    is_conclusive = is_large and not has_long_tails
    # Nothing but repeated rows is left in any cluster.
    is_conclusive |= beats_box and overall[-1].cost == 0 and not steps.any()
    return Gap(values, errors, means, n_references, beats_box, is_conclusive, has_long_tails)


def _unrounded(found: list[Solution], steps: Floats) -> list[Solution]:
    """Add the cost that the rows would have if each were spread evenly over its steps."""
    return [_with_variance(each, math.fsum(steps * steps) / 12) for each in found]


def _with_variance(solution: Solution, variance: float) -> Solution:
    """Add this much to each row's squared distance from its center."""
    extra = float_as_cost(math.fsum(solution.sizes) * variance)
    return solution._replace(cost=solution.cost + extra)


def _kurtosis(source: MemoryDataset, whole: Solution) -> float:
    """Return the mean fourth power of the distance from the mean, over the squared variance."""
    sq_distances = engine.distances_to(source.rows, whole.outcome.centers, None, source.n_threads)
    sq_distances /= sq_distances.max()
    weights = np.ones(len(sq_distances)) if source.weights is None else source.weights
    shares = weights * sq_distances / math.fsum(weights * sq_distances)
    return math.fsum(shares * sq_distances) * math.fsum(weights) / math.fsum(weights * sq_distances)


def _box_like(source: MemoryDataset) -> _Box:
    data, threads = source.data, source.n_threads
    n_rows, n_columns = data.shape
    require_memory(32 * n_rows * n_columns, "The gap statistic")
    weights = np.ones(n_rows) if source.weights is None else source.weights
    mean = group_means(source)[0]
    offsets = (dense_rows(source) - mean) * np.sqrt(weights / math.fsum(weights))[:, None]
    length = math.sqrt(math.fsum(mean * mean)) if source.metric == "cosine" else 0
    if length == 0:
        variances = principal_variances(offsets / np.abs(offsets).max(), threads)
        return _Box(np.zeros(len(variances)), variances)
    # Directions depend on where the box lies, so the mean's direction is an axis of its own.
    along = engine.project(engine.Rows(offsets), np.zeros(n_columns), mean / length, threads)
    across = principal_variances(offsets - along[:, None] * (mean / length), threads)
    return _Box(np.append(length, 0 * across), np.append(math.fsum(along * along), across))
