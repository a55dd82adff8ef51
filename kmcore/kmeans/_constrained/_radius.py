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
    centers, limits = means.copy(), np.zeros(len(means))
    limits[: source.sum_format.n_fixed] = math.inf
    pulling: dict[int, Indices] = {}
    for _ in range(_ROUNDS):
        beyond = excesses(source, centers, labels, sq_radius)
        rows = np.flatnonzero(beyond > limits[labels])
        if len(rows) == 0:
            break
        rows = rows[np.lexsort((-beyond[rows], labels[rows]))]
        clusters, firsts = np.unique(labels[rows], return_index=True)
        for cluster, far in zip(clusters.tolist(), np.split(rows, firsts[1:]), strict=True):
            pulling[cluster] = np.union1d(pulling.get(cluster, far[:0]), far[:_ROWS_A_ROUND])
            points = source.rows.take(pulling[cluster].astype(np.int64))
            centers[cluster] = _pulled(source, points, means[[cluster]], sq_radius)
            reach = engine.distances_to(engine.Rows(points), centers[[cluster]], None, 1).max()
            limits[cluster] = max(reach - sq_radius, 0)
    if not pulling:
        return centers
    worst, offsets, numbers = np.zeros((2, len(means))), [], np.arange(len(means), dtype=np.int32)
    for at, each in enumerate((centers, previous)):
        np.maximum.at(worst[at], labels, excesses(source, each, labels, sq_radius))
        offsets.append(engine.distances_to(engine.Rows(means), each, numbers, 1))
    is_better = np.where(worst[0] == worst[1], offsets[0] < offsets[1], worst[0] < worst[1])
    return np.where(is_better[:, None], centers, previous)


def _pulled(source: MemoryDataset, points: Floats, mean: Floats, sq_radius: float) -> Floats:
    if source.metric == "cosine":
        # A cap of the sphere lies in the ball through its rim, whose center is on its axis.
        sq_radius = min(sq_radius, 2) * (1 - min(sq_radius, 2) / 4)
    radius = math.sqrt(sq_radius)
    rounding = float(np.finfo(source.data.dtype).eps) * math.sqrt(math.fsum(np.square(mean[0])))
    if radius == 0:
        return points[:1].ravel()
    slack = min(_SLACK * radius + 4 * rounding, radius / 2)
    center: Floats = source.as_centers(mean + nearest_within(points - mean, radius, slack), mean)[0]
    return center
