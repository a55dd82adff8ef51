"""The loop of the default fit: k-means with momentum (Nesterov 1983), stopped by its own gain.

Lloyd's algorithm spends most of its iterations on slow drifts of many centers together. Momentum
follows those several times faster, and carries centers past shallow local optima. The assignment
steps are the same exact ones, and the last update is Lloyd's, so the centers end as means.

Like Lloyd's loop, this one decides from centers and totals alone. The inertia of any labels is a
constant less the scatter between their means, so its fall is known without reading the rows. The
restart driver runs the loop on all rows, and the default initialization runs it on samples.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats
from kmcore._data import Assigner, Totals, cost_as_float
from kmcore._lloyd._loop import Outcome, assign_and_relocate
from kmcore._progress import Progress

# Each step is this multiple of Lloyd's, and keeps this share of the earlier ones. Centers whose
# rows stay the same converge only if the first is under 1 + 1 / (1 + 2 * the second).
_RELAXATION, _MOMENTUM = 1.2, 0.9

# The share of the inertia that an iteration of the default fit must gain.
LEAST_GAIN = 1e-4

# A bound on the relative error of a mean, with room for the sums that follow it.
_ROUNDING = 2.0**-50


class Momentum(NamedTuple):
    """All that the loop carries from one iteration to the next, beside the centers.

    Attributes
    ----------
    inertia : float or None
        In the engine's units. It only scales the stop, so an estimate serves. None has it measured.
    level : float or None
        The inertia of the last labels about their means, less a constant.
    velocity : ndarray or None
        The earlier steps, each counting less than the next. None makes the next step Lloyd's.
    speed : float
        The share of its full speed that the momentum has gathered.
    """

    inertia: float | None = None
    level: float | None = None
    velocity: Floats | None = None
    speed: float = 1 - _MOMENTUM

    def copy(self) -> Momentum:
        """Return a state that the loop will not change."""
        return self if self.velocity is None else self._replace(velocity=self.velocity.copy())


def lloyd_with_momentum(
    assigner: Assigner,
    centers: Floats,
    max_iter: int,
    least_gain: float,
    progress: Progress,
    state: Momentum,
    callback: Callable[[int, Floats, float, Momentum], bool] | None = None,
) -> tuple[Outcome, float]:
    """Iterate until a step at full speed would lower the inertia by under `least_gain` of itself.

    Return the outcome and about its inertia. The callback's centers and state resume the run.
    """
    centers, totals = assign_and_relocate(assigner, centers)
    inertia = cost_as_float(assigner.cost()) if state.inertia is None else state.inertia
    state, pooled = state._replace(inertia=inertia), totals.pooled()
    n_iter, converged, shift = 0, False, math.inf
    while n_iter < max_iter and not converged:
        if callback and callback(n_iter, centers, shift, state):
            break
        # Unlike a fill, `np.zeros` leaves the first touch of a large array to the threads.
        velocity = np.zeros(centers.shape) if state.velocity is None else state.velocity
        step = _step(totals, centers, velocity, *pooled)
        threshold = least_gain * state.speed * inertia
        # A plain iteration gains about twice what its update does. That stands in for the fall of
        # the level before there is one, or where clusters lie so far apart that rounding hides it.
        gain = 2 * step.update_gain
        if state.level is None:
            inertia = max(inertia - step.update_gain, 0)
        elif step.error <= threshold:
            gain = state.level - step.level
            inertia = max(inertia - gain, 0)
        n_iter, converged = n_iter + 1, abs(gain) <= threshold
        moved, shift, speed = step.centers, step.shift, 1 - _MOMENTUM * (1 - state.speed)
        if converged or n_iter == max_iter or state.velocity is None or gain < 0:
            # After a loss the momentum starts again (O'Donoghue and Candès 2015).
            moved, shift, _ = totals.means(centers)
            velocity.fill(0)
            speed = 1 - _MOMENTUM
        state = Momentum(inertia, step.level, velocity, speed)
        if shift or not np.array_equal(moved, centers):
            centers, totals = assign_and_relocate(assigner, moved)
        progress.advance(shift=shift)
    return Outcome(centers, n_iter, converged, len(totals.empty_clusters())), inertia


class _Step(NamedTuple):
    """The next centers and their shift; the level and its error; what Lloyd's update would gain."""

    centers: Floats
    shift: float
    level: float
    error: float
    update_gain: float


def _step(totals: Totals, centers: Floats, velocity: Floats, mean: Floats, weight: float) -> _Step:
    """Take a step with momentum, which changes `velocity` in place.

    `mean` and `weight` are those of all rows.
    """
    accumulator, _, round_to_float, unit_length, n_threads, n_fixed = totals.sum_format
    assert n_fixed == 0
    settings = _RELAXATION, _MOMENTUM, round_to_float, unit_length, n_threads
    moved, shift, between, residual, gain = accumulator.momentum_step(
        totals.records, centers, mean[0], velocity, *settings
    )
    # Each mean is off by a share of its own length, however near it lies to the others.
    length = math.sqrt(weight * mean.size) * float(np.abs(mean).max())
    error = _ROUNDING * (between + math.sqrt(between) * length)
    return _Step(moved, shift, residual - between, error, max(gain, 0))
