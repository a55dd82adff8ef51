"""The public class of STIRR (Gibson, Kleinberg and Raghavan 1998).

`fit` iterates the weights of the values until they converge, scores each row by its values'
weights, and clusters the scores by k-means.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Floats
from kmcore._errors import ParameterError, require_rows, warn_convergence
from kmcore._estimator import Schema, TableClusterer
from kmcore._input import MISSING, Table, check_aligned, encode_table
from kmcore._memory import require_memory
from kmcore._parameters import COUNT, FLAG, NONE, Rules, as_seed, check_int, choice, real
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key
from kmcore._threads import thread_limit
from kmcore.categorical._stirr._basins import System, with_blanks
from kmcore.categorical._values import Values, require_two_columns, scaled_weights
from kmcore.kmeans import KMeans, assign

if TYPE_CHECKING:
    from numpy.typing import NDArray


COMBINERS = ("sum", "product", "p-norm", "max")

# Above this, the powers of a millionth of the largest weight underflow.
_MAX_P = 50


class STIRR(TableClusterer):
    """Weigh the values of a categorical table by the company they keep, and cluster its rows.

    A basin gives each value of each column a weight. A value's next weight is the sum, over its
    rows, of a combination of the row's other weights. Several basins are iterated and kept
    orthonormal. The first, the principal one, tells how central a value is; the signs of each
    later one split the values in two (Gibson, Kleinberg and Raghavan 1998). A row's scores are
    the sums of its weights, and k-means on the scores gives the clusters.

    Every column is taken as categorical. A missing or unseen cell adds nothing to a score or a
    combination; in a product it stands for the mean weight of its column.

    Parameters
    ----------
    n_clusters : int, default=8
    combiner : {"sum", "product", "p-norm", "max"}, default="sum"
        With "sum" the basins tend to the leading eigenvectors of the (damped) pair counts.
        The others are not linear: they start from those, and need not settle. "p-norm" keeps
        signs through its powers and its root, and "max" takes the weight furthest from zero.
    p : float, default=3.0
        The power of "p-norm", from 1 to 50.
    normalize : bool, default=True
        Whether to damp common values, to let stronger basins count for more in the scores, and
        to ignore constant columns. False gives the published iteration.
    n_basins : int or None, default=None
        How many basins, with the principal one. None means `n_clusters`, but at least 2 and at
        most the number of values.
    n_init : int, default=10
        The number of restarts of k-means.
    max_iter : int, default=1000
    tol : float, default=1e-6
        The iteration stops when no weight moves by more than this. With "sum" that is the move
        of a whole step, over the largest eigenvalue.
    verbose : int, default=0
        Show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
    n_threads : int or None, default=None
        The most threads to use. Results do not depend on it.

    Attributes
    ----------
    basins_ : ndarray of shape (n_basins, n_values)
        Orthonormal rows, over the values in the order of `categories_`. The entry furthest
        from zero in each is positive.
    value_weights_ : dict
        What each value adds to a row's scores: ``value_weights_[column][value][basin]``, with
        the column's name, or else its position. These are the entries of `basins_`, times
        positive factors if `normalize` is set.
    cluster_centers_ : ndarray of shape (n_clusters, n_basins)
        The centers of the rows' scores.
    labels_ : ndarray of int32, shape (n_samples,)
    n_clusters_, n_iter_ : int
    converged_ : bool
    categories_ : list of ndarray
        The values of each column.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` has column names.

    Examples
    --------
    >>> from kmcore import STIRR
    >>> X = [["tea", "milk"]] * 6 + [["beer", "nuts"]] * 4 + [["tea", "nuts"]]
    >>> model = STIRR(2, random_state=0).fit(X)
    >>> {value: round(float(w[1]), 2) for value, w in model.value_weights_[0].items()}
    {'beer': 0.32, 'tea': -0.09}
    >>> bool(model.predict([["beer", None]])[0] == model.labels_[6] != model.labels_[0])
    True
    """

    basins_: NDArray[np.float64]
    value_weights_: dict[Any, dict[Any, NDArray[np.float64]]]
    cluster_centers_: NDArray[np.float64]
    n_iter_: int
    converged_: bool
    _weights_: Floats | None  # None means `basins_`.

    _stored_as: ClassVar[Schema] = {"scoring_weights": "_weights_"}

    _rules: ClassVar[Rules] = {
        "combiner": choice(*COMBINERS),
        "p": real(1, _MAX_P),
        "normalize": FLAG,
        "n_basins": COUNT | NONE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        combiner: str = "sum",
        p: float = 3.0,
        normalize: bool = True,
        n_basins: int | None = None,
        n_init: int = 10,
        max_iter: int = 1000,
        tol: float = 1e-6,
        verbose: int = 0,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.combiner = combiner
        self.p = p
        self.normalize = normalize
        self.n_basins = n_basins
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Iterate the basins, and cluster the rows.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight w counts as w rows.
        """
        params = self._checked_params()
        n_clusters, max_iter, tol = params.n_clusters, params.max_iter, params.tol
        combiner, normalize = params.combiner, params.normalize
        if combiner != "p-norm":
            self._warn_if_set("p", needs="combiner='p-norm'")
        threads = thread_limit(self.n_threads)
        seed = as_seed(self.random_state)
        table = encode_table(X)
        require_two_columns(table, "STIRR")
        n_rows = table.shape[0]
        require_rows(n_rows, n_clusters)
        check_aligned(X=X, sample_weight=sample_weight)
        weights, _ = scaled_weights(sample_weight, n_rows)
        values = Values(table.categories)
        varying = _without_constants(table, weights) if normalize else table
        system = System(varying, values, weights, combiner, params.p, normalize, threads)
        n_basins = self._check_n_basins(n_clusters, int(np.count_nonzero(system.totals)))
        require_memory(8 * n_basins * (2 * n_rows + 24 * values.count), "STIRR with these n_basins")

        steps = system.iterate(n_basins, derive_key(seed, Purpose.BASINS))
        with progress(max_iter, "STIRR", params.verbose) as bar:
            n_iter, (basins, change) = 1, next(steps)
            bar.advance(change=change)
            while n_iter < max_iter and change > tol:
                n_iter, (basins, change) = n_iter + 1, next(steps)
                bar.advance(change=change)
        if change > tol:
            advice = "Raise max_iter or tol" if combiner == "sum" else "Only 'sum' is sure to"
            warn_convergence(
                f"The basins did not settle with combiner={combiner!r}: after max_iter={max_iter} "
                f"iterations a weight still moved by {change:.2g}. {advice}."
            )
        basins *= np.sign(np.take_along_axis(basins, np.abs(basins).argmax(1)[:, None], 1))

        scoring = system.weigh(basins) if normalize else basins
        kmeans = KMeans(
            n_clusters, init="k-means++", n_init=params.n_init, random_state=seed, n_threads=threads
        )
        kmeans.fit(system.rows.sums(with_blanks(scoring, values)), sample_weight=weights)
        columns = np.split(scoring.T.copy(), values.starts[1:])
        self._store_table_fit(
            table,
            basins_=basins,
            _weights_=scoring if normalize else None,
            value_weights_={
                key: dict(zip(categories, lines, strict=True))
                for key, categories, lines in zip(
                    table.keys, table.categories, columns, strict=True
                )
            },
            cluster_centers_=kmeans.cluster_centers_,
            labels_=kmeans.labels_,
            n_iter_=n_iter,
            converged_=change <= tol,
        )
        return self

    def row_scores(self, X: Any) -> NDArray[np.float64]:
        """Return the sum of each row's weights in each basin, shape (n_samples, n_basins).

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        """
        table = self._check_table(X)
        values = Values(self.categories_)
        rows = values.rows(table, None, thread_limit(self.n_threads))
        scoring = self.basins_ if self._weights_ is None else self._weights_
        return rows.sums(with_blanks(scoring, values))

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return the cluster whose center is nearest to each row's scores.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        """
        labels, _ = assign(self.row_scores(X), self.cluster_centers_, n_threads=self.n_threads)
        return np.asarray(labels)

    def search(self, X: Any, n_nearest: int = 1) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Find the centers nearest to each row's scores, nearest first, then by lowest index.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        n_nearest : int, default=1

        Returns
        -------
        labels : ndarray of int32, shape (n_samples, n_nearest)
        distances : ndarray of float64, of the same shape
            Squared Euclidean distances from `row_scores`.
        """
        count, scores = check_int("n_nearest", n_nearest, 1), self.row_scores(X)
        return assign(scores, self.cluster_centers_, n_nearest=count, n_threads=self.n_threads)

    def _check_n_basins(self, n_clusters: int, n_values: int) -> int:
        if not n_values:
            raise ValueError("Every cell of X is missing, or in a row of zero weight.")
        if self.n_basins is None:
            return min(max(n_clusters, 2), n_values)
        n_basins = int(self.n_basins)
        if n_basins > n_values:
            raise ParameterError(f"n_basins is {n_basins}, but X has only {n_values} values.")
        return n_basins


def _without_constants(table: Table, weights: Floats | None) -> Table:
    """Return the table with its constant columns blank, unless all are constant."""
    counted = table.codes if weights is None else table.codes[weights > 0]
    is_constant = (counted == counted[0]).all(axis=0)
    if is_constant.all() or not is_constant.any():
        return table
    return table._replace(codes=np.where(is_constant, np.int32(MISSING), table.codes))
