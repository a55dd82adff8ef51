"""The summaries of clusters of sparse rows, whose columns are terms.

A cluster's top terms are those whose mean weight exceeds that in the other rows by the most. Its
rule is a few terms of which a row has any, and its typical rows are nearest in angle to its mean.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kmcore import _display
from kmcore._arrays import Indices, Int32s
from kmcore._input import Csr
from kmcore._input._sparse import without_empty_columns
from kmcore._numerics import members_of
from kmcore.description._summaries import LEAST_GAIN, MOST_CONDITIONS, Bars, Mark, Rule, Summary

# The top terms that a rule may use.
_CANDIDATES = 20


def summarize_terms(
    rows: Csr,
    name_of: Callable[[int], str],
    codes: Int32s,
    sizes: Indices,
    n_terms: int,
    n_typical: int,
) -> list[Summary]:
    """Return the summary of each cluster, under its number."""
    columns = np.unique(rows.indices)
    X = without_empty_columns(rows)[0].to_scipy().astype(np.float64)
    X.eliminate_zeros()
    by_term, totals, n_rows = X.tocsc(), X.sum(axis=0), len(codes)
    summaries = []
    for cluster, members in enumerate(members_of(codes, len(sizes))):
        own, size = X[members], len(members)
        sums, counts = own.sum(axis=0), np.bincount(own.indices, minlength=len(totals))
        present = np.flatnonzero(counts)
        excess = sums[present] / size - (totals - sums)[present] / max(n_rows - size, 1)
        order = np.argsort(-excess, kind="stable")[: max(n_terms, _CANDIDATES)]
        marks, having = [], {}
        for at in order[excess[order] > 0]:
            term = present[at]
            name = name_of(int(columns[term]))
            having[name] = by_term.indices[by_term.indptr[term] : by_term.indptr[term + 1]]
            shares = float(counts[term] / size), len(having[name]) / n_rows
            text = _display.share_beside_overall("", *shares).lstrip()
            bars = Bars(np.array(shares[:1]), np.array(shares[1:]), [""])
            marks.append(Mark(name, float(excess[at]), None, *shares, text, bars))
        lengths = np.sqrt(own.multiply(own).sum(axis=1))
        cosines = own @ sums / np.where(lengths > 0, lengths, 1)
        typical = members[np.argsort(-cosines, kind="stable")[:n_typical]].tolist()
        rule = _any_of(having, codes == cluster, size)
        summaries.append(Summary(cluster, cluster, size, marks[:n_terms], rule, typical, []))
    return summaries


def _any_of(having: dict[str, Any], is_member: Any, size: int) -> Rule:
    """Add terms greedily while they raise the F1 score. `having` gives the rows with each."""
    is_covered, names, hits, count = np.zeros(len(is_member), bool), list[str](), 0, 0
    reached = -LEAST_GAIN
    while having and len(names) < MOST_CONDITIONS:
        trials = []
        for name, rows in having.items():
            new = rows[~is_covered[rows]]
            tally = hits + int(np.count_nonzero(is_member[new])), count + len(new)
            trials.append((2 * tally[0] / (size + tally[1]), name, tally))
        score, name, tally = max(trials, key=lambda trial: trial[0])
        if score < reached + LEAST_GAIN:
            break
        names.append(_display.column_title(name))
        is_covered[having[name]], reached, (hits, count) = True, score, tally
    return Rule("has " + " or ".join(names), hits / count, hits / size) if names else Rule()
