"""`CoarseQuantizer`: k-means for the lists of an inverted-file index (Sivic and Zisserman 2003).

It samples the rows through the `Dataset` protocol, and trains by `kmcore._lloyd.train_large_k`.

For the inner product it runs spherical k-means in which a row weighs as much as it is long, so that
a center is the direction of its rows' sum. Among centers of unit length the largest product is the
largest cosine. Centers of free length would not do: the longest would draw most of the rows.
"""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._data import Limits, MemoryDataset, exact_sum
from kmcore._lloyd import sample_rows, train_large_k
from kmcore._mappings import guards_files
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._parameters import AUTO, COUNT, NONE, Rules, as_seed, check_int, choice, integer
from kmcore._sampling import Purpose, derive_key
from kmcore.kmeans._center_model import CenterModel
from kmcore.seeding._rows import check_values, rows_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._arrays import Array, Floats, Int32s
    from kmcore._data import Chunk, Dataset, Predictor

# The default sample has so many rows for each cluster, and at least the second number in all.
_ROWS_A_CLUSTER, _LEAST_ROWS = 256, 2**15


class CoarseQuantizer(CenterModel):
    """Many centers, found fast, for an inverted-file (IVF) index or for finding near duplicates.

    It aims at a high recall and at lists of even length, where `KMeans` aims at the least inertia.
    The training is approximate: it may sample the rows, round them and probe only nearby centers.
    It still gives the same centers on every machine, and `predict` and `search` are exact.

    Parameters
    ----------
    n_clusters : int, default=8
    n_passes : int or "auto", default="auto"
        Passes over the sample. "auto" takes 3, and up to 8 on rows of few columns. 0 is the rough
        mode, which only runs k-means on two levels.
    metric : {"euclidean", "l2", "cosine", "inner_product"}, default="euclidean"
        With the last two the centers have unit length. For "inner_product", the distance that
        `search` and `transform` return is minus the product.
    max_samples : int, "auto" or None, default="auto"
        The most rows to train on. "auto" is 256 for each cluster, and at least 32,768. None is all.
    random_state : int, RandomState, Generator or None, default=None
    n_threads, memory_limit
        As in `KMeans`, but the sample is held in memory. It must fit within a `memory_limit` that
        you give, and may exceed the default one.

    Attributes
    ----------
    cluster_centers_ : ndarray, shape (n_clusters, n_features)
        A fit labels no rows, so there is no ``labels_`` or ``inertia_``. `predict` and `score`
        compute them.

    Examples
    --------
    >>> import kmcore
    >>> X = [[0.0, 0.0], [0.0, 2.0], [9.0, 9.0]]
    >>> quantizer = kmcore.CoarseQuantizer(2, random_state=0).fit(X)
    >>> labels, distances = quantizer.search([[0.0, 0.0]], n_nearest=2)
    >>> quantizer.cluster_centers_[labels[0]].tolist(), distances.tolist()
    ([[0.0, 1.0], [9.0, 9.0]], [[1.0, 162.0]])
    """

    cluster_centers_: NDArray[Any]

    _rules: ClassVar[Rules] = {
        "n_passes": AUTO | integer(0),
        "metric": choice("euclidean", "l2", "cosine", "inner_product"),
        "max_samples": AUTO | COUNT | NONE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_passes: int | str = "auto",
        metric: str = "euclidean",
        max_samples: int | str | None = "auto",
        random_state: Any = None,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_passes = n_passes
        self.metric = metric
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_threads = n_threads
        self.memory_limit = memory_limit

    @guards_files
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centers.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, or rows in a file or in Dask
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        params, seed = self._checked_params(), as_seed(self.random_state)
        n_clusters, size = params.n_clusters, params._sample_size()

        def reserve(dataset: Dataset) -> None:
            n_rows, n_columns = dataset.data.shape
            count = min(size or n_rows, n_rows)
            what = f"max_samples={count} rows"
            dataset.reserve(n_clusters)
            if self.memory_limit is not None:
                dataset.reserve_rows(count, what)
            elif not dataset.is_one_chunk:
                require_memory(count * n_columns * dataset.data.dtype.itemsize, f"Holding {what}")

        limits, metric = Limits.of(self.n_threads, self.memory_limit), params._rows_metric()
        dataset = rows_to_cluster(X, n_clusters, sample_weight, metric, limits, reserve)[0]
        rows = sample_rows(dataset, size, seed)
        sample = dataset.load() if rows is None else dataset.subset(rows)
        if self._takes_products():
            sample = _directions(sample, _weighted_lengths(sample))
            check_values(sample)
        n_passes = None if params.n_passes == "auto" else int(params.n_passes)
        rng_key = derive_key(seed, Purpose.QUANTIZER)
        centers = train_large_k(sample, n_clusters, rng_key, even=True, n_passes=n_passes)
        self._store_fit(dataset.data, cluster_centers_=centers.astype(dataset.data.dtype))
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Find the centers, and return each row's nearest one, as `fit` and then `predict` do."""
        return self.fit(X, y, sample_weight).predict(X)

    @guards_files
    def transform(self, X: Any) -> Any:
        """Return each row's distance (not squared) to each center, one column a center.

        For a Dask array the result is lazy.
        """
        predictor = _product_matrix if self._takes_products() else MemoryDataset.distance_matrix
        return self._wrap_output(self._predict_matrix(X, predictor), X)

    @guards_files
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows, so that more is better. `y` is ignored.

        For "inner_product" a row's part is its length less its largest product with a center.
        """
        if not self._takes_products():
            return super().score(X, y, sample_weight)
        dataset, centers = self._query(X, sample_weight)
        dataset = dataset.persist(len(centers))
        dataset.reserve(len(centers))
        return -dataset.inertia(dataset.map_reduce(_shortfall, operator.add, centers))

    def _sample_size(self) -> int | None:
        if self.max_samples == "auto":
            return max(_ROWS_A_CLUSTER * self.n_clusters, _LEAST_ROWS)
        size = self.max_samples
        return None if size is None else check_int("max_samples", size, self.n_clusters)

    def _takes_products(self) -> bool:
        return self.metric == "inner_product"

    def _rows_metric(self) -> str:
        return "euclidean" if self._takes_products() else self.metric  # Rows keep their lengths.

    def _labelling(self) -> Predictor:
        return _label_by_product if self._takes_products() else super()._labelling()

    def _ranking(self, count: int) -> Predictor:
        if self._takes_products():
            return functools.partial(_largest_products, count=count)
        return super()._ranking(count)


def _directions(rows: MemoryDataset, weights: Floats | None = None) -> MemoryDataset:
    return MemoryDataset(rows.data, weights, "cosine", rows.n_threads)


def _lengths(rows: MemoryDataset) -> Floats:
    origin = np.zeros((1, rows.data.shape[1]))
    return np.sqrt(engine.distances_to(rows.rows, origin, None, rows.n_threads))


def _weighted_lengths(rows: MemoryDataset) -> Floats:
    return _lengths(rows) if rows.weights is None else _lengths(rows) * rows.weights


def _label_by_product(rows: MemoryDataset, centers: Array) -> Int32s:
    return _directions(rows).label(centers)


def _largest_products(rows: MemoryDataset, centers: Array, count: int) -> tuple[Int32s, Floats]:
    labels, distances = _directions(rows).nearest(centers, count)
    return labels, _as_minus_products(distances, rows)


def _product_matrix(rows: MemoryDataset, centers: Array) -> Array:
    return _as_minus_products(_directions(rows).distance_matrix(centers), rows)


def _as_minus_products(cosine_distances: Array, rows: MemoryDataset) -> Array:
    """Convert the rows' cosine distances from unit centers, in place."""
    cosine_distances -= 1
    cosine_distances *= _lengths(rows)[:, None]
    return cosine_distances


def _shortfall(chunk: Chunk, centers: Array) -> int:
    """Return the exact weighted sum of each row's length less its largest product."""
    rows = chunk.read()
    return exact_sum(_weighted_lengths(rows) * _directions(rows).nearest(centers, None)[1])
