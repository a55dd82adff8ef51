# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False, cdivision=True, freethreading_compatible=True
"""From lists of pairs to the constraint graph, in time linear in the rows and the pairs.

Counting sorts order the pairs and build the CSR graph, and union-find joins the must-links. The
modules of kmcore/constraints/ call these, and have checked that every pair names two rows.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np


cdef extern from "core/union_find.h" nogil:
    void km_join_sets(int32_t *parents, int32_t a, int32_t b)


cdef void accumulate(int64_t[::1] counts) noexcept nogil:
    cdef int64_t at, total = 0
    for at in range(counts.shape[0]):
        total += counts[at]
        counts[at] = total


def distinct_pairs(const int64_t[:, :] pairs not None, const double[:] weights, int64_t n_rows):
    """Return the distinct pairs in order, the smaller row first, and each one's largest weight.

    Without weights, the second result is None.
    """
    cdef int64_t at, place, low, high, key, last = -1, count = 0, size = pairs.shape[0]
    cdef bint has_weights = weights is not None
    cdef int64_t[::1] lows = np.zeros(n_rows + 1, np.int64), highs = np.zeros(n_rows + 1, np.int64)
    cdef int64_t[::1] by_high = np.empty(size, np.int64), out = np.empty(2 * size, np.int64)
    cdef double[::1] carried = np.empty(size * has_weights), largest = np.empty(size * has_weights)
    with nogil:
        for at in range(size):
            lows[min(pairs[at, 0], pairs[at, 1]) + 1] += 1
            highs[max(pairs[at, 0], pairs[at, 1]) + 1] += 1
        accumulate(lows)
        accumulate(highs)
        for at in range(size):
            low, high = min(pairs[at, 0], pairs[at, 1]), max(pairs[at, 0], pairs[at, 1])
            place = highs[high]
            highs[high], by_high[place] = place + 1, low << 32 | high
            if has_weights:
                carried[place] = weights[at]
        # The sorted keys lie in the second half of the result, ahead of where they are unpacked.
        for at in range(size):
            key = by_high[at]
            place = lows[key >> 32]
            lows[key >> 32], out[size + place] = place + 1, key
            if has_weights:
                largest[place] = carried[at]
        for at in range(size):
            key = out[size + at]
            if key != last:
                out[2 * count], out[2 * count + 1] = key >> 32, <int32_t>key
                if has_weights:
                    largest[count] = largest[at]
                last, count = key, count + 1
            elif has_weights:
                largest[count - 1] = max(largest[count - 1], largest[at])
    rows = np.asarray(out)[:2 * count].reshape(count, 2)
    return rows, np.asarray(largest)[:count] if has_weights else None


def first_connected(const int64_t[:, :] pairs not None, int64_t size):
    """Return for each of `size` vertices the first one that these pairs connect it to."""
    firsts = np.arange(size, dtype=np.int32)
    cdef int32_t[::1] parents = firsts
    cdef int64_t at
    with nogil:
        for at in range(pairs.shape[0]):
            km_join_sets(&parents[0], <int32_t>pairs[at, 0], <int32_t>pairs[at, 1])
        for at in range(size):
            parents[at] = parents[parents[at]]
    return firsts


def are_together(const int64_t[:, :] pairs not None, const int32_t[::1] labels not None):
    """Tell which pairs of rows share a label. A row with a negative one is with no other row."""
    result = np.empty(pairs.shape[0], bool)
    cdef uint8_t[::1] out = result.view(np.uint8)
    cdef int64_t at, one, other
    cdef int32_t label
    with nogil:
        for at in range(pairs.shape[0]):
            one, other = pairs[at, 0], pairs[at, 1]
            label = labels[one]
            out[at] = label == labels[other] if label >= 0 else one == other
    return result


def count_ends(const int64_t[:, :] pairs not None, const double[:] weights not None,
               const int32_t[::1] leaders not None, int64_t[::1] counts not None):
    """Add to each leader's count the pairs of positive weight that lead out of its group."""
    cdef int64_t at
    cdef int32_t one, other
    with nogil:
        for at in range(pairs.shape[0]):
            one, other = leaders[pairs[at, 0]], leaders[pairs[at, 1]]
            if one != other and weights[at] != 0:
                counts[one] += 1
                counts[other] += 1


def merged_edges(kinds, const int32_t[::1] node_of not None, degrees):
    """Return the starts, neighbors and strengths of the symmetric graph that pairs make of nodes.

    `kinds` lists pairs, their weights, and the sign of their strengths. `degrees` is what
    `count_ends` gave for each node. Edges between the same nodes add up in the order of the pairs,
    and vanish if their sum is zero.
    """
    cdef int64_t[::1] starts = np.zeros(len(degrees) + 2, np.int64)
    np.cumsum(degrees, out=np.asarray(starts)[2:])
    cdef int64_t at, place, size = starts[starts.shape[0] - 1]
    cdef int32_t[::1] neighbors = np.empty(size, np.int32)
    cdef double[::1] strengths = np.empty(size)
    cdef const int64_t[:, :] pairs
    cdef const double[:] weights
    cdef int32_t one, other
    # Soft strengths must not add up to infinity.
    cdef double sign, strength, limit = DBL_MAX / (1 + size // 2)
    for pairs, weights, sign in kinds:
        with nogil:
            for at in range(pairs.shape[0]):
                one, other = node_of[pairs[at, 0]], node_of[pairs[at, 1]]
                if one == other or weights[at] == 0:
                    continue
                strength = sign * (INFINITY if weights[at] == INFINITY else min(weights[at], limit))
                place = starts[one + 1]
                starts[one + 1], neighbors[place], strengths[place] = place + 1, other, strength
                place = starts[other + 1]
                starts[other + 1], neighbors[place], strengths[place] = place + 1, one, strength
    starts = starts[:starts.shape[0] - 1]
    size = merge_repeats(starts, neighbors, strengths, np.full(len(degrees), -1, np.int64))
    # A graph that has shrunk much gives its memory back.
    keep = np.array if 2 * size < neighbors.shape[0] else np.asarray
    return np.asarray(starts), keep(neighbors[:size]), keep(strengths[:size])


cdef int64_t merge_repeats(int64_t[::1] starts, int32_t[::1] neighbors, double[::1] strengths,
                           int64_t[::1] places) noexcept:
    """Compact a graph in place, and return its number of entries. `places` is scratch, all -1."""
    cdef int64_t node, at, first, end, kept, count = 0, done = 0
    cdef int32_t other
    cdef bint has_repeats
    with nogil:
        for node in range(starts.shape[0] - 1):
            first, end, has_repeats = count, starts[node + 1], False
            for at in range(done, end):
                other = neighbors[at]
                if places[other] >= first:
                    strengths[places[other]] += strengths[at]
                    has_repeats = True
                else:
                    places[other], neighbors[count], strengths[count] = count, other, strengths[at]
                    count += 1
            if has_repeats:
                kept = first
                for at in range(first, count):
                    places[neighbors[at]] = -1
                    neighbors[kept], strengths[kept] = neighbors[at], strengths[at]
                    kept += strengths[at] != 0
                count = kept
            starts[node + 1], done = count, end
    return count
