"""The dynamical system of STIRR (Gibson, Kleinberg and Raghavan 1998), which the estimator runs.

A basin is a vector with a weight for each value. With the sum as combiner, the fixed points are
eigenvectors, which LOBPCG finds. The other combiners go on from those by a damped fixed-point
iteration.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import numpy as np

from kmcore._memory import can_spare
from kmcore._native import engine
from kmcore._numerics import matmul

if TYPE_CHECKING:
    from collections.abc import Iterator

    from kmcore._arrays import Floats
    from kmcore._input import Table
    from kmcore.categorical._values import Values

# The pair counts plus the values' totals on the diagonal are a Gram matrix, so no eigenvalue of
# the counts lies below minus the largest total. A basin plus less than its image over that total
# therefore cannot change sign, or favor a large negative eigenvalue.
_STEP_SIZE = 0.9375
# What the step size is multiplied by after a step that turns back, and otherwise. Turns must
# outweigh the rest even if only one step in ten is one.
_SHRINK, _GROWTH = 0.5, 1.05
# Spare basins keep the last wanted one from stalling beside the next eigenvalue.
_GUARDS = 2
# The linear system is solved this far, to start the others. It takes 5 to 20 steps as a rule.
_LINEAR_TOL, _LINEAR_STEPS = 1e-6, 100
# So few factors cannot underflow, unless they are no more than rounding errors.
_SAFE_FACTORS = 19
# What is left of a unit vector below this size is rounding error, not a direction.
_ROUNDING = 1e-13
# A basin without gain still tells rows apart where no other does.
_LEAST_GAIN = 1e-6


class System:
    """The update of the basins, which are the orthonormal rows of an array.

    With `normalize`, a value's weight is divided by the root of its count plus the mean count,
    before and after each step, as in regularized spectral clustering (Qin and Rohe 2013).
    """

    def __init__(
        self,
        table: Table,
        values: Values,
        weights: Floats | None,
        combiner: str,
        p: float,
        normalize: bool,
        n_threads: int,
    ) -> None:
        self.values, self.combiner, self.p, self.n_threads = values, combiner, p, n_threads
        self.rows = values.rows(table, weights, n_threads)
        self.totals = values.totals(table, weights)
        self.factors = np.ones(values.count)
        if normalize and self.totals.any():
            self.factors /= np.sqrt(1 + self.totals / self.totals[self.totals > 0].mean())
        self.pairs = None
        # The sum is linear, so one pass over the rows serves all iterations.
        size = (values.count + table.shape[1]) ** 2
        if size <= table.codes.size and can_spare(16 * size):
            self.pairs = values.pair_counts(self.rows)

    def iterate(self, count: int, rng_key: int) -> Iterator[tuple[Floats, float]]:
        """Yield ever better basins, each time with their distance from rest."""
        width = min(count + _GUARDS, int(np.count_nonzero(self.totals)))
        linear = self._lobpcg(self._initial_basins(width, rng_key), count)
        if self.combiner == "sum":
            return linear
        # From random weights, the other combiners often come to rest on a few stray rows.
        rested = (
            basins
            for step, (basins, change) in enumerate(linear, 1)
            if change <= _LINEAR_TOL or step == _LINEAR_STEPS
        )
        return self._damped_iteration(next(rested))

    def weigh(self, basins: Floats) -> Floats:
        """Return the values' weights for scoring rows, in which a stronger basin counts for more.

        A basin is scaled by the root of its gain, the factor by which a step of the sum grows it.
        """
        gains = (self._images(basins, "sum") * basins).sum(axis=1)
        gains /= self.totals[self.totals > 0].mean()
        weights: Floats = basins * self.factors * np.sqrt(np.maximum(gains, _LEAST_GAIN))[:, None]
        return weights

    def _initial_basins(self, count: int, rng_key: int) -> Floats:
        """Return equal weights for the principal basin, and random ones for the others."""
        seen = self.totals > 0
        basins = np.zeros((count, len(seen)))
        draws = engine.normals(rng_key, count * int(seen.sum()), self.n_threads)
        basins[:, seen] = draws.reshape(count, -1)
        basins[0] = seen
        return self._orthonormal(basins)

    def _lobpcg(self, basins: Floats, count: int) -> Iterator[tuple[Floats, float]]:
        """Find where the linear system rests: at the leading eigenvectors of the pair counts.

        Plain iteration takes thousands of steps to part close eigenvalues. So each step takes
        the best basins in the span of the present ones, their residuals and the previous ones
        (Knyazev's LOBPCG, 2001).
        """
        span = basins
        while True:
            images = self._images(span, "sum")
            small = matmul(span, images.T, self.n_threads)
            gains, mixes = (part[: len(basins)] for part in engine.diagonalize(small + small.T))
            basins, before = matmul(mixes, span, self.n_threads), basins
            residuals = 2 * matmul(mixes, images, self.n_threads) - gains[:, None] * basins
            worst = np.abs(residuals[:count]).max()
            yield basins[:count], float(worst / gains[0]) if gains[0] > 0 else 0.0
            span = self._orthonormal(np.concatenate((basins, residuals, before)))

    def _damped_iteration(self, basins: Floats) -> Iterator[tuple[Floats, float]]:
        """Move each basin part of the way to its image, and less far whenever it turns back.

        Whole steps oscillate; and the maximum jumps where two weights tie, so that even short
        steps of a fixed length would cross such a tie for ever.
        """
        step_sizes, last = np.full(len(basins), _STEP_SIZE), np.zeros_like(basins)
        while True:
            images, moved = self._images(basins, self.combiner), np.empty_like(basins)
            for at, (basin, image) in enumerate(zip(basins, images, strict=True)):
                if self.combiner == "product":
                    # Its images have no natural scale or sign, so they get those of the basin.
                    step = _unit(self._without(_unit(image), moved[:at]))
                    step *= 0.5 if (step * basin).sum() >= 0 else -0.5
                else:
                    step = image / (self.totals * self.factors**2).max()
                moved[at] = _unit(self._without(basin + step_sizes[at] * step, moved[:at]))
            moves = moved - basins
            turned = (moves * last).sum(axis=1) < 0
            step_sizes = np.minimum(step_sizes * np.where(turned, _SHRINK, _GROWTH), _STEP_SIZE)
            basins, last = moved, moves
            yield basins, float(np.abs(moves).max())

    def _orthonormal(self, vectors: Floats) -> Floats:
        """Return an orthonormal basis of the rows' span, built in their order."""
        basis, size = np.empty_like(vectors), 0
        for vector in vectors:
            rest = self._without(_unit(vector), basis[:size])
            if np.abs(rest).max() > _ROUNDING:
                basis[size], size = _unit(rest), size + 1
        return basis[:size]

    def _images(self, basins: Floats, combiner: str) -> Floats:
        return self._combine(basins * self.factors, combiner) * self.factors

    def _combine(self, basins: Floats, combiner: str) -> Floats:
        if combiner == "sum" and self.pairs is not None:
            return matmul(basins, self.pairs, self.n_threads)
        # Weights of at most 1 keep products and powers from overflowing.
        peaks = np.abs(basins).max(axis=1, keepdims=True)
        lines = with_blanks(basins / peaks, self.values)
        if combiner == "product":
            lines[self.values.count :] = self._column_means(lines[: self.values.count])
        images = self.rows.combine(lines, combiner, self.p)[: self.values.count]
        may_underflow = combiner == "product" and len(self.values.sizes) > _SAFE_FACTORS
        if may_underflow and np.abs(images).max(axis=0).min() < sys.float_info.min:
            raise ValueError(
                f"Products over the {len(self.values.sizes)} columns of X vanish. Choose another "
                "combiner, or fewer columns."
            )
        scaled: Floats = np.ascontiguousarray(images.T) * peaks
        return scaled

    def _column_means(self, lines: Floats) -> Floats:
        """Return what a missing cell stands for in a product, where 0 would silence its row."""
        columns, width = self.values.column_of, len(self.values.sizes)
        filled = np.bincount(columns, self.totals, width)[:, None]
        sums = np.stack([np.bincount(columns, self.totals * line, width) for line in lines.T], 1)
        return np.divide(sums, filled, out=np.ones_like(sums), where=filled > 0)

    def _without(self, vector: Floats, others: Floats) -> Floats:
        """Remove the parts along orthonormal rows. The second round removes the first's error."""
        for _ in range(2 if len(others) else 0):
            vector = vector - matmul((others * vector).sum(axis=1)[None], others, self.n_threads)[0]
        return vector


def with_blanks(basins: Floats, values: Values) -> Floats:
    """Return the basins in the engine's form: a line for each value, and zeros for the blanks."""
    lines = np.zeros((values.count + len(values.sizes), len(basins)))
    lines[: values.count] = basins.T
    return lines


def _unit(vector: Floats) -> Floats:
    peak = np.abs(vector).max()
    if peak == 0:
        return vector
    scaled: Floats = vector / peak  # Squares of small products would underflow.
    scaled /= np.sqrt((scaled * scaled).sum())
    return scaled
