"""Local search for k-medoids by swaps, and a variable neighborhood search past its optimum.

PAM (Kaufman and Rousseeuw 1990) makes the best swap of each pass, and FasterPAM (Schubert and
Rousseeuw 2021) makes each improving swap as it finds it. The passes are in `engine.Pam`. `KMedoids`
runs this search on all rows, and `_clara` on samples.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Indices, Int64s
from kmcore._native import engine
from kmcore._progress import Progress, progress
from kmcore._sampling import Purpose, derive_key
from kmcore.medoids._initialization import initialize

if TYPE_CHECKING:
    from collections.abc import Callable

    from kmcore.medoids._problem import Problem, Solution

# The passes of one FasterPAM descent.
TYPICAL_PASSES = 3

# One unit of effort is this many random perturbations for each medoid, ...
_PERTURBATIONS_PER_MEDOID = 5
# ... but no more than make this many pairs of rows, at one pass each, ...
_PAIRS_PER_EFFORT = 2**29
# ... and no fewer than this.
_FEWEST_PERTURBATIONS = 10
# Perturbations grow to half of the medoids, so that one descent tries many places at once. With few
# medoids they may grow to this many, and so to a restart.
_SMALL_PERTURBATION = 10


class Search(NamedTuple):
    """The checked settings of a search. `store_distances` is None to choose automatically.

    `find_init` stands in for `init`. It gets the empty search, whose stored distances it may read.
    """

    method: str
    init: str | Int64s
    max_iter: int
    store_distances: bool | None
    seed: int
    find_init: Callable[[engine.Pam], str | Int64s] | None = None

    def run(self, problem: Problem, effort: int, verbose: object, restart: int = 0) -> Solution:
        """Initialize, swap to a local optimum, and refine with so much effort.

        The matrix of distances is optional and changes no result. A limit on the address space can
        deny it, or leave no room beside it, and the search then starts again without it.
        """
        if self.store_distances is None:
            with contextlib.suppress(MemoryError):
                return self._run(problem, effort, verbose, restart)
            return self._replace(store_distances=False)._run(problem, effort, verbose, restart)
        return self._run(problem, effort, verbose, restart)

    def _run(self, problem: Problem, effort: int, verbose: object, restart: int) -> Solution:
        n_perturbations = _count_perturbations(problem, effort)
        passes = TYPICAL_PASSES * (1 + n_perturbations)
        if self.method == "pam" or (isinstance(self.init, str) and self.init == "build"):
            passes += problem.n_clusters
        pam = problem.new_pam(self.store_distances, passes)
        init = self.find_init(pam) if self.find_init else self.init
        initialize(
            problem, pam, init, derive_key(self.seed, Purpose.MEDOID_INITIALIZATION, restart)
        )
        with progress(self.max_iter, "k-medoids", verbose) as bar:
            best = problem.solution(pam, *_local_search(pam, self.method, self.max_iter, bar))
        return (
            self._refine(problem, pam, best, n_perturbations, verbose) if n_perturbations else best
        )

    def _refine(
        self,
        problem: Problem,
        pam: engine.Pam,
        best: Solution,
        n_perturbations: int,
        verbose: object,
    ) -> Solution:
        """Run a variable neighborhood search (Hansen and Mladenovic 1997).

        Move a few medoids at random and descend again. Keep a result that is no worse, which
        crosses plateaus; otherwise go back, and move one more medoid next time.
        """
        k, candidates = problem.n_clusters, np.flatnonzero(problem.eligible)
        size, largest = 1, max(k // 2, min(k, _SMALL_PERTURBATION))
        with progress(n_perturbations, "refining", verbose) as bar:
            for turn in range(n_perturbations):
                if best.loss == 0:
                    break
                rng_key = derive_key(self.seed, Purpose.MEDOID_PERTURBATIONS, turn)
                _perturb(pam, candidates, size, rng_key)
                _, converged = _local_search(pam, "fasterpam", self.max_iter, Progress())
                trial = problem.solution(pam, best.n_iter, converged)
                size = 1 if trial.loss < best.loss else size % largest + 1
                if trial.loss <= best.loss:
                    best = trial
                for slot in np.flatnonzero(pam.medoids != best.medoids).tolist():
                    pam.place(slot, best.medoids[slot])
                bar.advance()
        return best


def _count_perturbations(problem: Problem, effort: int) -> int:
    if not 1 < problem.n_clusters < problem.n_eligible:
        return 0  # One descent is exact.
    n_perturbations = min(
        _PERTURBATIONS_PER_MEDOID * problem.n_clusters, _PAIRS_PER_EFFORT // problem.n_rows**2
    )
    return effort * max(n_perturbations, _FEWEST_PERTURBATIONS)


def _local_search(pam: engine.Pam, method: str, max_iter: int, bar: Progress) -> tuple[int, bool]:
    """Swap while that helps. Return the passes made, and whether no swap is left."""
    one_pass = pam.pam_pass if method == "pam" else pam.fasterpam_pass
    for n_iter in range(1, max_iter + 1):
        converged = one_pass()
        bar.advance()
        if converged:
            return n_iter, True
    return max_iter, False


def _perturb(pam: engine.Pam, candidates: Indices, size: int, rng_key: int) -> None:
    """Put up to `size` random rows in the places of random medoids."""
    for slot_draw, row_draw in engine.integers(rng_key, 2 * size).reshape(size, 2).tolist():
        row = candidates[row_draw % len(candidates)]
        if row not in pam.medoids:
            pam.place(slot_draw % len(pam.medoids), row)
