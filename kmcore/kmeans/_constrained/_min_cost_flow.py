"""The cheapest assignment of rows under bounds on the loads, by a multiscale min-cost flow.

src/constrained/min_cost_flow.h solves the flow by successive shortest paths, and dual_newton.h
nearly solves it by Newton's method. This module chooses between them, and gives them a warm start:
dual potentials from the last solution, predicted for the new centers or corrected on nested samples
of the rows. `_size_assigners` uses it.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Indices, Int64s
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore.kmeans._constrained._assigner import positive_weights

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import MemoryDataset

# Each sample takes one in so many rows of the last, while that leaves so many for each cluster.
_THINNING = 8
_FEWEST_ROWS = 2

# A sample is solved if at least so many of its rows are likely to change, for each cluster.
_FEWEST_CHANGES = 2

# Newton's method needs as many changes as a sample, so many rows a cluster, and so many in all.
_NEWTON_ROWS, _NEWTON_TOTAL = 8, 4096

# Its loads may miss by so many rows for each cluster and this share of the changes, up to this
# share of all rows.
_MISSED_ROWS, _MISSED_CHANGES, _MOST_MISSED = 2, 1 / 16, 1 / 40

# A sample's own noise is about this many times the root of each cluster's changes.
_SAMPLE_NOISE = 0.3

# Paths are cheap up to an imbalance of so many rows for each cluster.
_HOPELESS_ROWS = 16

# The potentials are predicted, without samples, once under this share of the labels change. That
# leaves an imbalance of about that share of the changes.
_PREDICTABLE, _PREDICTION_ERROR = 1 / 4, 1 / 8

# A shortest path costs about as much as this many looks of a row at a center, and reading a row as
# much as that many.
_LOOKS_A_PATH, _LOOKS_A_ROW = 2**16, 64

# Only the rows near a boundary are read until the changes add up to this share of them.
_SEEN = 1 / 4

# A row without weight has this share of the least rate, so that it still prefers near centers.
_NEGLIGIBLE_RATE = 2.0**-100

# The first margins are this share of a typical cost.
_FIRST_MARGIN = 1 / 8

# A far outlier's cluster has so low a potential that the others', counted from it, would hide their
# distances. So none is reported as more than this many typical costs below the median.
_LOWEST_POTENTIAL = 2.0**30

_BYTES_A_PAIR = 34


# The centers, the lower and upper bounds, and the potentials.
_Problem: TypeAlias = tuple[Floats, Int64s, Int64s, Floats]


class _Level(NamedTuple):
    solver: engine.MinCostFlow
    places: Indices | slice
    total: int


class _Backoff:
    """Skips a method that keeps failing, for 0, 1, 3, 7 and more turns. Four successes undo one."""

    def __init__(self) -> None:
        self._quarters, self._pause = 0, 0

    def is_due(self) -> bool:
        """Count a turn, and tell whether the method gets it."""
        self._pause -= 1
        return self._pause < 0

    def note(self, *, has_failed: bool) -> None:
        if has_failed:
            self._pause, self._quarters = 2 ** (self._quarters // 4) - 1, self._quarters + 4
        else:
            self._quarters = max(0, self._quarters - 1)


def _hopeless(changes: float, n_clusters: int) -> float:
    """Return an imbalance well above what a correction on a sample leaves after so many changes."""
    return math.sqrt(_THINNING * n_clusters * changes) + _HOPELESS_ROWS * n_clusters


class MultiscaleFlow:
    """Solves for the same rows again and again, each time from the last dual potentials.

    The work grows with how far off those are. So they are first corrected on samples, which are
    asked for the loads that they had in the last solution: a sample's own noise then cancels.

    Attributes
    ----------
    labels, loads : ndarray
        Of the last solution. With unequal supplies a few rows are rounded, past the bounds.
    is_exact : bool
        Whether paths have finished the last solution.
    total : int
        The supply of all rows.
    work : int
        The steps taken so far, each about one look at a center.
    """

    def __init__(
        self, source: MemoryDataset, rows: Indices, supplies: Int64s | None, n_clusters: int
    ) -> None:
        self._source, self._rows, self._supplies = source, rows.astype(np.int32), supplies
        rates = None if source.weights is None else source.weights[rows]
        if supplies is not None:
            rates = (1.0 if rates is None else rates) / supplies
        self._unit = 1.0 if rates is None else float(rates.max()) or 1.0
        if rates is not None:
            rates = positive_weights(rates / self._unit, _NEGLIGIBLE_RATE)
        self._rates = rates
        samples: list[Indices | slice] = [slice(None)]
        places = np.arange(len(rows))
        while (count := len(places) // _THINNING) >= _FEWEST_ROWS * n_clusters:
            shifts = (engine.integers(0, count) % np.uint64(_THINNING)).astype(np.intp)
            samples.append(places := places[_THINNING * np.arange(count) + shifts])
        need = len(samples) * (_BYTES_A_PAIR + 4 * source.n_threads) * n_clusters**2
        require_memory(need, f"Bounding the sizes of {n_clusters} clusters")
        self._levels = [self._level(places, n_clusters) for places in samples]
        self.labels, self.loads = self._levels[0].solver.labels, self._levels[0].solver.loads
        self.total, self.work = self._levels[0].total, 0
        self._potentials, self._typical = np.zeros(n_clusters + 1), math.inf
        self.restart()

    def restart(self) -> None:
        """Forget the last solution."""
        self._potentials.fill(0)
        self._is_new, self._binds, self._changes = True, False, len(self._rows)
        self._newton, self._prediction = _Backoff(), _Backoff()
        self._unseen = math.inf  # The changes since all rows were read.
        self.is_exact = True

    def potentials(self) -> Floats:
        """Return what a unit of supply costs in each cluster, above the cheapest."""
        own = self._potentials[:-1]
        own = np.maximum(own, np.median(own) - _LOWEST_POTENTIAL * self._typical)
        potentials: Floats = self._unit * (own - own.min())
        return potentials

    def solve(self, centers: Floats, lower: Int64s, upper: Int64s, *, exact: bool = True) -> None:
        """Update the labels. The bounds must admit the total supply.

        Unless `exact`, the loads may miss their bounds by a small share of the labels that changed.
        """
        count, k = len(self._rows), len(centers)
        exact = exact or self._spans_wide_gaps()
        is_large = count >= max(_NEWTON_ROWS * k, _NEWTON_TOTAL)
        if is_large and self._changes >= _FEWEST_CHANGES * k and self._newton.is_due():
            margins = self._levels[0].solver.margins
            state: list[NDArray[Any]] = [self._potentials, self.labels, self.loads, margins]
            kept = [each.copy() for each in state]
            may_predict = self._changes < _PREDICTABLE * count and self._prediction.is_due()
            for predicts in (True, False) if may_predict else (False,):
                if self._solve_by_newton(centers, lower, upper, predicts, exact):
                    return
                (self._prediction if predicts else self._newton).note(has_failed=True)
                for each, old in zip(state, kept, strict=True):
                    each[:] = old
        # Potentials from Newton's method may be far off for rows that it did not look at. So may
        # those that no sample corrects: a small move of a center can draw a whole far group to it.
        is_corrected = self._changes >= _THINNING * _FEWEST_CHANGES * k
        is_trusted = self.is_exact and (is_corrected or len(self._levels) == 1)
        hopeless = math.inf if is_trusted else _hopeless(self._changes, k)
        self._correct_on_samples(centers, lower, upper, uses_newton=False)
        if not self._solve_by_paths(self._problem(centers, lower, upper), hopeless):
            changes, self._changes, self._is_new = self._changes, count, True
            self._correct_on_samples(centers, lower, upper, uses_newton=False)
            self._solve_by_paths(self._problem(centers, lower, upper), math.inf, changes)

    def _spans_wide_gaps(self) -> bool:
        """Tell whether one misplaced row would cost more than a typical cluster does.

        That is so where the bounds make clusters take rows from far groups. Loads that are only
        nearly met then keep the centers from settling. The clusters of a few outliers do not count.
        """
        own = np.sort(self._potentials[:-1])
        spread = own[-1 - len(own) // 8] - own[len(own) // 8]
        return bool(spread > self._typical * len(self._rows) / len(own))

    def _problem(self, centers: Floats, lower: Int64s, upper: Int64s) -> _Problem:
        return centers, lower, np.minimum(upper, self.total), self._potentials

    def _solve_by_newton(
        self, centers: Floats, lower: Int64s, upper: Int64s, predicts: bool, exact: bool
    ) -> bool:
        """Solve, with paths after it if need be, or give up where the potentials are far off."""
        count, k, solver = len(self._rows), len(centers), self._levels[0].solver
        problem = self._problem(centers, lower, upper)
        if predicts:
            solver.predict(*problem)
        elif not self._correct_on_samples(centers, lower, upper, uses_newton=True):
            return False
        hopeless = _hopeless(self._changes, k) if len(self._levels) > 1 else math.inf
        paths_a_pass = count * (k + _LOOKS_A_ROW) / _LOOKS_A_PATH
        if exact and predicts and _PREDICTION_ERROR * self._changes < paths_a_pass:
            return self._solve_by_paths(problem, hopeless)
        tolerance = _MISSED_ROWS * k + (paths_a_pass if exact else _MISSED_CHANGES * self._changes)
        only_open = predicts and not exact and self._unseen + self._changes < _SEEN * solver.n_open
        changes, passes, is_met, imbalance = solver.approximate(
            *problem, min(tolerance, _MOST_MISSED * count), 2 * hopeless, only_open
        )
        self.work += (solver.n_open if only_open and passes == 1 else passes * count) // 4 * k
        if is_met and not exact and changes >= _FEWEST_CHANGES * k:
            self._unseen = changes + (self._unseen if only_open and passes == 1 else 0)
            self._note_solution(changes, is_exact=False)
        elif imbalance > hopeless or not self._solve_by_paths(problem, hopeless, changes):
            return False
        self._newton.note(has_failed=not is_met)
        if predicts:
            self._prediction.note(has_failed=False)
        return True

    def _solve_by_paths(
        self, problem: _Problem, hopeless: float, changes: int | None = None
    ) -> bool:
        """Solve, or give up as above. `changes` are those of an earlier pass for these centers."""
        own = self._solve_level(self._levels[0].solver, problem, hopeless)
        if own is not None:
            self._unseen = math.inf
            self._note_solution(own if changes is None else changes, is_exact=True)
        return own is not None

    def _note_solution(self, changes: int, *, is_exact: bool) -> None:
        self._is_new, self._changes, self.is_exact = False, changes, is_exact
        self._binds = bool(self._levels[0].solver.work["paths"] or np.ptp(self._potentials))

    def _correct_on_samples(
        self, centers: Floats, lower: Int64s, upper: Int64s, *, uses_newton: bool
    ) -> bool:
        """Correct the potentials, from the smallest sample up. Only Newton's method can fail."""
        potentials, k, is_first = self._potentials, len(centers), True
        margins: Floats | float = 0.0
        if self._is_new:
            margins, self._typical = self._probe(centers)
        if 2 * self._changes > len(self._rows):  # The centers have leapt, so these mislead.
            potentials.fill(0)
        for depth, level in reversed(list(enumerate(self._levels))):
            solver, changes = level.solver, self._changes / _THINNING**depth
            if self._is_new:
                solver.margins[:] = margins
            potentials -= np.sort(potentials)[len(potentials) // 2]
            if not depth or changes < _FEWEST_CHANGES * k:
                continue
            problem = centers, *self._sample_bounds(level, lower, upper), potentials
            if not problem[1].sum() <= level.total <= problem[2].sum():
                continue
            solver.labels[:] = self.labels[level.places]
            hopeless = _hopeless(changes, k) if uses_newton and not is_first else math.inf
            is_met = False
            if uses_newton and len(solver.labels) >= _NEWTON_ROWS * k:
                noise = _SAMPLE_NOISE * math.sqrt(k * changes)
                _, passes, is_met, _ = solver.approximate(*problem, noise, 2 * hopeless, False)
                self.work += passes * len(solver.labels) // 4 * k
            if not is_met and self._solve_level(solver, problem, hopeless) is None:
                return False
            margins, is_first = solver.margins / 2, False
        return True

    def _solve_level(
        self, solver: engine.MinCostFlow, problem: _Problem, hopeless: float
    ) -> int | None:
        changes = solver.solve(*problem, self._binds, hopeless)
        self.work += (len(solver.labels) // 4 + 16 * solver.work["paths"]) * len(solver.loads)
        return changes

    def _level(self, places: Indices | slice, n_clusters: int) -> _Level:
        rows, source = self._rows[places], self._source
        rates = None if self._rates is None else self._rates[places]
        supplies = None if self._supplies is None else self._supplies[places]
        solver = engine.MinCostFlow(
            source.rows, rows, rates, supplies, n_clusters, source.n_threads
        )
        return _Level(solver, places, len(rows) if supplies is None else int(supplies.sum()))

    def _sample_bounds(self, level: _Level, lower: Int64s, upper: Int64s) -> tuple[Int64s, Int64s]:
        share = level.total / self.total
        if self._is_new:
            bounds = np.floor(share * lower), np.ceil(share * upper)
        else:
            supplies = None if self._supplies is None else self._supplies[level.places]
            own = np.bincount(self.labels[level.places], supplies, len(lower))
            # Rounding the running sums keeps the totals, so that the bounds admit the supply.
            low, high = (
                own + np.diff(np.rint(np.cumsum(share * (bound - self.loads))), prepend=0)
                for bound in (lower, np.minimum(upper, self.total))
            )
            bounds = low, np.maximum(low, high)
        low, high = (bound.clip(0, level.total).astype(np.int64) for bound in bounds)
        return low, high

    def _probe(self, centers: Floats) -> tuple[float, float]:
        """Return a first margin, and a typical cost that outliers have no part in."""
        places = np.arange(0, len(self._rows), 1 + len(self._rows) // 32)
        points = engine.Rows(self._source.rows.take(self._rows[places].astype(np.int64)))
        sq_distances = engine.nearest(points, centers, 1, 1)[1][:, 0]
        rates = np.ones(1) if self._rates is None else self._rates[places]
        mean_rate = 1.0 if self._rates is None else self._rates.mean()
        middle = (
            float(np.median(sq_distances[sq_distances > 0]) * mean_rate)
            if sq_distances.any()
            else math.inf
        )
        return _FIRST_MARGIN * float(np.mean(sq_distances * rates)), middle
