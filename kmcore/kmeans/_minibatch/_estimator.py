"""`MiniBatchKMeans`: mini-batch k-means (Sculley 2010), with ``fit`` and ``partial_fit``."""

from __future__ import annotations

import math
import sys
from typing import Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array
from kmcore._data import Dataset, Limits, MemoryDataset, cost_as_float, group_means, load_rows
from kmcore._errors import warn_caller
from kmcore._estimator import Schema, one_at_a_time, record
from kmcore._input import copy_of
from kmcore._lloyd import CallbackRunner
from kmcore._mappings import guards_files
from kmcore._parameters import COUNT, FLAG, NON_NEGATIVE, NONE, Rules, as_seed, integer
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key
from kmcore.kmeans._base import warn_if_empty
from kmcore.kmeans._center_model import CenterModel
from kmcore.kmeans._minibatch._batches import BatchSampler, Labelling
from kmcore.kmeans._minibatch._regrouping import step_and_regroup
from kmcore.kmeans._minibatch._running_means import RunningMeans, Schedule
from kmcore.seeding._initializer import Initializer, seeding_name
from kmcore.seeding._rows import rows_to_cluster

# As in scikit-learn: the restarts of n_init="auto" without k-means++, and the seeding's sample as
# a multiple of the batch or of the clusters.
_RANDOM_RESTARTS = 3
_SAMPLE_FACTOR = 3

# So many rows give the variance to a few percent, which is enough for `tol`.
_VARIANCE_ROWS = 4096


class MiniBatchKMeans(CenterModel):
    """K-means from small random batches, or from a sequence of chunks.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str, array-like or callable, default="k-means++"
        As for `KMeans`, on a sample. For "k-means++" the sample favors far rows, which one pass
        over all rows finds, so that a small, far group is not missed.
    max_iter : int, default=100
        The batches of a fit hold at most this many times as many rows as `X`.
    batch_size : int, default=1024
    verbose : int or bool, default=0
        Show progress bars.
    compute_labels : bool, default=True
        Whether to keep `labels_`. `fit` labels all rows either way, to leave no cluster empty.
    random_state : int, RandomState, Generator or None, default=None
    tol : float, default=0.0
        If positive, stop when the centers' squared moves in one step add up to at most `tol`
        times the mean weighted variance of the columns. As in scikit-learn, the moves are those
        that plain running means would make.
    max_no_improvement : int or None, default=10
        Stop after this many batches in a row that do not lower the smoothed inertia.
    init_size : int, optional
        Rows in the sample for `init`: three times the larger of `batch_size` and `n_clusters` by
        default.
    n_init : int or "auto", default="auto"
        Initializations to try; the one of least inertia on a sample is run. "auto" is 3 for
        "random" or a callable, and otherwise 1.
    reassignment_ratio : float, default=0.01
        A center that attracts less than this fraction of what the largest does moves to split
        another cluster, unless its own rows lie far from the other centers. With 0, no center
        is reassigned, and `partial_fit` never regroups the centers for an unusual chunk.
    metric : {"euclidean", "l2", "cosine"}, default="euclidean"
        As for `KMeans`.
    n_threads, memory_limit
        As for `KMeans`. A pass over a file fetches as many batches as there is room for.
    callback : callable, optional
        As for `KMeans`, before each batch of `fit`. Its ``n_iter`` counts the batches done, and its
        ``start`` is 0. Returning True ends the batches; all rows are still labelled.

    Attributes
    ----------
    cluster_centers_ : ndarray, shape (n_clusters, n_features)
        Of the type that `KMeans` gives for the rows of `fit`, or of the first chunk.
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``; after `partial_fit`, for the last chunk. Needs `compute_labels`.
    n_clusters_ : int
    inertia_, objective_ : float
        Of the same rows, exactly. After `partial_fit` it needs `compute_labels` too.
    n_steps_ : int
        Batches and chunks so far.
    n_iter_ : int
        The rows in the batches of `fit`, as a multiple of those of `X`, rounded up.
    converged_ : bool
        False if `max_iter` or `callback` ended `fit`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, random_state=0)
    >>> for chunk in [[0], [90]], [], [[2], [92], [94]]:
    ...     model = model.partial_fit(chunk)
    >>> sorted(model.cluster_centers_.tolist())
    [[1.0], [92.0]]
    """

    inertia_: float
    n_steps_: int
    n_iter_: int
    converged_: bool

    # The other fields of `RunningMeans`, with weights in units of 2**exponent.
    _progress_: dict[str, Any]

    _stored_as: ClassVar[Schema] = {
        "running_means": (
            "_progress_",
            record(
                dict,
                "weights",
                "lengths",
                "seed",
                offered_weights="offered",
                is_float32="round_to_float",
                rows_since_review="unreviewed",
                weight_exponent="exponent",
            ),
        )
    }

    _rules: ClassVar[Rules] = {
        "batch_size": COUNT,
        "compute_labels": FLAG,
        "max_no_improvement": integer(0) | NONE,
        "init_size": COUNT | NONE,
        "reassignment_ratio": NON_NEGATIVE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        callback: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.callback = callback

    @guards_files
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, out: Any = None) -> Self:
        """Find the centers, forgetting any earlier rows.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, or rows in a file or in Dask
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
        out : array-like of shape (n_samples,), optional
            Receives the labels, as in `KMeans.fit`.

        Returns
        -------
        self
        """
        schedule = self._schedule()
        if out is not None and not self.compute_labels:
            raise ValueError("out would get no labels, since compute_labels is False.")
        limits = Limits.of(self.n_threads, self.memory_limit)
        source, sampler, means = self._begin(X, sample_weight, out, limits, schedule.batch_size)
        size = min(schedule.batch_size, sampler.n_rows)
        variance = schedule.tol and _mean_variance(sampler.sample(means.seed, _VARIANCE_ROWS))
        callback = CallbackRunner(self.callback, source.data.dtype).for_restart(0)
        with progress(schedule.most_steps(sampler.n_rows), "mini-batch", self.verbose) as bar:
            converged = schedule.run(means, sampler, variance, bar, callback)
        # Later chunks weigh against each of these rows once, however often it was drawn.
        means.fade(sampler.total / (means.offered.max() or 1))
        final = _label(sampler, means, relocate=True)
        warn_if_empty(source, len(means.centers), final.n_empty)
        state = _state(means, source.weight_exponent)
        if self.compute_labels:
            state["labels_"] = source.labels(final.centers, final.labels, out)
        self._store_fit(
            source.data,
            **state,
            inertia_=final.inertia,
            n_iter_=-(-means.n_steps * size // sampler.n_rows),
            converged_=converged,
        )
        return self

    @one_at_a_time
    @guards_files
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a chunk of rows, as one batch, to the means of their nearest centers.

        The first chunk also seeds the centers, so it needs `n_clusters` rows or more. A chunk
        without rows changes nothing, and neither does a call that raises. A chunk in a file or in
        Dask is loaded, if `memory_limit` has room for it. Calls from several threads take turns.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        ratio = self._schedule().reassignment_ratio
        if _has_no_rows(X):
            return self
        is_first = not self.__sklearn_is_fitted__()
        limits = Limits.of(self.n_threads, self.memory_limit)
        X = load_rows(X, limits)
        source: Dataset
        if is_first:
            unlimited = limits._replace(memory=None)
            source, sampler, means = self._begin(X, sample_weight, None, unlimited, sys.maxsize)
            earlier, exponent = means.centers, source.weight_exponent
        else:
            source, earlier, means, exponent = self._resume(X, sample_weight)
            sampler = BatchSampler(source)
        if sampler.total:  # Rows of zeros have no weight under the cosine metric.
            batch = sampler.whole.scaled(source.weight_exponent - exponent)
            step_and_regroup(means, earlier, batch, ratio)
        kept = {name: old for name, old in vars(self).items() if name in ("n_iter_", "converged_")}
        relocate = is_first and ratio > 0
        if relocate or self.compute_labels:
            final = _label(sampler, means, relocate)
            if self.compute_labels:
                kept |= {"labels_": final.labels, "inertia_": final.inertia}
        self._store_fit(source.data, **_state(means, exponent), **kept)
        return self

    def _schedule(self) -> Schedule:
        params = self._checked_params()
        patience = math.inf if params.max_no_improvement is None else params.max_no_improvement
        return Schedule(
            params.batch_size, params.max_iter, params.tol, patience, params.reassignment_ratio
        )

    def _sample_size(self, n_clusters: int) -> int:
        if self.init_size is None:
            return _SAMPLE_FACTOR * max(int(self.batch_size), n_clusters)
        if (size := int(self.init_size)) >= n_clusters:
            return size
        message = (
            f"init_size={size} should be larger than n_clusters={n_clusters}, so the centers are "
            f"drawn from {_SAMPLE_FACTOR * n_clusters} rows."
        )
        warn_caller(RuntimeWarning(message))
        return _SAMPLE_FACTOR * n_clusters

    def _begin(
        self, X: Any, sample_weight: Any, out: Any, limits: Limits, batch_size: int
    ) -> tuple[Dataset, BatchSampler, RunningMeans]:
        """Check the first rows, seed the centers, and prepare to draw batches of this size."""
        n_clusters = int(self.n_clusters)
        initializer = Initializer(self.init, self.n_init, None, n_clusters)
        n_restarts = (
            min(initializer.count, _RANDOM_RESTARTS) if self.n_init == "auto" else initializer.count
        )
        size = self._sample_size(n_clusters)

        def reserve(dataset: Dataset) -> None:
            dataset.reserve_labels(n_clusters, out)

        source, _ = rows_to_cluster(
            X,
            n_clusters,
            sample_weight,
            self.metric,
            limits,
            reserve if self.compute_labels else None,
        )
        sampler, seed = BatchSampler(source), as_seed(self.random_state)

        def sample(number: int) -> MemoryDataset:
            return sampler.sample(derive_key(seed, Purpose.INITIALIZATION_SAMPLES, number), size)

        has_pilot = seeding_name(self.init) == "k-means++" and size < sampler.n_rows
        if has_pilot:
            sampler.run_pilot(n_clusters, derive_key(seed, Purpose.INITIALIZATION_SAMPLES, 0), size)
        tried = (
            initializer.make(sample(2 + i), seed, i, self.verbose).centers
            for i in range(n_restarts)
        )
        if n_restarts == 1:
            centers = next(tried)
        else:
            validation = sample(1)
            centers = min(tried, key=lambda each: validation.cost(each, validation.label(each)))
        if not has_pilot and batch_size < sampler.n_rows:
            sampler.favor(centers)
        return source, sampler, RunningMeans.at(centers, source.data.dtype == np.float32, seed)

    def _resume(self, X: Any, sample_weight: Any) -> tuple[MemoryDataset, Array, RunningMeans, int]:
        """Check a later chunk. Return it, the centers, a copy of the means, and their exponent."""
        source, centers = self._query_in_memory(X, sample_weight)
        fields = dict(self._progress_)
        if not len(centers) == len(fields["weights"]) == self.n_clusters:
            raise ValueError(
                f"n_clusters={self.n_clusters} and the {len(centers)} rows of cluster_centers_ "
                f"must match the {len(fields['weights'])} clusters so far. Call fit, or start "
                "again with a new model."
            )
        if source.data.largest > float(np.finfo(centers.dtype).max):
            raise ValueError(
                f"X reaches {source.data.largest:.3g}, beyond the range of {centers.dtype}, the "
                "type of the centers. Rescale the rows, or pass the first chunk as float64 too."
            )
        before = fields.pop("exponent")
        fields |= {name: fields[name].copy() for name in ("weights", "offered", "lengths")}
        is_double = centers.dtype == np.float64
        own = copy_of(centers, source.n_threads) if is_double else centers.astype(np.float64)
        means = RunningMeans(own, n_steps=self.n_steps_, **fields)
        exponent = max(before, source.weight_exponent)
        means.fade(math.ldexp(1, before - exponent))
        return source, centers, means, exponent


def _state(means: RunningMeans, exponent: int) -> dict[str, Any]:
    """Return the fitted attributes from which `_resume` goes on."""
    fields = {**vars(means), "exponent": exponent}
    centers = fields.pop("centers").astype(
        np.float32 if means.round_to_float else np.float64, copy=False
    )
    return {"cluster_centers_": centers, "n_steps_": fields.pop("n_steps"), "_progress_": fields}


def _label(sampler: BatchSampler, means: RunningMeans, relocate: bool) -> Labelling:
    """Label all rows, and let the means follow any centers that are relocated."""
    final = sampler.label(means.centers, relocate)
    if final.centers is not means.centers:
        moved = np.flatnonzero((final.centers != means.centers).any(axis=1))
        means.place(moved, final.centers[moved])
    return final


def _mean_variance(sample: MemoryDataset) -> float:
    mean = group_means(sample)
    total = BatchSampler(sample).total
    return cost_as_float(sample.cost(mean, None)) / total / sample.data.shape[1]


def _has_no_rows(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return len(X) == 0
    shape: Any = getattr(X, "shape", ())
    return len(shape) in (1, 2) and shape[0] == 0
