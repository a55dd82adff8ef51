"""ROCK's search for neighbors, its tree of merges, and the limits on both.

Neighbors come from a Jaccard similarity join, and the engine merges clusters by their links (Guha,
Rastogi and Shim 1999). `_tuning` cuts the tree, and the estimator labels new rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array, Int32s, Int64s
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._numerics import descending_ranks
from kmcore._sampling import golden_rows
from kmcore.categorical._rock._baskets import Baskets
from kmcore.categorical._values import starts_of

# The most steps for finding neighbors, and for counting links: each a few minutes of one core.
# With MAX_ROWS, it also keeps the counts within the fields of methods/categorical/rock.h.
MAX_STEPS = 10**11
MAX_ROWS = 10**7
# The most pairs of rows with a link. They fill 3.2 GB, and any 20,000 rows have fewer.
MAX_PAIRS = 2 * 10**8
_PAIR_BYTES = 16
# The most clusters linked to one. Absorbing them takes half the square of this in steps.
MAX_PARTNERS = 10**5

# Comparing the common items of two rows costs about as much as looking up this many rare ones.
_COMPARISON_STEPS = 4
# So many rows foretell the links. Only a forecast this many times the limit is trusted.
_FORECAST_ROWS, _FORECAST_MARGIN = 256, 2
# So many rows foretell the linked pairs, each through at most so many of its neighbors.
_PROBES, _PROBED_NEIGHBORS = 16, 256
# Keeps rounding from shortening a tail. One that is too long costs only time.
_TAIL_SLACK = 1 - 1e-12


class _Sets(NamedTuple):
    """Baskets as methods/categorical/jaccard_join.h describes them."""

    starts: Int64s
    tails: Int64s
    items: Int32s


class Neighbors:
    """An index of baskets, which finds those of Jaccard similarity `theta` or more."""

    def __init__(self, baskets: Baskets, theta: float, n_threads: int) -> None:
        self._theta, self._n_rows, self._n_threads = theta, baskets.shape[0], n_threads
        # The method expects a row to have size^growth neighbors in its cluster.
        self._growth = (1 - theta) / (1 + theta)
        counts = np.bincount(baskets.items, minlength=baskets.n_items + 1)
        self._ranks = descending_ranks(counts).astype(np.int32)
        sets = self._arrange(baskets)
        rows = np.repeat(np.arange(self._n_rows, dtype=np.int32), baskets.sizes)
        in_tail = np.arange(len(rows)) >= sets.tails[rows]
        rows, items = rows[in_tail], sets.items[in_tail]
        n_holders = np.bincount(items, minlength=len(counts))
        holders = rows[np.argsort(items, kind="stable")]
        self._index = engine.BasketIndex(sets, starts_of(n_holders), holders, theta, n_threads)

        candidates = np.minimum(np.bincount(rows, n_holders[items]), self._n_rows).sum()
        mean_rare = np.count_nonzero(sets.items >= engine.COMMON_ITEMS) / self._n_rows
        self._search_steps = candidates * (_COMPARISON_STEPS + mean_rare)

    def merges(self) -> Int32s:
        """Return every merge, as two clusters and the size of their union, or refuse the job."""
        if self._search_steps > MAX_STEPS:
            raise self._refusal(f"take more than {MAX_STEPS:,} steps to find the neighbors")
        rows = np.arange(self._n_rows, dtype=np.int32)
        if self._n_rows > _FORECAST_MARGIN * _FORECAST_ROWS:
            self._forecast()
        degrees = self._index.search(rows)
        self._check_links(degrees, 1)
        # A pair with a link shares a neighbor, which bounds their number.
        pairs = min(
            int(degrees @ degrees) // 2, int(np.count_nonzero(degrees)) ** 2 // 2, MAX_PAIRS
        )
        require_memory(
            _PAIR_BYTES * pairs + 4 * int(degrees.sum()),
            "without a higher theta or a lower sample_size, the table of links",
        )
        starts, exponent = starts_of(degrees), 1 + 2 * self._growth
        merges = engine.merge_by_links(
            starts,
            self._index.search(rows, starts),
            exponent,
            MAX_PAIRS,
            MAX_PARTNERS,
            self._n_threads,
        )
        if isinstance(merges, str):
            raise self._too_many(merges)
        return merges

    def label(self, baskets: Baskets, labels: Int32s) -> Int32s:
        """Return the cluster that best suits each basket, given the `labels` of the index."""
        sizes = np.bincount(labels)
        norms = engine.integer_powers(int(sizes.max()) + 2, self._growth)[sizes + 1]
        return self._index.label(self._arrange(baskets), labels, norms)

    def _arrange(self, baskets: Baskets) -> _Sets:
        sizes = baskets.sizes
        bases = np.repeat(np.arange(len(sizes), dtype=np.int64) << 32, sizes)
        keys = bases + self._ranks[baskets.items]
        keys.sort()
        least_shared = np.ceil(sizes * self._theta * _TAIL_SLACK).astype(np.int64)
        tails = baskets.starts[:-1] + np.maximum(least_shared - 1, 0)
        return _Sets(baskets.starts, tails, (keys - bases).astype(np.int32))

    def _forecast(self) -> None:
        """Refuse from a few rows what is far past a limit, since the whole search takes long."""
        n_rows = self._n_rows
        degrees = self._index.search(golden_rows(_FORECAST_ROWS, n_rows).astype(np.int32))
        self._check_links(degrees, n_rows / _FORECAST_ROWS / _FORECAST_MARGIN)
        # Each pair is counted from both of its rows.
        allowed = 2 * _FORECAST_MARGIN * MAX_PAIRS / n_rows
        if np.minimum(degrees**2, n_rows).mean() <= allowed:
            return
        reached = 0
        for probe in golden_rows(_PROBES, n_rows).astype(np.int32)[:, None]:
            reached += len(self._around(self._around(probe)[:_PROBED_NEIGHBORS]))
            if reached > allowed * _PROBES:
                raise self._too_many("pairs")

    def _around(self, rows: Int32s) -> Int32s:
        """Return the rows that are neighbors of any of these."""
        return np.unique(self._index.search(rows, starts_of(self._index.search(rows))))

    def _check_links(self, degrees: Int64s, scale: float) -> None:
        if np.square(degrees, dtype=np.float64).sum() * scale > MAX_STEPS:
            raise self._refusal(
                f"take more than {MAX_STEPS:,} steps to count the links, with about "
                f"{degrees.mean():,.0f} neighbors a row"
            )

    def _too_many(self, what: str) -> ValueError:
        if what == "pairs":
            return self._refusal(f"link more than {MAX_PAIRS:,} pairs of rows")
        return self._refusal(f"link one cluster to more than {MAX_PARTNERS:,} others")

    def _refusal(self, excess: str) -> ValueError:
        advice = "Raise theta, or set" if self._theta < 1 else "Set"
        return ValueError(
            f"Clustering {self._n_rows:,} rows at theta={self._theta:g} would {excess}. "
            f"{advice} sample_size to fewer rows, such as {min(self._n_rows // 2, 4000):,}."
        )


def cut(merges: Int32s, n_rows: int, n_clusters: int, least: int) -> Int32s:
    """Label the rows at the last moment with `n_clusters` clusters of `least` rows or more.

    If there never are so many, take the last moment with the most. Clusters are numbered by
    falling size, then by their first rows. Rows of smaller ones get -1.
    """
    sizes = np.concatenate((np.ones(n_rows, np.int32), merges[:, 2]))
    is_large = sizes >= least
    changes = is_large[n_rows:] - is_large[merges[:, :2]].sum(axis=1)
    n_large = is_large[:n_rows].sum() + starts_of(changes)
    n_merges = np.flatnonzero(n_large >= min(n_clusters, n_large.max()))[-1]

    roots = np.arange(n_rows + n_merges)
    roots[merges[:n_merges, :2]] = roots[n_rows:, None].copy()
    while not np.array_equal(higher := roots[roots], roots):
        roots = higher
    return numbered_by_size(np.where(is_large[roots[:n_rows]], roots[:n_rows], -1))


def numbered_by_size(labels: Array) -> Int32s:
    """Return labels in the order of falling size, then of the clusters' first rows. -1 stays."""
    found, first_rows, places, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    numbers = np.argsort(np.lexsort((first_rows, -sizes, found < 0)))
    return np.where(found < 0, -1, numbers).astype(np.int32)[places]
