"""Segment seeding: sort the rows by a key, cut them into runs, and take a center from each."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._input import Csr, Data, as_data, as_weights, check_resolvable
from kmcore._lloyd import group_means
from kmcore._memory import require_memory
from kmcore._parameters import check_choice, check_int
from kmcore._threads import thread_limit
from kmcore.seeding._segment_keys import KEYS, row_keys

if TYPE_CHECKING:
    from numpy.typing import NDArray


class _Runs(NamedTuple):
    rows: NDArray[np.intp]  # The rows of positive weight, in key order.
    bounds: NDArray[np.intp]  # Run j is rows[bounds[j]:bounds[j + 1]], and is never empty.
    weight_before: NDArray[np.float64]  # Running total of the weights, len(rows) + 1 long.


def segment_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    key: str = "principal",
    n_threads: int | None = None,
) -> NDArray[Any]:
    """Sort the rows by a key, cut them into runs of equal weight, and return each run's mean.

    Nothing is random, so one start is enough. It suits data that is stretched along one
    direction, and does poorly on grids of groups, where k-means++ is the better choice.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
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
    n_threads : int, optional
        The most threads to use. The result does not depend on it.

    Returns
    -------
    ndarray of shape (n_clusters, n_features)
        The centers in key order: float32 for float32 input, else float64.

    See Also
    --------
    segment_middles : Each run's middle row instead.

    Notes
    -----
    The method has no standard definition; the keys and the use of weights are kmcore's reading.

    Examples
    --------
    >>> from kmcore.seeding import segment_means
    >>> segment_means([[11], [0], [10], [1], [15], [5]], 2).tolist()
    [[2.0], [12.0]]
    """
    return means_of_segments(*_checked(X, n_clusters, sample_weight, key, n_threads))


def segment_middles(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    key: str = "principal",
    n_threads: int | None = None,
) -> NDArray[Any]:
    """Sort the rows by a key, cut them into runs of equal weight, and return their middle rows.

    The middle row is the first at which more than half of the run's weight has been passed.

    Parameters
    ----------
    X, n_clusters, sample_weight, key, n_threads
        As for `segment_means`.

    Returns
    -------
    ndarray of shape (n_clusters, n_features)
        Copies of rows of `X`, in key order: float32 for float32 input, else float64.

    Examples
    --------
    >>> from kmcore.seeding import segment_middles
    >>> segment_middles([[11], [0], [10], [1], [15], [5]], 2).tolist()
    [[1.0], [11.0]]
    """
    return middles_of_segments(*_checked(X, n_clusters, sample_weight, key, n_threads))


def means_of_segments(
    data: Data,
    n_clusters: int,
    weights: NDArray[np.float64] | None,
    n_threads: int,
    key: str = "principal",
) -> NDArray[Any]:
    """Do the work of `segment_means`, on checked arguments."""
    keys = row_keys(data, key, weights, n_threads)
    return means_by_keys(data, keys, n_clusters, weights, n_threads)


def means_by_keys(
    data: Data,
    keys: NDArray[np.float64],
    n_clusters: int,
    weights: NDArray[np.float64] | None,
    n_threads: int,
) -> NDArray[Any]:
    """Return the means of the runs, for rows whose keys are known."""
    runs = _cut(keys, n_clusters, weights)
    n_runs = len(runs.bounds) - 1
    labels = np.zeros(data.shape[0], dtype=np.int32)
    labels[runs.rows] = np.repeat(np.arange(n_runs, dtype=np.int32), np.diff(runs.bounds))
    if weights is not None:
        # Scale each run's weights exactly, so that a light run does not vanish beside a heavy one.
        _, exponents = np.frexp(np.maximum.reduceat(weights[runs.rows], runs.bounds[:-1]))
        weights = np.ldexp(weights, -exponents[labels])
    means = group_means(data, labels, n_runs, weights, n_threads)
    return means[np.arange(n_clusters) % n_runs].astype(data.dtype, copy=False)


def middles_of_segments(
    data: Data,
    n_clusters: int,
    weights: NDArray[np.float64] | None,
    n_threads: int,
    key: str = "principal",
) -> NDArray[Any]:
    """Do the work of `segment_middles`, on checked arguments."""
    runs = _cut(row_keys(data, key, weights, n_threads), n_clusters, weights)
    starts, stops = runs.bounds[:-1], runs.bounds[1:]
    halfway = (runs.weight_before[starts] + runs.weight_before[stops]) / 2
    middles = np.searchsorted(runs.weight_before, halfway, side="right") - 1
    chosen = np.resize(runs.rows[middles.clip(starts, stops - 1)], n_clusters)
    values = data.values
    centers = values.take_dense(chosen) if isinstance(values, Csr) else values[chosen]
    return np.ascontiguousarray(centers, dtype=data.dtype)


def _cut(keys: NDArray[np.float64], n_clusters: int, weights: NDArray[np.float64] | None) -> _Runs:
    """Lay the rows end to end, and give each to the equal share that holds its midpoint."""
    rows = np.argsort(keys, kind="stable")
    if weights is not None:
        rows = rows[weights[rows] > 0]
    n_runs = min(n_clusters, len(rows))
    lengths = np.ones(len(rows)) if weights is None else _capped(weights[rows], n_runs)
    weight_before = np.concatenate(([0.0], np.cumsum(lengths)))
    midpoints = (weight_before[:-1] + weight_before[1:]) / 2
    run = np.arange(n_runs)
    starts = np.searchsorted(midpoints, run * weight_before[-1] / n_runs)
    # No row is longer than a share, so only rounding can leave a run empty. Mend that here.
    starts = run + np.maximum.accumulate(starts - run).clip(max=len(rows) - n_runs)
    return _Runs(rows, np.append(starts, len(rows)), weight_before)


def _capped(weights: NDArray[np.float64], n_runs: int) -> NDArray[np.float64]:
    """Return relative weights, with the heaviest lowered until none exceeds a run's share.

    If the h heaviest rows each fill a run, the share is the remaining weight over n_runs - h.
    It falls as h rises for just as long as the next row exceeds it, so take its minimum.
    """
    relative: NDArray[np.float64] = weights / weights.max()
    remaining = np.cumsum(np.sort(relative))[-n_runs:]
    share: float = (remaining / np.arange(1, n_runs + 1)).min()
    return relative.clip(max=share)


def _checked(
    X: Any, n_clusters: int, sample_weight: Any, key: str, n_threads: int | None
) -> tuple[Data, int, NDArray[np.float64] | None, int, str]:
    n_clusters = check_int("n_clusters", n_clusters, 1)
    key = check_choice("key", key, KEYS)
    n_threads = thread_limit(n_threads)
    data = as_data(X, n_threads)
    check_resolvable(data)
    n_rows, n_columns = data.shape
    if n_clusters > n_rows:
        raise ValueError(
            f"n_clusters={n_clusters} exceeds the number of rows (n_samples={n_rows}). "
            "Ask for fewer clusters."
        )
    require_memory(8 * n_clusters * n_columns, "The array of centers")
    return data, n_clusters, as_weights(sample_weight, n_rows), n_threads, key
