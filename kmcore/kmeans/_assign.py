"""`kmcore.assign`: exact nearest-center search (vector quantization), without a model.

It goes through `Dataset.predict`, as the ``predict`` of every center model does.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from kmcore._data import Limits, MemoryDataset, Output, open_query, overlap
from kmcore._errors import require_centers
from kmcore._mappings import guards_files
from kmcore._parameters import check_int


@guards_files
def assign(
    X: Any,
    centers: Any,
    *,
    metric: str = "euclidean",
    n_nearest: int | None = None,
    n_threads: int | None = None,
    memory_limit: int | str | None = None,
    out: Any = None,
) -> tuple[Any, Any]:
    """Find each row's nearest center, exactly. Ties go to the lowest index.

    Parameters
    ----------
    X : array-like, data frame, sparse matrix, or rows in a file or in Dask
    centers : array-like, shape (n_centers, n_features)
    metric : {"euclidean", "l2", "cosine"}, default="euclidean"
    n_nearest : int, optional
        Find this many centers for each row, nearest first.
    n_threads, memory_limit
        As in `KMeans`.
    out : array-like or pair of array-likes, optional
        Receives the labels, or the labels and the distances, as in `KMeans.fit`.

    Returns
    -------
    labels : ndarray of int32, shape (n_samples,) or (n_samples, n_nearest)
    distances : ndarray of float64, of the same shape
        Squared Euclidean distances, or 1 minus the cosine. For a Dask array both are lazy.

    Examples
    --------
    >>> import kmcore
    >>> kmcore.assign([[0, 1], [9, 9]], [[0, 0], [10, 10]])
    (array([0, 1], dtype=int32), array([1., 2.]))
    """
    count = None if n_nearest is None else check_int("n_nearest", n_nearest, 1)
    limits = Limits.of(n_threads, memory_limit)
    outs = out if isinstance(out, tuple) and len(out) == 2 else (out, None)
    if outs[0] is not None and overlap(*outs):
        raise ValueError("out names one array for both the labels and the distances.")
    if any(each is not None and overlap(each, centers) for each in outs):
        raise ValueError("out shares memory with the centers, which it would overwrite.")
    dataset = open_query(X, None, metric, limits)
    points = dataset.check_centers(centers, "centers")
    outputs = nearest_outputs(count, len(points), outs)
    nearest = functools.partial(MemoryDataset.nearest, count=count)
    labels, distances = dataset.predict(nearest, points, *outputs)
    return labels, distances


def nearest_outputs(
    count: int | None, n_centers: int, outs: tuple[Any, ...] = (None, None)
) -> tuple[Output, Output]:
    """Return the outputs for the labels and distances of so many centers a row, or of just one."""
    if count is not None:
        require_centers(n_centers, count)
    shape = () if count is None else (count,)
    return Output(np.int32, shape, outs[0]), Output(np.float64, shape, outs[1])
