"""Rows that are read in blocks, as a whole."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._data._chunk import heaviest_weight
from kmcore._data._chunked._dask import with_heights, with_sizes
from kmcore._data._chunked._partition import PartitionChunk, Terms, fold_blocks
from kmcore._data._dataset import Dataset, exponent_of
from kmcore._data._memory import MemoryDataset, take_dense
from kmcore._data._totals import SumFormat, WeightRange
from kmcore._input import Data, as_weights
from kmcore._input._data import LARGEST_MAGNITUDE
from kmcore._input._lazy_arrays import is_lazy_array
from kmcore._input._rules import REAL_KINDS, float_types
from kmcore._input._weights import check_some_weight

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from kmcore._data._chunk import Chunk, T
    from kmcore._data._chunked._runner import Runner

# So many rows, evenly spaced, tell the engine where the data lies.
_SAMPLE_ROWS = 128


class _Survey(NamedTuple):
    largest: float
    smallest: float
    weights: WeightRange
    has_zero_rows: bool
    zero_rows_cost: int
    loses_weights: bool
    sample: dict[int, NDArray[Any]]


class ChunkedDataset(Dataset):
    """A `Dataset` that is also `Dataset`. Only `fold` works before `survey` has been called.

    Attributes
    ----------
    given : object
        What the user passed.
    sample : ndarray
        A few rows, as the engine reads them.
    """

    sum_format: SumFormat
    sample: NDArray[Any]
    is_weighted: bool
    has_weight: bool

    def __init__(
        self, given: Any, runner: Runner, shape: tuple[int, int], sample_weight: Any, n_threads: int
    ) -> None:
        self.given = given
        self._runner, self.metric, self.n_threads = runner, runner.budget.metric, n_threads
        self.data = Data(
            given, float_types(runner.budget.dtype)[1], shape, None, LARGEST_MAGNITUDE, math.inf
        )
        self._terms, self._result_bytes, self._spare_bytes = Terms(), 0, 0
        if sample_weight is not None:
            place = self.attach(_sliceable(sample_weight, shape[0]), "sample_weight")
            self._terms = Terms(weights_at=place)
            check_some_weight(heaviest := self.map_reduce(heaviest_weight, max))
            self.weight_exponent = exponent_of(heaviest)
            self._terms = Terms(weights_at=place, weight_exponent=self.weight_exponent)

    def sized(self, X: Any) -> Any:
        """Return the Dask array that was opened, with the sizes that its chunks proved to have."""
        return with_heights(X, self._runner.heights)

    def attach(self, values: Any, name: str) -> int:
        """Add an array of one value a row, and return its place for `PartitionChunk.column`."""
        values = with_sizes(values, name)
        if tuple(values.shape) != self.data.shape[:1]:
            raise ValueError(
                f"{name} has shape {values.shape}. Pass one value for each of the "
                f"{self.data.shape[0]} rows."
            )
        return self._runner.attach(values, name)

    def run(self, job: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        """Return the merge of ``job(partition, blocks, *arguments)`` over all partitions."""
        return self._runner.run(self._terms, job, merge, *arguments)

    def map_reduce(self, task: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        return self.run(fold_blocks, merge, task, merge, *arguments)

    def reserve(self, n_clusters: int, holds_labels: bool = False) -> None:
        """Make room for so many centers and, if asked, for an array of all labels."""
        self._terms = self._terms._replace(n_clusters=n_clusters)
        self._result_bytes = 4 * self.data.shape[0] * holds_labels
        if self._result_bytes:
            self._require(f"{n_clusters} centers, the labels", ", or send the labels to out=")
        else:
            self._require(f"{n_clusters} centers", "")

    def reserve_rows(self, count: int, what: str) -> None:
        """Make room for a fit on so many rows in the caller's memory."""
        if self._runner.is_local:
            self._spare_bytes = max(self._spare_bytes, self._runner.budget.array_bytes(count))
            self._require(f"The centers, {what}", "")

    def spare_rows(self) -> int:
        """Return how many rows the caller can hold in half of the room that is left."""
        budget = self._runner.budget
        room = budget.room(self._runner.block_rows, self._terms.needed)
        return max(0, room // 2) // budget.array_bytes(1)

    def survey(self) -> None:
        """Check every row, and learn the range of the values and the weights."""
        n_rows = self.data.shape[0]
        count = min(_SAMPLE_ROWS, self._runner.block_rows, n_rows)
        found = self.map_reduce(_survey, _merge_surveys, np.arange(count) * n_rows // count)
        self.data = self.data._replace(largest=found.largest, smallest=found.smallest)
        self._terms = self._terms._replace(
            has_zero_rows=found.has_zero_rows, value_range=(found.smallest, found.largest)
        )
        self.is_weighted = found.has_zero_rows or self._terms.weights_at is not None
        self.has_weight = found.weights.lightest < math.inf
        self.sum_format = self.sum_format_for(found.weights if self.is_weighted else None)
        self.zero_rows_cost, self._loses_weights = found.zero_rows_cost, found.loses_weights
        self.sample = np.concatenate([found.sample[first] for first in sorted(found.sample)])

    def loses_weights(self) -> bool:
        return self._loses_weights

    def take(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return some rows as points."""
        return np.asarray(self.subset(rows).data.values, np.float64)

    def subset(self, rows: NDArray[np.int64]) -> MemoryDataset:
        """Return a copy of some rows. Only blocks that hold one are read."""
        order = np.argsort(rows, kind="stable")
        parts = self.map_reduce(_pick, operator.ior, rows[order])
        values = np.empty((len(rows), self.data.shape[1]), self.sample.dtype)
        weights = np.empty(len(rows)) if self.is_weighted else None
        while parts:
            at, (part, part_weights) = parts.popitem()
            places = order[at : at + len(part)]
            values[places] = part
            if weights is not None:
                weights[places] = part_weights
        return MemoryDataset.part_of(self, self.sum_format, values, weights)

    def _require(self, what: str, advice: str) -> None:
        budget = self._runner.budget
        needed = budget.center_bytes(self._terms.n_clusters) + self._result_bytes
        budget.require(self._runner.block_rows, needed + self._spare_bytes, what, advice)
        self._terms = self._terms._replace(
            needed=self._spare_bytes + (0 if budget.is_default else needed)
        )


def _sliceable(weights: Any, n_rows: int) -> Any:
    """Return weights that can be read a block at a time, without a copy if they already can."""
    is_array = is_lazy_array(weights) or type(weights) in (np.ndarray, np.memmap)
    if is_array and len(weights.shape) == 1 and np.dtype(weights.dtype).kind in REAL_KINDS:
        return weights
    if np.isscalar(weights):
        return np.broadcast_to(np.asarray(as_weights(weights, 1)), n_rows)
    return as_weights(weights, n_rows)


def _inside(block: Chunk, rows: NDArray[np.int64]) -> tuple[int, NDArray[np.int64]]:
    """Return where the block's rows begin in a sorted list, and their numbers within the block."""
    at, end = np.searchsorted(rows, (block.first, block.first + block.n_rows)).tolist()
    return at, rows[at:end] - block.first


def _pick(block: Chunk, rows: NDArray[np.int64]) -> dict[int, tuple[Any, Any]]:
    at, own = _inside(block, rows)
    if len(own) == 0:
        return {}
    source = block.read()
    weights = None if source.weights is None else source.weights[own]
    return {at: (take_dense(np.asarray(source.data.values), own), weights)}


def _survey(block: PartitionChunk, sample_rows: NDArray[np.int64]) -> _Survey:
    source = block.read()
    return _Survey(
        source.data.largest,
        source.data.smallest,
        WeightRange.of(np.ones(1) if source.weights is None else source.weights),
        source.zero_rows is not None,
        source.zero_rows_cost,
        source.loses_weights(),
        {at: values for at, (values, _) in _pick(block, sample_rows).items()},
    )


def _merge_surveys(one: _Survey, other: _Survey) -> _Survey:
    merges: tuple[Any, ...] = max, min, WeightRange.merge, max, operator.add, max, operator.ior
    return _Survey(*(merge(a, b) for merge, a, b in zip(merges, one, other, strict=True)))
