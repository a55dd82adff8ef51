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
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Mask
from kmcore._columns import Column
from kmcore._display import column_title, one_line
from kmcore._native import engine
from kmcore.description._numbers import exactly, roundings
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
        if self.low == -math.inf:
            return values <= self.high
        if self.high == math.inf:
            return values >= self.low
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
    """A column, with its values in the sample. Numbers and dates also have their order."""

    column: Column
    values: Array
    ordered: engine.OrderedColumn | None


class _Goal(NamedTuple):
    """The cluster's rows in the sample, and how many of those each other row stands for."""

    n_own: int
    weight: float

    def f1(self, hits: Any, misses: Any) -> float:
        return float(2 * hits / (self.n_own + hits + self.weight * misses))

    def f1_of(self, roles: Array) -> float:
        hits = int(np.count_nonzero(roles == engine.ROLE_OWN))
        return self.f1(hits, int(np.count_nonzero(roles)) - hits)

    def gains(self, hits: Array, misses: Array, trial: float) -> Floats:
        """Return amounts whose sum exceeds ``trial * n_own`` just if F1 exceeds `trial`."""
        return np.asarray((2 - trial) * hits - trial * self.weight * misses)


def find_rule(
    candidates: dict[int, Candidate], members: Indices, is_other: Mask, weight: float
) -> dict[int, Condition]:
    """Return conditions on some columns that tell the cluster's members from the other rows.

    Each of those other rows counts `weight` times.
    """
    goal, rule, meets = _Goal(len(members), weight), dict[int, Condition](), dict[int, Mask]()
    all_roles = is_other * np.uint8(engine.ROLE_OTHER)
    all_roles[members] = engine.ROLE_OWN

    def roles_under(keys: Iterable[int]) -> Array:
        """Return the role of each row, or 0 for one that fails a condition."""
        roles = all_roles
        for key in keys:
            roles = roles * meets[key].view(np.uint8)
        return roles

    def adopt_best(keys: Iterable[int], roles: Array, to_beat: float) -> float:
        """Put the best condition on one of these columns into the rule, and return its score.

        If none scores more than `to_beat`, return that and leave the rule as it is.
        """
        best = None
        for key in keys:
            column, values, ordered = candidates[key]
            found: tuple[float, Condition] | None
            if ordered is None:
                found = _best_categories(column, values, roles, goal)
            else:
                search = engine.RangeSearch(ordered, roles, goal.n_own, weight)
                found = _best_range(column, search, to_beat)
            if found and found[0] > to_beat:
                to_beat, best = found[0], (key, found[1])
                if to_beat >= 1:
                    break
        if best:
            key, condition = best
            rule[key], meets[key] = condition, condition.holds(candidates[key].values)
        return to_beat

    reached = goal.f1_of(all_roles)
    for _ in range(2 * MOST_CONDITIONS):
        # A cluster of nearly all rows leaves little to gain, but still deserves one condition.
        needed, unused = reached + LEAST_GAIN * bool(rule), [k for k in candidates if k not in rule]
        if needed >= 1 or not unused or len(rule) == MOST_CONDITIONS:
            break
        if (score := adopt_best(unused, roles_under(rule), needed)) == needed:
            break
        reached = score
        for key in list(rule)[:-1]:
            roles = roles_under(rule.keys() - {key})
            reached, without = adopt_best([key], roles, reached), goal.f1_of(roles)
            if reached < without + LEAST_GAIN:
                del rule[key]
                reached = without
    return rule


def _best_range(
    column: Column, search: engine.RangeSearch, to_beat: float
) -> tuple[float, Range] | None:
    """Return the best range with rounded bounds, or None if no range exceeds `to_beat`."""
    low, high, score = search.best(_MOST_ITERATIONS)
    if score <= to_beat:
        return None
    bounds = [low, high]
    if math.isnan(low) or (low == high and search.n_own > 1):
        return score, Range(*bounds)

    # A rule without an error stays so.
    least = score * (1 - _ROUNDING_LOSS) if score < 1 else score
    for side, endless in enumerate((-math.inf, math.inf)):
        end = bounds[side]
        # The middle of the gap to the nearest row that is left out suits new rows best.
        middle = search.middle_of_gap(end, side == 1)
        for bounds[side] in itertools.chain([endless], roundings(column, middle), [end]):
            if (score := search.score(*bounds)) >= least:
                break
    return score, Range(*bounds)


def _best_categories(
    column: Column, codes: Array, roles: Array, goal: _Goal
) -> tuple[float, Condition]:
    n_codes = len(column.categories) + 1
    hits, misses = (
        np.bincount(codes.compress(roles == role) + 1, minlength=n_codes)
        for role in (engine.ROLE_OWN, engine.ROLE_OTHER)
    )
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
