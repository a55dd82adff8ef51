# The C interface of src/methods/graph/. The headers there document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context


cdef extern from "methods/graph/minmax_cut.h" nogil:
    ctypedef struct km_graph:
        int64_t nodes
        const int64_t *starts
        const int32_t *neighbors
        const double *affinities

    int64_t km_sweep_cut(km_context *, const km_graph *, const int32_t *order)
    void km_move_nodes(
        km_context *, const km_graph *, int32_t clusters, int64_t passes, int32_t *labels)
    void km_heaviest_edges(
        km_context *, const km_graph *, const int32_t *labels, int32_t *closest, double *heaviest)
    int32_t km_aggregate_nodes(km_context *, const km_graph *, int32_t *groups)
