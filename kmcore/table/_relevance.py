"""Weighs the columns of a table by the signs that they carry clusters.

Clusters make columns depend on each other, or give one column several peaks. A column that shows
neither can only blur them, and a category of that kind would even be split along its values, since
that is what lowers the k-means objective most.
"""

from __future__ import annotations

import statistics
from collections.abc import Sequence

import numpy as np

from kmcore._arrays import Array, Floats, Int64s
from kmcore._columns import TypedTable
from kmcore._numerics import exp, log, log_or_zero, matmul
from kmcore._sampling import uniform
from kmcore.selection._separation import best_valley
from kmcore.table._encoding import Feature, encode

# With fewer rows, a test that finds nothing says nothing. More columns have too many pairs.
_FEWEST_ROWS, _MOST_COLUMNS = 50, 256
# Numbers are cut at quantiles into at most so many bins, and categories merged into so many.
_BINS, _LEVELS = 6, 12
# The chance that a column of noise is kept.
_FALSE_ALARMS = 0.01
# The log-likelihood ratio that a valley needs, and the intervals among which it is sought.
_VALLEY_EVIDENCE, _VALLEY_CUTS = 8, 9
# So few values are a code or a rating, whose dips mean nothing.
_RATINGS = 5
# Pairs speak for a column if they agree with it by so many standard errors.
_PAIR_ERRORS, _MOST_PAIRS = 2.5, 5000


def weigh(
    table: TypedTable, features: Sequence[Feature], rng_key: int, n_threads: int
) -> Floats | None:
    """Return each feature's weight, from 0 to 1, or None if nothing tells them apart."""
    if table.n_rows < _FEWEST_ROWS or not 1 < len(features) <= _MOST_COLUMNS:
        return None
    bins = [_bins(table, feature) for feature in features]
    shared, scores = _dependence(bins, table.n_rows, n_threads)
    # Bonferroni's correction, over a column's partners and then over all pairs.
    n_partners = len(features) - 1
    is_clear = scores > _normal_quantile(_FALSE_ALARMS / n_partners)
    weights = np.zeros(len(features))
    if scores.max() > _normal_quantile(2 * _FALSE_ALARMS / (n_partners * len(features))):
        strengths = (shared * is_clear).sum(axis=1)
        # A feature's variance then grows as a correlation does, with the root of the information.
        weights = np.sqrt(np.sqrt(strengths / strengths.max()))
    for at, feature in enumerate(features):
        if weights[at] < 1 and _has_peaks(table, feature, rng_key):
            weights[at] = 1
    return weights if weights.any() else None


def follows_pairs(
    table: TypedTable, few: TypedTable, features: Sequence[Feature], together: Int64s, apart: Int64s
) -> Array:
    """Tell for each feature whether must-links are close in it, and cannot-links far apart.

    Random pairs of the rows in `few` show what to expect.
    """
    step = 1 + (len(together) + len(apart)) // _MOST_PAIRS
    pairs = np.vstack([together, apart])[::step]
    signs = np.repeat([-1.0, 1.0], [len(together), len(apart)])[::step]
    given = table.take(pairs[:, 0]), table.take(pairs[:, 1])
    random = few, few.take(np.argsort(uniform(0, few.n_rows), kind="stable"))
    follows = []
    for feature in features:
        lengths, usual = (
            np.sqrt(np.square(encode(a, [feature]).matrix - encode(b, [feature]).matrix).sum(1))
            for a, b in (given, random)
        )
        error = usual.std() * np.sqrt(len(pairs) * (1 + len(pairs) / len(usual)))
        follows.append((signs * (lengths - usual.mean())).sum() > _PAIR_ERRORS * error)
    return np.array(follows, bool)


def _normal_quantile(tail: float) -> float:
    """Return the score that a normal variable passes so often, in digits that all CPUs share."""
    return round(-statistics.NormalDist().inv_cdf(tail), 6)


def _bins(table: TypedTable, feature: Feature) -> Array:
    """Return each cell's bin, or -1 for a blank."""
    values = table.column(feature.place)
    if feature.scale is None:
        return np.minimum(feature.slots_of(values), _LEVELS - 1)
    filled = np.sort(values[~np.isnan(values)])
    if not len(filled):
        return np.full(len(values), -1)
    count = int(np.clip(np.sqrt(len(filled) / 16), 2, _BINS))
    cuts = filled[np.arange(1, count) * len(filled) // count]
    # A value that holds a cut has a bin to itself if it is common, as the zero of an amount is.
    sizes = np.searchsorted(filled, cuts, "right") - np.searchsorted(filled, cuts)
    bins = np.searchsorted(cuts, values, "right")
    bins += np.searchsorted(cuts[2 * count * sizes > len(filled)], values)
    return np.where(np.isnan(values), -1, bins)


def _dependence(bins: list[Array], n_rows: int, n_threads: int) -> tuple[Floats, Floats]:
    """Return the mutual information of each pair of columns beyond chance, and its normal score.

    Each pair is judged by the G-test, on the rows that have both cells.
    """
    levels = [np.unique(np.append(each[each >= 0], 0)) for each in bins]
    starts = np.cumsum([0, *map(len, levels)])[:-1]
    marks = np.vstack([*map(np.equal.outer, levels, bins)], dtype=np.float64)
    counts = matmul(marks, marks.T, n_threads)
    margins = np.add.reduceat(counts, starts, axis=1)
    totals = np.add.reduceat(margins, starts)

    def summed(cells: Array) -> Floats:
        return np.asarray(np.add.reduceat(cells, starts))

    joint = summed(np.add.reduceat(counts * log_or_zero(counts), starts, axis=1))
    single = summed(margins * log_or_zero(margins))
    g = 2 * np.maximum(joint - single - single.T + totals * log_or_zero(totals), 0)
    free = np.maximum(summed((margins > 0) * 1.0) - 1, 0)
    degrees = np.maximum(free * free.T, 1)
    # Williams' correction, for cells with few rows.
    rarity = totals * summed((margins > 0) / np.maximum(margins, 1)) - 1
    g /= 1 + np.minimum(rarity * rarity.T / (6 * np.maximum(totals, 1) * degrees), 0.25)
    # The cube root of a chi-squared variable is nearly normal (Wilson and Hilferty 1931).
    variance = 2 / (9 * degrees)
    scores = (exp(log(np.maximum(g / degrees, 1e-9)) / 3) - 1 + variance) / np.sqrt(variance)
    np.fill_diagonal(scores, 0)
    return np.maximum(g - degrees, 0) / (2 * n_rows), scores


def dithered(values: Floats, rng_key: int) -> Floats:
    """Spread each number over the usual step between two, which fills the gaps of rounding."""
    steps = np.diff(np.unique(values[~np.isnan(values)]))
    step = np.quantile(steps, 0.5, method="lower") if len(steps) else 0
    return np.asarray(values + step * (uniform(rng_key, len(values)) - 0.5))


def _has_peaks(table: TypedTable, feature: Feature, rng_key: int) -> bool:
    values = table.column(feature.place)
    if feature.scale is None or len(np.unique(values := values[~np.isnan(values)])) <= _RATINGS:
        return False
    scores = feature.scale.apply(dithered(values, rng_key))
    # Clipping piles up the tails.
    scores = scores[(scores > scores.min(initial=0)) & (scores < scores.max(initial=0))]
    if len(scores) < _FEWEST_ROWS // 2:
        return False
    shares = np.linspace(0, 1, _VALLEY_CUTS)
    cuts = np.quantile(scores, shares, method="nearest")
    ends = np.unique(np.append(cuts, cuts[0] + shares * (cuts[-1] - cuts[0])).round(6))
    return len(ends) > 3 and best_valley(scores, np.ones(len(scores)), ends) >= _VALLEY_EVIDENCE
