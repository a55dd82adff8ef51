"""FasterPAM for many rows: a search of a sample, then swaps with a shortlist of candidates.

A sample shows where the medoids belong, but lacks the best rows for those places. They lie near the
sample's medoids, so only a shortlist of such rows is tried, each against all rows. That takes time
linear in the rows. `KMedoids` uses it under method="auto".
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Int64s, Mask
from kmcore._native import engine
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore.medoids._clara import relocate_empty_clusters, search_sample
from kmcore.medoids._problem import Problem, Solution

if TYPE_CHECKING:
    from kmcore.medoids._fasterpam import Search

# Up to so many rows, or so many for each medoid, a search of all of them costs little more.
_MOST_EXACT_ROWS, _EXACT_ROWS_A_MEDOID = 20_000, 64
# The rows of the sample, and of a shortlist: at least so many, and so many for each medoid.
_SAMPLE_ROWS, _SAMPLE_ROWS_A_MEDOID = 10_000, 24
_CANDIDATES, _CANDIDATES_A_MEDOID = 2048, 16
# One candidate in so many is drawn by its distance, which finds a far group that the sample missed.
_DRAWN_PART = 4
# The search ends when a shortlist lowers the loss by less than this share.
_LEAST_GAIN = 2e-4
# Each unit of effort starts again from so many samples.
_RESTARTS = 3


def is_large(problem: Problem) -> bool:
    """Tell whether to use this search. Precomputed distances are quadratic in any case."""
    most = max(_MOST_EXACT_ROWS, _EXACT_ROWS_A_MEDOID * problem.n_clusters)
    return problem.n_eligible > most and problem.distances.metric != "precomputed"


def shortlist_search(problem: Problem, search: Search, effort: int, verbose: object) -> Solution:
    """Return the best of one search, and of a few more for each unit of effort."""
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_MEDOID * problem.n_clusters)
    count, found = 1 + _RESTARTS * effort, []
    with progress(count, "k-medoids", verbose) as bar:
        for draw in range(count):
            if isinstance(search.init, str):
                start = search_sample(problem, search, size, None, draw)
            else:
                start = problem.solution_at(search.init, 0, False)
                search = search._replace(init="auto")
            found.append(_descend(problem, search, start, draw))
            found = [min(found, key=lambda each: each.loss)]
            bar.advance()
    return found[0]


def _descend(problem: Problem, search: Search, best: Solution, draw: int) -> Solution:
    """Make one pass over a new shortlist, while that gains enough."""
    rng_key = derive_key(search.seed, Purpose.MEDOID_SHORTLISTS, draw)
    for n_iter in range(1, search.max_iter + 1):
        is_listed = _shortlist(problem, best, engine.subkey(rng_key, n_iter))
        trial = problem.solution_at(_swap_pass(problem, best.medoids, is_listed), n_iter, True)
        trial = relocate_empty_clusters(problem, trial)
        if trial.loss >= best.loss * (1 - _LEAST_GAIN):
            return trial
        best = trial
    return best._replace(n_iter=search.max_iter, converged=False)


def _shortlist(problem: Problem, best: Solution, rng_key: int) -> Mask:
    """Mark the same share of each cluster, nearest to its medoid first, and some drawn rows."""
    count = max(_CANDIDATES, _CANDIDATES_A_MEDOID * problem.n_clusters)
    rows = np.flatnonzero(problem.eligible)
    rows = rows[np.lexsort((best.distances[rows], best.labels[rows]))]
    labels = best.labels[rows]
    sizes = np.bincount(labels)
    ranks = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[labels]
    is_listed = np.zeros(problem.n_rows, bool)
    is_listed[rows[ranks * len(rows) <= sizes[labels] * (count - count // _DRAWN_PART)]] = True
    with np.errstate(under="ignore"):
        chances = best.distances * problem.weights * (problem.eligible & ~is_listed)
    if n_drawn := min(count // _DRAWN_PART, int(np.count_nonzero(chances))):
        is_listed[draw_distinct(rng_key, n_drawn, len(chances), chances, problem.n_threads)] = True
    return is_listed


def _swap_pass(problem: Problem, medoids: Int64s, is_listed: Mask) -> Int64s:
    """Try each listed row once. They are put first, since candidates are evaluated in strips."""
    order = np.argsort(~is_listed, kind="stable").astype(np.int64)
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    moved = Problem(problem.distances.subset(order), problem.weights[order], problem.n_clusters)
    moved.eligible = is_listed[order]
    pam = moved.new_pam(False, 1)
    for slot, place in enumerate(places[medoids].tolist()):
        pam.place(slot, place)
    pam.fasterpam_pass()
    return order[pam.medoids]
