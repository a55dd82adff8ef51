"""What a task sees of its rows, and passes over rows that are all in memory."""

from __future__ import annotations

import operator
import os
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable

    from numpy.typing import NDArray

    from kmcore._input import Data, Outline
    from kmcore._lloyd import Source

T = TypeVar("T")


class Block(Protocol):
    """Consecutive rows, of which `first` is the number in the whole."""

    first: int
    n_rows: int
    n_threads: int

    @property
    def is_lasting(self) -> bool:
        """Whether `read` returns the same object in the next pass."""

    def read(self) -> Source:
        """Return the rows."""

    def weights(self, as_given: bool = False) -> NDArray[np.float64] | None:
        """Return the `weights` or `given_weights` of the rows, if possible without reading them."""

    def keep(self, tag: Hashable, memo: Any) -> None:
        """Remember up to 16 bytes a row in place of anything before, if there is room."""

    def recall(self, tag: Hashable) -> Any:
        """Return what was kept under this tag, or None."""


class Passes(Protocol):
    """Rows as blocks."""

    n_threads: int

    @property
    def data(self) -> Data | Outline:
        """The shape and range of all rows."""

    def fold(self, task: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        """Return the merge of ``task(block, *arguments)`` over all blocks, in any order.

        The task and its arguments must pickle. A merge may reuse its first argument only if
        merging the same second one again does no harm.
        """


class Whole:
    """A `Source` as `Passes` over one `Block`. What the block keeps ends with this object."""

    first, is_lasting = 0, True

    def __init__(self, source: Source) -> None:
        self._source, self.data = source, source.data
        self.n_rows, self.n_threads = source.data.shape[0], source.n_threads
        self._memos: dict[Hashable, Any] = {}

    def fold(self, task: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        return task(self, *arguments)

    def read(self) -> Source:
        return self._source

    def weights(self, as_given: bool = False) -> NDArray[np.float64] | None:
        return self._source.given_weights() if as_given else self._source.weights

    def keep(self, tag: Hashable, memo: Any) -> None:
        self._memos = {tag: memo}

    def recall(self, tag: Hashable) -> Any:
        return self._memos.get(tag)


def new_tag() -> bytes:
    """Return a tag that no other has, in any process."""
    return os.urandom(16)


def heaviest_weight(block: Block) -> float:
    """Return the largest of the weights as given."""
    weights = block.weights(as_given=True)
    return 1.0 if weights is None else float(weights.max())


def add(one: T, other: T) -> T:
    """Merge numbers or arrays by adding them, and tuples field by field."""
    if isinstance(one, tuple) and isinstance(other, tuple):
        return cast("T", tuple(map(add, one, other)))
    return cast("T", operator.add(one, other))


def largest(one: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
    """Merge arrays by their maximum."""
    return np.maximum(one, other)
