"""What the estimators that run Lloyd's algorithm have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._errors import warn_convergence
from kmcore._estimator import Clusterer, DistanceTransformer
from kmcore._input import as_weights
from kmcore._lloyd import MemoryShard, Run, lloyd, settle
from kmcore._parameters import check_choice, check_flag, check_int, check_level, check_real
from kmcore._progress import progress
from kmcore._random import Purpose, draw_distinct, stream_for
from kmcore._threads import thread_limit
from kmcore.kmeans._assign import pair_up
from kmcore.kmeans._refine import Refiner

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._lloyd import Outcome, Source
    from kmcore.seeding._starts import Starts

_ALGORITHMS = ("auto", "lloyd", "elkan")

# Engines are chosen as if a fit took this many iterations, unless it may take fewer.
_TYPICAL_ITERATIONS = 30


_NO_MORE_ROWS = "X has no more distinct rows of positive weight"


def warn_if_empty(source: Source, n_clusters: int, n_empty: int, why: str = _NO_MORE_ROWS) -> None:
    """Say why clusters stayed empty, if any did."""
    if n_empty:
        source.check_told_apart()
        warn_convergence(
            f"Number of distinct clusters ({n_clusters - n_empty}) found smaller than "
            f"n_clusters ({n_clusters}): {why}."
        )


class CenterModel(DistanceTransformer, Clusterer):
    """A model that answers from ``cluster_centers_`` alone."""

    metric: str
    n_threads: int | None

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return the index of each row's nearest center; of equally near ones, the lowest."""
        source, centers = self._query(X)
        return source.label(centers)

    def transform(self, X: Any) -> Any:
        """Return each row's distance (not squared) to each center, one column a center."""
        source, centers = self._query(X)
        return self._wrap_output(source.distance_matrix(centers), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows, so that more is better. `y` is ignored."""
        source, centers = self._query(X, sample_weight)
        return -source.inertia(source.cost(centers, source.label(centers)))

    def _query(self, X: Any, sample_weight: Any = None) -> tuple[Source, NDArray[Any]]:
        threads = thread_limit(self.n_threads)
        data = self._check_rows(X, threads)
        weights = as_weights(sample_weight, data.shape[0])
        return pair_up(
            data, weights, self.cluster_centers_, "cluster_centers_", self.metric, threads
        )


class LloydModel(CenterModel):
    """A model with the parameters of `KMeans`, and the steps of its fit."""

    max_iter: int
    tol: float
    verbose: int
    copy_x: bool
    algorithm: str
    max_samples: int | None
    refine: bool | int

    inertia_: float
    n_iter_: int
    converged_: bool

    def _check_parameters(self, n_clusters: int) -> None:
        check_int("max_iter", self.max_iter, 1)
        check_real("tol", self.tol, 0)
        check_flag("copy_x", self.copy_x)
        check_choice("algorithm", self.algorithm, _ALGORITHMS)
        check_level("verbose", self.verbose)
        if self.max_samples is not None:
            check_int("max_samples", self.max_samples, n_clusters)

    @property
    def _effort(self) -> int:
        return check_level("refine", self.refine)

    @property
    def _passes(self) -> int:
        return 1 + min(int(self.max_iter), _TYPICAL_ITERATIONS)

    def _sample_rows(self, source: Source, seed: int) -> NDArray[np.int64] | None:
        """Return the rows to find centers on, or None for all. Weighted ones are drawn evenly."""
        n_rows = source.data.shape[0]
        if self.max_samples is None or self.max_samples >= n_rows:
            return None
        chances = None if source.weights is None else np.sign(source.weights)
        stream = stream_for(seed, Purpose.SAMPLE)
        return np.sort(
            draw_distinct(stream, int(self.max_samples), n_rows, chances, source.n_threads)
        )

    def _best_run(self, source: Source, starts: Starts, seed: int) -> Run:
        """Run plain k-means from each start, and return the best, refined if that is asked for."""
        effort, rows = self._effort, self._sample_rows(source, seed)
        sample = source if rows is None else source.subset(rows)
        runs = (self._run(sample, starts, seed, attempt) for attempt in range(starts.count))
        finalists = [min(runs, key=lambda run: run.cost)]
        if effort:
            refiner = Refiner(sample, finalists[0], str(self.algorithm), int(self.max_iter), seed)
            with progress(0, "refine", self.verbose) as bar:
                finalists.insert(0, refiner.run(effort, bar))
        if rows is not None:  # What gains on a sample may lose on all rows.
            finalists = [self._extend(source, run.outcome) for run in finalists]
        best = min(finalists, key=lambda run: run.cost)
        source.final_labels(best.labels)
        return best

    def _run(self, source: Source, starts: Starts, seed: int, attempt: int) -> Run:
        max_iter = int(self.max_iter)
        start = starts.make(source, seed, attempt, self.verbose)
        shard = MemoryShard(source, str(self.algorithm), self._passes)
        shard.adopt(start)
        centers = start.centers
        del start  # Its distances take as much memory as a few columns do.
        with progress(max_iter, "k-means", self.verbose) as bar:
            outcome = lloyd(shard, centers, max_iter, float(self.tol), bar)
        return Run(outcome, shard.labels(), shard.cost())

    def _extend(self, source: Source, outcome: Outcome) -> Run:
        """Label all rows with centers that were found otherwise."""
        shard = MemoryShard(source, str(self.algorithm), 1)
        centers, totals = settle(shard, outcome.centers)
        outcome = outcome._replace(centers=centers, n_empty=len(totals.empty_clusters()))
        return Run(outcome, shard.labels(), shard.cost())

    def _store_run(
        self,
        source: Source,
        run: Run,
        why_empty: str = _NO_MORE_ROWS,
        **attributes: Any,
    ) -> None:
        centers, n_iter, converged, n_empty = run.outcome
        warn_if_empty(source, len(centers), n_empty, why_empty)
        self._store_fit(
            source.data,
            cluster_centers_=centers.astype(source.data.dtype, copy=False),
            labels_=run.labels,
            inertia_=source.inertia(run.cost),
            n_iter_=n_iter,
            converged_=converged,
            **attributes,
        )


class ClassModel(LloydModel):
    """A model whose clusters may stand for the user's classes."""

    classes_: NDArray[Any]
    cluster_classes_: NDArray[Any]

    def predict_classes(self, X: Any) -> NDArray[Any]:
        """Return the class of each row's nearest center, in the labels of the fit.

        A cluster without a class answers -1 among integers, NaN among floats (-1 if the labels
        used that), and None among others.
        """
        labels = self.predict(X)
        return self.cluster_classes_[labels]
