"""A short rule for one cluster: a conjunction of ranges and sets of categories.

Conditions are added greedily to raise the F1 score, the harmonic mean of precision and coverage.
After each addition the earlier conditions are fitted again, and dropped if they no longer help. F1
is a ratio, so the best condition on one column comes from Dinkelbach's iteration: for a trial
score, each row has a fixed gain or loss, and the best range is a maximum subarray. For ranges, that
runs in src/methods/description/best_range.c.
"""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Mask
from kmcore._columns import Column
from kmcore._display import column_title, one_line
from kmcore._native import engine
from kmcore.description._numbers import exactly, roundings, sorted_filled
from kmcore.description._summaries import LEAST_GAIN, MOST_CONDITIONS

# A rounder bound, or none, may cost this part of the F1 score.
_ROUNDING_LOSS = 0.002
_MOST_NAMED = 4
_MOST_ITERATIONS = 8


class Range(NamedTuple):
    """The values from `low` to `high`, both included. With NaN for both, the blanks."""

    low: float
    high: float

    def holds(self, values: Array) -> Mask:
        """Tell which values meet the condition."""
        if math.isnan(self.low):
            return np.asarray(np.isnan(values))
        values = np.asarray(values, np.float64)
        return (values >= self.low) & (values <= self.high)

    def text(self, column: Column) -> str:
        """Write the condition."""
        name = column_title(column.name)
        if math.isnan(self.low):
            return f"{name} is blank"
        low, high = (exactly(column, end) if math.isfinite(end) else "" for end in self)
        if low and high:
            return f"{name} = {low}" if low == high else f"{low} <= {name} <= {high}"
        if low or high:
            return f"{name} >= {low}" if low else f"{name} <= {high}"
        return f"{name} is not blank"


class Among(NamedTuple):
    """The categories whose codes are `named`, or all others. The blank is -1."""

    named: list[int]
    is_negated: bool

    def holds(self, values: Array) -> Mask:
        """Tell which values meet the condition."""
        return np.asarray(np.logical_or.reduce([values == c for c in self.named]) ^ self.is_negated)

    def text(self, column: Column) -> str:
        """Write the condition."""
        names = " or ".join(one_line(column.show(code)) or "blank" for code in self.named)
        names = f"({names})" if len(self.named) > 1 else names
        return f"{column_title(column.name)} is {'not ' * self.is_negated}{names}"


Condition = Range | Among


class Candidate(NamedTuple):
    """A column, with its values in the cluster and outside it."""

    column: Column
    own: Array
    others: Array


class _Goal(NamedTuple):
    """The cluster's rows in the sample, and how many of those each other row stands for."""

    n_own: int
    weight: float

    def f1(self, hits: Any, misses: Any) -> float:
        return float(2 * hits / (self.n_own + hits + self.weight * misses))

    def gains(self, hits: Array, misses: Array, trial: float) -> Floats:
        """Return amounts whose sum exceeds ``trial * n_own`` just if F1 exceeds `trial`."""
        return np.asarray((2 - trial) * hits - trial * self.weight * misses)


def find_rule(candidates: dict[int, Candidate], weight: float) -> dict[int, Condition]:
    """Return conditions on some columns. Each row outside the cluster counts `weight` times."""
    if not candidates:
        return {}
    first = next(iter(candidates.values()))
    goal, rule = _Goal(len(first.own), weight), dict[int, Condition]()

    def meeting(keys: Iterable[int]) -> tuple[Mask, Mask]:
        is_own, is_other = np.ones(len(first.own), bool), np.ones(len(first.others), bool)
        for key in keys:
            is_own &= rule[key].holds(candidates[key].own)
            is_other &= rule[key].holds(candidates[key].others)
        return is_own, is_other

    def best_condition(
        keys: Iterable[int], fixed: Iterable[int], to_beat: float
    ) -> tuple[float, int, Condition]:
        (is_own, is_other), found = meeting(fixed), []
        for key in keys:
            column, own, others = candidates[key]
            candidate = Candidate(column, own[is_own], others[is_other])
            if column.kind == "category":
                score, condition = _best_categories(candidate, goal)
            else:
                score, condition = _best_range(candidate, goal, to_beat)
            found.append((score, key, condition))
            if (to_beat := max(to_beat, score)) >= 1:
                break
        return max(found, key=lambda each: each[0])

    reached = goal.f1(len(first.own), len(first.others))
    for _ in range(2 * MOST_CONDITIONS):
        # A cluster of nearly all rows leaves little to gain, but still deserves one condition.
        needed, unused = reached + LEAST_GAIN * bool(rule), [k for k in candidates if k not in rule]
        if needed >= 1 or not unused or len(rule) == MOST_CONDITIONS:
            break
        score, key, condition = best_condition(unused, rule, needed)
        if score <= needed:
            break
        rule[key], reached = condition, score
        for key in list(rule)[:-1]:
            score, _, condition = best_condition([key], rule.keys() - {key}, reached)
            if score > reached:
                rule[key], reached = condition, score
            without = goal.f1(*map(np.count_nonzero, meeting(rule.keys() - {key})))
            if reached < without + LEAST_GAIN:
                del rule[key]
                reached = without
    return rule


def _best_range(candidate: Candidate, goal: _Goal, to_beat: float) -> tuple[float, Condition]:
    """Return the best range. Its bounds are rounded, unless its score is below `to_beat`."""
    own, others = sorted_filled(candidate.own), sorted_filled(candidate.others)
    of_blanks = goal.f1(len(candidate.own) - len(own), len(candidate.others) - len(others))
    if not len(own):
        return of_blanks, Range(math.nan, math.nan)
    *bounds, score = engine.best_range(own, others, *goal, _MOST_ITERATIONS)
    if of_blanks > score:
        return of_blanks, Range(math.nan, math.nan)
    if score < to_beat or (bounds[0] == bounds[1] and len(own) > 1):
        return score, Range(*bounds)

    # For one value at a time, `bisect` on a memoryview is several times faster than NumPy.
    inside: Any = own.data
    outside: Any = others.data

    def score_of(low: float, high: float) -> float:
        hits = bisect_right(inside, high) - bisect_left(inside, low)
        misses = bisect_right(outside, high) - bisect_left(outside, low)
        return goal.f1(hits, misses) if low <= high else 0.0

    # A rule without an error stays so.
    least = score * (1 - _ROUNDING_LOSS) if score < 1 else score
    for side, endless in enumerate((-math.inf, math.inf)):
        end = bounds[side]
        # The middle of the gap to the nearest row that is left out suits new rows best.
        nearest = bisect_right(outside, end) if side else bisect_left(outside, end) - 1
        middle = (outside[nearest] + end) / 2 if 0 <= nearest < len(outside) else end
        for bounds[side] in itertools.chain([endless], roundings(candidate.column, middle), [end]):
            if score_of(*bounds) >= least:
                break
    return score_of(*bounds), Range(*bounds)


def _best_categories(candidate: Candidate, goal: _Goal) -> tuple[float, Condition]:
    n_codes = len(candidate.column.categories) + 1
    hits, misses = (np.bincount(codes + 1, minlength=n_codes) for codes in candidate[1:])
    found = []
    for is_negated in (False, True):
        best = 0.0, Among([int(hits.argmax()) - 1], False)
        trial = goal.f1(hits.sum(), misses.sum())
        for _ in range(_MOST_ITERATIONS):
            # The cost of naming a category keeps out those that hardly matter.
            worth = goal.gains(hits, misses, trial) * (-1 if is_negated else 1)
            named = np.argsort(-worth, kind="stable")[:_MOST_NAMED]
            named = named[: max(np.count_nonzero(worth[named] > _ROUNDING_LOSS * goal.n_own), 1)]
            is_in = np.isin(np.arange(n_codes), named) ^ is_negated
            trial = goal.f1(hits[is_in].sum(), misses[is_in].sum())
            if trial <= best[0]:
                break
            best = trial, Among(sorted((named - 1).tolist()), is_negated)
        found.append(best)
    # "is not" must be clearly better, or as good with fewer names.
    plain, negated = found
    margin = LEAST_GAIN if len(negated[1].named) >= len(plain[1].named) else 0
    return negated if negated[0] >= plain[0] + margin else plain
