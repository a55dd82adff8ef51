# The C interface of src/methods/hierarchy/. The headers there document it.

from libc.stdint cimport int64_t

from core cimport km_context
from matrix cimport km_space


cdef extern from "methods/hierarchy/linkage.h" nogil:
    ctypedef struct km_nearest_queries:
        const int64_t *rows
        int64_t count
        int64_t *nearest
        double *costs

    ctypedef struct km_condensed:
        double *values
        const int64_t *live
        int64_t count

    ctypedef struct km_merges:
        const int64_t *slots
        int64_t count
        const int64_t *partners
        const double *shares
        const double *weights
        const double *costs

    void km_nearest_outside(
        km_context *, const km_space *space, const int64_t *groups, const double *scales,
        km_nearest_queries queries)
    void km_condensed_fill(
        km_context *, const km_space *space, const double *scales, double *values)
    void km_condensed_nearest(km_context *, km_condensed matrix, km_nearest_queries queries)
    void km_condensed_merge(km_context *, km_condensed matrix, km_merges merges)


cdef extern from "methods/hierarchy/diana.h" nogil:
    void km_diana(
        km_context *, const double *matrix, int64_t count, int64_t *pairs, double *diameters)
