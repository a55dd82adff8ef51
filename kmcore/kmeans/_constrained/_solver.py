"""The runs of a constrained fit, for the restart driver in `kmcore._lloyd`.

A run is Lloyd's loop on an assigner whose labels meet the constraints. Refinement is an iterated
local search: it perturbs the best centers, runs the loop again, and keeps what is better.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._data import MemoryDataset, cost_as_float, distances_and_fingerprints
from kmcore._errors import ConstraintSearchError
from kmcore._lloyd import (
    Callback,
    CallbackRunner,
    Initializations,
    Outcome,
    Run,
    Settings,
    assign_and_relocate,
    lloyd,
    n_stored_values,
    relabel,
    sample_rows,
)
from kmcore._native import engine
from kmcore._progress import Progress, progress
from kmcore._sampling import Purpose, derive_key
from kmcore.constraints._witness import listed
from kmcore.kmeans._constrained._assigner import SearchAssigner
from kmcore.kmeans._constrained._empty_clusters import Filling
from kmcore.kmeans._constrained._general_assigner import GeneralAssigner, has_shortcut
from kmcore.kmeans._constrained._nodes import Nodes
from kmcore.kmeans._constrained._pair_assigner import PairAssigner
from kmcore.kmeans._constrained._polish import polish_rounds
from kmcore.kmeans._constrained._radius import excesses, spread_rows
from kmcore.kmeans._constrained._size_assigners import CountAssigner, PackingAssigner

if TYPE_CHECKING:
    from collections.abc import Callable

    from kmcore.constraints._feasibility import Problem
    from kmcore.constraints._graph import Graph

# A refinement ends after so many steps of work (about a second), but not before so many rounds, or
# after so many rounds for each cluster without a gain.
_WORK = 2e8
_FEWEST_ROUNDS = 10
_PATIENCE = 100

# The search for centers that cover all rows ends after so many for each cluster without a gain.
_COVER_PATIENCE = 10

# An iteration counts as this many steps, and one more for every so many multiply-adds.
_ITERATION_STEPS = 10_000
_PRODUCTS_A_STEP = 16

# Rounds take turns: how the centers move, and whether the labels start afresh. All shift a little,
# or one jumps to a row. In a trade another takes its place, which matters where clusters differ in
# their labels or sizes. All jump in a scatter, since tight constraints can isolate solutions.
_ROUNDS = (
    ("jump", False),
    ("shift", False),
    ("jump", True),
    ("jump", False),
    ("shift", True),
    ("trade", True),
    ("scatter", True),
)

# A center shifts toward a row of its cluster, if one is among so many drawn for each center.
_DRAWS = 4


class ConstrainedRun(NamedTuple):
    """A run, its objective in the engine's units less a constant, and the assigner's state.

    `excess` is the sum of the squared distances beyond ``max_radius``, and `gap` is as in
    `SearchAssigner`.
    """

    run: Run
    objective: float
    state: Int32s
    excess: float
    gap: float

    def merit(self) -> tuple[float, int, float]:
        """Return a key by which the better run is the lesser."""
        return self.excess, self.run.outcome.n_empty, self.objective


def assigner_for(
    source: MemoryDataset, problem: Problem, graph: Graph, algorithm: str, passes: int
) -> SearchAssigner:
    """Return the simplest assigner that honors the constraints, on the rows that `graph` maps."""
    sizes = problem.known.sizes
    if problem.is_general:
        return GeneralAssigner(source, problem)
    if sizes is not None and problem.needs_packing:
        return PackingAssigner(Nodes(source, graph), problem, sizes)
    if sizes is not None:
        return CountAssigner(source, graph, sizes)
    if len(graph.pins):
        return PairAssigner(Nodes(source, graph), problem, algorithm, passes)
    return SearchAssigner(source, algorithm, passes)


def label_with(source: MemoryDataset, problem: Problem, centers: Floats) -> Int32s:
    """Return labels for these centers that meet the constraints."""
    if problem.is_general:
        problem.packing(None)  # Constraints that cannot be met are refused before the work.
    assigner = assigner_for(source, problem, problem.graph, "lloyd", 1)
    assigner.enforce()
    assigner.step(centers)
    return assigner.labels()


class ConstrainedSolver:
    """The restart driver's `Solver` under constraints. `graph` maps the rows of `source`.

    With `count_errors`, the best restart is the one whose centers have the fewest.
    """

    def __init__(
        self,
        source: MemoryDataset,
        settings: Settings,
        problem: Problem,
        graph: Graph,
        count_errors: Callable[[Floats], int] | None = None,
    ) -> None:
        self._count_errors = count_errors
        self.source, self.settings, self._problem, self._graph = source, settings, problem, graph
        self._n_clusters, self._iterations = problem.known.n_clusters, 0

    @functools.cached_property
    def _assigner(self) -> SearchAssigner:
        algorithm, passes = self.settings.algorithm, self.settings.passes
        return assigner_for(self.source, self._problem, self._graph, algorithm, passes)

    @functools.cached_property
    def _shortcut(self) -> GeneralAssigner | None:
        """An assigner that is tried first, since it is faster unless it gives up."""
        problem = self._problem
        return GeneralAssigner(self.source, problem) if has_shortcut(problem) else None

    def sample(self, seed: int) -> Self:
        """Add every row that a constraint touches to the sample. Bin packing needs all rows."""
        source, graph = self.source, self._graph
        size = None if self._problem.needs_packing else self.settings.max_samples
        if (rows := sample_rows(source, size, seed)) is None:
            return self
        rows = np.union1d(rows, np.flatnonzero(graph.node_of >= 0))
        graph = graph._replace(node_of=graph.node_of[rows])
        sample = source.subset(rows)
        return type(self)(sample, self.settings, self._problem, graph, self._count_errors)

    def restart(
        self, initializer: Initializations, seed: int, restart: int, callback: CallbackRunner
    ) -> ConstrainedRun:
        settings = self.settings
        centers = initializer.make(self.source, seed, restart, settings.verbose).centers
        callback_after = functools.partial(callback.for_restart, restart)
        with progress(settings.max_iter, "k-means", settings.verbose) as bar:
            return self._descend(centers, None, bar, callback_after)

    def rank(self, result: ConstrainedRun) -> tuple[float, int, int, float]:
        outcome = result.run.outcome
        n_errors = self._count_errors(outcome.centers) if self._count_errors else 0
        return result.excess, outcome.n_empty, n_errors, result.objective

    def refine(self, result: ConstrainedRun, seed: int, bar: Progress) -> list[ConstrainedRun]:
        """Perturb the centers, descend again, and keep the result if it is better."""
        best, effort = result, self.settings.effort
        patience = effort * _PATIENCE * self._n_clusters
        budget, last_gain = self._work() + effort * _WORK, 0
        for turn, (move, afresh) in enumerate(itertools.cycle(_ROUNDS)):
            is_spent = turn >= effort * _FEWEST_ROUNDS and self._work() >= budget
            if is_spent or turn - last_gain >= patience:
                break
            centers = self._perturb(best.run, move, derive_key(seed, Purpose.REFINE, turn))
            trial = self._descend(centers, None if afresh else best.state, Progress())
            if trial.merit() < best.merit():
                best, last_gain = trial, turn
            bar.advance(last_gain=last_gain)
        return [best]

    def extend(self, result: ConstrainedRun) -> ConstrainedRun:
        """Start the nodes in the clusters that they had in the sample."""
        self._assigner.restart(result.state)
        return self._result(self._assigner, relabel(self._assigner, result.run.outcome))

    def finish(self, result: ConstrainedRun) -> Run:
        run = self._polish(self._cover(result) if result.excess else result).run
        if run.outcome.n_empty:
            del self._assigner  # Filling starts with one that remembers no earlier run.
            filled = self._fill(run)
            run = run if self._excesses(filled).any() else filled
        if self._problem.known.sizes is None:
            self.source.final_labels(run.labels, self._graph.node_of < 0)
        return run

    def _polish(self, result: ConstrainedRun) -> ConstrainedRun:
        """Give the final labels a longer search, and iterate on from what it finds."""
        outcome = result.run.outcome
        left = self.settings.max_iter - outcome.n_iter
        rounds = left > 0 and polish_rounds(self.source, self._problem, result.run, result.gap)
        if not rounds:
            return result
        self._assigner = assigner = GeneralAssigner(self.source, self._problem, rounds)
        assigner.restart(result.state)
        last = lloyd(assigner, outcome.centers, left, self.settings.tol, Progress())
        polished = self._result(assigner, last._replace(n_iter=outcome.n_iter))
        return min(result, polished, key=ConstrainedRun.merit)

    def _cover(self, best: ConstrainedRun) -> ConstrainedRun:
        """Move centers to rows that lie beyond the radius, until none does. Raise if that fails."""
        source, known, n_fixed = self.source, self._problem.known, self.source.sum_format.n_fixed
        budget, last_gain = self._work() + self._problem.budget, 0
        for turn in itertools.count():
            outside = np.flatnonzero(self._excesses(best.run))
            if len(outside) == 0:
                break
            is_spent = turn > 0 and self._work() >= budget
            if is_spent or turn - last_gain > _COVER_PATIENCE * known.n_clusters:
                raise ConstraintSearchError(
                    f"No centers were found within max_radius of all rows with n_clusters="
                    f"{known.n_clusters}, nor was that shown to be impossible. The best leave out "
                    f"these rows: {listed(known.named(outside))}. Raise max_radius, n_clusters or "
                    "search_budget."
                )
            centers = best.run.outcome.centers.copy()
            if turn == 0:
                rows = spread_rows(source, centers[:n_fixed], len(centers) - n_fixed)[0]
                centers[n_fixed:] = source.rows.take(rows)
            else:
                cluster, row = engine.integers(turn, 2).tolist()
                point = source.rows.take(outside[[row % len(outside)]].astype(np.int64))
                centers[n_fixed + cluster % (len(centers) - n_fixed)] = point[0]
            centers = source.as_centers(centers, best.run.outcome.centers)
            centers[:n_fixed] = best.run.outcome.centers[:n_fixed]
            trial = self._descend(centers, None, Progress())
            if trial.merit() < best.merit():
                best, last_gain = trial, turn
        return best

    def _excesses(self, run: Run) -> Floats:
        return excesses(self.source, run.outcome.centers, run.labels, self._problem.known.sq_radius)

    def _fill(self, first: Run) -> Run:
        """Return a run with fewer empty clusters, if other labels that meet the constraints do."""
        source, (outcome, labels, _) = self.source, first
        sq_distances, fingerprints = distances_and_fingerprints(source, outcome.centers, labels)
        has_weight = np.ones(len(labels), bool) if source.weights is None else source.weights > 0
        filling = Filling(
            self._problem, labels, sq_distances, has_weight, source.sum_format.n_fixed
        )
        # As in `KMeans`, equal rows are not parted just to fill a cluster.
        filling.improve(
            len(np.unique(fingerprints[has_weight])) - len(np.unique(labels[has_weight]))
        )
        if filling.best is None:
            return first
        problem, labels = filling.best
        pinned = ConstrainedSolver(source, self.settings, problem, problem.graph)
        run = pinned._descend(outcome.centers, pinned._state_of(labels), Progress()).run
        # Without the added pins the objective may fall further, unless a cluster empties again.
        freed = self._descend(run.outcome.centers, self._state_of(run.labels), Progress())
        run = min(freed.run, run, key=lambda each: each.outcome.n_empty)
        return run._replace(outcome=run.outcome._replace(n_iter=outcome.n_iter))

    def _state_of(self, labels: Int32s) -> Int32s:
        """Return the cluster of each node, given that of each row."""
        state, node_of = self._graph.pins.copy(), self._graph.node_of
        state[node_of[node_of >= 0]] = labels[node_of >= 0]
        return state

    def _descend(
        self,
        centers: Floats,
        state: Int32s | None,
        bar: Progress,
        callback_after: Callable[[int], Callback | None] = lambda n_done: None,
    ) -> ConstrainedRun:
        assigner: SearchAssigner | None = self._shortcut if state is None else None
        warm_up = 0
        if assigner is not None:
            assigner.restart()
            centers, warm_up = self._warm_up(assigner, centers, 0, bar, callback_after)
            centers = assign_and_relocate(assigner, centers)[0]
        if assigner is None or assigner.has_given_up:
            assigner = self._assigner
            assigner.restart(state)
            assigner.allow_approximation()
            centers, warm_up = self._warm_up(assigner, centers, warm_up, bar, callback_after)
        left, tol = self.settings.max_iter - warm_up, self.settings.tol
        outcome = lloyd(assigner, centers, left, tol, bar, callback_after(warm_up))
        n_done = warm_up + outcome.n_iter
        if assigner.end_approximation():  # Only steps that meet the bounds can show convergence.
            left = left - outcome.n_iter if outcome.converged else 0
            outcome = lloyd(assigner, outcome.centers, left, tol, bar, callback_after(n_done))
            n_done += outcome.n_iter
        self._iterations += n_done + 2
        return self._result(assigner, outcome._replace(n_iter=n_done))

    def _warm_up(
        self,
        assigner: SearchAssigner,
        centers: Floats,
        n_done: int,
        bar: Progress,
        callback_after: Callable[[int], Callback | None],
    ) -> tuple[Floats, int]:
        """Iterate while the labels may break constraints. Return the centers and the count."""
        (centers, totals), shift = assign_and_relocate(assigner, centers), math.inf
        while assigner.warming and n_done < self.settings.max_iter // 2:
            if (callback := callback_after(n_done)) and callback(0, centers, shift):
                break
            update = totals.means(centers)
            centers, totals = assign_and_relocate(assigner, update.centers)
            n_done, shift = n_done + 1, update.shift
            bar.advance()
        assigner.enforce()
        return centers, n_done

    def _result(self, assigner: SearchAssigner, outcome: Outcome) -> ConstrainedRun:
        run = Run(outcome, assigner.labels().copy(), assigner.cost())
        objective = cost_as_float(run.cost) + assigner.penalty()
        excess = math.fsum(self._excesses(run))
        return ConstrainedRun(run, objective, assigner.state(), excess, assigner.gap())

    def _work(self) -> int:
        stored = n_stored_values(self.source)
        iteration = _ITERATION_STEPS + stored * self._n_clusters // _PRODUCTS_A_STEP
        shortcut = 0 if self._shortcut is None else self._shortcut.work()
        return self._assigner.work() + shortcut + iteration * self._iterations

    def _perturb(self, run: Run, move: str, rng_key: int) -> Floats:
        source, centers = self.source, run.outcome.centers.copy()
        n_fixed = source.sum_format.n_fixed
        first, second, *numbers = engine.integers(rng_key, 2 + _DRAWS * len(centers)).tolist()
        rows = np.array([number % len(run.labels) for number in numbers], np.int64)
        movable = range(min(n_fixed, len(centers) - 1), len(centers))
        one, other = movable[first % len(movable)], movable[second % len(movable)]
        if move == "shift":
            clusters, places = np.unique(run.labels[rows], return_index=True)
            share = first / 2**64
            centers[clusters] += share * (source.rows.take(rows[places]) - centers[clusters])
        elif move == "scatter":
            centers = source.rows.take(rows[: len(centers)])
        else:
            centers[other] = centers[one if move == "trade" else other]
            centers[one] = source.rows.take(rows[:1])[0]
        centers = source.as_centers(centers, run.outcome.centers)
        centers[:n_fixed] = run.outcome.centers[:n_fixed]
        return centers
