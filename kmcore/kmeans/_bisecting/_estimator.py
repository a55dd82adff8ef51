"""`BisectingKMeans`: divisive clustering by repeated 2-means (Steinbach et al. 2000)."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Int32s
from kmcore._data import MemoryAssigner, MemoryDataset, Predictor
from kmcore._lloyd import lloyd
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._parameters import COUNT, FLAG, Rule, Rules, as_seed, choice
from kmcore._progress import progress
from kmcore.kmeans._base import warn_if_empty
from kmcore.kmeans._bisecting._tree import STRATEGIES, Splitter, Tree
from kmcore.kmeans._center_model import CenterModel
from kmcore.seeding._initializer import Initializer, seeding_name
from kmcore.seeding._rows import source_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray


# The engine lists the rows of a cluster as int32.
_MOST_ROWS = 2**31 - 1

# For each cluster, a fit holds two nodes' centers twice over, a mean and the final center.
_CENTER_COPIES = 6

# The polish chooses its strategy as if it took this many passes, unless it may take fewer.
_TYPICAL_PASSES = 30


class BisectingKMeans(CenterModel):
    """Top-down clustering: split one cluster in two by k-means, until there are enough.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str or callable, default="random"
        The initialization of each split: a seeding that `KMeans` takes, or a function
        ``init(X, 2, random_state)`` of the cluster's rows that returns two centers. In a large
        cluster, "random" first moves its two rows by 2-means on a sample.
    n_init : int, default=1
        Initializations to try for each split, keeping the one of least inertia.
    random_state : int, RandomState, Generator or None, default=None
    max_iter : int, default=300
        The most iterations of one split, and of the polish.
    verbose : int or bool, default=0
        Show progress bars.
    tol : float, default=1e-4
        A split stops when the centers' squared moves add up to at most `tol` times the mean
        weighted variance of the columns, within its cluster.
    copy_x : bool, default=True
        No effect: `X` is never modified.
    algorithm : {"auto", "lloyd", "elkan"}, default="auto"
        Affects time alone. "lloyd" reads every row of a cluster in every iteration.
    bisecting_strategy : str, default="biggest_inertia"
        Which cluster to split next: "biggest_inertia", "largest_cluster" (by weight), or
        "size_times_inertia", the product of the two. A cluster of equal rows is passed over.
    polish : bool, default=False
        Finish with Lloyd's algorithm on all rows, from the leaves' centers. `labels_` and
        `predict` then follow the nearest center, and the tree stays as it was before.
    metric : {"euclidean", "l2", "cosine"}, default="euclidean"
        As for `KMeans`.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    cluster_centers_ : ndarray, shape (n_clusters, n_features)
        Clusters are the leaves from left to right.
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``.
    n_clusters_ : int
    inertia_, objective_ : float
        The weighted sum of squared distances, or of cosine distances, under `labels_`.
    tree_children_ : ndarray of int32, shape (n_nodes, 2)
        Each node's children, or -1 for a leaf. Node 0 is the root, and split ``i`` made nodes
        ``2 * i + 1`` and ``2 * i + 2``.
    tree_centers_ : ndarray, shape (n_nodes, n_features)
    tree_labels_ : ndarray of int32, shape (n_nodes,)
        Each leaf's cluster, and -1 for other nodes.
    tree_weights_, tree_inertias_ : ndarray, shape (n_nodes,)
        Of each node's rows.
    polished_ : bool
    n_iter_ : int
        The most iterations of any split, or of the polish.
    converged_ : bool
        False if `max_iter` ended any of them.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import BisectingKMeans
    >>> model = BisectingKMeans(3, random_state=0).fit([[0], [2], [10], [12], [99]])
    >>> sorted(model.cluster_centers_.tolist()), model.inertia_
    ([[1.0], [11.0], [99.0]], 4.0)
    >>> sorted(model.tree_weights_.tolist())
    [1.0, 2.0, 2.0, 4.0, 5.0]
    """

    tree_children_: NDArray[np.int32]
    tree_centers_: NDArray[Any]
    tree_labels_: NDArray[np.int32]
    tree_weights_: NDArray[np.float64]
    tree_inertias_: NDArray[np.float64]
    polished_: bool
    inertia_: float
    n_iter_: int
    converged_: bool

    _rules: ClassVar[Rules] = {
        "init": Rule(
            "the name of a seeding or a callable, since every split needs centers of its own",
            lambda value: isinstance(value, str) or callable(value),
        ),
        "n_init": COUNT,
        "bisecting_strategy": choice(*STRATEGIES),
        "polish": FLAG,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "auto",
        bisecting_strategy: str = "biggest_inertia",
        polish: bool = False,
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.polish = polish
        self.metric = metric
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        params = self._checked_params()
        n_clusters, polish = params.n_clusters, params.polish
        initializer = Initializer(params.init, params.n_init, None, 2)
        splitter = Splitter(
            initializer,
            seeding_name(params.init) == "random",
            params.algorithm,
            params.max_iter,
            params.tol,
        )
        source, _ = source_to_cluster(X, n_clusters, sample_weight, self.metric, self.n_threads)
        _check_size(source, n_clusters)

        tree = Tree(source, params.bisecting_strategy)
        with progress(n_clusters - 1, "bisecting", self.verbose) as bar:
            tree.grow(n_clusters, splitter, as_seed(self.random_state), bar)
        leaves = tree.leaves_in_order()
        n_iter, converged, n_empty = tree.n_iter, tree.converged, n_clusters - len(leaves)
        centers = np.concatenate([tree.centers[node] for node in leaves + leaves[-1:] * n_empty])
        if polish:
            assigner = MemoryAssigner(
                source, splitter.algorithm, min(splitter.max_iter, _TYPICAL_PASSES)
            )
            with progress(splitter.max_iter, "k-means", self.verbose) as bar:
                outcome = lloyd(assigner, centers, splitter.max_iter, splitter.tol, bar)
            centers, labels, n_empty = outcome.centers, assigner.labels(), outcome.n_empty
            n_iter, converged = max(n_iter, outcome.n_iter), converged and outcome.converged
        else:
            labels = np.empty(source.data.shape[0], np.int32)
            for label, node in enumerate(leaves):
                scope, cluster = tree.leaves[node]
                labels[scope.rows_of(cluster)] = label
        warn_if_empty(source, n_clusters, n_empty)
        self._store_fit(
            source.data,
            cluster_centers_=centers.astype(source.data.dtype, copy=False),
            inertia_=source.inertia(source.cost(centers, labels)),
            labels_=source.final_labels(labels),
            n_iter_=n_iter,
            converged_=converged,
            polished_=polish,
            **_tree_arrays(source, tree, leaves),
        )
        return self

    def predict(self, X: Any, *, out: Any = None) -> Any:
        """Return each row's cluster. `X` and `out` are as in `KMeans.predict`.

        A row goes from the root to the nearer child, the first of equals, until it is at a leaf.
        After a polish it goes to the nearest of all centers, as it always does in `score`.
        """
        return super().predict(X, out=out)

    def _answers_by_euclidean_distance(self) -> bool:
        return self.polished_ and super()._answers_by_euclidean_distance()

    def _labelling(self) -> Predictor:
        if self.polished_:
            return super()._labelling()
        # These are copies, since the answer may be lazy.
        tree = self.tree_centers_.copy(), self.tree_children_.copy(), self.tree_labels_.copy()
        return functools.partial(_descend, *tree)


def _descend(
    tree_centers: Array, children: Array, labels: Int32s, source: MemoryDataset, centers: Array
) -> Int32s:
    """Return the label of the leaf that each row reaches, with `centers` at the leaves."""
    is_leaf = labels >= 0
    if len(centers) < is_leaf.sum():
        raise ValueError(
            f"cluster_centers_ has {len(centers)} rows, but the tree has {is_leaf.sum()} "
            "leaves. To predict with other centers, use KMeans.from_centers."
        )
    nodes = tree_centers.astype(np.float64)
    nodes[is_leaf] = centers[labels[is_leaf]]
    leaves = engine.descend(source.rows, nodes, children, source.n_threads)
    return source.final_labels(labels[leaves])


def _check_size(source: MemoryDataset, n_clusters: int) -> None:
    n_rows, n_columns = source.data.shape
    if n_rows > _MOST_ROWS:
        raise ValueError(
            f"X has {n_rows} rows, but BisectingKMeans takes at most {_MOST_ROWS}. Fit a sample "
            "and predict the rest."
        )
    need = 8 * n_clusters * (source.sum_format.accumulator.size + _CENTER_COPIES * n_columns)
    require_memory(need, f"A tree of {n_clusters} clusters of {n_columns} columns")


def _tree_arrays(source: MemoryDataset, tree: Tree, leaves: list[int]) -> dict[str, Array]:
    labels = np.full(len(tree.children), -1, np.int32)
    labels[leaves] = np.arange(len(leaves))
    with np.errstate(over="ignore", under="ignore"):
        weights = np.ldexp(tree.weights, source.weight_exponent)
    return {
        "tree_children_": np.array(tree.children, np.int32),
        "tree_centers_": np.concatenate(tree.centers).astype(source.data.dtype, copy=False),
        "tree_labels_": labels,
        "tree_weights_": weights,
        "tree_inertias_": np.array([source.in_users_units(cost) for cost in tree.costs]),
    }
