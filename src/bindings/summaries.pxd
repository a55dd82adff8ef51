# The C interface of cf_tree.h and cure.h in src/methods/hierarchy/, which document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context
from matrix cimport km_rows


cdef extern from "methods/hierarchy/cf_tree.h" nogil:
    ctypedef struct km_cf_tree:
        int64_t columns
        int32_t branching, slots, n_nodes, max_nodes
        int64_t n_subclusters, max_subclusters
        double max_sq_radius, max_rise
        double *means
        double *weights
        double *deviations
        int32_t *children
        int32_t *counts

    int64_t km_cf_insert(
        km_context *, km_cf_tree *, const km_rows *, int64_t first, const double *weights,
        const double *deviations)
    int64_t km_cf_leaves(const km_cf_tree *, double *means, double *weights, double *deviations)


cdef extern from "methods/hierarchy/cure.h" nogil:
    ctypedef struct km_cure:
        int32_t rows
        int64_t columns
        int32_t max_scattered
        double shrink
        const double *points
        double *means
        int32_t *sizes
        int32_t *parents
        int32_t *heads
        int32_t *links

    void km_cure_merge(km_context *, const km_cure *, int32_t n_left)
