"""Streams of random numbers, keyed by seed and purpose."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING

import numpy as np

from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Purpose(enum.IntEnum):
    """What draws are for. A number never changes, since it is part of what a seed gives."""

    PLUS_PLUS = 0
    RANDOM_ROWS = 1
    CALLABLE_INIT = 2
    SAMPLE = 3
    PAIRS = 4
    REFINE = 5
    SILHOUETTE = 6
    HOPKINS = 7
    PARALLEL = 8
    MEDOID_STARTS = 10
    MEDOID_SAMPLES = 11
    MEDOID_SHAKES = 12
    RESPONSIBILITIES = 20
    MIXTURE_COMPONENTS = 21
    MIXTURE_NOISE = 22
    MIXTURE_SAMPLE = 23
    MIXTURE_SEARCH = 24
    FUZZIFIER = 25
    FIXED_SAMPLE = 26
    BATCHES = 30
    START_SAMPLES = 31
    REASSIGNMENT = 32
    SPLITS = 33
    REGROUPING = 34
    PARTS = 40
    BAGS = 41
    MEMBERS = 42
    CLASSIFIER = 43
    MEMBER_ROWS = 44
    JUDGED_ROWS = 50
    GAP_ROWS = 51
    GAP_STARTS = 52
    DITHER = 53
    CAO_STARTS = 60
    HUANG_STARTS = 61
    RANDOM_PROTOTYPES = 62
    ROCK_SAMPLE = 70
    BASINS = 75
    CLASS_STARTS = 80
    EIGENVECTOR_START = 100


def derive_key(seed: int, purpose: Purpose, restart: int = 0) -> int:
    """Return the stream for one attempt at one purpose."""
    return engine.subkey(engine.subkey(seed, purpose), restart)


def fixed_sample(count: int, n_rows: int, weights: NDArray[np.float64] | None) -> NDArray[np.int64]:
    """Return all rows of positive weight, or one from each of `count` equal runs of them.

    It takes no seed, and serves measures of the data that should not vary from fit to fit.
    """
    rows = None if weights is None else np.flatnonzero(weights)
    total = n_rows if rows is None else len(rows)
    places = np.arange(min(count, total), dtype=np.int64)
    if total > count:
        edges = np.arange(count + 1, dtype=np.int64) * total // count
        draws = engine.integers(derive_key(0, Purpose.FIXED_SAMPLE), count) >> np.uint64(1)
        places = edges[:-1] + draws.astype(np.int64) % np.diff(edges)
    return places if rows is None else rows[places].astype(np.int64, copy=False)


def draw_distinct(
    rng_key: int, count: int, n_rows: int, weights: NDArray[np.float64] | None, n_threads: int
) -> NDArray[np.int64]:
    """Draw rows in proportion to their weights, without replacement, in the order drawn.

    Each row's draw depends on its own number and weight alone. Rows of zero weight come last.
    """
    times = engine.sampling_priorities(rng_key, n_rows, weights, n_threads)
    early = np.flatnonzero(times <= np.partition(times, count - 1)[count - 1])
    return early[np.argsort(times[early], kind="stable")[:count]].astype(np.int64, copy=False)
