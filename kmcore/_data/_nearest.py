"""Each row's nearest among points that grow in number, as seedings need it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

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

    def nearest(self, block: Chunk) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Return each row's nearest point and squared distance, which is 1 if there are none.

        A block that remembers looks at the new points alone. Never write to the answer.
        """
        count, memo = len(self.values), block.recall(self.tag)
        if count == 0:
            return np.zeros(block.n_rows, np.int32), np.ones(block.n_rows)
        if memo is None or memo.count > count:  # Dask may repeat an earlier task.
            memo = _Memo(count, *_search(block.read(), self.values))
        elif memo.count < count:
            block.keep(self.tag, None)  # An interruption must not leave half an update.
            memo.update(block.read(), self.values[memo.count :])
            memo = _Memo(count, memo.labels, memo.squares)
        block.keep(self.tag, memo)
        return memo.labels, memo.squares

    def gains(
        self, block: Chunk, exponent: int, candidates: NDArray[np.float64]
    ) -> NDArray[np.uint64]:
        """Return the mass, as in ``kmeans/kmeanspp.h``, that each candidate would take."""
        source, (labels, squares) = block.read(), self.nearest(block)
        known = squares, labels, self.values, exponent
        gains, takers = engine.seed_gains(
            source.rows, source.weights, *known, candidates, block.is_lasting, block.n_threads
        )
        block.keep(self.tag, _Memo(len(self.values), labels, squares, candidates, takers))
        return gains


@dataclass
class _Memo:
    """The nearest of the first `count` points, and which rows each candidate for the next takes."""

    count: int
    labels: NDArray[np.int32]
    squares: NDArray[np.float64]
    candidates: Any = None
    takers: Any = None

    def update(self, source: MemoryDataset, new: NDArray[np.float64]) -> None:
        """Change the labels and squares of the rows that are nearer to a new point."""
        same = (
            self.takers is not None and len(new) == 1 and np.equal(self.candidates, new).all(axis=1)
        )
        if np.any(same):
            seed = int(np.argmax(same)), new, self.count
            known = self.squares, self.labels
            engine.take_rows(source.rows, self.takers, *seed, *known, source.n_threads)
        else:
            labels, squares = _search(source, new)
            rows = np.flatnonzero(squares < self.squares)
            self.labels[rows], self.squares[rows] = self.count + labels[rows], squares[rows]


def _search(
    source: MemoryDataset, points: NDArray[np.float64]
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    labels = np.zeros(source.data.shape[0], np.int32) if len(points) == 1 else source.label(points)
    return labels, engine.distances_to(source.rows, points, labels, source.n_threads)
