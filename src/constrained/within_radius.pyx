# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False, cdivision=True, freethreading_compatible=True
"""The point nearest a mean that has some rows within a radius: a projection onto balls.

That point is a weighted mean of the mean and the rows. Coordinate ascent on the dual finds the
weights, one row at a time, as in Hildreth's method. Whether there is such a point is decided first,
by the pairwise Frank-Wolfe method for the smallest enclosing ball.
kmcore/kmeans/_constrained/_radius.py uses it.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t

import numpy as np


cdef int SWEEPS = 200, BALL_STEPS = 200
# The squared radius of a ball that is too large is found to this share of its excess.
cdef double BALL_PRECISION = 1.0 / 64


def nearest_within(const double[:, ::1] offsets not None, const int64_t[::1] starts not None,
                   double radius, const double[::1] slacks not None):
    """Return for each run of offsets the shortest vector within `radius` of them all.

    It has at most the run's slack to spare. If none is found, the answer is about the center of the
    smallest ball around them.
    """
    cdef double[:, ::1] best = np.empty((slacks.shape[0], offsets.shape[1]))
    cdef double[::1] point = np.empty(offsets.shape[1]), weights = np.empty(offsets.shape[0])
    cdef const double[:, ::1] own
    cdef int64_t run
    cdef double reach, share
    with nogil:
        for run in range(slacks.shape[0]):
            own = offsets[starts[run]:starts[run + 1]]
            reach = enclose(own, radius - slacks[run], weights, best[run])
            if reach < radius - slacks[run] / 4:
                project(own, radius, slacks[run], weights, point)
                share = safe_share(own, radius - slacks[run] / 4, best[run], point)
                advance(best[run], point, share)
    return np.asarray(best)


cdef double enclose(const double[:, ::1] offsets, double enough, double[::1] weights,
                    double[::1] point) noexcept nogil:
    """Move `point` toward the center of the smallest ball, until its reach is small `enough`.

    Returns that reach, which is its distance from the farthest offset.
    """
    cdef int64_t row, column, far = 0, near = 0
    cdef int step
    cdef double own, most = 0, least, bound, share
    weights[:offsets.shape[0]] = 0
    weights[0] = 1
    for column in range(point.shape[0]):
        point[column] = offsets[0, column]
    for step in range(BALL_STEPS + 1):
        most, least, bound = -1, -1, 0
        for row in range(offsets.shape[0]):
            own = sq_distance(&offsets[row, 0], point)
            bound += weights[row] * own  # No ball has a lesser squared radius than this sum.
            if own > most:
                far, most = row, own
            if weights[row] > 0 and (least < 0 or own < least):
                near, least = row, own
        if (step == BALL_STEPS or most <= max(enough * enough, least)
                or most - bound <= BALL_PRECISION * (bound - enough * enough)):
            break
        own = 0
        for column in range(point.shape[0]):
            share = offsets[far, column] - offsets[near, column]
            own += share * share
        share = min((most - least) / (2 * own), weights[near])
        weights[far], weights[near] = weights[far] + share, weights[near] - share
        for column in range(point.shape[0]):
            point[column] += share * (offsets[far, column] - offsets[near, column])
    return sqrt(most)


cdef void project(const double[:, ::1] offsets, double radius, double slack, double[::1] weights,
                  double[::1] point) noexcept nogil:
    """Set `point` to about the shortest vector within the radius of each offset."""
    cdef int64_t row
    cdef double total = 1, goal = radius - slack / 2, weight, error, share
    point[:] = 0
    weights[:offsets.shape[0]] = 0
    for _ in range(SWEEPS):
        error = 0
        for row in range(offsets.shape[0]):
            # A row's distance falls in inverse proportion as its weight adds to the total.
            share = sqrt(sq_distance(&offsets[row, 0], point)) / goal - 1
            weight = max(total * share, -weights[row])
            if weight != 0 and total + weight >= 1:
                error = max(error, share, -share)
                weights[row] += weight
                total += weight
                advance(point, offsets[row], weight / total)
        if error * goal <= slack / 4 or total > 1e12:
            break


cdef double safe_share(const double[:, ::1] offsets, double radius, const double[::1] inside,
                       const double[::1] goal) noexcept nogil:
    """Return a share of the way from a point within the radius to `goal` that stays within it."""
    cdef int64_t row
    cdef double before, after, share = 1
    for row in range(offsets.shape[0]):
        after = sqrt(sq_distance(&offsets[row, 0], goal))
        if after > radius:  # A distance is convex along the way.
            before = sqrt(sq_distance(&offsets[row, 0], inside))
            share = min(share, (radius - before) / (after - before))
    return share


cdef inline void advance(double[::1] point, const double[::1] goal, double share) noexcept nogil:
    cdef int64_t column
    for column in range(point.shape[0]):
        point[column] += share * (goal[column] - point[column])


cdef inline double sq_distance(const double *offset, const double[::1] point) noexcept nogil:
    cdef int64_t column
    cdef double step, total = 0
    for column in range(point.shape[0]):
        step = offset[column] - point[column]
        total += step * step
    return total
