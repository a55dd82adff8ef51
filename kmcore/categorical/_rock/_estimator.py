"""The public class of ROCK (Guha, Rastogi and Shim 1999).

`fit` clusters all rows or a sample by their links. Other rows, and new ones, go to the cluster in
which they have most neighbors for its size.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Int32s, Int64s
from kmcore._errors import require_rows, warn_convergence
from kmcore._estimator import Schema, TableClusterer, record
from kmcore._input import encode_table
from kmcore._input._sparse import is_sparse
from kmcore._parameters import AUTO, COUNT, FLAG, NONE, Rules, as_seed, check_int, real
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore._threads import thread_limit
from kmcore.categorical._rock._baskets import (
    Baskets,
    from_table,
    holds_baskets,
    read_baskets,
    table_items,
)
from kmcore.categorical._rock._links import MAX_ROWS, Neighbors
from kmcore.categorical._rock._tuning import choose_theta, cluster

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray


class ROCK(TableClusterer):
    """Cluster categorical rows or baskets by their shared neighbors (Guha, Rastogi and Shim).

    A row is a set of items: in a table, its (column, value) pairs, without the missing ones.
    Rows are neighbors if their Jaccard similarity is at least `theta`, and two rows have a link
    for each neighbor that they share. The two clusters with the most links between them, over
    the number expected for their sizes, merge until `n_clusters` remain or no links do.

    Parameters
    ----------
    n_clusters : int, default=8
        The clusters to stop at, outliers aside. If the links give more or fewer, a
        `ConvergenceWarning` says so.
    theta : "auto" or float, default="auto"
        The least similarity of neighbors: shared items over the items of either row. Above 0
        and at most 1. Rows of d columns that agree in m have similarity m / (2d - m). "auto"
        tries several quantiles of the similarities, on a few hundred evenly spread rows.
    refine : "auto" or bool, default="auto"
        Whether to ignore the items that every row holds, and to group the clusters of an earlier
        stage by k-means where that explains the items better than the last merges do. "auto"
        does so if `theta` is "auto", so a given `theta` runs the published method.
    min_cluster_size : int, default=5
        The rows of smaller clusters are outliers. With `sample_size`, it counts sampled rows.
    baskets : bool, default=False
        Whether a list of lists holds baskets, in which order and repeats mean nothing, and not
        the rows of a table. A list of sets and a sparse matrix are always baskets.
    sample_size : int, optional
        Cluster only so many random rows, and label the others as `predict` does.
    random_state : int, RandomState, Generator or None, default=None
        Chooses the sample. Nothing else is random.
    n_threads : int, optional
        The most threads to use. It does not change the result.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Each row's cluster, or -1 for an outlier. Clusters are numbered from the largest, as
        counted in the sample if there is one.
    n_clusters_ : int
        The clusters found.
    theta_ : float
        The `theta` that was used.
    cluster_items_ : list of dict
        For each cluster, the items of at least half of its rows, with their shares of the rows,
        commonest first.
    items_ : ndarray of object
        All items: (column, value) pairs, values of baskets or column numbers of a sparse matrix.
    sample_indices_ : ndarray of int64, or None
        The sampled rows, ascending, or None if all were clustered.
    categories_ : list of ndarray
        The values of each column, after a fit on a table.
    n_features_in_ : int
        The columns of a table or a sparse matrix, or the distinct items of other baskets.
    feature_names_in_ : ndarray of object
        The column names, if all are strings.

    Examples
    --------
    >>> from kmcore import ROCK
    >>> carts = [set(cart) for cart in "abc abd acd bcd wxy wxz wyz xyz aqz".split()]
    >>> model = ROCK(2, theta=0.5, min_cluster_size=2).fit(carts)
    >>> model.labels_.tolist()
    [0, 0, 0, 0, 1, 1, 1, 1, -1]
    >>> model.predict([{"x", "y"}, {"k"}]).tolist()
    [1, -1]
    """

    _accepts_sparse: ClassVar[bool] = True

    n_clusters_: int
    theta_: float
    cluster_items_: list[dict[Any, float]]
    items_: NDArray[Any]
    sample_indices_: NDArray[np.int64] | None
    # The clustered rows and their labels, which `predict` searches, and how they were read.
    _members_: tuple[Int64s, Int32s, Int32s]
    _form_: str
    _ignored_: Sequence[int]

    _stored_as: ClassVar[Schema] = {
        "members": ("_members_", record(tuple, "starts", "items", "labels")),
        "input_form": "_form_",
        "ignored_items": "_ignored_",
    }

    _rules: ClassVar[Rules] = {
        "theta": AUTO | real(0, 1, above=True),
        "refine": AUTO | FLAG,
        "min_cluster_size": COUNT,
        "baskets": FLAG,
        "sample_size": COUNT | NONE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        theta: float | str = "auto",
        refine: bool | str = "auto",
        min_cluster_size: int = 5,
        baskets: bool = False,
        sample_size: int | None = None,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.theta = theta
        self.refine = refine
        self.min_cluster_size = min_cluster_size
        self.baskets = baskets
        self.sample_size = sample_size
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : table, list of baskets or sparse matrix
            A data frame, an array or a list of lists is a table, unless `baskets` is True.
            In a sparse matrix, a row's items are its columns that are not zero.
        y : ignored

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If there are too many neighbors or links. Raise `theta` or set `sample_size`.
        """
        params = self._checked_params()
        n_clusters, least = params.n_clusters, params.min_cluster_size
        theta = None if isinstance(params.theta, str) else params.theta
        refine = theta is None if params.refine == "auto" else bool(params.refine)
        n_threads = thread_limit(self.n_threads)

        table = None
        if params.baskets or holds_baskets(X):
            rows, items = read_baskets(X, None, n_threads)
        else:
            _refuse_ragged(X)
            table = encode_table(X)
            rows, items = from_table(table), table_items(table)
        n_rows = rows.shape[0]
        sample = self._draw_sample(n_rows, n_clusters, n_threads)
        ignored = rows.universal_items() if refine else []
        compared = rows.without(ignored)
        clustered = compared if sample is None else compared.take(sample)

        if theta is None:
            theta = choose_theta(clustered, n_clusters, least, refine, n_threads)
        labels = cluster(clustered, theta, n_clusters, least, refine, n_threads)
        members, member_labels = clustered.take(np.flatnonzero(labels >= 0)), labels[labels >= 0]
        if sample is not None:
            sample_labels = labels
            labels = _label(compared, members, member_labels, theta, n_threads)
            labels[sample] = sample_labels

        n_found = int(labels.max()) + 1
        _warn_of_count(n_found, n_clusters, theta, least)
        fitted = {
            "labels_": labels,
            "n_clusters_": n_found,
            "cluster_items_": _common_items(rows, labels, items),
            "items_": items,
            "sample_indices_": sample,
            "_members_": (members.starts, members.items, member_labels),
            "theta_": theta,
            "_ignored_": ignored,
        }
        if table is not None:
            self._store_table_fit(table, _form_="table", **fitted)
        else:
            form, shape = ("sparse", X.shape) if is_sparse(X) else ("baskets", rows.shape)
            # The base class reads only the shape and the names.
            extent: Any = SimpleNamespace(shape=shape, names=None, labels=None)
            self._store_fit(extent, _form_=form, **fitted)
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return the cluster in which each row has most neighbors, for the cluster's size.

        The count is divided by ``(size + 1) ** ((1 - theta) / (1 + theta))``, and ties go to the
        lowest label. Merging goes by links, so a row of the fit may get another label here.

        Parameters
        ----------
        X : table, list of baskets or sparse matrix
            Rows of the kind that was fitted. An unseen item counts in its row's size, and
            matches nothing.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
            The clusters, with -1 for a row that has no neighbor in any.
        """
        self._check_names(X)
        n_threads = thread_limit(self.n_threads)
        if self._form_ == "table":
            if holds_baskets(X):
                raise TypeError("X holds baskets, but this ROCK was fitted on a table.")
            rows = from_table(self._check_table(X))
        else:
            if is_sparse(X) and self._form_ != "sparse":
                raise TypeError("X is sparse, but this ROCK was fitted on lists of items.")
            rows, _ = read_baskets(X, self.items_, n_threads)
            if is_sparse(X):
                self._check_width(X.shape[1])
        starts, items, labels = self._members_
        members = Baskets(starts, items, len(self.items_))
        return _label(rows.without(self._ignored_), members, labels, self.theta_, n_threads)

    def _draw_sample(self, n_rows: int, n_clusters: int, n_threads: int) -> Int64s | None:
        require_rows(n_rows, n_clusters)
        size, seed = n_rows, as_seed(self.random_state)
        if self.sample_size is not None:
            size = min(check_int("sample_size", self.sample_size, n_clusters), n_rows)
        if size > MAX_ROWS:
            raise ValueError(f"ROCK clusters at most {MAX_ROWS:,} rows. Set sample_size to fewer.")
        if size == n_rows:
            return None
        rng_key = derive_key(seed, Purpose.ROCK_SAMPLE)
        return np.sort(draw_distinct(rng_key, size, n_rows, None, n_threads))


def _refuse_ragged(X: Any) -> None:
    is_nested = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    has_rows = is_nested and all(isinstance(row, list | tuple | np.ndarray) for row in X)
    if has_rows and len({len(row) for row in X}) > 1:
        raise ValueError(
            "X is ragged: its rows differ in length. Pass baskets=True if they are lists of "
            "items; if they are rows of a table, fill them up with None."
        )


def _label(rows: Baskets, members: Baskets, labels: Int32s, theta: float, n_threads: int) -> Int32s:
    if not len(labels):
        return np.full(rows.shape[0], -1, np.int32)
    return Neighbors(members, theta, n_threads).label(rows, labels)


def _common_items(rows: Baskets, labels: Int32s, items: Array) -> list[dict[Any, float]]:
    sizes = np.bincount(labels[labels >= 0])
    owners = np.repeat(labels.astype(np.int64), rows.sizes)
    keys, counts = np.unique((owners * len(items) + rows.items)[owners >= 0], return_counts=True)
    clusters, numbers = np.divmod(keys, len(items))
    shares = counts / sizes[clusters]
    common: list[dict[Any, float]] = [{} for _ in sizes]
    for at in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= 0.5)]:
        common[clusters[at]][items[numbers[at]]] = float(shares[at])
    return common


def _warn_of_count(n_found: int, n_clusters: int, theta: float, least: int) -> None:
    found = f"ROCK found {n_found} clusters, not n_clusters={n_clusters}"
    if n_found > n_clusters:
        warn_convergence(f"{found}: no links join them at theta={theta:g}. Lower it to get fewer.")
    elif n_found < n_clusters:
        warn_convergence(
            f"{found}: no more reach min_cluster_size={least} at theta={theta:g}. Lower theta if "
            "many rows are outliers, and otherwise raise it; or lower min_cluster_size."
        )
