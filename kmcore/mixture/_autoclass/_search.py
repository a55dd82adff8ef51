"""AutoClass's search for the classes, their number and their covariance type.

EM is restarted for a rising series of class counts, with each covariance type. The best run then
improves by a local search that removes and splits classes. That repairs what EM cannot: two classes
in one group, and one across two. The Cheeseman-Stutz score decides throughout. The estimator calls
`search`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Int32s
from kmcore._numerics import log
from kmcore.mixture._autoclass._initialization import ClassInitializer, with_covariance_type
from kmcore.mixture._autoclass._model import Cases, Classes, Totals
from kmcore.mixture._autoclass._wishart import fit_freedom

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from kmcore._progress import Progress

# Cheeseman and Stutz's counts. Beyond them, each is half as large again.
_COUNTS = (2, 3, 5, 7, 10, 15, 25)

# After this many counts in a row without a gain, the search goes on with one run a count, and only
# where that is cheap. It must go on: a grid of groups gains nothing until most have a class.
_PATIENCE, _CHEAP_COLUMNS = 2, 6

# With numbers, random restarts beside k-means++ pay off up to these counts: without correlations,
# and with them. Larger counts owe more to the moves than to their initialization.
_THOROUGH_COUNT, _WHITENED_COUNT = 10, 3

# Restarts and moves are compared after so many iterations, and only the best goes on for some more.
_FRESH_ITERATIONS, _MOVE_ITERATIONS, _FURTHER_ITERATIONS = 20, 10, 30

# Of all splits or removals, so many pass a cheap filter and get those iterations on all rows.
_FINALISTS = 3

# A move must raise the score by this much, and by more than further iterations would.
_LEAST_GAIN = 0.01

# With more rows than both of these, the initial runs and the first moves use a sample.
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLASS = 8192, 100


class Settings(NamedTuple):
    """The estimator's parameters. `n_clusters` is None if free, and `kinds` lists the types."""

    n_clusters: int | None
    most: int
    kinds: tuple[str, ...]
    n_init: int
    max_iter: int
    tol: float


class Run(NamedTuple):
    """Where EM stopped. `n_used` classes are the most probable one of some row with weight."""

    classes: Classes
    totals: Totals
    labels: Int32s
    score: float
    n_used: int
    n_iter: int
    converged: bool
    last_gain: float

    @property
    def size(self) -> int:
        """The number of classes."""
        return len(self.classes.weights)


def search(
    cases: Cases, settings: Settings, seed: int, progress: Progress
) -> tuple[Run, dict[int, float]]:
    """Return the best run, and the best score on all rows for each number of classes tried."""
    initializer, n_rows = ClassInitializer(seed), int(np.count_nonzero(cases.weights))
    settings = settings._replace(most=settings.n_clusters or min(settings.most, n_rows))
    whole = _Search(cases, settings, initializer, progress)
    if n_rows > (size := max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLASS * settings.most)):
        part = _Search(initializer.sample(cases, size), settings, initializer, progress)
        run = whole.advance(part.improve(part.best_initial_run()).classes)
    else:
        run = whole.best_initial_run()
    return whole.converge(whole.improve(run)), dict(sorted(whole.scores.items()))


class _Search:
    """The search on one set of rows."""

    def __init__(
        self, cases: Cases, settings: Settings, initializer: ClassInitializer, progress: Progress
    ) -> None:
        self._cases, self._settings, self._initializer = cases, settings, initializer
        self._progress, self._is_fixed = progress, settings.n_clusters is not None
        self._least_gain = max(_LEAST_GAIN, settings.tol * float(cases.weights.sum()))
        self._diagonal_runs: dict[int, Run] = {}
        self.scores: dict[int, float] = {}

    def best_initial_run(self) -> Run:
        """Return the best run from new initializations."""
        runs = [run for kind in self._settings.kinds for run in self._runs_of_type(kind)]
        return max((run for run in runs if self._is_allowed(run)), key=self._rank)

    def improve(self, best: Run) -> Run:
        """Make moves until none gains."""
        while run := next((run for run in self._moves(best) if self._gains(run, best)), None):
            best = run
        return best

    def advance(self, classes: Classes) -> Run:
        """Run EM far enough to score these classes."""
        return self._try([classes], _MOVE_ITERATIONS)

    def converge(self, run: Run) -> Run:
        """Run EM to its end."""
        if run.converged:
            return run
        return self._record(self._em(self._cases, run.classes, self._settings.max_iter))

    def _runs_of_type(self, kind: str) -> Iterator[Run]:
        """Yield runs of one covariance type, with more and more classes."""
        width, whole = self._cases.numbers.shape[1], self._diagonal(1)
        best = last = whole = whole if kind == "diag" else self._with_type(whole, kind)
        misses = 0
        yield whole
        for count in self._counts():
            is_thorough = misses < _PATIENCE and (count <= _THOROUGH_COUNT or not width)
            if kind == "diag":
                run = self._diagonal(count, is_thorough)
            else:
                initial = [
                    with_covariance_type(self._diagonal(count, is_thorough).classes, kind),
                    self._initializer.plusplus(self._cases, whole.classes, count),
                ]
                if count <= _WHITENED_COUNT:
                    initial += self._random_classes(
                        whole, count, self._settings.n_init - len(initial)
                    )
                run = self._try(initial, _MOVE_ITERATIONS)
            yield run
            best, misses = (run, 0) if run.score > best.score else (best, misses + 1)
            if misses >= _PATIENCE and not (width and (kind == "diag" or width <= _CHEAP_COLUMNS)):
                return
            # Another type may be so far ahead that this one, at its pace, cannot catch up.
            pace, last = (run.score - last.score) / (count - last.size), run
            reach = run.score + pace * (self._settings.most - count)
            if (
                width > _CHEAP_COLUMNS
                and pace > 0
                and reach < max(self.scores.values(), default=reach)
            ):
                return

    def _diagonal(self, count: int, is_thorough: bool = False) -> Run:
        """Return a run without correlations. These are cheap, and start the other types too."""
        if count in self._diagonal_runs:
            return self._diagonal_runs[count]
        cases, width = self._cases, self._cases.numbers.shape[1]
        if count == 1:
            shape, chances = (1, width), np.ones((cases.columns.starts[-1], 1))
            blank = Classes(np.ones(1), np.zeros(shape), np.ones(shape), chances)
            # One step fits a single class from any initialization.
            run = self._record(self._em(cases, blank, 1)._replace(converged=True))
        else:
            whole = self._diagonal(1)
            initial = [self._initializer.plusplus(cases, whole.classes, count)] if width else []
            n_restarts = self._settings.n_init if is_thorough or self._is_fixed else 1
            initial += self._random_classes(whole, count, n_restarts - len(initial))
            run = self._try(initial, _FRESH_ITERATIONS)
        return self._diagonal_runs.setdefault(count, run)

    def _random_classes(self, whole: Run, count: int, n_restarts: int) -> list[Classes]:
        return [
            self._initializer.random(self._cases, whole.classes, count) for _ in range(n_restarts)
        ]

    def _counts(self) -> list[int]:
        most, counts = self._settings.most, list(_COUNTS)
        while counts[-1] < most:
            counts.append(counts[-1] * 3 // 2)
        return sorted({most if self._is_fixed else min(count, most) for count in counts} - {1})

    def _moves(self, run: Run) -> Iterator[Run]:
        """Yield runs near this one that have an allowed number of classes, cheap ones first."""
        if run.size > 1 and not self._is_fixed:
            yield from self._removals(run)
        if self._settings.most > 1:
            gains, halves = zip(*(self._split(run, at) for at in range(run.size)), strict=True)
            order = np.argsort(-np.array(gains), kind="stable").tolist()
            room = self._settings.most - run.size
            if len(gainers := [at for at in order[:room] if gains[at] > 0]) > 1:
                yield self.advance(_replaced(run.classes, {at: halves[at] for at in gainers}))
            initial = (_replaced(run.classes, {at: halves[at]}) for at in order[:_FINALISTS])
            grown = self._try(initial, _MOVE_ITERATIONS)
            if room:
                yield grown
            yield from self._removals(grown)
        for kind in self._settings.kinds:
            if kind != run.classes.kind:
                yield self._with_type(run, kind)

    def _with_type(self, run: Run, kind: str) -> Run:
        return self.advance(with_covariance_type(run.classes, kind))

    def _removals(self, run: Run) -> Iterator[Run]:
        """Yield runs without one of the classes whose rows the others explain best."""
        losses = sum(
            -(part.weights[:, None] * log(np.maximum(1 - responsibilities, 1e-16))).sum(axis=0)
            for part, responsibilities in self._cases.responsibilities(run.classes)
        ) + self._cases.weights.sum() * log(np.maximum(1 - run.classes.weights, 1e-16))
        initial = []
        for place in np.argsort(losses, kind="stable")[:_FINALISTS]:
            rest = run.classes.take(np.delete(np.arange(run.size), place))
            initial.append(rest._replace(weights=rest.weights / rest.weights.sum()))
        yield self.advance(initial[0])
        if initial[1:]:
            yield self._try(initial[1:], _MOVE_ITERATIONS)

    def _split(self, run: Run, place: int) -> tuple[float, Classes]:
        """Return what a class's own rows gain if it is split, and its two halves."""
        parent = run.classes.take(np.array([place]))
        rows = np.flatnonzero((run.labels == place) & (self._cases.weights > 0))
        if len(rows) < 2:
            return -np.inf, self._initializer.random(self._cases, parent, 2)
        own, trials = self._cases.take(rows), []
        # Few classes give few trials, so each is then split in several ways. With correlations,
        # the trials take turns: along the longest axis, and along any axis.
        for trial in range(-(-2 * self._settings.n_init // run.size)):
            if parent.prior is None or trial % 2:
                first = self._initializer.random(own, parent, 2)
            else:
                first = self._initializer.random(own, with_covariance_type(parent, "diag"), 2)
                first = own.maximize(own.expect(first).totals)
                first = with_covariance_type(first, parent.kind)._replace(prior=parent.prior)
            trials.append(self._em(own, first, _MOVE_ITERATIONS, fits_prior=False))
        best = max(trials, key=lambda trial: (trial.n_used, trial.score))
        gain = best.score - self._em(own, parent, 0).score if best.n_used == 2 else -np.inf
        return gain, best.classes

    def _try(self, initial: Iterable[Classes], n_iter: int) -> Run:
        """Run EM briefly from each initialization, and further from the best."""
        run = max((self._em(self._cases, first, n_iter) for first in initial), key=self._rank)
        if run.classes.prior is not None and run.totals.scatter is not None:
            blurs, n_threads = self._cases.columns.blurs, self._cases.n_threads
            prior = fit_freedom(run.classes.prior, run.totals.scatter, blurs, n_threads)
            run = self._em(self._cases, run.classes._replace(prior=prior), _FURTHER_ITERATIONS)
        elif not run.converged:
            run = self._em(self._cases, run.classes, _FURTHER_ITERATIONS)
        self._progress.advance(classes=run.size, score=run.score)
        return self._record(run)

    def _em(self, cases: Cases, classes: Classes, n_iter: int, fits_prior: bool = True) -> Run:
        """Iterate until the log-likelihood converges, and score the result."""
        likelihood, gain, done = -np.inf, np.inf, 0
        tolerance = self._settings.tol * float(cases.weights.sum())
        while done < min(n_iter, self._settings.max_iter) and gain > tolerance:
            expectation = cases.expect(classes)
            classes = cases.maximize(expectation.totals, classes.prior, fits_prior)
            gain = abs(expectation.likelihood - likelihood)
            likelihood, done = expectation.likelihood, done + 1
        expectation = cases.expect(classes, "labels")
        score, labels = cases.cheeseman_stutz(expectation, classes.prior), expectation.wanted
        n_used = int(np.count_nonzero(np.bincount(labels, cases.weights)))
        return Run(
            classes, expectation.totals, labels, score, n_used, done, gain <= tolerance, gain
        )

    def _is_allowed(self, run: Run) -> bool:
        _, most, kinds, *_ = self._settings
        fits = run.size == most if self._is_fixed else run.size <= most
        return fits and run.classes.kind in kinds

    def _record(self, run: Run) -> Run:
        if self._is_allowed(run):
            self.scores[run.size] = max(run.score, self.scores.get(run.size, -np.inf))
        return run

    def _rank(self, run: Run) -> tuple[int, float]:
        """With a fixed count, used classes count before the score."""
        return self._is_fixed * run.n_used, run.score

    def _gains(self, run: Run, best: Run) -> bool:
        used, score = self._rank(best)
        drift = 0 if best.converged else _FURTHER_ITERATIONS * best.last_gain
        return self._rank(run) > (used, score + max(self._least_gain, drift))


def _replaced(classes: Classes, halves: dict[int, Classes]) -> Classes:
    """Return the classes with some replaced by their two halves."""
    count = len(classes.weights)
    result = classes.take(np.r_[np.arange(count), list(halves)])
    for extra, (place, pair) in enumerate(halves.items(), count):
        at = [place, extra]
        result.weights[at] *= pair.weights
        result.means[at], result.variances[at] = pair.means, pair.variances
        result.probabilities[:, at] = pair.probabilities
        if result.kind == "full" and result.factors is not None:
            result.factors[at] = pair.factors
    return result
