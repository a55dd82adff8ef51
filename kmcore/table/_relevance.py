"""Weighs the columns of a table by the signs that they carry clusters.

Clusters make columns depend on each other, or give one column several peaks. A column that shows
neither can only blur them, and a category of that kind would even be split along its values, since
that is what lowers the k-means objective most. A column that only repeats another is left out
first, since the two would depend on each other without any clusters.
"""

from __future__ import annotations

import statistics
from collections.abc import Container, Sequence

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
# A column repeats another that is filled in this share of its rows, and has this rank correlation.
_REPEAT_COVERAGE, _REPEAT_CORRELATION = 0.9, 0.999
# Pairs speak for a column if they agree with it by so many standard errors.
_PAIR_ERRORS, _MOST_PAIRS = 2.5, 5000


def weigh(
    table: TypedTable,
    features: Sequence[Feature],
    asked: Container[int],
    rng_key: int,
    n_threads: int,
) -> tuple[Floats, dict[int, int]]:
    """Return each feature's weight, from 0 to 1, and the place of the column that a place repeats.

    Weights are 1 if nothing tells the features apart. No place in `asked` counts as a repeat.
    """
    if table.n_rows < _FEWEST_ROWS or not 1 < len(features) <= _MOST_COLUMNS:
        return np.ones(len(features)), {}
    bins = [_bins(table, feature) for feature in features]
    shared, scores = _dependence(bins, table.n_rows, n_threads)
    # Of two columns that repeat each other, the fuller one stays.
    ranks = [(f.place not in asked, (b < 0).sum()) for f, b in zip(features, bins, strict=True)]
    kept, *others = sorted(range(len(features)), key=ranks.__getitem__)
    originals, repeats = [kept], {}
    for at in others:
        feature, nearest = features[at], features[originals[shared[at, originals].argmax()]]
        if feature.place not in asked and _repeats(table, feature, nearest):
            repeats[feature.place] = nearest.place
        else:
            originals.append(at)
    originals.sort()
    pairs, weights = np.ix_(originals, originals), np.zeros(len(features))
    weights[originals] = _by_dependence(shared[pairs], scores[pairs])
    for at in originals:
        if weights[at] < 1 and _has_peaks(table, features[at], rng_key):
            weights[at] = 1
    if not weights.any():
        weights[originals] = 1
    return weights, repeats


def _by_dependence(shared: Floats, scores: Floats) -> Floats:
    """Return the weights for the results of `_dependence`, or zeros if no pair is significant."""
    # Bonferroni's correction, over all pairs and then over a column's partners.
    n_partners = len(shared) - 1
    n_pairs = n_partners * len(shared) // 2
    if not n_pairs or scores.max() <= _normal_quantile(_FALSE_ALARMS / n_pairs):
        return np.zeros(len(shared))
    strengths = (shared * (scores > _normal_quantile(_FALSE_ALARMS / n_partners))).sum(axis=1)
    # A feature's variance then grows as a correlation does, with the root of the information.
    return np.asarray(np.sqrt(np.sqrt(strengths / strengths.max())))


def _repeats(table: TypedTable, feature: Feature, other: Feature) -> bool:
    """Tell whether two numeric columns have one order, or two others match one to one."""
    columns = table.column(feature.place), table.column(other.place)
    has_own = _is_filled(columns[0], feature)
    has_both = has_own & _is_filled(columns[1], other)
    if has_both.sum() < max(_REPEAT_COVERAGE * has_own.sum(), _FEWEST_ROWS // 2):
        return False
    (_, first, first_sizes), (_, second, second_sizes) = (
        np.unique(each[has_both], return_inverse=True, return_counts=True) for each in columns
    )
    if not (feature.scale and other.scale):
        n_combinations = len(np.unique(first * len(second_sizes) + second))
        return 1 < len(first_sizes) == len(second_sizes) == n_combinations <= len(first) // 2
    # Spearman's correlation, in which equal values share their mean rank.
    x, y = (
        (sizes.cumsum() - (sizes + len(codes)) / 2)[codes]
        for codes, sizes in ((first, first_sizes), (second, second_sizes))
    )
    return bool(abs((x * y).sum()) > _REPEAT_CORRELATION * np.sqrt((x * x).sum() * (y * y).sum()))


def _is_filled(values: Array, feature: Feature) -> Array:
    return np.asarray(~np.isnan(values) if feature.scale else values >= 0)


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
    levels = [np.unique(np.append(each[each >= 0], np.int64(0))) for each in bins]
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
