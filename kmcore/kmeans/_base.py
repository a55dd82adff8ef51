"""What the estimators that run Lloyd's algorithm have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._data import (
    ChunkedDataset,
    Field,
    Limits,
    MemoryDataset,
    check_out,
    count_columns,
    deliver,
    reads_in_blocks,
)
from kmcore._errors import NO_MORE_ROWS, warn_few_clusters
from kmcore._estimator import Clusterer, DistanceTransformer, derived
from kmcore._input import as_weights, row_index
from kmcore._input._lazy_arrays import is_dask_array
from kmcore._lloyd import Run, Settings
from kmcore._mappings import guards_files
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import (
    AUTO,
    COUNT,
    DEFERRED,
    LEVEL,
    NONE,
    Rules,
    check_int,
    checked_by,
    choice,
)
from kmcore._threads import thread_limit
from kmcore.kmeans._opening import Opening
from kmcore.kmeans._queries import BlockQuery, RowAnswer, pair_up

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Dataset


def warn_if_empty(source: Dataset, n_clusters: int, n_empty: int, why: str = NO_MORE_ROWS) -> None:
    """Say why clusters stayed empty, if any did."""
    if n_empty:
        source.check_told_apart()
        why = f"Possibly due to duplicate points in X. {why}"  # As scikit-learn words it.
        warn_few_clusters(n_clusters - n_empty, n_clusters, why)


class CenterModel(DistanceTransformer, Clusterer):
    """A model that answers from ``cluster_centers_`` alone."""

    metric: str
    n_threads: int | None

    # Estimators that can read in blocks make this a parameter.
    memory_limit: int | str | None = None

    _rules: ClassVar[Rules] = {
        "metric": checked_by(check_kmeans_metric),
        "init": DEFERRED,
        "n_init": AUTO | COUNT,
        "n_local_trials": COUNT | NONE,
        "algorithm": choice("auto", "lloyd", "elkan"),
        "memory_limit": DEFERRED,
    }

    @derived
    def objective_(self: Any) -> float:
        """What the fit lowers: `inertia_`, unless the estimator says otherwise."""
        return float(self.inertia_)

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

    _rules: ClassVar[Rules] = {"refine": LEVEL, "max_samples": COUNT | NONE}

    def _settings(self, n_clusters: int = 1) -> Settings:
        """Return the parameters for the restart driver, once their rules have been applied."""
        size = self.max_samples
        return Settings(
            max_iter=int(self.max_iter),
            tol=float(self.tol),
            verbose=self.verbose,
            algorithm=str(self.algorithm),
            effort=int(self.refine),
            max_samples=None if size is None else check_int("max_samples", size, n_clusters),
            callback=self.callback,
        )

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
            size = int(self.max_samples)
            if size < stream.data.shape[0]:
                stream.reserve_rows(size, f"max_samples={size} rows")
                return
        if self.refine:
            raise ValueError(
                "refine needs its rows in memory, but X is read in blocks. Set max_samples to "
                "refine on a sample, or pass an array and no memory_limit."
            )

    def _store_run(
        self,
        source: Dataset,
        run: Run,
        why_empty: str = NO_MORE_ROWS,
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
