"""The public class of AutoClass (Cheeseman and Stutz 1996).

`fit` measures the columns, searches for the best mixture, merges its components into classes, and
reports those in the units of the user's table.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Floats, Mask
from kmcore._display import column_title
from kmcore._errors import require_rows, warn_convergence
from kmcore._estimator import Schema, derived, each, record
from kmcore._estimator._tables import TableClusterer
from kmcore._input import Table, as_weights, check_aligned, encode_table, row_index
from kmcore._memory import require_memory
from kmcore._parameters import AUTO, COUNT, DEFERRED, Rules, as_seed, check_int, choice
from kmcore._progress import progress
from kmcore._threads import thread_limit
from kmcore.mixture._autoclass._attributes import fitted_attributes, most_probable_classes
from kmcore.mixture._autoclass._columns import (
    Columns,
    discount_copies,
    measure_columns,
    with_spikes,
)
from kmcore.mixture._autoclass._merging import by_weight, group_sums, merge
from kmcore.mixture._autoclass._model import Cases, Classes, Totals
from kmcore.mixture._autoclass._report import report
from kmcore.mixture._autoclass._search import Run, Settings, search
from kmcore.mixture._autoclass._wishart import Prior

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Beside a set of totals for each thread, a search holds about this many arrays of their size.
_PARAMETER_COPIES = 16

# With more weight than this, rounding in the score outweighs the penalty for a class.
_MOST_WEIGHT = 1e12

# The progress bar's guess at the runs of EM in one search.
_USUAL_RUNS = 30

# An iteration costs the cube of the columns for each covariance matrix. "auto" tries each type up
# to this many numeric columns.
_MOST_COLUMNS = {"full": 100, "tied": 500}

# How the model's records are stored.
_SPIKES = each(record(tuple, "column", "value", "cell_variance"), tuple)
_COLUMNS = record(
    Columns,
    "centers",
    "scales",
    "starts",
    "pseudocounts",
    cell_variances="blurs",
    spikes=("spikes", _SPIKES),
)
_PRIOR = record(Prior, "is_tied", "variances", degrees_of_freedom="freedom", mean_precision="rows")
_CLASSES = record(
    Classes,
    "weights",
    "means",
    "variances",
    "probabilities",
    precision_factors="factors",
    prior=("prior", _PRIOR),
)
_TOTALS = record(
    Totals,
    "moments",
    "category_counts",
    weights="sizes",
    unstored=("spike_variances", "scatter"),
)


class AutoClass(TableClusterer):
    """A Bayesian mixture for numbers and categories that chooses its own number of classes.

    Numbers are Gaussian, with correlations if the evidence favors them, and categories are
    multinomial. A skewed or heavy-tailed class is made of several such components.
    A missing cell, or a category that the fit never saw, is evidence for no class.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of classes, or "auto" to choose it. A given number has one component a class.
    categorical : list of names or positions, mask or True, optional
        The categorical columns. By default, those that do not hold numbers.
    covariance_type : {"auto", "diag", "tied", "full"}, default="auto"
        Whether numeric columns are independent within a component, have one covariance matrix for
        all components, or one for each. "auto" takes the type with the best `score_`. It tries
        "full" with up to 100 numeric columns, and "tied" with up to 500.
    class_shape : {"any", "gaussian"}, default="any"
        With "any", components that form one peak are one class, and a value that many rows share,
        such as an exact zero, is blurred. With "gaussian", each component is a class.
    max_clusters : int, default=50
        The most components that "auto" considers.
    n_init : int, default=5
        Restarts for each number of components that the search begins with.
    max_iter : int, default=200
        The most iterations in one run of EM.
    tol : float, default=1e-5
        A run stops when the mean log-likelihood changes by at most this.
    verbose, random_state, n_threads
        As in `KMeans`.

    Attributes
    ----------
    n_clusters_ : int
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``. Classes are numbered from the heaviest down.
    weights_ : ndarray, shape (n_clusters_,)
    means_, deviations_ : ndarray, shape (n_clusters_, n_numeric)
        The moments of the numeric columns. A constant column has its value and zero, and one
        without values has NaN.
    cluster_centers_ : ndarray, shape (n_clusters_, n_features)
        `means_` or, if a column is categorical, an array of objects that also has the most probable
        category of each such column.
    covariance_type_ : {"diag", "tied", "full"}
    correlations_ : ndarray of shape (n_clusters_, n_numeric, n_numeric), or None with "diag"
    component_classes_ : ndarray of int, shape (n_components,)
        The class of each component.
    probabilities_ : list of ndarray, each of shape (n_clusters_, n_values)
        For each categorical column, the probabilities of its `categories_`.
    influences_ : ndarray, shape (n_clusters_, n_features)
        How much a column marks a class: its Kullback-Leibler divergence from all rows, in nats.
    score_ : float
        The Cheeseman-Stutz score, which approximates the log marginal likelihood. More is better.
    objective_ : float
        Minus `score_`, so that less is better.
    scores_ : dict
        The best score found for each number of components that was tried on all rows.
    n_iter_, converged_
        Of the run of EM that gave the classes.
    categories_ : list of ndarray
        The values of each categorical column.
    is_categorical_ : ndarray of bool, shape (n_features,)
    n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import AutoClass
    >>> X = [["cat", 3.5 + i / 10] for i in range(12)] + [["dog", 20 + i] for i in range(8)]
    >>> model = AutoClass(random_state=0).fit(X)
    >>> model.n_clusters_, model.predict([["cat", None], [None, 25]]).tolist()
    (2, [0, 1])
    """

    n_clusters_: int
    weights_: NDArray[np.float64]
    means_: NDArray[np.float64]
    deviations_: NDArray[np.float64]
    covariance_type_: str
    correlations_: NDArray[np.float64] | None
    component_classes_: NDArray[np.intp]
    probabilities_: list[NDArray[np.float64]]
    influences_: NDArray[np.float64]
    score_: float
    scores_: dict[int, float]
    n_iter_: int
    converged_: bool

    # The components and their prior cover only the numeric columns in `_modelled`.
    _modelled: Mask
    _columns: Columns
    _classes: Classes
    _totals: Totals

    _stored_as: ClassVar[Schema] = {
        "modelled_columns": "_modelled",
        "columns": ("_columns", _COLUMNS),
        "components": ("_classes", _CLASSES),
        "totals": ("_totals", _TOTALS),
    }

    _rules: ClassVar[Rules] = {
        "n_clusters": AUTO | COUNT,
        "categorical": DEFERRED,
        "covariance_type": choice("auto", "diag", "tied", "full"),
        "class_shape": choice("any", "gaussian"),
        "max_clusters": COUNT,
    }

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        categorical: Any = None,
        covariance_type: str = "auto",
        class_shape: str = "any",
        max_clusters: int = 50,
        n_init: int = 5,
        max_iter: int = 200,
        tol: float = 1e-5,
        verbose: int = 0,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.categorical = categorical
        self.covariance_type = covariance_type
        self.class_shape = class_shape
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

    @derived
    def objective_(self) -> float:
        """What the fit lowers: minus `score_`."""
        return -self.score_

    @derived
    def cluster_centers_(self) -> NDArray[Any]:
        """Each class's means and most probable categories, in the column order of the fit."""
        if not self.is_categorical_.any():
            return self.means_
        centers = np.full((self.n_clusters_, self.n_features_in_), None)
        centers[:, ~self.is_categorical_] = self.means_
        columns = np.flatnonzero(self.is_categorical_)
        for column, values, shares in zip(
            columns, self.categories_, self.probabilities_, strict=True
        ):
            if len(values):
                centers[:, column] = np.fromiter(values[shares.argmax(axis=1)], object)
        return centers

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the classes.

        Parameters
        ----------
        X : data frame, array or list of rows, shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            Weights count as repeated rows, so larger ones are evidence for more classes.

        Returns
        -------
        self
        """
        params = self._checked_params()
        count = None if isinstance(params.n_clusters, str) else params.n_clusters
        most, n_init, max_iter, tol = (
            params.max_clusters,
            params.n_init,
            params.max_iter,
            params.tol,
        )
        if count is not None:
            self._warn_if_set("max_clusters", needs="n_clusters='auto'")
        table = encode_table(X, self.categorical)
        check_aligned(X=X, sample_weight=sample_weight)
        weights = _weights(sample_weight, table)
        columns = measure_columns(table, weights)
        if self.class_shape == "any":
            columns = with_spikes(columns, table.numbers, weights)
        modelled = ~np.isnan(columns.scales)
        settings = Settings(count, most, self._kinds(int(modelled.sum())), n_init, max_iter, tol)
        self._check_job(table, weights, settings)
        chooses = count is None and self.class_shape == "any"
        evidence = discount_copies(table, weights, most) if chooses else weights
        cases = self._cases(columns, modelled, table, evidence)
        seed = as_seed(self.random_state)
        with progress(_USUAL_RUNS, "AutoClass", self.verbose) as bar:
            run, scores = search(cases, settings, seed, bar)
        self._warn_of(run)
        classes = run.classes.take(np.argsort(-run.classes.weights, kind="stable"))
        groups = np.arange(run.size)
        if chooses:
            groups = by_weight(merge(cases, classes, seed), classes.weights)
        self._store_table_fit(
            table,
            **fitted_attributes(table, columns, cases._replace(weights=weights), classes, groups),
            score_=run.score,
            scores_=scores,
            n_iter_=run.n_iter,
            converged_=run.converged,
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each row's most probable class; of equally probable ones, the lowest."""
        return most_probable_classes(*self._query(X), self.component_classes_)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each row's probability of each class."""
        cases, classes = self._query(X)
        n_rows, count = len(cases.weights), self.n_clusters_
        require_memory(8 * n_rows * count, f"A matrix of {n_rows} x {count}")
        result, first = np.empty((n_rows, count)), 0
        for _, shares in cases.responsibilities(classes):
            result[first : first + len(shares)] = group_sums(shares, self.component_classes_, 1)
            first += len(shares)
        return result

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Return the log-likelihood of the cells that each row has."""
        cases, classes = self._query(X)
        return cases.expect(classes, "scores").wanted

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the weighted mean of `score_samples`. `y` is ignored."""
        scores = self.score_samples(X)
        weights = as_weights(sample_weight, len(scores), index=row_index(X))
        return float(
            np.average(scores, weights=None if weights is None else weights / weights.max())
        )

    def report(self, n_columns: int = 5) -> str:
        """Return a text that gives each class's size, and up to `n_columns` columns that mark it.

        It shows the mean and deviation of a numeric column, and the categories that are unusually
        common, beside the same figures for all rows. Rows count by their probabilities.
        """
        self._check_fitted()
        titles = self._titles_ or map(str, range(self.n_features_in_))
        return report(
            self._columns,
            self._totals,
            self.influences_,
            list(map(column_title, titles)),
            self.is_categorical_,
            self.categories_,
            check_int("n_columns", n_columns, 1),
        )

    def _kinds(self, width: int) -> tuple[str, ...]:
        """Return the covariance types to try for this many numeric columns that vary."""
        if not width:
            return ("diag",)
        if self.covariance_type != "auto":
            return (self.covariance_type,)
        return (*(kind for kind, most in _MOST_COLUMNS.items() if width <= most), "diag")

    def _check_job(self, table: Table, weights: Floats, settings: Settings) -> None:
        n_rows, width, count = table.shape[0], table.numbers.shape[1], settings.n_clusters
        require_rows(n_rows, count or 1)
        largest = count or min(settings.most, n_rows)
        size = 1 + 3 * width + sum(map(len, table.categories))
        if settings.kinds != ("diag",):
            size += width * width // (1 if "full" in settings.kinds else largest)
        require_memory(
            8 * largest * size * (_PARAMETER_COPIES + thread_limit(self.n_threads)),
            f"Fitting {'n' if count else 'max'}_clusters={largest} classes of {size} parameters",
        )
        if weights.sum() < 2 < np.count_nonzero(weights):
            warn_convergence(
                f"sample_weight adds up to {weights.sum():.3g}, and AutoClass counts weights as "
                "rows, so it sees almost no data. Scale them to add up to the number of rows."
            )

    def _cases(self, columns: Columns, modelled: Mask, table: Table, weights: Floats) -> Cases:
        numbers, n_threads = table.numbers.compress(modelled, axis=1), thread_limit(self.n_threads)
        return Cases.of(columns.only(modelled), numbers, table.codes, weights, n_threads)

    def _query(self, X: Any) -> tuple[Cases, Classes]:
        table = self._check_table(X)
        cases = self._cases(self._columns, self._modelled, table, np.ones(table.shape[0]))
        return cases, self._classes

    def _warn_of(self, run: Run) -> None:
        if self.n_clusters != "auto" and run.n_used < run.size:
            warn_convergence(
                f"Only {run.n_used} of the {run.size} classes are the most probable one of any "
                "row: X does not support more. Ask for fewer, or set n_clusters='auto'."
            )
        if not run.converged:
            warn_convergence(
                f"The best run did not converge in max_iter={self.max_iter} iterations. Increase "
                "max_iter or tol."
            )


def _weights(sample_weight: Any, table: Table) -> Floats:
    weights = as_weights(sample_weight, table.shape[0])
    if weights is None:
        return np.ones(table.shape[0])
    if weights.max() > _MOST_WEIGHT or weights.sum() > _MOST_WEIGHT:
        raise ValueError(
            f"sample_weight adds up to more than {_MOST_WEIGHT:g}, and AutoClass counts "
            "weights as rows. Scale them to add up to the number of observations."
        )
    return weights
