"""CLARA (Kaufman and Rousseeuw 1990): search samples, and score their medoids on all rows.

`KMedoids` uses it as method="clara", and in short form as init="sampled".
"""

from __future__ import annotations

import contextlib
import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Int64s
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key, open_uniform
from kmcore.medoids._initialization import best_single
from kmcore.medoids._problem import Problem, Solution

if TYPE_CHECKING:
    from kmcore._native import engine
    from kmcore.medoids._fasterpam import Search

# Refinement draws samples this many times as large.
_REFINED_GROWTH = 4

# A row is favored past this many times the mean distance. Favoring nearer ones would thin out the
# middles of clusters, where the good medoids are.
_FAR = 4

# A sample is one part in so many. With as many draws, all take about half a pass over all rows.
_PARTS = 6
# Later passes over a sample change little.
_SAMPLE_PASSES = 3
# Finding the medoid of a cluster takes quadratic time. A larger share of the rows than
# this is too costly, and is well sampled anyway.
_LARGEST_SHARE = 1 / 3
# From so many cycles a distance on, storing repays even one pass: each pair is then computed once.
_COSTLY_CYCLES = 32
# Reading a stored distance, in the same unit.
_READ_CYCLES = 1


def _smallest_sample(n_clusters: int) -> int:
    """Return twice the size of the original CLARA's samples."""
    return 80 + 4 * n_clusters


def default_sample_size(n_rows: int, n_clusters: int) -> int:
    """Return the size at which a pass over a sample costs as much as labelling all rows."""
    return max(_smallest_sample(n_clusters), math.isqrt(n_rows * n_clusters))


def clara(
    problem: Problem, search: Search, n_draws: int, size: int, effort: int, verbose: object
) -> Solution:
    """Return the best medoids of `n_draws` samples, and as many larger ones a unit of effort."""
    if size >= problem.n_eligible:
        return search.run(problem, effort, verbose)
    best = None if isinstance(search.init, str) else problem.solution_at(search.init, 0, False)
    total = n_draws * (1 + effort)
    with progress(total, "CLARA", verbose) as bar:
        for draw in range(total):
            count = size if draw < n_draws else min(_REFINED_GROWTH * size, problem.n_eligible)
            trial = relocate_empty_clusters(
                problem, search_sample(problem, search, count, best, draw)
            )
            if best is None or trial.loss <= best.loss:
                best = trial
            bar.advance()
    assert best is not None
    return best


def search_sample(
    problem: Problem, search: Search, count: int, best: Solution | None, draw: int
) -> Solution:
    """Search a sample that holds the `best` medoids so far, which stand in for any given `init`."""
    rng_key = derive_key(search.seed, Purpose.MEDOID_SAMPLES, draw)
    kept = np.empty(0, np.int64) if best is None else best.medoids
    rows, weights = _sample(problem, count, kept, _chances(problem, best), rng_key)
    if not isinstance(search.init, str):
        search = search._replace(init=np.searchsorted(rows, kept))
    sample = Problem(problem.distances.subset(rows), weights, problem.n_clusters)
    found = with_init(sample, search).run(sample, 0, False, draw)
    return problem.solution_at(rows[found.medoids], found.n_iter, found.converged)


def relocate_empty_clusters(problem: Problem, solution: Solution) -> Solution:
    """Move medoids that serve no row, as after a sample of repeats, to the worst-served rows."""
    idle = problem.empty_clusters(solution)
    if not len(idle) or solution.loss == 0:
        return solution
    medoids, distances = solution.medoids.copy(), solution.distances
    for slot in idle:
        needs = distances * problem.weights * problem.eligible
        needs[medoids] = 0
        if not needs.any():
            break
        medoids[slot] = needs.argmax()
        distances = np.minimum(distances, problem.distances.nearest(medoids[[slot]])[1])
    return problem.solution_at(medoids, solution.n_iter, solution.converged)


def _chances(problem: Problem, best: Solution | None) -> Floats:
    """Go by weight, but favor far rows, so that a small group of them is in the next sample."""
    chances = weights = problem.weights * problem.eligible
    if best is not None and best.loss:
        with np.errstate(under="ignore"):
            shares = weights * best.distances / best.loss
            chances = np.maximum(weights, shares * (weights.cumsum()[-1] / _FAR))
    return chances


def _sample(
    problem: Problem, count: int, kept: Int64s, chances: Floats, rng_key: int
) -> tuple[Int64s, Floats]:
    """Return `count` rows in order, `kept` among them, and weights that stand for all rows.

    This is priority sampling (Duffield, Lund and Thorup 2007): rows of high chances are sure to be
    taken, and the sample's weighted sums are unbiased.
    """
    priorities = chances / open_uniform(rng_key, problem.n_rows)
    priorities[kept] = np.inf
    threshold = 0 if count == problem.n_rows else np.partition(priorities, -count - 1)[-count - 1]
    leaders = np.flatnonzero(priorities >= threshold)
    rows = np.sort(leaders[np.argsort(-priorities[leaders], kind="stable")[:count]])
    weights = problem.weights[rows]
    by_luck = np.isfinite(priorities[rows]) & (chances[rows] < threshold)
    weights[by_luck] = weights[by_luck] / chances[rows[by_luck]] * threshold
    return rows.astype(np.int64, copy=False), weights


def with_init(problem: Problem, search: Search) -> Search:
    """Resolve the inits "auto" and "sampled", which a search does not know."""
    init = search.init
    if not isinstance(init, str) or init not in ("auto", "sampled"):
        return search
    if init == "auto" and search.method == "pam":
        return search._replace(init="build")
    if init == "auto" and (search.method == "clara" or callable(problem.distances.metric)):
        return search._replace(init="k-medoids++")
    if search.method == "clara":  # It has no search of all rows.
        return search._replace(init=sampled_init(problem, search))
    return search._replace(find_init=functools.partial(sampled_init, problem, search))


def sampled_init(problem: Problem, search: Search, pam: engine.Pam | None = None) -> str | Int64s:
    """Return the best medoids of a few samples, or "k-medoids++" if the rows are too few.

    FasterPAM ends in the basin that it starts in. A sample's medoids find a basin cheaply, but are
    too rough to rank it. Once each has moved to the middle of its cluster, their loss is a good
    guide. `pam` is the search of all rows, whose stored distances only save time.
    """
    k, size = problem.n_clusters, problem.n_eligible // _PARTS
    if k == 1 or size < _smallest_sample(k):
        return "k-medoids++"
    search = search._replace(method="fasterpam", init="k-medoids++", max_iter=_SAMPLE_PASSES)
    trials = (
        _recenter(problem, search_sample(problem, search, size, None, draw), search, pam)
        for draw in range(min(_PARTS, k))
    )
    return min(trials, key=lambda trial: trial.loss).medoids


def _recenter(
    problem: Problem, solution: Solution, search: Search, pam: engine.Pam | None
) -> Solution:
    """Move each medoid to the row that serves its present cluster best."""
    medoids, space, sums = solution.medoids.copy(), problem.distances.space, None
    # Reading takes in all pairs, and computing only the one in 2k or more that share a cluster.
    if pam and pam.stores and space and space.cycles > 2 * len(medoids) * _READ_CYCLES:
        sums = pam.cluster_sums(solution.labels, problem.weights * problem.eligible)
    for slot in range(len(medoids)):
        rows = np.flatnonzero((solution.labels == slot) & problem.eligible).astype(np.int64)
        if 0 < len(rows) <= _LARGEST_SHARE * problem.n_eligible:
            if sums is None:
                cluster = Problem(problem.distances.subset(rows), problem.weights[rows], 1)
                row = rows[_medoid_of(cluster, search.store_distances is not False)]
            else:
                row = rows[sums[rows].argmin()]
            if row not in medoids:
                medoids[slot] = row
    return problem.solution_at(medoids, solution.n_iter, solution.converged)


def _medoid_of(cluster: Problem, may_store: bool) -> int:
    space = cluster.distances.space
    if may_store and space is not None and space.cycles > _COSTLY_CYCLES:
        with contextlib.suppress(MemoryError):
            return best_single(cluster, cluster.new_pam(None, 2))
    return best_single(cluster, cluster.new_pam(False, 1))
