"""The in-memory form of `Dataset`, which is also the form in which every chunk is read.

It wraps checked rows for the engine, and has the operations on them that need no Lloyd loop.
Estimators that only run in memory use it directly.

The cosine distance is half the squared distance between vectors of unit length, so both metrics
run on the same kernels (spherical k-means, Dhillon and Modha 2001). A row of zeros has no
direction: it is at distance 1 from every center, goes to the first, and moves none.
"""

from __future__ import annotations

import contextlib
import weakref
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kmcore._data._assigner import MemoryAssigner
from kmcore._data._chunk import count_differing
from kmcore._data._dataset import Dataset, at_unit_length
from kmcore._data._output import deliver
from kmcore._data._prepared import PreparedCenters
from kmcore._data._totals import SumFormat, WeightRange
from kmcore._data._units import engines_weights, exact_sum, exponent_of
from kmcore._estimator._nested import protected_rows
from kmcore._input import Csr, Data, as_data, as_labels, as_weights, row_index
from kmcore._input._narrow import take_dense
from kmcore._memory import require_memory
from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Iterator

    from numpy.typing import NDArray

    from kmcore._data._chunk import T
    from kmcore._data._dataset import ClustersOfChunk, ClustersOfRows, Predictor
    from kmcore._data._output import Output
    from kmcore._input import Labels


class MemoryDataset(Dataset):
    """Checked rows as the engine reads them. Seeding, iterations and restarts share one.

    Attributes
    ----------
    data : Data
        The rows. Under the cosine metric they have unit length: as a copy, or if they are narrow,
        by their scales.
    rows : engine.Rows
        The same, with the engine's caches.
    weights : ndarray or None
        The user's weights times a power of two, so that none exceeds 1.
    """

    is_one_chunk, first, is_resident = True, 0, True
    _cache: weakref.WeakKeyDictionary[Hashable, Any] | None = None

    weights: NDArray[np.float64] | None = None

    def __init__(
        self,
        data: Data,
        sample_weight: NDArray[np.float64] | None,
        metric: str,
        n_threads: int,
        weight_exponent: int | None = None,
    ) -> None:
        self.metric, self.n_threads = metric, n_threads
        self._given_weights = sample_weight
        self._sum_format: SumFormat | None = None
        if sample_weight is not None:
            if weight_exponent is None:
                weight_exponent = exponent_of(sample_weight.max())
            self.weights = engines_weights(sample_weight, weight_exponent)
            self.weight_exponent = weight_exponent
        if metric == "cosine":
            data, is_zero = at_unit_length(data, n_threads)
            if is_zero.any():
                weights = np.ones(len(is_zero)) if self.weights is None else self.weights
                self.zero_rows, self.weights = is_zero, np.where(is_zero, 0.0, weights)
                self.zero_rows_cost = exact_sum(weights[is_zero])
        self.data, self.n_rows = data, data.shape[0]
        self.rows = engine.Rows(data.values)

    @classmethod
    def of(cls, X: Any, sample_weight: Any, metric: str, n_threads: int) -> Self:
        """Check the user's rows and weights, under a metric that is checked already."""
        data, weights = as_data(X, n_threads, keeps_narrow=True), None
        if sample_weight is not None:
            weights = as_weights(sample_weight, data.shape[0], index=row_index(X))
        dataset = cls(data, weights, metric, n_threads)
        dataset.inputs = X, sample_weight
        return dataset

    @classmethod
    def part_of(cls, whole: Dataset, values: Any, weights: NDArray[np.float64] | None) -> Self:
        """Return some rows and weights as the engine has them, whose totals add to the whole's."""
        data = whole.data
        data = Data(
            values, data.dtype, values.shape, data.names, data.largest, data.smallest, data.labels
        )
        part = cls(data, None, "euclidean", whole.n_threads)
        part.metric, part._sum_format, part.weights = whole.metric, whole.sum_format, weights
        part.weight_exponent = whole.weight_exponent
        return part

    @classmethod
    def narrow_part_of(
        cls, whole: Dataset, values: Csr, weights: NDArray[np.float64] | None
    ) -> Self:
        """Do the same for rows that leave out some columns, in which they are all zero."""
        part, accumulator = cls.part_of(whole, values, weights), whole.sum_format.accumulator
        part._sum_format = whole.sum_format._replace(
            accumulator=accumulator.with_columns(values.shape[1])
        )
        return part

    @property
    def sum_format(self) -> SumFormat:
        if self._sum_format is None:
            weights = self.weights
            self._sum_format = self.sum_format_for(
                None if weights is None else WeightRange.of(weights)
            )
        return self._sum_format

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None

    @property
    def has_weight(self) -> bool:
        return self.weights is None or bool(self.weights.any())

    def loses_weights(self) -> bool:
        given = self._given_weights
        return given is not None and bool(
            np.count_nonzero(given) > np.count_nonzero(engines_weights(given, self.weight_exponent))
        )

    def reweighted(self, weights: NDArray[np.float64]) -> MemoryDataset:
        """Return the engine's rows under other weights and the Euclidean metric."""
        return MemoryDataset(self.data, weights, "euclidean", self.n_threads)

    def with_weights(self, weights: NDArray[np.float64], sum_format: SumFormat) -> MemoryDataset:
        """Return the same rows and metric under other weights, which are the engine's already."""
        other = MemoryDataset.part_of(self, self.data.values, weights)
        other._sum_format = sum_format
        return other

    def fix_centers(self, count: int) -> None:
        """Keep the first `count` centers of every later run where they start."""
        self._sum_format = self.sum_format._replace(n_fixed=count)

    # As a `Dataset`.

    def persist(self, n_clusters: int) -> MemoryDataset:
        return self

    def reserve(self, n_clusters: int, holds_labels: bool = False) -> None:
        """Do nothing: rows are in memory only if the whole fit has room there."""

    def reserve_rows(self, count: int, what: str) -> None:
        """Do nothing, likewise."""

    def require_room(self, n_bytes: int, what: str, advice: str) -> None:
        require_memory(n_bytes, what)

    def room_for_sample(self, needed: int, wanted: int) -> contextlib.AbstractContextManager[bool]:
        return contextlib.nullcontext(True)

    def require_in_memory(self, what: str, advice: str) -> None:
        """Do nothing."""

    def scan(self) -> None:
        """Do nothing: `Data` is checked when it is made."""

    def map_reduce(self, task: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        return task(self, *arguments)

    def read_in_order(self, reserve: Callable[[Dataset], None]) -> Iterator[MemoryDataset]:
        reserve(self)
        yield self

    def assigner(self, algorithm: str, passes: int) -> MemoryAssigner:
        return MemoryAssigner(self, algorithm, passes)

    def seeder(self, capacity: int) -> engine.Seeds:
        return engine.Seeds(self.rows, self.weights, capacity, self.n_threads)

    def read_classes(self, y: Any, name: str) -> tuple[Labels, ClustersOfRows]:
        labels = as_labels(y, self.n_rows, name, row_index(self.inputs[0]))
        return labels, lambda n_clusters, _: labels.clusters_of_rows(n_clusters)

    def take(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        return self.rows.take(rows, self.n_threads)

    def subset(self, rows: NDArray[np.int64]) -> MemoryDataset:
        values: Any = self.data.values
        if isinstance(values, np.ndarray):
            taken: Any = take_dense(values, rows, self.n_threads)
        elif isinstance(values, Csr):
            taken = values.take(rows)
        else:
            taken = values.take(rows, self.n_threads)
        weights = None if self.weights is None else self.weights[rows]
        return MemoryDataset.part_of(self, taken, weights)

    def prefetch_rows(self) -> int:
        return 0

    def load(self) -> MemoryDataset:
        return self

    def as_array_like(self) -> Any:
        return protected_rows(self.data)

    def predict(self, predictor: Predictor, centers: NDArray[Any], *outputs: Output) -> list[Any]:
        has_out = False
        for output in outputs:
            if output.out is not None:
                output.check(self.n_rows, len(centers), *self.inputs)
                has_out = True
        found = predictor(self, centers)
        results = [found] if len(outputs) == 1 else list(found)
        if not has_out:
            return results
        return [deliver(each, output.out) for each, output in zip(results, outputs, strict=True)]

    def labels(self, centers: NDArray[np.float64], known: NDArray[Any] | None, out: Any) -> Any:
        return deliver(self.label(centers) if known is None else known, out)

    def count_overruled(
        self, centers: NDArray[np.float64], known: NDArray[Any] | None, given: ClustersOfChunk
    ) -> int:
        return count_differing(given(self), self.label(centers) if known is None else known)

    def _largest_magnitude(self, enough: float) -> float:
        return self.data.largest

    # As the one `Chunk` of that dataset.

    def read(self) -> MemoryDataset:
        return self

    def read_weights(self, as_given: bool = False) -> NDArray[np.float64] | None:
        if not as_given or self._given_weights is None:
            return self.weights
        given = self._given_weights
        return given if self.zero_rows is None else np.where(self.zero_rows, 0.0, given)

    def keep(self, tag: Hashable, cached: Any) -> None:
        # The dataset outlives a seeding, and the seeding's cache should not.
        self._cache = weakref.WeakKeyDictionary({tag: cached})

    def recall(self, tag: Hashable) -> Any:
        return None if self._cache is None else self._cache.get(tag)

    # Distances to centers, which may be float32 or float64.

    def label(self, centers: NDArray[Any]) -> NDArray[np.int32]:
        """Return each row's nearest center."""
        if packed := self._packed(centers, 1):
            return self.final_labels(packed.nearest(self.rows, 1, self.n_threads)[0].ravel())
        return self._label_anew(centers)

    def _packed(self, centers: NDArray[Any], count: int) -> engine.PackedCenters | None:
        """Return the packed form of the centers, if that is the way to find so many for a row."""
        if type(centers) is not PreparedCenters:
            return None
        return centers.packed_for(self.rows, self.n_rows, count, self.n_threads)

    def _label_anew(self, centers: NDArray[Any]) -> NDArray[np.int32]:
        values = self.data.values
        if self.data.shape[0] == 1 and not isinstance(values, Csr):
            # The dense formula is symmetric, and one row converts sooner than all centers do.
            row = np.array(values, np.float64)
            sq_distances = engine.distances_to(engine.Rows(centers), row, None, self.n_threads)
            return self.final_labels(np.array([sq_distances.argmin()], np.int32))
        return self.final_labels(label_once(self.rows, centers, self.n_threads))

    def nearest(
        self, centers: NDArray[Any], count: int | None
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Return the labels and distances of the nearest center, or of the `count` nearest."""
        wanted = count or 1
        if wanted > 1:
            require_memory(12 * self.n_rows * wanted, f"Listing {wanted} centers for each row")
        if count and (packed := self._packed(centers, count)):
            labels, distances = packed.nearest(self.rows, count, self.n_threads)
        elif wanted == 1:
            centers = _doubles(centers)
            labels = self._label_anew(centers)
            distances = engine.distances_to(self.rows, centers, labels, self.n_threads)
            if count:
                labels, distances = labels[:, None], distances[:, None]
        else:
            labels, distances = engine.nearest(self.rows, centers, wanted, self.n_threads)
        if self.metric == "cosine":
            distances /= 2
        if self.zero_rows is not None:
            labels[self.zero_rows], distances[self.zero_rows] = np.arange(wanted), 1
        return labels, distances

    def distance_matrix(self, centers: NDArray[Any]) -> NDArray[Any]:
        """Return the distance from each row to each center, in the rows' float type."""
        n_rows, size = self.data.shape[0], self.data.dtype.itemsize
        require_memory(size * n_rows * len(centers), f"A matrix of {n_rows} x {len(centers)}")
        take_root = self.metric == "euclidean"
        matrix = engine.distance_matrix(
            self.rows, _doubles(centers), take_root, self.data.dtype, self.n_threads
        )
        if self.zero_rows is not None:
            matrix[self.zero_rows] = 1
        return matrix

    def cost(self, centers: NDArray[Any], labels: NDArray[np.int32] | None) -> int:
        """Return the exact weighted sum of squared distances, in units that `inertia` knows."""
        return engine.total_distance(
            self.rows, _doubles(centers), labels, self.weights, self.n_threads
        )


def label_once(rows: engine.Rows, centers: NDArray[Any], n_threads: int) -> NDArray[np.int32]:
    """Return each row's nearest center, from an assigner that plans for a single pass."""
    native = engine.Assigner(rows, "auto", 1, n_threads)
    native.assign(centers.astype(np.float64, copy=False))
    return native.labels


def _doubles(centers: NDArray[Any]) -> NDArray[np.float64]:
    return centers.astype(np.float64, copy=False)
