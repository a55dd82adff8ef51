"""The search past a local optimum that ``refine`` asks for.

Breathing k-means (Fritzke 2020) adds centers where the error is large, and then removes as many by
merging. Random swap (Fränti and Kivijärvi 2000) then moves one center at a time, and Hartigan moves
improve the best runs. The restart driver and `choose_k` use `Refiner`. `merge_pairs` also serves
mini-batch k-means.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from kmcore._data import MemoryAssigner
from kmcore._input import Csr
from kmcore._lloyd._hartigan import greedy_matching, move_rows
from kmcore._lloyd._loop import Run, lloyd
from kmcore._native import engine
from kmcore._progress import Progress
from kmcore._sampling import Purpose, derive_key, uniform

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Dataset, MemoryDataset

# The swaps get so many iterations. A job of well under so many multiply-adds an iteration, whose
# time is all overhead, gets so many more. Breathing may take several times that while it gains.
_ITERATIONS = 300
_SMALL_JOB, _SMALL_JOB_ITERATIONS = 200_000, 6000
_BREATHING_BUDGETS = 10

# The swaps end after this many times k^2 rounds without a gain.
_PATIENCE = 2

# What the passes around a descent, and a search for single moves, count as in iterations.
_DESCENT_OVERHEAD, _MOVES_OVERHEAD = 3, 6

# Added centers get so many iterations, and a trial converges to this tolerance.
_WIDE_ITERATIONS = 4
_TRIAL_TOL = 1e-4
# A round counts as a gain if it lowers the cost by one part in so many.
_NOTABLE = 100_000

# Single moves gain about one row's cost a cluster, so they are tried only with fewer rows a cluster
# than this, and for at most so many rounds.
_FEW_ROWS = 200
_MOVE_ROUNDS = 20

# To find the clusters with the most error, so many rows are drawn for each.
_DRAWS = 8
# A center may merge with one of so many near ones.
_PARTNERS = 4


class Refiner:
    """Holds the best run so far. Its two assigners keep their bounds from round to round."""

    def __init__(
        self, source: MemoryDataset, run: Run, algorithm: str, max_iter: int, seed: int
    ) -> None:
        self._source, self._max_iter, self._best = source, max_iter, run
        self._k = len(run.outcome.centers)
        self._assigner, self._wide = (
            MemoryAssigner(source, algorithm, _ITERATIONS) for _ in range(2)
        )
        self._rng_keys = (derive_key(seed, Purpose.REFINE, turn) for turn in itertools.count())
        self._errors: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
        self._iterations = 0

    def run(self, effort: int, bar: Progress) -> Run:
        """Return a run that costs no more than the first, with that one's count of iterations."""
        first, k = self._best, self._k
        if k == 1 or first.outcome.n_empty:
            return first
        budget = effort * self._budget()
        step = min(k // 2, 4 + k // 10)
        while step > 1 and self._iterations < _BREATHING_BUDGETS * budget and self._best.cost:
            if not self._offer(self._breathe(self._draw(step, _DRAWS), False), False):
                step = step * 2 // 3
            bar.advance()
        self._keep(self._polish(self._best))
        idle, end, swaps = 0, self._iterations + budget, itertools.cycle(range(3))
        while self._iterations < end and idle < effort * _PATIENCE * k * k and self._best.cost:
            idle = 0 if self._offer(self._swap(next(swaps)), True) else idle + 1
            bar.advance()
        self._keep(self._polish(self._descend(self._best.outcome.centers, 0)))
        return self._best._replace(outcome=self._best.outcome._replace(n_iter=first.outcome.n_iter))

    def _budget(self) -> int:
        size = (n_stored_values(self._source) + 8 * self._source.n_rows) * self._k
        return _ITERATIONS + _SMALL_JOB_ITERATIONS * _SMALL_JOB // (_SMALL_JOB + size)

    def _swap(self, kind: int) -> NDArray[np.float64]:
        """Add a center where the error is large, and drop the least useful, an older or any one."""
        point = self._draw(1, _DRAWS if kind == 0 else 1)
        if kind < 2:
            return self._breathe(point, kind == 1)
        centers = self._best.outcome.centers.copy()
        centers[next(self._rng_keys) % self._k] = point[0]
        return centers

    def _draw(self, count: int, draws: int) -> NDArray[np.float64]:
        """Draw rows by their cost, and return one from each of the clusters with the most error."""
        source, (outcome, labels, _) = self._source, self._best
        if self._errors is None:
            costs = engine.distances_to(source.rows, outcome.centers, labels, source.n_threads)
            if source.weights is not None:
                costs *= source.weights
            self._errors = np.bincount(labels, costs, self._k).astype(float), np.cumsum(costs)
        errors, running = self._errors
        shares = uniform(next(self._rng_keys), count * draws)
        rows = np.searchsorted(running[:-1], shares * running[-1], "right")
        clusters, first = np.unique(labels[rows], return_index=True)
        worst = np.argsort(-errors[clusters], kind="stable")[:count]
        return source.rows.take(rows[first[worst]].astype(np.int64))

    def _breathe(self, points: NDArray[np.float64], spares_new: bool) -> NDArray[np.float64]:
        """Add these centers, run a few iterations, and merge as many pairs as were added."""
        source, k, before = self._source, self._k, self._best.outcome.centers
        initial = np.concatenate((before, points))
        centers = lloyd(self._wide, initial, _WIDE_ITERATIONS, 0, Progress()).centers.copy()
        self._iterations += _WIDE_ITERATIONS + _DESCENT_OVERHEAD
        weights = (
            np.bincount(self._wide.labels(), source.weights, len(centers)).astype(float) + 1e-300
        )
        gone = merge_pairs(
            centers, weights, len(points), k if spares_new else len(centers), source.n_threads
        )
        holes = [center for center in gone if center < k]
        centers[holes] = centers[np.setdiff1d(np.arange(k, len(centers)), gone)[: len(holes)]]
        return source.as_centers(centers[:k], before)

    def _offer(self, centers: NDArray[np.float64], polishes: bool) -> bool:
        """Descend from these centers, keep the better run, and tell whether the gain is notable."""
        run, least, n_rows = (
            self._descend(centers, _TRIAL_TOL),
            self._best.cost,
            len(self._best.labels),
        )
        if polishes and run.cost != least and run.cost * n_rows < least * (n_rows + self._k):
            run = self._polish(run)
        self._keep(run)
        return (least - self._best.cost) * _NOTABLE > least

    def _keep(self, run: Run) -> None:
        if run.cost <= self._best.cost and not run.outcome.n_empty:
            self._errors = self._errors if run.cost == self._best.cost else None
            self._best = run

    def _descend(self, centers: NDArray[np.float64], tol: float) -> Run:
        outcome = lloyd(self._assigner, centers, self._max_iter, tol, Progress())
        self._iterations += outcome.n_iter + _DESCENT_OVERHEAD
        return Run(outcome, self._assigner.labels().copy(), self._assigner.cost())

    def _polish(self, run: Run) -> Run:
        for _ in range(_MOVE_ROUNDS if len(run.labels) < _FEW_ROWS * self._k else 0):
            self._iterations += _MOVES_OVERHEAD
            centers = move_rows(self._source, run.outcome.centers)
            if centers is None or (moved := self._descend(centers, 0)).cost >= run.cost:
                break
            run = moved
        return run


def n_stored_values(source: Dataset) -> int:
    """Return about how many multiply-adds one center costs in a pass. Work budgets go by this."""
    values = source.data.values
    n_rows, n_columns = source.data.shape
    return len(values.data) + n_columns if isinstance(values, Csr) else n_rows * n_columns


def merge_pairs(
    centers: NDArray[np.float64], weights: NDArray[np.float64], count: int, end: int, n_threads: int
) -> list[int]:
    """Merge up to `count` disjoint pairs of centers before `end`, the cheapest by Ward's measure.

    The earlier center of a pair moves to their mean. Return the later ones.
    """
    near, sq_distances = engine.nearest(
        engine.Rows(centers[:end]), centers[:end], min(end, 1 + _PARTNERS), n_threads
    )
    costs = sq_distances / (1 / weights[:end, None] + 1 / weights[near])
    order = np.argsort(costs, axis=None, kind="stable").tolist()
    pairs = (sorted((place // near.shape[1], int(near.flat[place]))) for place in order)
    gone = []
    for _, (kept, lost) in itertools.islice(greedy_matching(pairs), count):
        share = weights[lost] / (weights[kept] + weights[lost])
        centers[kept] += share * (centers[lost] - centers[kept])
        gone.append(lost)
    return gone
