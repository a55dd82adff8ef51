"""The k-means estimator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from kmcore._errors import warn_convergence
from kmcore._estimator import Clusterer, DistanceTransformer
from kmcore._input import as_centers, as_weights
from kmcore._lloyd import METRICS, MemoryShard, lloyd, prepare_centers, settle
from kmcore._parameters import as_seed, check_choice, check_flag, check_int, check_real
from kmcore._progress import progress
from kmcore._random import Purpose, draw_distinct, stream_for
from kmcore._threads import thread_limit
from kmcore.kmeans._assign import pair_up
from kmcore.seeding._rows import source_to_cluster
from kmcore.seeding._starts import Starts

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._lloyd import Outcome, Source

_ALGORITHMS = ("auto", "lloyd", "elkan")

# Engines are chosen as if a fit took this many iterations, unless it may take fewer.
_TYPICAL_ITERATIONS = 30


class _Run(NamedTuple):
    outcome: Outcome
    labels: NDArray[np.int32]
    cost: int


class KMeans(DistanceTransformer, Clusterer):
    """Exact k-means clustering, with the same bits on every run.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str, array-like or callable, default="k-means++"
        "k-means++", "random", "segment-mean" or "segment-middle" (see `kmcore.seeding`), the
        starting centers, or a function ``init(X, n_clusters, random_state)`` that returns them.
    n_init : int or "auto", default="auto"
        Starts to try, keeping the one of least inertia. "auto" is 10 for "random" or a
        callable, and otherwise 1.
    max_iter : int, default=300
        The most iterations from one start.
    tol : float, default=1e-4
        Stop when the centers' squared moves add up to at most `tol` times the mean weighted
        variance of the columns.
    verbose : int or bool, default=0
        Show progress bars.
    random_state : int, RandomState, Generator or None, default=None
        None draws one seed from NumPy's global generator.
    copy_x : bool, default=True
        No effect: `X` is never modified.
    algorithm : {"auto", "lloyd", "elkan"}, default="auto"
        Affects time and memory alone. "lloyd" compares every row with every center, "elkan"
        keeps bounds to skip comparisons, and "auto" chooses among these and spatial boxes.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" is spherical k-means: rows count by their direction, and centers have unit
        length. A row of zeros is at distance 1 from every center, gets label 0 and moves none.
    max_samples : int, optional
        Find the centers on a random sample of this many rows, then label all rows exactly.
    n_local_trials : int, optional
        Rows that k-means++ tries for each center; ``2 + int(log(n_clusters))`` by default.
    n_threads : int, optional
        Overrides the automatic limit, which follows CPU affinity, CPU quota,
        ``OMP_NUM_THREADS`` and threadpoolctl.

    Attributes
    ----------
    cluster_centers_ : ndarray, shape (n_clusters, n_features)
        float32 for float32 input, otherwise float64.
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``.
    inertia_ : float
        The weighted sum of squared distances, or of cosine distances, over all rows.
    n_iter_ : int
    converged_ : bool
        False if `max_iter` ended the run.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 0], [9, 2]])
    >>> sorted(model.cluster_centers_.tolist()), model.inertia_
    ([[0.0, 1.0], [9.0, 1.0]], 4.0)
    """

    inertia_: float
    n_iter_: int
    converged_: bool

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "auto",
        metric: str = "euclidean",
        max_samples: int | None = None,
        n_local_trials: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.max_samples = max_samples
        self.n_local_trials = n_local_trials
        self.n_threads = n_threads

    @classmethod
    def from_centers(cls, centers: Any, **params: Any) -> Self:
        """Return a model that predicts with a copy of these centers, without a fit.

        Parameters
        ----------
        centers : array-like or data frame, shape (n_clusters, n_features)
        **params
            Other parameters of the constructor, such as `metric`. Unless `init` is among them,
            a later ``fit`` starts from the centers.
        """
        threads = thread_limit(params.get("n_threads"))
        metric = check_choice("metric", params.get("metric", "euclidean"), METRICS)
        data = as_centers(centers, threads, "centers")
        values = prepare_centers(data, metric, threads, "centers").astype(data.dtype)
        if params.pop("n_clusters", len(values)) != len(values):
            raise ValueError(f"n_clusters differs from the {len(values)} centers. Leave it out.")
        model = cls(len(values), **{"init": values.copy(), **params})
        model._store_fit(data, cluster_centers_=values)
        return model

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centers.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        self._check_parameters()
        starts = Starts(self.init, self.n_init, self.n_local_trials, int(self.n_clusters))
        source, n_clusters = source_to_cluster(
            X, self.n_clusters, sample_weight, self.metric, self.n_threads
        )
        seed = as_seed(self.random_state)
        sample = self._sample(source, seed)
        runs = (self._run(sample, starts, seed, attempt) for attempt in range(starts.count))
        best = min(runs, key=lambda run: run.cost)
        if sample is not source:
            best = self._extend(source, best.outcome)
        if best.outcome.n_empty:
            source.check_told_apart()
            warn_convergence(
                f"Number of distinct clusters ({n_clusters - best.outcome.n_empty}) found smaller "
                f"than n_clusters ({n_clusters}): X has no more distinct rows of positive weight."
            )
        self._store_fit(
            source.data,
            cluster_centers_=best.outcome.centers.astype(source.data.dtype, copy=False),
            labels_=source.final_labels(best.labels),
            inertia_=source.inertia(best.cost),
            n_iter_=best.outcome.n_iter,
            converged_=best.outcome.converged,
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return the index of each row's nearest center; of equally near ones, the lowest."""
        source, centers = self._query(X)
        return source.label(centers)

    def transform(self, X: Any) -> Any:
        """Return each row's distance (not squared) to each center, one column a center."""
        source, centers = self._query(X)
        return self._wrap_output(source.distance_matrix(centers), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows, so that more is better. `y` is ignored."""
        source, centers = self._query(X, sample_weight)
        return -source.inertia(source.cost(centers, source.label(centers)))

    def _check_parameters(self) -> None:
        n_clusters = check_int("n_clusters", self.n_clusters, 1)
        check_int("max_iter", self.max_iter, 1)
        check_real("tol", self.tol, 0)
        check_flag("copy_x", self.copy_x)
        check_choice("algorithm", self.algorithm, _ALGORITHMS)
        if not isinstance(self.verbose, bool | np.bool_):
            check_int("verbose", self.verbose, 0)
        if self.max_samples is not None:
            check_int("max_samples", self.max_samples, n_clusters)

    def _sample(self, source: Source, seed: int) -> Source:
        """Return the rows to find centers on. Those of positive weight are drawn evenly."""
        n_rows = source.data.shape[0]
        if self.max_samples is None or self.max_samples >= n_rows:
            return source
        chances = None if source.weights is None else np.sign(source.weights)
        stream = stream_for(seed, Purpose.SAMPLE)
        rows = draw_distinct(stream, int(self.max_samples), n_rows, chances, source.n_threads)
        return source.subset(np.sort(rows))

    def _run(self, source: Source, starts: Starts, seed: int, attempt: int) -> _Run:
        max_iter = int(self.max_iter)
        start = starts.make(source, seed, attempt, self.verbose)
        shard = MemoryShard(source, str(self.algorithm), 1 + min(max_iter, _TYPICAL_ITERATIONS))
        shard.adopt(start)
        centers = start.centers
        del start  # Its distances take as much memory as a few columns do.
        with progress(max_iter, "k-means", self.verbose) as bar:
            outcome = lloyd(shard, centers, max_iter, float(self.tol), bar)
        return _Run(outcome, shard.labels(), shard.cost())

    def _extend(self, source: Source, outcome: Outcome) -> _Run:
        """Label all rows with the centers of a sample."""
        shard = MemoryShard(source, str(self.algorithm), 1)
        centers, totals = settle(shard, outcome.centers)
        outcome = outcome._replace(centers=centers, n_empty=len(totals.empty_clusters()))
        return _Run(outcome, shard.labels(), shard.cost())

    def _query(self, X: Any, sample_weight: Any = None) -> tuple[Source, NDArray[Any]]:
        threads = thread_limit(self.n_threads)
        data = self._check_rows(X, threads)
        weights = as_weights(sample_weight, data.shape[0])
        return pair_up(
            data, weights, self.cluster_centers_, "cluster_centers_", self.metric, threads
        )
