"""Each column as a few levels, which are what the rules of `Cluster2` can tell apart."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._columns import Column
from kmcore._estimator import record
from kmcore._native import engine
from kmcore._numerics import descending_ranks
from kmcore.description._numbers import roundings

# The levels of a column's values. The blank is one more, after them all.
BLANK = MOST_LEVELS = 32


class Levels(NamedTuple):
    """How one column's values become levels.

    Attributes
    ----------
    bounds : ndarray of float64
        For numbers and dates: a value is in the first level whose bound it does not exceed, or else
        in the one after the last bound.
    of_code : ndarray of uint8, or None
        For categories: the level of each. The rarest share one.
    has_blanks : bool
        Whether the fitted table had any.
    """

    bounds: Floats
    of_code: Array | None
    has_blanks: bool

    def apply(self, values: Array) -> Array:
        """Return each value's level. An unseen category counts as a blank."""
        if self.of_code is not None:
            return np.append(self.of_code, np.full(2, BLANK, np.uint8))[values]
        return np.where(np.isnan(values), BLANK, self.bounds.searchsorted(values)).astype(np.uint8)


LEVELS = record(Levels, *Levels._fields)


def learn_levels(column: Column, values: Array, sample: Array) -> Levels:
    """Return the levels of a column, from the values in a sample of its rows."""
    if column.kind == "category":
        codes = values[sample]
        counts = np.bincount(codes[codes >= 0], minlength=len(column.categories))
        ranks = descending_ranks(counts)
        of_code = np.minimum(ranks, MOST_LEVELS - 1).astype(np.uint8)
        return Levels(np.empty(0), of_code, bool(values.min() < 0))
    numbers = values[sample]
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    lasts = np.arange(len(distinct) - 1)
    if len(distinct) > MOST_LEVELS:
        # The borders of k-means fall in the gaps, where a rule's threshold belongs.
        shares = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
        merged, inverse = np.unique(shares, return_inverse=True)
        weights = np.asarray(np.bincount(inverse, counts), np.float64)
        centers = engine.optimal_centers(merged, weights, min(MOST_LEVELS, len(merged)))
        lasts = np.unique(shares.searchsorted((centers[:-1] + centers[1:]) / 2)) - 1
    bounds = [_round_bound(column, *distinct[last : last + 2].tolist()) for last in lasts]
    return Levels(np.array(bounds, np.float64), None, bool(np.isnan(values).any()))


def _round_bound(column: Column, below: float, above: float) -> float:
    """Return a round value near the middle of a gap. Between 3 and 4, it is 3."""
    if below % 1 == 0 and above - below == 1:
        return below
    middle = below / 2 + above / 2
    trials = itertools.chain(roundings(column, middle), [middle])
    is_central = (t for t in trials if abs(t - middle) <= (above - below) / 4 and t < above)
    return next(is_central, below)
