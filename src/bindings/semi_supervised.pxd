# The C interface of src/methods/semi_supervised/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint8_t

from core cimport km_context


cdef extern from "methods/semi_supervised/belief_propagation.h" nogil:
    ctypedef struct km_pair_graph:
        int64_t rows, clusters
        const int64_t *starts
        const int64_t *ends
        const uint8_t *is_must
        double error_rate

    void km_propagate_beliefs(
        km_context *, km_pair_graph graph, const double *evidence, int sweeps, double *cavities,
        double *beliefs)


cdef extern from "methods/semi_supervised/label_spreading.h" nogil:
    ctypedef struct km_spreading_graph:
        int64_t nodes
        const int64_t *starts
        const int32_t *neighbors
        const float *weights

    void km_spread_labels(
        km_context *, km_spreading_graph graph, const float *sources, int64_t columns,
        float inertia, int steps, float *masses)
    void km_neighborhood_overlaps(
        km_context *, const int32_t *nearest, const double *shares, int64_t nodes, int64_t count,
        double *overlaps)
