"""``n_clusters="auto"``: the fewest clusters for which a fit meets the hard constraints.

Arithmetic gives a first count, which nearly always serves. Where large demands, pairs or a radius
rule it out, a galloping search goes on from there.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from kmcore._errors import ConstraintSearchError, InfeasibleConstraintsError, ParameterError
from kmcore.constraints._bin_packing import refute_largest
from kmcore.constraints._capacities import Demands, as_row, read_capacities, shape_of
from kmcore.constraints._feasibility import refute_contradictions
from kmcore.constraints._graph import find_leaders
from kmcore.constraints._knowledge import Knowledge

T = TypeVar("T")

# So many counts are tried one by one, before the steps double.
_SINGLE_STEPS = 4
# On the way down, a step drops one cluster in so many.
_STEPS_DOWN = 32


def candidate_counts(
    known: Knowledge, demands: Demands, size_min: Any, size_max: Any, n_fixed: int
) -> range:
    """Return the counts that arithmetic allows. Raise for what more clusters would not mend.

    `known` has no bounds, and as many clusters as the labels and fixed centers ask for.
    """
    for name, bound in ("size_min", size_min), ("size_max", size_max):
        if shape_of(as_row(bound, demands)) not in ((), (1, len(demands.columns))):
            raise ParameterError(
                f"n_clusters='auto' needs the same {name} for all clusters: a number, or a row "
                f"of shape (1, {len(demands.columns)}); got {reprlib.repr(bound)}."
            )
    leaders = find_leaders(known)
    refute_contradictions(known, leaders)
    least, most = known.n_clusters, n_fixed + len(np.unique(leaders))
    for sizes in read_capacities(
        demands, 1, size_min=size_min, size_max=size_max, balanced=False, balance_tolerance=0
    ):
        refute_largest(known, sizes, leaders)
        least = max(least, -(-sizes.total // max(1, int(sizes.upper[0]))))
        if sizes.lower[0]:
            most = min(most, sizes.total // int(sizes.lower[0]))
    return range(least, max(least, most) + 1)


def fit_fewest(counts: range, fit: Callable[[int, bool], T], is_brief_first: bool) -> T:
    """Return the fit of the least count that succeeds, or raise what the greatest count does.

    `fit` takes a count, and whether to give up without a search. Under a radius, arithmetic says
    little and each failed search is long. `is_brief_first` then finds a count that needs no search,
    and goes down from there, so that few searches fail.
    """
    failed = counts[0] - 1
    if not is_brief_first or len(counts) == 1:
        return _gallop(counts, lambda count: fit(count, False))[1]
    count, best = _gallop(counts, lambda count: fit(count, count < counts[-1]))
    while count - failed > 1:
        fewer = count - 1 - count // _STEPS_DOWN
        fewer = max(fewer, (failed + count) // 2)
        try:
            best, count = fit(fewer, False), fewer
        except (InfeasibleConstraintsError, ConstraintSearchError):
            failed = fewer
    return best


def _gallop(counts: range, fit: Callable[[int], T]) -> tuple[int, T]:
    failed, step = counts[0] - 1, 1
    while True:
        count = min(failed + step, counts[-1])
        try:
            best = fit(count)
            break
        except (InfeasibleConstraintsError, ConstraintSearchError):
            if count == counts[-1]:
                raise
        failed, step = count, step if count - counts[0] < _SINGLE_STEPS else 2 * step
    while count - failed > 1:
        middle = (failed + count) // 2
        try:
            best, count = fit(middle), middle
        except (InfeasibleConstraintsError, ConstraintSearchError):
            failed = middle
    return count, best
