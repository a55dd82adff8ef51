# The C interface of src/methods/metrics/. The headers there document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context
from matrix cimport km_space


cdef extern from "methods/metrics/silhouette.h" nogil:
    void km_mean_distances(
        km_context *, const km_space *space, const int32_t *labels, const int64_t *sizes,
        double *within, double *between)

    ctypedef struct km_partitions:
        int64_t count
        const int64_t *starts
        const int32_t *clusters
        const double *weights
        const double *sizes

    void km_mean_distances_of(
        km_context *, const km_space *space, km_partitions partitions, double *within,
        double *between)


cdef extern from "methods/metrics/matching.h" nogil:
    ctypedef struct km_bipartite:
        int64_t rows, columns
        const int64_t *starts
        const int64_t *ends
        const double *weights

    void km_best_matching(km_context *, km_bipartite graph, int64_t *matched)
