"""Forgy's seeding: rows drawn by weight, without replacement. It serves ``init="random"``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kmcore._arrays import Floats
from kmcore._data import Dataset, Limits
from kmcore._mappings import guards_files
from kmcore._parameters import as_seed
from kmcore._sampling import Purpose, by_weight, derive_key, draw_sample
from kmcore.seeding._rows import returned_centers, rows_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray


@guards_files
def random_rows(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    random_state: Any = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
    memory_limit: int | str | None = None,
) -> NDArray[Any]:
    """Draw rows without replacement, in proportion to their weights.

    Parameters
    ----------
    X : array-like, data frame, sparse matrix, or rows in a file or in Dask
    n_clusters : int
    sample_weight : array-like of shape (n_samples,), optional
        A row of zero weight is drawn only when no other is left.
    random_state : int, RandomState, Generator or None, default=None
        ``KMeans(init="random")`` begins with the same centers for the same seed.
    metric : {"euclidean", "l2", "cosine"}, default="euclidean"
        With "cosine" the centers have unit length, and no row of zeros is drawn.
    n_threads, memory_limit
        As in `kmcore.KMeans`.

    Returns
    -------
    ndarray, shape (n_clusters, n_features)

    Examples
    --------
    >>> from kmcore.seeding import random_rows
    >>> random_rows([[1.0], [2.0], [3.0]], 1, sample_weight=[0, 1, 0])
    array([[2.]])
    """
    limits = Limits.of(n_threads, memory_limit)
    source, n_clusters = rows_to_cluster(X, n_clusters, sample_weight, metric, limits)
    return returned_centers(source, draw_centers(source, n_clusters, as_seed(random_state)))


def draw_centers(source: Dataset, n_clusters: int, seed: int, restart: int = 0) -> Floats:
    """Return the rows of one random initialization."""
    rng_key = derive_key(seed, Purpose.RANDOM_ROWS, restart)
    return source.take(draw_sample(source, rng_key, n_clusters, by_weight).rows)
