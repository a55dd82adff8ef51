"""Regrouping of the running means when a chunk is unlike the rows before it.

A running mean only moves, so if rows arrive sorted the first group would keep most centers, and
later groups would share the rest. As in the STREAM algorithm (O'Callaghan et al. 2002), such a
chunk is summarized by weighted means of its own. These and the old means are clustered together,
here by Ward's merging. `MiniBatchKMeans.partial_fit` uses it after each step.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._data import MemoryDataset, group_means
from kmcore._input import as_data
from kmcore._lloyd import merge_pairs
from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key
from kmcore.seeding._plusplus import check_trials, run_plusplus

if TYPE_CHECKING:
    from kmcore.kmeans._minibatch._batches import Batch
    from kmcore.kmeans._minibatch._running_means import RunningMeans

# The offsets of a chunk's cluster means from the centers explain about k / n of its cost by chance,
# and twice that at worst. A chunk is unlike the earlier rows if they explain this share more.
_DRIFT_SHARE = 0.1

# The regrouped centers are taken if they cost at most this share of what the step's own do.
_WORTHWHILE = 0.9

# A round merges disjoint pairs, which are all cheap only if they are a small share of those due.
_MERGED_A_ROUND = 1 / 4


class Summary(NamedTuple):
    """The means of some groups of rows, and the weight of each."""

    points: Floats
    weights: Floats

    @classmethod
    def of(cls, means: RunningMeans, centers: Array, is_cosine: bool) -> Summary:
        """Return the running means of these centers. Under the cosine they are not unit long."""
        points = centers * means.lengths[:, None] if is_cosine else centers
        return cls(points.astype(np.float64, copy=False), means.weights.copy())

    def nearest(self, centers: Floats, n_threads: int) -> tuple[Int32s, float]:
        """Return the nearest center of each mean, and the weighted sum of squared distances."""
        labels, sq_distances = engine.nearest(engine.Rows(self.points), centers, 1, n_threads)
        return labels.ravel(), math.fsum(sq_distances.ravel() * self.weights)


def step_and_regroup(
    means: RunningMeans, earlier: Array, batch: Batch, reassignment_ratio: float
) -> None:
    """Add a chunk to the means, and regroup them if that lowers the cost of all rows notably.

    Unless this is the first step, `earlier` is a copy of the centers.
    """
    count, n_rows = len(means.centers), batch.source.data.shape[0]
    least_share = _DRIFT_SHARE + 2 * count / n_rows
    if least_share >= 1 or reassignment_ratio == 0 or count == 1 or means.n_steps == 0:
        means.step(batch, reassignment_ratio)
        return
    is_cosine = batch.source.metric == "cosine"
    with np.errstate(all="ignore"):
        before = Summary.of(means, earlier, is_cosine)
        mean_sq_distance, _ = means.step(batch, reassignment_ratio)
        after = Summary.of(means, means.centers, is_cosine)
        if (
            _offsets(before, after, batch.source.n_threads)
            > least_share * mean_sq_distance * batch.total
        ):
            _regroup(means, before, batch)


def _offsets(before: Summary, after: Summary, n_threads: int) -> float:
    """Return the weighted squared offsets of the chunk's means, from the centers' moves."""
    own = np.arange(len(before.weights), dtype=np.int32)
    moves = engine.distances_to(engine.Rows(before.points), after.points, own, n_threads)
    added = after.weights - before.weights
    return math.fsum((moves * after.weights * (after.weights / added))[added > 0])


def _regroup(means: RunningMeans, before: Summary, batch: Batch) -> None:
    source, count, threads = batch.source, len(means.centers), batch.source.n_threads
    seed = derive_key(means.seed, Purpose.REGROUPING, means.n_steps)
    labels = source.label(run_plusplus(source, count, check_trials(None, count), seed)[0].centers)
    points = group_means(source, labels, count)
    weights = np.bincount(labels, batch.weights, count)
    sq_distances = engine.distances_to(source.rows, points, labels, threads)
    within = math.fsum(sq_distances if batch.weights is None else sq_distances * batch.weights)
    both = Summary(
        np.concatenate((before.points, points[weights > 0])),
        np.concatenate((before.weights, weights[weights > 0])),
    )
    groups, _ = both.nearest(_merged(both, count, threads), threads)
    merged_weights = np.bincount(groups, both.weights, count)
    if not merged_weights.all():
        return
    found = group_means(
        MemoryDataset(as_data(both.points, threads), both.weights, "euclidean", threads),
        groups,
        count,
    )
    centers = source.as_centers(found, means.centers)
    cost, plain = (within + both.nearest(each, threads)[1] for each in (centers, means.centers))
    if cost < _WORTHWHILE * plain:
        means.place(np.arange(count), centers)
        means.weights[:], means.offered[:] = merged_weights, math.fsum(merged_weights)
        if source.metric == "cosine":
            origin = np.zeros((1, found.shape[1]))
            means.lengths[:] = np.sqrt(engine.distances_to(engine.Rows(found), origin, None, 1))


def _merged(summary: Summary, count: int, n_threads: int) -> Floats:
    """Merge the means down to `count`. Those of the first `count` that remain keep their places."""
    centers, places = summary.points.copy(), np.arange(len(summary.points))
    while (excess := len(centers) - count) > 0:
        groups, _ = summary.nearest(centers, n_threads)
        weights = np.bincount(groups, summary.weights, len(centers)).astype(float) + 1e-300
        n_pairs = math.ceil(_MERGED_A_ROUND * excess)
        gone = merge_pairs(centers, weights, n_pairs, len(centers), n_threads)
        centers, places = np.delete(centers, gone, axis=0), np.delete(places, gone)
    places[places >= count] = np.setdiff1d(np.arange(count), places)
    return centers[np.argsort(places)]
