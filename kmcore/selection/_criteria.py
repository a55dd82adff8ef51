"""The scores that `choose_k` gives each k of a path that starts at k = 1.

They are the elbow, the variance ratio of Calinski and Harabasz (1974), the BIC (Schwarz 1978) and
the silhouette (Rousseeuw 1987). A score that has no meaning is NaN.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Array, Floats, Indices
from kmcore._data import MemoryDataset, float_as_cost
from kmcore._distances import Distances
from kmcore._input import Csr, widened
from kmcore._numerics import LOG_TWO_PI, log
from kmcore.metrics._silhouette import silhouettes_among

if TYPE_CHECKING:
    from collections.abc import Sequence

    from kmcore.selection._medoid_path import Medoids
    from kmcore.selection._path import Solution

# The weighted silhouette holds about so many distances at a time.
_PAIRS_AT_ONCE = 2**17

_LOG_TWO = 0.6931471805599453


def log_shares(found: Sequence[Solution | Medoids], count: int) -> Floats:
    """Return the logarithm of each cost over the first, and minus infinity up to `count`."""
    logs = np.full(count, -np.inf)
    costs = [each.cost for each in found if each.cost]
    logs[: len(costs)] = [_log(cost) - _log(costs[0]) for cost in costs]
    return logs


def elbow(found: Sequence[Solution | Medoids]) -> Floats:
    """Return how many times faster log SSE falls just before each k than anywhere after it."""
    scores = np.full(len(found), np.nan)
    falls = -np.diff(log_shares(found, len(found))) / np.diff([each.k for each in found])
    steepest_later = np.maximum.accumulate(falls[::-1])[::-1][1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores[1:-1] = falls[:-1] / steepest_later
    if len(found) > 1 and found[-1].cost == 0:
        scores[-1] = np.inf
    return scores


def calinski_harabasz(found: list[Solution], n_rows: int) -> Floats:
    """Return the variance between clusters over that within them."""
    scores, logs = np.full(len(found), np.inf), log_shares(found, len(found))
    for place, each in enumerate(found[1:], 1):
        if logs[place] > -600:  # Any smaller share overflows.
            scores[place] = (
                (found[0].cost - each.cost) / each.cost * (n_rows - each.k) / (each.k - 1)
            )
    scores[0] = np.nan
    return scores


def bic(found: list[Solution], source: MemoryDataset, n_rows: int) -> Floats:
    """Return the BIC of round Gaussians with one variance, each row belonging to its nearest."""
    width = max(1, _varying_columns(source) - (source.metric == "cosine"))
    scores, total_weight = np.full(len(found), -np.inf), math.fsum(found[0].sizes)
    for place, each in enumerate(found):
        if each.cost:
            shares = each.sizes / total_weight
            entropy = -math.fsum(shares * log(shares))
            log_variance = _log(each.cost) - _log(float_as_cost(total_weight * width))
            deviance = n_rows * (2 * entropy + width * (LOG_TWO_PI + log_variance + 1))
            scores[place] = deviance + each.k * (width + 1) * _log(n_rows)
    return scores


def silhouette(found: list[Solution], sample: MemoryDataset) -> Floats:
    """Return the mean silhouette of these rows, whose weights are positive."""
    distances = Distances(sample.data, sample.metric, sample.n_threads)
    scores = np.full(len(found), np.nan)
    for place, each in enumerate(found):
        present, labels = np.unique(sample.label(each.outcome.centers), return_inverse=True)
        if len(present) > 1:
            scores[place] = mean_silhouette(distances, labels, sample.weights)
    return scores


def mean_silhouette(distances: Distances, labels: Array, weights: Floats | None) -> float:
    """Return the mean silhouette of labels that leave out no number."""
    if weights is not None:
        return _weighted_silhouette(distances, labels, weights)
    values = silhouettes_among(distances, labels.astype(np.int32), np.arange(len(labels)))
    return math.fsum(values) / len(labels)


def _weighted_silhouette(distances: Distances, labels: Indices, weights: Floats) -> float:
    """Return the silhouette with every mean weighted: over the other rows, and over all."""
    order = np.argsort(labels, kind="stable")
    distances, labels, weights = distances.subset(order), labels[order], weights[order]
    starts, sizes = np.flatnonzero(np.diff(labels, prepend=-1)), np.bincount(labels, weights)
    within, between = np.empty((2, len(labels)))
    for points in np.array_split(np.arange(len(labels)), 1 + len(labels) // _block(len(labels))):
        sums = np.add.reduceat(distances.matrix(points) * weights[:, None], starts)
        own = labels[points], np.arange(len(points))
        within[points], sums[own] = sums[own], np.inf
        between[points] = (sums / sizes[:, None]).min(axis=0)
    others = sizes[labels] - weights
    within /= np.where(others > 0, others, 1)
    larger = np.maximum(within, between)
    counts = (others > 0) & (larger > 0)
    return math.fsum((weights * (between - within))[counts] / larger[counts]) / math.fsum(weights)


def _block(n_rows: int) -> int:
    return 16 + _PAIRS_AT_ONCE // n_rows


def _varying_columns(source: MemoryDataset) -> int:
    values = source.data.values
    if isinstance(values, Csr):
        return len(np.unique(values.indices[values.data != 0]))
    values = widened(values)
    return int(np.count_nonzero(values.max(axis=0) > values.min(axis=0)))


def _log(number: int) -> float:
    """Return the logarithm of a positive integer of any size, with the same bits everywhere."""
    bits = number.bit_length()
    return float(log(number / (1 << bits))) + bits * _LOG_TWO
