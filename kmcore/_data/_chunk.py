"""The `Chunk` protocol, which is what a task of `Dataset.map_reduce` sees, and common merges.

`MemoryDataset` is its own single chunk, and `PartitionChunk` is one of a file or a Dask array.
Seedings and samplers write their passes against this protocol, once for every form.
"""

from __future__ import annotations

import operator
import os
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Hashable

    from numpy.typing import NDArray

    from kmcore._data._memory import MemoryDataset

T = TypeVar("T")


class Chunk(Protocol):
    """Consecutive rows of a dataset, from row number `first` on."""

    first: int
    n_rows: int
    n_threads: int

    @property
    def is_resident(self) -> bool:
        """Whether `read` returns the same object in the next pass."""

    def read(self) -> MemoryDataset:
        """Return the rows."""

    def read_weights(self, as_given: bool = False) -> NDArray[np.float64] | None:
        """Return the engine's weights, or None for ones, if possible without reading the rows.

        With `as_given` they are in proportion to those, but none is rounded to zero.
        """

    def keep(self, tag: Hashable, cached: Any) -> None:
        """Cache up to 16 bytes a row in place of anything before, if there is room."""

    def recall(self, tag: Hashable) -> Any:
        """Return what was kept under this tag, or None."""


class Tag(str):
    """The key under which a chunk caches something. No two are equal, in any process.

    Unlike a plain string, it can be the key of a weak dictionary.
    """


def new_tag() -> Tag:
    """Return a new key. What rows in memory cache under it is freed with the key."""
    return Tag(os.urandom(16).hex())


def rows_inside(chunk: Chunk, rows: NDArray[np.int64]) -> tuple[int, NDArray[np.int64]]:
    """Return where the chunk's rows begin in a sorted list, and their numbers within the chunk."""
    at, end = np.searchsorted(rows, (chunk.first, chunk.first + chunk.n_rows)).tolist()
    return at, rows[at:end] - chunk.first


def heaviest_weight(chunk: Chunk) -> float:
    """Return the largest of the weights as given."""
    weights = chunk.read_weights(as_given=True)
    return 1.0 if weights is None else float(weights.max())


def count_differing(given: NDArray[np.int32], labels: NDArray[np.int32]) -> int:
    """Count the rows that have a given cluster, which -1 is not, and another label."""
    return int(np.count_nonzero((given >= 0) & (given != labels)))


def add(one: T, other: T) -> T:
    """Merge numbers or arrays by adding them, and tuples field by field."""
    if isinstance(one, tuple) and isinstance(other, tuple):
        return cast("T", tuple(map(add, one, other)))
    return cast("T", operator.add(one, other))


def largest(one: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
    """Merge arrays by their maximum."""
    return np.maximum(one, other)
