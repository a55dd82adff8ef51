"""The search for labels on many rows, while the centers move.

The costs change little from one iteration to the next. So each node keeps a few candidates, whose
costs alone are computed again, and the multipliers take only a few steps. At the end a short
annealing makes the labels fit, and a Lagrangian bound tells whether that was good enough.
`GeneralAssigner` uses it.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Protocol

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore.constraints._assignment import AssignmentSearch, Costs

if TYPE_CHECKING:
    from kmcore._native.generalized_assignment import Multipliers

# Few sweeps let the potentials lag behind the centers. That also helps centers to cross from one
# group of rows to another.
_SWEEPS = 4

# If a listing finds a new cheapest cluster for at most this share of the nodes, the next waits this
# many times as long, and otherwise half as long.
_FEW_MISSED, _LONGER = 1 / 512, 4

# The search goes on while the gap is wider than this. The bound ignores pairs, so with those the
# gap includes all that they cost.
_GOOD_GAP, _GOOD_GAP_WITH_PAIRS = 0.002, 0.01

# Labels are rounded again only if the centers have widened their gap by this much.
_WIDER_GAP = 2e-4


class MovingCosts(Costs, Protocol):
    """Costs that can also be had for one cluster a row."""

    def of_labels(self, labels: Int32s) -> Floats:
        """Return what each row costs with its label."""


class TrackingSearch(AssignmentSearch):
    """Call `track` while the centers move far, and then `solve_quickly`.

    Attributes
    ----------
    gap : float
        The share of the labels' objective above a lower bound, or infinity if that is unknown.
    """

    def restart(self, seed: int = 0) -> None:
        super().restart(seed)
        self._wait, self._interval, self.gap = 0, 1, math.inf

    def note_leap(self) -> None:
        """Have the candidates listed in the next step, since a center will move far."""
        self._wait = 0

    def track(self, costs: MovingCosts) -> None:
        """Take a few steps toward labels that fit."""
        is_resumed = self._wait > 0
        _, is_stale = self._update(costs).relax(_SWEEPS, is_resumed=is_resumed)
        self._wait *= not is_stale

    def solve_quickly(self, costs: MovingCosts, start: Int32s | None, is_thorough: bool) -> bool:
        """Find labels that are no worse than a `start` that fits. Tell if their gap is good.

        If any labels fit, `gap` is finite.
        """
        good = _GOOD_GAP_WITH_PAIRS if self._has_edges else _GOOD_GAP
        if start is not None and self.gap == math.inf:
            self.labels[:], self._wait = start, 0
        multipliers, before = self._update(costs), self.gap
        self.gap, self._best, self._least = math.inf, None, math.inf
        if start is not None:
            self._keep_labels()
            if self.gap <= before + _WIDER_GAP < math.inf:
                return self.gap <= good
        for objective in self._quick_rounds(multipliers, is_thorough):
            if objective < self._least:
                if start is None:  # The bound holds only for fresh candidates.
                    self._list(costs, self._narrow)
                self._keep_labels()
            if self.gap <= good:
                break
        if self._best is not None:
            self._native.place(self._best)
        return self.gap <= good

    def solve(
        self, costs: Costs, start: Int32s | None, rounds: int = 0, is_warm: bool = False
    ) -> bool:
        self.gap = math.inf
        return super().solve(costs, start, rounds, is_warm)

    def _keep_labels(self) -> None:
        """Let labels that fit descend, and take them as the best."""
        self._native.descend()
        self._best, self._least = self.labels.copy(), self._native.objective()
        self.gap = self._native.gap() / self._least if self._least else 0.0

    def _update(self, costs: MovingCosts) -> Multipliers:
        """Give the candidates these costs, or list new ones if that is due."""
        if self._wait <= 0 or self._multipliers is None:
            multipliers = self._list(costs, self._narrow)
            is_calm = self._n_missed <= _FEW_MISSED * len(self.labels)
            self._interval = _LONGER * self._interval if is_calm else max(1, self._interval // 2)
            self._wait = self._interval - 1
            return multipliers
        node_of, self._wait = self._node_of, self._wait - 1
        for clusters, out in zip(*self._native.candidates(), strict=True):
            if node_of is None:
                out[:] = costs.of_labels(clusters)
            else:
                out[:] = np.bincount(node_of, costs.of_labels(clusters[node_of]))
        return self._multipliers
