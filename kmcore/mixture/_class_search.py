"""AutoClass's search for the classes and their number.

EM runs from random starts, for a ladder of counts. The best run then improves by removing and
splitting classes, which repairs what EM cannot: two classes in one group, and one across two.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._random import Purpose, draw_distinct, stream_for
from kmcore.mixture._class_model import Cases, Classes, cheeseman_stutz, maximize

if TYPE_CHECKING:
    from collections.abc import Iterable

    from numpy.typing import NDArray

    from kmcore._progress import Progress

# Cheeseman and Stutz's counts. The climb ends once this many in a row have brought no gain.
_LADDER, _PATIENCE = (2, 3, 5, 7, 10, 15, 25), 2

# Starts and moves are compared after so many iterations, and only the best goes on.
_FRESH_ITERATIONS, _MOVE_ITERATIONS = 20, 10

# Of all splits or removals, so many pass a cheap screen and get those iterations on all rows.
_FINALISTS = 3

# A Gaussian column has a variance of 2.2 squared scales. One far above that comes from outliers,
# and copies of so wide a class would be too alike for EM to part them.
_WIDEST_START = 9.0

# A move must raise the score by this much, and by more than EM's own tolerance leaves open.
_LEAST_GAIN = 0.01


class Run(NamedTuple):
    """Where EM stopped. `n_used` classes are the most probable one of some row with weight."""

    classes: Classes
    labels: NDArray[np.int32]
    score: float
    n_used: int
    n_iter: int
    converged: bool

    @property
    def size(self) -> int:
        """The number of classes."""
        return len(self.classes.weights)


class Search:
    """One fit's search. `scores` has the best score so far for each number of classes."""

    def __init__(
        self, cases: Cases, seed: int, n_init: int, max_iter: int, tol: float, progress: Progress
    ) -> None:
        self._cases, self._n_init, self._max_iter = cases, n_init, max_iter
        self._streams = (stream_for(seed, Purpose.CLASS_STARTS, at) for at in itertools.count())
        self._tol, self._progress = tol, progress
        self._least_gain = max(_LEAST_GAIN, tol * float(cases.weights.sum()))
        self.scores: dict[int, float] = {}
        shape, n_categories = (1, cases.numbers.shape[1]), len(cases.columns.pseudocounts)
        blank = Classes(np.ones(1), np.zeros(shape), np.ones(shape), np.ones((n_categories, 1)))
        # One step fits a single class from any start.
        self._whole = self._finish([self._em(cases, blank, 1)._replace(converged=True)])

    def free(self, most: int) -> Run:
        """Return the best run with at most this many classes."""
        most = min(most, int(np.count_nonzero(self._cases.weights)))
        best, misses = self._whole, 0
        for count in sorted({min(count, most) for count in _LADDER} - {1}):
            run = self._fresh(count)
            best, misses = (run, 0) if self._gains(run, best) else (best, misses + 1)
            if misses == _PATIENCE:
                break
        while True:
            if (best.size > 1 and self._gains(run := self._shrink(best), best)) or (
                best.size < most
                and (
                    self._gains(run := self._grow(best), best)
                    or self._gains(run := self._shrink(run), best)
                )
            ):
                best = run
            else:
                return best

    def fixed(self, count: int) -> Run:
        """Return the best run with this many classes, of those that leave the fewest unused."""
        if count == 1:
            return self._whole
        best = self._fresh(count, fills=True)
        while True:
            run = self._shrink(self._grow(best, fills=True), fills=True)
            if run.n_used < best.n_used or (
                run.n_used == best.n_used and not self._gains(run, best)
            ):
                return best
            best = run

    def _em(self, cases: Cases, classes: Classes, max_iter: int) -> Run:
        """Iterate until the log-likelihood settles, and score the result."""
        likelihood, n_iter, converged = -np.inf, 0, False
        tolerance = self._tol * float(cases.weights.sum())
        while n_iter < max_iter and not converged:
            expectation = cases.expect(classes)
            classes = maximize(cases.columns, expectation.totals)
            converged = abs(expectation.likelihood - likelihood) <= tolerance
            likelihood, n_iter = expectation.likelihood, n_iter + 1
        expectation = cases.expect(classes, "labels")
        score, labels = cheeseman_stutz(cases.columns, expectation), expectation.wanted
        n_used = int(np.count_nonzero(np.bincount(labels, cases.weights)))
        return Run(classes, labels, score, n_used, n_iter, converged)

    def _gains(self, run: Run, best: Run) -> bool:
        return run.score - best.score > self._least_gain

    def _finish(self, trials: Iterable[Run], fills: bool = False) -> Run:
        """Run the best trial to its end. With `fills`, used classes count before the score."""
        trial = max(trials, key=lambda run: (fills * run.n_used, run.score))
        run = trial if trial.converged else self._em(self._cases, trial.classes, self._max_iter)
        self.scores[run.size] = max(run.score, self.scores.get(run.size, -np.inf))
        self._progress.advance(classes=run.size, score=run.score)
        return run

    def _try(self, starts: Iterable[Classes], n_iter: int, fills: bool) -> Run:
        n_iter = min(n_iter, self._max_iter)
        return self._finish((self._em(self._cases, start, n_iter) for start in starts), fills)

    def _fresh(self, count: int, fills: bool = False) -> Run:
        starts = (
            self._copies(self._cases, self._whole.classes, count) for _ in range(self._n_init)
        )
        return self._try(starts, _FRESH_ITERATIONS, fills)

    def _grow(self, run: Run, fills: bool = False) -> Run:
        splits = [self._split(run, place) for place in range(run.size)]
        splits.sort(key=lambda split: -split[0])
        return self._try((start for _, start in splits[:_FINALISTS]), _MOVE_ITERATIONS, fills)

    def _shrink(self, run: Run, fills: bool = False) -> Run:
        def without(place: int) -> Classes:
            rest = run.classes.take(np.delete(np.arange(run.size), place))
            return rest._replace(weights=rest.weights / rest.weights.sum())

        places = sorted(range(run.size), key=lambda at: -self._cases.expect(without(at)).likelihood)
        return self._try(map(without, places[:_FINALISTS]), _MOVE_ITERATIONS, fills)

    def _split(self, run: Run, place: int) -> tuple[float, Classes]:
        """Return what a class's own rows gain if it is split, and all the classes after that."""
        cases, parent = self._cases, run.classes.take(np.array([place]))
        rows = np.flatnonzero((run.labels == place) & (cases.weights > 0))
        if len(rows) < 2:
            gain, halves = -np.inf, self._copies(cases, parent, 2)
        else:
            own, n_iter = cases.take(rows), min(_MOVE_ITERATIONS, self._max_iter)
            # Few classes give few trials, so each is then split in several ways.
            n_trials = -(-2 * self._n_init // run.size)
            trials = (self._em(own, self._copies(own, parent, 2), n_iter) for _ in range(n_trials))
            best = max(trials, key=lambda trial: (trial.n_used, trial.score))
            gain = best.score - self._em(own, parent, 0).score if best.n_used == 2 else -np.inf
            halves = best.classes
        classes = run.classes.take(np.r_[np.delete(np.arange(run.size), place), place, place])
        classes.weights[-2:] *= halves.weights
        classes.means[-2:], classes.variances[-2:] = halves.means, halves.variances
        classes.probabilities[:, -2:] = halves.probabilities
        return gain, classes

    def _copies(self, cases: Cases, parent: Classes, count: int) -> Classes:
        """Return a start: wide copies of one class, each drawn toward a random row."""
        stream, n_rows = next(self._streams), len(cases.weights)
        rows = draw_distinct(stream, count, n_rows, cases.weights, cases.n_threads)
        _, means, variances, probabilities = parent.take(np.zeros(count, np.intp))
        means[variances > _WIDEST_START] = 0
        means = np.where(np.isnan(cases.numbers[rows]), means, cases.numbers[rows])
        copies, columns = np.nonzero(cases.codes[rows] >= 0)
        probabilities[
            cases.columns.starts[columns] + cases.codes[rows[copies], columns], copies
        ] += 1
        return Classes(
            np.full(count, 1 / count),
            means,
            2 * np.minimum(variances, _WIDEST_START),
            cases.columns.proportions(probabilities),
        )
