# The C interface of src/methods/graph/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint8_t

from core cimport km_context


cdef extern from "methods/graph/graph.h" nogil:
    ctypedef struct km_graph:
        int64_t nodes
        int64_t *starts
        int32_t *neighbors
        double *affinities

    void km_symmetrize_choices(
        km_context *, const int32_t *chosen, const double *affinities, int64_t count,
        double one_sided, const double *loops, km_graph *out)
    int32_t km_connected_parts(km_context *, const km_graph *, int32_t *parts, int32_t *order)
    km_graph km_contract_graph(
        km_context *, const km_graph *, const int32_t *groups, int32_t count, double *outer)
    void km_free_graph(km_graph *)


cdef extern from "methods/graph/minmax_cut.h" nogil:
    ctypedef struct km_side:
        pass

    void km_count_sides(
        km_context *, const km_graph *, const int32_t *labels, int32_t clusters, km_side *sides,
        uint8_t *is_border)
    int64_t km_sweep_cut(km_context *, const km_graph *, const int32_t *order)
    void km_move_nodes(
        km_context *, const km_graph *, int32_t clusters, int64_t passes, int32_t *labels)
    int32_t km_merge_closest(
        km_context *, const km_graph *, const int32_t *labels, int64_t joining, int32_t *groups)


cdef extern from "methods/graph/lobpcg.h" nogil:
    int km_least_eigenvectors(
        km_context *, const km_graph *, int64_t width, int64_t wanted, double tolerance,
        int64_t most_steps, double *block)
