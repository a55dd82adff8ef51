"""A test that clusters are set apart, and not just slices of one skewed or heavy-tailed cloud.

k-means gains more on a long tail than on a uniform box, so the gap statistic alone takes such noise
for structure. `choose_k` therefore also asks for one of three signs that a tail does not give:

- A valley: between two neighboring centers, the density is lower than on either side. The counts
  in intervals of many widths are compared by a likelihood ratio. This needs no help from the gap.
- Two lumps that touch: one cut of the first principal component explains more of its variance than
  it does for a single peak.
- A few rows that lie further beyond all others than even a Cauchy tail would put them.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._data import MemoryDataset, group_means
from kmcore._native import engine
from kmcore._numerics import log, minimum_spanning_tree
from kmcore.seeding._segment_keys import key_for
from kmcore.selection._rounding import Rounding, dithered

if TYPE_CHECKING:
    from collections.abc import Iterable

    from kmcore._arrays import Floats
    from kmcore.selection._gap import Gap

# A valley has at most this share of the density of its sides. Enough rows would otherwise make
# the slightest dent significant.
_DEPTH = 0.8

# Intervals end at so many quantiles of each cluster, and at as many even steps between the centers.
_CUTS = 7

# The best of all those intervals has a log-likelihood ratio of up to about _CHANCE without a
# valley. What exceeds it is summed over a solution's pairs of neighbors, and must reach _EVIDENCE.
_CHANCE, _EVIDENCE = 4, 6

# One cut explains 0.64 of the variance of a Gaussian, 0.65 of an exponential, 0.68 of a half
# Gaussian and 0.75 of a uniform line. Its standard error is about 0.4 over the root of the rows.
_ONE_PEAK, _ONE_PEAK_ERRORS = 0.68, 0.8

# A side of the cut with less of the weight than this may be a few outliers.
_LEAST_SIDE = 0.15

# In a Cauchy tail, j times the log ratio of the j-th largest distance to the next is exponential
# with mean 1. One of the first _FEW passes _FAR in about one such sample of a thousand.
_FEW, _FAR = 10, 9


def is_separated(
    source: MemoryDataset, solutions: Iterable[Floats], gap: Gap, grid: Rounding, seed: int
) -> bool:
    """Tell whether the rows hold clusters, given their gap and the centers of some solutions."""
    if gap.is_conclusive:
        return True
    if not gap.beats_box and _has_false_valleys(source, grid):
        return False
    source = _rows_to_test(source, grid, seed)
    # A box passes for two lumps, so that sign counts only where the rows are unlike a box.
    if (gap.beats_box or gap.has_long_tails) and _has_two_lumps(source):
        return True
    if gap.beats_box and _has_far_rows(source):
        return True
    return any(_valley_evidence(source, centers) >= _EVIDENCE for centers in solutions)


def has_valley(source: MemoryDataset, centers: Floats, grid: Rounding, seed: int) -> bool:
    """Tell whether these centers make `is_separated` true, whatever the gap is."""
    if _has_false_valleys(source, grid):
        return False
    return _valley_evidence(_rows_to_test(source, grid, seed), centers) >= _EVIDENCE


def _has_false_valleys(source: MemoryDataset, grid: Rounding) -> bool:
    """Tell whether even noise would have valleys, as on a sphere or on two or three planes."""
    return source.metric == "cosine" or grid.has_few_levels


def _rows_to_test(source: MemoryDataset, grid: Rounding, seed: int) -> MemoryDataset:
    source = dithered(source, grid, seed)
    if source.weights is None or source.weights.all():
        return source
    return source.subset(np.flatnonzero(source.weights).astype(np.int64))


def _as_counts(source: MemoryDataset) -> Floats:
    """Return the weights, scaled to add up to the effective number of rows (Kish 1965)."""
    if source.weights is None:
        return np.ones(source.data.shape[0])
    weights = source.weights / source.weights.max()
    return np.asarray(weights * (math.fsum(weights) / math.fsum(weights * weights)))


def _has_two_lumps(source: MemoryDataset) -> bool:
    keys = key_for(source, "principal")(source)
    order = np.argsort(keys, kind="stable")
    keys, counts = keys[order], _as_counts(source)[order]
    if keys[0] == keys[-1]:
        return False
    keys, total = keys / (keys[-1] - keys[0]), math.fsum(counts)
    keys -= math.fsum(counts * keys) / total
    below, sums = counts.cumsum(), (counts * keys).cumsum()
    is_even = np.minimum(below, total - below) >= _LEAST_SIDE * total
    between = sums[is_even] ** 2 * total / (below * (total - below))[is_even]
    bound = _ONE_PEAK + _ONE_PEAK_ERRORS / math.sqrt(total)
    return bool(between.max(initial=0) > bound * math.fsum(counts * keys * keys))


def _has_far_rows(source: MemoryDataset) -> bool:
    mean = group_means(source)
    sq_distances = np.sort(engine.distances_to(source.rows, mean, None, source.n_threads))[::-1]
    largest = sq_distances[: 1 + min(_FEW, len(sq_distances) // 4)]
    falls = -np.diff(log(largest[largest > 0])) / 2
    return bool((falls * np.arange(1, len(falls) + 1) > _FAR).any())


def _valley_evidence(source: MemoryDataset, centers: Floats) -> float:
    """Return the evidence for valleys along the spanning tree of the centers, up to _EVIDENCE.

    Other pairs would not do: two arms of one cloud have a valley between them, but join elsewhere.
    """
    labels, threads = source.label(centers), source.n_threads
    weights = np.ones(len(labels)) if source.weights is None else source.weights
    # Rows count both by number and by weight, so that a few heavy ones neither hide nor are missed.
    countings = [np.ones(len(labels))] + ([] if source.weights is None else [_as_counts(source)])
    # Each row is measured from the mean of the others in its cluster. In many columns, its own
    # share in that mean would open a valley between any two clusters.
    sizes = np.bincount(labels, weights)[labels]
    own = sizes / np.where(sizes > weights, sizes - weights, sizes)
    kept = np.flatnonzero(np.bincount(labels) > 1)
    evidence = 0.0
    if len(kept) < 2:
        return evidence
    nodes = engine.Rows(centers[kept])
    for first, second, length in minimum_spanning_tree(
        len(kept), lambda node: engine.distances_to(nodes, centers[kept[[node]]], None, threads)
    ):
        if length == 0:
            continue
        pair = kept[[first, second]]
        halves = engine.distance_matrix(source.rows, centers[pair], False, np.float64, threads)
        sq_distances = 2 * (halves / length)
        sides = [labels == each for each in pair]
        for column, side in zip(sq_distances.T, sides, strict=True):
            column[side] *= own[side] * own[side]
        along = (sq_distances[:, 0] - sq_distances[:, 1] + 1) / 2
        # Rows count inside a tube around the line, whatever their cluster. Two cells alone would
        # narrow toward the face that they share.
        across = sq_distances[:, 0] - along * along
        radius = max(np.quantile(across[side], 0.9, method="higher") for side in sides)
        inside = across <= radius + 1e-9
        shares = np.linspace(0, 1, _CUTS)
        cuts = [np.quantile(along[side & inside], shares, method="nearest") for side in sides]
        ends = np.unique(np.concatenate([*cuts, shares]).round(9))
        ratio = max(best_valley(along[inside], each[inside], ends) for each in countings)
        evidence += max(0, ratio - _CHANCE)
        if evidence >= _EVIDENCE:
            break
    return evidence


def best_valley(places: Floats, counts: Floats, ends: Floats) -> float:
    """Return the largest log-likelihood ratio of an interval against denser ones on both sides.

    With one peak, an interval is at least as dense as the sparser of any two around it.
    """
    # A row at an end counts half on each side of it.
    left, right = (
        np.bincount(np.searchsorted(ends, places.round(9), side), counts, len(ends) + 1)
        for side in ("left", "right")
    )
    below = (left + right).cumsum()
    starts, stops = np.triu_indices(len(ends), 1)
    held, widths = (below[stops] - below[starts]) / 2, ends[stops] - ends[starts]
    is_before = stops[:, None] <= starts
    sides, valleys = np.nonzero(
        (is_before | is_before.T) & (held * widths[:, None] < _DEPTH * held[:, None] * widths)
    )
    high, low = held[sides], held[valleys]
    expected = (high + low) / (_DEPTH * widths[valleys] + widths[sides])
    ratios = high * log(high / (expected * widths[sides]))
    ratios += low * log(np.where(low > 0, low / (expected * _DEPTH * widths[valleys]), 1))
    best = np.zeros((2, len(held)))
    np.maximum.at(best, (is_before[sides, valleys].astype(np.intp), valleys), ratios)
    return float(best.min(axis=0).max())
