"""The batch algorithm for a self-organizing map (Kohonen 2013), and its start on a plane.

A step is one of Lloyd's, except that the sums and weights of the units are smoothed over the grid
before they are divided. It runs on any `Assigner`, so on rows in memory, in a file or in Dask.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats
from kmcore._numerics import matmul

if TYPE_CHECKING:
    from kmcore._data import Totals
    from kmcore.kmeans._som._grid import Grid

# The plane only has to be roughly right, so few steps of the power method find each axis.
_POWER_STEPS = 8


def smoothed_means(totals: Totals, centers: Floats, grid: Grid, radius: float) -> Floats:
    """Return the next centers. A unit with no row in reach stays where it is."""
    means = totals.means(centers).centers
    if radius == 0:
        return means
    # Offsets from one of the means keep their precision far from the origin.
    weights = totals.weights()[:, None]
    origin, n_threads = means[weights.argmax()], totals.sum_format.n_threads
    with np.errstate(under="ignore"):
        sums = grid.smooth(np.hstack([(means - origin) * weights, weights]), radius, n_threads)
        is_reached = sums[:, -1:] > 0
        moved = np.where(
            is_reached, origin + sums[:, :-1] / np.where(is_reached, sums[:, -1:], 1), centers
        )
        return (
            moved.astype(np.float32).astype(np.float64)
            if totals.sum_format.round_to_float
            else moved
        )


def on_principal_plane(points: Floats, grid: Grid) -> Floats:
    """Spread the units over the points' first two principal axes, the first along the longer side.

    The units get the same mean as the points, and the same variance along each axis.
    """
    mean = points[0] + (points - points[0]).mean(axis=0)
    centers, offsets = np.tile(mean, (len(grid.rows), 1)), points - mean
    if (scale := np.abs(offsets).max()) == 0:
        return centers
    sides = grid.positions().T[:: 1 if grid.shape[1] >= grid.shape[0] else -1]
    with np.errstate(under="ignore"):
        offsets /= scale
        for side in sides:
            axis, scores = _principal_axis(offsets)
            offsets -= scores[:, None] * axis
            if spread := side.std():
                length = scale * math.sqrt(np.square(scores).mean())
                centers += ((side - side.mean()) * (length / spread))[:, None] * axis
    return centers


def _principal_axis(offsets: Floats) -> tuple[Floats, Floats]:
    """Return a unit vector, or zeros if the offsets vanish, and the offsets along it."""
    axis, scores = offsets[np.square(offsets).sum(axis=1).argmax()], np.zeros(len(offsets))
    for step in range(_POWER_STEPS):
        if step:
            axis = matmul(scores[None], offsets)[0]
        axis = axis / (math.sqrt(np.square(axis).sum()) or math.inf)
        scores = (offsets * axis).sum(axis=1)
    # A fixed sign keeps the map from being mirrored when the sample changes.
    sign = np.sign(axis[np.abs(axis).argmax()])
    return sign * axis, sign * scores
