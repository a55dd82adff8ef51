"""The summaries of a table's clusters.

A column's score is the largest difference between the cluster and the other rows in the share that
falls into one range or one set of categories. That is Kuiper's statistic for numbers, and the total
variation distance for categories. So all kinds of column share one scale, and units do not matter.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from kmcore import _display
from kmcore._arrays import Array, Floats, Indices, Int32s
from kmcore._columns import Column, TypedTable
from kmcore._input._cells import check_magnitudes
from kmcore._native import engine
from kmcore.description._numbers import all_roughly, cell_text, quantile, sorted_filled
from kmcore.description._rules import Candidate, Condition, find_rule
from kmcore.description._sample import Sample
from kmcore.description._summaries import LEAST_SCORE, Bars, Histogram, Mark, Rule, Summary

_RANK_BINS, _HISTOGRAM_BINS = 64, 24

# The columns of the highest scores that a rule may use.
_CANDIDATES = 8

# Kuiper's statistic exceeds so many standard errors by chance about once in 100 times.
_CHANCE_ERRORS = 2.0
# A higher score is shown even if there are too few rows to rule out chance.
_PLAIN_SCORE = 0.75


class _Numbers:
    """A column of numbers or dates in the sample.

    `scores` has each cluster's score, `chance` the score that chance may give it, and `costs` says
    from 0 to 1 how far each row is from the middle of its cluster.
    """

    def __init__(self, column: Column, values: Array, sample: Sample) -> None:
        self.column, self._sample = column, sample
        self.values = np.asarray(values[sample.rows], np.float64)
        check_magnitudes(self.values, f"Column {column.name!r} of X", sample.rows)
        # NumPy's vectorized argsort does not take NaN, so blanks sort as infinity.
        order = np.fmin(self.values, math.inf).argsort().astype(np.int32)
        ordered = engine.OrderedColumn(self.values, order)
        self.candidate = Candidate(column, self.values, ordered)
        bins, self.costs = sample.grouped.rank_bins(ordered, _RANK_BINS)
        own, others, overall = sample.grouped.shares(bins, _RANK_BINS + 1)
        self._blanks, self._overall_blanks = own[:, 0].tolist(), overall.item(0)
        # The blanks lie between the two ends, so a range may take them in or leave them out.
        self.scores = engine.kuiper(own, others)
        self.chance = _CHANCE_ERRORS * sample.standard_errors

    @functools.cached_property
    def _overall(self) -> tuple[Floats, list[float]]:
        """The values of all rows, and their 2nd, 50th and 98th percentiles."""
        values = sorted_filled(self.values[self._sample.is_uniform])
        values = values if len(values) else sorted_filled(self.values)
        return values, [quantile(values, share) for share in (0.02, 0.5, 0.98)]

    def mark(self, cluster: int) -> Mark:
        own = sorted_filled(self.values[self._sample.members[cluster]])
        everyone, (least, overall, most) = self._overall
        blanks, parts = (self._blanks[cluster], self._overall_blanks), []
        low, median, high = quantile(own, 0.25), quantile(own, 0.5), quantile(own, 0.75)
        if low < high:
            shown = all_roughly(self.column, (median, overall, low, high), high - low)
            parts.append("median {} (overall {}), middle half {} to {}".format(*shown))
        elif len(own):  # Most rows have one value, as in a column of flags, so its share says more.
            shares = (
                np.mean(each == median) * (1 - blank)
                for each, blank in zip((own, everyone), blanks, strict=True)
            )
            parts.append(_display.share_beside_overall(cell_text(self.column, median), *shares))
        if not parts or abs(blanks[0] - blanks[1]) >= LEAST_SCORE:
            parts.append(_display.share_beside_overall("blank", *blanks))
        bars: Bars | Histogram
        if blanks[0] > 0.5:
            bars = Bars(np.array(blanks[:1]), np.array(blanks[1:]), ["blank"])
        else:
            bars = self._histogram(own, everyone, min(least, low), max(most, high))
        medians = self._in_users_terms(median), self._in_users_terms(overall)
        score = float(self.scores[cluster])
        return Mark(self.column.name, score, None, *medians, ", ".join(parts), bars)

    def _in_users_terms(self, value: float) -> object:
        if self.column.kind != "date":
            return float(value)
        return None if math.isnan(value) else np.datetime64(round(value), "s").item()

    def _histogram(self, own: Floats, everyone: Floats, low: float, high: float) -> Histogram:
        """Count the values from `low` to `high`. The bars at the ends take those beyond."""
        n_bins = _HISTOGRAM_BINS
        if _are_whole(own) and _are_whole(everyone[:: 1 + len(everyone) // 100]):
            # Each bar gets as many whole numbers, or the histogram would look like a comb.
            low, count = math.floor(low), math.ceil(high) - math.floor(low) + 1
            width = float(math.ceil(count / n_bins))
            n_bins, high = math.ceil(count / width), math.ceil(high)
        else:
            width = (high - low) / n_bins or 1.0
        heights = engine.histogram(own, low, width, n_bins)
        overall = engine.histogram(everyone, low, width, n_bins)
        return Histogram(heights, overall, self.column, low, high)


def _are_whole(values: Floats) -> bool:
    # The first value settles it for most columns of fractions.
    return not values.item(0) % 1 and not np.count_nonzero(values % 1)


class _Categories:
    """A column of categories in the sample, with the attributes of `_Numbers`."""

    def __init__(self, column: Column, values: Array, sample: Sample) -> None:
        self.column, self.values, self._sample = column, values[sample.rows], sample
        self.candidate, n_codes = Candidate(column, self.values, None), len(column.categories) + 1
        own, others, self._overall = sample.grouped.shares(self.values + 1, n_codes)
        self.scores = np.abs(own - others).sum(axis=1) / 2
        # The mean that chance gives grows with the number of categories.
        expected = np.sqrt(self._overall * (1 - self._overall) / (2 * math.pi)).sum()
        self.chance = (expected + _CHANCE_ERRORS / 2) * sample.standard_errors
        self.costs = (1 - own[sample.codes, self.values + 1]).astype(np.float32)

    def mark(self, cluster: int) -> Mark:
        codes, overall = self.values[self._sample.members[cluster]], self._overall
        own = np.bincount(codes + 1, minlength=len(overall)) / len(codes)
        names, named = ["blank", *self.column.categories], _display.telling_categories(own, overall)
        first = named[0]
        return Mark(
            self.column.name,
            float(self.scores[cluster]),
            names[first] if first else None,
            float(own[first]),
            float(overall[first]),
            _display.categories_beside_overall(names, own, overall),
            Bars(own[named], overall[named], [_display.as_text(names[at]) for at in named]),
        )


def summarize_table(
    table: TypedTable, codes: Int32s, sizes: Indices, n_columns: int, n_typical: int
) -> list[Summary]:
    """Return the summary of each cluster, under its number."""
    sample, used = Sample.draw(codes, sizes), table.used
    columns = [
        (_Categories if column.kind == "category" else _Numbers)(column, values, sample)
        for column, values in used
    ]
    shape = len(columns), len(sizes)
    scores = np.array([each.scores for each in columns]).reshape(shape) * (sizes < table.n_rows)
    chance = np.array([each.chance for each in columns]).reshape(shape)
    is_marked = scores >= chance.clip(LEAST_SCORE, _PLAIN_SCORE)
    # A column counts by its score, and a little in any case.
    costs = np.zeros(len(sample.rows))
    for each, weights in zip(columns, scores + LEAST_SCORE, strict=True):
        costs += each.costs * weights[sample.codes]

    # Rounding keeps columns with equal scores in the table's order.
    orders = (-scores.T.round(9)).argsort(kind="stable")
    summaries = []
    for cluster, (members, order) in enumerate(zip(sample.members, orders, strict=True)):
        marked = order[is_marked[:, cluster][order]].tolist()
        candidates = {at: columns[at].candidate for at in marked[:_CANDIDATES]}
        is_other, size = sample.is_uniform & (sample.codes != cluster), int(sizes[cluster])
        weight = (
            (table.n_rows - size) / max(int(np.count_nonzero(is_other)), 1) * len(members) / size
        )
        conditions = find_rule(candidates, members, is_other, weight)
        rule = _measured(conditions, used, codes, cluster, size)
        typical = sample.rows[members[costs[members].argsort(kind="stable")[:n_typical]]]
        cells = [(used[at][0], used[at][1][typical]) for at in order[:n_columns].tolist()]
        marks = [columns[at].mark(cluster) for at in marked[:n_columns]]
        summaries.append(Summary(cluster, cluster, size, marks, rule, typical.tolist(), cells))
    return summaries


def _measured(
    conditions: dict[int, Condition],
    used: list[tuple[Column, Array]],
    codes: Int32s,
    cluster: int,
    size: int,
) -> Rule:
    """Write a rule, and count its hits among all rows."""
    if not conditions:
        return Rule()
    (first, condition), *others = conditions.items()
    rows = condition.holds(used[first][1]).nonzero()[0]
    for at, condition in others:
        rows = rows[condition.holds(used[at][1][rows])]
    hits = int(np.count_nonzero(codes[rows] == cluster))
    text = " and ".join(condition.text(used[at][0]) for at, condition in conditions.items())
    return Rule(text, hits / len(rows), hits / size)
