"""Each row's nearest point in a list that grows, cached by the chunks.

k-means|| and the importance sampling of mini-batch k-means use it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._data._chunk import Tag, new_tag
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data._chunk import Chunk
    from kmcore._data._memory import MemoryDataset


class Points(NamedTuple):
    """Points, and a tag that they share with the shorter lists that they grew from."""

    values: NDArray[np.float64]
    tag: Tag

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> Points:
        """Begin a list."""
        return cls(np.ascontiguousarray(values), new_tag())

    def plus(self, more: NDArray[np.float64]) -> Points:
        """Return the list with these points at its end."""
        return Points(np.concatenate((self.values, more)), self.tag)

    def nearest(self, chunk: Chunk) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Return each row's nearest point and its squared distance. Never write to them.

        A chunk that has cached an earlier answer looks at the new points alone.
        """
        count, cached = len(self.values), chunk.recall(self.tag)
        if cached is None or cached[0] > count:  # Dask may repeat an earlier task.
            cached = count, *find_nearest(chunk.read(), self.values)
        n_known, labels, sq_distances = cached
        if n_known < count:
            chunk.keep(self.tag, None)  # An interruption must not leave half an update.
            new_labels, new_sq_distances = find_nearest(chunk.read(), self.values[n_known:])
            rows = np.flatnonzero(new_sq_distances < sq_distances)
            labels[rows], sq_distances[rows] = n_known + new_labels[rows], new_sq_distances[rows]
        chunk.keep(self.tag, (count, labels, sq_distances))
        return labels, sq_distances


def find_nearest(
    source: MemoryDataset, points: NDArray[np.float64]
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Return each row's nearest point and its squared distance."""
    labels = np.zeros(source.data.shape[0], np.int32) if len(points) == 1 else source.label(points)
    return labels, engine.distances_to(source.rows, points, labels, source.n_threads)
