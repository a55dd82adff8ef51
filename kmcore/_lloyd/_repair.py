"""The search for good centers that the default fit makes on rows in memory, or on a sample.

Misplaced centers are moved by split-and-merge and by random swap (src/kmeans/repair.h). The splits
find every cluster that k-means++ would, in a few passes rather than one for each center, so the
search starts from random rows. Where a center has many rows, most trials run on a summary: the
weighted means of *micro-clusters*, as in BIRCH (Zhang, Ramakrishnan and Livny 1996). A partition
that keeps those whole has the same cost on the summary as on the rows, less a constant.

The budget follows from the job's shape alone. Lloyd's loop continues from the result.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from kmcore._data import MemoryDataset
from kmcore._data._assigner import fingerprints_of
from kmcore._input import as_data, copy_of
from kmcore._lloyd._breathing import n_stored_values
from kmcore._memory import require_memory
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The search holds the centers in about this many float64 arrays.
_CENTER_COPIES = 9

# A summary has so many micro-clusters, and so many more for each center, but at most one for every
# few rows. With fewer than the last number for each center, it is too coarse to be of use.
_SUMMARY_SIZE, _SUMMARY_SIZE_A_CENTER, _ROWS_A_MICRO_CLUSTER, _LEAST_A_CENTER = 128, 16, 4, 8
_SUMMARY_ITERATIONS = 2

# It repays its making from so many rows on, if the budget allows so many passes over it.
_SUMMARY_ROWS, _SUMMARY_PASSES = 1000, 30

# It then gets this share of the budget. Long rows would leave it nothing, so it gets at least the
# time of some passes over the rows. Those are more at small k, where one swap saves more.
_SUMMARY_SHARE = 0.7
_PASSES_FOR_ALL_CENTERS, _MOST_PASSES = 240, 24

# Sparse rows count by their stored values there, but as no shorter than this. So a narrow table
# gets the same search in either form.
_SHORT_ROW = 256

# Points of up to so many values in all are told apart by hashing alone.
_HASHED_VALUES = 2**16


def search_centers(
    dataset: MemoryDataset, n_clusters: int, rng_key: int, algorithm: str = "auto"
) -> NDArray[np.float64]:
    """Return good centers. Some repeat if there are too few distinct rows of positive weight."""
    _require_memory(dataset, n_clusters)
    ends = np.cumsum(_weights(dataset))
    centers = _draw_rows(dataset, ends, n_clusters, engine.subkey(rng_key, 0))
    if len(centers) < n_clusters:
        return centers[np.arange(n_clusters) % len(centers)]
    return repair_centers(dataset, centers, rng_key, algorithm)


def repair_centers(
    dataset: MemoryDataset,
    centers: NDArray[np.float64],
    rng_key: int,
    algorithm: str = "auto",
    n_kept: int = 0,
) -> NDArray[np.float64]:
    """Return new centers, in which the misplaced ones among these have been moved.

    The first `n_kept` follow their rows, but are never moved to another place. Those that the
    dataset has fixed do not move at all.
    """
    (n_rows, n_columns), n_clusters = dataset.data.shape, len(centers)
    _require_memory(dataset, n_clusters)
    n_kept, repaired = max(n_kept, dataset.sum_format.n_fixed), copy_of(centers, dataset.n_threads)

    def search(rows: MemoryDataset, cycles: float, stage: int) -> None:
        passes = int(cycles / _pass_cycles(rows.n_rows, n_columns, n_clusters))
        key = engine.subkey(rng_key, stage)
        engine.repair(
            rows.rows, rows.weights, rows.sum_format, repaired, n_kept, passes, algorithm, key
        )

    cycles = _budget(n_rows, n_clusters) if n_clusters > max(n_kept, 1) else 0.0
    size, summary_cycles = _plan_summary(dataset, n_clusters, _SUMMARY_SHARE * cycles)
    if size and (summary := _summarize(dataset, repaired, size, engine.subkey(rng_key, 1))):
        search(summary, summary_cycles, 2)
        cycles *= 1 - _SUMMARY_SHARE
    search(dataset, cycles, 3)
    return repaired


def _budget(n_rows: int, n_clusters: int) -> float:
    """Return the CPU cycles that trials may take: a fraction of a millisecond, up to several.

    Within that range it grows as the time of a plain fit does, so the search never dwarfs one.
    """
    return min(5e5 + 9e4 * n_clusters + n_rows * (200 + 60 * n_clusters), 2e7)


def _pass_cycles(n_rows: int, n_columns: int, n_clusters: int) -> float:
    """Return rough cycles for one pass. They are the same for every CPU, and for sparse rows."""
    a_row = 10 + n_columns + n_clusters * (4 + n_columns) / 32
    return 4000 + n_clusters * (100 + 10 * n_columns) + n_rows * a_row


def _plan_summary(dataset: MemoryDataset, n_clusters: int, cycles: float) -> tuple[int, float]:
    """Return the number of micro-clusters or 0, and the cycles that are left after making them."""
    n_rows, n_columns = dataset.data.shape
    size = min(_SUMMARY_SIZE + _SUMMARY_SIZE_A_CENTER * n_clusters, n_rows // _ROWS_A_MICRO_CLUSTER)
    if cycles:
        length = min(n_columns, max(_SHORT_ROW, n_stored_values(dataset) // n_rows))
        passes = min(_MOST_PASSES, _PASSES_FOR_ALL_CENTERS / n_clusters)
        cycles = max(cycles, passes * _pass_cycles(n_rows, length, n_clusters))
    is_useful = n_rows >= _SUMMARY_ROWS and size >= _LEAST_A_CENTER * n_clusters
    cycles -= _pass_cycles(n_rows, n_columns, size)
    is_affordable = cycles >= _SUMMARY_PASSES * _pass_cycles(size, n_columns, n_clusters)
    return size if is_useful and is_affordable else 0, cycles


def _summarize(
    dataset: MemoryDataset, centers: NDArray[np.float64], size: int, rng_key: int
) -> MemoryDataset | None:
    """Return the means of up to `size` micro-clusters, or None if the centers cost nothing.

    Half of them start at rows drawn by weight, and half by cost, so that far rows get their own.
    """
    weights = _weights(dataset)
    masses, costs = np.cumsum(weights), np.cumsum(weights * dataset.nearest(centers, None)[1])
    if costs[-1] == 0:
        return None
    points = _draw_rows(dataset, masses / masses[-1] + costs / costs[-1], size, rng_key)
    assigner = dataset.assigner("auto", _SUMMARY_ITERATIONS)
    for _ in range(_SUMMARY_ITERATIONS):
        points = assigner.step(points).means(points).centers
    data = as_data(points.astype(dataset.data.dtype), dataset.n_threads)
    totals = np.bincount(assigner.labels(), weights, len(points)).astype(np.float64, copy=False)
    summary = MemoryDataset(data, totals, dataset.metric, dataset.n_threads)
    summary.fix_centers(dataset.sum_format.n_fixed)
    return summary


def _weights(dataset: MemoryDataset) -> NDArray[np.float64]:
    return np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights


def _draw_rows(
    dataset: MemoryDataset, ends: NDArray[np.float64], count: int, rng_key: int
) -> NDArray[np.float64]:
    """Return `count` distinct rows, or all of positive weight if those are fewer.

    They are a stratified sample by the cumulative chances in `ends`. In place of repeats, more are
    drawn as k-means++ draws them, but many at once.
    """
    found, sq_distances = np.empty((0, dataset.data.shape[1])), np.full(dataset.n_rows, np.inf)
    for turn in itertools.count():
        points = engine.stratified_points(
            engine.subkey(rng_key, turn), ends[-1], count - len(found)
        )
        drawn = dataset.take(engine.inverse_cdf(ends, points))
        drawn = _distinct(drawn, dataset.n_threads)
        found = np.concatenate((found, drawn)) if len(found) else drawn
        if len(found) == count:
            break
        sq_distances = np.minimum(sq_distances, dataset.nearest(drawn, None)[1])
        ends = np.cumsum(_weights(dataset) * sq_distances)
        if ends[-1] == 0:
            break
    return found


def _distinct(points: NDArray[np.float64], n_threads: int) -> NDArray[np.float64]:
    """Return one copy of each point, in the order in which they first appear."""
    # Copies have equal fingerprints, which the threads find sooner than long rows are hashed.
    if points.size > _HASHED_VALUES:
        marks = fingerprints_of(engine.Rows(points), points.shape[1], n_threads)
        if len(set(marks.tolist())) == len(points):
            return points
    return points[list({row.tobytes(): place for place, row in enumerate(points)}.values())]


def _require_memory(dataset: MemoryDataset, n_clusters: int) -> None:
    sum_format = dataset.sum_format
    values = sum_format.accumulator.size + _CENTER_COPIES * sum_format.n_columns
    what = f"Searching for {n_clusters} centers of {sum_format.n_columns} columns"
    require_memory(8 * n_clusters * values, what)
