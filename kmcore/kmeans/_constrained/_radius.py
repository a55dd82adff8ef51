"""The bound ``max_radius`` on a row's distance from its center.

Around a fixed center it only bars clusters. A center that moves goes to the point nearest its mean
that keeps its rows within the radius. Whether any centers cover all rows is the k-center problem,
which is NP-hard. The farthest-first traversal (Gonzalez 1985) refutes a radius that is far too
small, and `_solver` searches otherwise.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Int64s
from kmcore._errors import InfeasibleConstraintsError, ParameterError
from kmcore._haversine import chord_of
from kmcore._native import engine
from kmcore._native.within_radius import nearest_within
from kmcore.constraints._allowed import packed
from kmcore.constraints._witness import listed

if TYPE_CHECKING:
    from kmcore._data import MemoryDataset
    from kmcore.constraints._knowledge import Knowledge

# A radius that was computed as some row's distance must admit that row.
_ROOM = 1 + 2.0**-50

# A center that is pulled leaves this share of the radius to spare, at most.
_SLACK = 1e-6
# It is pulled by its farthest rows: so many more in each of so many rounds.
_ROWS_A_ROUND, _ROUNDS = 16, 12
# A row is on a center's rim from this share of the squared radius on.
_RIM = 0.9

_BLOCK_VALUES = 2**20


def with_radius(
    known: Knowledge, source: MemoryDataset, radius: float | None, metric: str, fixed: Floats
) -> Knowledge:
    """Add a radius in the user's `metric`. The first clusters have the `fixed` centers."""
    if radius is None:
        return known
    if metric == "haversine" and math.pi < radius < math.inf:
        raise ParameterError(
            f"max_radius={radius:.12g} is more than pi, the angle between antipodes. Under "
            "metric='haversine' it is in radians: divide kilometers by 6371."
        )
    if source.zero_rows is not None and radius < 1:
        rows = known.named(np.flatnonzero(source.zero_rows))
        raise InfeasibleConstraintsError(
            f"Rows of zeros are at cosine distance 1 from every center, beyond max_radius: "
            f"{listed(rows)}. Drop them.",
            rows,
        )
    length = chord_of(radius) if metric == "haversine" else radius
    sq_radius = (2 * radius if metric == "cosine" else length * length) * _ROOM
    n_movable = known.n_clusters - len(fixed)
    if sq_radius == math.inf:
        return known
    if len(fixed):
        bits = np.tile(packed(np.ones((1, known.n_clusters), bool)), (known.n_rows, 1))
        step = max(1, _BLOCK_VALUES // known.n_clusters)
        for first in range(0, known.n_rows, step):
            rows = np.arange(first, min(first + step, known.n_rows))
            is_near = sq_distances(source.subset(rows), fixed) <= sq_radius
            bits[rows] = packed(np.pad(is_near, ((0, 0), (0, n_movable)), constant_values=True))
        known = known._replace(allowed=bits if known.allowed is None else bits & known.allowed)
    if n_movable == 0:
        return known
    rows, sq_gap = spread_rows(source, fixed, n_movable + 1, sq_radius)
    if sq_gap > 4 * sq_radius:
        rows = known.named(np.sort(rows))
        raise InfeasibleConstraintsError(
            f"No center can be within max_radius={radius:.12g} of two of these {len(rows)} rows"
            f"{', and no fixed center is near one' * (len(fixed) > 0)}: {listed(rows)}. Raise "
            f"max_radius or n_clusters={known.n_clusters}.",
            rows,
        )
    return known._replace(sq_radius=sq_radius)


def sq_distances(source: MemoryDataset, centers: Floats) -> Floats:
    """Return the squared distance from each row to each center."""
    halves = engine.distance_matrix(source.rows, centers, False, np.float64, source.n_threads)
    halves *= 2
    return halves


def spread_rows(
    source: MemoryDataset, fixed: Floats, count: int, sq_radius: float | None = None
) -> tuple[Int64s, float]:
    """Return rows by farthest-first traversal, and the least squared distance between them.

    They keep away from the `fixed` centers, or with a radius, only lie outside it.
    """
    gaps, rows, gap = np.full(source.n_rows, math.inf), np.zeros(count, np.int64), 0.0
    if len(fixed):
        gaps = engine.nearest(source.rows, fixed, 1, source.n_threads)[1][:, 0]
        gaps = gaps if sq_radius is None else np.where(gaps > sq_radius, math.inf, 0)
    for at in range(count):
        rows[at] = gaps.argmax()
        gap, point = gaps[rows[at]], source.rows.take(rows[at : at + 1])
        np.minimum(gaps, engine.distances_to(source.rows, point, None, source.n_threads), out=gaps)
    return rows, float(gap)


def excesses(
    source: MemoryDataset, centers: Floats, labels: Int32s, sq_radius: float | None
) -> Floats:
    """Return by how much each row's squared distance exceeds the bound. Without one, nothing."""
    if sq_radius is None:
        return np.empty(0)
    own = engine.distances_to(source.rows, centers, labels, source.n_threads)
    return np.maximum(own - sq_radius, 0)


def pull_centers(
    source: MemoryDataset, labels: Int32s, means: Floats, previous: Floats, sq_radius: float
) -> Floats:
    """Return the centers nearest the means that cover their rows, or else come nearest to that.

    None is worse than its `previous` one.
    """
    count, n_fixed = len(means), source.sum_format.n_fixed
    centers, limits = means.copy(), np.full(count, sq_radius)
    limits[:n_fixed] = math.inf
    own = engine.distances_to(source.rows, centers, labels, source.n_threads)
    if len(rows := np.flatnonzero(own > limits[labels])) == 0:
        return centers
    # The rows on the rim of the previous center are likely to hold the next one too.
    before = engine.distances_to(source.rows, previous, labels, source.n_threads)
    pulling = _farthest(np.flatnonzero(before > _RIM * sq_radius), before, labels)
    for _ in range(_ROUNDS):
        pulling = np.concatenate((pulling, _farthest(rows, own, labels)))
        is_pulled = np.bincount(labels[rows], minlength=count) > 0
        rows = pulling[is_pulled[labels[pulling]]]
        rows = rows[np.argsort(labels[rows], kind="stable")]
        centers[is_pulled] = _pulled(source, rows, labels[rows], means, sq_radius)
        own = engine.distances_to(source.rows, centers, labels, source.n_threads)
        limits[is_pulled] = sq_radius
        np.maximum.at(limits, labels[rows], own[rows])
        if len(rows := np.flatnonzero(own > limits[labels])) == 0:
            break
    worst, offsets = np.full((2, count), sq_radius), []
    points, numbers = engine.Rows(means), np.arange(count, dtype=np.int32)
    for at, (each, distances) in enumerate(((centers, own), (previous, before))):
        rows = np.flatnonzero(distances > sq_radius)
        np.maximum.at(worst[at], labels[rows], distances[rows])
        offsets.append(engine.distances_to(points, each, numbers, 1))
    is_better = np.where(worst[0] == worst[1], offsets[0] < offsets[1], worst[0] < worst[1])
    return np.where(is_better[:, None], centers, previous)


def _farthest(rows: Indices, distances: Floats, labels: Int32s) -> Indices:
    """Return the farthest few of these rows in each cluster."""
    if len(rows) <= _ROWS_A_ROUND:
        return rows
    rows = rows[np.lexsort((-distances[rows], labels[rows]))]
    clusters = labels[rows]
    return rows[np.arange(len(rows)) - clusters.searchsorted(clusters) < _ROWS_A_ROUND]


def _pulled(
    source: MemoryDataset, rows: Indices, clusters: Int32s, means: Floats, sq_radius: float
) -> Floats:
    """Return a center for each of the rows' `clusters`, which are in ascending order."""
    if source.metric == "cosine":
        # A cap of the sphere lies in the ball through its rim, whose center is on its axis.
        sq_radius = min(sq_radius, 2) * (1 - min(sq_radius, 2) / 4)
    radius, present = math.sqrt(sq_radius), np.flatnonzero(np.bincount(clusters))
    starts = np.append(clusters.searchsorted(present), len(rows)).astype(np.int64)
    if radius == 0:
        return source.rows.take(rows[starts[:-1]].astype(np.int64))
    own = means[present]
    lengths = np.sqrt(engine.distances_to(engine.Rows(own), np.zeros_like(own[:1]), None, 1))
    rounding = float(np.finfo(source.data.dtype).eps) * lengths
    slacks = np.minimum(_SLACK * radius + 4 * rounding, radius / 2)
    moves, step = np.empty_like(own), max(1, _BLOCK_VALUES // (own.shape[1] * _ROWS_A_ROUND))
    for first in range(0, len(own), step):  # Sparse rows are made dense, so only a few at a time.
        runs, part = starts[first : first + step + 1], slice(first, first + step)
        span = slice(runs[0], runs[-1])
        offsets = source.rows.take(rows[span].astype(np.int64)) - means[clusters[span]]
        moves[part] = nearest_within(offsets, runs - runs[0], radius, slacks[part])
    return source.as_centers(own + moves, own)
