"""A start from samples, for a search over all rows.

FasterPAM ends in the basin that it starts in. A sample's medoids find a basin cheaply, but are too
rough to rank it; once each has moved to the middle of its cluster, their loss is a good guide.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore.medoids._clara import search_sample, smallest_sample
from kmcore.medoids._initialization import best_single
from kmcore.medoids._problem import Problem

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore.medoids._fasterpam import Search
    from kmcore.medoids._problem import Solution

# A sample is one part in so many. With as many draws, all take about half a pass over all rows.
_PARTS = 6
# Later passes over a sample change little.
_SAMPLE_PASSES = 3
# Finding the middle of a cluster takes the square of its size. A larger share of the rows than
# this is too dear, and is well sampled anyway.
_LARGEST_SHARE = 1 / 3


def sampled_start(problem: Problem, search: Search) -> str | NDArray[np.int64]:
    """Return the best medoids of a few samples, or "k-medoids++" if the rows are too few."""
    k, size = problem.n_clusters, problem.n_eligible // _PARTS
    if k == 1 or size < smallest_sample(k):
        return "k-medoids++"
    search = search._replace(method="fasterpam", init="k-medoids++", max_iter=_SAMPLE_PASSES)
    trials = (
        _recenter(problem, search_sample(problem, search, size, None, draw))
        for draw in range(min(_PARTS, k))
    )
    return min(trials, key=lambda trial: trial.loss).medoids


def _recenter(problem: Problem, solution: Solution) -> Solution:
    """Move each medoid to the row that serves its present cluster best."""
    medoids = solution.medoids.copy()
    for slot in range(len(medoids)):
        rows = np.flatnonzero((solution.labels == slot) & problem.eligible).astype(np.int64)
        if 0 < len(rows) <= _LARGEST_SHARE * problem.n_eligible:
            cluster = Problem(problem.distances.subset(rows), problem.weights[rows], 1)
            row = rows[best_single(cluster, cluster.empty_slots(False, 1))]
            if row not in medoids:
                medoids[slot] = row
    return problem.solution_at(medoids, solution.n_iter, solution.converged)
