"""Segment seeding: sort the rows by a key, cut them into runs, and take a center from each.

The runs lie between weighted quantiles of the key, which `_segment_quantiles` finds. It serves
``init="segment-mean"`` and ``"segment-middle"``, and the ensemble.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._data import Chunk, Dataset, Limits, group_means, largest
from kmcore._mappings import guards_files
from kmcore._parameters import check_choice
from kmcore.seeding._rows import returned_centers, rows_to_cluster
from kmcore.seeding._segment_keys import KEYS, Key, key_for
from kmcore.seeding._segment_quantiles import Quantiles, bins_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


@guards_files
def segment_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    key: str = "principal",
    metric: str = "euclidean",
    n_threads: int | None = None,
    memory_limit: int | str | None = None,
) -> NDArray[Any]:
    """Sort the rows by a key, cut them into runs of equal weight, and return each run's mean.

    Nothing is random, so it needs no restarts. It suits data that is stretched along one
    direction, and does poorly on grids of groups, where k-means++ is the better choice.

    Parameters
    ----------
    X : array-like, data frame, sparse matrix, or rows in a file or in Dask
        The rows.
    n_clusters : int
        The number of centers, at most ``n_samples``.
    sample_weight : array-like of shape (n_samples,), optional
        Rows of zero weight are left out. A row is never split between runs, and one heavier
        than a run counts as one run's weight when cutting. If fewer than `n_clusters` rows
        have weight, centers repeat.
    key : {"principal", "sum", "distance", "order"}, default="principal"
        What to sort by: the first principal component (signed so that its largest entry is
        positive), the row's sum, its distance from the column minima, or the input order.
        Rows with equal keys keep their order.
    metric : {"euclidean", "l2", "cosine"}, default="euclidean"
        With "cosine" the rows are scaled to unit length before sorting, and so are the centers.
    n_threads, memory_limit
        As in `kmcore.KMeans`.

    Returns
    -------
    ndarray of shape (n_clusters, n_features)
        The centers in key order, of the type that `KMeans` gives.

    See Also
    --------
    segment_middles : Each run's middle row instead.

    Notes
    -----
    The method has no standard definition; the keys and the use of weights are kmcore's choice.

    Examples
    --------
    >>> from kmcore.seeding import segment_means
    >>> segment_means([[11], [0], [10], [1], [15], [5]], 2).tolist()
    [[2.0], [12.0]]
    """
    key, limits = check_choice("key", key, KEYS), Limits.of(n_threads, memory_limit)
    source, n_clusters = rows_to_cluster(X, n_clusters, sample_weight, metric, limits)
    return returned_centers(source, means_of_segments(source, n_clusters, key))


@guards_files
def segment_middles(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    key: str = "principal",
    metric: str = "euclidean",
    n_threads: int | None = None,
    memory_limit: int | str | None = None,
) -> NDArray[Any]:
    """Sort the rows by a key, cut them into runs of equal weight, and return their middle rows.

    The middle row is the first at which more than half of the run's weight has been passed.

    Parameters
    ----------
    X, n_clusters, sample_weight, key, metric, n_threads, memory_limit
        As for `segment_means`.

    Returns
    -------
    ndarray of shape (n_clusters, n_features)
        Copies of rows of `X`, in key order, of the type that `KMeans` gives its centers.

    Examples
    --------
    >>> from kmcore.seeding import segment_middles
    >>> segment_middles([[11], [0], [10], [1], [15], [5]], 2).tolist()
    [[1.0], [11.0]]
    """
    key, limits = check_choice("key", key, KEYS), Limits.of(n_threads, memory_limit)
    source, n_clusters = rows_to_cluster(X, n_clusters, sample_weight, metric, limits)
    return returned_centers(source, middles_of_segments(source, n_clusters, key))


def means_of_segments(source: Dataset, n_clusters: int, key: str) -> Array:
    """Do the work of `segment_means`, on checked arguments."""
    return means_by_key(source, key_for(source, key), n_clusters)


def means_by_key(source: Dataset, key: Key, n_clusters: int) -> Array:
    """Return the means of the runs, for a key that is known."""
    quantiles = Quantiles(source, key, n_clusters)
    # Scale each run's weights exactly, so that a light run does not vanish beside a heavy one.
    _, exponents = np.frexp(source.map_reduce(_heaviest_of_runs, largest, key, quantiles.starts))
    rule = functools.partial(_runs, key, quantiles.starts, exponents)
    means = group_means(source, rule, quantiles.n_runs)
    return means[np.arange(n_clusters) % quantiles.n_runs].astype(source.data.dtype, copy=False)


def middles_of_segments(source: Dataset, n_clusters: int, key: str) -> Array:
    """Do the work of `segment_middles`, on checked arguments."""
    rows = Quantiles(source, key_for(source, key), n_clusters).middle_rows()
    return source.take(np.resize(rows, n_clusters)).astype(source.data.dtype, copy=False)


def _heaviest_of_runs(chunk: Chunk, key: Key, starts: NDArray[np.complex128]) -> Floats:
    heaviest = np.zeros(len(starts) + 1)
    if (weights := chunk.read_weights(as_given=True)) is not None:
        np.maximum.at(heaviest, bins_of(chunk, key, starts), weights)
    return heaviest


def _runs(
    key: Key, starts: NDArray[np.complex128], exponents: Int32s, chunk: Chunk
) -> tuple[Int32s, Floats | None]:
    runs, weights = bins_of(chunk, key, starts).astype(np.int32), chunk.read_weights(as_given=True)
    with np.errstate(under="ignore"):
        return runs, None if weights is None else np.ldexp(weights, -exponents[runs])
