"""The scores that `choose_k` gives each k of a path that starts at k = 1.

They are the elbow, the variance ratio of Calinski and Harabasz (1974), the BIC (Schwarz 1978) and
the silhouette (Rousseeuw 1987). A score that has no meaning is NaN.
"""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._data import MemoryDataset, float_as_cost
from kmcore._distances import Distances
from kmcore._input import Csr, widened
from kmcore._native import engine
from kmcore._numerics import LOG_TWO_PI, log
from kmcore.metrics._silhouette import silhouettes_from

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from kmcore.selection._medoid_path import Medoids
    from kmcore.selection._path import Solution

# One pass over the pairs of rows serves solutions with so many labels in all.
_LABELS_AT_ONCE = 2**22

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
    partitions = (sample.label(each.outcome.centers) for each in found)
    return mean_silhouettes(distances, partitions, sample.weights)


def mean_silhouettes(
    distances: Distances, partitions: Iterable[Int32s], weights: Floats | None
) -> Floats:
    """Return each partition's silhouette, with every mean weighted. A batch takes one pass."""
    assert distances.space is not None
    weights = np.ones(distances.data.shape[0]) if weights is None else weights
    gapless = ((np.cumsum(np.bincount(each) > 0) - 1)[each] for each in partitions)
    scores, total = [], math.fsum(weights.data)
    while batch := list(itertools.islice(gapless, 1 + _LABELS_AT_ONCE // len(weights))):
        means = engine.mean_distances_of(distances.space, np.array(batch), weights)
        for labels, within, between in zip(batch, *means, strict=True):
            if not labels.any():
                scores.append(math.nan)
                continue
            has_company = np.bincount(labels, weights)[labels] > weights
            values = weights * silhouettes_from(within, between, has_company)
            scores.append(math.fsum(values.data) / total)
    return np.array(scores)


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
