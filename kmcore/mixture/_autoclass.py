"""The AutoClass estimator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kmcore._errors import not_fitted, warn_convergence
from kmcore._estimator._tables import TableClusterer
from kmcore._input import Table, as_weights, check_aligned, encode_table, row_index
from kmcore._memory import require_memory
from kmcore._parameters import as_seed, check_choice, check_int, check_level, check_real
from kmcore._progress import progress
from kmcore._threads import thread_limit
from kmcore.mixture._class_columns import Columns, survey
from kmcore.mixture._class_model import Cases, Classes, Expectation, Totals, maximize
from kmcore.mixture._class_report import influences, report
from kmcore.mixture._class_search import Run, Search

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Beside a set of totals for each thread, a search holds about this many arrays of their size.
_PARAMETER_COPIES = 16

# With more weight than this, rounding in the score outweighs the price of a class.
_MOST_WEIGHT = 1e12

# The progress bar's guess at the runs of EM in one search.
_USUAL_RUNS = 12


class AutoClass(TableClusterer):
    """A Bayesian mixture for numbers and categories that chooses its own number of classes.

    Within a class the columns are independent: numbers are Gaussian, and categories multinomial.
    A missing cell, or a category that the fit never saw, is evidence for no class.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of classes, or "auto" for the number with the best `score_`.
    categorical : list of names or positions, mask or True, optional
        The categorical columns. By default, those that do not hold numbers.
    max_clusters : int, default=50
        The most classes that "auto" considers.
    n_init : int, default=5
        Random starts for each number of classes that the search begins with.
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
        The Gaussians of the numeric columns. A constant column has its value and zero, and one
        without values has NaN.
    probabilities_ : list of ndarray, each of shape (n_clusters_, n_values)
        For each categorical column, the probabilities of its `categories_`.
    influences_ : ndarray, shape (n_clusters_, n_features)
        How much a column marks a class: its Kullback-Leibler divergence from all rows, in nats.
    score_ : float
        The Cheeseman-Stutz score, a lower bound on the log marginal likelihood. More is better.
    scores_ : dict
        The best score found for each number of classes that was tried.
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
    probabilities_: list[NDArray[np.float64]]
    influences_: NDArray[np.float64]
    score_: float
    scores_: dict[int, float]
    n_iter_: int
    converged_: bool

    # The fields of `Columns`, `Classes` and `Totals`, as plain tuples for the sake of pickles.
    _columns: tuple[Any, ...]
    _classes: tuple[Any, ...]
    _totals: tuple[Any, ...]

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        categorical: Any = None,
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
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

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
        count = self._fixed_count()
        most = check_int("max_clusters", self.max_clusters, 1)
        n_init = check_int("n_init", self.n_init, 1)
        max_iter = check_int("max_iter", self.max_iter, 1)
        tol = check_real("tol", self.tol, 0)
        check_level("verbose", self.verbose)
        table = encode_table(X, self.categorical)
        check_aligned(X=X, sample_weight=sample_weight)
        weights = _weights(sample_weight, table)
        self._check_job(table, weights, count, most)
        cases = self._cases(survey(table, weights), table, weights)
        with progress(_USUAL_RUNS, "AutoClass", self.verbose) as bar:
            search = Search(cases, as_seed(self.random_state), n_init, max_iter, tol, bar)
            run = search.free(most) if count is None else search.fixed(count)
        self._store_run(table, cases, run, dict(sorted(search.scores.items())))
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each row's most probable class; of equally probable ones, the lowest."""
        return self._evaluate(self._check_table(X), "labels").wanted

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each row's probability of each class."""
        table = self._check_table(X)
        n_rows, count = table.shape[0], self.n_clusters_
        require_memory(8 * n_rows * count, f"A matrix of {n_rows} x {count}")
        return self._evaluate(table, "shares").wanted

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Return the log-likelihood of the cells that each row has."""
        return self._evaluate(self._check_table(X), "scores").wanted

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
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        titles = self._titles_ or map(str, range(self.n_features_in_))
        return report(
            Columns(*self._columns),
            Totals(*self._totals),
            self.influences_,
            [f"column {title}" if title.isdigit() else title for title in titles],
            self.is_categorical_,
            self.categories_,
            check_int("n_columns", n_columns, 1),
        )

    def _fixed_count(self) -> int | None:
        if isinstance(self.n_clusters, str):
            check_choice("n_clusters", self.n_clusters, ["auto"])
            return None
        return check_int("n_clusters", self.n_clusters, 1)

    def _check_job(
        self, table: Table, weights: NDArray[np.float64], count: int | None, most: int
    ) -> None:
        n_rows = table.shape[0]
        if count is not None and n_rows < count:
            raise ValueError(
                f"n_samples={n_rows} should be >= n_clusters={count}. Ask for fewer classes, or "
                "pass more rows."
            )
        if weights.max() > _MOST_WEIGHT or weights.sum() > _MOST_WEIGHT:
            raise ValueError(
                f"sample_weight adds up to more than {_MOST_WEIGHT:g}, and AutoClass counts "
                "weights as rows. Scale them to add up to the number of observations."
            )
        largest = count or min(most, n_rows)
        size = 1 + 3 * table.numbers.shape[1] + sum(map(len, table.categories))
        require_memory(
            8 * largest * size * (_PARAMETER_COPIES + thread_limit(self.n_threads)),
            f"Fitting {'n' if count else 'max'}_clusters={largest} classes of {size} parameters",
        )
        if weights.sum() < 2 < np.count_nonzero(weights):
            warn_convergence(
                f"sample_weight adds up to {weights.sum():.3g}, and AutoClass counts weights as "
                "rows, so it sees almost no data. Scale them to add up to the number of rows."
            )

    def _cases(self, columns: Columns, table: Table, weights: NDArray[np.float64]) -> Cases:
        numbers = columns.standardize(table.numbers)
        return Cases(columns, numbers, table.codes, weights, thread_limit(self.n_threads))

    def _evaluate(self, table: Table, wanted: str) -> Expectation:
        cases = self._cases(Columns(*self._columns), table, _weights(None, table))
        return cases.expect(Classes(*self._classes), wanted)

    def _store_run(self, table: Table, cases: Cases, run: Run, scores: dict[int, float]) -> None:
        columns = cases.columns
        classes = run.classes.take(np.argsort(-run.classes.weights, kind="stable"))
        _, _, totals, labels = cases.expect(classes, "labels")
        whole = maximize(columns, totals.pooled())
        scales = np.where(np.isnan(columns.scales), 0 * np.abs(columns.centers), columns.scales)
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
        self._store_table_fit(
            table,
            n_clusters_=run.size,
            labels_=labels,
            weights_=classes.weights.copy(),
            means_=columns.centers + scales * classes.means,
            deviations_=scales * np.sqrt(classes.variances),
            probabilities_=columns.split(classes.probabilities),
            influences_=influences(columns, classes, whole, totals, table.is_categorical),
            score_=run.score,
            scores_=scores,
            n_iter_=run.n_iter,
            converged_=run.converged,
            _columns=tuple(columns),
            _classes=tuple(classes),
            _totals=tuple(totals),
        )


def _weights(sample_weight: Any, table: Table) -> NDArray[np.float64]:
    weights = as_weights(sample_weight, table.shape[0])
    return np.ones(table.shape[0]) if weights is None else weights
