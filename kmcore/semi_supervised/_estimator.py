"""`SemiSupervisedClustering`: clusters that are learned from labels, pairs or both.

This file reads the user's arguments and holds the fitted state. `_training` has the steps of a fit.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Floats, Indices
from kmcore._errors import require_rows, warn_few_clusters
from kmcore._estimator import Clusterer, derived
from kmcore._estimator._state import Schema
from kmcore._input import as_data, as_labels, check_resolvable, row_index, y_or_known_labels
from kmcore._memory import require_memory
from kmcore._parameters import COUNT, NONE, Rules, as_seed
from kmcore._threads import thread_limit
from kmcore.constraints._pairs import PairReader
from kmcore.semi_supervised._stored import PREDICTOR
from kmcore.semi_supervised._supervision import Supervision
from kmcore.semi_supervised._training import Predictor, train

if TYPE_CHECKING:
    from numpy.typing import NDArray


class SemiSupervisedClustering(Clusterer):
    """Clusters of any shape, learned from a few labels, from pairs of rows, or from both.

    It learns a metric, and fits Gaussian mixtures, kernel models on k-means prototypes and label
    spreading. Cross-validation on the supervision weighs their votes. Labels and pairs are
    evidence, not constraints: some may be wrong, and the fit lists those that it does not believe.
    Columns need no scaling. Sparse rows of over 128 columns are compared by cosine.

    Parameters
    ----------
    n_clusters : int, optional
        The number of classes among the labels by default. With more, the fit finds clusters that
        have no label. Pairs alone do not tell the number, so they need it.
    random_state, n_threads
        As in `KMeans`.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)`` for a row without a label or a pair. The other rows also follow
        their own supervision, as far as the fit believes it.
    suspect_rows_ : ndarray of int64, shape (n_suspect_rows,)
        The positions of the rows whose label ``labels_`` overrules, the most doubtful first.
    suspect_pairs_ : ndarray, shape (n_suspect_pairs, 2)
        The must-links and cannot-links that are more likely wrong than right, the most doubtful
        first. Rows are named as in the given pairs, with the earlier row of each pair first.
    classes_, cluster_classes_
        As in `SeededKMeans`.
    n_clusters_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import SemiSupervisedClustering
    >>> X = [[x] for x in [0, 1, 2, 3, 10, 11, 12, 13]]
    >>> y = ["low", None, None, None, None, None, None, "high"]
    >>> SemiSupervisedClustering(random_state=0).fit(X, y).predict_classes([[4], [9]]).tolist()
    ['low', 'high']
    >>> model = SemiSupervisedClustering(2, random_state=0)
    >>> labels = model.fit(X, must_link=[(0, 3), (4, 7)], cannot_link=[(3, 4)]).labels_
    >>> (labels == labels[0]).tolist()
    [True, True, True, True, False, False, False, False]
    """

    classes_: NDArray[Any]
    cluster_classes_: NDArray[Any]
    suspect_rows_: NDArray[np.int64]
    suspect_pairs_: NDArray[Any]
    _predictor_: Predictor

    _rules: ClassVar[Rules] = {"n_clusters": COUNT | NONE}
    _stored_as: ClassVar[Schema] = {"predictor": ("_predictor_", PREDICTOR)}

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of clusters."""
        return len(self.cluster_classes_)

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        must_link: Any = None,
        cannot_link: Any = None,
        known_labels: Any = None,
        pairs_by: str | None = None,
    ) -> Self:
        """Learn the clusters.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            -1, None and NaN mean unlabelled. Whole numbers that all lie from 0 to
            ``n_clusters - 1`` are cluster numbers. Other labels take the clusters in sorted order.
        must_link, cannot_link : array-like of shape (n_pairs, 2), optional
            Pairs of rows that belong together, and apart. They may contradict each other. A pair
            that is repeated in one list counts once.
        known_labels : array-like of shape (n_samples,), optional
            Another name for `y`. Pass only one of them.
        pairs_by : {"position", "index"}, optional
            How pairs name the rows of a pandas frame, as in `ConstrainedKMeans`.

        Returns
        -------
        self
        """
        self._checked_params()
        y, name = y_or_known_labels(y, known_labels)
        n_threads = thread_limit(self.n_threads)
        data, index = as_data(X, n_threads), row_index(X)
        check_resolvable(data)
        labels = as_labels(y, data.shape[0], name, index)
        reader = PairReader(data.shape[0], index, pairs_by)
        together = reader.read(must_link, "must_link").rows
        pairs = np.vstack((together, reader.read(cannot_link, "cannot_link").rows))
        if y is None and self.n_clusters is None:
            # scikit-learn's estimator checks look for the words about a missing y.
            raise ValueError(
                "Without n_clusters, SemiSupervisedClustering requires y to be passed, but the "
                "target y is None. Pairs do not tell the number of clusters, so set n_clusters."
            )
        k = labels.count_clusters(self.n_clusters, None)
        require_rows(data.shape[0], k)
        known, is_must = labels.clusters_of_rows(k), np.arange(len(pairs)) < len(together)

        # A pair of a row with itself tells nothing about the clusters.
        differ = pairs[:, 0] != pairs[:, 1]
        supervision = Supervision(k, known, pairs[differ], is_must[differ])
        outcome = train(data, supervision, as_seed(self.random_state), n_threads)
        if (n_filled := np.count_nonzero(np.bincount(outcome.labels))) < k:
            why = "The rows and the supervision support no more. Lower n_clusters, or label more"
            warn_few_clusters(int(n_filled), k, why)

        labelled = np.flatnonzero(known >= 0)
        is_overruled = outcome.labels[labelled] != known[labelled]
        pair_doubts = np.where(is_must, 0.0, 1.0)
        pair_doubts[differ] = outcome.pair_doubts
        suspect_pairs = pairs[_most_doubtful(pair_doubts, pair_doubts > 0.5)]
        self._store_fit(
            data,
            labels_=outcome.labels,
            classes_=labels.classes,
            cluster_classes_=labels.classes_of_clusters(k),
            suspect_rows_=labelled[_most_doubtful(outcome.label_doubts, is_overruled)],
            suspect_pairs_=suspect_pairs if reader.names is None else reader.names[suspect_pairs],
            _predictor_=outcome.predictor,
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each row's most probable cluster, from its values alone."""
        n_threads = thread_limit(self.n_threads)
        data = self._check_rows(X, n_threads)
        labels = np.empty(data.shape[0], np.int32)
        for rows, block in self._predictor_.blocks(data, n_threads):
            labels[rows] = block.argmax(axis=0)
        return labels

    def predict_classes(self, X: Any) -> NDArray[Any]:
        """Return the class of each row's cluster, in the labels of the fit, as `SeededKMeans`."""
        labels = self.predict(X)
        return self.cluster_classes_[labels]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each row's probability of each cluster, of shape (n_samples, n_clusters).

        The columns are clusters, whose classes are in ``cluster_classes_``.
        """
        n_threads = thread_limit(self.n_threads)
        data = self._check_rows(X, n_threads)
        n_rows, k = data.shape[0], self.n_clusters_
        require_memory(8 * n_rows * k, f"A matrix of {n_rows} x {k}")
        probabilities = np.empty((n_rows, k))
        for rows, block in self._predictor_.blocks(data, n_threads):
            probabilities[rows] = block.T
        return probabilities

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.n_clusters is None
        return tags


def _most_doubtful(doubts: Floats, is_chosen: NDArray[np.bool_]) -> Indices:
    chosen = np.flatnonzero(is_chosen)
    return chosen[np.argsort(-doubts[chosen], kind="stable")]
