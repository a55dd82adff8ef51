"""The search for good centers that the default fit makes on rows in memory, or on a sample.

It seeds by greedy k-means++, and then moves misplaced centers by split-and-merge and random swap
(src/kmeans/repair.h). This module sets the budget, which follows from the job's shape alone.
Lloyd's loop continues from the result.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import MemoryDataset


def search_centers(
    dataset: MemoryDataset, n_clusters: int, rng_key: int, algorithm: str = "auto"
) -> NDArray[np.float64]:
    """Return good centers. Some repeat if there are too few distinct rows of positive weight."""
    centers = _seed(dataset, n_clusters, engine.subkey(rng_key, 0))
    return repair_centers(dataset, centers, engine.subkey(rng_key, 1), algorithm)


def repair_centers(
    dataset: MemoryDataset,
    centers: NDArray[np.float64],
    rng_key: int,
    algorithm: str = "auto",
    n_kept: int = 0,
) -> NDArray[np.float64]:
    """Return new centers that cost no more than these.

    The first `n_kept` follow their rows, but are never moved to another place. Those that the
    dataset has fixed do not move at all.
    """
    sum_format, repaired = dataset.sum_format, centers.copy()
    n_kept = max(n_kept, sum_format.n_fixed)
    passes = _budget(*dataset.data.shape, len(centers))
    engine.repair(
        dataset.rows, dataset.weights, sum_format, repaired, n_kept, passes, algorithm, rng_key
    )
    return repaired


def _seed(dataset: MemoryDataset, n_clusters: int, rng_key: int) -> NDArray[np.float64]:
    seeds, rows = dataset.seeder(n_clusters), [0] * n_clusters
    for step in range(n_clusters):
        if not seeds.exhausted:
            rows[step] = seeds.add_best(seeds.draw(engine.subkey(rng_key, step), 4 if step else 1))
    return dataset.take(np.array(rows, np.int64))


def _budget(n_rows: int, n_columns: int, n_clusters: int) -> int:
    """Return the passes over the rows that the search may take."""
    one_pass = 4000 + n_clusters * (100 + 10 * n_columns)
    one_pass += n_rows * (10 + n_columns + n_clusters * (4 + n_columns) // 32)
    allowed = 1_000_000 + 100_000 * n_clusters + n_rows * (500 + 50 * n_clusters)
    return min(allowed, 20_000_000) // one_pass
