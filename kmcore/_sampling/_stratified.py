"""Stratified sampling, which gives the same rows however they are split into chunks.

`ImportanceSampler` samples with replacement, by inverse CDF. It splits the total importance of the
rows into equal strata, draws one point in each, and searches the cumulative importances. Mini-batch
k-means and the default initialization use it.
`fixed_sample` gives an evenly spread subsample for statistics of the data.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int64s
from kmcore._data import (
    Chunk,
    Dataset,
    Points,
    Tag,
    add,
    cost_as_float,
    exact_sum,
    new_tag,
    weigh_groups,
)
from kmcore._native import engine
from kmcore._sampling._keys import Purpose, derive_key

# A smaller cost has no finite inverse.
_LEAST_COST = 2.0**-1000


def fixed_sample(count: int, n_rows: int, weights: Floats | None) -> Int64s:
    """Return all rows of positive weight, or one from each of `count` equal strata of them.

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


class _Importance(NamedTuple):
    """A row's importance: its share of the weight x (rate x squared distance + cluster's rate)."""

    total_weight: float
    tag: Tag
    centers: Points | None = None
    rate: float = 0.0
    cluster_rates: Floats = np.ones(1)

    def ends(self, chunk: Chunk) -> Floats:
        """Return 0, and the cumulative importances of the rows."""
        ends: Floats | None = chunk.recall(self.tag)
        if ends is None:
            if self.centers is None:
                nearest = np.zeros(chunk.n_rows, np.int32), np.zeros(chunk.n_rows)
            else:
                nearest = self.centers.nearest(chunk)
            ends = engine.importance_ends(
                *nearest, chunk.read_weights(), self.cluster_rates, self.total_weight, self.rate
            )
            chunk.keep(self.tag, ends)
        return ends


class ImportanceSampler:
    """Draws rows by weight, or after `fit_to` by their importance to a clustering.

    Attributes
    ----------
    is_uniform : bool
        Whether all rows have the same chance.
    total_weight : float
        The weight of all rows.
    """

    def __init__(self, source: Dataset) -> None:
        self.is_uniform, self.total_weight = not source.is_weighted, float(source.data.shape[0])
        if source.is_weighted:
            self.total_weight = cost_as_float(source.map_reduce(_weight, operator.add))
        self._source, self._importance = source, _Importance(self.total_weight, new_tag())
        self._intervals: dict[int, tuple[float, float]] = {}
        self._total = 0.0

    def fit_to(self, centers: Floats) -> float:
        """Share half the importance by D² weight, and half among the clusters equally.

        So a small, far group is drawn often whether or not it has a center. These are the
        sensitivities of Feldman and Langberg (2011). Return the inertia, in the engine's units.
        """
        importance = _Importance(self.total_weight, new_tag(), Points.of(centers))
        exact, shares = self._source.map_reduce(_measure, add, importance)
        cost = cost_as_float(exact)
        rates = np.divide(1 / len(centers), shares, out=np.zeros(len(centers)), where=shares > 0)
        self._importance = importance._replace(
            rate=1 / cost if cost > _LEAST_COST else 0, cluster_rates=rates
        )
        self.is_uniform, self._intervals = False, {}
        return cost * self.total_weight

    def draw(self, rng_keys: Sequence[int], size: int) -> tuple[Int64s, Floats]:
        """Draw `size` rows for each RNG key. Return them and their inverse-probability weights."""
        if self.is_uniform:
            self._total = self._source.data.shape[0]
        elif not self._intervals:
            self._sum_chunks()
        points = np.concatenate(
            [engine.stratified_points(key, self._total, size) for key in rng_keys]
        )
        stratum = self._total / size
        if self.is_uniform:
            return points.astype(np.int64), np.full(len(points), stratum)
        found = self._source.map_reduce(
            _find, operator.ior, self._importance, self._intervals, points
        )
        rows, weights = np.empty(len(points), np.int64), np.empty(len(points))
        for places, own_rows, own_weights in found.values():
            rows[places], weights[places] = own_rows, own_weights * stratum
        return rows, weights

    def _sum_chunks(self) -> None:
        self._total = 0.0
        totals = self._source.map_reduce(_chunk_total, operator.ior, self._importance)
        for first, total in sorted(totals.items()):
            self._intervals[first] = self._total, self._total + total
            self._total += total


def _weight(chunk: Chunk) -> int:
    return exact_sum(np.asarray(chunk.read_weights()))


def _measure(chunk: Chunk, importance: _Importance) -> tuple[int, Floats]:
    assert importance.centers is not None
    (labels, sq_distances), weights = importance.centers.nearest(chunk), chunk.read_weights()
    count = len(importance.centers.values)
    shares = (1.0 if weights is None else weights) / importance.total_weight
    return exact_sum(shares * sq_distances, chunk.n_threads), weigh_groups(labels, shares, count, 1)


def _chunk_total(chunk: Chunk, importance: _Importance) -> dict[int, float]:
    return {chunk.first: float(importance.ends(chunk)[-1])}


def _find(
    chunk: Chunk, importance: _Importance, intervals: dict[int, tuple[float, float]], points: Floats
) -> dict[int, tuple[Indices, Int64s, Floats]]:
    """Return the points in this chunk, their rows, and those rows' weight over importance."""
    begin, end = intervals[chunk.first]
    places = np.flatnonzero((begin <= points) & (points < end))
    if len(places) == 0:
        return {}
    ends, weights = importance.ends(chunk), chunk.read_weights()
    rows = engine.inverse_cdf(ends[1:], points[places] - begin)
    densities = (1 if weights is None else weights[rows]) / (ends[rows + 1] - ends[rows])
    return {chunk.first: (places, chunk.first + rows, densities)}
