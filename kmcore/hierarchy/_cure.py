"""The `CURE` estimator: its sample, its removal of outliers, and the labels of all rows.

The merges themselves are in src/methods/hierarchy/cure.h.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Int32s, Int64s
from kmcore._errors import warn_few_clusters
from kmcore._input import as_data
from kmcore._mappings import guards_files
from kmcore._native import engine
from kmcore._neighbors import NeighborIndex
from kmcore._parameters import AUTO, COUNT, FLAG, NONE, Rules, as_seed, check_int, real
from kmcore._sampling import Purpose, derive_key, draw_sample, evenly
from kmcore.hierarchy._summary_model import SummaryModel, label_rows
from kmcore.seeding._rows import rows_to_cluster

if TYPE_CHECKING:
    from kmcore._data import Dataset

# The default sample has so many rows, or so many for each cluster if that is more.
_AUTO_ROWS, _AUTO_PER_CLUSTER = 2500, 50

# When a third as many clusters as points are left, those of up to two points are outliers, unless
# the nearest points are all in such clusters too.
_EARLY_DIVISOR, _EARLY_SIZE, _NEIGHBORS = 3, 2, 31
# When five times the wanted clusters are left, so are those with a tenth of the final average size.
_LATE_FACTOR, _LATE_SHARE = 5, 0.1


class CURE(SummaryModel):
    """Merge the clusters whose scattered representatives are nearest, on a sample of the rows.

    Parameters
    ----------
    n_clusters : int, default=2
    n_representatives : int, default=10
        The most points that stand for one cluster. More of them follow its shape more closely.
    shrink : float, default=0.3
        The share of the way by which they move toward the cluster's mean. 1 gives centroid linkage.
        0 gives single linkage, if `n_representatives` is at least the number of rows.
    max_samples : int, "auto" or None, default="auto"
        At most so many rows, drawn at random, are merged. "auto" is 2,500, or 50 for each cluster
        if that is more. None takes all rows, in quadratic time.
    remove_outliers : bool, default=True
        Whether clusters that stay very small are set aside during the merges. Their rows still get
        the label of the nearest representative.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the sample.
    memory_limit : int or str, optional
        Bytes, or a size such as "500MB", within which the rows are read in chunks.
    n_threads : int, optional
        Overrides the automatic limit on threads. The merges run on one.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        The cluster of each row's nearest representative, as `predict` gives it.
    representatives_ : ndarray, shape (n_points, n_features)
        The representatives of all clusters, after shrinking.
    representative_labels_ : ndarray of int32, shape (n_points,)
        Their clusters, ascending.
    cluster_centers_ : ndarray, shape (n_clusters, n_features)
        The mean of the rows that merged into each cluster.
    sample_indices_ : ndarray of int64
        The rows of the sample, ascending.
    sample_labels_ : ndarray of int32
        The cluster that each of them merged into, or -1 for an outlier.
    n_clusters_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import CURE
    >>> model = CURE(2, shrink=0.5).fit([[0], [2], [4], [20], [24]])
    >>> model.labels_.tolist(), model.representatives_.ravel().tolist()
    ([0, 0, 0, 1, 1], [1.0, 2.0, 3.0, 21.0, 23.0])
    """

    representatives_: Array
    representative_labels_: Int32s
    cluster_centers_: Array
    sample_indices_: Int64s
    sample_labels_: Int32s

    _accepts_sparse = False
    _rules: ClassVar[Rules] = {
        "n_representatives": COUNT,
        "shrink": real(0, 1),
        "max_samples": AUTO | COUNT | NONE,
        "remove_outliers": FLAG,
    }
    _summary = "representatives_", "representative_labels_"

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_representatives: int = 10,
        shrink: float = 0.3,
        max_samples: int | str | None = "auto",
        remove_outliers: bool = True,
        random_state: Any = None,
        memory_limit: int | str | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_representatives = n_representatives
        self.shrink = shrink
        self.max_samples = max_samples
        self.remove_outliers = remove_outliers
        self.random_state = random_state
        self.memory_limit = memory_limit
        self.n_threads = n_threads

    @guards_files
    def fit(self, X: Any, y: Any = None, *, out: Any = None) -> Self:
        """Merge a sample into clusters, and label all rows.

        Parameters
        ----------
        X : array-like, data frame, or rows in a file or in Dask
        y : ignored
        out : array-like of shape (n_samples,), optional
            Receives the labels, as in `KMeans.fit`.

        Returns
        -------
        self
        """
        params = self._checked_params()
        count, most = params.n_clusters, params.max_samples
        if most == "auto":
            most = max(_AUTO_ROWS, _AUTO_PER_CLUSTER * count)
        elif most is not None:
            check_int("max_samples", most, count)

        def sample_size(dataset: Dataset) -> int:
            return int(min(dataset.data.shape[0], most or np.inf))

        def reserve(dataset: Dataset) -> None:
            self._check_sparse(dataset.data)
            size = sample_size(dataset)
            dataset.reserve_labels(min(count * params.n_representatives, size), out)
            n_bytes = size * (32 * dataset.data.shape[1] + 100)
            dataset.require_room(n_bytes, f"Merging {size:,} rows", ", or lower max_samples")

        dataset = rows_to_cluster(X, count, None, "euclidean", self._limits(), reserve)[0]
        rows = np.arange(size := sample_size(dataset), dtype=np.int64)
        if size < dataset.data.shape[0]:
            rng_key = derive_key(as_seed(params.random_state), Purpose.CURE_SAMPLE)
            rows = np.sort(draw_sample(dataset, rng_key, size, evenly).rows)
        clusters = _Clusters(dataset.take(rows), params.n_representatives, params.shrink)
        if params.remove_outliers:
            _remove_outliers(clusters, count, dataset.n_threads)
        clusters.merge_to(count)

        points, owners = clusters.representatives()
        points = points.astype(dataset.data.dtype, copy=False)
        if (n_found := _count_distinct(points, owners)) < count:
            warn_few_clusters(n_found, count, "The sample has no more distinct rows")
        self._store_fit(
            dataset.data,
            labels_=label_rows(dataset, points, owners, out),
            representatives_=points,
            representative_labels_=owners,
            cluster_centers_=clusters.means[clusters.live()].astype(points.dtype, copy=False),
            sample_indices_=rows,
            sample_labels_=clusters.labels(),
        )
        return self


class _Clusters:
    """The arrays of a `km_cure`, which start with a cluster for each point."""

    def __init__(self, points: Floats, n_scattered: int, shrink: float) -> None:
        count = len(points)
        self.points, self.means = points, points.copy()
        self.n_scattered, self.shrink = min(n_scattered, count), shrink
        self.sizes, self.links = np.ones(count, np.int32), np.full(count, -1, np.int32)
        self.parents, self.heads = np.tile(np.arange(count, dtype=np.int32), (2, 1))

    def merge_to(self, count: int) -> None:
        """Merge until at most so many clusters are left."""
        arrays = self.points, self.means, self.sizes, self.parents, self.heads, self.links
        engine.cure_merge(*arrays, self.n_scattered, self.shrink, count)

    def live(self) -> Indices:
        """Return the clusters that are neither absorbed nor dropped, in the order of first rows."""
        return np.flatnonzero(self.heads >= 0)

    def drop(self, clusters: Indices, n_kept: int) -> None:
        """Set these clusters aside, the smallest first, as long as `n_kept` are left."""
        by_size = clusters[np.argsort(self.sizes[clusters], kind="stable")]
        self.heads[by_size[: max(len(self.live()) - n_kept, 0)]] = -1

    def labels(self) -> Int32s:
        """Return each point's place among the live clusters, or -1."""
        roots, is_live = self.parents, self.heads >= 0
        while not np.array_equal(above := roots[roots], roots):
            roots = above
        return np.asarray(np.where(is_live, np.cumsum(is_live) - 1, -1)[roots], np.int32)

    def representatives(self) -> tuple[Floats, Int32s]:
        """Return the shrunk scattered points of the live clusters, and their labels."""
        live, found = self.live(), []
        rows = self.heads[live]
        while len(rows):
            found.append(rows)
            rows = self.links[rows]
            rows = rows[rows >= 0]
        rows, labels = np.concatenate(found), self.labels()
        rows = rows[np.lexsort((rows, labels[rows]))]
        points = self.points[rows]
        return points + self.shrink * (self.means[live[labels[rows]]] - points), labels[rows]


def _remove_outliers(clusters: _Clusters, count: int, n_threads: int) -> None:
    """Merge most of the way to `count` clusters, and drop those that grow slowly, in two phases."""
    n_points = len(clusters.points)
    if (n_left := n_points // _EARLY_DIVISOR) > _LATE_FACTOR * count:
        clusters.merge_to(n_left)
        live, labels = clusters.live(), clusters.labels()
        is_small = (clusters.sizes[live] <= _EARLY_SIZE)[labels]
        if is_small.any():
            # The paper drops them all, and with them every cluster that is sparser than the rest.
            index = NeighborIndex(as_data(clusters.points, n_threads), "euclidean", n_threads)
            queries = as_data(clusters.points[is_small], n_threads)
            near = index.nearest(min(_NEIGHBORS, n_points), queries)[0]
            clusters.drop(live[np.unique(labels[is_small][~is_small[near].all(axis=1)])], count)
    clusters.merge_to(_LATE_FACTOR * count)
    live = clusters.live()
    clusters.drop(live[clusters.sizes[live] <= _LATE_SHARE * n_points / count], count)


def _count_distinct(points: Array, labels: Int32s) -> int:
    """Count the clusters that some row can get. Of equal points, only the first is ever nearest."""
    firsts = {
        (point + 0.0).tobytes(): label
        for point, label in zip(points[::-1], labels[::-1], strict=True)
    }
    return len(set(firsts.values()))
