"""The base class of `Birch` and `CURE`, which summarize each cluster by several points.

A row belongs to the cluster of the nearest such point. Rows are opened as a `Dataset`, so queries
take arrays, files and Dask arrays alike.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._arrays import Array, Int32s
from kmcore._data import Limits, MemoryDataset, Output, open_query
from kmcore._estimator import Clusterer
from kmcore._mappings import guards_files
from kmcore._parameters import DEFERRED, Rules

if TYPE_CHECKING:
    from kmcore._data import Dataset


class SummaryModel(Clusterer):
    """A model that answers from labelled points."""

    n_threads: int | None
    memory_limit: int | str | None

    _rules: ClassVar[Rules] = {"memory_limit": DEFERRED}
    # The attributes that hold the points and their clusters.
    _summary: ClassVar[tuple[str, str]]

    @guards_files
    def predict(self, X: Any, *, out: Any = None) -> Any:
        """Return the cluster of each row's nearest subcluster (Birch) or representative (CURE).

        Parameters
        ----------
        X : array-like, data frame, or rows in a file or in Dask
        out : array-like of shape (n_samples,), optional
            Receives the labels, as in `KMeans.fit`.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
            Or `out`, or for a Dask array a lazy one.
        """
        dataset, points = self._query(X)
        return label_rows(dataset, points, getattr(self, self._summary[1]), out)

    def _query(self, X: Any) -> tuple[Dataset, Array]:
        """Check new rows against the fit. Return them and the points as the engine reads them."""
        dataset = open_query(self._as_query(X), None, "euclidean", self._limits())
        dataset.data = self._check_columns(dataset.data)
        return dataset, dataset.check_centers(getattr(self, self._summary[0]), self._summary[0])

    def _limits(self) -> Limits:
        return Limits.of(self.n_threads, self.memory_limit)


def label_rows(dataset: Dataset, points: Array, clusters: Int32s, out: Any) -> Any:
    """Return the cluster of each row's nearest point."""
    output = Output(np.int32, (), out)
    predictor = functools.partial(_nearest_cluster, np.array(clusters, np.int32))
    return dataset.predict(predictor, points, output)[0]


def _nearest_cluster(clusters: Int32s, chunk: MemoryDataset, points: Array) -> Int32s:
    return clusters.take(chunk.label(points))
