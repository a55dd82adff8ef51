"""Draws of rows with unequal chances, which do not depend on how the rows are split.

Each row owns a stretch of a line, and is drawn by the points that fall on it.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._data import Points, add, cost_as_float, exact_sum, new_tag, weigh_groups
from kmcore._native import engine
from kmcore._sampling._keys import Purpose, derive_key

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from kmcore._data import Chunk, Dataset, Tag

# The line is at most about 2 long. Adding this and taking it off again rounds a stretch to a grid
# on which all their sums are exact.
_ROUNDER = 4.0

# A smaller cost has no finite inverse.
_LEAST_COST = 2.0**-1000


def fixed_sample(count: int, n_rows: int, weights: NDArray[np.float64] | None) -> NDArray[np.int64]:
    """Return all rows of positive weight, or one from each of `count` equal runs of them.

    It takes no seed, and serves measures of the data that should not vary from fit to fit.
    """
    rows = None if weights is None else np.flatnonzero(weights)
    total = n_rows if rows is None else len(rows)
    places = np.arange(min(count, total), dtype=np.int64)
    if total > count:
        edges = np.arange(count + 1, dtype=np.int64) * total // count
        draws = engine.integers(derive_key(0, Purpose.FIXED_SAMPLE), count) >> np.uint64(1)
        places = edges[:-1] + draws.astype(np.int64) % np.diff(edges)
    return places if rows is None else rows[places].astype(np.int64, copy=False)


class _Odds(NamedTuple):
    """A row's stretch is its share of the weight, times rate x square + its cluster's rate."""

    total_weight: float
    tag: Tag
    centers: Points | None = None
    rate: float = 0.0
    cluster_rates: NDArray[np.float64] = np.ones(1)

    def shares(self, block: Chunk) -> NDArray[np.float64] | float:
        weights = block.read_weights()
        return (1.0 if weights is None else weights) / self.total_weight

    def ends(self, block: Chunk) -> NDArray[np.float64]:
        """Return 0, and where each stretch of the block ends."""
        ends: NDArray[np.float64] | None = block.recall(self.tag)
        if ends is None:
            ends = np.zeros(block.n_rows + 1)
            stretches = ends[1:]
            stretches += self.shares(block)
            if self.centers is not None:
                labels, squares = self.centers.nearest(block)
                far = stretches * squares * self.rate
                stretches *= self.cluster_rates[labels]
                stretches += far
            stretches += _ROUNDER
            stretches -= _ROUNDER
            block.keep(self.tag, np.cumsum(ends, out=ends))
        return ends


class ImportanceSampler:
    """Draws by weight, until `favor` is called.

    Attributes
    ----------
    is_even : bool
        Whether all rows have the same chance.
    """

    def __init__(self, passes: Dataset, total_weight: float, is_weighted: bool) -> None:
        self._passes, self._odds = passes, _Odds(total_weight, new_tag())
        self.is_even = not is_weighted
        self._extents: dict[int, tuple[float, float]] = {}
        self._length = 0.0

    def favor(self, centers: NDArray[np.float64]) -> None:
        """Give half of the line by weight times squared distance, and half to the clusters equally.

        So a small, far group gets a long stretch whether or not it has a center (the sensitivities
        of Feldman and Langberg 2011).
        """
        odds = _Odds(self._odds.total_weight, new_tag(), Points.of(centers))
        exact, shares = self._passes.map_reduce(_measure, add, odds)
        cost = cost_as_float(exact)
        rates = np.divide(1 / len(centers), shares, out=np.zeros(len(centers)), where=shares > 0)
        self._odds = odds._replace(rate=1 / cost if cost > _LEAST_COST else 0, cluster_rates=rates)
        self.is_even, self._extents = False, {}

    def draw(
        self, rng_keys: Sequence[int], size: int
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Draw `size` rows for each stream. Return them, with weights that undo their chances."""
        if self.is_even:
            self._length = self._passes.data.shape[0]
        elif not self._extents:
            self._lay_out()
        points = np.concatenate([engine.stratified_points(s, self._length, size) for s in rng_keys])
        part = self._length / size
        if self.is_even:
            return points.astype(np.int64), np.full(len(points), part)
        found = self._passes.map_reduce(_find, operator.ior, self._odds, self._extents, points)
        rows, weights = np.empty(len(points), np.int64), np.empty(len(points))
        for places, own_rows, own_weights in found.values():
            rows[places], weights[places] = own_rows, own_weights * part
        return rows, weights

    def _lay_out(self) -> None:
        self._length = 0.0
        for first, length in sorted(
            self._passes.map_reduce(_length, operator.ior, self._odds).items()
        ):
            self._extents[first] = self._length, self._length + length
            self._length += length


def _measure(block: Chunk, odds: _Odds) -> tuple[int, NDArray[np.float64]]:
    assert odds.centers is not None
    (labels, squares), shares = odds.centers.nearest(block), odds.shares(block)
    count = len(odds.centers.values)
    shares = np.broadcast_to(shares, block.n_rows)
    return exact_sum(shares * squares), weigh_groups(labels, shares, count, 1)


def _length(block: Chunk, odds: _Odds) -> dict[int, float]:
    return {block.first: float(odds.ends(block)[-1])}


def _find(
    block: Chunk, odds: _Odds, extents: dict[int, tuple[float, float]], points: NDArray[np.float64]
) -> dict[int, tuple[NDArray[np.intp], NDArray[np.int64], NDArray[np.float64]]]:
    """Return the points that fall on this block, their rows, and those rows' weight per length."""
    begin, end = extents[block.first]
    places = np.flatnonzero((begin <= points) & (points < end))
    if len(places) == 0:
        return {}
    ends, weights = odds.ends(block), block.read_weights()
    rows = engine.inverse_cdf(ends[1:], points[places] - begin)
    densities = (1 if weights is None else weights[rows]) / (ends[rows + 1] - ends[rows])
    return {block.first: (places, block.first + rows, densities)}
