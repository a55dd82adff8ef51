"""`TableClustering`: from a table as people keep it to labels, in one call.

A fit reads the columns (`kmcore._columns`), learns their scales (`_encoding`) and weights
(`_relevance`), chooses the number of clusters (`_count`) and runs k-means (`_centers`,
`_knowledge`). Only the reading and the final labelling touch every row.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._columns import (
    COLUMN,
    Column,
    TypedTable,
    asked_kinds,
    no_usable_column,
    read_like,
    read_table,
)
from kmcore._errors import require_rows, warn_convergence, warn_few_clusters
from kmcore._estimator import Clusterer, Schema, derived, each
from kmcore._input import as_known_labels, in_named_order, row_index
from kmcore._memory import require_memory
from kmcore._numerics import matmul
from kmcore._parameters import AUTO, COUNT, DEFERRED, FLAG, Rules, as_seed, integer
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore._threads import thread_limit
from kmcore.constraints._pairs import PairReader
from kmcore.table._centers import MODEL, Model, polish, search
from kmcore.table._count import choose_count
from kmcore.table._encoding import Feature, encode, learn_features, without_lone_outlier
from kmcore.table._knowledge import Knowledge, constrain
from kmcore.table._relevance import follows_pairs, weigh
from kmcore.table._uses import ColumnUses, column_uses

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The weights, the choice of k and the restarts use so many rows of the sample.
_SEARCH_ROWS = 5000
# No sample has fewer rows for each cluster than this, unless the table has.
_ROWS_PER_CLUSTER = 20
# There are as many restarts as keep rows x clusters x restarts under the first number.
_SEARCH_WORK, _MOST_RESTARTS = 300_000, 40


class TableClustering(Clusterer):
    """Segments of a table as it is: numbers in any unit, categories, dates, blanks, ids and text.

    It finds out what each column holds, puts the columns on one scale, leaves out those that carry
    no signal, chooses the number of clusters, and runs k-means on the cells that are present.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        "auto" is the number of classes in `known_labels`, or else is chosen from the rows. If they
        show no clear structure, it is 1, with a warning.
    columns : dict, optional
        The kind of some columns, by name or position: "number", "category", "date" or "ignore".
        A column that is given one of the first three is never left out for lack of signal.
    decimal : {".", ","}, optional
    dayfirst : bool, optional
        How to read text such as "1,250" and "03/04/2024", if no cell of the table tells.
    size_min, size_max, balanced
        As in `ConstrainedKMeans`. They bind the rows of the fit, and not those of `predict`.
    max_clusters : int, default=12
        The most that "auto" tries.
    max_samples : int, default=50_000
        The scales and centers are learned from at most so many random rows, or from 20 for each
        cluster if that is more. All rows are labelled.
    verbose : int or bool, default=0
        Show a progress bar.
    random_state : int, RandomState, Generator or None, default=0
        The default is fixed, so that one table always gives the same segments.
    n_threads : int, optional

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        -1 for a row that is blank in every used column. Clusters are numbered from the largest
        down, unless known labels or a list of bounds number them.
    columns_ : dict
        For each column's name, its ``kind``, its ``weight`` from 0 to 1 and the ``reason``. It
        prints as a table, and ``columns_.table`` is ready for a data frame.
    has_structure_ : bool or None
        Whether the rows hold clusters. None if the number of clusters was not chosen from them.
    classes_, cluster_classes_
        As in `SeededKMeans`, for `known_labels`.
    n_clusters_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import TableClustering
    >>> rows = [["rent", "$900"], ["rent", "$950"], ["rent", None], ["own", "$4,100.50"]]
    >>> model = TableClustering(2).fit(rows)
    >>> model.labels_.tolist()
    [0, 0, 0, 1]
    >>> model.predict([["boat", 3900], [None, None]]).tolist()
    [1, -1]
    """

    _accepts_sparse: ClassVar[bool] = False

    has_structure_: bool | None
    classes_: NDArray[Any]
    cluster_classes_: NDArray[Any]
    _columns_: list[Column]
    _noise_: list[int]
    _model_: Model

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT | AUTO,
        "columns": DEFERRED,
        "decimal": DEFERRED,
        "dayfirst": DEFERRED,
        "size_min": DEFERRED,
        "size_max": DEFERRED,
        "balanced": FLAG,
        "max_clusters": integer(2),
        "max_samples": COUNT,
    }
    _stored_as: ClassVar[Schema] = {
        "columns": ("_columns_", each(COLUMN)),
        "noise_columns": "_noise_",
        "model": ("_model_", MODEL),
    }

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        columns: Any = None,
        decimal: str | None = None,
        dayfirst: bool | None = None,
        size_min: Any = None,
        size_max: Any = None,
        balanced: bool = False,
        max_clusters: int = 12,
        max_samples: int = 50_000,
        verbose: int = 0,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.columns = columns
        self.decimal = decimal
        self.dayfirst = dayfirst
        self.size_min = size_min
        self.size_max = size_max
        self.balanced = balanced
        self.max_clusters = max_clusters
        self.max_samples = max_samples
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of clusters."""
        return len(self._model_.centers)

    @derived
    def columns_(self) -> ColumnUses:
        """What the fit did with each column, and why."""
        return column_uses(self._columns_, self._model_.features, self._noise_)

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        known_labels: Any = None,
        must_link: Any = None,
        cannot_link: Any = None,
        pairs_by: str | None = None,
    ) -> Self:
        """Find the segments.

        Parameters
        ----------
        X : data frame, Arrow table or array-like, shape (n_samples, n_features)
        y, known_labels, must_link, cannot_link, pairs_by
            As in `ConstrainedKMeans.fit`. Labels and pairs are always met, and they also teach the
            fit which columns matter. Leave a column of labels out of `X`.

        Returns
        -------
        self
        """
        params = self._checked_params()
        n_threads, seed = thread_limit(self.n_threads), as_seed(self.random_state)
        if self.n_clusters != "auto":
            self._warn_if_set("max_clusters", needs="n_clusters='auto'")
        with progress(params.max_clusters + 3, "table", self.verbose) as bar:
            table = read_table(
                X, self.columns, decimal=self.decimal, dayfirst=self.dayfirst, n_threads=n_threads
            )
            index = row_index(X)
            reader = PairReader(table.n_rows, index, pairs_by)
            sizes = {"size_min": self.size_min, "size_max": self.size_max}
            known = Knowledge(
                as_known_labels(known_labels, y, table.n_rows, index),
                reader.read(must_link, "must_link").rows,
                reader.read(cannot_link, "cannot_link").rows,
                {name: value for name, value in sizes.items() if value is not None}
                | ({"balanced": True} if self.balanced else {}),
            )
            k = known.stated_count() if isinstance(params.n_clusters, str) else params.n_clusters
            require_rows(table.n_rows, k or 1)
            bar.advance()

            least = _ROWS_PER_CLUSTER * (k or params.max_clusters)
            sample = _sample(table, max(params.max_samples, least), seed, n_threads)
            if 2 * (k or 1) < table.n_rows <= _SEARCH_ROWS:
                sample = without_lone_outlier(sample)
            few = sample.take(slice(max(_SEARCH_ROWS, least)))
            columns, features, noise = self._select(table, sample, few, known, seed, n_threads)
            width = sum(feature.width for feature in features)
            require_memory(12 * sample.n_rows * width, f"Encoding max_samples={sample.n_rows} rows")
            bar.advance()

            has_structure = None
            if k is None:
                most = min(params.max_clusters, few.n_rows // 2)
                counts = known.allowed_counts(table.n_rows, most)
                k = counts[0]
                if len(counts) > 1:
                    tried = counts[k == 1 :]
                    best, has_structure = choose_count(few, features, tried, seed, n_threads, bar)
                    k = best if has_structure else k
            centers = _find_centers(sample, few, features, k, seed, n_threads)
            bar.advance()

            model, classes = Model(features, centers), known.labels.classes_of_clusters(k)
            if known.sizes or len(known.touched()):
                for name in known.sizes.keys() & sizes.keys():
                    known.sizes[name] = in_named_order(sizes[name], name, [*classes], range(k))
                model, labels = constrain(table, model, known, sample.n_rows, seed, n_threads)
            else:
                labels = model.predict(table, n_threads)
            bar.advance()

        members = np.bincount(labels + 1, minlength=k + 1)[1:]
        if not len(known.labels.classes) and not any(map(np.ndim, known.sizes.values())):
            numbers = np.argsort(-members, kind="stable").argsort().astype(np.int32)
            model = model._replace(numbers=numbers)
            labels = np.append(numbers, np.int32(-1))[labels]
        if (n_found := int(np.count_nonzero(members))) < k:
            warn_few_clusters(n_found, k, "The used columns of X have no more distinct rows")
        if has_structure is False:
            warn_convergence(
                f"The rows show no clear structure, so they form {k} cluster{'s' * (k > 1)}. "
                "To divide them all the same, give the number of clusters."
            )
        self._store_fit(
            table,
            labels_=labels.astype(np.int32, copy=False),
            has_structure_=has_structure,
            classes_=known.labels.classes,
            cluster_classes_=classes,
            _columns_=columns,
            _noise_=noise,
            _model_=model,
        )
        return self

    def _select(
        self,
        table: TypedTable,
        sample: TypedTable,
        few: TypedTable,
        known: Knowledge,
        seed: int,
        n_threads: int,
    ) -> tuple[list[Column], list[Feature], list[int]]:
        """Return the columns with repeats ignored, the weighted features and the noise's places."""
        features = learn_features(table, sample)
        if not features:
            reasons = {name: use.reason for name, use in column_uses(table.columns, [], []).items()}
            raise no_usable_column(table.n_rows, reasons)
        asked = asked_kinds(self.columns, [column.name for column in table.columns])
        rng_key = derive_key(seed, Purpose.TABLE_DITHER)
        weights, repeats = weigh(few, features, asked, rng_key, n_threads)
        if len(known.touched()):
            weights[follows_pairs(table, few, features, *known.as_pairs())] = 1
        columns = list(table.columns)
        for place, original in repeats.items():
            reason = f"it repeats {columns[original].name!r}"
            columns[place] = Column(columns[place].name, "ignore", reason)
        weighted = [
            # Rounding keeps a change of unit from reaching the last bits of the matrix.
            feature._replace(weight=round(weight, 3) or float(feature.place in asked))
            for feature, weight in zip(features, weights.tolist(), strict=True)
            if feature.place not in repeats
        ]
        noise = [feature.place for feature in weighted if not feature.weight]
        return columns, [feature for feature in weighted if feature.weight], noise

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each row's nearest cluster, or -1 if it is blank in every used column.

        A frame's columns are found by name. Those that the fit did not use may be absent, and
        others are ignored. A category that the fit did not see counts as a blank.
        """
        n_threads = thread_limit(self.n_threads)
        table = self._read(X, n_threads)
        return self._model_.predict(table, n_threads)

    def predict_classes(self, X: Any) -> NDArray[Any]:
        """Return the class of each row's cluster, as `SeededKMeans` does. None for a blank row."""
        labels = self.predict(X)
        classes = self.cluster_classes_[labels]
        return classes if labels.min() >= 0 else np.where(labels < 0, np.array(None), classes)

    def encode(self, X: Any) -> NDArray[Any]:
        """Return the rows as the matrix in which the clusters lie, for plots and measures.

        A blank takes the value of the row's nearest center.
        """
        n_threads = thread_limit(self.n_threads)
        table = self._read(X, n_threads)
        matrix, whitening = self._model_.complete(table, n_threads), self._model_.whitening
        if whitening is None:
            return matrix
        return matmul(matrix.astype(np.float64), whitening, n_threads).astype(np.float32)

    def _read(self, X: Any, n_threads: int) -> TypedTable:
        return read_like(X, self._read_columns(), n_threads)

    def _read_columns(self) -> list[Column]:
        """Return how new rows are read: as in the fit, but without the columns of no weight."""
        self._check_fitted()
        used = {feature.place for feature in self._model_.features}
        return [
            column if place in used else column._replace(kind="ignore")
            for place, column in enumerate(self._columns_)
        ]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags


def _sample(table: TypedTable, size: int, seed: int, n_threads: int) -> TypedTable:
    """Return at most so many rows, in an order in which any first part is a random sample too."""
    if table.n_rows <= min(size, _SEARCH_ROWS):
        return table
    rng_key, size = derive_key(seed, Purpose.TABLE_SAMPLE), min(size, table.n_rows)
    return table.take(draw_distinct(rng_key, size, table.n_rows, None, n_threads))


def _find_centers(
    sample: TypedTable, few: TypedTable, features: list[Feature], k: int, seed: int, n_threads: int
) -> NDArray[np.float64]:
    n_init = int(np.clip(_SEARCH_WORK // (few.n_rows * k), 1, _MOST_RESTARTS))
    centers = search(encode(few, features), k, n_init, seed, n_threads)
    return polish(encode(sample, features), centers, n_threads)
