"""Containers that are read in chunks, and fits to compare on them."""

import warnings

import numpy as np

import kmcore


class Sliced:
    """Has a shape, a type and row slices, and nothing else. It logs what was read."""

    def __init__(self, array):
        self._array, self.shape, self.dtype, self.reads = array, array.shape, array.dtype, []

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        self.reads.append((rows.start, rows.stop))
        return self._array[rows].copy()

    def passes(self):
        return sum(stop - start for start, stop in self.reads) / self.shape[0]


def blobs(n=3000, d=12, k=9, dtype=np.float32):
    rng = np.random.default_rng(0)
    return (3 * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(
        dtype
    )


def fit(estimator, X, y=None, sample_weight=None, **params):
    """Return everything that a fit found, as bytes and numbers."""
    model = estimator(**{"n_clusters": 9, "random_state": 0, "max_iter": 8, **params})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kmcore.ConvergenceWarning)
        model.fit(X, y, sample_weight)
    centers, labels = model.cluster_centers_, np.asarray(model.labels_)
    return centers.dtype, centers.tobytes(), labels.tobytes(), model.inertia_, model.n_iter_
