# The C interface of src/neighbors/. The headers there document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context
from matrix cimport km_rows, km_space


cdef extern from "neighbors/search.h" nogil:
    ctypedef struct km_kd_tree:
        int32_t count

    ctypedef struct km_search_index:
        km_kd_tree tree

    ctypedef struct km_queries:
        int32_t count

    km_space km_kd_tree_precomputed(km_rows rows)
    void km_search_index_build(km_context *, km_search_index *index, const km_space *space)
    void km_search_index_free(km_search_index *index)
    km_queries km_all_queries(const km_search_index *index, const km_space *space)


cdef extern from "neighbors/k_nearest.h" nogil:
    ctypedef struct km_nearest_report:
        int32_t listed
        int32_t *rows
        double *distances
        int32_t rank
        double *at_rank
        bint is_internal

    void km_k_nearest(km_context *, const km_search_index *, km_queries, km_nearest_report report)


cdef extern from "neighbors/within.h" nogil:
    void km_count_within(
        km_context *, const km_search_index *, km_queries, double radius, int64_t *counts)
    void km_list_within(
        km_context *, const km_search_index *, km_queries, double radius, int64_t *cursors,
        int32_t *rows, double *distances)


cdef extern from "neighbors/outside.h" nogil:
    void km_nearest_allowed(
        km_context *, const km_search_index *, km_queries, const int32_t *groups,
        const double *cores, int32_t *rows, double *lengths)


cdef extern from "neighbors/spanning_tree.h" nogil:
    void km_spanning_tree(
        km_context *, const km_search_index *, int32_t rank, double alpha, int64_t *pairs,
        double *lengths, double *cores)
