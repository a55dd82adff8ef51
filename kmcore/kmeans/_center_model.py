"""The base class of the models that answer from their centers: predict, search, transform, score.

Every method opens its rows as a `Dataset`, so each takes arrays, files and Dask arrays alike and
keeps to ``memory_limit``. `KMeans` and its relatives derive from `CenterModel`.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._data import Limits, MemoryDataset, Output, open_query
from kmcore._data._memory import label_once
from kmcore._estimator import Clusterer, DistanceTransformer, derived
from kmcore._mappings import guards_files, mapping_of
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import AUTO, COUNT, DEFERRED, NONE, Rules, check_int, checked_by, choice
from kmcore._small_queries import small_rows
from kmcore._threads import thread_limit
from kmcore.kmeans._assign import nearest_outputs
from kmcore.kmeans._center_cache import CenterCache

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Dataset, Predictor, PreparedCenters
    from kmcore._native import engine

_NEW_LABELS = Output(np.int32)


class CenterModel(CenterCache, DistanceTransformer, Clusterer):
    """A model that answers from ``cluster_centers_`` alone."""

    metric: str
    n_threads: int | None

    # Estimators that can fit in chunks make this a parameter.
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
        if out is None and (small := self._small_query(X)):
            rows, centers = small
            if packed := centers.packed_for(rows, len(X), 1, 1):
                return packed.nearest(rows, 1, 1)[0].ravel()
            return label_once(rows, centers, 1)
        return self._predict(X, out)

    def search(self, X: Any, n_nearest: int = 1) -> tuple[Any, Any]:
        """Find each row's nearest centers, exactly. The nearest comes first, then the lowest index.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, or rows in a file or in Dask
        n_nearest : int, default=1

        Returns
        -------
        labels : ndarray of int32, shape (n_samples, n_nearest)
        distances : ndarray of float64, of the same shape
            Squared Euclidean distances, or 1 minus the cosine. For a Dask array both are lazy.
        """
        count = check_int("n_nearest", n_nearest, 1)
        if small := self._small_query(X):
            rows, centers = small
            if count <= len(centers) and (packed := centers.packed_for(rows, len(X), count, 1)):
                return packed.nearest(rows, count, 1)
        return self._search(X, count)

    @guards_files
    def transform(self, X: Any) -> Any:
        """Return each row's distance (not squared) to each center, one column a center.

        For a Dask array the result is lazy.
        """
        return self._wrap_output(self._predict_matrix(X, MemoryDataset.distance_matrix), X)

    @guards_files
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows, so that more is better. `y` is ignored."""
        dataset, centers = self._query(X, sample_weight)
        return -dataset.inertia_of(centers)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._own_centers()

    @guards_files
    def _predict(self, X: Any, out: Any) -> Any:
        dataset, centers = self._repeated_query(X)
        labels = _NEW_LABELS if out is None else Output(np.int32, (), out)
        return dataset.predict(self._labelling(), centers, labels)[0]

    @guards_files
    def _search(self, X: Any, count: int) -> tuple[Any, Any]:
        dataset, centers = self._repeated_query(X)
        outputs = nearest_outputs(count, len(centers))
        labels, distances = dataset.predict(self._ranking(count), centers, *outputs)
        return labels, distances

    def _small_query(self, X: Any) -> tuple[engine.Rows, PreparedCenters] | None:
        """Return the rows and the centers if the query is small and needs no hook or guard."""
        if (
            (centers := self._unchanged_centers("euclidean")) is not None
            and self.memory_limit is None
            and self._answers_by_euclidean_distance()
            and type(X) is np.ndarray
            and (X.base is None or mapping_of(X) is None)
            and (rows := small_rows(X, centers, self.n_threads))
        ):
            return rows, centers
        return None

    def _answers_by_euclidean_distance(self) -> bool:
        """Tell whether the next three methods leave a query as the plain Euclidean search."""
        return self.metric == "euclidean"

    def _labelling(self) -> Predictor:
        """Return the rule by which `predict` labels rows."""
        return MemoryDataset.label

    def _ranking(self, count: int) -> Predictor:
        """Return the rule by which `search` finds so many centers for each row."""
        return functools.partial(MemoryDataset.nearest, count=count)

    def _rows_metric(self) -> str:
        """Return the metric under which rows are opened."""
        return self.metric

    def _predict_matrix(self, X: Any, predictor: Predictor) -> Any:
        """Return a result of one number for each row and center, in the float type of `X`."""
        dataset, centers = self._query(X)
        return dataset.predict(predictor, centers, Output(dataset.data.dtype, (len(centers),)))[0]

    def _query(self, X: Any, sample_weight: Any = None) -> tuple[Dataset, NDArray[Any]]:
        """Check new rows against the fit. Return them and the centers as the engine reads them."""
        dataset = self._open_query(X, sample_weight)
        return dataset, self._centers_for(dataset)

    def _repeated_query(self, X: Any) -> tuple[Dataset, NDArray[Any]]:
        """Do as `_query`, with centers that stay prepared unless the rows come in chunks."""
        dataset = self._open_query(X, None)
        if not dataset.is_one_chunk:
            return dataset, self._centers_for(dataset)
        dataset.data = self._check_columns(dataset.data)
        return dataset, self._prepared_centers(dataset, self._centers_for)

    def _open_query(self, X: Any, sample_weight: Any) -> Dataset:
        X = self._as_query(X)
        limits = Limits.of(self.n_threads, self.memory_limit)
        return open_query(X, sample_weight, self._rows_metric(), limits)

    def _query_in_memory(
        self, X: Any, sample_weight: Any = None
    ) -> tuple[MemoryDataset, NDArray[Any]]:
        """Do as `_query`, for a method that needs all rows at once."""
        X = self._as_query(X)
        metric, n_threads = check_kmeans_metric(self.metric), thread_limit(self.n_threads)
        dataset = MemoryDataset.of(X, sample_weight, metric, n_threads)
        return dataset, self._centers_for(dataset)

    def _centers_for(self, dataset: Dataset) -> NDArray[Any]:
        dataset.data = self._check_columns(dataset.data)
        return dataset.check_centers(self.cluster_centers_, "cluster_centers_")
