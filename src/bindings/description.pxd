# The C interface of src/methods/description/. The header there documents it.

from libc.stdint cimport int64_t

from core cimport km_context


cdef extern from "methods/description/best_range.h" nogil:
    ctypedef struct km_sorted_values:
        const double *values
        int64_t count

    ctypedef struct km_range_goal:
        double size, weight

    ctypedef struct km_scored_range:
        double low, high, score

    km_scored_range km_best_range(
        km_context *, km_sorted_values own, km_sorted_values others, km_range_goal goal,
        int iterations)
