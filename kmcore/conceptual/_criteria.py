"""What `Cluster2` minimizes: a cost for each cluster, from the sums of its rows' features.

Rows come as levels (`_levels`). A blank has no features, and so costs nothing.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from kmcore._arrays import Array, Floats, Mask
from kmcore._numerics import log, log_or_zero
from kmcore.conceptual._levels import BLANK

# This is added to the variance of a standardized number, so that equal values have an entropy.
_LEAST_VARIANCE = 0.05


class Criterion(Protocol):
    """`features` has a line for each row. Its first entry is 1."""

    features: Floats

    def costs(self, sums: Floats) -> Floats:
        """Return the cost of each set of rows, from the sum of their features."""

    def objective(self, cost: float) -> float:
        """Return what users are told, for the total cost of a cover."""


class Sparseness:
    """The cells of a cluster's tightest rule, which are all combinations of its levels.

    Disjoint rules hold each distinct row once, so fewer cells in all mean fewer unobserved ones.
    """

    def __init__(self, levels: Array, is_ordered: Mask) -> None:
        indicators, self._starts = _indicators(levels)
        self._is_ordered = is_ordered
        self._n_observed = len(np.unique(levels[(levels != BLANK).all(axis=1)], axis=0))
        self.features = _features(indicators)

    def costs(self, sums: Floats) -> Floats:
        """Return the numbers of cells."""
        is_present, starts = sums[:, 1:] > 0, self._starts
        counts = np.add.reduceat(is_present, starts, axis=1, dtype=np.int32)
        places = np.arange(is_present.shape[1], dtype=np.int16)
        lows = np.minimum.reduceat(np.where(is_present, places, len(places)), starts, axis=1)
        highs = np.maximum.reduceat(places * is_present, starts, axis=1)
        extents = np.maximum(np.where(self._is_ordered, highs - lows + 1, counts), 1)
        return np.multiply.accumulate(extents, axis=1, dtype=np.float64)[:, -1]

    def objective(self, cost: float) -> float:
        """Return the number of cells that no row without blanks is in."""
        return cost - self._n_observed


class Entropy:
    """The logarithm of the number of cells that a cluster's typical rows fill, times its rows.

    That is the sum of the columns' entropies, for numbers that of a normal distribution. One odd
    row hardly changes it, whereas it can multiply the cells of the tightest rule.
    """

    def __init__(self, levels: Array, is_ordered: Mask, numbers: Floats) -> None:
        # A number with two values is a flag, whose variance would vanish on both sides of a split.
        is_normal = is_ordered & ((levels > 1) & (levels != BLANK)).any(axis=0)
        indicators, self._starts = _indicators(levels[:, ~is_normal])
        numbers = numbers[:, is_normal[is_ordered]]
        is_filled = ~np.isnan(numbers)
        scores = np.zeros(numbers.shape)
        for at, is_own in enumerate(is_filled.T):
            values = numbers[is_own, at] / np.abs(numbers[is_own, at]).max()
            scores[is_own, at] = (values - values.mean()) / values.std()
        self._ends = 1 + numbers.shape[1] * np.arange(4)
        self.features = _features(is_filled, scores, scores**2, indicators)

    def costs(self, sums: Floats) -> Floats:
        """Return the entropies in nats, times the filled cells."""
        _, cells, totals, squares, counts = np.split(sums, self._ends, axis=1)
        divisors = np.maximum(cells, 1)
        variances = squares / divisors - np.square(totals / divisors) + _LEAST_VARIANCE
        costs = np.zeros(len(sums))
        if cells.size:
            costs += (cells * log(variances / _LEAST_VARIANCE)).sum(axis=1) / 2
        if counts.size:
            cells = np.add.reduceat(counts, self._starts, axis=1)
            costs += (cells * log_or_zero(cells)).sum(axis=1)
            costs -= (counts * log_or_zero(counts)).sum(axis=1)
        return costs

    def objective(self, cost: float) -> float:
        """Return the mean entropy of a row."""
        return cost / len(self.features)


def _features(*parts: Array) -> Floats:
    return np.ascontiguousarray(np.column_stack([np.ones(len(parts[0])), *parts]))


def _indicators(levels: Array) -> tuple[Mask, Array]:
    """Return which level of each column each row has, and where each column's levels start."""
    sizes = np.where(levels == BLANK, 0, levels).max(axis=0).astype(np.intp) + 1
    starts = np.cumsum(sizes) - sizes
    of_column = np.repeat(np.arange(len(sizes)), sizes)
    return levels[:, of_column] == np.arange(len(of_column)) - starts[of_column], starts
