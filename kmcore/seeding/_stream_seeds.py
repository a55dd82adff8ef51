"""The state of k-means++ for a stream. It draws and chooses as ``kmeans/kmeanspp.h`` does, to the bit.

A step reads every block once, for the gains of its candidates. Those tell each block's new mass, so
the next draws go straight to the few blocks that they fall in.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING

import numpy as np

from kmcore._data import Points
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Chunk, ChunkedDataset


class StreamSeeds:
    """What `engine.Seeds` is for rows in memory."""

    def __init__(self, stream: ChunkedDataset) -> None:
        self._stream = stream
        self._seeds = Points.of(np.empty((0, stream.data.shape[1])))
        self._drawn: dict[int, NDArray[np.float64]] = {}
        self._rescale()

    @property
    def exhausted(self) -> bool:
        """Whether every row of positive weight coincides with a seed."""
        return not self._masses.any()

    @property
    def points(self) -> NDArray[np.float64]:
        """The seeds so far."""
        return self._seeds.values

    def draw(self, stream: int, count: int) -> NDArray[np.int64]:
        """Return rows drawn in proportion to weight times squared distance."""
        ends = np.cumsum(self._masses)
        uniform = ((engine.integers(stream, count) >> np.uint64(12)) + 0.5) * 2.0**-52
        targets = np.minimum((uniform * float(ends[-1])).astype(np.int64), ends[-1] - 1)
        blocks = np.searchsorted(ends, targets, "right")
        places = self._firsts[blocks], targets - (ends - self._masses)[blocks]
        found = self._stream.map_reduce(_find, operator.ior, self._seeds, self._exponent, *places)
        self._drawn = dict(found.values())
        return np.array([found[draw][0] for draw in range(count)], np.int64)

    def add(self, point: NDArray[np.float64]) -> None:
        """Add any point."""
        self._add_best_of(point[None])

    def add_best(self, candidates: NDArray[np.int64]) -> int:
        """Add the row that lowers the mass most, and return it."""
        rows = candidates.tolist()
        was_drawn = self._drawn.keys() >= set(rows)
        points = [self._drawn[row] for row in rows] if was_drawn else self._stream.take(candidates)
        return int(rows[self._add_best_of(np.array(points))])

    def _add_best_of(self, points: NDArray[np.float64]) -> int:
        is_first, best = len(self.points) == 0, 0
        if not is_first and not self.exhausted:
            found = self._stream.map_reduce(
                _gains, operator.ior, self._seeds, self._exponent, points
            )
            gains = np.array([found[first] for first in self._firsts.tolist()], np.int64)
            best = int(gains.sum(axis=0).argmax())
            self._masses -= gains[:, best]
        self._seeds = self._seeds.plus(points[best : best + 1])
        if is_first or self._masses.sum() < self._total_at_rescale // engine.D2_WEIGHT_FALL:
            self._rescale()
        return best

    def _rescale(self) -> None:
        stream = self._stream
        largest = stream.map_reduce(_largest, max, self._seeds)
        self._exponent = (
            engine.D2_WEIGHT_BITS - math.frexp(stream.data.shape[0])[1] - math.frexp(largest)[1]
        )
        totals = stream.map_reduce(_total, operator.ior, self._seeds, self._exponent)
        self._firsts, self._masses = np.array(sorted(totals.items()), np.int64).T
        self._total_at_rescale = int(self._masses.sum())


def costs(seeds: Points, block: Chunk) -> NDArray[np.float64]:
    """Return each row's weight times its squared distance from the nearest seed."""
    squares, weights = seeds.nearest(block)[1], block.read_weights()
    return squares if weights is None else squares * weights


def _masses(block: Chunk, seeds: Points, exponent: int) -> NDArray[np.int64]:
    half = int(exponent / 2)
    return (costs(seeds, block) * 2.0**half * 2.0 ** (exponent - half)).astype(np.int64)


def _largest(block: Chunk, seeds: Points) -> float:
    return float(costs(seeds, block).max())


def _total(block: Chunk, seeds: Points, exponent: int) -> dict[int, int]:
    return {block.first: int(_masses(block, seeds, exponent).sum())}


def _find(
    block: Chunk,
    seeds: Points,
    exponent: int,
    firsts: NDArray[np.int64],
    targets: NDArray[np.int64],
) -> dict[int, tuple[int, NDArray[np.float64]]]:
    """Return the row and the point of each draw that fell in this block."""
    draws = np.flatnonzero(firsts == block.first)
    if len(draws) == 0:
        return {}
    ends = np.cumsum(_masses(block, seeds, exponent))
    rows = np.searchsorted(ends, targets[draws], "right").astype(np.int64)
    found = zip((block.first + rows).tolist(), block.read().take(rows), strict=True)
    return dict(zip(draws.tolist(), found, strict=True))


def _gains(
    block: Chunk, seeds: Points, exponent: int, candidates: NDArray[np.float64]
) -> dict[int, NDArray[np.uint64]]:
    return {block.first: seeds.gains(block, exponent, candidates)}
