"""The default initialization of `GaussianMixture`: the best of a few short EM runs on a sample.

Short runs are the strategy of Biernacki, Celeux and Govaert (2003). The first starts from k-means
on scaled columns. If its components hardly overlap, the search ends there. Otherwise the other
partitions of `_partitions` compete with it. Nothing here depends on the unit of any column.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Int64s
from kmcore._data import MemoryDataset
from kmcore._input import as_data
from kmcore._native import engine
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key, fixed_sample, uniform
from kmcore.mixture._gaussian._components import Components
from kmcore.mixture._gaussian._em import EmSteps, em
from kmcore.mixture._gaussian._partitions import (
    by_kmeans,
    by_merging,
    clustered_projection,
    source_of,
)
from kmcore.seeding._labelled import class_means

if TYPE_CHECKING:
    from collections.abc import Iterator

    from kmcore.mixture._gaussian._covariances import CovarianceForm
    from kmcore.mixture._gaussian._scales import ColumnScales

# The size of the sample: the larger of these rows in all, and these for each component.
_LEAST_ROWS, _ROWS_PER_COMPONENT = 2048, 256

# The sample also holds up to this many labelled rows of each class.
_ROWS_PER_CLASS = 32

# With more columns, pursuit and merging would cost more than the fit, and lack the rows to work.
_MOST_COLUMNS = 48

# The length of a short run.
_SHORT_ITERATIONS, _SHORT_TOL = 6, 3e-3

# Components are separate if each one's rows belong to it with this mean probability. The halves of
# one Gaussian reach about 0.9, and so do groups that lie 3 standard deviations apart.
_SEPARATE = 0.99

# A candidate must beat k-means by this many standard errors of the difference (Vuong 1989).
_STANDARD_ERRORS = 2

# Scaled distances are multiplied by this, so that a row belongs to its nearest center alone.
_SHARPNESS = 2.0**20

# Scaled values are cut off here, far inside the range that the engine can square.
_FARTHEST = 1e60


class _Sample(NamedTuple):
    """Rows of positive weight as they are and with scaled columns, and their known components.

    Rows of over `_MOST_COLUMNS` serve k-means alone, so there `plain` is `scaled` too.
    """

    plain: MemoryDataset
    scaled: MemoryDataset
    known: Int32s | None


class ShortRunSearch:
    """Finds the responsibilities that the first M step uses, as a mixture and pivots for it."""

    def __init__(
        self,
        source: MemoryDataset,
        known: Int32s | None,
        form: CovarianceForm,
        scales: ColumnScales,
    ) -> None:
        self._source, self._known, self._form = source, known, form
        self._count, self._origin = form.n_components, scales.medians
        self._columns = np.flatnonzero(scales.varies) if scales.varies.any() else np.arange(1)
        # A column with gaps counts more than one of noise, which standardizing alone would undo.
        # A column of few values, such as a rare flag, is not stretched beyond its step.
        units = np.minimum(scales.scales, scales.deviations * scales.filled)
        units = np.maximum(units, scales.steps)
        if form.kind == "spherical":  # The model itself takes all columns to have one unit.
            units = np.full_like(units, units.max())
        self._factors = np.divide(1, units, out=np.zeros_like(units), where=scales.varies)
        # Without the variance of rounding, a component on one value of a column would always win.
        self._ridge = scales.ridge(source, form.kind, with_rounding=True)
        # Any split along a column of two or three values looks separate, and so proves nothing.
        self._is_coarse = bool((scales.steps > scales.deviations)[scales.varies].any())

    def nearest(self, centers: Floats) -> engine.Mixture:
        """Return a mixture that gives each row to its nearest center, in scaled columns."""
        factors = np.tile(_SHARPNESS * self._factors, len(centers))
        return engine.Mixture(len(centers), "diag", np.zeros(len(centers)), centers, factors)

    def find(self, seed: int, restart: int, *, compares: bool) -> tuple[engine.Mixture, Floats]:
        """Return the best candidate, or unless it `compares`, the first."""
        if self._count == 1:
            return self.nearest(self._origin[None]), self._origin[None]
        sample = self._sample(seed, restart)
        centers, labels = self._kmeans(sample, seed, restart)
        if compares and len(self._columns) <= _MOST_COLUMNS:
            first = self._fit(sample, labels)
            if not self._is_separate(sample, first):
                others = (self._fit(sample, each) for each in self._others(sample, seed, restart))
                best = self._best(sample, first, others)
                return best.native(), best.means
        return self.nearest(centers), centers

    def _sample(self, seed: int, restart: int) -> _Sample:
        """Return all rows, or an importance sample that keeps small, far groups.

        Half of a row's chance follows its weight, and half its weight times its squared distance to
        the nearest center of a pilot run (as in the coresets of Bachem, Lucic and Krause 2018).
        """
        source, known = self._source, self._known
        n_rows = source.data.shape[0]
        size = max(_LEAST_ROWS, _ROWS_PER_COMPONENT * self._count)
        rows = fixed_sample(2 * size, n_rows, source.weights)
        if len(rows) < 2 * size:
            return self._take(rows, None if source.weights is None else source.weights[rows])
        rows = fixed_sample(size // 2, n_rows, source.weights)
        pilot = self._take(rows, None if source.weights is None else source.weights[rows])
        centers, _ = by_kmeans(pilot.scaled, self._count, seed, restart, max_iter=0)
        _, scores = self.nearest(self._unscaled(centers)).evaluate(
            source.rows, None, None, "scores", np.float64, source.n_threads
        )
        weights = np.ones(n_rows) if source.weights is None else source.weights
        chances = weights * np.clip(-scores, 0, _FARTHEST)
        chances *= size / 2 / max(chances.sum(), 1 / _FARTHEST)
        chances += weights * (size / 2 / weights.sum())
        if known is not None:
            sizes = np.bincount(known + 1)[known + 1]
            chances += np.where((known >= 0) & (weights > 0), _ROWS_PER_CLASS / sizes, 0)
        draws = uniform(derive_key(seed, Purpose.MIXTURE_SAMPLE, restart), n_rows)
        rows = np.flatnonzero(draws < chances)
        if len(rows) < size // 4:  # A few rows hold nearly all the weight.
            rows = np.sort(np.argsort(-chances, kind="stable")[:size])
            return self._take(rows, weights[rows])
        return self._take(rows, weights[rows] / np.minimum(chances[rows], 1))

    def _take(self, rows: Int64s, weights: Floats | None) -> _Sample:
        if len(rows) < self._count:  # k-means wants a row for each cluster, even a repeated one.
            rows = np.tile(rows, self._count)
            weights = None if weights is None else np.tile(weights, self._count)
        values, n_threads = self._source.take(rows), self._source.n_threads
        is_wide = len(self._columns) > _MOST_COLUMNS
        scaled = np.subtract(values, self._origin, out=values if is_wide else None)
        scaled *= self._factors
        if len(self._columns) < len(self._factors):
            scaled = scaled.take(self._columns, axis=1)
        np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)
        data = as_data(scaled if is_wide else values, n_threads)
        plain = MemoryDataset(data, weights, "euclidean", n_threads)
        known = None if self._known is None else self._known[rows]
        return _Sample(plain, plain if is_wide else source_of(scaled, plain), known)

    def _unscaled(self, centers: Floats) -> Floats:
        factors, points = self._factors[self._columns], np.tile(self._origin, (len(centers), 1))
        points[:, self._columns] += centers / np.where(factors > 0, factors, 1)
        return points

    def _kmeans(self, sample: _Sample, seed: int, restart: int) -> tuple[Floats, Int32s]:
        classes = None if sample.known is None else class_means(sample.scaled, sample.known)
        centers, labels = by_kmeans(sample.scaled, self._count, seed, restart, classes=classes)
        return self._unscaled(centers), labels

    def _others(self, sample: _Sample, seed: int, restart: int) -> Iterator[Int32s]:
        count, scaled = self._count, sample.scaled
        n_rows, n_columns = scaled.data.shape
        rng_key = derive_key(seed, Purpose.MIXTURE_SEARCH, restart)
        if n_columns > 1 and self._form.kind != "spherical":
            projection = clustered_projection(
                np.asarray(scaled.data.values), scaled.weights, rng_key
            )
            _, labels = by_kmeans(source_of(projection, scaled), count, rng_key, 0)
            yield self._named(sample, labels)
        n_small = 2 * count + 6
        # Merging takes n_small² x columns³ steps, which must not exceed those of a short run.
        if 2 * n_small <= n_rows and n_small**2 * n_columns <= _SHORT_ITERATIONS * n_rows * count:
            small = by_kmeans(scaled, n_small, rng_key, 1, max_iter=3)
            yield self._named(sample, by_merging(scaled, *small, count))

    def _named(self, sample: _Sample, labels: Int32s) -> Int32s:
        """Renumber the clusters so that the most labelled rows lie in their own."""
        if sample.known is None:
            return labels
        from scipy.optimize import linear_sum_assignment

        counts = np.zeros((self._count, self._count + 1))
        np.add.at(counts, (labels, sample.known), 1)
        numbers: Indices = linear_sum_assignment(counts[:, :-1], maximize=True)[1]
        return numbers[labels].astype(np.int32)

    def _fit(self, sample: _Sample, labels: Int32s) -> Components:
        """Return the Gaussians of a partition."""
        if sample.known is not None:
            labels = np.where(sample.known < 0, labels, sample.known)
        members = np.zeros(self._count, np.int64)
        members[labels] = np.arange(len(labels))
        steps = EmSteps(sample.plain, labels, self._form, self._ridge)
        _, weights, means, covariances = steps.from_labels(sample.plain.take(members))
        factors = self._form.factors_of_covariances(covariances)
        return Components(self._form, weights, means, factors)

    def _is_separate(self, sample: _Sample, components: Components) -> bool:
        if self._is_coarse:
            return False
        posteriors = self._evaluate(sample, components, "responsibilities")
        weights = sample.plain.weights
        weighted = posteriors if weights is None else posteriors * weights[:, None]
        return bool(((weighted * posteriors).sum(axis=0) >= _SEPARATE * weighted.sum(axis=0)).all())

    def _best(self, sample: _Sample, first: Components, others: Iterator[Components]) -> Components:
        """Return `first`, unless another starts above it and is clearly ahead after short runs."""
        weights = sample.plain.weights
        n_rows = sample.plain.data.shape[0]
        shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
        entry = (shares * self._scores(sample, first)).sum()
        best, best_gain, baseline = first, 0.0, None
        for other in others:
            if (shares * self._scores(sample, other)).sum() <= entry + _SHORT_TOL:
                continue
            if baseline is None:
                baseline = self._scores(sample, self._short_run(sample, first))
            end = self._short_run(sample, other)
            gains = self._scores(sample, end) - baseline
            gain = float((shares * gains).sum())
            error = math.sqrt(np.square(shares * (gains - gain)).sum())
            if gain > max(best_gain, _STANDARD_ERRORS * error):
                best, best_gain = end, gain
                if self._is_separate(sample, best):
                    break
        return best

    def _short_run(self, sample: _Sample, initial: Components) -> Components:
        steps = EmSteps(sample.plain, sample.known, self._form, self._ridge)
        with progress(_SHORT_ITERATIONS, "EM", 0) as bar:
            return em(steps, initial, -math.inf, _SHORT_ITERATIONS, _SHORT_TOL, bar, 1).components

    def _scores(self, sample: _Sample, components: Components) -> Floats:
        """Return each row's log-likelihood, less the mean penalties."""
        scores = np.maximum(self._evaluate(sample, components, "scores"), -_FARTHEST)
        # Spreading each row over its interval of rounding would lose this much, on average.
        precisions = self._form.diagonals(self._form.precisions(components.factors))
        loss = float((components.weights[:, None] * precisions * self._ridge.amount).sum()) / 2
        return scores - (loss + self._optimism(components.weights * len(scores)) / len(scores))

    def _optimism(self, sizes: Floats) -> float:
        """Return how much better the components fit their own rows than they would fit new ones.

        This is the penalty of the corrected AIC (Hurvich and Tsai 1989) for each Gaussian. It
        explodes for a component that owes its likelihood to having hardly more rows than columns.
        """
        kind, n_columns = self._form.kind, len(self._columns)
        if kind == "tied":
            return 0.0
        joint = n_columns if kind == "full" else 1
        sizes = np.maximum(sizes, 1)
        ratios = sizes / np.maximum(sizes - joint - 2, 0.25)
        return n_columns * (joint + 3) / 2 * float(ratios.sum())

    def _evaluate(self, sample: _Sample, components: Components, wanted: str) -> Floats:
        plain, mixture = sample.plain, components.native()
        return mixture.evaluate(
            plain.rows, None, sample.known, wanted, np.float64, plain.n_threads
        )[1]
