"""The weight of supervised rows, and its choice by cross-validation (Stone 1974).

A row is supervised if a label, a pair or a group touches it. Where classes are not round clusters,
the other rows draw the centers away from them, so the supervised rows should count more. Where they
are, the other rows make the centers more exact. ``label_weight="auto"`` of `SeededKMeans` and
`ConstrainedKMeans` keeps the weight whose fits best predict the labels and pairs that they did not
see. Those fits run on a sample, so their cost does not grow with the number of rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Mask
from kmcore._data import MemoryDataset
from kmcore._errors import ConstraintSearchError, InfeasibleConstraintsError
from kmcore._input import Csr, Labels, as_weights
from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key
from kmcore.constraints._graph import first_of_group
from kmcore.constraints._knowledge import Knowledge
from kmcore.constraints._pairs import Pairs

# Given rows and their supervision, returns the rows in the metric that the fit would use.
Embed: TypeAlias = Callable[[MemoryDataset, Knowledge], MemoryDataset]
# Given those, returns the centers of a fit.
FindCenters: TypeAlias = Callable[[MemoryDataset, Knowledge], Floats]

LARGEST_LABEL_WEIGHT = 1e12

# The candidates give the supervised rows so many times the total weight of the others. Zero stands
# for a weight of 1. Of equally good ones, the first wins.
_ODDS = (4, 1, 32, 0)
_FOLDS = 3

# The sample has up to so many labels, pairs of each kind and other rows, or so many a cluster.
_SAMPLE, _SAMPLE_A_CLUSTER = 2048, 16

NO_PAIRS = Pairs(np.empty((0, 2), np.int64), np.empty(0))


def knowledge_of(
    pins: Int32s, n_clusters: int, must_link: Pairs = NO_PAIRS, cannot_link: Pairs = NO_PAIRS
) -> Knowledge:
    """Return the knowledge of each row's cluster or -1, and of some pairs."""
    labels, groups = Labels(pins, np.arange(n_clusters), -1), np.full(len(pins), -1, np.int32)
    return Knowledge(len(pins), n_clusters, must_link, cannot_link, groups, labels, pins, None)


def with_label_weight(
    source: MemoryDataset, known: Knowledge, weight: float
) -> tuple[MemoryDataset, Knowledge]:
    """Multiply the weights of the supervised rows, and those of the pairs to keep their effect."""
    if weight == 1:
        return source, known
    (X, given), weights = source.inputs, np.where(_supervised(known), weight, 1.0)
    with np.errstate(over="ignore", under="ignore"):
        together, apart = (_times(pairs, weight) for pairs in (known.must_link, known.cannot_link))
        if (given := as_weights(given, known.n_rows)) is not None:
            weights *= given
    checked = as_weights(weights, known.n_rows, "sample_weight times label_weight")
    weighted = MemoryDataset.of(X, checked, source.metric, source.n_threads)
    weighted.data = weighted.data._replace(names=source.data.names, labels=source.data.labels)
    return weighted, known._replace(must_link=together, cannot_link=apart)


def choose_label_weight(
    source: MemoryDataset, known: Knowledge, seed: int, embed: Embed, find_centers: FindCenters
) -> float:
    """Return the candidate that gets the most held-out labels and pairs right."""
    weights = np.ones(known.n_rows) if source.weights is None else source.weights
    is_supervised = _supervised(known)
    inside, outside = weights[is_supervised], weights[~is_supervised]
    if not (inside.any() and outside.any()):
        return 1.0
    ratio = math.fsum(outside) / math.fsum(inside)
    candidates = [min(max(1.0, odds * ratio), LARGEST_LABEL_WEIGHT) for odds in _ODDS]
    candidates = list(dict.fromkeys(candidates))
    if len(candidates) == 1:
        return candidates[0]
    folds = _Folds(source, known, weights, is_supervised, ratio, seed)
    scores = np.zeros(len(candidates))
    for fold in range(_FOLDS):
        if not folds.can_judge(fold):
            continue
        seen = folds.without(fold)
        rows = embed(folds.sample, seen)
        try:
            for place, weight in enumerate(candidates):
                centers = find_centers(*with_label_weight(rows, seen, weight))
                scores[place] += folds.score(fold, rows.label(centers))
        except (InfeasibleConstraintsError, ConstraintSearchError):
            break  # The fit itself says why, in the user's row numbers, or finds a way.
    return candidates[int(scores.argmax())]


def count_errors(source: MemoryDataset, known: Knowledge, centers: Floats) -> int:
    """Return how many labels and pairs break if every row takes its nearest center."""
    labels = source.label(centers)
    together, apart = (np.equal(*labels[pairs.rows.T]) for pairs in _all_pairs(known))
    wrong = (known.pins >= 0) & (labels != known.pins)
    return int(wrong.sum() + (~together).sum() + apart.sum())


def _times(pairs: Pairs, factor: float) -> Pairs:
    """Return the pairs with their weights multiplied. Soft ones stay soft."""
    soft = np.minimum(pairs.weights * factor, np.finfo(np.float64).max)
    return pairs._replace(weights=np.where(pairs.weights < math.inf, soft, math.inf))


def _all_pairs(known: Knowledge) -> tuple[Pairs, Pairs]:
    """Return the must-links, with one to each group's first row from the others, and the rest."""
    rows = np.flatnonzero(known.groups >= 0)
    links = np.column_stack((first_of_group(known.groups[rows], rows), rows))
    links = links[links[:, 0] != rows]
    together = Pairs(
        np.concatenate((known.must_link.rows, links)),
        np.concatenate((known.must_link.weights, np.full(len(links), math.inf))),
    )
    return (
        _pick(together, together.weights > 0),
        _pick(known.cannot_link, known.cannot_link.weights > 0),
    )


def _pick(pairs: Pairs, which: Any) -> Pairs:
    return Pairs(pairs.rows[which], pairs.weights[which])


def _supervised(known: Knowledge) -> Mask:
    touched: Mask = known.pins >= 0
    for pairs in _all_pairs(known):
        touched[pairs.rows] = True
    return touched


class _Folds:
    """A sample of the rows, whose labels and pairs are dealt out among the folds."""

    def __init__(
        self,
        source: MemoryDataset,
        known: Knowledge,
        weights: Floats,
        is_supervised: Mask,
        ratio: float,
        seed: int,
    ) -> None:
        self._n_clusters = known.n_clusters
        size = max(_SAMPLE, _SAMPLE_A_CLUSTER * known.n_clusters)

        def shuffled(items: Indices, stream: int) -> Indices:
            numbers = engine.integers(derive_key(seed, Purpose.LABEL_WEIGHT, stream), len(items))
            if len(items) > size:
                kept = numbers <= np.partition(numbers, size - 1)[size - 1]
                items, numbers = items[kept], numbers[kept]
            return items[np.argsort(numbers, kind="stable")]

        counts = weights > 0
        labelled = shuffled(np.flatnonzero(counts & (known.pins >= 0)), 0)
        labelled = labelled[np.argsort(known.pins[labelled], kind="stable")]
        others = shuffled(np.flatnonzero(counts & ~is_supervised), 1)
        both = [
            _pick(pairs, shuffled(np.flatnonzero(counts[pairs.rows].all(axis=1)), stream))
            for stream, pairs in enumerate(_all_pairs(known), 2)
        ]
        rows = np.unique(np.concatenate((labelled, others, *(one.rows.ravel() for one in both))))
        self._pairs = [one._replace(rows=np.searchsorted(rows, one.rows)) for one in both]
        self._labelled, self._pins = np.searchsorted(rows, labelled), known.pins[labelled]
        # Each class is spread over the folds. One with a single label is never held out.
        has_twin = np.bincount(self._pins)[self._pins] > 1
        self._label_folds = np.where(has_twin, np.arange(len(labelled)) % _FOLDS, -1)

        # The other rows keep their share of all weight, and pairs keep their scale.
        weights, is_other = weights[rows], ~is_supervised[rows]
        if not is_other.all():
            inside, outside = math.fsum(weights[~is_other]), math.fsum(weights[is_other])
            weights[is_other] *= ratio * inside / outside
        values = source.subset(rows).data.values
        X = values.to_scipy(source.data.dtype) if isinstance(values, Csr) else np.asarray(values)
        weights = np.ldexp(weights, source.weight_exponent)
        self.sample = MemoryDataset.of(X, weights, source.metric, source.n_threads)

    def can_judge(self, fold: int) -> bool:
        """Tell whether the fold holds anything out, and the sample has a row for each cluster."""
        has_pairs = any(len(pairs.rows) > fold for pairs in self._pairs)
        return (has_pairs or fold in self._label_folds) and self.sample.n_rows >= self._n_clusters

    def without(self, fold: int) -> Knowledge:
        """Return the supervision of the sample that a fit for this fold may see."""
        pins = np.full(self.sample.n_rows, -1, np.int32)
        pins[self._labelled] = np.where(self._label_folds == fold, -1, self._pins)
        seen = (_pick(one, np.arange(len(one.rows)) % _FOLDS != fold) for one in self._pairs)
        return knowledge_of(pins, self._n_clusters, *seen)

    def score(self, fold: int, labels: Int32s) -> int:
        """Return how many of the fold's labels and pairs these clusters agree with."""
        right = (labels[self._labelled] == self._pins) & (self._label_folds == fold)
        together, apart = (np.equal(*labels[one.rows[fold::_FOLDS].T]) for one in self._pairs)
        return int(right.sum() + together.sum() + (~apart).sum())
