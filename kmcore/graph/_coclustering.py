"""`SpectralCoclustering`: k-means on the rows and columns that `_bipartite` embeds together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._errors import require_rows, warn_few_clusters, without_warnings
from kmcore._estimator import Clusterer, derived
from kmcore._input import as_data
from kmcore._input._labels import by_first_row
from kmcore._input._sparse import is_sparse
from kmcore._parameters import AUTO, COUNT, DEFERRED, FLAG, NONE, Rules, as_seed, choice
from kmcore._threads import thread_limit
from kmcore.graph._bipartite import BipartiteGraph
from kmcore.kmeans import KMeans, MiniBatchKMeans

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The clusters depend on the broad shape of the vectors, which is settled long before their digits.
_TOLERANCES = {"randomized": 0.5, "arpack": 1e-6}


class SpectralCoclustering(Clusterer):
    """Groups of rows, each with its own group of columns, such as documents and their terms.

    Parameters
    ----------
    n_clusters : int, default=3
    method : {"regularized", "published"}, default="regularized"
        "published" is the method of Dhillon (2001), as in scikit-learn. On real text it spends most
        clusters on a few odd documents. "regularized" adds the mean sum to each row's and column's
        sum, takes `n_clusters` singular vectors, and clusters the points by their directions.
    svd_method : {"randomized", "arpack"}, default="randomized"
        One solver serves both. "arpack" runs it to six digits, and "randomized" only as far as the
        clusters need.
    n_svd_vecs : int, optional
        How many vectors the solver iterates, if that is more than it would choose.
    mini_batch : bool, default=False
        Cluster the points with `MiniBatchKMeans`.
    init, n_init
        As in `KMeans`.
    random_state : int, numpy.random.Generator or RandomState, optional
        Seeds k-means. The singular vectors take no seed.
    n_threads : int, optional

    Attributes
    ----------
    row_labels_, labels_ : ndarray of int32, shape (n_samples,)
    column_labels_ : ndarray of int32, shape (n_features,)
        A row or a column of zeros has the label -1.
    rows_ : ndarray of bool, shape (n_clusters, n_samples)
    columns_ : ndarray of bool, shape (n_clusters, n_features)
        The members of each cluster.
    biclusters_ : tuple
        `rows_` and `columns_`.
    n_clusters_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import SpectralCoclustering
    >>> counts = [[5, 0, 4, 0], [0, 3, 1, 6], [6, 1, 5, 0], [0, 4, 0, 4]]
    >>> model = SpectralCoclustering(2, random_state=0).fit(counts)
    >>> model.row_labels_.tolist(), model.column_labels_.tolist()
    ([0, 1, 0, 1], [0, 1, 0, 1])
    """

    column_labels_: NDArray[np.int32]

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT,
        "method": choice("regularized", "published"),
        "svd_method": choice(*_TOLERANCES),
        "n_svd_vecs": COUNT | NONE,
        "mini_batch": FLAG,
        "init": DEFERRED,
        "n_init": COUNT | AUTO,
    }

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        method: str = "regularized",
        svd_method: str = "randomized",
        n_svd_vecs: int | None = None,
        mini_batch: bool = False,
        init: Any = "auto",
        n_init: int | str = "auto",
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.svd_method = svd_method
        self.n_svd_vecs = n_svd_vecs
        self.mini_batch = mini_batch
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of clusters that were found."""
        return int(max(self.labels_.max(), self.column_labels_.max())) + 1

    @derived
    def row_labels_(self) -> NDArray[np.int32]:
        """Each row's cluster."""
        return self.labels_

    @derived
    def rows_(self) -> NDArray[np.bool_]:
        """Which rows each cluster has."""
        return np.equal.outer(np.arange(self.n_clusters_), self.labels_)

    @derived
    def columns_(self) -> NDArray[np.bool_]:
        """Which columns each cluster has."""
        return np.equal.outer(np.arange(self.n_clusters_), self.column_labels_)

    @derived
    def biclusters_(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """`rows_` and `columns_`."""
        return self.rows_, self.columns_

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows and the columns.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
            Counts or weights. A dense `X` with negative entries is shifted until it has none.
        y : ignored

        Returns
        -------
        self
        """
        params = self._checked_params()
        k, threads = params.n_clusters, thread_limit(params.n_threads)
        seed, regularizes = as_seed(params.random_state), params.method == "regularized"
        data = as_data(X, threads)
        require_rows(data.shape[0], k)
        graph = BipartiteGraph(data, regularizes, threads)
        count = k if regularizes else max((k - 1).bit_length(), 1)
        # The last vector converges slowly if the next value is close, so a few more go along.
        width = max(-(-(count + 2 + count // 10) // 8) * 8, params.n_svd_vecs or 0)
        is_filled = graph.is_filled
        points = graph.embed(count, width, _TOLERANCES[params.svd_method])[is_filled]
        k_means = (MiniBatchKMeans if params.mini_batch else KMeans)(
            min(k, len(points)), n_init=params.n_init, random_state=seed, n_threads=threads
        )
        if not (isinstance(params.init, str) and params.init == "auto"):
            k_means.set_params(init=params.init)
        labels = np.full(len(is_filled), -1, np.int32)
        with without_warnings():
            labels[is_filled] = by_first_row(k_means.fit(points).labels_)
        if labels.max() + 1 < k:
            warn_few_clusters(int(labels.max()) + 1, k, "The singular vectors tell no more apart")
        rows, columns = map(np.copy, np.split(labels, [data.shape[0]]))
        self._store_fit(data, labels_=rows, column_labels_=columns)
        return self

    def get_indices(self, i: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the positions of a cluster's rows and of its columns.

        Parameters
        ----------
        i : int
            The cluster.

        Returns
        -------
        rows, columns : ndarray of int
        """
        cluster = range(self.n_clusters_)[i]
        rows, columns = self.labels_ == cluster, self.column_labels_ == cluster
        return np.flatnonzero(rows), np.flatnonzero(columns)

    def get_shape(self, i: int) -> tuple[int, int]:
        """Return a cluster's numbers of rows and of columns.

        Parameters
        ----------
        i : int
            The cluster.

        Returns
        -------
        n_rows, n_columns : int
        """
        rows, columns = self.get_indices(i)
        return len(rows), len(columns)

    def get_submatrix(self, i: int, data: Any) -> Any:
        """Return the entries in a cluster's rows and columns.

        Parameters
        ----------
        i : int
            The cluster.
        data : array-like or sparse matrix
            A matrix of the fitted shape.

        Returns
        -------
        ndarray or sparse matrix
        """
        rows, columns = self.get_indices(i)
        matrix = data.tocsr() if is_sparse(data) else np.asarray(data)
        if matrix.shape != (shape := (len(self.labels_), self.n_features_in_)):
            raise ValueError(f"data has shape {matrix.shape}, but the fit had {shape}.")
        return matrix[rows][:, columns]
