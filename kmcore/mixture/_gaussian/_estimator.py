"""The public class of the Gaussian mixture, with scikit-learn's parameters.

`fit` runs EM (Dempster, Laird and Rubin 1977) from each initialization, and keeps the run with the
highest likelihood.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Int32s
from kmcore._data import MemoryDataset
from kmcore._errors import require_rows, warn_convergence
from kmcore._estimator import derived
from kmcore._input import as_centers, as_known_labels, as_weights, in_named_order, row_index
from kmcore._memory import require_memory
from kmcore._numerics import log
from kmcore._parameters import (
    AUTO,
    COUNT,
    DEFERRED,
    FLAG,
    NON_NEGATIVE,
    NONE,
    Rules,
    as_seed,
    check_int,
    choice,
    integer,
)
from kmcore._progress import progress
from kmcore.mixture._gaussian._attributes import (
    COVARIANCE_NAMES,
    StoredMixture,
    checksums,
    covariance_type_of,
    float_type,
)
from kmcore.mixture._gaussian._components import Components, as_covariances, as_proportions
from kmcore.mixture._gaussian._covariances import COVARIANCE_TYPES, CovarianceForm
from kmcore.mixture._gaussian._em import EmSteps, Ridge, Run, em
from kmcore.mixture._gaussian._initialization import INIT_PARAMS, MixtureInitializer
from kmcore.mixture._gaussian._scales import ColumnScales
from kmcore.seeding._rows import source_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Beside a set of totals for each thread, a fit holds about this many arrays like its covariances.
_PARAMETER_COPIES = 10

# The gain in mean log-likelihood that tol="auto" may leave: this for each coordinate of the means,
# since each adds its own error, and at most scikit-learn's default for a single step.
_TOL_PER_COORDINATE, _LOOSEST_TOL = 5e-5, 1e-3


class GaussianMixture(StoredMixture):
    """A mixture of Gaussians fitted by EM, with the same bits on every run.

    Parameters
    ----------
    n_components : int, optional
        By default the number of classes in `known_labels`, or 1 without labels.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one matrix for all, a variance for each component and column,
        or a variance for each component.
    tol : float or "auto", default="auto"
        Stop when the mean log-likelihood changes by less than this. "auto" stops when all the gain
        still to come is estimated at less than 1e-3, or less for a small model.
    reg_covar : float or "auto", default="auto"
        Added to every variance, so that no covariance is singular. "auto" adds about a millionth of
        each column's own variance, not counting wide gaps between groups.
    max_iter : int, default=1000
        The most iterations of one restart. With 0, the model keeps its initial parameters.
    n_init : int, default=1
        Restarts to run, keeping the one with the greatest `lower_bound_`.
    init_params : {"auto", "kmeans", "k-means++", "random_from_data", "random"}, default="auto"
        The first responsibilities. "auto" compares round, parallel and unequal clusters on a
        sample, whatever the columns' units. The others take the clusters of `KMeans`, the nearest
        of some rows that k-means++ or chance picks, or random numbers.
    weights_init : array-like of shape (n_components,), optional
    means_init : array-like of shape (n_components, n_features), optional
    precisions_init : array-like, shaped like `covariances_`, optional
        Each of these three replaces that part of the initialization.
    random_state : int, RandomState, Generator or None, default=None
        For the initializations and `sample`. None draws a seed from NumPy's global generator.
    warm_start : bool, default=False
        A later fit makes one run, from the present parameters.
    verbose : int or bool, default=0
        Show progress bars.
    verbose_interval : int, default=10
        Iterations between updates of the lower bound that the bar shows.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    weights_ : ndarray, shape (n_components,)
        This and the next four are float32 for float32 input, otherwise float64.
    means_ : ndarray, shape (n_components, n_features)
    covariances_ : ndarray
        Of shape (k, d, d), (d, d), (k, d) or (k,), in the order of the types above.
    precisions_ : ndarray
        Their inverses.
    precisions_cholesky_ : ndarray
        The upper triangular U with ``U @ U.T`` the precision, or else its square root. Edit any one
        of these three, and the next call of a method brings the other two in line.
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``, except that labelled rows keep their component.
    lower_bounds_ : list of float
        The weighted mean log-likelihood at the start of each iteration.
    lower_bound_ : float
        The last of them.
    objective_ : float
        Minus `lower_bound_`, so that less is better.
    cluster_centers_, n_clusters_
        `means_` and their number, under the names that other estimators use. To move a component,
        assign to `means_`.
    n_iter_ : int
    converged_ : bool
    classes_, cluster_classes_ : ndarray
        The distinct `known_labels`, and the class of each component, as in `SeededKMeans`.
    n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import GaussianMixture
    >>> X = [[0], [1], [2], [10], [14], [18]]
    >>> model = GaussianMixture(2).fit(X, known_labels=["narrow", *[None] * 4, "wide"])
    >>> model.means_.round().tolist(), model.predict_classes([[1], [5]]).tolist()
    ([[1.0], [14.0]], ['narrow', 'wide'])
    """

    _accepts_sparse: ClassVar[bool] = False

    lower_bound_: float
    lower_bounds_: list[float]
    n_iter_: int
    converged_: bool
    classes_: NDArray[Any]
    cluster_classes_: NDArray[Any]

    _rules: ClassVar[Rules] = {
        "n_components": COUNT | NONE,
        "covariance_type": choice(*COVARIANCE_TYPES),
        "tol": AUTO | NON_NEGATIVE,
        "reg_covar": AUTO | NON_NEGATIVE,
        "max_iter": integer(0),
        "init_params": choice(*INIT_PARAMS),
        "weights_init": DEFERRED,
        "means_init": DEFERRED,
        "precisions_init": DEFERRED,
        "warm_start": FLAG,
        "verbose_interval": COUNT,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        covariance_type: str = "full",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 1000,
        n_init: int = 1,
        init_params: str = "auto",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_threads = n_threads

    @derived
    def cluster_centers_(self) -> NDArray[Any]:
        """The same as `means_`."""
        return self.means_

    @derived
    def objective_(self) -> float:
        """What the fit lowers: minus `lower_bound_`."""
        return -self.lower_bound_

    @classmethod
    def from_parameters(
        cls,
        weights: Any,
        means: Any,
        covariances: Any,
        *,
        covariance_type: str | None = None,
        **params: Any,
    ) -> Self:
        """Return a mixture that predicts, scores and samples without a fit.

        Parameters
        ----------
        weights : array-like of shape (n_components,)
        means : array-like or data frame, shape (n_components, n_features)
        covariances : array-like, shaped like `covariances_`
        covariance_type : str, optional
            Needed only where `covariances` could be either "tied" or "diag".
        **params
            Other parameters of the constructor, such as `random_state`.

        Returns
        -------
        GaussianMixture
        """
        centers = as_centers(means, 1, "means")
        count, n_columns = centers.shape
        if covariance_type is None:
            covariance_type = covariance_type_of(covariances, count, n_columns)
        model = cls(count, covariance_type=covariance_type, **params)
        model._checked_params()
        form = CovarianceForm(covariance_type, count, n_columns, 1)
        weights = in_named_order(weights, "weights", row_index(means), range(count))
        checked = as_covariances("covariances", covariances, form, centers, "means")
        model.weights_ = as_proportions("weights", weights, count).astype(centers.dtype)
        model.means_ = np.array(centers.values, centers.dtype)
        model.covariances_ = checked.astype(float_type(covariances))
        if centers.names is not None:
            model.feature_names_in_ = centers.names
        model._components()
        return model

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, known_labels: Any = None
    ) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            Stands for `known_labels` if it has missing entries, such as None or NaN. Any other `y`
            is ignored, so that the truth that a search passes for its scorer stays out of the fit.
        sample_weight : array-like of shape (n_samples,), optional
            Weights act like repeated rows.
        known_labels : array-like of shape (n_samples,), optional
            A labelled row belongs to its class's component alone, and the labelled rows start that
            component. -1, None and NaN mean unlabelled. Whole numbers that all lie from 0 to
            ``n_components - 1`` are component numbers; other labels take them in sorted order.

        Returns
        -------
        self
        """
        self._checked_params()
        source, _ = source_to_cluster(X, 1, sample_weight, "euclidean", self.n_threads)
        labels = as_known_labels(known_labels, y, source.data.shape[0], row_index(X))
        count = labels.count_clusters(self.n_components, 1, "n_components")
        form = self._check_job(source, count)
        if len(labels.classes) > count:
            raise ValueError(
                f"known_labels holds {len(labels.classes)} classes, but n_components={count}. Ask "
                "for at least one component a class, and mark unlabelled rows with -1, None or NaN."
            )
        known = labels.clusters_of_rows(count) if len(labels.classes) else None
        run = self._best_run(X, source, known, form)
        self._store_run(
            source,
            known,
            run,
            classes_=labels.classes,
            cluster_classes_=labels.classes_of_clusters(count),
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each row's most probable component; of equally probable ones, the lowest."""
        return self._evaluate(self._query(X), "labels")[1]

    def predict_classes(self, X: Any) -> NDArray[Any]:
        """Return the class of each row's most probable component, as `SeededKMeans` does."""
        labels = self.predict(X)
        return self.cluster_classes_[labels]

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """Return each row's probability of each component, in the float type of `X`."""
        source = self._query(X)
        n_rows, count = source.data.shape[0], len(self.means_)
        require_memory(
            source.data.dtype.itemsize * n_rows * count, f"A matrix of {n_rows} x {count}"
        )
        return self._evaluate(source, "responsibilities")[1]

    def score_samples(self, X: Any) -> NDArray[Any]:
        """Return the logarithm of the density at each row, in the float type of `X`."""
        return self._evaluate(self._query(X), "scores")[1]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the weighted mean of `score_samples`. `y` is ignored."""
        return self._evaluate(self._query(X, sample_weight), None)[0]

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Return the Bayesian information criterion; less is better. Weights count as rows."""
        deviance, n_rows, n_parameters = self._deviance(X, sample_weight)
        return deviance + n_parameters * float(log(n_rows))

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Return Akaike's information criterion; less is better. Weights count as rows."""
        deviance, _, n_parameters = self._deviance(X, sample_weight)
        return deviance + 2 * n_parameters

    def sample(self, n_samples: int = 1) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """Draw rows from the mixture. An integer `random_state` gives the same ones every time.

        Returns
        -------
        X : ndarray, shape (n_samples, n_features)
            In the order of their components, and in the float type of `means_`.
        y : ndarray of int32, shape (n_samples,)
            The component of each.
        """
        components = self._components()
        n_rows = check_int("n_samples", n_samples, 1)
        require_memory(16 * n_rows * (2 + self.n_features_in_), f"A sample of {n_rows} rows")
        rows, labels = components.sample(n_rows, as_seed(self.random_state))
        return rows.astype(float_type(self.means_), copy=False), labels

    def _check_job(self, source: MemoryDataset, count: int) -> CovarianceForm:
        n_rows, n_columns = source.data.shape
        self._check_sparse(source.data)
        require_rows(n_rows, count, "n_components")
        form = CovarianceForm(str(self.covariance_type), count, n_columns, source.n_threads)
        size = math.prod(form.shape) + count * n_columns
        require_memory(
            8 * size * (_PARAMETER_COPIES + source.n_threads),
            f"Fitting {count} components of {n_columns} columns with {form.kind} covariances",
        )
        return form

    def _best_run(
        self, X: Any, source: MemoryDataset, known: Int32s | None, form: CovarianceForm
    ) -> Run:
        scales = functools.cache(lambda: ColumnScales.of(source))
        amount, tol = (None if isinstance(v, str) else float(v) for v in (self.reg_covar, self.tol))
        ridge = scales().ridge(source, form.kind) if amount is None else Ridge(amount)
        limit = tol
        if limit is None:
            n_coordinates = form.n_components * max(int(scales().varies.sum()), 1)
            limit = min(_TOL_PER_COORDINATE * n_coordinates, _LOOSEST_TOL)
        max_iter, interval = int(self.max_iter), int(self.verbose_interval)

        def run_from(initial: Components, score: float = -math.inf) -> Run:
            steps = EmSteps(source, known, form, ridge)
            with progress(max_iter, "EM", self.verbose) as bar:
                return em(
                    steps, initial, score, max_iter, limit, bar, interval, projects=tol is None
                )

        if self.warm_start and self.__sklearn_is_fitted__():
            return run_from(self._warm_start(X, form), getattr(self, "lower_bound_", -math.inf))
        given = self.weights_init, self.means_init, self.precisions_init
        initializer = MixtureInitializer(
            source, known, form, ridge, scales, str(self.init_params), *given
        )
        seed, restarts = as_seed(self.random_state), range(self.n_init if initializer.varies else 1)
        runs = (run_from(initializer.make(seed, restart, self.verbose)) for restart in restarts)
        return max(runs, key=lambda run: run.score)

    def _warm_start(self, X: Any, form: CovarianceForm) -> Components:
        self._query(X)
        if form.kind != self._covariance_type_:
            raise ValueError(
                f"warm_start cannot go on from {self._covariance_type_!r} covariances with "
                f"covariance_type={form.kind!r}. Turn it off for this fit."
            )
        return self._components(form)

    def _store_run(
        self, source: MemoryDataset, known: Int32s | None, run: Run, **attributes: Any
    ) -> None:
        form, dtype = run.components.form, source.data.dtype
        precise = *run.components[1:], run.covariances, form.precisions(run.components.factors)
        with np.errstate(over="ignore", under="ignore"):
            rounded = [array.astype(dtype, copy=False) for array in precise]
        if not all(np.isfinite(array).all() for array in rounded):
            raise ValueError(
                f"The covariances or their inverses lie beyond the range of {dtype}. Rescale X"
                + (", or convert it to float64." if dtype == np.float32 else ".")
            )
        weights, means, factors, covariances, precisions = rounded
        # Labels come from the parameters as they are stored, so that `predict` agrees.
        stored = Components(form, *(array.astype(np.float64) for array in rounded[:3]))
        _, labels = stored.native().evaluate(
            source.rows, None, known, "labels", np.float64, source.n_threads
        )
        if n_empty := np.count_nonzero(run.components.weights == 0):
            warn_convergence(
                f"{n_empty} of the {len(weights)} components have no weight: X has too few "
                "distinct rows of positive weight, or they began far from every row."
            )
        if run.scores and not run.converged:
            warn_convergence(
                f"The best restart did not converge in max_iter={self.max_iter} iterations. "
                "Increase max_iter or tol, or try another initialization."
            )
        self._store_fit(
            source.data,
            weights_=weights,
            means_=means,
            covariances_=covariances,
            precisions_=precisions,
            precisions_cholesky_=factors,
            _covariance_type_=form.kind,
            _checksums_=checksums(dict(zip(COVARIANCE_NAMES, rounded[2:], strict=True))),
            labels_=labels,
            lower_bound_=run.score,
            lower_bounds_=run.scores,
            n_iter_=len(run.scores),
            converged_=run.converged,
            **attributes,
        )

    def _query(self, X: Any, sample_weight: Any = None) -> MemoryDataset:
        threads = self._fitted_form().n_threads
        data = self._check_rows(X, threads)
        return MemoryDataset(
            data, as_weights(sample_weight, data.shape[0], index=row_index(X)), "euclidean", threads
        )

    def _evaluate(self, source: MemoryDataset, wanted: str | None) -> tuple[float, Array]:
        mixture = self._components().native()
        return mixture.evaluate(
            source.rows, source.weights, None, wanted, source.data.dtype, source.n_threads
        )

    def _deviance(self, X: Any, sample_weight: Any) -> tuple[float, float, int]:
        """Return -2 times the log-likelihood, the number of rows, and that of parameters."""
        source = self._query(X, sample_weight)
        weight = source.data.shape[0] if source.weights is None else source.weights.sum()
        n_rows = source.in_users_units(float(weight))
        score, _ = self._evaluate(source, None)
        return -2 * score * n_rows, n_rows, self._n_parameters()
