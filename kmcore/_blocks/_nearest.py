"""Each row's nearest among points that grow in number, as seedings need it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._blocks._block import new_tag
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._blocks._block import Block


class Points(NamedTuple):
    """Points, and a tag that they share with the shorter lists that they grew from."""

    values: NDArray[np.float64]
    tag: bytes

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> Points:
        """Begin a list."""
        return cls(np.ascontiguousarray(values), new_tag())

    def plus(self, more: NDArray[np.float64]) -> Points:
        """Return the list with these points at its end."""
        return Points(np.concatenate((self.values, more)), self.tag)

    def nearest(self, block: Block) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Return each row's nearest point and squared distance, which is 1 if there are none.

        A block that remembers looks at the new points alone. Never write to the answer.
        """
        if len(self.values) == 0:
            return np.zeros(block.n_rows, np.int32), np.ones(block.n_rows)
        seen, labels, squares = block.recall(self.tag) or (0, np.empty(0, np.int32), np.empty(0))
        if seen > len(self.values):  # Dask may repeat an earlier task.
            seen = 0
        if seen < len(self.values):
            source, new = block.read(), self.values[seen:]
            found = np.zeros(block.n_rows, np.int32) if len(new) == 1 else source.label(new)
            distances = engine.distances_to(source.rows, new, found, block.n_threads)
            if seen:
                nearer = np.flatnonzero(distances < squares)
                block.keep(self.tag, None)  # An interruption must not leave half an update.
                labels[nearer], squares[nearer] = found[nearer] + seen, distances[nearer]
            else:
                labels, squares = found, distances
            block.keep(self.tag, (len(self.values), labels, squares))
        return labels, squares
