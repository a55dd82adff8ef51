"""The restart driver: multi-start local search, from initializations to the run that a fit keeps.

`best_run` runs k-means from each initialization, keeps the best run, and refines it if that is
asked for. With `max_samples` it does so on a sample, and then labels all rows. What a run is
depends on a `Solver`. `KMeans` and `SeededKMeans` pass a `PlainSolver`, and `ConstrainedKMeans`
passes one whose labels meet its constraints.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from kmcore._lloyd._breathing import Refiner, n_stored_values
from kmcore._lloyd._callback import CallbackRunner, Iteration
from kmcore._lloyd._loop import Outcome, Run, assign_and_relocate, lloyd
from kmcore._lloyd._momentum import LEAST_GAIN, Momentum, lloyd_with_momentum
from kmcore._progress import Progress, progress
from kmcore._sampling import Purpose, derive_key, draw_sample, evenly

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Assigner, Dataset, Initialization

# Strategies are chosen as if a run took this many iterations, unless it may take fewer.
_TYPICAL_ITERATIONS = 30

# Up to so many multiply-adds a pass, plain Lloyd converges fully within milliseconds, so the
# default fit ends with that. Each row counts for some more than its columns.
_SMALL_JOB, _ROW_OVERHEAD = 2**25, 8

Result = TypeVar("Result")


class Settings(NamedTuple):
    """The checked parameters of a fit, as `KMeans` names them. `effort` is its `refine`.

    With `accelerates`, a large job runs the loop with momentum in place of Lloyd's and its `tol`.
    The run continues from a `resumed` iteration, whose centers must be the initialization.
    """

    max_iter: int
    tol: float
    verbose: int = 0
    algorithm: str = "auto"
    effort: int = 0
    max_samples: int | None = None
    callback: Any = None
    accelerates: bool = False
    resumed: Iteration | None = None

    @property
    def passes(self) -> int:
        """About how many assignment steps a run will take."""
        return 1 + min(self.max_iter, _TYPICAL_ITERATIONS)


class Initializations(Protocol):
    """The `count` initializations of a fit. `kmcore.seeding` makes them from `init`."""

    count: int

    def make(self, source: Dataset, seed: int, restart: int, verbose: object, /) -> Initialization:
        """Return the initialization of one restart."""


class Solver(Protocol[Result]):
    """One kind of k-means on one dataset. Its `Result` is a run with whatever else it needs."""

    @property
    def source(self) -> Dataset:
        """The rows."""

    @property
    def settings(self) -> Settings:
        """The parameters of the fit."""

    def sample(self, seed: int) -> Self:
        """Return a solver for the rows to find centers on. That is this one if they are all."""

    def restart(
        self, initializer: Initializations, seed: int, restart: int, callback: CallbackRunner
    ) -> Result:
        """Run Lloyd's loop from one initialization."""

    def rank(self, result: Result) -> Any:
        """Return a key by which the best result is the least."""

    def refine(self, result: Result, seed: int, bar: Progress) -> list[Result]:
        """Search past a local optimum, and return the results that may be the best on all rows."""

    def extend(self, result: Result) -> Result:
        """Label all rows with centers that were found otherwise, as on a sample."""

    def finish(self, result: Result) -> Run:
        """Return the run that the fit stores."""


def best_run(solver: Solver[Result], initializer: Initializations, seed: int) -> Run:
    """Return the best run from these initializations. Of equal ones, the earliest wins."""
    settings, sample = solver.settings, solver.sample(seed)
    callback = CallbackRunner(settings.callback, solver.source.data.dtype)
    results = (
        sample.restart(initializer, seed, restart, callback)
        for restart in range(initializer.count)
        if not callback.has_stopped
    )
    finalists = [min(results, key=sample.rank)]
    if settings.effort and not callback.has_stopped:
        with progress(0, "refine", settings.verbose) as bar:
            finalists = sample.refine(finalists[0], seed, bar)
    if sample is not solver:
        finalists = [solver.extend(result) for result in finalists]
    return solver.finish(min(finalists, key=solver.rank))


def sample_rows(source: Dataset, max_samples: int | None, seed: int) -> NDArray[np.int64] | None:
    """Return the rows to find centers on, or None for all. Weighted ones are drawn evenly."""
    if max_samples is None or max_samples >= source.data.shape[0]:
        return None
    rng_key = derive_key(seed, Purpose.SAMPLE)
    return np.sort(draw_sample(source, rng_key, max_samples, evenly).rows)


def relabel(assigner: Assigner, outcome: Outcome) -> Outcome:
    """Label the assigner's rows with the centers of a run on other rows."""
    centers, totals = assign_and_relocate(assigner, outcome.centers)
    return outcome._replace(centers=centers, n_empty=len(totals.empty_clusters()))


class PlainSolver:
    """The `Solver` for k-means without constraints."""

    def __init__(self, source: Dataset, settings: Settings) -> None:
        self.source, self.settings = source, settings

    def sample(self, seed: int) -> Self:
        rows = sample_rows(self.source, self.settings.max_samples, seed)
        return self if rows is None else type(self)(self.source.subset(rows), self.settings)

    def restart(
        self,
        initializer: Initializations,
        seed: int,
        restart: int,
        callback: CallbackRunner | None = None,
    ) -> Run:
        settings = self.settings
        initial = initializer.make(self.source, seed, restart, settings.verbose)
        passes = 1 if initial.is_optimal else settings.passes
        assigner = self.source.assigner(settings.algorithm, passes)
        assigner.adopt(initial)
        centers, state = initial.centers, self._momentum(initial)
        del initial  # Its distances take as much memory as a few columns do.
        n_done = 0 if settings.resumed is None else settings.resumed.n_iter
        left = settings.max_iter - n_done
        on_iteration = callback.for_restart(restart, n_done) if callback else None
        with progress(left, "k-means", settings.verbose) as bar:
            if state is None:
                outcome = lloyd(assigner, centers, left, settings.tol, bar, on_iteration)
            else:
                outcome, _ = lloyd_with_momentum(
                    assigner, centers, left, LEAST_GAIN, bar, state, on_iteration
                )
        if n_done:
            outcome = outcome._replace(n_iter=n_done + outcome.n_iter)
        return Run(outcome, assigner.labels(), assigner.cost())

    def _momentum(self, initial: Initialization) -> Momentum | None:
        """Return the first state of the loop with momentum, or None if the loop is Lloyd's."""
        if initial.is_optimal or not self.settings.accelerates:
            return None
        if (resumed := self.settings.resumed) is not None:
            return None if resumed.momentum is None else Momentum(**resumed.momentum).copy()
        values = n_stored_values(self.source) + _ROW_OVERHEAD * self.source.data.shape[0]
        return Momentum(initial.inertia) if values * len(initial.centers) > _SMALL_JOB else None

    def rank(self, result: Run) -> int:
        return result.cost

    def refine(self, result: Run, seed: int, bar: Progress) -> list[Run]:
        # A fit refuses `refine` beforehand unless these rows are in memory.
        source, settings = self.source.load(), self.settings
        refiner = Refiner(source, result, settings.algorithm, settings.max_iter, seed)
        # What gains on a sample may lose on all rows, so the first run stays a finalist.
        return [refiner.run(settings.effort, bar), result]

    def extend(self, result: Run) -> Run:
        assigner = self.source.assigner(self.settings.algorithm, 1)
        outcome = relabel(assigner, result.outcome)
        return Run(outcome, assigner.labels(), assigner.cost())

    def finish(self, result: Run) -> Run:
        self.source.final_labels(result.labels)
        return result
