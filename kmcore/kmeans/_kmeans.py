"""`KMeans`: Lloyd's algorithm (Lloyd 1982), by default with momentum and from searched centers.

A fit opens its rows as a `Dataset`, takes its initializations from `kmcore.seeding`, and leaves the
work to `kmcore._lloyd.best_run`. ``predict``, ``transform`` and ``score`` are those of
`CenterModel`. `BlanksModel` takes over where rows have blanks, and `PlaceModel` on a globe.
"""

from __future__ import annotations

import copy
from typing import Any, Self

from kmcore._data import prepare_centers
from kmcore._haversine import places_of, unit_vectors
from kmcore._input import as_centers
from kmcore._lloyd import PlainSolver, best_run
from kmcore._mappings import guards_files
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import as_seed
from kmcore._threads import thread_limit
from kmcore.kmeans._blanks_model import BlanksModel
from kmcore.kmeans._place_model import PlaceModel, center_vectors


class KMeans(PlaceModel, BlanksModel):
    """Exact k-means clustering, with the same bits on every run.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str, array-like, callable or Iteration, default="auto"
        "auto" searches for good centers, on a weighted sample if the rows are many, and finds the
        optimum of one column. Any other value runs plain Lloyd on all rows: from "k-means++",
        "k-means||", "random", "segment-mean" or "segment-middle" (see `kmcore.seeding`), from
        given centers, or from those that a function ``init(X, n_clusters, random_state)`` returns.
        An `Iteration` that a `callback` received resumes its fit.
    n_init : int or "auto", default="auto"
        Initializations to try, keeping the one of least inertia. "auto" is 10 for "random" or a
        callable, and otherwise 1.
    max_iter : int, default=300
        The most iterations over all rows from one initialization.
    tol : float or "auto", default="auto"
        Stop when the centers' squared moves add up to at most `tol` times the mean weighted
        variance of the columns. "auto" is 1e-4, except in a large job with ``init="auto"``. That
        iterates with momentum, until the inertia has all but stopped falling.
    verbose : int or bool, default=0
        Show progress bars.
    random_state : int, RandomState, Generator or None, default=None
        None draws one seed from NumPy's global generator.
    copy_x : bool, default=True
        No effect: `X` is never modified.
    algorithm : {"auto", "lloyd", "elkan"}, default="auto"
        Affects time and memory alone. "lloyd" compares every row with every center, "elkan"
        keeps bounds to skip comparisons, and "auto" chooses among these and spatial boxes.
    metric : {"euclidean", "l2", "cosine", "haversine"}, default="euclidean"
        "cosine" is spherical k-means: rows count by their direction, and centers have unit
        length. A row of zeros is at distance 1 from every center, gets label 0 and moves none.
        "haversine" does the same for places on a globe. Rows and centers are then latitude and
        longitude in radians, centers are float64, and `transform` and `search` give angles.
    refine : bool, int or "auto", default="auto"
        "auto" lets ``init="auto"`` move misplaced centers, and False forbids that. True also
        searches past the best run's local optimum, by moving centers and single rows, and is never
        worse than "auto". An integer asks for so many times the effort of True.
    max_samples : int, optional
        Find the centers on a random sample of this many rows, then label all rows exactly.
    n_local_trials : int, optional
        Rows that k-means++ tries for each center; ``2 + int(log(n_clusters))`` by default.
        With it, ``init="auto"`` begins with k-means++. An `init` that does not use it warns.
    missing : {"error", "ignore"}, default="error"
        "ignore" accepts blanks (NaN, None or null) in dense rows in memory, under the Euclidean
        metric. Distances and means then use only the cells that are present, and a row without any
        gets the label -1. Rows without a blank give the same fit either way.
    n_threads : int, optional
        Overrides the automatic limit, which follows CPU affinity, CPU quota,
        ``OMP_NUM_THREADS`` and threadpoolctl. A task of Dask's takes one thread, or this many.
    memory_limit : int or str, optional
        Bytes, or a size such as "2GB", for reading a memmap, an HDF5 dataset, a Zarr or Dask array
        or anything with ``shape``, ``dtype`` and row slices. It covers the chunks, the state of
        each row, the centers and the labels, on each worker if there is a cluster. The default is
        400 MB plus 32 bytes a row, and at most a quarter of the memory. It never affects a result.
    callback : callable, optional
        Called with an `Iteration` before each iteration over all rows. Returning True ends the fit
        there. A fit with ``init=iteration`` ends as the unbroken run does.

    Attributes
    ----------
    cluster_centers_ : ndarray, shape (n_clusters, n_features)
        float32 if the rows are float32, smaller floats or 8-bit integers; otherwise float64.
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``. It is `out` if that was given, and else lazy for a Dask array.
    n_clusters_ : int
        The number of centers.
    inertia_, objective_ : float
        The weighted sum of squared distances, or of cosine distances, over all rows.
    n_iter_ : int
        The iterations over all rows in the best run, before any refinement.
    converged_ : bool
        False if `max_iter` or `callback` ended the run.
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

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "auto",
        metric: str = "euclidean",
        refine: bool | int | str = "auto",
        max_samples: int | None = None,
        n_local_trials: int | None = None,
        missing: str = "error",
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        callback: Any = None,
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
        self.refine = refine
        self.max_samples = max_samples
        self.n_local_trials = n_local_trials
        self.missing = missing
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.callback = callback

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
        metric = check_kmeans_metric(params.get("metric", "euclidean"), ("haversine",))
        data = as_centers(centers, threads, "centers")
        values = prepare_centers(data, metric, threads, "centers").astype(data.dtype)
        if metric == "haversine":
            center_vectors(values, "centers")
        if params.pop("n_clusters", len(values)) != len(values):
            raise ValueError(f"n_clusters differs from the {len(values)} centers. Leave it out.")
        # A frame keeps its names, by which a later fit matches the columns.
        init = values.copy() if data.labels is None else copy.deepcopy(centers)
        model = cls(len(values), **{"init": init, **params})
        model._store_fit(data, cluster_centers_=values)
        return model

    @guards_files
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, out: Any = None) -> Self:
        """Find the centers.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, or rows in a file or in Dask
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
        out : array-like of shape (n_samples,), optional
            Receives the labels: a NumPy array or memmap, an HDF5 dataset or a Zarr array, of any
            integer type that holds them. A pickle leaves out labels that are in a file or in Dask.

        Returns
        -------
        self
        """
        n_clusters = self._checked_params().n_clusters
        if self._has_places:
            return self._fit_places(X, sample_weight, out)
        settings = self._settings(n_clusters)
        initializer = self._initializer(n_clusters)
        if self.missing == "ignore" and self._fits_blanks(X, sample_weight, out):
            return self
        dataset = self._open(X, n_clusters, sample_weight, out)
        run = best_run(PlainSolver(dataset, settings), initializer, as_seed(self.random_state))
        self._store_run(dataset, run, out=out)
        return self

    def _fit_places(self, X: Any, sample_weight: Any, out: Any) -> Self:
        vectors, columns = self._as_vectors(X, sample_weight)
        model = KMeans.fit(self._on_sphere(X, columns), vectors, None, sample_weight, out=out)
        # Angles round the centers, which may decide a tie the other way.
        centers = places_of(model.cluster_centers_)
        model.cluster_centers_ = unit_vectors(centers)
        self._store_fit(
            columns,
            cluster_centers_=centers,
            labels_=KMeans.predict(model, vectors, out=out),
            inertia_=-KMeans.score(model, vectors, None, sample_weight),
            n_iter_=model.n_iter_,
            converged_=model.converged_,
        )
        return self
