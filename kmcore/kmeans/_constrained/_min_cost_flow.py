"""The cheapest assignment of rows under bounds on the loads, by a multiscale min-cost flow.

src/constrained/min_cost_flow.h solves the flow by successive shortest paths. This module gives it a
warm start: dual potentials from the last solution, corrected on nested samples of the rows, from
the smallest up, or extrapolated once few labels change. `_size_assigners` uses it.
"""

from __future__ import annotations

import math
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int64s, Mask
from kmcore._memory import require_memory
from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Sequence

    from kmcore._data import MemoryDataset

# Each sample takes one in so many rows of the last, while that leaves so many for each cluster.
_THINNING = 8
_FEWEST_ROWS = 2

# A sample is solved if at least so many of its rows are likely to change, for each cluster.
_FEWEST_CHANGES = 2

# A sample's noise outweighs its correction once labels change for under this share of the rows, or
# for under so many rows a cluster. Fits of so many rows then extrapolate the potentials instead.
_STEADY_SHARE, _STEADY_CHANGES = 1 / 32, 64
_STEADY_ROWS = 2**15

# A row without weight has this share of the least rate, so that it still prefers near centers.
_NEGLIGIBLE_RATE = 2.0**-100

# The first margins are this share of a typical cost.
_FIRST_MARGIN = 1 / 8

# A far outlier's cluster has so low a potential that the others', counted from it, would hide their
# distances. So none is reported as more than this many typical costs below the median.
_LOWEST_POTENTIAL = 2.0**30

_BYTES_A_PAIR = 32


class _Level(NamedTuple):
    solver: engine.MinCostFlow
    places: Indices | slice
    total: int


def extrapolate(history: Sequence[Floats], has_range: Mask) -> Floats:
    """Predict the next potentials from the last three. Each array ends with the sink's.

    The last step is repeated as far as it agrees with the one before, so a single leap or mere
    noise is not. A cluster whose load has a range stops at the sink's potential, since passing
    that would ask for its other bound.
    """
    steps = np.diff(history, axis=0)
    steps -= np.median(steps[:, :-1], axis=1, keepdims=True)
    scale, last = np.abs(steps[:, :-1]).max(), history[-1]
    if not 0 < scale < math.inf:
        return last
    old, new = steps[:, :-1] / scale
    agreement = math.fsum(old * new) / max(math.fsum(old * old), math.fsum(new * new))
    result: Floats = last + max(agreement, 0) * steps[1]
    crosses = np.sign(result[:-1] - result[-1]) != np.sign(last[:-1] - last[-1])
    result[:-1][crosses & has_range] = result[-1]
    return result


class MultiscaleFlow:
    """Solves for the same rows again and again, each time from the last dual potentials.

    The work grows with how far off those are. So they are first corrected on samples, which are
    asked for the loads that they had in the last solution: a sample's own noise then cancels.

    Attributes
    ----------
    labels, loads : ndarray
        Of the last solution. With unequal supplies a few rows are rounded, past the bounds.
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
            rates = rates / self._unit
            rates = np.maximum(rates, _NEGLIGIBLE_RATE * rates.min(where=rates > 0, initial=1.0))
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
        self._history: deque[Floats] = deque(maxlen=3)
        self._is_new, self._binds, self._changes = True, False, len(self._rows)

    def potentials(self) -> Floats:
        """Return what a unit of supply costs in each cluster, above the cheapest."""
        own = self._potentials[:-1]
        own = np.maximum(own, np.median(own) - _LOWEST_POTENTIAL * self._typical)
        potentials: Floats = self._unit * (own - own.min())
        return potentials

    def solve(self, centers: Floats, lower: Int64s, upper: Int64s) -> None:
        """Update the labels. The bounds must admit the total supply."""
        potentials, coarser, margin = self._potentials, None, 0.0
        if self._is_new:
            margin, self._typical = self._probe(centers)
        if 2 * self._changes > len(self._rows):  # The centers have leapt, so these mislead.
            potentials.fill(0)
        levels = self._levels
        if self._is_steady():
            levels = levels[:1]
            potentials[:] = extrapolate(self._history, upper - lower > 1)
        for depth, level in reversed(list(enumerate(levels))):
            solver, bounds = level.solver, (lower, np.minimum(upper, level.total))
            if depth:
                if self._changes < _FEWEST_CHANGES * len(centers) * _THINNING**depth:
                    continue
                bounds = self._sample_bounds(level, lower, upper)
                if not bounds[0].sum() <= level.total <= bounds[1].sum():
                    continue
                solver.labels[:] = self.labels[level.places]
            if self._is_new:
                solver.margins[:] = margin if coarser is None else coarser.margins / 2
            potentials -= np.sort(potentials)[len(potentials) // 2]
            changes = solver.solve(centers, *bounds, potentials, self._binds)
            self.work += (len(solver.labels) // 4 + 16 * solver.work["paths"]) * len(centers)
            coarser = solver
        self._is_new, self._changes = False, changes
        self._binds = bool(solver.work["paths"] or np.ptp(potentials))
        self._history.append(potentials.copy())

    def _is_steady(self) -> bool:
        """Tell whether extrapolation is likely to predict the potentials better than samples do."""
        count = len(self._rows)
        if self._supplies is not None or count < _STEADY_ROWS or len(self._history) < 3:
            return False
        most = max(_STEADY_SHARE * count, _STEADY_CHANGES * len(self.loads))
        return self._changes < min(most, count / 2)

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
            bounds = (
                own + np.rint(share * (lower - self.loads)),
                own + np.rint(share * (upper - self.loads)),
            )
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
