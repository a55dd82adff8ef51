"""The two-level initialization (hierarchical k-means) on the exact engine, for any rows in memory.

It clusters a sample into about the root of k cells, shares the k centers out among the cells, and
clusters each cell by itself. A row so meets about twice the root of k centers, in place of all k.
`_large_k` uses it for the rows that it cannot quantize.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._data import distances_and_fingerprints
from kmcore._lloyd._loop import lloyd
from kmcore._native import engine
from kmcore._progress import Progress
from kmcore._sampling import by_weight, draw_sample, evenly

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import MemoryDataset

_SAMPLE_ROWS = 128  # For each cell.
_ITERATIONS = 4
_TRIALS = 4  # Of each step of greedy k-means++.


def two_level_centers(
    dataset: MemoryDataset, n_clusters: int, rng_key: int, even: bool
) -> NDArray[np.float64]:
    """Return centers that aim at clusters of `even` weight, or else at the least inertia."""
    n_cells = math.isqrt(n_clusters)
    sample = draw_sample(dataset, engine.subkey(rng_key, 0), _SAMPLE_ROWS * n_cells, evenly).rows
    cells = _cluster(dataset.subset(np.sort(sample)), n_cells, engine.subkey(rng_key, 1), even)
    labels = dataset.label(cells)
    sq_distances, fingerprints = distances_and_fingerprints(dataset, cells, labels)
    weights = np.ones(len(labels)) if dataset.weights is None else dataset.weights
    rows = np.flatnonzero(weights).astype(np.int64, copy=False)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    sizes = np.bincount(labels[rows], minlength=n_cells)
    totals = np.asarray(np.bincount(labels, weights, n_cells), np.float64)
    costs = np.bincount(labels, weights * sq_distances, n_cells)
    claims = totals * (costs > 0) if even else np.sqrt(totals) * np.sqrt(costs)
    # A cell has no use for more centers than it has distinct rows.
    _, first = np.unique(sq_distances[rows] + 1j * fingerprints[rows], return_index=True)
    shares = _apportion(n_clusters, claims, np.bincount(labels[rows[first]], minlength=n_cells))
    centers = [
        _cluster(dataset.subset(members), int(share), engine.subkey(rng_key, 2 + cell), even)
        for cell, (members, share) in enumerate(
            zip(np.split(rows, sizes.cumsum()[:-1]), shares, strict=True)
        )
        if share
    ]
    # With fewer distinct rows of positive weight than clusters, some centers repeat.
    return np.resize(np.concatenate(centers), (n_clusters, dataset.data.shape[1]))


def _apportion(
    count: int, claims: NDArray[np.floating], sizes: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Share out `count` in proportion to the claims: from one to its size for each cell.

    This is the method of Sainte-Laguë, which gives the next one to the highest claim / (share + ½).
    """
    cells = np.repeat(np.arange(len(sizes)), sizes)
    shares = np.arange(len(cells)) - (sizes.cumsum() - sizes)[cells]
    quotients = np.where(shares == 0, np.inf, claims[cells] / (shares + 0.5))
    return np.bincount(cells[np.argsort(-quotients, kind="stable")[:count]], minlength=len(sizes))


def _cluster(dataset: MemoryDataset, count: int, rng_key: int, even: bool) -> NDArray[np.float64]:
    """Run a few of Lloyd's iterations, from random rows if `even` and else from k-means++."""
    if even:
        initial = draw_sample(dataset, rng_key, count, by_weight, with_points=True).points
    else:
        seeds = dataset.seeder(count)
        chosen = [seeds.add_best(seeds.draw(rng_key, 1))]
        while len(chosen) < count and not seeds.exhausted:
            chosen.append(seeds.add_best(seeds.draw(engine.subkey(rng_key, len(chosen)), _TRIALS)))
        initial = dataset.take(np.resize(np.array(chosen, np.int64), count))
    assigner = dataset.assigner("auto", 1 + _ITERATIONS)
    return lloyd(assigner, initial, _ITERATIONS, 0, Progress()).centers
