"""`COBWEB`: a tree of concepts that grows one row at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._columns import Column, TypedTable
from kmcore._errors import require_rows, warn_few_clusters
from kmcore._estimator import Schema, derived, one_at_a_time
from kmcore._input import MISSING, Table
from kmcore._parameters import AUTO, COUNT, FLAG, NONE, Rules, as_seed, check_int, integer, real
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore._threads import thread_limit
from kmcore.conceptual._base import TypedTableClusterer
from kmcore.conceptual._concept_tree import CONCEPT_TREE, ConceptTree, empty_tree, places
from kmcore.conceptual._tree_report import tree_report

if TYPE_CHECKING:
    from numpy.typing import NDArray

# By default a tree has as many concepts as fit in so many doubles, but may always have the second.
_TREE_VALUES, _FEWEST_CONCEPTS = 2**23, 1000


class COBWEB(TypedTableClusterer):
    """A tree of concepts for a table of categories and numbers, learned one row at a time.

    Each concept knows the distribution of every column among its rows. The tree can be printed, cut
    into clusters, and asked for the likely values of blank cells.

    Parameters
    ----------
    n_clusters : int, optional
        Where to cut the tree. By default the clusters are the children of its root.
    acuity : float, default=0.5
        Differences in a number below this many of its column's standard deviations hardly count.
    max_concepts : int or "auto", default="auto"
        The most nodes, from 200 up. A tree that gets near this forgets its finest distinctions.
        "auto" is what fits in 64 MiB, and at least 1,000.
    shuffle : bool, default=True
        Add the rows of each call in a random order. Sorted rows give a worse tree.
    columns, decimal, dayfirst
        As in `TableClustering`.
    random_state : int, RandomState, Generator or None, default=0
    n_threads : int, optional
        For reading and labelling rows. One thread grows the tree.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        What `predict` gives for the rows of the last call. Clusters are numbered from the largest.
    parents_ : ndarray of int32, shape (n_concepts,)
        Each concept's parent. The root is concept 0, and has -1.
    concept_sizes_ : ndarray of int64, shape (n_concepts,)
        Each concept's number of rows.
    column_kinds_ : dict
        How each column was read: as "number", "category" or "date", or "ignore".
    n_clusters_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import COBWEB
    >>> rows = [["fur", "walks", 4.0], ["fur", "walks", 6.0], ["fur", "walks", 5.0]]
    >>> rows += [["feathers", "flies", 0.2], ["feathers", "flies", 0.4]]
    >>> model = COBWEB().fit(rows)
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1]
    >>> model.impute([["feathers", None, 0.3]]).tolist()
    [['feathers', 'flies', 0.3]]
    """

    _tree_: ConceptTree
    _clusters_: Floats

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT | NONE,
        "acuity": real(1e-6, 1e6),
        "max_concepts": integer(200) | AUTO,
        "shuffle": FLAG,
    }
    _stored_as: ClassVar[Schema] = {"tree": ("_tree_", CONCEPT_TREE), "clusters": "_clusters_"}

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        acuity: float = 0.5,
        max_concepts: int | str = "auto",
        shuffle: bool = True,
        columns: Any = None,
        decimal: str | None = None,
        dayfirst: bool | None = None,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.acuity = acuity
        self.max_concepts = max_concepts
        self.shuffle = shuffle
        self.columns = columns
        self.decimal = decimal
        self.dayfirst = dayfirst
        self.random_state = random_state
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of clusters."""
        return len(self._clusters_)

    @derived
    def parents_(self) -> NDArray[np.int32]:
        """Each concept's parent."""
        return self._tree_.parents()

    @derived
    def concept_sizes_(self) -> NDArray[np.int64]:
        """Each concept's number of rows."""
        return self._tree_.concepts[:, 0].astype(np.int64)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow a new tree.

        Parameters
        ----------
        X : data frame, Arrow table or array-like, shape (n_samples, n_features)
            It may have blank cells.
        y : ignored

        Returns
        -------
        self
        """
        params = self._checked_params()
        table = self._read(X, keeps_constant=True)
        require_rows(table.n_rows, params.n_clusters or 1)
        rows = table.as_table()
        tree = params._grown(empty_tree(rows), rows)
        clusters, labels = self._cut(tree, params.n_clusters, rows)
        # A concept that attracts none of its own rows back is no cluster.
        is_used = np.bincount(labels + 1, minlength=len(clusters) + 1)[1:] > 0
        if is_used.any() and not is_used.all():
            clusters = clusters[is_used]
            labels = tree.classify(clusters, rows, thread_limit(self.n_threads))
        if len(clusters) < (params.n_clusters or 1):
            why = "The tree tells no more rows apart"
            warn_few_clusters(len(clusters), params.n_clusters or 1, why)
        self._store_fit(
            table, labels_=labels, _columns_=table.columns, _tree_=tree, _clusters_=clusters
        )
        return self

    @one_at_a_time
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to the tree, and cut it again. The clusters may change their numbers.

        The first call settles the kinds of the columns. Later ones may bring new categories.

        Parameters
        ----------
        X : data frame, Arrow table or array-like, shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        params, is_first = self._checked_params(), not self.__sklearn_is_fitted__()
        table = self._read(X, keeps_constant=True) if is_first else self._read_like(X, learns=True)
        rows = table.as_table()
        tree = params._grown(empty_tree(rows) if is_first else self._tree_, rows)
        clusters, labels = self._cut(tree, params.n_clusters, rows)
        state = {
            "labels_": labels,
            "_columns_": table.columns,
            "_tree_": tree,
            "_clusters_": clusters,
        }
        if is_first:
            self._store_fit(table, **state)
        else:
            vars(self).update(state)
        return self

    def predict(self, X: Any, n_clusters: int | None = None) -> NDArray[np.int32]:
        """Return the cluster that suits each row best.

        Parameters
        ----------
        X : data frame, Arrow table or array-like, shape (n_samples, n_features)
            An unseen category counts as a blank.
        n_clusters : int, optional
            Cut the tree into so many clusters for this call.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
            -1 for a row that is blank in every used column.
        """
        rows = self._read_like(X).as_table()
        if n_clusters is not None:
            return self._cut(self._tree_, check_int("n_clusters", n_clusters, 1), rows)[1]
        return self._tree_.classify(self._clusters_, rows, thread_limit(self.n_threads))

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Return the leaf that each row reaches. `parents_` leads from there to the root.

        Parameters
        ----------
        X : data frame, Arrow table or array-like, shape (n_samples, n_features)

        Returns
        -------
        ndarray of int32, shape (n_samples,)
        """
        rows = self._read_like(X).as_table()
        return self._tree_.leaves(rows, thread_limit(self.n_threads))

    def impute(self, X: Any) -> NDArray[np.object_]:
        """Return the rows with each blank cell predicted from the row's other cells.

        Parameters
        ----------
        X : data frame, Arrow table or array-like, shape (n_samples, n_features)

        Returns
        -------
        ndarray of object, shape (n_samples, n_features_in_)
            The columns of the fit, in its order. Numbers are floats, dates are ``datetime64``, and
            categories are spelled as in the fit. An ignored column holds None.
        """
        table = self._read_like(X, learns=True)
        n_known = [len(c.categories) for c in self._used_columns() if c.kind == "category"]
        rows = table.as_table()
        rows.codes[rows.codes >= np.array(n_known, np.int32)] = MISSING
        leaves = self._tree_.leaves(rows, thread_limit(self.n_threads))
        filled = np.full(table.shape, None, object)
        used = [at for at, values in enumerate(table.values) if values is not None]
        for at, place in zip(used, places(self._used_columns()), strict=True):
            filled[:, at] = _cells(table.columns[at], self._completed(table, at, place, leaves))
        return filled

    def report(self, max_depth: int = 2, n_columns: int = 3) -> str:
        """Return the top of the tree as text.

        Parameters
        ----------
        max_depth : int, default=2
            How many levels below the root to show.
        n_columns : int, default=3
            A concept's line names at most so many columns that set it apart from its parent.

        Returns
        -------
        str
        """
        self._check_fitted()
        limits = check_int("max_depth", max_depth, 0), check_int("n_columns", n_columns, 0)
        return tree_report(self._tree_, self._used_columns(), *limits)

    def _grown(self, tree: ConceptTree, rows: Table) -> ConceptTree:
        n_rows, tree = len(rows.codes), tree.fitted_to(rows, self.acuity)
        key = derive_key(
            as_seed(self.random_state), Purpose.CONCEPT_ORDER, int(tree.concepts[0, 0])
        )
        order = draw_distinct(key, n_rows, n_rows, None, 1) if self.shuffle else np.arange(n_rows)
        fitting = max(_TREE_VALUES // tree.concepts.shape[1], _FEWEST_CONCEPTS)
        most = fitting if isinstance(self.max_concepts, str) else self.max_concepts
        return tree.grown(rows, order, most)

    def _cut(self, tree: ConceptTree, n_clusters: int | None, rows: Table) -> tuple[Floats, Int32s]:
        clusters = tree.cut(n_clusters)
        clusters = clusters[np.argsort(-clusters[:, 0], kind="stable")]
        return clusters, tree.classify(clusters, rows, thread_limit(self.n_threads))

    def _completed(self, table: TypedTable, at: int, place: int, leaves: Int32s) -> Floats:
        is_category, values = table.columns[at].kind == "category", table.column(at).astype(float)
        is_blank = values < 0 if is_category else np.isnan(values)
        if is_blank.any():
            values[is_blank] = self._tree_.estimate(leaves[is_blank], place, is_category)
        return values


def _cells(column: Column, values: Floats) -> Any:
    """Return encoded values in the user's terms."""
    if column.kind == "category":
        return np.fromiter([*column.categories, None], object)[
            np.nan_to_num(values, nan=-1).astype(int)
        ]
    if column.kind == "date":
        return np.fromiter(np.round(values * 1e6).astype("M8[us]"), object)
    return values
