"""Exact weighted quantiles of a key, which cut the rows into the runs of segment seeding.

One chunk is sorted. Several are searched by radix selection, a few bits of the key in each pass.

A row's place is the complex number key + i row, since NumPy orders those by key and then by row.
Its length is its weight as a whole number, so sums of lengths are exact in any order.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int64s
from kmcore._data import Chunk, Dataset, add, exact_sum, float_as_cost

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore.seeding._segment_keys import Key

# All lengths add up to about 2 to this power, which leaves room below 2**53 for rounding them up.
_LENGTH_BITS = 51

# A pass of the search tries about so many places, which then stay in the cache.
_PROBE_BITS = 14

_SIGN = np.uint64(1 << 63)
_INFINITY = np.array(np.inf).view(np.uint64)


class _IntegerWeights(NamedTuple):
    """A weighted row's length is its weight times 2**exponent, rounded up, and at most `cap`."""

    exponent: int = 0
    cap: int = 1

    def __call__(self, chunk: Chunk) -> Floats:
        weights = chunk.read_weights(as_given=True)
        if weights is None:
            return np.ones(chunk.n_rows)
        with np.errstate(over="ignore", under="ignore"):
            return np.ceil(np.ldexp(weights, self.exponent)).clip(weights > 0, self.cap)


class Quantiles:
    """Cuts the total length into equal runs. A weighted row is in the run that has its midpoint.

    Attributes
    ----------
    n_runs : int
        `n_clusters`, or the number of those rows if that is less. No run is empty.
    starts : ndarray of complex
        Where each run but the first begins.
    """

    def __init__(self, source: Dataset, key: Key, n_clusters: int) -> None:
        self._source, self._key = source, key
        self.n_runs, self._lengths_of = _scale_weights(source, n_clusters)
        total = int(source.map_reduce(_total, add, self._lengths_of))
        # Twice the cuts between the shares, so that midpoints are whole numbers too.
        cuts = np.array([-(-2 * run * total // self.n_runs) for run in range(1, self.n_runs)])
        places, before, after = self._rows_at(cuts // 2)
        is_early = before + after < cuts
        self.starts = places + 1j * is_early
        self._ends = np.concatenate(([0], np.where(is_early, after, before), [total]))

    def middle_rows(self) -> Int64s:
        """Return the first row of each run at which more than half of its length is passed."""
        places, _, _ = self._rows_at((self._ends[:-1] + self._ends[1:]) // 2)
        return places.imag.astype(np.int64)

    def _rows_at(self, targets: Int64s) -> tuple[NDArray[np.complex128], Int64s, Int64s]:
        """Return the place of the row that covers each target, and where it begins and ends."""
        if len(targets) == 0:
            return np.empty(0, complex), np.empty(0, np.int64), np.empty(0, np.int64)
        if not self._source.is_one_chunk:
            places = self._search(targets)
            before, after = self._before(np.stack((places, places + 1j), axis=1)).T
            return places, before, after
        keys, order, ends = self._sorted
        at = np.searchsorted(ends, targets, "right")
        return places_of(keys[order[at - 1]], order[at - 1]), ends[at - 1], ends[at]

    @functools.cached_property
    def _sorted(self) -> tuple[Floats, Indices, Int64s]:
        keys, lengths = self._source.map_reduce(_keys_and_lengths, max, self._key, self._lengths_of)
        order = np.argsort(keys, kind="stable")
        return keys, order, np.append(0, np.cumsum(lengths[order])).astype(np.int64)

    def _search(self, targets: Int64s) -> NDArray[np.complex128]:
        """Find the last place with at most each target before it, a few bits in each pass."""
        width = max(2, _PROBE_BITS - len(targets).bit_length())
        suffixes = np.arange(1 << width, dtype=np.uint64)
        bits = np.zeros((2, len(targets), 1), np.uint64)  # The key's bits in order, and the row.
        for part, n_bits in enumerate((64, self._source.data.shape[0].bit_length())):
            for top in range(n_bits, 0, -width):
                shift = max(top - width, 0)
                tried = np.repeat(bits, 1 << (top - shift), axis=2)
                tried[part] |= suffixes[: tried.shape[2]] << np.uint64(shift)
                passed = self._before(places_of(_as_keys(tried[0]), tried[1])) <= targets[:, None]
                bits = np.take_along_axis(tried, passed.sum(axis=1)[None, :, None] - 1, axis=2)
        return places_of(_as_keys(bits[0, :, 0]), bits[1, :, 0])

    def _before(self, places: NDArray[np.complex128]) -> Int64s:
        """Return the length of all rows before each place."""
        edges, back = np.unique(places.ravel(), return_inverse=True)
        bins = self._source.map_reduce(_bin, add, self._key, self._lengths_of, edges)
        return np.cumsum(bins)[back].astype(np.int64).reshape(places.shape)


def places_of(keys: Floats, rows: NDArray[np.integer]) -> NDArray[np.complex128]:
    """Return the places of these rows."""
    places = keys.astype(complex)
    places.imag = rows
    return places


def bins_of(chunk: Chunk, key: Key, edges: NDArray[np.complex128]) -> Indices:
    """Return how many of the sorted edges each row has reached."""
    keys = key(chunk)
    # Real numbers compare several times faster, and decide all but the rows level with an edge.
    bins = np.searchsorted(np.ascontiguousarray(edges.real), keys, "right")
    level = np.flatnonzero(np.append(edges.real, np.nan)[bins - 1] == keys)
    bins[level] = np.searchsorted(edges, places_of(keys[level], chunk.first + level), "right")
    return bins


def _as_keys(bits: NDArray[np.uint64]) -> Floats:
    """Map integers to doubles in the same order, with infinities in place of NaN."""
    is_negative = bits < _SIGN
    sizes = np.minimum(np.where(is_negative, ~bits, bits) & ~_SIGN, _INFINITY).view(np.float64)
    keys: Floats = np.where(is_negative, -sizes, sizes)
    return keys


def _scale_weights(source: Dataset, n_clusters: int) -> tuple[int, _IntegerWeights]:
    """Return the number of runs, and lengths in which no row exceeds a run's share.

    If the h heaviest rows each fill a run, the share is the remaining weight over n_runs - h.
    It falls as h rises for just as long as the next row exceeds it, so take its minimum.
    """
    total, heaviest = source.map_reduce(_weigh, functools.partial(_merge, n_clusters), n_clusters)
    if total == 0:
        return n_clusters, _IntegerWeights()
    n_runs, tops = len(heaviest), map(float_as_cost, np.sort(heaviest)[:0:-1].tolist())
    remaining = itertools.accumulate(tops, operator.sub, initial=total)
    share = min(Fraction(rest, n_runs - h) for h, rest in enumerate(remaining))
    exponent = _LENGTH_BITS - math.ceil(share * n_runs).bit_length()
    cap = math.floor(share * Fraction(2) ** exponent)
    return n_runs, _IntegerWeights(exponent + float_as_cost(1.0).bit_length() - 1, cap)


def _weigh(chunk: Chunk, count: int) -> tuple[int, Floats]:
    """Return the exact sum of the weights and the largest positive ones, if there are weights."""
    weights = chunk.read_weights(as_given=True)
    if weights is None:
        return 0, np.empty(0)
    return exact_sum(weights), _largest(weights[weights > 0], count)


def _merge(count: int, one: tuple[int, Floats], other: tuple[int, Floats]) -> tuple[int, Floats]:
    return one[0] + other[0], _largest(np.append(one[1], other[1]), count)


def _largest(values: Floats, count: int) -> Floats:
    return values if len(values) <= count else np.partition(values, -count)[-count:].copy()


def _total(chunk: Chunk, lengths_of: _IntegerWeights) -> float:
    return float(lengths_of(chunk).sum())


def _keys_and_lengths(chunk: Chunk, key: Key, lengths_of: _IntegerWeights) -> tuple[Floats, Floats]:
    return key(chunk), lengths_of(chunk)


def _bin(
    chunk: Chunk, key: Key, lengths_of: _IntegerWeights, edges: NDArray[np.complex128]
) -> Floats:
    return np.bincount(bins_of(chunk, key, edges), lengths_of(chunk), len(edges) + 1).astype(float)
