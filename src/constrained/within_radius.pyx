# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False, cdivision=True, freethreading_compatible=True
"""The point nearest a mean that has some rows within a radius: a projection onto balls.

That point is a weighted mean of the mean and the rows. Coordinate ascent on the dual finds the
weights, one row at a time, as in Hildreth's method. kmcore/kmeans/_constrained/_radius.py uses it.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t

import numpy as np


cdef int SWEEPS = 200
cdef int BISECTIONS = 8


def nearest_within(const double[:, ::1] offsets not None, double radius, double slack):
    """Return the shortest vector within `radius` of each offset, with at most `slack` to spare.

    If none is found, the answer is about the center of the smallest ball around them.
    """
    cdef double[::1] point = np.empty(offsets.shape[1]), best = np.empty(offsets.shape[1])
    cdef double[::1] weights = np.empty(offsets.shape[0])
    cdef double low = radius, reached, high
    with nogil:
        high = project(offsets, radius, slack, weights, best)
        for _ in range(BISECTIONS if high > radius else 0):
            radius = (low + high) / 2
            reached = project(offsets, radius, (high - low) / 8, weights, point)
            low = radius if reached > radius else low
            if reached < high:
                best[:] = point
                high = reached
    return np.asarray(best)


cdef double project(const double[:, ::1] offsets, double radius, double slack, double[::1] weights,
                    double[::1] point) noexcept nogil:
    """Set `point`, and return its distance from the farthest offset."""
    cdef int64_t row, column
    cdef double total = 1, goal = radius - slack / 2, weight, error, share, farthest = 0
    point[:] = 0
    weights[:] = 0
    for _ in range(SWEEPS):
        error = 0
        for row in range(offsets.shape[0]):
            # A row's distance falls in inverse proportion as its weight adds to the total.
            share = distance(offsets, row, point) / goal - 1
            weight = max(total * share, -weights[row])
            if weight != 0 and total + weight >= 1:
                error = max(error, share, -share)
                weights[row] += weight
                total += weight
                for column in range(point.shape[0]):
                    point[column] += weight / total * (offsets[row, column] - point[column])
        if error * goal <= slack / 4 or total > 1e12:
            break
    for row in range(offsets.shape[0]):
        farthest = max(farthest, distance(offsets, row, point))
    return farthest


cdef inline double distance(const double[:, ::1] offsets, int64_t row,
                            const double[::1] point) noexcept nogil:
    cdef int64_t column
    cdef double step, total = 0
    for column in range(point.shape[0]):
        step = offsets[row, column] - point[column]
        total += step * step
    return sqrt(total)
