"""The arithmetic that the models of this package share. None of it passes through BLAS.

Points are rows, of shape (n, d). Scores and probabilities have one row for each cluster, of shape
(k, n), since NumPy and the engine's products are fastest along the long axis.
"""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Floats
from kmcore._data import MemoryAssigner, MemoryDataset
from kmcore._lloyd import lloyd
from kmcore._native import engine
from kmcore._numerics import exp, matmul
from kmcore._progress import progress
from kmcore._sampling import draw_distinct

# Prototypes only have to cover the rows, which takes few Lloyd iterations.
_PROTOTYPE_ITERATIONS = 4


def softmax(scores: Floats) -> Floats:
    """Return probabilities that are proportional to the exponentials of the scores."""
    values = exp(scores - scores.max(axis=0))
    values /= values.sum(axis=0)
    return values


def normalized(values: Floats) -> Floats:
    """Return columns that sum to one."""
    return np.asarray(values / values.sum(axis=0))


def half_sq_distances(points: Floats, others: Floats, n_threads: int) -> Floats:
    """Return half the squared distances, with a row for each of the `points`."""
    rows, others = engine.Rows(np.ascontiguousarray(points)), np.ascontiguousarray(others)
    return engine.distance_matrix(rows, others, False, np.float64, n_threads)


def mapped(points: Floats, metric: Floats | None, n_threads: int) -> Floats:
    """Return the points after the linear map of a learned metric, if there is one."""
    return points if metric is None else matmul(points, metric, n_threads)


def prototypes(points: Floats, count: int, rng_key: int, n_threads: int) -> Floats:
    """Return the points themselves if there are at most `count`, or else k-means centers."""
    if len(points) <= count:
        return points
    initial = points[draw_distinct(rng_key, count, len(points), None, n_threads)]
    source = MemoryDataset.of(points, None, "euclidean", n_threads)
    assigner = MemoryAssigner(source, "auto", _PROTOTYPE_ITERATIONS)
    with progress(_PROTOTYPE_ITERATIONS, "k-means", 0) as bar:
        return lloyd(assigner, initial, _PROTOTYPE_ITERATIONS, 0.0, bar).centers
