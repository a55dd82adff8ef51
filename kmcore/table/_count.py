"""Chooses the number of clusters of a mixed table, by a penalized likelihood.

The criteria of `choose_k` go by distances, under which each combination of categories is a perfect
cluster. Here a partition is scored by its classification likelihood with the penalty of the BIC,
which is the ICL of Biernacki, Celeux and Govaert (2000). Within a cluster, numbers are normal with
one covariance matrix for all clusters, and categories are independent. Cutting a normal cloud of
any shape, or splitting on one category, then saves no more than the labels cost.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._columns import TypedTable
from kmcore._errors import without_warnings
from kmcore._native import engine
from kmcore._numerics import cholesky, log, log_or_zero, matmul, one_hot, whitening
from kmcore._progress import Progress
from kmcore._sampling import Purpose, derive_key
from kmcore.selection import choose_k
from kmcore.table._centers import nearest, search
from kmcore.table._encoding import Feature, encode
from kmcore.table._relevance import dithered

# The labels cost so many times their entropy. At 1, cuts of a uniform column would be free.
_LABEL_COST = 1.1
# This is added to the variances of the standardized numbers, for columns that repeat others.
_RIDGE = 0.01
_RESTARTS = 3
# The covariance matrix grows with the square of the columns, so only so many are scored.
_MOST_FEATURES = 512
_FEWEST_TESTED_ROWS, _MOST_TESTED_ROWS = 6, 2000


def choose_count(
    table: TypedTable,
    features: Sequence[Feature],
    counts: range,
    seed: int,
    n_threads: int,
    bar: Progress,
) -> tuple[int, bool]:
    """Return the best of some numbers of clusters above 1, and whether there are any clusters."""
    encoded = encode(table, features)
    judged = features[:: 1 + (len(features) - 1) // _MOST_FEATURES]
    criterion = Criterion(table, judged, derive_key(seed, Purpose.TABLE_DITHER), n_threads)
    scores = []
    for k in counts:
        centers = search(encoded, k, _RESTARTS, seed, n_threads)
        scores.append(criterion.score(nearest(encoded, centers, n_threads)))
        bar.advance()
    gains, penalties = np.transpose(scores)
    best = counts[int(np.argmax(gains - penalties))]
    # The labels' cost already rules out noise, and the full penalty would miss small tables.
    if (gains > penalties / 2).any():
        return best, True
    numbers = criterion.numbers[:_MOST_TESTED_ROWS]
    if not numbers.shape[1] or len(numbers) < _FEWEST_TESTED_ROWS:
        return best, False
    # Clusters that touch cost more than they save, but `choose_k` can see the valley between them.
    with without_warnings():
        choice = choose_k(
            numbers, range(2, 5), n_references=5, random_state=seed, n_threads=n_threads
        )
    return best, bool(choice.has_structure)


class Criterion:
    """Scores partitions of some rows."""

    def __init__(
        self, table: TypedTable, features: Sequence[Feature], rng_key: int, n_threads: int
    ) -> None:
        self._n_threads, self._codes = n_threads, []
        numbers: list[Floats] = []
        for feature in features:
            values = table.column(feature.place)
            if feature.scale is None:
                self._codes.append(feature.slots_of(values))
                continue
            is_filled = ~np.isnan(values)
            distinct, codes = np.unique(values, return_inverse=True)
            if np.count_nonzero(~np.isnan(distinct)) <= 2:
                self._codes.append(np.where(is_filled, codes, -1))
                continue
            key = engine.subkey(rng_key, len(numbers))
            scores = feature.scale.apply(dithered(values[is_filled], key))
            numbers.append(np.zeros(len(values)))
            numbers[-1][is_filled] = scores - scores.mean()
        self.numbers = self._whitened = np.array(numbers).reshape(len(numbers), table.n_rows).T
        if numbers:
            covariance = matmul(self._whitened.T, self._whitened, n_threads) / table.n_rows
            # With few rows for its columns, any partition would lie along some thin direction.
            covariance += (_RIDGE + len(numbers) / table.n_rows) * np.eye(len(numbers))
            self._whitened = matmul(self._whitened, whitening(covariance), n_threads)

    def score(self, labels: Int32s) -> tuple[float, float]:
        """Return the gain in log-likelihood over one cluster, and the penalty of the BIC."""
        labels = np.unique(labels, return_inverse=True)[1].astype(np.int32)
        sizes, (n_rows, n_free) = np.bincount(labels), self._whitened.shape
        k, gain = len(sizes), 0.0
        if n_free:
            # The determinant of the scatter within clusters over the total one (Wilks' lambda).
            sums = matmul(one_hot(labels, k), self._whitened, self._n_threads)
            sums /= np.sqrt(sizes * n_rows)[:, None]
            gain -= n_rows * log(cholesky(np.eye(k) - matmul(sums, sums.T)).diagonal()).sum()
        for codes in self._codes:
            is_filled, count = codes >= 0, max(codes.max() + 1, 1)
            cells = labels[is_filled] * count + codes[is_filled]
            counts = np.bincount(cells, minlength=k * count).reshape(k, count)
            gain += _entropy(counts.sum(0)) + _entropy(counts.sum(1)) - _entropy(counts)
            n_free += count - 1
        penalty = (k - 1) * (n_free + 1) * log(float(n_rows)) / 2
        return float(gain - _LABEL_COST * _entropy(sizes)), float(penalty)


def _entropy(counts: Array) -> float:
    """Return the entropy of these counts in nats, times their sum."""
    total = counts.sum()
    return float(total * log_or_zero(total) - (counts * log_or_zero(counts)).sum())
