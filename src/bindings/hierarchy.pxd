# The C interface of src/methods/hierarchy/. The headers there document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context
from matrix cimport km_space


cdef extern from "methods/hierarchy/rounds.h" nogil:
    ctypedef struct km_nearest_queries:
        int64_t *rows
        int64_t count
        int64_t *nearest
        double *costs

    ctypedef struct km_merges:
        int64_t *slots
        int64_t count
        int64_t *partners
        double *shares

    ctypedef struct km_rounds:
        int64_t rows, n_live
        int64_t *live
        km_nearest_queries queries
        km_merges merges

    km_rounds km_rounds_new(
        km_context *, int64_t rows, double *weights, int64_t *pairs, double *heights)
    void km_rounds_free(km_rounds *)
    bint km_rounds_begin(km_rounds *)
    void km_rounds_pair(km_rounds *)


cdef extern from "methods/hierarchy/linkage.h" nogil:
    ctypedef enum km_linkage:
        KM_WARD, KM_COMPLETE, KM_AVERAGE

    void km_cheapest_partners(
        km_context *, const km_space *space, const double *scales, km_nearest_queries queries)
    void km_matrix_linkage(
        km_context *, const km_space *space, km_linkage, double *matrix, km_rounds *)


cdef extern from "methods/hierarchy/graph_linkage.h" nogil:
    ctypedef struct km_linkage_graph:
        int64_t rows, edges, columns
        int64_t *ends
        double *costs
        double *weights
        double *means

    void km_graph_linkage(
        km_context *, km_linkage, km_linkage_graph, int64_t *pairs, double *heights)


cdef extern from "methods/hierarchy/prim.h" nogil:
    bint km_prim_linkage(km_context *, const km_space *space, int64_t *pairs, double *heights)


cdef extern from "methods/hierarchy/linkage_matrix.h" nogil:
    void km_linkage_matrix(km_context *, int32_t rows, const int64_t *pairs, double *matrix)


cdef extern from "methods/hierarchy/diana.h" nogil:
    void km_diana(
        km_context *, const double *matrix, int64_t count, int64_t *pairs, double *diameters)
