"""The grid of a self-organizing map: where its units lie, which are adjacent, and smoothing.

Units are numbered row by row, and adjacent ones are 1 apart. On a hexagonal grid the odd rows are
shifted right by half a step.
"""

from __future__ import annotations

import math

import numpy as np

from kmcore._arrays import Array, Floats, Mask
from kmcore._numerics import exp, matmul

# Beyond so many radii the Gaussian counts as zero, so that no product with it underflows.
_CUTOFF = 12.0


class Grid:
    """Units at some of the crossings of horizontal and vertical lines."""

    def __init__(self, shape: tuple[int, int], is_hexagonal: bool) -> None:
        self.shape, self.is_hexagonal = shape, is_hexagonal
        self.rows, self.columns = np.divmod(np.arange(shape[0] * shape[1]), shape[1])
        self.ys, self.xs = np.arange(shape[0], dtype=float), np.arange(shape[1], dtype=float)
        if is_hexagonal:
            self.columns = 2 * self.columns + self.rows % 2
            self.ys, self.xs = self.ys * (math.sqrt(3) / 2), np.arange(2 * shape[1]) / 2

    def positions(self) -> Floats:
        """Return the x and y of each unit."""
        return np.column_stack([self.xs[self.columns], self.ys[self.rows]])

    def are_adjacent(self, ones: Array, others: Array) -> Mask:
        """Tell whether units are equal or touch. Squares also touch at their corners."""
        down, across = (np.abs(each[ones] - each[others]) for each in (self.rows, self.columns))
        return np.asarray((down <= 1) & (across <= 1 + self.is_hexagonal))

    def edges(self) -> tuple[Array, Array]:
        """Return each pair of adjacent units once."""
        count, width = len(self.rows), self.shape[1]
        steps = sorted({1, width - 1, width, width + 1} - {0})
        ones = np.concatenate([np.arange(count - step) for step in steps])
        others = np.concatenate([np.arange(step, count) for step in steps])
        touch = self.are_adjacent(ones, others)
        return ones[touch], others[touch]

    def smooth(self, values: Floats, radius: float, n_threads: int) -> Floats:
        """Return, for each unit, the sum of all units' values times a Gaussian of their distance.

        A Gaussian is the product of one along each axis, so no matrix of all pairs is needed.
        """
        height, width = len(self.ys), len(self.xs)
        table = np.zeros((height, width, values.shape[1]))
        table[self.rows, self.columns] = values
        table = matmul(_gaussian(self.ys, radius), table.reshape(height, -1), n_threads)
        turned = table.reshape(height, width, -1).swapaxes(0, 1).reshape(width, -1)
        turned = matmul(_gaussian(self.xs, radius), turned, n_threads)
        return turned.reshape(width, height, -1)[self.columns, self.rows]


def _gaussian(places: Floats, radius: float) -> Floats:
    gaps = np.abs(places[:, None] - places)
    is_near = gaps <= _CUTOFF * radius
    return exp(-0.5 * np.square(gaps * is_near / radius)) * is_near
