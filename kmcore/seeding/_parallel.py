"""k-means|| (Bahmani, Moseley, Vattani, Kumar and Vassilvitskii 2012).

A few rounds of D² sampling draw many candidates at once, and k-means on the weighted candidates
gives the centers. It reads the rows a few times, whatever k is, so it suits files and Dask arrays.
It serves ``init="k-means||"``.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Floats
from kmcore._data import (
    Chunk,
    Dataset,
    Limits,
    MemoryAssigner,
    MemoryDataset,
    Points,
    add,
    weigh_groups,
)
from kmcore._input import as_data
from kmcore._lloyd import lloyd
from kmcore._mappings import guards_files
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._parameters import as_seed
from kmcore._progress import Progress, progress
from kmcore._sampling import Purpose, by_weight, derive_key, draw_sample
from kmcore.seeding._plusplus import check_trials, run_plusplus
from kmcore.seeding._rows import rows_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray


# The paper finds five rounds of about k rows as good as k-means++. A round of fewer rows than fill
# a panel of the kernels is no cheaper.
_ROUNDS = 5
_FEWEST_A_ROUND = 16

# The candidates' own k-means ends as a default fit does, but sooner.
_ITERATIONS, _TOL = 30, 1e-4


@guards_files
def kmeans_parallel(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    random_state: Any = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
    memory_limit: int | str | None = None,
) -> NDArray[Any]:
    """Find initial centers in about seven passes over the rows, where k-means++ takes one each.

    Each of five rounds draws `n_clusters` rows without replacement, in proportion to weight times
    squared distance from those drawn before. These candidates get the weight of the rows nearest
    to them, and are then clustered in memory.

    Parameters
    ----------
    X : array-like, data frame, sparse matrix, or rows in a file or in Dask
    n_clusters : int
    sample_weight : array-like of shape (n_samples,), optional
    random_state : int, RandomState, Generator or None, default=None
        ``KMeans(init="k-means||")`` begins with the same centers for the same seed.
    metric, n_threads, memory_limit
        As in `kmcore.KMeans`.

    Returns
    -------
    ndarray, shape (n_clusters, n_features)
        Means of candidates. They repeat if `X` has too few distinct rows of positive weight.

    Examples
    --------
    >>> from kmcore.seeding import kmeans_parallel
    >>> sorted(kmeans_parallel([[0], [2], [10], [12]], 2, random_state=0).tolist())
    [[1.0], [11.0]]
    """
    limits = Limits.of(n_threads, memory_limit)
    source, count = rows_to_cluster(X, n_clusters, sample_weight, metric, limits)
    centers = parallel_centers(source, count, check_trials(None, count), as_seed(random_state))
    return centers.astype(source.data.dtype, copy=False)


def parallel_centers(
    source: Dataset,
    n_clusters: int,
    n_trials: int,
    seed: int,
    restart: int = 0,
    verbose: object = False,
    earlier: Floats | None = None,
) -> Floats:
    """Return one initialization. It continues from any `earlier` centers, and then has rows."""
    n_rows, n_columns = source.data.shape
    size = max(n_clusters, _FEWEST_A_ROUND)
    most = min(n_rows, _ROUNDS * size + 1)
    require_memory(24 * most * n_columns, f"Holding {most} candidates for k-means||")
    source.reserve_rows(2 * most, "the candidates of k-means||")
    rng_key = derive_key(seed, Purpose.PARALLEL, restart)
    with progress(_ROUNDS, "k-means||", verbose) as bar:
        points = _candidates(source, earlier, n_clusters, size, rng_key, bar)
    weights = source.map_reduce(_weigh, add, points, n_rows)
    skipped = 0 if earlier is None else len(earlier)
    values, weights = points.values[skipped:], weights[skipped:]
    if len(values) <= n_clusters:
        return np.resize(values if len(values) else points.values, (n_clusters, n_columns))
    data = as_data(values.astype(source.data.dtype), source.n_threads)
    candidates = MemoryDataset(
        data, weights if weights.any() else None, source.metric, source.n_threads
    )
    initial, _ = run_plusplus(candidates, n_clusters, n_trials, rng_key, earlier=earlier)
    if earlier is not None:
        return initial.centers
    assigner = MemoryAssigner(candidates, "auto", _ITERATIONS)
    return lloyd(assigner, initial.centers, _ITERATIONS, _TOL, Progress()).centers


def _candidates(
    source: Dataset, earlier: Floats | None, n_clusters: int, size: int, rng_key: int, bar: Progress
) -> Points:
    """Return `earlier` and distinct rows: `n_clusters` or more of them, if there are so many."""
    wanted, round_number = n_clusters + (0 if earlier is None else len(earlier)), 0
    if earlier is None:
        earlier = draw_sample(
            source, engine.subkey(rng_key, round_number), 1, by_weight, True
        ).points
    points = Points.of(earlier)
    # Copies of a few rows can fill a round, and then it takes more.
    while (round_number := round_number + 1) <= _ROUNDS or len(points.values) < wanted:
        d2_weights = functools.partial(_d2_weights, points)
        priorities, _, drawn = draw_sample(
            source, engine.subkey(rng_key, round_number), size, d2_weights, True
        )
        fresh = {row.tobytes(): row for row in drawn[priorities < np.inf] + 0.0}
        if not fresh:
            break
        points = points.plus(np.array(list(fresh.values())))
        bar.advance()
    return points


def _d2_weights(points: Points, chunk: Chunk) -> Floats:
    """Return each row's weight times its squared distance from the nearest point."""
    sq_distances, weights = points.nearest(chunk)[1], chunk.read_weights()
    return sq_distances if weights is None else sq_distances * weights


def _weigh(chunk: Chunk, points: Points, n_rows: int) -> Floats:
    return weigh_groups(points.nearest(chunk)[0], chunk.read_weights(), len(points.values), n_rows)
