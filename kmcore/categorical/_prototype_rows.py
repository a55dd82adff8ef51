"""The weighted rows that k-modes and k-prototypes work on, and their prototypes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._input import in_users_weights, scale_weights
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._input import Table


class Prototypes(NamedTuple):
    """A row of codes and a row of numbers for each cluster."""

    modes: NDArray[np.int32]
    means: NDArray[np.float64]


class Weights(NamedTuple):
    """Weights over ``2**exponent``, so that none exceeds 1 and no sum of them overflows."""

    values: NDArray[np.float64]
    exponent: int

    @classmethod
    def scale(cls, weights: NDArray[np.float64] | None, n_rows: int) -> Weights:
        """Scale the user's weights, if there are any."""
        return cls(*scale_weights(weights, n_rows))

    def total(self, values: NDArray[np.float64]) -> float:
        """Return the sum of the values by the scaled weights."""
        with np.errstate(under="ignore"):
            return float((self.values * values).sum())

    def unscale(self, total: float) -> float:
        """Return a total in the user's weights."""
        return in_users_weights(total, self.exponent)


def pack(table: Table, gamma: float, n_threads: int) -> engine.MixedRows:
    """Return the rows as the engine reads them."""
    sizes = np.array([len(values) for values in table.categories], np.int64)
    return engine.MixedRows(table.codes, table.numbers, sizes, gamma, n_threads)


class Rows:
    """The rows of positive weight. With `gamma` None, it is half their mean standard deviation."""

    def __init__(self, table: Table, weights: Weights, gamma: float | None, n_threads: int) -> None:
        if not (counts := weights.values > 0).all():
            table = table._replace(codes=table.codes[counts], numbers=table.numbers[counts])
            weights = weights._replace(values=weights.values[counts])
        self.table, self.weights, self.n_threads = table, weights, n_threads
        moments = [_moments(column, weights.values) for column in table.numbers.T]
        self._column_means = np.array([mean for mean, _ in moments])
        spreads = [spread for _, spread in moments if not math.isnan(spread)]
        if gamma is None:
            gamma = math.fsum(spreads) / (2 * len(spreads)) if any(spreads) else 1.0
        self.gamma = gamma
        self.packed = pack(table, gamma, n_threads)

    def __len__(self) -> int:
        return len(self.table.codes)

    def complete(self, modes: NDArray[np.int32], means: NDArray[np.float64]) -> Prototypes:
        """Return prototypes with column means for missing numbers, which would suit every row."""
        return Prototypes(modes, np.where(np.isnan(means), self._column_means, means))

    def take(self, rows: list[int] | NDArray[np.int64]) -> Prototypes:
        """Return some rows as prototypes."""
        return self.complete(self.table.codes[rows], self.table.numbers[rows])

    def distances_to(self, row: int) -> NDArray[np.float64]:
        """Return the distance of every row to the prototype made of one."""
        return self.packed.assign(*self.take([row]))[1]


def _moments(column: NDArray[np.float64], weights: NDArray[np.float64]) -> tuple[float, float]:
    """Return the mean and standard deviation of the numbers that are there, or NaN for both."""
    is_there = ~np.isnan(column)
    if not is_there.any():
        return math.nan, math.nan
    column, weights = column[is_there], weights[is_there]
    # From the first number, a constant column has a spread of exactly zero.
    offsets, total = column - column[0], weights.sum()
    with np.errstate(under="ignore"):
        shift = (weights * offsets).sum() / total
        return float(column[0] + shift), math.sqrt((weights * (offsets - shift) ** 2).sum() / total)
