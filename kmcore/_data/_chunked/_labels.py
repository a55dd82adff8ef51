"""The user's partial labels beside a `ChunkedDataset`, read a chunk at a time.

`ChunkedDataset.read_classes` makes a `ClassColumn`, for `SeededKMeans`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._input import Labels, as_labels
from kmcore._input._lazy_arrays import is_lazy_array

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data._chunked._dataset import ChunkedDataset
    from kmcore._data._chunked._partition import PartitionChunk


class ClassColumn(NamedTuple):
    """An attached array, its sorted distinct values, and `Labels` with a row for each of those."""

    place: int
    values: NDArray[Any]
    labels: Labels

    @classmethod
    def attach(cls, dataset: ChunkedDataset, y: Any, name: str) -> ClassColumn:
        """Attach `y`, which is read by slices if it is an array of numbers or of text."""
        y = np.broadcast_to(np.int64(-1), dataset.data.shape[0]) if y is None else y
        is_array = is_lazy_array(y) or type(y) in (np.ndarray, np.memmap)
        if is_array and len(y.shape) == 1 and np.dtype(y.dtype).kind in "biufSU":
            place = dataset.attach(y, name)
            values = dataset.map_reduce(_distinct, np.union1d, place, name)
            return cls(place, values, as_labels(values, None, name))
        labels = as_labels(y, dataset.data.shape[0], name)
        values = np.arange(-1, len(labels.classes), dtype=np.int32)
        return cls(dataset.attach(labels.codes, name), values, labels._replace(codes=values))

    def clusters(self, n_clusters: int, chunk: Any) -> NDArray[np.int32]:
        """Return the cluster of each row's class, or -1."""
        places: NDArray[np.intp] = np.searchsorted(self.values, chunk.column(self.place))
        return self.labels.clusters_of_rows(n_clusters)[places]


def _distinct(chunk: PartitionChunk, place: int, name: str) -> NDArray[Any]:
    values = chunk.column(place)
    if np.any(getattr(values, "mask", False)):
        raise ValueError(
            f"{name} gives masked slices. Mark unlabelled rows with -1 or NaN instead."
        )
    return np.unique(np.asarray(values))
