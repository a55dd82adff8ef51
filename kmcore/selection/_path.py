"""k-means for rising numbers of clusters, each solution made from its neighbors.

Adding centers to the last solution is the idea of global k-means (Likas, Vlassis and Verbeek 2003).
`choose_k` solves one path for the rows, and one for each reference of the gap statistic.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats
from kmcore._data import MemoryAssigner, MemoryDataset, float_as_cost
from kmcore._lloyd import Outcome, Refiner, Run, lloyd, merge_pairs
from kmcore._progress import Progress
from kmcore._sampling import Purpose, derive_key
from kmcore.seeding._plusplus import run_plusplus
from kmcore.selection._splits import with_splits

# The defaults of KMeans.
_MAX_ITER, _TOL = 300, 1e-4

# A rough path stops each descent after a few iterations, near its final SSE.
_ROUGH_TOL = 1e-2

# A new center is the best of so many rows. They share one pass, which is cheap beside a descent.
_TRIALS = 8

# A new center with less than this share of the average weight may serve better in a split.
_IDLE = 1 / 8

# The way down starts this far above the largest k, and a tenth more, so that it improves too.
_OVERSHOOT = 2

# Rounding leaves rows of one direction within so many epsilons of their center, at unit length.
_UNIT_ROUNDING = 4


class Solution(NamedTuple):
    """A run without its labels, which would take a row's memory for every k."""

    outcome: Outcome
    cost: int
    sizes: Floats

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.sizes)


class Path:
    """Solves one source for many k, on one assigner that keeps its bounds throughout.

    On the way up, k-means++ adds centers to the last solution. That can leave two centers in one
    cluster, so on the way down the cheapest pairs merge, and each k keeps the better result.

    Attributes
    ----------
    beyond : Solution
        Where the last `solve` turned: a few clusters past the largest k, if there are enough rows.
    """

    beyond: Solution

    def __init__(self, source: MemoryDataset, seed: int, *, is_rough: bool = False) -> None:
        self._tol = _ROUGH_TOL if is_rough else _TOL
        self._source, self._seed, self._restarts = source, seed, itertools.count()
        self._assigner = MemoryAssigner(source, "auto", _MAX_ITER)
        self._noise = 0
        self._may_split = True  # Until every cluster has been found to be round.
        if source.metric == "cosine":
            total = source.data.shape[0] if source.weights is None else source.weights.cumsum()[-1]
            error = _UNIT_ROUNDING * float(np.finfo(source.data.dtype).eps)
            self._noise = float_as_cost(float(total) * error * error)

    def solve(self, ks: Sequence[int], bar: Progress) -> list[Solution]:
        """Return a solution for each of the rising `ks`, at costs that never rise.

        If the distinct rows run out first, the last solution has one cluster for each.
        """
        top = min(ks[-1] + _OVERSHOOT + ks[-1] // 10, self._source.data.shape[0])
        found = [self._grow(None, ks[0])]
        for k in [*ks[1:], top]:
            if found[-1].cost and (grown := self._grow(found[-1], k)).k > found[-1].k:
                found.append(grown)
        for place in reversed(range(1, len(found) - 1)):
            merged = self._shrink(found[place + 1], found[place].k)
            if merged.k == found[place].k and merged.cost < found[place].cost:
                found[place] = merged
        self.beyond = found[-1]
        bar.advance()
        return self._never_rising([each for each in found if each.k <= ks[-1]])

    def refine(self, found: list[Solution], effort: int, bar: Progress) -> list[Solution]:
        """Return the solutions after the search of ``KMeans(refine=effort)``."""
        refined = []
        for outcome, cost, _ in found:
            run = Run(outcome, self._source.label(outcome.centers), cost)
            refiner = Refiner(self._source, run, "auto", _MAX_ITER, self._seed)
            refined.append(self._solution(refiner.run(effort, Progress())))
            bar.advance()
        return self._never_rising(refined)

    def _never_rising(self, found: list[Solution]) -> list[Solution]:
        """Replace a solution that a smaller one beats. More centers and a descent cannot lose."""
        for place in range(1, len(found)):
            if found[place].cost > found[place - 1].cost:
                found[place] = self._grow(found[place - 1], found[place].k)
        # Where the rows are equal but for rounding, a mean can serve them worse than a row does.
        steps = itertools.pairwise(found)
        return found[: next((at for at, (a, b) in enumerate(steps, 1) if b.cost > a.cost), None)]

    def _grow(self, last: Solution | None, k: int) -> Solution:
        kept = None if last is None else last.outcome.centers
        count, restart = k - (0 if last is None else last.k), next(self._restarts)
        added = run_plusplus(self._source, count, _TRIALS, self._seed, restart, 0, kept)[0].centers
        if kept is None:
            return self._lloyd(added)
        grown = self._lloyd(np.concatenate((kept, added)))
        is_idle = grown.sizes[len(kept) :] < _IDLE * math.fsum(grown.sizes) / k
        if self._may_split and grown.cost and is_idle.any():
            rng_key = derive_key(self._seed, Purpose.PATH_SPLITS, restart)
            spare = len(kept) + np.flatnonzero(is_idle)
            centers = with_splits(self._source, grown.outcome.centers, grown.cost, spare, rng_key)
            self._may_split = centers is not None
            if centers is not None and (split := self._lloyd(centers)).k == grown.k:
                return min(grown, split, key=lambda each: each.cost)
        return grown

    def _shrink(self, last: Solution, k: int) -> Solution:
        """Merge pairs. Half the excess at a time leaves the later merges to converged centers."""
        source = self._source
        while last.k > k:
            before, count = last.outcome.centers, (last.k - k + 1) // 2
            centers = before.copy()
            gone = merge_pairs(centers, last.sizes, count, last.k, source.n_threads)
            last = self._lloyd(
                source.as_centers(np.delete(centers, gone, 0), np.delete(before, gone, 0))
            )
        return last

    def _lloyd(self, centers: Floats) -> Solution:
        outcome = lloyd(self._assigner, centers, _MAX_ITER, self._tol, Progress())
        return self._solution(Run(outcome, self._assigner.labels(), self._assigner.cost()))

    def _solution(self, run: Run) -> Solution:
        centers = run.outcome.centers
        sizes = np.bincount(run.labels, self._source.weights, len(centers)).astype(np.float64)
        outcome = run.outcome._replace(centers=centers[sizes > 0], n_empty=0)
        return Solution(outcome, run.cost if run.cost > self._noise else 0, sizes[sizes > 0])
