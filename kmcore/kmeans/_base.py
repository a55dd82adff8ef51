"""What the estimators that run Lloyd's algorithm have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data import (
    ChunkedAssigner,
    ChunkedDataset,
    Field,
    Limits,
    MemoryAssigner,
    MemoryDataset,
    check_out,
    count_columns,
    deliver,
    reads_in_blocks,
)
from kmcore._errors import warn_convergence
from kmcore._estimator import Clusterer, DistanceTransformer
from kmcore._input import as_weights, row_index
from kmcore._input._lazy_arrays import is_dask_array
from kmcore._lloyd import Run, assign_and_relocate, lloyd
from kmcore._lloyd._breathing import Refiner
from kmcore._lloyd._callback import CallbackRunner, check_callback
from kmcore._mappings import guards_files
from kmcore._parameters import check_choice, check_flag, check_int, check_level, check_real
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key, draw_sample, evenly
from kmcore._threads import thread_limit
from kmcore.kmeans._opening import Opening
from kmcore.kmeans._queries import BlockQuery, RowAnswer, pair_up

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Dataset
    from kmcore._lloyd import Callback, Outcome
    from kmcore.seeding._initializer import Initializer

_ALGORITHMS = ("auto", "lloyd", "elkan")

# Engines are chosen as if a fit took this many iterations, unless it may take fewer.
_TYPICAL_ITERATIONS = 30


_NO_MORE_ROWS = "X has no more distinct rows of positive weight"


def warn_if_empty(source: Dataset, n_clusters: int, n_empty: int, why: str = _NO_MORE_ROWS) -> None:
    """Say why clusters stayed empty, if any did."""
    if n_empty:
        source.check_told_apart()
        warn_convergence(
            f"Number of distinct clusters ({n_clusters - n_empty}) found smaller than "
            f"n_clusters ({n_clusters}). Possibly due to duplicate points in X. {why}."
        )


class CenterModel(DistanceTransformer, Clusterer):
    """A model that answers from ``cluster_centers_`` alone."""

    metric: str
    n_threads: int | None

    # Estimators that can read in blocks make this a parameter.
    memory_limit: int | str | None = None

    @guards_files
    def predict(self, X: Any, *, out: Any = None) -> Any:
        """Return the index of each row's nearest center; of equally near ones, the lowest.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, or rows in a file or in Dask
        out : array-like of shape (n_samples,), optional
            Receives the labels, as in `KMeans.fit`.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
            Or `out`, or for a Dask array a lazy one.
        """
        if reads_in_blocks(X, self.memory_limit):
            return self._block_query(X).ask(X, self._labelling(), Field(np.int32, (), out))
        source, centers = self._query(X)
        if out is None:
            return self._labelling()(source, centers)
        check_out(Field(np.int32, (), out), source.data.shape[0], len(centers) - 1, X)
        return deliver(self._labelling()(source, centers), out)

    @guards_files
    def transform(self, X: Any) -> Any:
        """Return each row's distance (not squared) to each center, one column a center.

        For a Dask array the result is lazy.
        """
        if reads_in_blocks(X, self.memory_limit):
            return self._wrap_output(self._block_query(X).distances(X), X)
        source, centers = self._query(X)
        return self._wrap_output(source.distance_matrix(centers), X)

    @guards_files
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows, so that more is better. `y` is ignored."""
        if reads_in_blocks(X, self.memory_limit):
            return -self._block_query(X).inertia(X, sample_weight)
        source, centers = self._query(X, sample_weight)
        return -source.inertia(source.cost(centers, source.label(centers)))

    def _labelling(self) -> RowAnswer:
        """Return the rule by which `predict` labels rows."""
        return MemoryDataset.label

    def _classes_of(self, labels: Any, classes: NDArray[Any]) -> Any:
        if is_dask_array(labels):
            return labels.map_blocks(classes.copy().take, meta=classes[:0])
        return classes[labels]

    def _block_query(self, X: Any) -> BlockQuery:
        self._check_names(X)
        self._check_width(count_columns(X))
        limits = Limits.of(self.n_threads, self.memory_limit)
        return BlockQuery.of(X, self.cluster_centers_, "cluster_centers_", self.metric, limits)

    def _query(self, X: Any, sample_weight: Any = None) -> tuple[MemoryDataset, NDArray[Any]]:
        threads = thread_limit(self.n_threads)
        data = self._check_rows(X, threads)
        weights = as_weights(sample_weight, data.shape[0], index=row_index(X))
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
    callback: Any
    init: Any

    inertia_: float
    n_iter_: int
    converged_: bool

    def _check_parameters(self, n_clusters: int) -> None:
        check_int("max_iter", self.max_iter, 1)
        check_real("tol", self.tol, 0)
        check_flag("copy_x", self.copy_x)
        check_choice("algorithm", self.algorithm, _ALGORITHMS)
        check_level("verbose", self.verbose)
        check_callback(self.callback)
        if self.max_samples is not None:
            check_int("max_samples", self.max_samples, n_clusters)

    @property
    def _effort(self) -> int:
        return check_level("refine", self.refine)

    @property
    def _passes(self) -> int:
        return 1 + min(int(self.max_iter), _TYPICAL_ITERATIONS)

    def _open(
        self, X: Any, n_clusters: int, sample_weight: Any, out: Any, y: Any = None
    ) -> tuple[Opening, Dataset]:
        """Check the rows, which may be read in blocks."""
        limits = Limits.of(self.n_threads, self.memory_limit)
        if isinstance(X, np.memmap) and not limits.memory and (self.refine or callable(self.init)):
            X = np.asarray(X)  # These want an array, and the system can page this one.
        opening = Opening(X, out, limits)
        return opening, opening.open(n_clusters, sample_weight, self.metric, self._prepare, y)

    def _prepare(self, stream: ChunkedDataset) -> None:
        """Refuse what the stream cannot do, before it is read."""
        if self.max_samples is not None:
            size = check_int("max_samples", self.max_samples, 1)
            if size < stream.data.shape[0]:
                stream.reserve_rows(size, f"max_samples={size} rows")
                return
        if self._effort:
            raise ValueError(
                "refine needs its rows in memory, but X is read in blocks. Set max_samples to "
                "refine on a sample, or pass an array and no memory_limit."
            )

    def _sample_rows(self, source: Dataset, seed: int) -> NDArray[np.int64] | None:
        """Return the rows to find centers on, or None for all. Weighted ones are drawn evenly."""
        if self.max_samples is None or self.max_samples >= source.data.shape[0]:
            return None
        stream = derive_key(seed, Purpose.SAMPLE)
        return np.sort(draw_sample(source, stream, int(self.max_samples), evenly).rows)

    def _best_run(self, source: Dataset, starts: Initializer, seed: int) -> Run:
        """Run plain k-means from each start, and return the best, refined if that is asked for."""
        effort, rows = self._effort, self._sample_rows(source, seed)
        sample = source if rows is None else source.subset(rows)
        watcher = CallbackRunner(self.callback, source.data.dtype)
        runs = (
            self._run(sample, starts, seed, restart, watcher.of_start(restart))
            for restart in range(starts.count)
            if not watcher.has_stopped
        )
        finalists = [min(runs, key=lambda run: run.cost)]
        if effort and not watcher.has_stopped and not isinstance(sample, ChunkedDataset):
            refiner = Refiner(sample, finalists[0], str(self.algorithm), int(self.max_iter), seed)
            with progress(0, "refine", self.verbose) as bar:
                finalists.insert(0, refiner.run(effort, bar))
        if rows is not None:  # What gains on a sample may lose on all rows.
            finalists = [self._extend(source, run.outcome) for run in finalists]
        best = min(finalists, key=lambda run: run.cost)
        if not isinstance(source, ChunkedDataset):
            source.final_labels(best.labels)
        return best

    def _assigner(self, source: Dataset, passes: int) -> MemoryAssigner | ChunkedAssigner:
        if isinstance(source, ChunkedDataset):
            return ChunkedAssigner(source, str(self.algorithm), passes)
        return MemoryAssigner(source, str(self.algorithm), passes)

    def _run(
        self,
        source: Dataset,
        starts: Initializer,
        seed: int,
        restart: int,
        watch: Callback | None = None,
    ) -> Run:
        max_iter = int(self.max_iter)
        start = starts.make(source, seed, restart, self.verbose)
        assigner = self._assigner(source, self._passes)
        if isinstance(assigner, MemoryAssigner):
            assigner.adopt(start)
        centers = start.centers
        del start  # Its distances take as much memory as a few columns do.
        with progress(max_iter, "k-means", self.verbose) as bar:
            outcome = lloyd(assigner, centers, max_iter, float(self.tol), bar, watch)
        return Run(outcome, assigner.labels(), assigner.cost())

    def _extend(self, source: Dataset, outcome: Outcome) -> Run:
        """Label all rows with centers that were found otherwise."""
        assigner = self._assigner(source, 1)
        centers, totals = assign_and_relocate(assigner, outcome.centers)
        outcome = outcome._replace(centers=centers, n_empty=len(totals.empty_clusters()))
        return Run(outcome, assigner.labels(), assigner.cost())

    def _store_run(
        self,
        source: Dataset,
        run: Run,
        why_empty: str = _NO_MORE_ROWS,
        opening: Opening | None = None,
        **attributes: Any,
    ) -> None:
        centers, n_iter, converged, n_empty = run.outcome
        warn_if_empty(source, len(centers), n_empty, why_empty)
        self._store_fit(
            source.data,
            cluster_centers_=centers.astype(source.data.dtype, copy=False),
            labels_=opening.labels(source, centers, run.labels) if opening else run.labels,
            inertia_=source.inertia(run.cost),
            n_iter_=n_iter,
            converged_=converged,
            **attributes,
        )


class ClassModel(LloydModel):
    """A model whose clusters may stand for the user's classes."""

    classes_: NDArray[Any]
    cluster_classes_: NDArray[Any]

    def predict_classes(self, X: Any) -> Any:
        """Return the class of each row's nearest center, in the labels of the fit.

        A cluster without a class answers -1 among integers, NaN among floats (-1 if the labels
        used that), and None among others.
        """
        return self._classes_of(self.predict(X), self.cluster_classes_)
