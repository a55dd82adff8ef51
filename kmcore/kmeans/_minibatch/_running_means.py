"""The steps of mini-batch k-means (Sculley 2010), in which each center is a running mean.

`RunningMeans` adds one batch and reassigns centers that attract too few rows. `Schedule` feeds it
the batches of a fit, and decides when to stop. `MiniBatchKMeans` uses both.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._input._narrow import take_dense
from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key, draw_distinct

if TYPE_CHECKING:
    from kmcore._lloyd import Callback
    from kmcore._progress import Progress
    from kmcore.kmeans._minibatch._batches import Batch, BatchSampler

# Centers are reviewed after this many rows for each, so that a new one has time to gather some.
_REVIEW_ROWS = 10

# One more center saves about 2 / d of a cluster's cost, for rows that fill d dimensions. A small
# cluster stays if its center saves more than this share.
_WORTH = 0.25

# With many columns, a center at a single row is too noisy to attract any other. So a reassigned one
# starts this far from another center toward a row, with the weight of so many rows.
_SPLIT_STEP = 0.125
_HEAD_START_ROWS = 4

# In a fit, batch t counts about t**(_AGEING - 1) times, since poor centers labelled the early ones.
_AGEING = 3

# The inertia is smoothed over this share of the rows, but at least so many batches. A fit lasts a
# few such windows, so its steps cost about what its passes over all rows do.
_SMOOTHING_SHARE = 1 / 8
_SMOOTHING_BATCHES = 8

# The smoothed inertia must fall by as much as one batch, better by this share, would lower it.
# With many columns, batches differ so little that any gain would show, however slight.
_LEAST_GAIN = 0.03


@dataclass
class RunningMeans:
    """All that the next step needs of the steps before.

    Attributes
    ----------
    centers : ndarray of float64
        Exact in the model's float type.
    weights : ndarray
        Of the rows in each center's mean.
    offered : ndarray
        The weight of all rows since each center was placed.
    lengths : ndarray
        Under the cosine metric, of the means whose directions the centers are.
    unreviewed : int
        Rows since the last review.
    """

    centers: Floats
    weights: Floats
    offered: Floats
    lengths: Floats
    round_to_float: bool
    seed: int
    n_steps: int = 0
    unreviewed: int = 0

    @classmethod
    def at(cls, centers: Floats, round_to_float: bool, seed: int) -> Self:
        """Return means of no rows yet, which label the first by a copy of these centers."""
        weights, offered, lengths = np.zeros((3, len(centers)))
        return cls(centers.copy(), weights, offered, lengths, round_to_float, seed)

    def step(self, batch: Batch, reassignment_ratio: float) -> tuple[float, float]:
        """Add each row to its nearest center.

        Return the mean squared distance before that, and the sum of the squared moves.
        """
        source = batch.source
        labels = source.label(self.centers)
        sq_distances, cost, shift = engine.add_to_means(
            source.rows,
            batch.weights,
            labels,
            self.centers,
            self.weights,
            self.lengths if source.metric == "cosine" else None,
            self.round_to_float,
            source.n_threads,
        )
        self.offered += batch.total
        self.n_steps += 1
        self.unreviewed += len(sq_distances)
        if reassignment_ratio and self.unreviewed >= _REVIEW_ROWS * len(self.centers):
            self.unreviewed = 0
            idle = self._idle(reassignment_ratio, cost / batch.total, source.n_threads)
            if len(idle):
                self._reassign(idle, batch, labels, sq_distances)
        return cost / batch.total, shift

    def fade(self, factor: float) -> None:
        """Multiply the weight of all rows so far."""
        self.weights *= factor
        self.offered *= factor

    def place(self, clusters: Indices, points: Floats) -> None:
        """Start these clusters afresh."""
        self.centers[clusters] = points.astype(np.float32) if self.round_to_float else points
        self.weights[clusters] = self.offered[clusters] = 0

    def _idle(self, ratio: float, mean_sq_distance: float, n_threads: int) -> Indices:
        """Return the centers that attract few rows, unless those would have far to go."""
        shares = self.weights / self.offered
        is_small = shares < min(ratio, 1) * shares.max()
        small = np.flatnonzero(is_small)
        if len(small) == 0:
            return small
        # A center saves its share times its squared gap to the nearest one that is not small.
        savings, used = np.zeros(len(shares)), small[shares[small] > 0]
        if len(used):
            rows = engine.Rows(take_dense(self.centers, used, n_threads))
            others = take_dense(self.centers, np.flatnonzero(~is_small), n_threads)
            savings[used] = shares[used] * engine.nearest(rows, others, 1, n_threads)[1][:, 0]
        return small[savings[small] < _WORTH * mean_sq_distance / len(shares)]

    def _reassign(self, idle: Indices, batch: Batch, labels: Int32s, sq_distances: Floats) -> None:
        """Use idle centers to split clusters, each toward a row drawn as k-means++ would."""
        source = batch.source
        d2_weights = sq_distances if batch.weights is None else sq_distances * batch.weights
        if count := min(len(idle), int(np.count_nonzero(d2_weights))):
            rng_key = derive_key(self.seed, Purpose.REASSIGNMENT, self.n_steps)
            rows = draw_distinct(rng_key, count, len(d2_weights), d2_weights, source.n_threads)
            idle, parents, points = idle[:count], labels[rows], source.rows.take(rows)
            beside = self.centers[parents] + _SPLIT_STEP * (points - self.centers[parents])
            self.place(idle, source.as_centers(beside, points))
            self.lengths[idle] = self.lengths[parents]
            head_start = _HEAD_START_ROWS * batch.total / len(d2_weights)
            self.weights[idle] = self.offered[idle] = head_start


class Schedule(NamedTuple):
    """The checked settings of a fit's steps."""

    batch_size: int
    max_iter: int
    tol: float
    max_no_improvement: float
    reassignment_ratio: float

    def most_steps(self, n_rows: int) -> int:
        """Return the steps that read `max_iter` times as many rows as there are."""
        return self.max_iter * n_rows // min(self.batch_size, n_rows)

    def run(
        self,
        means: RunningMeans,
        sampler: BatchSampler,
        variance: float,
        bar: Progress,
        callback: Callback | None,
    ) -> bool:
        """Feed random batches to the means. Return whether they converged."""
        size = min(self.batch_size, sampler.n_rows)
        n_batches = sampler.n_rows / size
        window = min(max(_SMOOTHING_SHARE * n_batches, _SMOOTHING_BATCHES), n_batches)
        least_gain = _LEAST_GAIN / window if size < sampler.n_rows else 0
        smoothed, best, n_stale, shift = 0.0, math.inf, 0, math.inf
        batches = sampler.batches(means.seed, size, self.most_steps(sampler.n_rows))
        for step, batch in enumerate(batches):
            if callback and callback(step, means.centers, shift):
                return False
            # A batch of all rows has no noise to average out, so its step is Lloyd's.
            means.fade(step / (step + _AGEING) if size < sampler.n_rows else 0)
            mean_sq_distance, shift = means.step(batch, self.reassignment_ratio)
            smoothed += (mean_sq_distance - smoothed) / min(step + 1, window)
            # A lucky first batch sets no record.
            is_better = step < window or smoothed < best * (1 - least_gain)
            best, n_stale = (smoothed, 0) if is_better else (best, n_stale + 1)
            bar.advance(shift=shift)
            # `tol` is meant for the move of a plain running mean, as in scikit-learn. Ageing
            # lengthens that by this factor.
            factor = (
                (_AGEING + 1) * (step + 1) / (step + 1 + _AGEING) if size < sampler.n_rows else 1
            )
            is_still = self.tol and shift / factor**2 <= self.tol * variance
            if n_stale >= self.max_no_improvement or is_still:
                return True
        return False
