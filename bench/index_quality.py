"""How well some centers serve as the coarse quantizer of an inverted-file (IVF) index.

The last rows of a large-k workload are held out as queries. The rows' nearest centers come from
``kmcore.assign``, which the tests hold to a brute-force search; NumPy would take minutes.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.cache import cache_directory
from bench.libraries import Outcome
from bench.workloads import Workload, load, prepare

N_QUERIES, N_NEIGHBORS, SCANNED_SHARE = 1000, 10, 0.01


def without_queries(name: str) -> Workload:
    """Return a workload's rows for training."""
    workload = load(name)
    return replace(workload, X=workload.X[:-N_QUERIES])


def index_outcome(workload: Workload, centers: NDArray[Any], **extras: float) -> Outcome:
    """Return the centers with their recall and imbalance.

    Recall is the share of each query's nearest rows that a scan of the nearest clusters finds
    within 1% of all rows; the cluster in which the scan ends counts by the part that is read.
    Imbalance is k times the sum of the squared shares of the clusters, and 1 for even lists.
    """
    from kmcore import assign

    if workload.name == "clustered":  # The warm-up has no queries.
        return Outcome(centers)
    X, queries = workload.X, np.load(prepare(workload.name), mmap_mode="r")[-N_QUERIES:]
    labels = assign(X, centers)[0]
    sizes = np.bincount(labels, minlength=len(centers))
    order = np.argsort(_ranking(queries, centers), axis=1)
    left = SCANNED_SHARE * len(X) - (sizes[order].cumsum(axis=1) - sizes[order])
    read = np.empty(order.shape)
    np.put_along_axis(read, order, np.clip(left / np.maximum(sizes[order], 1), 0, 1), axis=1)
    recall = np.take_along_axis(read, labels[_neighbors(workload, queries)], axis=1).mean()
    imbalance = len(centers) * ((sizes / len(X)) ** 2).sum()
    return Outcome(centers, labels, extras={"recall": recall, "imbalance": imbalance, **extras})


def _ranking(queries: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    """Return values that order the points by their distance from each query."""
    points = points.astype(np.float64)
    return np.asarray((points**2).sum(axis=1) / 2 - queries @ points.T)


def _neighbors(workload: Workload, queries: NDArray[Any]) -> NDArray[np.intp]:
    path = cache_directory("data") / f"{workload.name}-neighbors.npy"
    if not path.exists():
        rankings = (_ranking(part, workload.X) for part in np.array_split(queries, 4))
        nearest = [each.argpartition(N_NEIGHBORS)[:, :N_NEIGHBORS].copy() for each in rankings]
        np.save(path, np.concatenate(nearest))
    return np.asarray(np.load(path))
