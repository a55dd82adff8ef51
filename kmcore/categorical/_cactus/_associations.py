"""Which values occur together more often than their own shares explain, and cliques of those.

These are the summaries and the candidates of CACTUS's default method. Each pair of values gets a
G-test of independence in its two-by-two table, over the rows in which both columns are filled.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._numerics import log

if TYPE_CHECKING:
    from kmcore.categorical._values import Values

# Evidence is the logarithm of a likelihood ratio. Chance gives this much in under 1% of tests.
LEAST_EVIDENCE = 3.0
# A clique starts only from a pair that passes Bonferroni's correction at this level, with
# exp(-evidence) for its p-value. That bound is about ten times too high, and so is the level.
_LEVEL = 0.05
# A value that so many cliques have reached starts no other, which bounds the work.
_MOST_VISITS = 4
# Tests to make at a time.
_BATCH_TESTS = 2**18


def logs(numbers: Any) -> Floats:
    """Return logarithms with the same bits on every machine. That of zero is finite."""
    return log(np.maximum(numbers, np.finfo(float).tiny))


def evidence(both: Floats, first: Floats, second: Floats, total: Floats, alpha: float) -> Floats:
    """Return half the G statistic of two-by-two tables, or 0 unless the odds ratio exceeds `alpha`.

    Of `total` rows, `first` and `second` have each property, and `both` have both. They broadcast.
    """
    only_first, only_second = first - both, second - both
    neither = total - first - only_second
    is_lifted = both * neither > alpha * only_first * only_second

    def entropy_terms(*parts: Floats) -> Floats:
        counts = np.array([np.broadcast_to(part, both.shape)[is_lifted] for part in parts])
        terms: Floats = (np.maximum(counts, 0) * logs(counts)).sum(axis=0)
        return terms

    result = np.zeros(both.shape)
    result[is_lifted] = entropy_terms(both, only_first, only_second, neither, total)
    result[is_lifted] -= entropy_terms(first, second, total - first, total - second)
    return result


def batches(count: int, width: int) -> list[slice]:
    """Split `count` lines of `width` tests, so that the tests' scratch arrays stay small."""
    step = max(_BATCH_TESTS // max(width, 1), 1)
    return [slice(first, first + step) for first in range(0, count, step)]


def pair_evidence(rows: engine.ValueRows, values: Values, unit: float, alpha: float) -> Floats:
    """Return the evidence for each pair of values. A weight of 1 counts as `unit` rows."""
    require_memory(24 * (values.count + len(values.sizes)) ** 2, "the table of pairs of values")
    counts = values.pair_counts(rows) * unit
    beside_column = values.column_sums(counts)
    filled, columns = values.column_sums(beside_column.T), values.column_of
    for part in batches(values.count, values.count):
        first, second = beside_column[part][:, columns], beside_column.T[columns[part]]
        total = filled[columns[part]][:, columns]
        counts[part] = evidence(counts[part], first, second, total, alpha)
    # Rounding may tell the two orders of a pair apart.
    return np.minimum(counts, counts.T)


def grow_cliques(strengths: Floats, values: Values, domains: Array) -> list[tuple[int, ...]]:
    """Grow a maximal clique from each value that has a significant partner, strongest first.

    A clique takes, each time, the value with the most evidence summed over its members. Listing
    all maximal cliques would take exponential time where many pairs lie near the threshold.
    """
    sizes = domains[domains > 1]
    n_pairs = (int(sizes.sum()) ** 2 - int((sizes**2).sum())) // 2
    strongest = strengths.max(axis=1, initial=0)
    seeds = np.flatnonzero(strongest > logs(max(n_pairs, 1) / _LEVEL))
    links = (strengths > LEAST_EVIDENCE) | (values.column_of[:, None] == values.column_of)
    np.fill_diagonal(links, False)
    cliques, visits = set(), np.zeros(values.count, int)
    for seed in seeds[np.argsort(-strongest[seeds], kind="stable")].tolist():
        if visits[seed] >= _MOST_VISITS:
            continue
        members, others = [seed], np.flatnonzero(links[seed])
        summed = strengths[seed, others]
        while len(others):
            members.append(joined := int(others[summed.argmax()]))
            stay = links[joined, others]
            others = others[stay]
            summed = summed[stay] + strengths[joined, others]
        visits[members] += 1
        cliques.add(tuple(sorted(members)))
    return sorted(cliques)
