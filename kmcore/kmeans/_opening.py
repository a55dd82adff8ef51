"""The rows of a fit that can read in blocks, and the place where its labels go."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data import ChunkedDataset, Field, Limits, check_out, deliver, write_labels
from kmcore._input._lazy_arrays import is_dask_array
from kmcore.kmeans._queries import BlockQuery
from kmcore.seeding._rows import rows_to_cluster

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from kmcore._data import Dataset


class Opening:
    """Opens `X`, checks `out` before any long work, and in the end gives ``labels_``."""

    def __init__(self, X: Any, out: Any, limits: Limits, wants_labels: bool = True) -> None:
        self._X, self._field, self._limits = X, Field(np.int32, (), out), limits
        self._holds_labels = wants_labels and out is None and not is_dask_array(X)

    def open(
        self,
        n_clusters: int,
        sample_weight: Any,
        metric: str,
        prepare: Callable[[ChunkedDataset], None] | None = None,
        y: Any = None,
    ) -> Dataset:
        """Return the checked rows. `prepare` sees a stream before it is read."""
        self._inputs = self._X, sample_weight, y

        def prepare_stream(stream: ChunkedDataset) -> None:
            self.reserve(stream, n_clusters)
            if prepare:
                prepare(stream)

        limits = self._limits
        source, _ = rows_to_cluster(
            self._X, n_clusters, sample_weight, metric, limits, prepare_stream
        )
        if not isinstance(source, ChunkedDataset):
            self.reserve(source, n_clusters)
        return source

    def reserve(self, source: Dataset, n_clusters: int) -> None:
        """Make sure of room for so many centers and their labels."""
        check_out(self._field, source.data.shape[0], n_clusters - 1, *self._inputs)
        if isinstance(source, ChunkedDataset):
            source.reserve(n_clusters, self._holds_labels)

    def labels(self, source: Dataset, centers: NDArray[np.float64], known: NDArray[Any]) -> Any:
        """Return the labels for these centers, which are `known` for rows in memory."""
        out = self._field.out
        if is_dask_array(self._X) and (out is None or isinstance(source, ChunkedDataset)):
            points = centers.astype(source.data.dtype)
            X = source.sized(self._X) if isinstance(source, ChunkedDataset) else self._X
            return BlockQuery(points, "the centers", source.metric, self._limits).labels(X, out)
        if not isinstance(source, ChunkedDataset):
            return deliver(known, out)
        out = np.empty(source.data.shape[0], np.int32) if out is None else out
        write_labels(source, centers, out)
        return out
