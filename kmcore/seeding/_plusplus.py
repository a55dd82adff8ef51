"""Greedy k-means++ (Arthur and Vassilvitskii 2007).

This is the loop over the steps. The distances and draws are those of the dataset's `seeder`, which
rests on src/kmeans/kmeanspp.c. Every estimator that seeds by k-means++ calls `run_plusplus`.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Floats, Int64s
from kmcore._data import Chunk, Dataset, Initialization, Limits, MemoryDataset
from kmcore._input import check_aligned
from kmcore._mappings import guards_files
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._parameters import as_seed, check_int
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key
from kmcore.seeding._rows import rows_to_cluster

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

# Fewer seeds make the pass of importance sampling cheaper, down to one panel of the kernels. They
# may raise the cost by this factor, and so lower the chance of a far row by as much.
_FEWEST_SEEDS = 16
_COST_FACTOR = 2


@guards_files
def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
    memory_limit: int | str | None = None,
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Choose rows that lie far apart, by greedy k-means++.

    Each step draws a few rows, in proportion to weight times squared distance from the rows
    already chosen, and keeps the one that lowers the objective most.

    Parameters
    ----------
    X : array-like, data frame, sparse matrix, or rows in a file or in Dask
    n_clusters : int
    sample_weight : array-like of shape (n_samples,), optional
        A row of zero weight is chosen only when no other is left.
    x_squared_norms : array-like of shape (n_samples,), optional
        Accepted as in scikit-learn. Only its length is checked, since distances are computed from
        the rows themselves.
    random_state : int, RandomState, Generator or None, default=None
        `KMeans` begins with the same centers for the same seed.
    n_local_trials : int, optional
        Rows drawn in each step: ``2 + int(log(n_clusters))`` by default; 1 is plain k-means++.
    metric : {"euclidean", "l2", "cosine"}, default="euclidean"
        With "cosine" the centers have unit length.
    n_threads, memory_limit
        As in `kmcore.KMeans`.

    Returns
    -------
    centers : ndarray, shape (n_clusters, n_features)
    indices : ndarray of int64, shape (n_clusters,)
        The chosen rows, all different.

    Examples
    --------
    >>> from kmcore.seeding import kmeans_plusplus
    >>> centers, indices = kmeans_plusplus([[0.0], [0.0], [9.0]], 2, random_state=0)
    >>> sorted(centers.tolist())
    [[0.0], [9.0]]
    """
    limits = Limits.of(n_threads, memory_limit)
    source, n_clusters = rows_to_cluster(X, n_clusters, sample_weight, metric, limits)
    if x_squared_norms is not None and len(x_squared_norms) != source.data.shape[0]:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length "
            f"of n_samples {source.data.shape[0]}. Pass one for each row, or leave it out."
        )
    check_aligned(X=X, x_squared_norms=x_squared_norms)
    n_trials = check_trials(n_local_trials, n_clusters)
    initial, indices = run_plusplus(source, n_clusters, n_trials, as_seed(random_state))
    return initial.centers.astype(source.data.dtype, copy=False), indices


def check_trials(n_local_trials: int | None, n_clusters: int) -> int:
    """Return the number of rows to draw in each step."""
    if n_local_trials is None:
        return 2 + int(math.log(n_clusters))
    n_trials = check_int("n_local_trials", n_local_trials, 1)
    require_memory(8 * n_trials, f"n_local_trials={n_trials}")
    return n_trials


def run_plusplus(
    source: Dataset,
    n_clusters: int,
    n_trials: int,
    seed: int,
    restart: int = 0,
    verbose: object = False,
    earlier: Floats | None = None,
) -> tuple[Initialization, Int64s]:
    """Return an initialization and its rows. In memory it has every row's nearest center.

    With `earlier` centers it continues from those, and returns only the new ones.
    """
    rng_key = derive_key(seed, Purpose.PLUS_PLUS, restart)
    given = [] if earlier is None else list(earlier)
    seeds = source.seeder(len(given) + n_clusters)
    for center in given:
        seeds.add(center)
    chosen: list[int] = []
    spare = _spare_rows(source, chosen, n_clusters)
    with progress(n_clusters, "k-means++", verbose) as bar:
        for step in range(len(given), len(given) + n_clusters):
            if seeds.exhausted:
                candidates = next(spare)
            else:
                candidates = seeds.draw(engine.subkey(rng_key, step), n_trials if step else 1)
            chosen.append(seeds.add_best(candidates))
            bar.advance()
    indices = np.array(chosen, np.int64)
    centers, assignment = seeds.result(indices)
    return Initialization(centers, None if given else assignment), indices


def fewest_seeds(seeds: Floats, sample: MemoryDataset) -> Floats:
    """Return the first few seeds, if the sample costs little more with those than with all."""
    count = _FEWEST_SEEDS
    if count < len(seeds):
        limit = _COST_FACTOR * sample.cost(seeds, sample.label(seeds))
        while (
            count < len(seeds) and sample.cost(seeds[:count], sample.label(seeds[:count])) > limit
        ):
            count *= 2
    return seeds[:count]


def _spare_rows(source: Dataset, chosen: list[int], count: int) -> Iterator[Int64s]:
    """Yield, one at a time, the rows not chosen when this is first asked; weighted ones first."""
    n_rows = source.data.shape[0]
    ranks = source.map_reduce(_ranks, functools.partial(_least, count), count, n_rows)
    rows = ranks % n_rows
    yield from rows[~np.isin(rows, chosen)][:, None]


def _ranks(chunk: Chunk, count: int, n_rows: int) -> Int64s:
    """Return the least of the rows' numbers, with `n_rows` added for those of no weight."""
    ranks, weights = chunk.first + np.arange(chunk.n_rows, dtype=np.int64), chunk.read_weights()
    return _least(count, ranks if weights is None else ranks + n_rows * (weights == 0))


def _least(count: int, *ranks: Int64s) -> Int64s:
    return np.sort(np.concatenate(ranks))[:count].copy()
