"""The loop of k-modes and k-prototypes (Huang 1998), and the weighted rows that it works on.

As in Lloyd's algorithm, rows go to their nearest prototype, and prototypes move to the modes and
means of their rows. `KModes` and `KPrototypes` run it once for each restart, and `KMeans` on rows
with blanks.
"""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Int64s
from kmcore._input import Table, in_users_weights
from kmcore._native import engine

if TYPE_CHECKING:
    from kmcore._progress import Progress

# Standardized distances that differ by less than this share count as tied. Rows of whole numbers
# often lie midway between two prototypes, and rounding would break the tie by the unit.
_TIE = 2.0**-30
# A column whose spread is below this share of its mean varies only by rounding.
_ROUNDING = 4 * sys.float_info.epsilon


class Prototypes(NamedTuple):
    """A row of codes and a row of numbers for each cluster."""

    modes: Int32s
    means: Floats


class Weights(NamedTuple):
    """Weights over ``2**exponent``, so that none exceeds 1 and no sum of them overflows."""

    values: Floats
    exponent: int

    def total(self, values: Floats) -> float:
        """Return the sum of the values by the scaled weights."""
        with np.errstate(under="ignore"):
            return float((self.values * values).sum())

    def unscale(self, total: float) -> float:
        """Return a total in the user's weights."""
        return in_users_weights(total, self.exponent)


def pack(table: Table, gamma: float, scales: Floats | None, n_threads: int) -> engine.MixedRows:
    """Return the rows as the engine reads them. It divides numeric differences by `scales`."""
    sizes = np.array([len(values) for values in table.categories], np.int64)
    factors = np.ones(table.numbers.shape[1]) if scales is None else 1 / scales
    margin = 1.0 if scales is None else 1 - _TIE
    return engine.MixedRows(table.codes, table.numbers, sizes, factors, gamma, margin, n_threads)


def distances_to_each(packed: engine.MixedRows, prototypes: Prototypes) -> Floats:
    """Return the distance from each row to each prototype, one column a prototype."""
    pairs = zip(*prototypes, strict=True)
    return np.column_stack([packed.assign(mode[None], mean[None])[1] for mode, mean in pairs])


class Rows:
    """The rows of positive weight. With `gamma` None, it is half their mean standard deviation.

    With `standardize`, `scales` holds each numeric column's standard deviation, or infinity if
    the column does not vary, so that it adds nothing to a distance. Otherwise it is None. A column
    of two values gets half their difference.
    """

    def __init__(
        self, table: Table, weights: Weights, gamma: float | None, standardize: bool, n_threads: int
    ) -> None:
        if not (counts := weights.values > 0).all():
            table = table._replace(codes=table.codes[counts], numbers=table.numbers[counts])
            weights = weights._replace(values=weights.values[counts])
        self.table, self.weights, self.n_threads = table, weights, n_threads
        moments = [_moments(column, weights.values) for column in table.numbers.T]
        self.column_means, self.spreads = np.array(moments).reshape(-1, 2).T
        spreads = self.spreads
        self.scales, self._tie = None, 0.0
        if standardize and len(spreads):
            varies = spreads > np.maximum(_ROUNDING * abs(self.column_means), sys.float_info.min)
            spreads = np.maximum(spreads, [_half_gap(column) for column in table.numbers.T])
            self.scales, self._tie = np.where(varies, spreads, np.inf), _TIE
            spreads = np.ones(np.count_nonzero(varies))
        if gamma is None:
            spreads = spreads[~np.isnan(spreads)]
            gamma = math.fsum(spreads) / (2 * len(spreads)) if spreads.any() else 1.0
        self.gamma = gamma
        self.packed = pack(table, gamma, self.scales, n_threads)

    def __len__(self) -> int:
        return len(self.table.codes)

    def complete(self, modes: Int32s, means: Floats) -> Prototypes:
        """Return prototypes with column means for missing numbers, which would suit every row."""
        return Prototypes(modes, np.where(np.isnan(means), self.column_means, means))

    def take(self, rows: list[int] | Int64s) -> Prototypes:
        """Return some rows as prototypes."""
        return self.complete(self.table.codes[rows], self.table.numbers[rows])

    def first_highest(self, scores: Floats) -> int:
        """Return the first row that ties for the highest of some multiples of distances."""
        best = int(scores.argmax())
        if not self._tie:
            return best
        return int((scores[: best + 1] >= scores[best] - self._tie * abs(scores[best])).argmax())

    def distances_to(self, row: int) -> Floats:
        """Return the distance of every row to the prototype made of one."""
        return self.packed.assign(*self.take([row]))[1]


class Run(NamedTuple):
    """The end of one restart. `costs` are in scaled weights: at first, and after each update."""

    prototypes: Prototypes
    labels: Int32s
    costs: list[float]
    converged: bool


def alternate(
    rows: Rows, prototypes: Prototypes, max_iter: int, bar: Progress, threshold: float = 0
) -> Run:
    """Move the prototypes, in place, and the rows in turn, until no row moves.

    A positive `threshold` also ends the run, once the means' squared moves add up to no more.
    """
    labels, distances = _assign_and_refill(rows, prototypes)
    costs = [rows.weights.total(distances)]
    is_stale = np.ones(len(prototypes.modes), np.uint8)
    while len(costs) <= max_iter and is_stale.any():
        before = prototypes.means.copy()
        rows.packed.update(*prototypes, labels, rows.weights.values, is_stale)
        previous = labels
        labels, distances = _assign_and_refill(rows, prototypes)
        costs.append(rows.weights.total(distances))
        moved = np.flatnonzero(labels != previous)
        is_stale[:] = 0
        is_stale[previous[moved]] = is_stale[labels[moved]] = 1
        with np.errstate(under="ignore"):
            if threshold and np.square(prototypes.means - before).sum() <= threshold:
                is_stale[:] = 0
        bar.advance(cost=rows.weights.unscale(costs[-1]))
    return Run(prototypes, labels, costs, not is_stale.any())


def empty_clusters(labels: Int32s, count: int) -> Indices:
    """Return the clusters that have no row."""
    return np.flatnonzero(np.bincount(labels, minlength=count) == 0)


def _assign_and_refill(rows: Rows, prototypes: Prototypes) -> tuple[Int32s, Floats]:
    """Assign the rows, and move the prototypes that get none onto the farthest rows.

    A refill can empty another cluster. It also takes one distance to zero and raises none, so
    the rounds end.
    """
    while True:
        labels, distances = rows.packed.assign(*prototypes)
        empty = empty_clusters(labels, len(prototypes.modes))
        if not len(empty) or not distances.any():
            return labels, distances
        for cluster in empty:
            farthest = rows.first_highest(distances)
            if distances[farthest] == 0:
                break
            prototypes.modes[[cluster]], prototypes.means[[cluster]] = rows.take([farthest])
            np.minimum(distances, rows.distances_to(farthest), out=distances)


def _half_gap(column: Floats) -> float:
    """Return half the difference of a column's values if it has just two, or else zero.

    That is the deviation of an even flag. By its own, a rare flag would outweigh any other column.
    """
    low, high = np.fmin.reduce(column), np.fmax.reduce(column)
    return 0.0 if ((column > low) & (column < high)).any() else float(high - low) / 2


def _moments(column: Floats, weights: Floats) -> tuple[float, float]:
    """Return the mean and standard deviation of the numbers that are there, or NaN for both."""
    column = np.ascontiguousarray(column)
    if not len(there := np.flatnonzero(~np.isnan(column))):
        return math.nan, math.nan
    column, weights = column[there], weights[there]
    # From the first number, a constant column has a spread of exactly zero.
    offsets, total = column - column[0], weights.sum()
    with np.errstate(under="ignore"):
        shift = (weights * offsets).sum() / total
        # A power of two keeps the squares of tiny units in range, and changes no other bit.
        exponent = math.frexp(np.abs(offsets).max())[1]
        variance = (weights * np.ldexp(offsets - shift, -exponent) ** 2).sum() / total
        return float(column[0] + shift), math.ldexp(math.sqrt(variance), exponent)
