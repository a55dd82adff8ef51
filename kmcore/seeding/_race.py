"""Draws without replacement, as a race in which each row's time depends on that row alone."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from kmcore._blocks import Block, Passes

    Speeds = Callable[[Block], NDArray[np.float64] | None]


class Finishers(NamedTuple):
    """Rows and their times, which are infinite for a speed of zero, with their values if asked."""

    times: NDArray[np.float64]
    rows: NDArray[np.int64]
    points: NDArray[np.float64]

    def at(self, places: NDArray[np.intp]) -> Finishers:
        """Return some of them."""
        return Finishers._make(field[places] for field in self)


def by_weight(block: Block) -> NDArray[np.float64] | None:
    """Return speeds that draw rows in proportion to their weights."""
    return block.weights()


def evenly(block: Block) -> NDArray[np.float64] | None:
    """Return speeds that give all rows of positive weight the same chance."""
    weights = block.weights()
    return None if weights is None else np.sign(weights)


def race(
    passes: Passes, rng_key: int, count: int, speeds: Speeds, with_points: bool = False
) -> Finishers:
    """Return the first `count` rows to finish, in that order. Of equals, the earliest row wins."""
    merge = functools.partial(_merge, count)
    found: Finishers = passes.fold(_run, merge, rng_key, count, speeds, with_points)
    return found.at(np.lexsort((found.rows, found.times)))


def _run(block: Block, rng_key: int, count: int, speeds: Speeds, with_points: bool) -> Finishers:
    own = engine.skip(rng_key, block.first)
    times = engine.sampling_priorities(own, block.n_rows, speeds(block), block.n_threads)
    rows = _earliest(times, None, count).astype(np.int64, copy=False)
    points = block.read().take(rows) if with_points else np.empty((len(rows), 0))
    return Finishers(times[rows], block.first + rows, points)


def _merge(count: int, one: Finishers, other: Finishers) -> Finishers:
    both = Finishers._make(map(np.concatenate, zip(one, other, strict=True)))
    return both.at(_earliest(both.times, both.rows, count))


def _earliest(
    times: NDArray[np.float64], rows: NDArray[np.int64] | None, count: int
) -> NDArray[np.intp]:
    """Return the places of the least times, in any order. Without `rows`, places break ties."""
    if len(times) <= count:
        return np.arange(len(times))
    last = np.partition(times, count - 1)[count - 1]
    ahead, tied = np.flatnonzero(times < last), np.flatnonzero(times == last)
    if rows is not None:
        tied = tied[np.argsort(rows[tied])]
    return np.concatenate((ahead, tied[: count - len(ahead)]))
