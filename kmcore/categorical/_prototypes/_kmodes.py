"""The public class of k-modes (Huang 1998).

It is k-prototypes with every column categorical, and `_base` does the work.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from kmcore.categorical._prototypes._base import PrototypeClusterer

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class KModes(PrototypeClusterer):
    """Cluster rows of categories around their commonest values (Huang 1998).

    The distance between two rows is the number of columns in which they differ. Every column is
    categorical, and a missing value is one more category.

    Parameters
    ----------
    n_clusters : int, default=8
        No cluster is empty while there are that many distinct rows of positive weight.
    init : "cao", "huang", "random" or table, default="cao"
        A name in any letter case, or a row of the values of X for each cluster.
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
        The modes, in the values of X, with None for missing.
    cluster_centroids_ : ndarray, shape (n_clusters, n_features)
        The same, as an array of numbers or strings if all cells are such.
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
    >>> from kmcore import KModes
    >>> X = [["red", "S"], ["red", "S"], ["red", "M"], ["blue", "L"], ["blue", "L"]]
    >>> model = KModes(2).fit(X)
    >>> model.cluster_centers_.tolist(), model.cost_
    ([['red', 'S'], ['blue', 'L']], 1.0)
    >>> model.predict([["green", "L"]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "cao",
        n_init: int = 10,
        max_iter: int = 100,
        verbose: int = 0,
        random_state: Any = None,
        n_threads: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, categorical: Any = None
    ) -> Self:
        """Find the modes.

        Parameters
        ----------
        X : data frame, array or list of rows, shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
        categorical : ignored
            Every column is categorical.

        Returns
        -------
        self
        """
        self._fit(X, True, 1.0, False, sample_weight)
        return self

    def predict(self, X: Any, categorical: Any = None) -> NDArray[np.int32]:
        """Return each row's nearest mode; of equally near ones, the lowest.

        A category that the fit did not see matches no mode. `categorical` is ignored.
        """
        return self._assign(X)[0]
