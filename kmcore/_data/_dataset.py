"""The `Dataset` protocol: all that k-means may ask of its rows, wherever they live.

A dataset is a matrix of rows with their weights and a metric. `MemoryDataset` holds it in memory,
`ChunkedDataset` reads it from a file, and `DaskDataset` from a Dask array. Estimators, seedings and
samplers call the methods below and never test for a form. Every form gives the same bits.

A dataset from `open_dataset` can `predict` at once. Passes over it need `persist` first. A fit
then reserves its memory, and calls `scan` before it uses an assigner or takes rows by number.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kmcore._data._chunk import add
from kmcore._data._output import Output
from kmcore._data._totals import SumFormat, WeightRange, accumulator_format_for
from kmcore._data._units import NEGLIGIBLE_WEIGHT, cost_as_float
from kmcore._input import SMALLEST_MAGNITUDE, Csr, NarrowRows, as_centers, check_resolvable
from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from contextlib import AbstractContextManager

    from numpy.typing import NDArray

    from kmcore._data._assigner import DatasetAssigner
    from kmcore._data._chunk import Chunk, T
    from kmcore._data._chunked._seeder import ChunkedSeeder
    from kmcore._data._memory import MemoryDataset
    from kmcore._input import Data, Labels

# Computes a result for each of some rows from the centers: one array, or a tuple of several. No
# row's result may depend on the other rows. It must pickle.
Predictor: TypeAlias = "Callable[[MemoryDataset, NDArray[Any]], Any]"

# Given the number of clusters, returns the cluster of each row's class, or -1. It must pickle
# unless the rows are in memory.
ClustersOfRows: TypeAlias = "Callable[[int, Chunk], NDArray[np.int32]]"
ClustersOfChunk: TypeAlias = "Callable[[Chunk], NDArray[np.int32]]"

_LARGEST_COST = 1e295


class Dataset(ABC):
    """Rows with their weights, under the Euclidean or the cosine metric.

    Attributes
    ----------
    data : Data
        The shape, float type, column names and range of the rows.
    inputs : tuple
        The user's `X` and `sample_weight`, which no output may overwrite.
    is_one_chunk : bool
        Whether a task of `map_reduce` is sure to see all rows at once.
    weight_exponent : int
        The user's weights are the engine's times two to this power.
    zero_rows : ndarray of bool, or None
        Under the cosine metric, the rows of zeros, if there are any. A dataset of many chunks
        leaves this to each chunk.
    zero_rows_cost : int
        The exact sum of the weights of those rows, which the engine counts as weightless.
    """

    data: Data
    metric: str
    n_threads: int
    is_one_chunk: bool
    inputs: tuple[Any, ...] = ()
    weight_exponent: int = 0
    zero_rows: NDArray[np.bool_] | None = None
    zero_rows_cost: int = 0

    # Preparing for passes.

    @abstractmethod
    def persist(self, n_clusters: int) -> Dataset:
        """Return the dataset ready for passes: in memory, if a fit there stays within the limit."""

    @abstractmethod
    def reserve(self, n_clusters: int, holds_labels: bool = False) -> None:
        """Make room for so many centers, and if asked for an array of all labels."""

    @abstractmethod
    def reserve_rows(self, count: int, what: str) -> None:
        """Make room for a fit on a `subset` of so many rows, which errors call `what`."""

    @abstractmethod
    def require_room(self, n_bytes: int, what: str, advice: str) -> None:
        """Raise a MemoryError unless the caller may hold so many bytes of `what` for a while."""

    @abstractmethod
    def room_for_sample(self, needed: int, wanted: int) -> AbstractContextManager[bool]:
        """Make room for a fit on `wanted` rows, or else on `needed`. Tell if it is the first."""

    @abstractmethod
    def require_in_memory(self, what: str, advice: str) -> None:
        """Raise a ValueError unless `load` is free, because `what` needs all rows at once."""

    @abstractmethod
    def scan(self) -> None:
        """Check every row, and learn the range of the values and of the weights."""

    # Passes.

    @abstractmethod
    def map_reduce(self, task: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        """Return the merge of ``task(chunk, *arguments)`` over all chunks, in any order.

        The task and its arguments must pickle. A merge may reuse its first argument only if
        merging the same second one again does no harm.
        """

    @abstractmethod
    def read_in_order(self, reserve: Callable[[Dataset], None]) -> Iterator[MemoryDataset]:
        """Yield the chunks in this process, in order, for a method that takes one row at a time.

        It needs no `persist` or `scan`, and keeps no chunk. `reserve` runs before the first.
        """

    @abstractmethod
    def assigner(self, algorithm: str, passes: int) -> DatasetAssigner:
        """Return an assigner for about so many steps of Lloyd's loop."""

    @abstractmethod
    def seeder(self, capacity: int) -> engine.Seeds | ChunkedSeeder:
        """Return the state of a k-means++ seeding that will add up to `capacity` seeds."""

    @abstractmethod
    def read_classes(self, y: Any, name: str) -> tuple[Labels, ClustersOfRows]:
        """Check the user's partial labels. Return their classes, and a reader for each chunk."""

    # Rows by number.

    @abstractmethod
    def take(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the rows with these numbers, as dense points."""

    @abstractmethod
    def subset(self, rows: NDArray[np.int64]) -> MemoryDataset:
        """Return a copy of the rows with these numbers, whose totals add to any other subset's."""

    @abstractmethod
    def prefetch_rows(self) -> int:
        """Return how many rows are worth fetching ahead in one `subset`, to save passes."""

    @abstractmethod
    def load(self) -> MemoryDataset:
        """Return all rows in memory. The caller makes room for them."""

    @abstractmethod
    def as_array_like(self) -> Any:
        """Return all rows as an array-like, for a function of the user's to read."""

    # Results for each row.

    @abstractmethod
    def predict(self, predictor: Predictor, centers: NDArray[Any], *outputs: Output) -> list[Any]:
        """Return the predictor's results for all rows, as one array for each of the `outputs`."""

    @abstractmethod
    def labels(self, centers: NDArray[np.float64], known: NDArray[Any] | None, out: Any) -> Any:
        """Return a fit's ``labels_``, in `out` if given. `known` is what its assigner returned."""

    @abstractmethod
    def count_overruled(
        self, centers: NDArray[np.float64], known: NDArray[Any] | None, given: ClustersOfChunk
    ) -> int:
        """Count the rows that are `given` a cluster, and get another from `labels`."""

    # Facts that `scan` has found.

    @property
    @abstractmethod
    def sum_format(self) -> SumFormat:
        """How totals of these rows are held."""

    @property
    @abstractmethod
    def is_weighted(self) -> bool:
        """Whether the engine reads weights with the rows."""

    @property
    @abstractmethod
    def has_weight(self) -> bool:
        """Whether any row has a positive weight in the engine."""

    @abstractmethod
    def loses_weights(self) -> bool:
        """Tell whether a positive weight is too small to count."""

    @abstractmethod
    def _largest_magnitude(self, enough: float) -> float:
        """Return the largest magnitude in the rows, or any that reaches `enough`."""

    # What all forms share.

    def reserve_labels(self, n_clusters: int, out: Any, y: Any = None) -> None:
        """Make sure of room for a fit's centers, and that its `labels` can go to `out`."""
        if out is not None:
            Output(np.int32, (), out).check(self.data.shape[0], n_clusters, *self.inputs, y)
        self.reserve(n_clusters, out is None)

    def check_centers(self, centers: Any, name: str) -> NDArray[Any]:
        """Check the user's centers against the rows, and return them as the engine reads them."""
        checked = as_centers(centers, self.n_threads, name, self.data)
        if checked.shape[1] != self.data.shape[1]:
            raise ValueError(
                f"X has {self.data.shape[1]} columns, but {name} has {checked.shape[1]}. They "
                "must match."
            )
        if checked.largest < SMALLEST_MAGNITUDE and self.metric == "euclidean":
            largest = max(checked.largest, self._largest_magnitude(SMALLEST_MAGNITUDE))
            check_resolvable(checked._replace(largest=largest), f"X and {name}")
        return prepare_centers(checked, self.metric, self.n_threads, name)

    def inertia_of(self, centers: NDArray[Any]) -> float:
        """Return the weighted sum of the distances from the rows to their nearest centers."""
        dataset = self.persist(len(centers))
        dataset.reserve(len(centers))
        cost, dataset.zero_rows_cost = dataset.map_reduce(_costs, add, centers)
        return dataset.inertia(cost)

    def final_labels(
        self, labels: NDArray[np.int32], where: NDArray[np.bool_] | bool = True
    ) -> NDArray[np.int32]:
        """Turn the engine's labels into the metric's, in place: `zero_rows` get label 0."""
        if self.zero_rows is not None:
            labels[self.zero_rows & where] = 0
        return labels

    def sum_format_for(self, weights: WeightRange | None) -> SumFormat:
        """Return how totals of these rows are held, under such weights."""
        data = self.data
        return SumFormat(
            accumulator_format_for(data, weights),
            data.shape[1],
            round_to_float=data.dtype == np.float32,
            unit_length=self.metric == "cosine",
            n_threads=self.n_threads,
        )

    def check_told_apart(self) -> None:
        """Raise if rows may seem equal, or weightless, only because float64 ends there."""
        if self.loses_weights():
            raise ValueError(
                f"sample_weight spans a range wider than {NEGLIGIBLE_WEIGHT:.0e} to 1, and the "
                "heavy rows alone are too few for n_clusters. Narrow the range of the weights."
            )
        if self.data.smallest < SMALLEST_MAGNITUDE:
            raise ValueError(
                f"X has values as small as {self.data.smallest:.3g}, below the range in which "
                f"rows can be told apart ({SMALLEST_MAGNITUDE:g}), and its other values make too "
                "few distinct rows for n_clusters. Rescale the small columns."
            )

    def as_centers(
        self, points: NDArray[np.float64], spares: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Round points to the rows' float type. Cosine scales them, or takes a spare for zeros."""
        if self.metric == "cosine":
            points, is_zero = engine.unit_rows(engine.Rows(points), self.data.dtype, self.n_threads)
            points[is_zero] = spares[is_zero]
        return points.astype(self.data.dtype).astype(np.float64, copy=False)

    def inertia(self, cost: int) -> float:
        """Return the objective that a `cost` stands for, in the user's weights and metric."""
        return self.in_users_units(cost_as_float(cost), cost_as_float(self.zero_rows_cost))

    def in_users_units(self, total: float, extra: float = 0) -> float:
        """Convert a weighted sum of the engine's squared distances, and `extra` scaled weight."""
        if self.metric == "cosine":
            total = total / 2 + extra
        half = self.weight_exponent // 2  # Two factors, since one could overflow by itself.
        return total * 2.0**half * 2.0 ** (self.weight_exponent - half)

    def in_engines_units(self, costs: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert amounts of the user's objective. What is finite stays so, with room for sums."""
        exponent = (self.metric == "cosine") - self.weight_exponent
        least, most = costs.min(initial=np.inf), costs.max(initial=0)
        if least == np.inf or (exponent == 0 and max(-least, most) <= _LARGEST_COST):
            return costs
        with np.errstate(over="ignore", under="ignore"):
            scaled = np.ldexp(costs, exponent)
        return np.where(np.isfinite(costs), np.clip(scaled, -_LARGEST_COST, _LARGEST_COST), costs)


def prepare_centers(centers: Data, metric: str, n_threads: int, name: str) -> NDArray[Any]:
    """Return dense centers as the metric wants them: of unit length for cosine."""
    if metric == "cosine":
        centers, is_zero = at_unit_length(centers, n_threads)
        if is_zero.any():
            raise ValueError(
                f"Row {is_zero.argmax()} of {name} is all zeros, so it has no cosine distance "
                "to anything. Replace or drop that center."
            )
    return np.asarray(centers.values)


def at_unit_length(data: Data, n_threads: int) -> tuple[Data, NDArray[np.bool_]]:
    """Return the rows at unit length, and which are all zeros. Only narrow rows are not copied."""
    values: Any = data.values
    stored: Any
    if isinstance(values, NarrowRows):
        scales, is_zero = engine.unit_scales(engine.Rows(NarrowRows(values.stored)), n_threads)
        values = stored = NarrowRows(values.stored, scales)
    else:
        stored, is_zero = engine.unit_rows(engine.Rows(values), data.dtype, n_threads)
        values = values._replace(data=stored) if isinstance(values, Csr) else stored
    largest, smallest = engine.extent(stored, n_threads)
    return data._replace(values=values, largest=largest, smallest=smallest), is_zero


def _costs(chunk: Chunk, centers: NDArray[Any]) -> tuple[int, int]:
    dataset = chunk.read()
    return dataset.cost(centers, dataset.label(centers)), dataset.zero_rows_cost
