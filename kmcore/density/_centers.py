"""The weighted means and medoids of clusters among noise, for HDBSCAN's `store_centers`."""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._distances import Distances
from kmcore._input import Csr, Data
from kmcore._memory import require_memory
from kmcore._numerics import members_of

_DISTANCES_AT_ONCE = 2**21


def centroids(data: Data, labels: Int32s, weights: Floats) -> Array:
    """Return each cluster's weighted mean."""
    from scipy.sparse import csr_array

    rows, count = np.flatnonzero(labels >= 0), int(labels.max()) + 1
    require_memory(8 * count * data.shape[1], f"Storing {count:,} centroids")
    shares = weights[rows] / np.bincount(labels[rows], weights[rows])[labels[rows]]
    members = csr_array((shares, (labels[rows], rows)), (count, len(labels)))
    values = data.values
    means = (members @ values.to_scipy()).toarray() if isinstance(values, Csr) else members @ values
    return np.asarray(means, data.dtype)


def medoids(distances: Distances, labels: Int32s, weights: Floats) -> Array:
    """Return each cluster's row of least weighted distance to its other rows."""
    best = []
    for rows in members_of(labels, labels.max() + 1):
        cluster, totals = distances.subset(rows), np.zeros(len(rows))
        n_batches = min(len(rows), 1 + len(rows) ** 2 // _DISTANCES_AT_ONCE)
        for batch in np.array_split(np.arange(len(rows)), n_batches):
            totals[batch] = (cluster.matrix(batch) * weights[rows, None]).sum(axis=0)
        best.append(rows[totals.argmin()])
    return distances.take(np.array(best, np.int64))
