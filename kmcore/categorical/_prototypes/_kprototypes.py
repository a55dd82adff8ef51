"""The public class of k-prototypes (Huang 1998).

It decides which columns are categorical and whether to standardize. `_base` does the work.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._estimator import derived
from kmcore._input import column_labels
from kmcore._input._data import LARGEST_MAGNITUDE
from kmcore._input._table import as_mask, listed_columns
from kmcore._parameters import AUTO, DEFERRED, FLAG, NONE, Rules, real
from kmcore.categorical._prototypes._base import PrototypeClusterer

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A mismatch may cost as much as the square of a number may, so that no sum overflows.
_LARGEST_GAMMA = LARGEST_MAGNITUDE**2


class KPrototypes(PrototypeClusterer):
    """Cluster rows of numbers and categories around their means and modes (Huang 1998).

    The distance from a row to a center is the sum of the squared differences of the numbers, plus
    `gamma` for each category that differs. By default each numeric column is measured in its own
    standard deviations, so no column's unit matters. A missing number is left out of distances
    and means. A missing category is one more category.

    Parameters
    ----------
    n_clusters : int, default=8
        No cluster is empty while that many rows of positive weight differ, in a category or in a
        number that both have.
    categorical : names, positions or mask of columns, optional
        The categorical columns; the others are numeric. By default their types decide.
    gamma : float or None, default=None
        The cost of one mismatch. None is half the mean standard deviation of the numeric columns,
        which is 0.5 if they are standardized, or 1 if none varies.
    standardize : "auto" or bool, default="auto"
        Whether distances divide each numeric column by its standard deviation. "auto" does so
        unless `gamma` is given, which is then a cost in the squared units of X. With True, a
        given `gamma` is in squared standard deviations. Centers are always in the units of X.
    init : "cao", "huang", "random", table or pair of tables, default="cao"
        A name in any letter case, a row like those of X for each cluster, or the numeric and the
        categorical part of `cluster_centroids_`.
    n_init : int, default=10
        The number of restarts. The lowest cost wins. Given centers are run once.
    max_iter : int, default=100
        The most iterations of one restart.
    verbose : int, default=0
        Whether to show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        With None, "cao" uses seed 0, and the other methods draw a seed from NumPy's.
    n_threads : int or None, default=None
        The most threads to use. The result does not depend on it.
    n_jobs : int or None, default=None
        Stands in for a missing `n_threads`, for code written for the kmodes package.

    Attributes
    ----------
    cluster_centers_ : ndarray of object, shape (n_clusters, n_features)
        The means and modes, in the values and the column order of X.
    cluster_centroids_ : ndarray, shape (n_clusters, n_features)
        The same in the kmodes package's order: the numeric columns, then the categorical ones as
        `categorical` lists them. An array of numbers if all cells are.
    gamma_ : float
        The `gamma` that was used.
    scales_ : ndarray of shape (n_numeric,)
        What distances divide each numeric column by: 1 if not standardized, and otherwise its
        standard deviation, half the difference of its values if it has just two, or infinity if
        it does not vary.
    labels_ : ndarray of int32, shape (n_samples,)
    n_clusters_ : int
    cost_, objective_ : float
        The weighted sum of the rows' distances to their centers.
    epoch_costs_ : list of float
        The cost of the winning restart, at first and after each iteration.
    n_iter_ : int
    converged_ : bool
        Whether that restart ended because no row moved.
    categories_ : list of ndarray
        The sorted values of each categorical column.
    is_categorical_ : ndarray of bool, shape (n_features,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns have names.

    Examples
    --------
    >>> from kmcore import KPrototypes
    >>> X = [["rent", 20], ["rent", 24], ["rent", None], ["own", 60], ["own", 64]]
    >>> model = KPrototypes(2).fit(X)
    >>> model.cluster_centers_.tolist()
    [['rent', 22.0], ['own', 62.0]]
    >>> model.predict([["other", 55]]).tolist()
    [1]
    """

    _rules: ClassVar[Rules] = {
        "categorical": DEFERRED,
        "gamma": real(0, _LARGEST_GAMMA) | NONE,
        "standardize": AUTO | FLAG,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        categorical: Any = None,
        gamma: float | None = None,
        standardize: bool | str = "auto",
        init: Any = "cao",
        n_init: int = 10,
        max_iter: int = 100,
        verbose: int = 0,
        random_state: Any = None,
        n_threads: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.categorical = categorical
        self.gamma = gamma
        self.standardize = standardize
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads
        self.n_jobs = n_jobs

    @derived
    def scales_(self) -> NDArray[np.float64]:
        """What distances divide each numeric column by."""
        n_numeric = np.count_nonzero(~self.is_categorical_)
        return np.ones(n_numeric) if self._scales_ is None else self._scales_

    def fit(
        self, X: Any, y: Any = None, categorical: Any = None, sample_weight: Any = None
    ) -> Self:
        """Find the prototypes.

        Parameters
        ----------
        X : data frame, array or list of rows, shape (n_samples, n_features)
        y : ignored
        categorical : names, positions or mask of columns, optional
            Replaces the constructor's for this fit. The kmodes package takes it here.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        params = self._checked_params()
        if categorical is None:
            categorical = params.categorical
        if np.iterable(categorical) and not isinstance(categorical, str):
            categorical = listed_columns(categorical, column_labels(X))
        standardize = (
            params.gamma is None if params.standardize == "auto" else bool(params.standardize)
        )
        self._fit(X, categorical, params.gamma, standardize, sample_weight)
        return self

    def predict(self, X: Any, categorical: Any = None) -> NDArray[np.int32]:
        """Return each row's nearest prototype; of equally near ones, the lowest.

        A category that the fit did not see matches no prototype. The columns keep their kinds
        from the fit, so `categorical` is not needed; if given, it must agree.
        """
        nearest = self._assign(X)[0]
        if categorical is not None:
            labels = column_labels(X) or self._titles_
            mask = as_mask(categorical, self.n_features_in_, labels)
            if (mask != self.is_categorical_).any():
                raise ValueError(
                    f"categorical means columns {np.flatnonzero(mask).tolist()}, but the fit had "
                    f"{np.flatnonzero(self.is_categorical_).tolist()}. Leave it out, or fit again."
                )
        return nearest
