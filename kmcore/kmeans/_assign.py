"""Nearest centers, without a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kmcore._estimator._columns import wrong_names
from kmcore._input import as_centers, as_data, check_resolvable
from kmcore._lloyd import METRICS, Source, prepare_centers
from kmcore._parameters import check_choice, check_int
from kmcore._threads import thread_limit

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from kmcore._input import Data


def assign(
    X: Any,
    centers: Any,
    *,
    metric: str = "euclidean",
    n_nearest: int | None = None,
    n_threads: int | None = None,
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Find each row's nearest center, exactly. Ties go to the lowest index.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
    centers : array-like, shape (n_centers, n_features)
    metric : {"euclidean", "cosine"}, default="euclidean"
    n_nearest : int, optional
        Find this many centers for each row, nearest first.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Returns
    -------
    labels : ndarray of int32, shape (n_samples,) or (n_samples, n_nearest)
    distances : ndarray of float64, of the same shape
        Squared Euclidean distances, or 1 minus the cosine.

    Examples
    --------
    >>> import kmcore
    >>> kmcore.assign([[0, 1], [9, 9]], [[0, 0], [10, 10]])
    (array([0, 1], dtype=int32), array([1., 2.]))
    """
    count = None if n_nearest is None else check_int("n_nearest", n_nearest, 1)
    threads = thread_limit(n_threads)
    source, points = pair_up(as_data(X, threads), None, centers, "centers", metric, threads)
    if count is not None and count > len(points):
        raise ValueError(f"n_nearest={count} exceeds the {len(points)} centers. Ask for fewer.")
    return source.nearest(points, count)


def pair_up(
    data: Data,
    weights: NDArray[np.float64] | None,
    centers: Any,
    name: str,
    metric: str,
    n_threads: int,
) -> tuple[Source, NDArray[Any]]:
    """Check centers against rows, and return both as the engine reads them."""
    metric = check_choice("metric", metric, METRICS)
    checked = as_centers(centers, n_threads, name)
    if checked.shape[1] != data.shape[1]:
        raise ValueError(
            f"X has {data.shape[1]} columns, but {name} has {checked.shape[1]}. They must match."
        )
    if data.names is not None and checked.names is not None:
        given, known = data.names.tolist(), checked.names.tolist()
        if given != known:
            raise wrong_names(given, known)
    points = prepare_centers(checked, metric, n_threads, name)
    if metric == "euclidean":
        check_resolvable(data if data.largest > checked.largest else checked, f"X and {name}")
    return Source(data, weights, metric, n_threads), points
